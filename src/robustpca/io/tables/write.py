"""Write tables. Text stays text when a spreadsheet opens them, whatever it starts with."""

import datetime
import json
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xlsxwriter

from robustpca.base.threads import spans
from robustpca.base.types import Array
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


def write_like(table: Table, values: Array, path: Path) -> None:
    """Write new numbers in the form of the file that a table came from.

    Parameters
    ----------
    table
        Gives the header, the labels, the order of columns, and which way round the file is.
    values
        Of the shape of `table.values`, whose place they take.
    path
        Its ending says which kind of file to write.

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
        write_like(table.long, long, path)
        return
    if table.stored is not None:
        turned = _between_labels(table, values).iloc[:, -len(table.stored.values) :]
        write_like(table.stored, turned.to_numpy().T, path)
        return
    if path.suffix == ".npy" and table.labels.columns.empty and table.header is None:
        _save(path, values)
        return
    frame = _between_labels(table, values)
    if path.suffix == ".npy":
        _save(path, frame.to_numpy() if table.header is None else _records(frame))
    elif path.suffix == ".parquet":
        pq.write_table(_refilled(table, frame), path)
    elif path.suffix == ".xlsx":
        try:
            _write_workbook(frame, table.header, table.sheet, path)
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # The system's own, such as a full disk.
    else:
        _write_text(frame, table.header, "\t" if path.suffix == ".tsv" else ",", path)


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    _write_text(frame, list(frame.columns), ",", path)


def _between_labels(table: Table, values: Array) -> pd.DataFrame:
    numbers = pd.DataFrame(values, columns=table.variables, copy=False)
    return pd.concat([table.labels, numbers], axis=1)[table.names]


def _save(path: Path, array: Array) -> None:
    """Given a real file, NumPy writes past Python, and its error loses the system's cause."""
    with path.open("wb") as file:
        np.lib.format.write_array(SimpleNamespace(write=file.write), array)


def _write_text(frame: pd.DataFrame, header: list[str] | None, separator: str, path: Path) -> None:
    """Arrow spells numbers in full precision several times faster than `DataFrame.to_csv`."""
    columns = [_spellable(column) for _, column in frame.items()]
    with path.open("w", encoding="utf-8", newline="") as file:
        if header is not None:
            file.write(separator.join(_as_text(pd.Series(header)).to_pylist()) + "\n")
        for rows in spans(len(frame), _CELLS_AT_ONCE // len(columns)):
            cells = [column[rows].cast(pa.string()) for column in columns]
            lines = pc.binary_join_element_wise(*cells, separator, null_handling="replace")
            file.writelines(f"{line or 'NA'}\n" for line in lines.to_pylist())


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


def _refilled(table: Table, frame: pd.DataFrame) -> pa.Table:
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
            arrow = arrow.set_column(place, field, pa.array(column, from_pandas=True))
            kind = column.dtype.name if column.dtype.kind == "f" else "object"
            entries.get(field, {}).update(pandas_type=kind, numpy_type=kind, metadata=None)
    renewed = {b"pandas": json.dumps(described)} if described else {}
    return arrow.replace_schema_metadata((arrow.schema.metadata or {}) | renewed)


def _write_workbook(
    frame: pd.DataFrame, header: list[str] | None, sheet_name: str | None, path: Path
) -> None:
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
            elif np.isfinite(cell):
                sheet.write(row, column, cell)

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
