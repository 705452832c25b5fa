"""Tell notes and totals from the last rows of data."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from robustpca.base.types import Array, Floats, Indices
from robustpca.io.tables.spelling import Kind
from robustpca.io.tables.table import Grid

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


def footer_length(grid: Grid, kinds: Array, values: Floats, rows: Indices) -> int:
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
        end -= _agreement(np.nansum, values, rows[:end], 1e-9) == 1
    return len(rows) - end


def _is_note(grid: Grid, kinds: Array, rows: Indices) -> bool:
    """A lone text that is set off from the table, or that is too wordy for a row's label."""
    last = rows[-1]
    cells = [cell for cell in grid.row(last) if cell]
    if len(cells) > 2 or (kinds[last] >= Kind.PLAIN).any() or not (kinds[last] == Kind.WORD).any():
        return False
    if (kinds[rows[0]] != Kind.EMPTY).sum() <= len(cells):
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
