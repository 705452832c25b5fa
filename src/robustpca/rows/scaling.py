"""Take the units out of the columns, whatever their ties."""

from dataclasses import dataclass

import numpy as np

from robustpca.base.types import Floats
from robustpca.rows import tuning
from robustpca.stats.columns import Columns, LogScale, describe
from robustpca.stats.linalg import standardized
from robustpca.stats.robust import rounding_step


@dataclass(frozen=True)
class Scaling:
    center: Floats
    unit: Floats
    # Variance, in units, added to a column's own: one step of a discrete column is no outlier.
    ridge: Floats
    log_scale: LogScale | None = None  # It comes first. Only files of format 1 have one.

    def standardize(self, X: Floats) -> Floats:
        Y = self.log_scale.apply(X) if self.log_scale else X
        return standardized(Y, self.center, self.unit)

    def restore(self, Z: Floats) -> Floats:
        Y = self.center + self.unit * Z
        return self.log_scale.undo(Y) if self.log_scale else Y


def scaling_of(X: Floats, columns: Columns | None = None) -> Scaling:
    """By each column's median and spread. Every column must have a cell that is not missing."""
    columns = columns or describe(X)
    jump = columns.jump * (columns.mass_share > tuning.TIED_SHARE)
    unit = np.maximum(columns.spread, jump)
    constant = unit == 0
    unit[constant] = _tolerance(X[:, constant], columns.center[constant])
    arithmetic = 4 * np.spacing(np.abs(columns.center))
    ridge = (jump / (2 * unit)) ** 2 + (arithmetic / unit) ** 2 + constant
    return Scaling(columns.center, unit, ridge)


def rounding_variance(Z: Floats) -> Floats:
    return np.minimum(rounding_step(Z[:1000]), 1) ** 2 / 12


def _tolerance(X: Floats, center: Floats) -> Floats:
    """A unit for constant columns: far under their strays, and over their arithmetic."""
    nearest = np.where(np.abs(X) > 0, np.abs(X), np.inf).min(axis=0, initial=np.inf)
    size = np.where(center != 0, np.abs(center), np.where(nearest < np.inf, nearest, tuning.WANDER))
    return tuning.WANDER * size
