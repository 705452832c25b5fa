"""Gross cells scattered over so many rows that no clean subset of rows is left."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robustpca.base.blocks import Blocks, Result, Work
from robustpca.base.types import Floats, Indices
from robustpca.rows.scaling import Scaling
from robustpca.stats.robust import quantile


@dataclass(frozen=True)
class WithoutBadCells:
    """A table, read by rows, in which the cells past a column's limit count as missing."""

    table: Blocks
    center: Floats
    limit: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return self.table.shape

    def take(self, rows: Indices) -> Floats:
        return _hidden(self.table.take(rows), self.center, self.limit)

    def fold_rows(self, work: Work[Result], merge: Callable[[Result, Result], Result]) -> Result:
        center, limit = self.center, self.limit  # Workers must not be sent the table.
        return self.table.fold_rows(lambda X, rows: work(_hidden(X, center, limit), rows), merge)


def _hidden(X: Floats, center: Floats, limit: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.where(np.abs(X - center) > limit, np.nan, X)


def cell_limits(X: Floats, columns: Scaling) -> Floats | None:
    """How far from its centre a column's clean cells lie, if a third of the rows have others."""
    sizes = np.abs(columns.standardize(X))
    # Wider than the MAD only for a column of two modes.
    units = np.maximum(quantile(sizes, 0.7, 0), 1)
    sizes /= units

    def between(low: float, high: float) -> int:
        return int(np.count_nonzero((sizes > low) & (sizes <= high)))

    # A long tail thins out, but may do so slowly. Errors outnumber the cells just short of them.
    needed = 2 if between(3, 4.5) < 0.15 * between(1.5, 3) else 10
    for limit in (4.5, 9, 18, 36):
        beyond = np.count_nonzero(sizes > limit, axis=1)
        apart = beyond.sum() > needed * between(2 / 3 * limit, limit)
        if apart and 3 * np.count_nonzero(beyond) > len(X):
            return limit * units * columns.unit
    return None
