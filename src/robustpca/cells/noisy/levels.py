"""The values that a column can take: 0 or 1, whole counts, nothing under 0, mostly one value."""

from typing import NamedTuple

import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.stats.columns import Columns
from robustpca.stats.linalg import bounded


class Levels(NamedTuple):
    lowest: Floats  # 0 for a column that is never negative; else −inf
    usual: Floats  # its point mass, if it has one
    step: Floats  # that of a grid so coarse that it shows in the repairs; else 0
    pull: Floats  # an estimate this near to the usual value is that value
    mean: Floats  # these two are of a coarse column
    deviation: Floats

    def off_grid(self, X: Floats, fit: Floats) -> tuple[Flags, Flags]:
        """The coarse columns, and their cells that are between two levels and far from the fit."""
        coarse = self.step > 0
        X, (_, usual, step, _, mean, deviation) = X[:, coarse], (part[coarse] for part in self)
        with np.errstate(over="ignore", invalid="ignore"):
            # A mean that was put in for a missing cell is between two levels too.
            far = np.minimum(np.abs(X - fit[:, coarse]), np.abs(X - mean)) > 1.5 * deviation
            return coarse, _between((X - usual) / step) & far

    def nearest(self, estimates: Floats) -> Floats:
        """The likeliest values: a level is nearer to the truth, on average, than a fraction."""
        away, step = estimates - self.usual, np.where(self.step > 0, self.step, 1)
        values = np.where(self.step > 0, self.usual + np.rint(away / step) * step, estimates)
        return np.maximum(np.where(np.abs(away) < self.pull, self.usual, values), self.lowest)


def measure_levels(X: Floats, columns: Columns) -> Levels:
    usual = np.nan_to_num(columns.mass)
    step, mean, deviation = np.zeros((3, len(usual)))
    at = np.flatnonzero((columns.step > 0) & (columns.mass_share > 0.2))
    with np.errstate(over="ignore", invalid="ignore"):
        steps = bounded((X[:, at] - usual[at]) / columns.step[at])
    on = ~_between(steps) & (np.abs(steps) < 10)
    at_mass = columns.count[at] * columns.mass_share[at]
    coarse = on.sum(axis=0) - at_mass > 0.7 * (columns.count[at] - at_mass)
    # Errors seldom repeat. A value between two levels that does is a level too, as in a tariff.
    repeats = np.diff(np.sort(np.where(_between(steps), steps, np.nan), axis=0), axis=0) == 0
    coarse &= ~repeats.any(axis=0)
    at, steps, on = at[coarse], np.where(on, steps, 0)[:, coarse], on[:, coarse]
    step[at] = columns.step[at]
    mean[at] = usual[at] + step[at] * steps.mean(axis=0, where=on)
    deviation[at] = step[at] * steps.std(axis=0, where=on)
    lowest = np.where(np.fmin.reduce(X, axis=0, initial=np.inf) >= 0, 0.0, -np.inf)
    return Levels(
        lowest, usual, step, (columns.mass_share > 0.5) * columns.jump / 2, mean, deviation
    )


def _between(steps: Floats) -> Flags:
    return np.abs(steps - np.rint(steps)) > 0.05
