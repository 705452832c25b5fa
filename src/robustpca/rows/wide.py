"""The default's search for the clean rows of a standardized table with few rows for its columns."""

from dataclasses import replace

import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.rows import cutoffs, tuning
from robustpca.rows.cutoffs import Tail
from robustpca.rows.moments import THINNEST
from robustpca.rows.scaling import scaling_of
from robustpca.rows.search import search
from robustpca.rows.spherical import sphere_axes
from robustpca.rows.subspace import Subspace
from robustpca.rows.tails import has_long_tails, rows_apart, support_cutoff, tail_of, with_tails
from robustpca.stats.linalg import row_squares, singular_from_gram
from robustpca.stats.robust import median

# Few axes, so that each is well known; the leading ones are searched as a table of their own.
MOST_AXES, ROWS_PER_AXIS, ROWS_PER_SEARCHED_AXIS = 20, 3, 10
# They need not explain more of the variance than this.
EXPLAINED = 0.99
# An axis is more than noise at this many median singular values (Gavish and Donoho, 2014), for
# a square matrix; a very flat one needs half as many.
ABOVE_NOISE = 2.858
# Rows are held out in this many folds.
FOLDS = 5
MOST_STEPS = 8


def is_wide(count: int, width: int) -> bool:
    return count < tuning.FEWEST_ROWS_PER_COLUMN * width or width > tuning.MOST_SEARCHED_COLUMNS


def search_wide(Z: Floats, level: float, skewed: bool) -> tuple[Subspace, Tail, float, Flags]:
    """The subspace, the tail of its squared distances, the support's largest, and rows apart."""
    filled = np.nan_to_num(Z)
    rows, cluster = _start(filled)
    for _ in range(MOST_STEPS):
        shape = fit_subspace(filled[rows])
        along, away = shape.parts(Z)
        away[rows] = _held_out(filled[rows], np.isnan(Z[rows]), len(shape.axes))
        tail, shape = calibrate(shape, away[rows], level, trimmed=True)
        excess = np.maximum(along, shape.away_weight * away)
        usual, far = tail.cutoff(tuning.USUAL_LEVEL), 0.0
        apart = cluster | rows_apart(Z, excess, usual)
        if has_long_tails(excess[~apart] > usual):
            tail = tail_of(Z, excess, apart, tail.dimensions, skewed)
            far = support_cutoff(tail, excess[apart])
        far = max(far, tail.cutoff(level), median(excess))
        # Rows in the tail belong to the support, but a few alike would get an axis of their own.
        kept = excess <= min(far, max(tail.cutoff(min(level, tuning.USUAL_LEVEL)), median(excess)))
        refilled = shape.fill(Z)
        if np.count_nonzero(kept != rows) <= len(Z) // 100 and refilled is Z:
            break
        rows, filled = kept, refilled
    return shape, tail, far, apart


def fit_subspace(Z: Floats, rank: int | None = None) -> Subspace:
    """Classical PCA of complete rows, with as many axes as stand above the noise."""
    center = Z.mean(axis=0)
    centred = Z - center
    sizes, mixes = singular_from_gram(centred @ centred.T)
    rank = count_axes(sizes, Z.shape[1]) if rank is None else rank
    axes = np.linalg.qr(centred.T @ mixes[:, :rank])[0].T
    variances = sizes**2 / max(len(Z) - 1, 1)
    noise = np.sqrt(variances[rank:].sum() / Z.shape[1] + THINNEST)
    return Subspace(center, axes, np.sqrt(variances[:rank] + THINNEST), float(noise), 1.0)


def calibrate(
    shape: Subspace, away: Floats, level: float, trimmed: bool = False
) -> tuple[Tail, Subspace]:
    """Share `level` between the two distances, given clean rows' squared orthogonal ones."""
    tail = Tail.of_new_rows(len(away), len(shape.axes))
    cutoff = tail.cutoff(level / 2)
    cutoff *= cutoffs.trimming_factor(len(shape.axes), level / 2) if trimmed else 1
    reach = cutoffs.empirical_cutoff(away, level / 2, trimmed) + THINNEST * len(shape.center)
    freedom = float(np.clip(len(away) / tuning.ROWS_A_FREEDOM, *tuning.WIDE_FREEDOM))
    tail = replace(tail, freedom=min(tail.freedom, freedom))
    return tail.with_cutoff(cutoff, level), replace(shape, away_weight=cutoff / reach)


def _start(Z: Floats) -> tuple[Flags, Flags]:
    """Rows that are ordinary both along and away from the spherical axes; and those apart."""
    inner = Z @ np.linalg.qr(Z.T)[0] if Z.shape[1] > len(Z) else Z
    center, axes, pulls = sphere_axes(inner, settled=1e-3)
    axes = axes[: count_axes(pulls, Z.shape[1])]
    scores = (inner - center) @ axes.T
    away = row_squares(inner - center - scores @ axes)
    leading = scores[:, : max(len(Z) // ROWS_PER_SEARCHED_AXIS, 2)]
    columns = scaling_of(leading)
    leading, level = columns.standardize(leading), tuning.USUAL_LEVEL
    found = search(leading, columns.ridge, level)
    rows, cutoff = found.rows, found.cutoff(level)
    # That search keeps one of two halves, such as cases and controls, and no long tail.
    apart = rows_apart(leading, squared := found.shape.squared(leading), cutoff)
    if long := with_tails(leading, found.shape, squared, apart, cutoff, columns.ridge, False):
        rows = long.shape.squared(leading) <= long.tail.cutoff(level)
    reach = cutoffs.empirical_cutoff(away[rows], tuning.USUAL_LEVEL) + THINNEST * Z.shape[1]
    return rows & (away <= reach), apart


def _held_out(Z: Floats, missing: Flags, rank: int) -> Floats:
    """Squared orthogonal distances from axes fitted without the row, as a new row would have."""
    centred = Z - Z.mean(axis=0)
    gram = centred @ centred.T
    away = np.zeros(len(Z))
    if len(Z) < 2:
        return away
    # Folds follow the rows' lengths, so the order of the rows changes nothing.
    folds = np.argsort(np.argsort(gram.diagonal())) % FOLDS
    for fold in np.unique(folds):
        out, rest = folds == fold, folds != fold
        means = gram[:, rest].mean(axis=1)
        about = gram - means - means[:, None] + means[rest].mean()
        sizes, mixes = singular_from_gram(about[np.ix_(rest, rest)])
        real = np.flatnonzero(sizes[:rank] > np.sqrt(THINNEST) * sizes[0])
        scores = about[np.ix_(out, rest)] @ (mixes[:, real] / sizes[real])
        away[out] = np.maximum(about.diagonal()[out] - row_squares(scores), 0)
    return away * Z.shape[1] / np.maximum(Z.shape[1] - missing.sum(axis=1), 1)


def count_axes(sizes: Floats, width: int) -> int:
    count, sizes = len(sizes), sizes[:width]
    flatness = min(count, width) / max(count, width)
    above = np.count_nonzero(sizes > ABOVE_NOISE * (1 + flatness) / 2 * median(sizes))
    enough = np.searchsorted(np.cumsum(sizes**2), EXPLAINED * (sizes**2).sum()) + 1
    return max(int(min(above, enough, MOST_AXES, count // ROWS_PER_AXIS)), 1)
