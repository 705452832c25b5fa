"""Offsets and drifts that last so long that a fit of the columns would take them in."""

from itertools import combinations

import numpy as np

from robustpca.base.types import Flags, Floats

# They are sought in up to this many rows, if there are this many for each column...
MOST_ROWS, ROWS_A_COLUMN = 1000, 10
# ...and may begin and end at so many places.
KNOTS = 21
# Its F statistic must reach this, where rows count as independent only as far as they differ over
# this share of the log. Columns that merely wander reach about 10.
EVIDENCE, LAG = 35, 0.02
MOST_FOUND = 3


def find_absorbed(log: Floats, hidden: Flags, predicted: Floats) -> Flags:
    """Regress each column on the others and on one step or ramp. Gives the stretches to leave out.

    The `predicted` values stand in for the readings that are missing or `hidden`.
    """
    found, some = np.zeros(log.shape, bool), slice(None, None, log.shape[1] // MOST_ROWS + 1)
    Z = np.where(hidden[:, some] | np.isnan(log[:, some]), predicted[:, some], log[:, some]).T
    varying = np.flatnonzero(np.ptp(Z, axis=0) > 0)
    # Of two columns, either may be the one that moved.
    if not 3 <= len(varying) <= len(Z) / ROWS_A_COLUMN:
        return found
    Z = (Z[:, varying] - Z[:, varying].mean(axis=0)) / np.ptp(Z[:, varying], axis=0)
    shapes, stretches = _shapes(len(Z))
    for _ in range(MOST_FOUND):
        heights, evidence = _regress(Z, shapes)
        column, shape = np.unravel_index(evidence.argmax(), evidence.shape)
        if evidence[column, shape] < EVIDENCE:
            break
        Z[:, column] -= heights[column, shape] * shapes[:, shape]
        start, stop = (stretches[shape] * log.shape[1]).astype(int)
        found[varying[column], start:stop] = True
    return found & (found.mean(axis=1, keepdims=True) < 0.75)


def _shapes(rows: int) -> tuple[Floats, Floats]:
    """The centred steps and ramps, and the shares of the log at which each begins and ends."""
    knots, time = np.linspace(0, 1, KNOTS), (np.arange(rows)[:, None] + 0.5) / rows
    steps = np.array(list(combinations(knots, 2)))
    onsets = knots[KNOTS // 3 : -2]
    ramps = (time - onsets).clip(0)
    shapes = np.hstack([(steps[:, 0] < time) & (time < steps[:, 1]), ramps, ramps**2])
    stretches = np.vstack([steps, *[np.c_[onsets, np.ones(len(onsets))]] * 2])
    # The true ends lie between two knots.
    return shapes - shapes.mean(axis=0), (stretches + np.array([-0.5, 0.5]) * knots[1]).clip(0, 1)


def _regress(Z: Floats, shapes: Floats) -> tuple[Floats, Floats]:
    """Each shape's height in each column, and the evidence for it."""
    # One inverse gives all regressions. The ridge is for columns that repeat others.
    inverse = np.linalg.inv(Z.T @ Z + 1e-8 * len(Z) * np.eye(Z.shape[1]))
    residuals, overlap = Z @ inverse / inverse.diagonal(), Z.T @ shapes
    squares, shared = 1 / inverse.diagonal()[:, None], residuals.T @ shapes
    unseen = np.sum(shapes**2, axis=0) - np.sum(overlap * (inverse @ overlap), axis=0)
    heights = shared / (unseen + shared**2 / squares + 1e-12)
    left, lag = np.maximum(squares - heights * shared, 1e-12), int(LAG * len(Z)) + 1
    changes = np.sum((residuals[lag:] - residuals[:-lag]) ** 2, axis=0)[:, None]
    return heights, heights * shared / left * np.minimum(changes / left, 2) / (4 * LAG)
