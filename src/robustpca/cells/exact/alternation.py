"""Alternate robust regressions of a core's rows and columns, searching where a line disagrees."""

from dataclasses import dataclass

import numpy as np

from robustpca.base.types import Floats
from robustpca.cells.exact.clipped import line_weights
from robustpca.cells.exact.factors import Factors
from robustpca.cells.exact.regression import Assumptions, Design
from robustpca.cells.tuning import TINY_CORE
from robustpca.stats.robust import median, quantile

# Residuals of a core, whose cells are about 1, that further sweeps would not shrink.
_CONVERGED = 1e-13
# Multiplications for the search in one line, each sweep: some dozens of draws.
_EFFORT = 5e4
# A line's residuals must grow by this factor to show more than a change of its clean cells.
_WORSE = 3.0


@dataclass(frozen=True)
class Alternated:
    factors: Factors
    row_noise: Floats
    column_noise: Floats

    @property
    def noise(self) -> float:
        longer = (
            self.column_noise if len(self.row_noise) >= len(self.column_noise) else self.row_noise
        )
        return float(median(longer))

    @property
    def line_noise(self) -> Floats:
        return np.concatenate([self.row_noise, self.column_noise])

    def gains_on(self, before: "Alternated", ratio: float) -> bool:
        """Has the noise fallen by `ratio`, either in the typical line or in those that lag?"""
        if before.noise > _CONVERGED and self.noise < ratio * before.noise:
            return True
        lagging = before.line_noise > max(5 * before.noise, _CONVERGED)
        falls = self.line_noise[lagging] / before.line_noise[lagging]
        return len(falls) > 0 and bool(median(falls) < ratio**2)

    def lines_worse_than(self, other: "Alternated", X: Floats, assumed: Assumptions) -> int:
        """How many rows and columns fit clearly less well here, judged on all their cells."""
        fits = self.factors, other.factors
        sizes = [np.abs(X - fit.scores @ fit.basis.T) for fit in fits]
        worse = 0
        for axis, length in enumerate(X.shape):
            share = min(assumed.clean_share + other.factors.rank / length / 2, 0.9)
            now, before = (quantile(size, share, axis) for size in sizes)
            worse += int(np.count_nonzero(now > _WORSE * np.maximum(before, assumed.rounding)))
        return worse


def alternate(
    X: Floats,
    factors: Factors,
    noise: float,
    assumed: Assumptions,
    sweeps: int = 30,
    search: bool = True,
) -> Alternated:
    """Refit from `factors`, whose residuals are about `noise`, until they stop shrinking."""
    transposed, effort = np.ascontiguousarray(X.T), search * _EFFORT * assumed.patience
    fit, slow = Alternated(factors, np.full(len(X), noise), np.full(len(transposed), noise)), 0
    for _ in range(sweeps):
        expected = max(0.7 * fit.noise, assumed.rounding / 4)
        scores, basis = fit.factors.scores, fit.factors.basis
        design = Design(basis, _weights(fit.column_noise, expected, factors.rank))
        rows = design.fit(X, expected, assumed, effort, scores)
        design = Design(rows.coefficients, _weights(rows.noise, expected, factors.rank))
        columns = design.fit(transposed, expected, assumed, effort, basis)
        before = fit
        fit = Alternated(
            Factors(rows.coefficients, columns.coefficients), rows.noise, columns.noise
        )
        slow = 0 if fit.gains_on(before, 1 - assumed.clean_share / 4) else slow + 1
        if slow > (assumed.patience > 1 or X.size < TINY_CORE) or fit.line_noise.max() < _CONVERGED:
            break
    return fit


def _weights(noise: Floats, expected: float, rank: int) -> Floats:
    """Lines that fit badly count for less, so that they don't hold the others back."""
    return line_weights(np.maximum(noise, np.maximum(median(noise), expected) / 2), rank)[0]
