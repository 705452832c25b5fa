"""Measure a workbook's sheets without loading them.

calamine allocates whatever a file claims, and ends the process if that fails: one stray cell in
the far corner of a sheet asks for 500 GB. Nor can it tell a formula that was never computed.
"""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from string import digits
from typing import IO
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from robustpca.base.errors import InputError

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


def survey(path: Path) -> list[Sheet]:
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
