import numpy as np
import pandas as pd
import pytest

from robustpca.io.tables import ReadOptions, read_table

RNG = np.random.default_rng(0)
EVEN, RISING, SHUFFLED = np.arange(30) / 30, np.sort(RNG.random(30)), RNG.random(30)
OTHERS = pd.DataFrame(RNG.normal(size=(30, 2)), columns=["a", "b"])


@pytest.fixture
def read(tmp_path):
    def read(name, values, **options):
        OTHERS.assign(**{name: values}).to_csv(tmp_path / "in.csv", index=False)
        return read_table(tmp_path / "in.csv", ReadOptions(**options))

    return read


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Time (s)", EVEN.round(2)),
        ("Time (s)", np.where(np.arange(30) == 4, np.nan, EVEN)),
        ("epoch", 1_700_000_000 + 60 * np.arange(30)),
        ("t", RISING),
        ("elapsedTime_ms", RISING),
        ("MJD", 60_000 + RISING),
        ("sample time", EVEN),
        ("Year", 2024 - np.arange(30)),
    ],
)
def test_a_time_axis_is_a_label_unless_chosen(read, name, values):
    assert read(name, values).why_label == {name: "time axis"}
    assert read(name, values, columns=("1-3",)).variables == ["a", "b", name]


@pytest.mark.parametrize(
    ("name", "values"),
    [("time", SHUFFLED), ("reaction time", RISING), ("T", EVEN), ("day 2", EVEN), ("dose", EVEN)],
)
def test_a_measurement_is_no_time_axis(read, name, values):
    assert read(name, values).variables == ["a", "b", name]
