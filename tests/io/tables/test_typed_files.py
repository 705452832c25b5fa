import datetime
import re
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

from robustpca import InputError
from robustpca.io.tables import ReadOptions, read_table, write_like

DAY = datetime.date(2024, 1, 31)
ROWS = [["day", "a", "b"], [DAY, 1.234, 7], [DAY, 987, "#N/A"], [DAY, 2, "4,5"]]


@pytest.fixture
def workbook(tmp_path):
    def save(cells=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        for address, value in cells:
            sheet[address] = value
        book.save(tmp_path / "in.xlsx")
        return tmp_path / "in.xlsx"

    return save


def test_a_stored_number_ignores_the_decimal_mark_of_text(workbook):
    table = read_table(workbook(data=[[], ["Title"], [], *([None, *row] for row in ROWS)]))
    assert_array_equal(table.values, [[1.234, 7], [987, np.nan], [2, 4.5]])
    assert list(table.labels["day"]) == [DAY] * 3


def test_the_first_sheet_with_data_is_read_unless_another_is_named(workbook):
    path = workbook(notes=[["Read me"]], first=ROWS, second=[["z"], [5], [8]])
    assert read_table(path).sheet == "first"
    assert "second" in read_table(path).notes[0]
    assert read_table(path, ReadOptions(sheet="Second")).variables == ["z"]
    assert read_table(path, ReadOptions(sheet="3")).variables == ["z"]
    with pytest.raises(InputError, match="the sheets are notes, first, second"):
        read_table(path, ReadOptions(sheet="third"))


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (("B3", "oops"), r"row 2 \(line 3\), column 'a' holds 'oops'"),
        (("B3", "#DIV/0!"), "row 2 .*#DIV/0!"),
        (("B3", DAY), "row 2 .*2024-01-31"),
        (("B3", "=B2*2"), "formula in cell B3"),
        (("XFD1048576", 1), "far from the table"),
    ],
)
def test_a_bad_cell_of_a_workbook_is_named(workbook, cell, message):
    with pytest.raises(InputError, match=message):
        read_table(workbook([cell], data=ROWS))


def test_a_far_cell_is_refused_even_without_an_address(workbook, tmp_path):
    far = b'<row r="1048576">' + b"<c/>" * 16000 + b"<c><v>1</v></c></row></sheetData>"
    path = tmp_path / "far.xlsx"
    with zipfile.ZipFile(workbook(data=ROWS)) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(b"</sheetData>", far, old.read(name)))
    with pytest.raises(InputError, match="1,048,576 rows and 16,001 columns"):
        read_table(path)


def test_parquet_columns_keep_their_roles(tmp_path):
    columns = {
        "count": pd.array([4, None, 9], "Int64"),
        "price": [Decimal("1.250"), Decimal("2.50"), None],
        "typed": ["1,5", "NA", "3"],
        "ok": [True, False, True],
        "group": pd.Categorical(["1", "2", "1"]),
    }
    pd.DataFrame(columns, pd.Index([30, 10, 20], name="key")).to_parquet(tmp_path / "in.parquet")
    table = read_table(tmp_path / "in.parquet")
    assert_array_equal(table.values, [[4, 1.25, 1.5], [np.nan, 2.5, np.nan], [9, np.nan, 3]])
    assert list(table.labels) == ["key", "ok", "group"]


def test_single_precision_stays_single(tmp_path):
    pd.DataFrame({"a": np.float32([0.1, 7]), "who": "x"}).to_parquet(tmp_path / "in.parquet")
    assert read_table(tmp_path / "in.parquet").values.dtype == np.float32


def test_a_stray_word_in_parquet_is_named(tmp_path):
    pd.DataFrame({"a": ["1", "5", "oops"], "b": [4, 1, 2]}).to_parquet(tmp_path / "in.parquet")
    with pytest.raises(InputError, match="row 3, column 'a' holds 'oops'"):
        read_table(tmp_path / "in.parquet")


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "u1"])
def test_every_column_of_an_array_is_analysed(tmp_path, dtype):
    X = np.asfortranarray(np.outer(range(1, 11), range(1, 4)).astype(dtype))
    np.save(tmp_path / "in.npy", X)
    assert_array_equal(read_table(tmp_path / "in.npy").values, X)
    table = read_table(tmp_path / "in.npy", ReadOptions(labels=("1",), missing=("2",)))
    assert_array_equal(table.values, np.where(X == 2, np.nan, X)[:, 1:])


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones((2, 3, 4)), "robustpca video"),
        (np.ones((0, 3)), "no data"),
        (np.ones((2, 3), complex), "complex128"),
        (np.array([[{}]]), "Python objects"),
    ],
)
def test_an_array_that_is_no_table_is_refused(tmp_path, array, message):
    np.save(tmp_path / "in.npy", array)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "in.npy")


