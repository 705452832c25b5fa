import pytest
from damaged_tables import NAMES, intact, outcomes

from robustpca.io.tables import read_table


@pytest.mark.parametrize("name", NAMES)
def test_a_damaged_file_ends_in_a_table_or_one_message(name, tmp_path):
    (tmp_path / name).write_bytes(intact(name))
    assert read_table(tmp_path / name).values.shape == (12, 3)
    assert "refused" in list(outcomes(name, 25, tmp_path))
