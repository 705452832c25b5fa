"""Read one sheet of an xlsx workbook into cells."""

from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineWorkbook, CellError

from robustpca.base.errors import InputError
from robustpca.io.tables.delimited import trimmed
from robustpca.io.tables.survey import Sheet, survey
from robustpca.io.tables.table import Grid, ReadOptions, some

# calamine and Python together take some 150 bytes for each cell of a sheet's rectangle.
MAX_SHEET_CELLS = 20_000_000
# A sheet with less than this share of the fullest one's numbers is a cover or notes.
_NOTES_SHARE = 0.1


def read_workbook(path: Path, options: ReadOptions) -> Grid:
    sheets = survey(path)
    sheet = _choose(sheets, options.sheet)
    _check(sheet)
    with CalamineWorkbook.from_path(path) as workbook:
        cells = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
        rows = cells.to_python(preserve_errors=True)
        top = cells.start[0] if cells.start else 0
    lines = np.arange(len(rows)) + top + 1
    typed = np.array([[_plain(cell) for cell in row] for row in rows], dtype=object, ndmin=2)
    for first, last in options.skip_lines:
        typed[np.flatnonzero((lines >= first) & (lines <= last))] = ""
    text = trimmed([str(cell) for cell in typed.flat])
    grid = Grid(text, lines, np.full(len(rows), typed.shape[1]), typed=typed, sheet=sheet.name)
    if others := [other.name for other in sheets if other is not sheet and other.numbers]:
        grid.notes.append(f"Read the sheet {sheet.name!r}; --sheet takes another: {some(others)}.")
    return grid


def _choose(sheets: list[Sheet], wanted: str | None) -> Sheet:
    """The sheet of that name or position, or else the first one that holds data."""
    if not sheets:
        raise InputError("the workbook has no sheets")
    if wanted is None:
        shown = [sheet for sheet in sheets if sheet.visible] or sheets
        sizes = np.array([sheet.numbers + sheet.cells / 100 for sheet in shown])
        return shown[int(np.argmax(sizes >= _NOTES_SHARE * sizes.max()))]
    known = {str(place): sheet for place, sheet in enumerate(sheets, 1)}
    known |= {sheet.name.strip().casefold(): sheet for sheet in sheets}
    if wanted.strip().casefold() not in known:
        names = some([sheet.name for sheet in sheets])
        raise InputError(f"there is no sheet {wanted!r}; the sheets are {names}")
    return known[wanted.strip().casefold()]


def _check(sheet: Sheet) -> None:
    if sheet.rows * sheet.columns > min(MAX_SHEET_CELLS, 100 * sheet.cells + 2_000_000):
        cause = (
            f"past the limit of {MAX_SHEET_CELLS:,} cells; save it as CSV"
            if sheet.cells * 2 > MAX_SHEET_CELLS
            else "nearly all empty; delete the cells that lie far from the table"
        )
        raise InputError(
            f"the sheet {sheet.name!r} spans {sheet.rows:,} rows and {sheet.columns:,} columns, "
            + cause
        )
    if sheet.uncomputed:
        raise InputError(
            f"the formula in cell {sheet.uncomputed} of the sheet {sheet.name!r} has no stored "
            "value; open the workbook in a spreadsheet and save it again"
        )


def _plain(cell: Any) -> Any:
    """A cell as its sheet shows it: workbooks store the 7 of a label as 7.0."""
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    if isinstance(cell, CellError):
        return cell.value
    return cell.strip() if isinstance(cell, str) else cell
