"""Find the table among a grid's rows: titles above it, its header, and notes or totals below."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Floats, Indices
from robustpca.io.tables.header import find_header
from robustpca.io.tables.spelling import Kind, read_numbers
from robustpca.io.tables.table import Body, Grid, ReadOptions, shortened, some

# More than any block of statistics or notes under a table.
_LAST_ROWS = 20
# A total with no name must match this many rows: 1 + 2 = 3 happens by chance.
_SURE_ROWS = 5
_STATISTICS: dict[str, Callable[..., Any]] = {
    r"(grand )?totals?|sum|summe|gesamt|somme|totale|totaal|suma": np.nansum,
    r"mean|average|avg|mittelwert|moyenne|media": np.nanmean,
    r"median": np.nanmedian,
    r"min(imum)?": np.nanmin,
    r"max(imum)?": np.nanmax,
    r"sd|std|st(d|andard)?\.? ?dev(iation)?": partial(np.nanstd, ddof=1),
}


def find_body(grid: Grid, options: ReadOptions) -> Body:
    kinds, values = _read_cells(grid, options)
    rows = np.flatnonzero(kinds.any(axis=1))
    if not rows.size:
        raise InputError("it is empty")
    if not (kinds >= Kind.PLAIN).any():
        raise InputError(f"it holds no rows of numbers; it starts with {some(grid.row(rows[0]))!r}")
    header_row, start = find_header(grid, kinds, values, rows, options)
    end = len(rows) - _footer_length(grid, kinds, values, rows[start:])
    data = rows[start:end]
    if not data.size:
        raise InputError("it has no rows below the header")
    header = None if header_row is None else _names(grid, kinds, header_row, data)
    _check_lengths(grid, kinds, data, header, header_row)

    used = kinds[data].any(axis=0) | (np.array(header) != "" if header else False)
    columns = np.flatnonzero(used)
    if header is None:  # An empty column inside a bare matrix keeps its place.
        columns = np.arange(columns[0], columns[-1] + 1)
    notes = grid.notes + _skipped(grid, rows[:start][rows[:start] != header_row], "above")
    notes += _skipped(grid, rows[end:], "below")
    if header_row is not None and options.header is None and _is_numeric(kinds[header_row]):
        notes.append(
            f"Took the numbers on line {grid.lines[header_row]} for column names; "
            "--no-header reads them as data."
        )
    return Body(
        header and [header[column] for column in columns],
        kinds[np.ix_(data, columns)],
        values[np.ix_(data, columns)],
        lambda column: grid.column(columns[column], data),
        lines=grid.lines[data],
        separator=grid.separator,
        sheet=grid.sheet,
        notes=notes,
        cells=lambda rows, chosen: grid.cells(data[rows], columns[chosen]),
    )


def _read_cells(grid: Grid, options: ReadOptions) -> tuple[Array, Floats]:
    shape = len(grid.lines), grid.width
    kinds, values = (cells.reshape(shape) for cells in read_numbers(grid.text, options.missing))
    if grid.typed is not None and kinds.size:
        stored = np.frompyfunc(lambda cell: type(cell) is float, 1, 1)(grid.typed).astype(bool)
        kinds[stored & (kinds > Kind.PLAIN)] = Kind.PLAIN
    return kinds, values


def _names(grid: Grid, kinds: Array, row: int, data: Indices) -> list[str]:
    names = grid.row(row)
    names[0] = names[0].removeprefix("# ")  # as numpy.savetxt writes a header
    length = grid.lengths[row]
    if (grid.lengths[data] == length + 1).all() and kinds[data, length].any():
        # R's write.table gives the row names no header cell, and puts them in quotes.
        first = grid.column(0, data)
        counted = (kinds[data, 0] == Kind.WORD).all() or first.iloc[0] == "1"
        if counted and first.is_unique and length > 1:
            return ["", *names[:-1]]
        raise InputError(
            f"the header on line {grid.lines[row]} has one cell fewer than the rows; name every "
            "column or, if the commas are decimal marks, add --decimal comma"
        )
    return names


def _check_lengths(
    grid: Grid, kinds: Array, data: Indices, header: list[str] | None, header_row: int | None
) -> None:
    """A row with a cell too many or too few would put its numbers in the wrong columns."""
    lengths = grid.lengths[data]
    usual = int(np.bincount(lengths).argmax())
    named = max((place for place, name in enumerate(header or [], 1) if name), default=0)
    filled = np.flatnonzero(kinds[data[lengths == usual]].any(axis=0))[-1] + 1
    width = max(named, filled)
    if named > lengths.max():
        line = grid.lines[header_row]
        raise InputError(
            f"line {line} has {named} names, but no row has over {lengths.max()} cells; put names "
            f"of several words in quotes, or leave a title out with --skip-lines {line}"
        )
    wrong = (lengths < width) | kinds[data, width:].any(axis=1)
    if wrong.any():
        row = data[wrong.argmax()]
        raise InputError(
            f"line {grid.lines[row]} has {grid.lengths[row]} cells, but the table has {width} "
            f"columns; correct it, or leave it out with --skip-lines {grid.lines[row]}"
        )


def _is_numeric(kinds: Array) -> bool:
    return bool((kinds >= Kind.PLAIN).sum() > (kinds == Kind.WORD).sum())


def _skipped(grid: Grid, rows: Indices, side: str) -> list[str]:
    if not rows.size:
        return []
    lines = ("lines " if len(rows) > 1 else "line ") + some(list(map(str, grid.lines[rows])))
    text = shortened(" ".join(filter(None, grid.row(rows[0]))))
    return [f"Skipped {lines} {side} the data: {text!r}."]


def _footer_length(grid: Grid, kinds: Array, values: Floats, rows: Indices) -> int:
    """How many of the last `rows` are not data."""
    end, earliest = len(rows), max(len(rows) - _LAST_ROWS, 1)
    while end > earliest and _is_note(grid, kinds, rows[:end]):
        end -= 1
    # Max and Total are names too, so a row must also hold the statistic that it is named for.
    start = end
    while start > earliest and _statistic(grid.row(rows[start - 1])):
        start -= 1
    for place in range(max(start, 2), end):
        statistic = _statistic(grid.row(rows[place]))
        if statistic and 2 * _agreement(statistic, values, rows[: place + 1], 5e-3) >= 1:
            return len(rows) - place
    if end > _SURE_ROWS and np.count_nonzero(np.nan_to_num(values[rows[end - 1]])) > 1:
        first = values[:, [np.isfinite(values[rows[end - 1]]).argmax()]]  # It mostly settles it.
        end -= all(_agreement(np.nansum, part, rows[:end], 1e-9) == 1 for part in (first, values))
    return len(rows) - end


def _is_note(grid: Grid, kinds: Array, rows: Indices) -> bool:
    """A lone text that is set off from the table, or that is too wordy for a row's label."""
    last = rows[-1]
    cells = [cell for cell in grid.row(last) if cell]
    if len(cells) > 2 or (kinds[last] >= Kind.PLAIN).any() or not (kinds[last] == Kind.WORD).any():
        return False
    set_off = last - rows[-2] > 1 or grid.lines[last] - grid.lines[rows[-2]] > 1
    short = grid.lengths[last] < grid.lengths[rows[0]]
    return bool(set_off or short or re.search(r"^[*#]|: |( \S+){3}", cells[0]))


def _statistic(cells: list[str]) -> Callable[..., Floats] | None:
    words = [cell.casefold().rstrip(":.") for cell in cells if cell[:1].isalpha()]
    for pattern, statistic in _STATISTICS.items():
        if any(re.fullmatch(pattern, word) for word in words):
            return statistic
    return None


def _agreement(
    statistic: Callable[..., Floats], values: Floats, rows: Indices, tolerance: float
) -> float:
    """The share of the last row's numbers that are that statistic of the rows above."""
    above, last = values[rows[:-1]], values[rows[-1]]
    columns = np.isfinite(last) & (np.isfinite(above).sum(axis=0) > 1)
    if not columns.any():
        return 0.0
    return float(
        np.isclose(last[columns], statistic(above[:, columns], axis=0), tolerance, 0).mean()
    )
