"""Write tables. Text stays text when a spreadsheet opens them, whatever it starts with."""

import datetime
import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from robustpca.base.threads import spans
from robustpca.base.types import Array
from robustpca.io.tables.spelling import BOUND, matches, own_digits
from robustpca.io.tables.table import Table

# Bounds the text in memory.
_CELLS_AT_ONCE = 1 << 17
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_SIGNED_NUMBER = r"^[+-]([\d.,]+([eE][+-]?\d+)?%?)?$"
_TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def write_like(table: Table, values: Array, path: Path, verbatim: bool = False) -> None:
    """Write new numbers in the form of the file that a table came from.

    Parameters
    ----------
    table
        Gives the header, the labels, the order of columns, and which way round the file is.
    values
        Of the shape of `table.values`, whose place they take.
    path
        Its ending says which kind of file to write.
    verbatim
        Whether a number that is the file's own keeps its digits and its type.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> labels, names = pd.DataFrame({"who": ["Al"]}), ["who", "a"]
    >>> table = Table(np.ones((1, 1)), ["a"], labels, {}, names, header=names)
    >>> with TemporaryDirectory() as folder:
    ...     write_like(table, np.array([[2.5]]), Path(folder, "a.csv"))
    ...     Path(folder, "a.csv").read_text().split()
    ['who,a', 'Al,2.5']
    """
    if table.long is not None and table.source_rows is not None:
        rows, width = table.source_rows, len(table.long.variables)
        long, columns = (
            np.empty((len(table.long.values), width), values.dtype),
            np.nonzero(rows >= 0)[1],
        )
        long[rows[rows >= 0], columns % width] = values[rows >= 0]
        write_like(table.long, long, path, verbatim)
        return
    if table.stored is not None:
        turned = _between_labels(table, values).iloc[:, -len(table.stored.values) :]
        write_like(table.stored, turned.to_numpy().T, path, verbatim)
        return
    if path.suffix == ".npy" and table.labels.columns.empty and table.header is None:
        _save(path, values)
        return
    if path.suffix in (".csv", ".tsv"):
        _write_text(path, table.header, _text_of(table, values, verbatim), len(values))
        return
    frame = _between_labels(table, values)
    if path.suffix == ".npy":
        _save(path, frame.to_numpy() if table.header is None else _records(frame))
    elif path.suffix == ".parquet":
        import pyarrow.parquet as pq  # Each format's library is loaded only for it.

        pq.write_table(_refilled(table, frame, verbatim), path)
    else:
        import xlsxwriter

        try:
            frame = _with_limits(table, frame) if verbatim else frame
            _write_workbook(frame, table.header, table.sheet, path)
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # The system's own, such as a full disk.


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    columns = [_spellable(column) for _, column in frame.items()]
    _write_text(path, list(frame.columns), partial(_across, columns), len(frame))


def _between_labels(table: Table, values: Array) -> pd.DataFrame:
    numbers = pd.DataFrame(values, columns=table.variables, copy=False)
    return pd.concat([table.labels, numbers], axis=1)[table.names]


def _save(path: Path, array: Array) -> None:
    """Given a real file, NumPy writes past Python, and its error loses the system's cause."""
    with path.open("wb") as file:
        np.lib.format.write_array(SimpleNamespace(write=file.write), array)


def _write_text(
    path: Path, header: list[str] | None, cells: Callable[[slice], pa.Array], height: int
) -> None:
    """Arrow spells numbers in full precision several times faster than `DataFrame.to_csv`."""
    separator, width = "\t" if path.suffix == ".tsv" else ",", len(cells(slice(0, 1)))
    with path.open("w", encoding="utf-8", newline="") as file:
        if header is not None:
            file.write(separator.join(_as_text(pd.Series(header)).to_pylist()) + "\n")
        for rows in spans(height, _CELLS_AT_ONCE // max(width, 1)):
            text = cells(rows).fill_null("")
            starts = np.arange(0, len(text) + 1, width, dtype=np.int32)
            lines = pc.binary_join(pa.ListArray.from_arrays(starts, text), separator)
            file.writelines(f"{line or 'NA'}\n" for line in lines.to_pylist())


def _across(columns: list[pa.Array], rows: slice) -> pa.Array:
    """The columns' cells as text, row after row."""
    text = pa.concat_arrays([column[rows].cast(pa.string()) for column in columns])
    return text.take(np.arange(len(text)).reshape(len(columns), -1).T.ravel())


def _text_of(table: Table, values: Array, verbatim: bool) -> Callable[[slice], pa.Array]:
    """The variables are spelled all at once, as there may be very many."""
    places = {name: at for at, name in enumerate(table.names)}
    variables = [places[name] for name in table.variables]
    labels = [_spellable(column) for _, column in table.labels.items()]
    order = np.argsort([*variables, *(places[name] for name in table.labels)])

    def cells(rows: slice) -> pa.Array:
        numbers = pd.Series(values[rows].ravel())
        text = _spellable(numbers).cast(pa.string())
        if verbatim and table.cells:
            exact = pd.to_numeric(numbers, errors="coerce").to_numpy(float)
            text = pc.coalesce(own_digits(table.cells(rows, variables), exact), text)
        if not labels:
            return text
        height = len(text) // len(variables)
        text = pa.concat_arrays([text, _across(labels, rows)])
        parts = np.split(np.arange(len(text)), [len(numbers)])
        return text.take(np.hstack([part.reshape(height, -1) for part in parts])[:, order].ravel())

    return cells


def _spellable(column: pd.Series) -> pa.Array:
    if column.dtype == "category":  # Each name is spelled once, however often it stands.
        names = _as_text(pd.Series(column.cat.categories))
        return names.take(pa.array(column.cat.codes, mask=column.isna().to_numpy()))
    return pa.array(column, from_pandas=True) if column.dtype.kind in "iuf" else _as_text(column)


def _as_text(column: pd.Series) -> pa.Array:
    """Cells for a text file. A leading apostrophe stops a spreadsheet from running a formula."""
    spelled = column.map(str) if column.dtype == object else column.astype(str)
    text = pa.array(spelled.where(column.notna(), "").tolist(), pa.string())
    formula = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _SIGNED_NUMBER)
    )
    text = pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)
    # Every usual separator is quoted: the spreadsheet's may not be ours.
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, '[",;\t\r\n]'), quoted, text)


