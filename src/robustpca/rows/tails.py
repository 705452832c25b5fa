"""Tell rows that stand apart, across a gap, from a long tail; and fit a cloud with its tails."""

from typing import NamedTuple

import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.rows import tuning
from robustpca.rows.cutoffs import Tail
from robustpca.rows.ellipsoid import Ellipsoid
from robustpca.stats.robust import median, quantile, spread


class LongTails(NamedTuple):
    shape: Ellipsoid
    tail: Tail
    far: float  # the largest squared distance in the support


def find_gap(sizes: Floats, start: float) -> float:
    """The middle of the first nearly empty stretch past `start` with a crowd beyond it, or inf."""
    ordered = np.sort(sizes[sizes > start])
    for share in (0.1, 0.3, 0.5, 0.7, 0.9) * (len(ordered) > 0):
        peak = quantile(ordered, share)
        middles, reach = np.linspace(start + peak / 6, peak, 24), peak / 6
        counts = np.searchsorted(ordered, middles + reach) - np.searchsorted(
            ordered, middles - reach
        )
        if middles[0] < peak and tuning.VALLEY * (counts.min() + 0.5) < counts[-1]:
            emptiest = np.flatnonzero(counts == counts.min())
            return float(middles[emptiest[len(emptiest) // 2]])
    return np.inf


def rows_apart(Z: Floats, squared: Floats, cutoff: float) -> Flags:
    """The rows across the first gap past the `cutoff` that sets them off from the others."""
    distances, gap = np.sqrt(squared), cutoff**0.5
    # A row that lacks the telling cell may lie anywhere, and would bridge the gap.
    complete = ~np.isnan(Z).any(axis=1)
    telling = distances[complete] if complete.mean() > 0.25 else distances
    while (gap := find_gap(telling, gap)) < np.inf:
        apart = distances > gap
        near, typical = quantile(distances[apart], 0.1), median(distances[apart])
        # It takes more to call a large part of the table wrong: a gap that is wide beside the
        # others' own tails, and rows that don't run down towards it.
        wide = 4 if has_long_tails(squared[~apart] > cutoff) else 1.5
        clear = near > max(wide * quantile(distances[~apart], 0.99), typical / 3)
        if apart.mean() <= (tuning.LARGEST_GROUP if clear else tuning.CROWDED_OUT):
            return apart
        gap = float(quantile(distances[apart], 0.3))
    return distances > gap


def with_tails(Z: Floats, normal: Ellipsoid, cutoff: float, slack: Floats) -> LongTails | None:
    """The fit with tails, if too many rows lie past a `normal` fit's squared `cutoff`."""
    squared = normal.squared(Z)
    apart = rows_apart(Z, squared, cutoff)
    if not has_long_tails(squared[~apart] > cutoff):
        return None
    shape = _fit_with_tails(Z[~apart], normal, slack)
    squared = shape.squared(Z)
    tail = tail_of(squared, apart, shape.dimensions)
    return LongTails(shape, tail, support_cutoff(tail, squared[apart]))


def has_long_tails(left_out: Flags) -> bool:
    """Has a normal fit left out more of these rows than chance, or a few errors, would explain?"""
    doubt = 2 * (tuning.LONG_TAILS / len(left_out)) ** 0.5
    return bool(left_out.mean() > tuning.LONG_TAILS + doubt and left_out.sum() > 3)


def _fit_with_tails(Z: Floats, shape: Ellipsoid, slack: Floats) -> Ellipsoid:
    """From a first `shape`, a Student-t fit to the nearer rows, widened where that is too thin."""
    for _ in range(6):
        squared = shape.squared(Z)
        squared *= shape.dimensions / max(median(squared), 1e-300)
        near = squared <= quantile(squared, tuning.TAIL_CORE)
        weights = 1 / (tuning.TAIL_FREEDOM + squared[near])
        shape = Ellipsoid.around(shape.moments(Z[near], slack, weights), slack)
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
    return 0.7 * quantile(apart, 0.05) if len(apart) else np.inf


def tail_of(squared: Floats, apart: Flags, dimensions: float) -> Tail:
    """The distribution that has the other distances' median, and the spread of their logarithms."""
    logs = np.log(np.maximum(squared[~apart], 1e-12))
    middle, lower, upper = median(logs), quantile(logs, 0.7), quantile(logs, 0.85)
    # A pile of alike rows, as of a machine at rest, hides the others' spread if it is over half of
    # the rows. If it is under half, it widens that spread with no tail to show for it.
    reach = middle + tuning.LOG_REACH * max(spread(logs), 0.6 * (upper - middle))
    reach = np.clip(reach, lower, upper + 3 * (upper - lower))
    far = np.clip(nearest(squared[apart]), np.exp(lower), np.exp(reach))
    return Tail.through(float(np.exp(middle)), float(far), dimensions)
