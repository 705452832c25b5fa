"""A point mass among the rows: the nights of a solar roof, or the hours of a machine at rest."""

import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.stats.robust import quantile, sorted_lines, spread

# A column rests if this share of its cells lie in a window of at most this part of its range. For a
# normal column that part is a ninth. Its other resting cells are within this many such windows.
LEAST_IDLE, NARROW, WINDOWS = 0.2, 1 / 30, 8
# The columns rest together: in all but this share of their cells.
OUT_OF_STEP = 0.1
# Fewer working rows than this share, or this count, may as well be errors.
LEAST_WORKING, FEWEST_WORKING = 0.02, 20
# At work the columns vary this many times as much, and are this much more correlated.
WIDER, MORE_CORRELATED = 4, 0.2
# Enough columns to tell.
MOST_COLUMNS = 64


def idle_rows(X: Floats) -> Flags:
    """The rows in which several columns rest together, if the other rows look like work.

    Errors also lie far from the clean rows and vary more. But they lie on all sides, or share
    nothing, or share just what the clean rows do.
    """
    none = np.zeros(len(X), bool)
    X = X[:, :: X.shape[1] // MOST_COLUMNS + 1].astype(np.float64, copy=False)
    if len(X) < 2 * FEWEST_WORKING:
        return none
    with np.errstate(over="ignore", invalid="ignore"):
        rest, window = _densest(X)
        ranges = quantile(X, 0.99, 0) - quantile(X, 0.01, 0)
        resting = window < NARROW * ranges
        if resting.sum() < 2:
            return none
        away = (X[:, resting] - rest[resting]) / ranges[resting]
    still, seen = np.abs(away) <= WINDOWS * (window / ranges.clip(1e-300))[resting], away == away
    idle = 2 * still.sum(axis=1) > seen.sum(axis=1)
    working = ~idle & seen.any(axis=1)
    if idle.mean() < LEAST_IDLE or working.sum() < max(LEAST_WORKING * len(X), FEWEST_WORKING):
        return none
    agreeing = np.minimum(
        *(_share((still == idle[:, None]) & seen, seen, rows) for rows in (idle, working))
    )
    one_sided = np.abs(np.nansum(np.sign(away[working]), axis=0)) > 0.8 * seen[working].sum(axis=0)
    wider = spread(away[working], 0) > WIDER * spread(away[idle], 0)
    driven = (agreeing > 1 - OUT_OF_STEP) & one_sided & wider
    if driven.sum() < max(2, resting.sum() / 2):
        return none
    switched_off = not window[resting].any() and 2 * driven.sum() > np.count_nonzero(ranges)
    gain = _correlation(away[working][:, driven]) - _correlation(away[idle][:, driven])
    return idle if switched_off or gain > MORE_CORRELATED else none


def _densest(X: Floats) -> tuple[Floats, Floats]:
    """The middle and the width of each column's narrowest window."""
    ordered, count = sorted_lines(X.T), int(LEAST_IDLE * len(X))
    widths = np.nan_to_num(ordered[:, count:] - ordered[:, :-count], nan=np.inf)
    lines, first = np.arange(len(ordered)), widths.argmin(axis=1)
    return ordered[lines, first] + widths[lines, first] / 2, widths[lines, first]


def _share(cells: Flags, seen: Flags, rows: Flags) -> Floats:
    return cells[rows].sum(axis=0) / np.maximum(seen[rows].sum(axis=0), 1)


def _correlation(X: Floats) -> float:
    """The mean size of the columns' quadrant correlations, less what chance gives."""
    signs = np.nan_to_num(np.sign(X - quantile(X, 0.5, 0)))
    pairs = np.abs(signs.T @ signs)[np.triu_indices(X.shape[1], 1)] / len(X)
    return float(np.sin(np.pi / 2 * max(pairs.mean() - len(X) ** -0.5, 0)))
