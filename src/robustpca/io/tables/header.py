"""Tell titles, column names and units from the first row of data."""

import re

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Flags, Floats, Indices
from robustpca.io.tables.numeric_header import numbers_are_names
from robustpca.io.tables.spelling import Kind
from robustpca.io.tables.table import Grid

# Longer than an instrument's block of settings.
_TOP_ROWS = 200
_UNIT = (
    r"(?:[kMGhdcmµμun]?(?:m|g|s|l|L|Hz|Pa|V|A|W|Wh|J|N|K|M|B|mol|bar|eV|cal)|°[CF]?|%|[$€£]|1/s"
    r"|min|h|d|t|ha|yr|years?|days?|deg|in|ft|lbs?|pp[mb]|rpm|mmHg|USD|EUR|GBP|count|units?)"
    r"(?:[²³]|\^?-?\d)?"
)
_UNITS = re.compile(rf"\(.*\)|\[.*\]|-?|{_UNIT}(?:[/·* ]{_UNIT})*")


def find_header(
    grid: Grid, kinds: Array, values: Floats, rows: Indices, given: bool | None
) -> tuple[int | None, int]:
    """The grid row that names the columns, if any, and the place in `rows` where data start."""
    counts = (kinds >= Kind.PLAIN).sum(axis=0)
    numeric = (counts > 0) & (2 * counts >= (kinds == Kind.WORD).sum(axis=0))
    numeric = numeric if numeric.any() else counts > 0
    top = kinds[rows[:_TOP_ROWS]]
    numbers = (top[:, numeric] >= Kind.PLAIN).sum(axis=1)
    words = (top[:, numeric] == Kind.WORD).sum(axis=1)
    filled = (top != Kind.EMPTY).sum(axis=1)
    lengths = grid.lengths[rows]
    full_length = lengths[:_TOP_ROWS] >= np.median(lengths[len(lengths) // 2 :]) - 1

    # Settings above a table hold numbers too, but fewer than its rows do.
    typical = np.median((kinds[rows[len(rows) // 2 :]][:, numeric] >= Kind.PLAIN).sum(axis=1))
    first_data = int(np.argmax((2 * numbers > typical) & full_length))
    corner = top[:, 0] == Kind.EMPTY  # as it is above an index
    wordy = (words > numbers) & (2 * (filled + corner) > filled[first_data]) & full_length
    if given is not False and wordy[:first_data].any():
        place = _names_among(grid, rows, np.flatnonzero(wordy[:first_data]))
        units = place + 2 < len(rows) and _is_units(
            grid.row(rows[place + 1]), numeric, words[place + 1]
        )
        return int(rows[place]), place + 1 + units

    titles = (filled == 1) & (filled[first_data] > 1) & (top == Kind.WORD).any(axis=1)
    titles |= ~full_length & (top == Kind.WORD).any(axis=1)
    start = int(np.argmin(titles))
    if start and given is None and filled[start] == 2 and grid.separator == ",":
        _refuse_decimal_commas(grid, kinds, rows[start - 1 :])
    if given is None:
        given = numbers_are_names(grid, kinds, values, rows[start : start + _TOP_ROWS], numeric)
    return (int(rows[start]), start + 1) if given else (None, start)


def _names_among(grid: Grid, rows: Indices, places: Indices) -> int:
    """Of several rows of words, the names are the most varied, in the block next to the data."""

    def merit(place: int) -> tuple[bool, int, int, int]:
        cells = grid.row(rows[place])
        gaps_above = grid.lines[rows[place]] - place
        remark = cells[0].startswith("#") and len(cells[0]) > 1
        # The first cell is blank above an index, so it says nothing.
        return not remark, len(set(cells[1:]) - {""}), gaps_above, -place

    last = grid.row(rows[places[-1]])
    if len(places) > 1 and all(cell[:1] in "([" for cell in last):  # units, however varied
        places = places[:-1]
    return int(max(places, key=merit))


def _is_units(cells: list[str], numeric: Flags, words: int) -> bool:
    if not words:  # Dashes for no unit, but not the missing cells of a labelled row.
        return set(cells) <= {"", "-"}
    above_numbers = (cell for cell, wanted in zip(cells, numeric, strict=True) if wanted)
    return all(map(_UNITS.fullmatch, above_numbers))


def _refuse_decimal_commas(grid: Grid, kinds: Array, rows: Indices) -> None:
    """One name above lines such as 1,5: a column of fractions, or a title above two columns?"""
    if grid.lengths[rows[0]] == 1 and (kinds[rows[1:], :2] <= Kind.PLAIN).all():
        raise InputError(
            f"line {grid.lines[rows[0]]} has one name, but the lines below it have two cells; "
            "add --decimal comma if they are single numbers, or --no-header if it is a title"
        )
