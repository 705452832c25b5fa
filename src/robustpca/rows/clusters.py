"""Look for a far cluster among rows whose covariance it has already distorted.

Concentration is drawn to a tight cluster, since it lowers the determinant. But once the rows are
whitened, a far cluster shows as a direction in which they fall into two groups, whatever its width
and its place. This is projection pursuit in the manner of Peña and Prieto (2001).
"""

import numpy as np
from scipy import special

from robustpca.base.types import Flags, Floats
from robustpca.rows.ellipsoid import Ellipsoid
from robustpca.rows.gaps import depth
from robustpca.stats.linalg import row_squares, unit_rows
from robustpca.stats.robust import median

# The directions of this many rows are tried: one in a cluster of 10% is then all but certain.
STARTS = 24
# So are those of the columns, and of this many principal components.
LEADING = 3
# Steps towards the least kurtosis or the most skewness, then towards the cleanest split.
PURSUIT_STEPS, SPLIT_STEPS = 12, 3
# The chance that clean normal rows show a split, at most.
FALSE_SPLIT = 0.01
# More rows than this show a cluster no better.
ENOUGH_ROWS = 1000


def larger_side(Z: Floats, rows: Flags, shape: Ellipsoid, allowed: Flags) -> Flags | None:
    """If `rows`, which have this shape, fall into two groups: the side with more allowed rows."""
    white = shape.whiten(Z)
    # Where a cluster is plain to see, it lies along a column or a leading component.
    loadings = np.linalg.inv(shape.whitener)
    plain = np.vstack([loadings.T, np.linalg.svd(loadings)[0].T[:LEADING]])
    some = white[rows][:: np.count_nonzero(rows) // max(ENOUGH_ROWS, 12 * len(plain)) + 1]
    split = _find_split(some, unit_rows(plain), shape.dimensions)
    if split is None:
        return None
    scores = white @ split[0] - split[1]
    side, kept = scores > 0, scores[rows]
    ends = median(kept[kept <= 0]), median(kept[kept > 0])
    # A skewed cloud splits well too, but has no valley between its sides.
    if not min(depth(kept, *ends), depth(kept, *ends[::-1])) >= 2:
        return None
    return allowed & (side if 2 * (side & allowed).sum() >= allowed.sum() else ~side)


def _find_split(white: Floats, plain: Floats, dimensions: float) -> tuple[Floats, float] | None:
    """The direction and threshold of the clearest division, if it is more than chance."""
    count = len(white)
    if count < dimensions + 3:
        return None
    directions = np.vstack([plain, _pursue(white)])
    sizes = np.arange(1, count)
    choices = -np.log(count + 1) - special.betaln(sizes + 1, count - sizes + 1)
    for _ in range(SPLIT_STEPS):
        scores = directions @ white.T
        thresholds = _cut(scores, choices, dimensions)[0]
        # Between whitened groups, the line through the means is Fisher's discriminant.
        directions = unit_rows((scores > thresholds[:, None]) @ white)
    thresholds, log_chance = _cut(directions @ white.T, choices, dimensions)
    best = int(np.argmin(log_chance))
    if log_chance[best] + np.log(count / 2) > np.log(FALSE_SPLIT):
        return None
    return directions[best], float(thresholds[best])


def _pursue(white: Floats) -> Floats:
    """Directions in which the rows are flat-topped (a large cluster) or skewed (a small one)."""
    count = len(white)
    by_length = np.argsort(-row_squares(white), kind="stable")
    picks = (np.linspace(0, 1, min(STARTS, count)) ** 2 * (count - 1)).astype(int)
    flat = skewed = starts = unit_rows(white[by_length[picks]])
    for _ in range(PURSUIT_STEPS):
        scores = flat @ white.T
        flat = unit_rows(3 * flat - (scores * scores * scores) @ white / count)
        scores = skewed @ white.T
        skewed = unit_rows((scores * scores) @ white)
    return np.vstack([starts, flat, skewed])


def _cut(scores: Floats, choices: Floats, dimensions: float) -> tuple[Floats, Floats]:
    """Each line's best threshold, and the log chance of so clean a split among normal rows.

    For a given group, the share of the variance between the groups has a Beta distribution. Its
    tail is multiplied by the number of groups of that size, whose log is in `choices`.
    """
    count = scores.shape[1]
    ordered = np.sort(scores, axis=1)
    sizes = np.arange(1, count)
    # The rows may be a part of those that were whitened.
    centred = ordered - ordered.mean(axis=1, keepdims=True)
    totals = np.maximum(row_squares(centred), count - 1)[:, None]
    between = np.cumsum(centred[:, :-1], axis=1) ** 2 * (count / totals)
    within = np.clip(1 - between / (sizes * (count - sizes)), 1e-16, 1)
    a, b = (count - dimensions - 1) / 2, dimensions / 2
    at = np.argmin(a * np.log(within) + choices, axis=1)
    lines = np.arange(len(scores))
    tail = np.maximum(special.betainc(a, b, within[lines, at]), 1e-300)
    # Where the tail underflows, its leading term stands in.
    leading = a * np.log(within[lines, at]) - np.log(a) - special.betaln(a, b)
    log_tail = np.where(tail > 1e-300, np.log(tail), leading)
    return (ordered[lines, at] + ordered[lines, at + 1]) / 2, log_tail + choices[at]
