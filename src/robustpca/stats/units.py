"""Each column's centre, unit and rounding: what a fit knows before it compares columns."""

from typing import NamedTuple

import numpy as np

from robustpca.base.types import Floats, Indices
from robustpca.stats.linalg import standardized
from robustpca.stats.robust import median, quantile, rounding_step

# A column's unit is this quantile of its distances from the median, over a normal column's. The
# MAD is far too small where a column has two modes, or rests for half of the time.
UNIT_QUANTILE, NORMAL_UNIT = 0.85, 1.44


class Units(NamedTuple):
    center: Floats  # NaN for a column with no values
    unit: Floats  # 0 for a constant column
    step: Floats

    def at(self, columns: Indices | slice) -> "Units":
        return Units(*(field[columns] for field in self))

    def standardize(self, X: Floats) -> Floats:
        return standardized(X, self.center, np.where(self.unit > 0, self.unit, np.nan))

    @property
    def relative_step(self) -> Floats:
        return self.step / np.where(self.unit > 0, self.unit, 1.0)


def measure_units(X: Floats) -> Units:
    X = X.astype(np.float64, copy=False)
    center = median(X, 0)
    with np.errstate(over="ignore"):
        distances = np.abs(X - center)
    unit = np.nan_to_num(quantile(distances, UNIT_QUANTILE, 0)) / NORMAL_UNIT
    # Where errors are so many that they reach that quantile, the median still has the scale.
    middle = np.nan_to_num(median(distances, 0))
    unit = np.where(unit / 1e3 > middle, np.where(middle > 0, middle, unit), unit)
    step = rounding_step(X)
    # A column that rests at one value, as rain does, is as coarse as its usual departure.
    resting = (middle == 0) & (unit > 0)
    departures = distances[:, resting]
    step[resting] = median(np.where(departures > 0, departures, np.nan), 0)
    # In a nearly constant column, a step of 1 is a rare count. A wider one is a repeated error.
    step[(unit == 0) & (step > 1.001)] = 0
    return Units(center, np.maximum(unit, step / 2), step)
