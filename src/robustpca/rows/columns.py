"""Take the units out of the columns, whatever their ties. No rule depends on a size or a sign."""

from dataclasses import dataclass

import numpy as np

from robustpca.base.types import Floats
from robustpca.rows import tuning
from robustpca.stats.linalg import standardized
from robustpca.stats.robust import MAD_TO_SD, median, quantile, rounding_step


@dataclass(frozen=True)
class Columns:
    center: Floats
    unit: Floats
    # Variance, in units, added to a column's own: one step of a discrete column is no outlier.
    ridge: Floats

    def standardize(self, X: Floats) -> Floats:
        return standardized(X, self.center, self.unit)

    def restore(self, Z: Floats) -> Floats:
        return self.center + self.unit * Z


def measure_columns(X: Floats) -> Columns:
    """Each column's median and spread. Every column must have a cell that is not missing."""
    ordered, counts = np.sort(X, axis=0), np.count_nonzero(X == X, axis=0)
    center = median(ordered, 0)
    distances = np.abs(X - center)
    unit = MAD_TO_SD * median(distances, 0)
    lowest, highest = ordered[0], ordered[counts - 1, np.arange(len(counts))]
    ends = np.count_nonzero(lowest == X, axis=0), np.count_nonzero(highest == X, axis=0)
    binary, fewer = ends[0] + ends[1] == counts, np.minimum(*ends)
    step = np.where(binary, highest - lowest, 0)
    rare = binary & (fewer <= np.maximum(tuning.STRAYS * counts, np.minimum(2, counts // 3)))
    span = np.maximum(tuning.TIED_SHARE * counts, 3).astype(int).min() - 1
    tied = (unit == 0) | (ordered[span:] == ordered[:-span]).any(axis=0)
    for column in np.flatnonzero(tied & ~binary):
        step[column], rare[column] = _step(ordered[: counts[column], column])
    strays = rare & (distances > 0)
    # Rare values are errors if they are rare in the whole table too. Else they are categories.
    # Those that add up to a constant with others are one-hot.
    if 3 < binary.sum() <= min(tuning.MOST_SEARCHED_COLUMNS, len(X) / 2):
        marks = distances[:, binary] > 0
        values, vectors = np.linalg.eigh(np.cov(marks.T))
        tied_up = np.abs(vectors[:, values < 1e-10]).sum(axis=1) > 1e-6
        strays[:, binary] &= ~(tied_up & (marks[:, tied_up].any(axis=1).mean() > tuning.STRAYS))
    for kind in (strays, strays & (strays.sum(axis=0) <= 2)):
        if kind.any(axis=1).sum() <= max(tuning.STRAYS * len(X), 2):
            step[kind.any(axis=0)] = 0
    unit = np.maximum(unit, step)
    constant = unit == 0
    unit[constant] = _tolerance(distances[:, constant], center[constant])
    arithmetic = 4 * np.spacing(np.abs(center))
    return Columns(center, unit, (step / (2 * unit)) ** 2 + (arithmetic / unit) ** 2 + constant)


def rounding_variance(Z: Floats) -> Floats:
    return np.minimum(rounding_step(Z[:1000]), 1) ** 2 / 12


def _step(cells: Floats) -> tuple[float, bool]:
    """The ordinary distance from the commonest of sorted cells, and whether few cells leave it."""
    values, counts = np.unique(cells, return_counts=True)
    mode = values[counts.argmax()] if np.sum(counts == counts.max()) == 1 else median(cells)
    gaps = np.sort(np.abs(cells - mode))
    gaps = gaps[gaps > 0]
    if len(gaps) < 3:
        return float(gaps[0] if len(gaps) else 0), True
    # What dwarfs all nearer values is no part of the pattern: 99 among 1s, or −999 among rain.
    leaps = np.flatnonzero(gaps[1:] / tuning.LEAP > gaps[:-1])
    leaps = leaps[leaps >= max(2, len(gaps) // 5)]
    gaps = gaps[: leaps[0] + 1] if len(leaps) else gaps
    low, middle, high = (quantile(gaps, share) for share in (0.1, 0.5, 0.9))
    if low < tuning.SMALL_AMOUNT * middle and len(gaps) > 4:
        return float(tuning.AMOUNT_STEP * min(high, tuning.LARGE_AMOUNT * middle)), False
    if 2 * counts.max() > len(cells):
        return float(middle), len(gaps) <= tuning.STRAYS * len(cells)
    # The neighbouring category. A value that lies far from all others, such as 0 for a missing
    # height, has none.
    others = np.diff(values)
    return float(min(gaps[0], median(others))), False


def _tolerance(distances: Floats, center: Floats) -> Floats:
    """A unit for constant columns: far under their strays, and over their arithmetic."""
    nearest = np.where(distances > 0, distances, np.inf).min(axis=0, initial=np.inf)
    size = np.where(center != 0, np.abs(center), np.where(nearest < np.inf, nearest, tuning.WANDER))
    return tuning.WANDER * size
