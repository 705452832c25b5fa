"""Read one sheet of an xlsx workbook into cells.

The sheets are measured first. calamine allocates whatever a file claims, and ends the process if
that fails: one stray cell in the far corner of a sheet asks for 500 GB. Nor can it tell a formula
that was never computed.
"""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from string import digits
from typing import IO, Any
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

import numpy as np
from python_calamine import CalamineWorkbook, CellError

from robustpca.base.errors import InputError
from robustpca.io.tables.delimited import trimmed
from robustpca.io.tables.table import Grid, ReadOptions, some

# calamine and Python together take some 150 bytes for each cell of a sheet's rectangle.
MAX_SHEET_CELLS = 20_000_000
# A sheet with less than this share of the fullest one's numbers is a cover or notes.
_NOTES_SHARE = 0.1
# MAX_SHEET_CELLS cells of XML.
MAX_UNPACKED_BYTES = 1_000_000_000


@dataclass
class Sheet:
    name: str
    visible: bool
    rows: int = 0
    columns: int = 0
    cells: int = 0
    numbers: int = 0
    uncomputed: str | None = None  # the first formula without a value


def read_workbook(path: Path, options: ReadOptions) -> Grid:
    sheets = _survey(path)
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
        raise InputError(
            f"the sheet {sheet.name!r} spans {sheet.rows:,} rows and {sheet.columns:,} columns, "
            "too many to read; delete any cells that lie far from the table, or save it as CSV"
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


def _survey(path: Path) -> list[Sheet]:
    with ZipFile(path) as archive, ExitStack() as opened:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            raise InputError(
                f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES / 1e9:g} GB; "
                "save the sheet as CSV"
            )
        members = {name.lower().replace("\\", "/"): name for name in archive.namelist()}

        def part(name: str) -> IO[bytes]:
            return opened.enter_context(archive.open(members.get(f"xl/{name}", f"xl/{name}")))

        if "xl/sharedstrings.xml" in members:
            _, strings = next(ElementTree.iterparse(part("sharedstrings.xml"), ["start"]))
            if _number(strings.get("uniqueCount", "0")) > unpacked:
                raise BadZipFile("it claims more text than it holds")
        links = ElementTree.parse(part("_rels/workbook.xml.rels")).getroot()
        targets = {link.get("Id"): link.get("Target", "").lower() for link in links}
        book = ElementTree.parse(part("workbook.xml"))
        # A program that cannot compute formulas asks the spreadsheet to.
        calculation = book.find("{*}calcPr")
        stale = calculation is not None and calculation.get("fullCalcOnLoad") in ("1", "true")
        sheets = []
        for entry in book.iterfind(".//{*}sheet"):
            link = next((value for key, value in entry.items() if key.endswith("}id")), None)
            target = targets.get(link, "").removeprefix("/").removeprefix("xl/")
            sheets.append(Sheet(entry.get("name", ""), entry.get("state", "visible") == "visible"))
            _measure(sheets[-1], part(target), stale)
        return sheets


def _measure(sheet: Sheet, xml: IO[bytes], stale: bool) -> None:
    # XlsxWriter stores 0 for a formula unless it is given the value: of each column, the first
    # such cell, or None once another formula has shown a value.
    zeros: dict[int, str | None] = {}
    row = 0
    for _, element in ElementTree.iterparse(xml):
        if element.tag.rpartition("}")[2] != "row":
            continue
        space = element.tag.removesuffix("row")
        # A row or a cell without an address follows the one before it.
        row, column = _number(element.get("r", "0")) or row + 1, 0
        for cell in element:
            address = cell.get("r", "")
            letters = address.rstrip(digits)
            column = _column_number(letters) or column + 1
            if not len(cell):
                continue
            sheet.rows = max(sheet.rows, _number(address[len(letters) :] or "0") or row)
            sheet.columns = max(sheet.columns, column)
            sheet.cells += 1
            sheet.numbers += cell.get("t", "n") == "n"
            if cell[0].tag == space + "f":
                value, place = cell.findtext(space + "v"), address or f"{column} of row {row}"
                if not value and cell.get("t") != "str":
                    sheet.uncomputed = sheet.uncomputed or place
                zeros[column] = zeros.get(column, place) if stale and value == "0" else None
        element.clear()
    sheet.uncomputed = sheet.uncomputed or next(filter(None, zeros.values()), None)


def _number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 20):
        raise BadZipFile(f"{text[:20]!r} stands where a number belongs")
    return int(text)


@cache
def _column_number(letters: str) -> int:
    """A is 1 and AA is 27. No real column has more than three letters."""
    places = enumerate(reversed(letters[:8].upper()))
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in places)