def test_a_small_file_of_too_many_cells_is_refused_unread(tmp_path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    nothing = pa.table({f"c{n}": pa.nulls(1_000_001) for n in range(100)})
    pq.write_table(nothing, tmp_path / "in.parquet")
    with pytest.raises(InputError, match="limit of 100,000,000 cells"):
        read_table(tmp_path / "in.parquet")


def test_an_unknown_kind_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"save it as a \.csv"):
        read_table(tmp_path / "in.sav")


@pytest.mark.parametrize("engine", ["xlsxwriter", "openpyxl"])
def test_formulas_that_were_never_computed_are_refused(tmp_path, engine):
    frame = pd.DataFrame({"a": [5, 2, 8], "b": [f"=A{row}*2" for row in (2, 3, 4)]})
    frame.to_excel(tmp_path / "in.xlsx", index=False, engine=engine)
    with pytest.raises(InputError, match="formula in cell B2"):
        read_table(tmp_path / "in.xlsx")


@pytest.mark.parametrize(("values", "computed"), [([4, 0, 7], False), ([0, 0, 0], True)])
def test_a_formula_may_truly_give_zero(tmp_path, values, computed):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        book.calc_on_load = not computed
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, [5, 1, 8])
        for row, value in enumerate(values):
            sheet.write_formula(row, 1, f"=A{row + 1}-1", None, value)
    assert_array_equal(read_table(tmp_path / "in.xlsx").values[:, 1], values)


def test_a_folder_of_parquet_parts_is_one_table_in_natural_order(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(24, 2)), columns=["a", "b"])
    frame.assign(month=np.arange(24) // 2 + 1).to_parquet(tmp_path, partition_cols=["month"])
    for clutter in ("_temporary/0.parquet", "out/summary.json", "out/sparse.parquet", "_SUCCESS"):
        (tmp_path / clutter).parent.mkdir(exist_ok=True)
        (tmp_path / clutter).touch()
    table = read_table(tmp_path)
    assert_array_equal(table.values, frame)
    assert table.labels["month"].tolist() == [str(row // 2 + 1) for row in range(24)]
    write_like(table, 2 * table.values, tmp_path / "out/sparse.parquet")
    assert_array_equal(pd.read_parquet(tmp_path / "out/sparse.parquet")[["a", "b"]], 2 * frame)


@pytest.mark.parametrize("name", ["in.xlsx", "in.parquet"])
def test_limits_are_read_in_typed_files_too(tmp_path, name):
    frame = pd.DataFrame({"a": ["<1.6", "2.5", "4"], "b": [4, 1, 2]})
    (frame.to_excel if name == "in.xlsx" else frame.to_parquet)(tmp_path / name)
    assert_array_equal(read_table(tmp_path / name).values[:, 0], [1.6, 2.5, 4])


@pytest.mark.parametrize("order", [1, -1])
def test_an_index_that_only_some_parts_store_is_no_variable(tmp_path, order):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 2)), columns=["a", "b"])
    parts = [frame[:5], frame.iloc[[6, 7, 11]]][::order]
    for number, part in enumerate(parts):
        part.to_parquet(tmp_path / f"{number}.parquet")
    assert_array_equal(read_table(tmp_path).values, pd.concat(parts))


def test_parts_may_gain_a_column_but_not_be_different_tables(tmp_path):
    pd.DataFrame({"a": [5, 2]}).to_parquet(tmp_path / "1.parquet")
    pd.DataFrame({"a": [3], "b": [7]}).to_parquet(tmp_path / "2.parquet")
    assert_array_equal(read_table(tmp_path).values, [[5, np.nan], [2, np.nan], [3, 7]])
    pd.DataFrame({"c": [1]}).to_parquet(tmp_path / "1.parquet")
    with pytest.raises(InputError, match=r"1\.parquet and 2\.parquet have different columns"):
        read_table(tmp_path)


def test_names_of_several_levels_are_words_and_still_match_a_fit_that_has_tuples(tmp_path):
    columns = pd.MultiIndex.from_tuples([("T", "min"), ("T", "max"), ("RH", "")])
    pd.DataFrame([[5, 8, 1], [2, 9, 7]], columns=columns).to_parquet(tmp_path / "in.parquet")
    assert read_table(tmp_path / "in.parquet").variables == ["T min", "T max", "RH"]
    table = read_table(tmp_path / "in.parquet", expected=["('RH', '')", "('T', 'min')"])
    assert_array_equal(table.values, [[1, 5], [7, 2]])
