import csv

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from robustpca.io.tables import read_table, write_csv, write_like

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "-1+1"]
FRAME = pd.DataFrame(
    {"a": [1.5, np.nan, -3.25], "who": ['x, "y"', "two\nlines", "é"], "b": [-2.0, 5.5, 1e-30]},
    pd.to_datetime(["2024-01-05", "2024-01-01", "2024-03-01"]),
)
KINDS = {
    ".csv": (FRAME.to_csv, lambda path: pd.read_csv(path, index_col=0)),
    ".tsv": (
        lambda path: FRAME.to_csv(path, sep="\t"),
        lambda path: pd.read_csv(path, sep="\t", index_col=0),
    ),
    ".xlsx": (FRAME.to_excel, lambda path: pd.read_excel(path, index_col=0, engine="openpyxl")),
    ".parquet": (FRAME.to_parquet, pd.read_parquet),
    ".npy": (
        lambda path: np.save(path, FRAME.to_records(column_dtypes={"who": "U9"})),
        lambda path: pd.DataFrame(np.load(path)),
    ),
}


@pytest.mark.parametrize("suffix", KINDS)
def test_new_numbers_go_between_the_old_labels(tmp_path, suffix):
    save, load = KINDS[suffix]
    source, copy = tmp_path / f"in{suffix}", tmp_path / f"out{suffix}"
    save(source)
    table = read_table(source)
    write_like(table, 2 * table.values, copy)
    pd.testing.assert_frame_equal(load(copy), load(source).eval("a = 2 * a\nb = 2 * b"))


def test_a_bare_matrix_stays_bare(tmp_path):
    (tmp_path / "in.csv").write_text("5,2\n3,9\n")
    write_like(read_table(tmp_path / "in.csv"), np.eye(2) / 3, tmp_path / "out.csv")
    assert_array_equal(np.loadtxt(tmp_path / "out.csv", delimiter=","), np.eye(2) / 3)


def test_text_is_no_formula_in_a_csv(tmp_path):
    frame = pd.DataFrame({"=name": [*FORMULAS, "-5", "a;=1"], "n": -1.5})
    write_csv(frame, tmp_path / "out.csv")
    text = (tmp_path / "out.csv").read_text()
    labels, numbers = zip(*csv.reader(text.splitlines()), strict=True)
    assert labels == ("'=name", *(f"'{cell}" for cell in FORMULAS), "-5", "a;=1")
    assert set(numbers[1:]) == {"-1.5"}
    assert '"a;=1"' in text


def test_text_is_no_formula_link_or_markup_in_a_workbook(tmp_path):
    labels = ["=1+1", "{=A1}", "http://example.com", "<r><t>x</t></r>"]
    pd.DataFrame({"=name": labels, "n": -1.5}).to_parquet(tmp_path / "in.parquet")
    table = read_table(tmp_path / "in.parquet")
    write_like(table, table.values, tmp_path / "out.xlsx")
    texts, numbers = openpyxl.load_workbook(tmp_path / "out.xlsx").active.columns
    assert [cell.value for cell in texts] == ["=name", *labels]
    assert {(cell.data_type, cell.hyperlink) for cell in texts} == {("s", None)}
    assert {cell.value for cell in numbers[1:]} == {-1.5}


def test_parquet_labels_come_back_unchanged(tmp_path):
    labels = {
        "id": pa.array([2**60 + 1, None, 2**60 + 2]),
        "chip_id": pa.array([2**64 - 1, 2**64 - 2, None], pa.uint64()),
        "tags": pa.array([[("k", 1)], None, []], pa.map_(pa.string(), pa.int8())),
        "steps": pa.array([[1, 2], [3], None]),
        "place": pa.array([{"x": 1}, {"x": 2}, None]),
    }
    pq.write_table(pa.table({"a": [5, None, 2], **labels}), tmp_path / "in.parquet")
    table = read_table(tmp_path / "in.parquet")
    write_like(table, table.values / 2, tmp_path / "out.parquet")
    expected = pa.table({"a": [2.5, None, 1], **labels})
    assert pq.read_table(tmp_path / "out.parquet").equals(expected)
    write_csv(table.labels, tmp_path / "out.csv")
    text = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)
    assert text["id"].tolist() == [str(2**60 + 1), "", str(2**60 + 2)]
    assert text["tags"].tolist() == ["[('k', 1)]", "", "[]"]


@pytest.mark.parametrize(
    "columns",
    [pd.MultiIndex.from_product([["T", "p"], ["in", "out"]], names=["what", "where"]), range(4)],
)
@pytest.mark.parametrize("index", [None, range(5, 8), [[*"aab"], [1, 2, 1]]])
@pytest.mark.parametrize("dtype", ["Int64", "float32"])
def test_parquet_keeps_any_index_and_columns(tmp_path, columns, index, dtype):
    frame = pd.DataFrame([[9, 2, 5, 1], [3, 8, 1, 7], [4, 4, 6, 2]], index, columns, dtype)
    frame.to_parquet(tmp_path / "in.parquet")
    table = read_table(tmp_path / "in.parquet")
    write_like(table, table.values / 2, tmp_path / "out.parquet")
    expected = frame.astype(table.values.dtype) / 2
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), expected)
