"""The values that a column can take: 0 or 1, whole counts, nothing under 0, mostly one value."""

from typing import NamedTuple

import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.stats.robust import median, quantile, rounding_step
from robustpca.stats.units import Units


class Levels(NamedTuple):
    lowest: Floats  # 0 for a column that is never negative; else −inf
    usual: Floats  # a value that the column takes; that of most cells, if there is one
    step: Floats  # that of a grid so coarse that it shows in the repairs; else 0
    pull: Floats  # an estimate this near to the usual value is that value
    mean: Floats
    deviation: Floats

    def off_grid(self, X: Floats, fit: Floats) -> tuple[Flags, Flags]:
        """The coarse columns, and their cells that are between two levels and far from the fit."""
        coarse = self.step > 0
        X, (_, usual, step, _, mean, deviation) = X[:, coarse], (part[coarse] for part in self)
        with np.errstate(over="ignore", invalid="ignore"):
            steps = (X - usual) / step
            between = np.abs(steps - np.rint(steps)) > 0.05
            # A mean that was put in for a missing cell is between two levels too.
            far = np.minimum(np.abs(X - fit[:, coarse]), np.abs(X - mean)) > 1.5 * deviation
        return coarse, between & far

    def nearest(self, estimates: Floats) -> Floats:
        """The likeliest values: a level is nearer to the truth, on average, than a fraction."""
        away, step = estimates - self.usual, np.where(self.step > 0, self.step, 1)
        values = np.where(self.step > 0, self.usual + np.rint(away / step) * step, estimates)
        return np.maximum(np.where(np.abs(away) < self.pull, self.usual, values), self.lowest)


def measure_levels(X: Floats, units: Units) -> Levels:
    usual = quantile(X, 0.5, 0).astype(np.float64)
    present = np.maximum(np.count_nonzero(X == X, axis=0), 1)
    resting = 2 * np.count_nonzero(usual == X, axis=0) > present
    step, mean, deviation = np.zeros((3, len(usual)))
    for column in np.flatnonzero((4 * units.step > units.unit) & (units.unit > 0)):
        values = X[:, column][X[:, column] == X[:, column]].astype(np.float64)
        spacing = rounding_step(values[:, None])[0] if resting[column] else units.step[column]
        steps = ((values - usual[column]) / (spacing or np.inf)).clip(-1e6, 1e6)
        on = (np.abs(steps - np.rint(steps)) < 0.05) & (np.abs(steps) < 10)
        if spacing and on.mean() > 0.8 and median(np.abs(steps)) <= 1:
            step[column] = spacing
            mean[column] = usual[column] + spacing * steps[on].mean()
            deviation[column] = spacing * steps[on].std()
    lowest = np.where(quantile(X, 0.0, 0) >= 0, 0.0, -np.inf)
    return Levels(lowest, usual, step, resting * units.step / 2, mean, deviation)
