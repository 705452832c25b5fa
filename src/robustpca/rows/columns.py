"""Take the units out of the columns, whatever their ties."""

from dataclasses import dataclass

import numpy as np

from robustpca.base.types import Floats, Indices
from robustpca.rows.cutoffs import MAD_TO_SD, USUAL_LEVEL
from robustpca.rows.skew import Bend

# Cells are held within this many units, so that sums of their squares stay finite.
FARTHEST = 1e100
# A column is discrete once this share of its cells equal its median: a five-point scale's share.
TIED_SHARE = 0.2
# Fewer cells than this never make a category of their own.
SMALLEST_CATEGORY = 3
# Cells that differ from a tied majority are ordinary from this share on, given at least this many.
COMMON_SHARE, COMMON_COUNT = 0.25, 5
# A rarer category this many times the column's size away is a code, as -999 is among 7s or 70s.
DWARFS = 10
# Zeros under a long tail capture the search from about 40% of the cells on.
MANY_ZEROS = 1 / 3
# Amounts have one sign, but for a few errors.
ONE_SIDED = 0.75
# Nine exponential amounts in ten lie within about three medians.
BULK, TAIL_MEDIANS = 0.9, 3
# A constant column may wander by this share of its value: more than single precision's rounding.
CONSTANT_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Columns:
    center: Floats
    unit: Floats
    # Variance, in units, added to a column's own: one step of a discrete column is no outlier.
    slack: Floats
    bend: Bend | None = None

    def standardize(self, X: Floats) -> Floats:
        with np.errstate(over="ignore"):
            Z = X - self.center
            Z /= self.unit
        np.clip(Z, -FARTHEST, FARTHEST, out=Z)
        return self.bend.apply(Z) if self.bend else Z

    def restore(self, Z: Floats) -> Floats:
        return self.center + self.unit * (self.bend.undo(Z) if self.bend else Z)


def measure_columns(X: Floats) -> Columns:
    """Each column's median and spread. Every column must have a cell that is not missing."""
    ordered = np.array(X.T, order="C")
    ordered.sort(axis=1)
    counts = len(X) - np.isnan(ordered).sum(axis=1)
    center = _medians(ordered, counts)
    deviations = np.abs(ordered - center[:, None])
    deviations.sort(axis=1)
    unit = MAD_TO_SD * _medians(deviations, counts)
    lower = ordered[np.arange(len(ordered)), (counts - 1) // 2]
    ties = (ordered == lower[:, None]).sum(axis=1)
    step = np.zeros(len(unit))
    for column in np.flatnonzero((unit == 0) | (ties >= np.maximum(TIED_SHARE * counts, 3))):
        step[column] = _step(ordered[column, : counts[column]], lower[column])
    # Nearly half zeros would be the core of the search, though the median is not among them.
    zeros = (ordered == 0).sum(axis=1)
    for column in np.flatnonzero((zeros >= MANY_ZEROS * counts) & (lower != 0)):
        step[column] = max(step[column], _step_from_zero(ordered[column, : counts[column]]))
    unit = np.maximum(unit, step)
    constant = unit == 0
    unit[constant] = _tolerance(center[constant], deviations[constant])
    rounding = 4 * np.spacing(np.abs(center))
    slack = (step / (2 * unit)) ** 2 + (rounding / unit) ** 2 + constant
    return Columns(center, unit, slack)


def _medians(ordered: Floats, counts: Indices) -> Floats:
    lines = np.arange(len(ordered))
    return ordered[lines, (counts - 1) // 2] / 2 + ordered[lines, counts // 2] / 2


def _step(cells: Floats, tied: float) -> float:
    """The ordinary distance from the `tied` value, or 0 if all that differ from it are strays."""
    others = cells[cells != tied] - tied
    values, counts = np.unique(others, return_counts=True)
    category = counts >= max(SMALLEST_CATEGORY, USUAL_LEVEL * len(cells))
    # The column's size, by the tied value or else by the cells that are in no category.
    loose = np.repeat(np.abs(values[~category]), counts[~category])
    size = max(abs(tied), np.median(loose) if len(loose) >= COMMON_COUNT else 0)
    codes = category & (counts < COMMON_SHARE * len(cells)) & (np.abs(values) / DWARFS > size)
    if size > 0:
        others, category = others[~np.isin(others, values[codes])], category & ~codes
    gaps = np.abs(others)
    if category.any():
        gaps = _before_leap(gaps, np.abs(values[category]).min())
    if tied == 0 and _are_amounts(others, len(cells)):
        return _reach(gaps)
    if 2 * len(others) > len(cells):
        return float(gaps.min())
    if category.any():
        return float(np.abs(values[category]).min())
    if len(others) >= max(COMMON_COUNT, COMMON_SHARE * len(cells)):
        return _reach(gaps)
    return 0.0


def _step_from_zero(cells: Floats) -> float:
    """0 unless the other cells run down to zero: far from them, it stands for a missing value."""
    others = cells[cells != 0]
    if not _are_amounts(others, len(cells)):
        return 0.0
    low, middle = np.quantile(np.abs(others), [1 - BULK, 0.5])
    return _reach(np.abs(others)) if low < middle / 2 else 0.0


def _before_leap(gaps: Floats, ordinary: float) -> Floats:
    """The gaps up to the first past an `ordinary` one that dwarfs the one before: 99 among 1s."""
    gaps = np.sort(gaps)
    leaps = np.flatnonzero((gaps[:-1] >= ordinary) & (gaps[1:] / DWARFS > gaps[:-1]))
    return gaps[: leaps[0] + 1] if len(leaps) else gaps


def _are_amounts(others: Floats, count: int) -> bool:
    """Whether the cells that are not zero are, like rain, how much there was when there was any."""
    one_side = max(np.count_nonzero(others > 0), np.count_nonzero(others < 0))
    return bool(one_side >= max(COMMON_COUNT, USUAL_LEVEL * count, ONE_SIDED * len(others)))


def _reach(gaps: Floats) -> float:
    """A gap that most stay within, even in a long tail, and that gross errors can't stretch."""
    return min(float(np.quantile(gaps, BULK)), TAIL_MEDIANS * float(np.median(gaps)))


def _tolerance(center: Floats, deviations: Floats) -> Floats:
    """A unit for constant columns. One of zeros has no size but that of its strays."""
    nearest = np.where(deviations > 0, deviations, np.inf).min(axis=1)
    size = np.where(np.isfinite(nearest), nearest, CONSTANT_TOLERANCE)
    return CONSTANT_TOLERANCE * np.where(center != 0, np.abs(center), size)
