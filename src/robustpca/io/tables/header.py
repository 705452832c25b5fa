"""Tell titles, column names and units from the first row of data."""

import re

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Flags, Floats, Indices
from robustpca.io.tables.spelling import Kind
from robustpca.io.tables.table import SURE_RUN, Grid, ReadOptions, in_order, is_whole

# Longer than an instrument's block of settings.
_TOP_ROWS = 200
# So many measurements are in order by chance in one row of 60.
_FEWEST_STEPS = 5
# Campbell's loggers open a file with a line about themselves, as long as the names may be.
_LOGGER_FORMATS = ("TOA5", "TOACI1")
_UNIT = (
    r"(?:[kMGhdcmµμun]?(?:m|g|s|l|L|Hz|Pa|V|A|W|Wh|J|N|K|M|B|mol|bar|eV|cal)|°[CF]?|%|[$€£]|1/s"
    r"|min|h|d|t|ha|yr|years?|days?|deg|in|ft|lbs?|pp[mb]|rpm|mmHg|USD|EUR|GBP|count|units?)"
    r"(?:[²³]|\^?-?\d)?"
)
_TIME, _NUMBERS = re.compile(r"\d:\d\d|\d[-/.]\w+[-/.]\d\d"), re.compile(r"\d\D+\d")
_UNITS = re.compile(rf"\(.*\)|\[.*\]|-?|{_UNIT}(?:[/·* ]{_UNIT})*")
# So many evenly spaced numbers are no accident; three or four can be.
_SURE_AXIS = 5
_FIRST_YEAR, _LAST_YEAR = 1800, 2100


def find_header(
    grid: Grid, kinds: Array, values: Floats, rows: Indices, options: ReadOptions
) -> tuple[int | None, int]:
    """The grid row that names the columns, if any, and the place in `rows` where data start."""
    given, counts = options.header, (kinds >= Kind.PLAIN).sum(axis=0)
    numeric = (counts > 0) & (2 * counts >= (kinds == Kind.WORD).sum(axis=0))
    numeric = numeric if numeric.any() else counts > 0
    top = kinds[rows[:_TOP_ROWS]]
    # A class such as <18 names a column; a detection limit comes again below.
    top[(top == Kind.LIMIT) & ((kinds == Kind.LIMIT).sum(axis=0) == 1)] = Kind.WORD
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
        place = _names_among(grid, rows, np.flatnonzero(wordy[:first_data]), first_data)
        start = place + 1
        if options.transpose:  # Under the names of samples, rows of words are their labels.
            return int(rows[place]), start
        untimed = _untimed(grid, kinds, rows[start : start + _TOP_ROWS], numeric)
        start += untimed if wordy[start : start + untimed].any() else 0
        while start < first_data:
            row, follows = rows[start], start > place + 1
            if not _is_units(
                grid.row(row), kinds[row], grid.row(rows[first_data]), numeric, follows
            ):
                break
            start += 1
        return int(rows[place]), start

    titles = (filled == 1) & (filled[first_data] > 1) & (top == Kind.WORD).any(axis=1)
    titles |= ~full_length & (top == Kind.WORD).any(axis=1)
    start = int(np.argmin(titles))
    if start and given is None and filled[start] == 2 and grid.separator == ",":
        _refuse_decimal_commas(grid, kinds, rows[start - 1 :])
    if given is None:
        top_rows = rows[start : start + _TOP_ROWS]
        given = _numbers_are_names(grid, kinds, values, top_rows, numeric)
        given = given or (options.transpose and _is_a_course(values[top_rows][:, numeric]))
    return (int(rows[start]), start + 1) if given else (None, start)


def _names_among(grid: Grid, rows: Indices, places: Indices, first_data: int) -> int:
    """Of several rows of words, the names are the most varied, in the block next to the data."""
    # A cell of a text file may span several lines.
    breaks = [
        "".join(grid.row(row)).count("\n") * (grid.typed is None) for row in rows[:first_data]
    ]

    def merit(place: int) -> tuple[bool, int, int, int]:
        cells = grid.row(rows[place])
        gaps_above = grid.lines[rows[place]] - place - sum(breaks[:place])
        remark = cells[0].startswith("#") and len(cells[0]) > 1
        remark |= cells[0] in _LOGGER_FORMATS
        # The first cell is blank above an index, so it says nothing.
        varied = len(set(cells[1 : grid.lengths[rows[first_data]]]) - {""})
        return not remark, varied, gaps_above, -place

    last = grid.row(rows[places[-1]])
    if len(places) > 1 and all(cell[:1] in "([" for cell in last):  # units, however varied
        places = places[:-1]
    return int(max(places, key=merit))


