"""Tell titles, column names and units from the first row of data."""

import re

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Flags, Floats, Indices
from robustpca.io.tables.spelling import Kind
from robustpca.io.tables.table import Grid, is_whole

# Longer than an instrument's block of settings.
_TOP_ROWS = 200
# So many evenly spaced numbers are no accident; three or four can be.
_SURE_AXIS = 5
# Chance puts this many numbers in order once in 20,000 rows.
_SURE_ORDER = 8
_UNIT = (
    r"(?:[kMGhdcmµμun]?(?:m|g|s|l|L|Hz|Pa|V|A|W|Wh|J|N|K|M|B|mol|bar|eV|cal)|°[CF]?|%|[$€£]|1"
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
    wordy = (words > numbers) & (2 * filled > filled[first_data]) & full_length
    if given is not False and wordy[:first_data].any():
        place = _names_among(grid, rows, np.flatnonzero(wordy[:first_data]))
        units = _is_units(grid.row(rows[place + 1]), numeric, words[place + 1])
        return int(rows[place]), place + 1 + units

    titles = (filled == 1) & (filled[first_data] > 1) & (top == Kind.WORD).any(axis=1)
    titles |= ~full_length & (top == Kind.WORD).any(axis=1)
    start = int(np.argmin(titles))
    if start and given is None and filled[start] == 2 and grid.separator == ",":
        _refuse_decimal_commas(grid, kinds, rows[start - 1 :])
    if given is None:
        given = _numbers_are_names(grid, kinds, values, rows[start : start + _TOP_ROWS], numeric)
    return (int(rows[start]), start + 1) if given else (None, start)


def _names_among(grid: Grid, rows: Indices, places: Indices) -> int:
    """Of several rows of words, the names are the most varied, in the block next to the data."""

    def merit(place: int) -> tuple[bool, int, int, int]:
        cells = grid.row(rows[place])
        gaps_above = grid.lines[rows[place]] - place
        remark = cells[0].startswith("#") and len(cells[0]) > 1
        units = place != places[0] and all(_UNITS.fullmatch(cell) for cell in cells[1:])
        return not remark, len(set(cells) - {""}) - units, gaps_above, -place

    return int(max(places, key=merit))


def _is_units(cells: list[str], numeric: Flags, words: int) -> bool:
    below_numbers = (cell for cell, wanted in zip(cells, numeric, strict=True) if wanted)
    return bool(2 * words > numeric.sum()) and all(map(_UNITS.fullmatch, below_numbers))


def _refuse_decimal_commas(grid: Grid, kinds: Array, rows: Indices) -> None:
    """One name above lines such as 1,5: a column of fractions, or a title above two columns?"""
    if grid.lengths[rows[0]] == 1 and (kinds[rows[1:], :2] <= Kind.PLAIN).all():
        raise InputError(
            f"line {grid.lines[rows[0]]} has one name, but the lines below it have two cells; "
            "add --decimal comma if they are single numbers, or --no-header if it is a title"
        )


def _numbers_are_names(
    grid: Grid, kinds: Array, values: Floats, rows: Indices, numeric: Flags
) -> bool:
    """Whether a first row of numbers holds years, wavelengths or pandas' 0, 1, 2."""
    if len(rows) < 2:
        return False
    first, below = rows[0], rows[1:]
    if kinds[first, 0] == Kind.EMPTY and _is_index(kinds[below, 0], values[below, 0]):
        return True
    columns = np.flatnonzero(numeric & np.isfinite(values[first]))
    names, data = values[first, columns], values[np.ix_(below, columns)]
    spelled_apart = (kinds[first, columns] == Kind.PLAIN).all() and is_whole(names)
    spelled_apart = spelled_apart and not is_whole(data)
    if len(names) > 1 and [grid.row(first)[column] for column in columns[:2]] == ["0", "1"]:
        counted = np.array_equal(names, np.arange(len(names)))
        if counted and (spelled_apart or len(names) >= _SURE_AXIS):
            return bool(spelled_apart or not (np.diff(data) == 1).all())
    if len(names) < 3 or not _in_order(names):
        return False
    outside = (names > np.fmax.reduce(data)) | (names < np.fmin.reduce(data))
    if outside.mean() <= 0.5 or np.mean([_evenness(row) for row in data]) > 0.6:
        return False
    if _evenness(names) < 1:
        return len(names) >= _SURE_ORDER and not any(map(_in_order, data))
    if len(names) >= _SURE_AXIS or spelled_apart:
        return True
    raise InputError(
        f"line {grid.lines[first]} holds evenly spaced numbers, which may be column names or "
        "data; add --header or --no-header"
    )


def _is_index(kinds: Array, values: Floats) -> bool:
    return bool((kinds == Kind.WORD).all() or (values[0] in (0, 1) and all(np.diff(values) == 1)))


def _in_order(numbers: Floats) -> bool:
    steps = np.diff(numbers)
    return bool((steps > 0).all() or (steps < 0).all())


def _evenness(numbers: Floats) -> float:
    """The share of steps within a tenth of the median step: names are often rounded."""
    steps = np.diff(numbers)
    return float(np.mean(np.abs(steps - np.median(steps)) <= 0.1 * np.abs(np.median(steps))))
