"""Measure a workbook's sheets without loading them.

calamine allocates whatever a file claims, and ends the process if that fails: one stray cell in
the far corner of a sheet asks for 500 GB. It also reads a formula with no stored value as empty.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

from robustpca.base.errors import InputError

# MAX_SHEET_CELLS cells of XML.
MAX_UNPACKED_BYTES = 1_000_000_000
_BYTES_AT_ONCE = 1 << 22

_CELL = re.compile(rb"<(?:\w+:)?c(\s[^<>]*)?(?<!/)>")
_ANY_CELL = re.compile(rb"<(?:\w+:)?c[\s/>]")
_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d*)""")
_ROW = re.compile(rb"""<(?:\w+:)?row\b(?:[^<>]*?\sr\s*=\s*["'](\d+))?""")
_NOT_A_NUMBER = re.compile(rb"""\st=["'](?!n["'])""")
_UNCOMPUTED = re.compile(rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_STRING_COUNT = re.compile(rb"""uniqueCount\s*=\s*["'](\d+)""")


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
    with ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            raise InputError(
                f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES / 1e9:g} GB; "
                "save the sheet as CSV"
            )
        members = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
        if strings := members.get("xl/sharedstrings.xml"):
            claim = _STRING_COUNT.search(next(_pieces(archive, strings), b""))
            if claim and int(claim[1]) > unpacked:
                raise ValueError("it claims more text than it holds")
        links = ElementTree.fromstring(archive.read(members["xl/_rels/workbook.xml.rels"]))
        targets = {link.get("Id"): link.get("Target", "").lower() for link in links}
        book = ElementTree.fromstring(archive.read(members["xl/workbook.xml"]))
        sheets = []
        for entry in book.iterfind(".//{*}sheet"):
            link = next(value for key, value in entry.items() if key.endswith("}id"))
            member = members["xl/" + targets[link].removeprefix("/").removeprefix("xl/")]
            sheets.append(Sheet(entry.attrib["name"], entry.get("state", "visible") == "visible"))
            _measure(sheets[-1], _pieces(archive, member))
        return sheets


def _pieces(archive: ZipFile, member: str) -> Iterator[bytes]:
    """The member's XML, cut between rows where it has any."""
    rest = b""
    with archive.open(member) as file:
        while piece := file.read(_BYTES_AT_ONCE):
            piece = rest + piece
            end = piece.rfind(b"row>") + 4 if b"row>" in piece else len(piece)
            rest = piece[end:]
            yield piece[:end]
    yield rest


def _measure(sheet: Sheet, pieces: Iterator[bytes]) -> None:
    for piece in pieces:
        cells = _CELL.findall(piece)
        attributes = b"".join(cells)
        sheet.cells += len(cells)
        sheet.numbers += len(cells) - len(_NOT_A_NUMBER.findall(attributes))
        addresses = _ADDRESS.findall(attributes)
        rows = {row for _, row in addresses}
        columns = [_column_number(letters) for letters in {letters for letters, _ in addresses}]
        if len(addresses) < len(cells):  # These follow the cell before them, in their row.
            rows.update(_ROW.findall(piece))
            columns += (len(_ANY_CELL.findall(row)) for row in piece.split(b"row>"))
        sheet.rows = max([sheet.rows, *(int(row) for row in rows if row)])
        sheet.columns = max([sheet.columns, *columns])
        if not sheet.uncomputed and b"</f>" in piece and (formula := _UNCOMPUTED.search(piece)):
            sheet.uncomputed = formula[1].decode()


def _column_number(letters: bytes) -> int:
    """A is 1 and AA is 27. No real column has more than three letters."""
    places = enumerate(reversed(letters[:8].upper()))
    return sum((letter - ord("A") + 1) * 26**place for place, letter in places)