def _untimed(grid: Grid, kinds: Array, rows: Indices, numeric: Flags) -> int:
    """How many rows at the top of a log have a word, such as "height", where the time belongs."""
    case = grid.row(rows[len(rows) // 2])
    clock = next((int(at) for at in np.flatnonzero(~numeric) if _TIME.search(case[at])), None)
    if clock is None:
        return 0
    untimed = [not _NUMBERS.search(str(cell)) for cell in grid.column(clock, rows)]
    return int(np.argmin((kinds[rows, clock] == Kind.WORD) & untimed))


def _is_units(cells: list[str], kinds: Array, data: list[str], numeric: Flags, more: bool) -> bool:
    """Whether a row describes the columns, and is no case whose measurements all failed.

    `data` is a row that surely is a case. With `more`, the row above holds units.
    """
    words = [cells[at] for at in np.flatnonzero(numeric & (kinds == Kind.WORD))]
    if not words:  # Dashes for no unit, but not the missing cells of a labelled row.
        return set(cells) <= {"", "-"}
    if (kinds[numeric] >= Kind.LIMIT).sum() >= len(words):
        return False
    units = sum(bool(_UNITS.fullmatch(word)) for word in words)
    if 2 * units > len(words) or cells[0].casefold().startswith("unit"):
        return True
    labels = [(cells[at], data[at]) for at in np.flatnonzero(~numeric) if data[at]]
    if not labels:
        return more or len(set(words)) > 1
    # A case has a name, or a time, like the others.
    return all(not own or _has_digit(usual) > _has_digit(own) for own, usual in labels)


def _is_a_course(values: Floats) -> bool:
    """Whether the samples are named by times or doses: they are in order, and few variables are."""
    first, *others = map(in_order, values)
    return first and values.shape[1] >= _FEWEST_STEPS and 2 * sum(others) < len(others)


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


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
    """Whether the first of `rows` holds years, wavelengths or pandas' 0, 1, 2."""
    if len(rows) < 2:
        return False
    first, below = rows[0], rows[1:]
    if kinds[first, 0] == Kind.EMPTY and _is_index(kinds[below, 0], values[below, 0]):
        return True
    columns = np.flatnonzero(numeric & np.isfinite(values[first]))
    names, data = values[first, columns], values[np.ix_(below, columns)]
    if len(names) < 2 or (len(names) > 2 and _evenly_spaced(data)):
        return False
    whole = (kinds[first, columns] == Kind.PLAIN).all() and is_whole(names)
    spelled_apart = whole and _are_fractions(kinds[np.ix_(below, columns)], data)
    counted = whole and names[0] in (0, 1) and (np.diff(names) == 1).all()
    if counted and (len(names) >= _SURE_AXIS or (spelled_apart and len(names) > 1 + names[0])):
        return True
    outside = (names > np.fmax.reduce(data)) | (names < np.fmin.reduce(data))
    if outside.mean() <= 0.5:
        return False
    ordered = in_order(names)
    even = ordered and len(names) > 2 and _evenness(names) == 1
    years = ordered and whole and names.min() >= _FIRST_YEAR and names.max() <= _LAST_YEAR
    if years or (even and (len(names) >= _SURE_AXIS or spelled_apart)):
        return True
    if ordered and len(names) >= SURE_RUN and not any(map(in_order, data)):
        return True
    codes = spelled_apart and outside.all() and len(set(names)) == len(names) > 2
    if codes or (even and outside.all()):
        raise InputError(
            f"the numbers on line {grid.lines[first]} are unlike those below, and may be column "
            "names or data; add --header or --no-header"
        )
    return False


def _are_fractions(kinds: Array, data: Floats) -> bool:
    """Whether some columns hold fractions, and those never spell a number without its mark."""
    mixed = (kinds == Kind.PLAIN).any(axis=0) & (kinds > Kind.PLAIN).any(axis=0)
    return not is_whole(data) and not mixed.any()


def _is_index(kinds: Array, values: Floats) -> bool:
    return bool((kinds == Kind.WORD).all() or (values[0] in (0, 1) and all(np.diff(values) == 1)))


def _evenly_spaced(rows: Floats) -> bool:
    """True of a multiplication table, even with some errors in it."""
    return bool(np.mean([_evenness(row) for row in rows]) > 0.6)


def _evenness(numbers: Floats) -> float:
    """The share of steps within a tenth of the median step: names are often rounded."""
    steps = np.diff(numbers)
    return float(np.mean(np.abs(steps - np.median(steps)) <= 0.1 * np.abs(np.median(steps))))
