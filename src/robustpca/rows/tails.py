"""Tell rows that stand apart, across a gap, from a long tail; and fit a cloud with its tails."""

from typing import NamedTuple

import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.rows import tuning
from robustpca.rows.cutoffs import Tail
from robustpca.rows.ellipsoid import Ellipsoid
from robustpca.rows.gaps import valleys
from robustpca.stats.linalg import unit_rows
from robustpca.stats.robust import median, quantile, spread


class LongTails(NamedTuple):
    shape: Ellipsoid
    tail: Tail
    far: float  # the largest squared distance in the support


def rows_apart(Z: Floats, squared: Floats, cutoff: float) -> Flags:
    """The rows beyond the first valley past the `cutoff` that sets them off from the others."""
    logs = np.log(np.maximum(squared, 1e-300)) / 2
    # A row that lacks the telling cell may lie anywhere, and would fill the valley.
    complete = ~np.isnan(Z).any(axis=1)
    telling = logs[complete] if complete.mean() > tuning.COMPLETE_SHARE else logs
    for reach in tuning.VALLEY_REACHES:
        for place, floor, peak in valleys(telling, np.log(cutoff) / 2, reach):
            apart = logs > place
            deep = peak > tuning.VALLEY * (floor + 0.5)
            if not (deep or peak - floor > tuning.VALLEY_DEVIATIONS * (peak + floor) ** 0.5):
                continue
            near, share = quantile(logs[apart], 0.1), apart.mean()
            # Rows that run down towards the cloud are its edge, however many they are.
            edge = np.exp(near - median(logs[apart])) < tuning.EDGE
            if edge or share > tuning.LARGEST_GROUP:
                continue
            # Errors scatter all round the cloud. A large group on one side may be another kind of
            # ordinary row, unless it lies well clear of the others' own tails.
            doubtful = floor > 0 or bool(share > tuning.LARGE_GROUP)
            clearance = tuning.CLEARANCES[has_long_tails(squared[~apart] > cutoff) and doubtful]
            clear = np.exp(near - quantile(logs[~apart], 0.99)) > 1 + share * clearance
            if _is_scattered(Z[apart]) or (deep and clear):
                return apart
    return np.zeros(len(Z), bool)


def _is_scattered(Z: Floats) -> bool:
    """Do these rows lie all round the centre, and not to one side of it?"""
    side = unit_rows(np.nan_to_num(Z)).mean(axis=0)
    return bool(side @ side < tuning.ONE_SIDED + 2 / len(Z))


def with_tails(
    Z: Floats,
    normal: Ellipsoid,
    squared: Floats,
    apart: Flags,
    cutoff: float,
    ridge: Floats,
    skewed: bool,
) -> LongTails | None:
    """The fit with tails, if too many rows lie past a `normal` fit's squared `cutoff`."""
    if not has_long_tails(squared[~apart] > cutoff, skewed):
        return None
    shape = _fit_with_tails(Z[~apart], normal, ridge)
    squared = shape.squared(Z)
    tail = tail_of(Z, squared, apart, shape.dimensions, skewed)
    return LongTails(shape, tail, support_cutoff(tail, squared[apart]))


def has_long_tails(left_out: Flags, skewed: bool = False) -> bool:
    """Has a normal fit left out more of these rows than chance, or a few errors, would explain?"""
    most = tuning.LONG_TAILS + 2 * (tuning.LONG_TAILS / len(left_out)) ** 0.5
    return bool(left_out.mean() > (tuning.SKEWED_TAILS if skewed else most) and left_out.sum() > 3)


def _fit_with_tails(Z: Floats, shape: Ellipsoid, ridge: Floats) -> Ellipsoid:
    """From a first `shape`, a Student-t fit to the nearer rows, widened where that is too thin."""
    for _ in range(tuning.TAIL_STEPS):
        squared = shape.squared(Z)
        squared *= shape.dimensions / max(median(squared), 1e-300)
        near = squared <= quantile(squared, tuning.TAIL_CORE)
        weights = 1 / (tuning.TAIL_FREEDOM + squared[near])
        shape = Ellipsoid.around(shape.moments(Z[near], ridge, weights), ridge)
    # A relation that holds in most rows, but plainly not in all, is no ground for a flag.
    white = shape.whiten(shape.fill(Z))
    lengths = np.sqrt(shape.squared(Z))
    pulled = white * np.minimum(quantile(lengths, 0.9) / np.maximum(lengths, 1e-300), 1)[:, None]
    turn = np.linalg.eigh(pulled.T @ pulled)[1]
    widths = np.maximum(quantile(np.abs(white @ turn), 0.9, 0) / tuning.WIDEST_DECILE, 1)
    return Ellipsoid(shape.center, shape.whitener @ turn / widths, shape.dimensions)


def support_cutoff(tail: Tail, apart: Floats) -> float:
    """Long tails belong to the cloud, so its components leave out only what is far beyond them."""
    far = min(tail.cutoff(tuning.BEYOND_TAILS), nearest(apart))
    return max(far, tail.cutoff(tuning.USUAL_LEVEL))


def nearest(apart: Floats) -> float:
    """A squared distance in the gap before the rows that stand apart."""
    return tuning.INTO_GAP * quantile(apart, 0.05) if len(apart) else np.inf


def tail_of(Z: Floats, squared: Floats, apart: Flags, dimensions: float, skewed: bool) -> Tail:
    """The distribution that has the other distances' median, and the spread of their logarithms."""
    logs = np.log(np.maximum(squared[~apart], 1e-12))
    middle, lower, upper = median(logs), quantile(logs, 0.7), quantile(logs, 0.85)
    # A pile of alike rows, as of a machine at rest, hides the others' spread if it is over half of
    # the rows. If it is under half, it widens that spread with no tail to show for it.
    hidden = tuning.UPPER_SPREAD * (upper - middle) * (not _is_scattered(Z[~apart][logs >= upper]))
    reach = middle + tuning.LOG_REACH * max(spread(logs), hidden)
    # A skewed column shows in few rows, and hardly widens the spread of all.
    if skewed and len(logs) >= tuning.ROWS_FOR_DECILE:
        decile = quantile(logs, 0.9)
        reach = max(reach, decile + tuning.PAST_DECILE * (decile - lower))
    reach = np.clip(reach, lower, upper + tuning.MOST_REACH * (upper - lower))
    far = np.clip(nearest(squared[apart]), np.exp(lower), np.exp(reach))
    return Tail.through(float(np.exp(middle)), float(far), dimensions)
