"""Alternate robust regressions of a core's rows and columns, searching where a line disagrees."""

from dataclasses import dataclass

import numpy as np

from robustpca.base.types import Floats
from robustpca.cells.clipped import SHORT_LINE, line_weights
from robustpca.cells.fit import Factors
from robustpca.cells.linalg import middle
from robustpca.cells.regression import Design, Style

_MOST_SWEEPS = 30
# Multiplications for the search in one line, each sweep: some dozens of draws.
_EFFORT = 5e4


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
        return middle(longer)

    def lines_worse_than(self, other: "Alternated", rounding: float) -> int:
        """How many rows and columns fit clearly less well here."""
        height, width = len(self.row_noise), len(self.column_noise)
        pairs = (
            (self.row_noise, other.row_noise, width),
            (self.column_noise, other.column_noise, height),
        )
        worse = 0
        for now, before, length in pairs:
            floor = max(rounding, other.noise if length < SHORT_LINE else 0.0)
            worse += int(np.count_nonzero(now > 2 * np.maximum(before, floor)))
        return worse


def alternate(X: Floats, factors: Factors, noise: float, style: Style) -> Alternated:
    """Refit from `factors`, whose residuals are about `noise`, until the residuals stop shrinking."""
    scores, basis, transposed = factors.scores, factors.basis, np.ascontiguousarray(X.T)
    effort = _EFFORT * style.patience
    column_noise, slow = np.ones(len(basis)), 0
    for _ in range(_MOST_SWEEPS):
        expected = max(0.7 * noise, style.rounding / 4)
        weights = line_weights(np.maximum(column_noise, noise), factors.rank)[0]
        rows = Design(basis, weights).fit(X, expected, style, effort, scores)
        scores = rows.coefficients
        weights = line_weights(np.maximum(rows.noise, middle(rows.noise)), factors.rank)[0]
        columns = Design(scores, weights).fit(transposed, expected, style, effort, basis)
        basis, column_noise = columns.coefficients, columns.noise
        result = Alternated(Factors(scores, basis), rows.noise, column_noise)
        slow = slow + 1 if result.noise > (1 - style.clean_share / 4) * noise else 0
        noise = result.noise
        if slow == 2 or noise < 1e-13:
            break
    return result