def _records(frame: pd.DataFrame) -> Array:
    """A structured array with no Python objects, which would need pickle."""
    fields = {
        name: np.array(column.tolist() if column.dtype.kind == "O" else column)
        for name, column in frame.items()
    }
    return np.rec.fromarrays(fields.values(), [(name, f.dtype) for name, f in fields.items()])


def _refilled(table: Table, frame: pd.DataFrame, verbatim: bool) -> pa.Table:
    """The Parquet file's own columns and description, with new numbers in the variables."""
    if table.arrow is None:
        return pa.Table.from_pandas(frame)
    arrow = table.arrow
    described = arrow.schema.pandas_metadata or {}
    index = described.get("index_columns", [])
    places = [place for place, name in enumerate(arrow.column_names) if name not in index]
    entries = {entry.get("field_name"): entry for entry in described.get("columns", [])}
    variables = set(table.variables)
    # Counted from the end, as the index comes first among the table's names.
    for place, name in zip(reversed(places), reversed(table.names), strict=False):
        if name in variables:
            column, field = frame[name], arrow.column_names[place]
            column = column.map(str, na_action="ignore") if column.dtype == object else column
            new = pa.array(column, from_pandas=True)
            if verbatim and (same := _in_its_type(arrow.column(place), new)) is not None:
                arrow = arrow.set_column(place, field, same)
                continue
            arrow = arrow.set_column(place, field, new)
            kind = column.dtype.name if column.dtype.kind == "f" else "object"
            entries.get(field, {}).update(pandas_type=kind, numpy_type=kind, metadata=None)
    renewed = {b"pandas": json.dumps(described)} if described else {}
    return arrow.replace_schema_metadata((arrow.schema.metadata or {}) | renewed)


def _in_its_type(old: pa.ChunkedArray, new: pa.Array) -> pa.ChunkedArray | None:
    """The old column with only the changed cells replaced, if its type can hold them."""
    rounds = pa.types.is_decimal(old.type) or pa.types.is_floating(old.type)
    if not (rounds or pa.types.is_integer(old.type)) or not pa.types.is_floating(new.type):
        return None
    before = old.to_pandas(integer_object_nulls=True).to_numpy(float, na_value=np.nan)
    after = new.to_numpy(zero_copy_only=False)
    kept = (before == after) | (np.isnan(before) & np.isnan(after))
    try:
        return pc.if_else(kept, old, pc.if_else(kept, None, new).cast(old.type))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def _with_limits(table: Table, frame: pd.DataFrame) -> pd.DataFrame:
    """A cell such as <1.6 says more than its number."""
    places = {name: at for at, name in enumerate(table.names)}
    for name in table.variables if table.cells else []:
        numbers = pd.to_numeric(frame[name], errors="coerce").to_numpy(float)
        text = own_digits(table.cells(slice(None), [places[name]]), numbers)  # type: ignore[misc]
        if (limits := matches(text.fill_null(""), BOUND)).any():
            frame[name] = np.where(limits, text.to_pylist(), frame[name].to_numpy(object))
    return frame


class _Exact(float):
    """XlsxWriter spells numbers with 16 digits, but some floats need 17."""

    def __format__(self, spec: str) -> str:
        return repr(float(self)).removesuffix(".0")


def _write_workbook(
    frame: pd.DataFrame, header: list[str] | None, sheet_name: str | None, path: Path
) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent}) as workbook:
        try:
            sheet = workbook.add_worksheet(sheet_name)
        except xlsxwriter.exceptions.InvalidWorksheetName:  # Other programs allow more than Excel.
            sheet = workbook.add_worksheet()
        styles = {
            kind: workbook.add_format({"num_format": code}) for kind, code in _TIME_FORMATS.items()
        }

        def write(row: int, column: int, cell: Any) -> None:
            if isinstance(cell, str):
                _write_string(sheet, row, column, cell)
            elif type(cell) in styles:
                sheet.write_datetime(row, column, cell, styles[type(cell)])
            elif isinstance(cell, bool | np.bool_):
                sheet.write_boolean(row, column, cell)
            elif math.isfinite(cell):
                sheet.write_number(row, column, _Exact(cell))

        sheet.set_column(0, frame.shape[1] - 1, 18)  # A date in a narrow column shows as ####.
        for column, name in enumerate(header or []):
            write(0, column, name)
        for row, cells in enumerate(frame.itertuples(index=False, name=None), header is not None):
            for column, cell in enumerate(cells):
                write(int(row), column, cell)


def _write_string(sheet: Any, row: int, column: int, text: str) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would copy this in as XML.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    elif text:
        sheet.write_string(row, column, text)
