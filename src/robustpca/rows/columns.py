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
# Cells that differ from a tied majority, and from each other, are ordinary from this share on
# (rain on a quarter of the days), given at least this many.
COMMON_SHARE, COMMON_COUNT = 0.25, 5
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
    others = cells[cells != tied]
    gaps = np.abs(others - tied)
    if 2 * len(others) > len(cells):
        return float(gaps.min())
    values, counts = np.unique(others, return_counts=True)
    categories = values[counts >= max(SMALLEST_CATEGORY, USUAL_LEVEL * len(cells))]
    if len(categories):
        return float(np.abs(categories - tied).min())
    if len(others) >= max(COMMON_COUNT, COMMON_SHARE * len(cells)):
        return float(np.median(gaps))
    return 0.0


def _tolerance(center: Floats, deviations: Floats) -> Floats:
    """A unit for constant columns. One of zeros has no size but that of its strays."""
    nearest = np.where(deviations > 0, deviations, np.inf).min(axis=1)
    size = np.where(np.isfinite(nearest), nearest, CONSTANT_TOLERANCE)
    return CONSTANT_TOLERANCE * np.where(center != 0, np.abs(center), size)
