"""Tell column names that are numbers from a first row of data."""

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Flags, Floats, Indices
from robustpca.io.tables.spelling import Kind
from robustpca.io.tables.table import SURE_RUN, Grid, in_order, is_whole

# So many evenly spaced numbers are no accident; three or four can be.
_SURE_AXIS = 5
_FIRST_YEAR, _LAST_YEAR = 1800, 2100


def numbers_are_names(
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
    years = years and not ((data >= _FIRST_YEAR) & (data <= _LAST_YEAR)).mean() > 0.5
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
