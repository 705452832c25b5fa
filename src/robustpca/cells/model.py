"""What is learnt of a matrix: enough to split any row, seen or new, on its own."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.cells.cell_kernels import split_cells
from robustpca.cells.linalg import middle, row_norms
from robustpca.cells.line_kernels import CUT
from robustpca.cells.regression import Lines, Regression, Style


class Parts(NamedTuple):
    """Arrays, or stretches of arrays, that receive the split."""

    low_rank: Floats
    sparse: Floats
    outliers: Flags

    @staticmethod
    def empty(shape: tuple[int, ...], dtype: np.dtype) -> "Parts":
        return Parts(np.empty(shape, dtype), np.empty(shape, dtype), np.empty(shape, bool))

    def rows(self, rows: slice) -> "Parts":
        return Parts(self.low_rank[rows], self.sparse[rows], self.outliers[rows])


@dataclass(frozen=True)
class Model:
    basis: Floats  # (columns, rank); a row is as long as that column's typical entry
    column_noise: Floats  # 0 in the columns that are fitted to rounding
    pinned: Flags  # the columns with a consensus
    seen: Flags  # the columns with any value
    exact: bool
    style: Style

    @property
    def rank(self) -> int:
        return self.basis.shape[1]

    @property
    def noise(self) -> float:
        return 0.0 if self.exact else middle(self.column_noise[self.has_noise])

    @property
    def has_noise(self) -> Flags:
        """The columns that are not fitted to rounding, as a constant one is."""
        return self.seen & (self.column_noise > 2 * self.style.least_noise * self.sizes)

    @cached_property
    def sizes(self) -> Floats:
        return row_norms(self.basis)

    @cached_property
    def cuts(self) -> Floats:
        """How far from the fit a cell of each column may lie. Infinite where there is no fit."""
        return np.where(self.seen, CUT * self.column_noise, np.inf)

    @cached_property
    def regression(self) -> Regression:
        usable = self.pinned if self.exact and self.pinned.any() else self.seen
        return Regression(self.basis, None if self.exact else self.column_noise, self.style, usable)

    def fit_rows(self, strip: Floats) -> tuple[Lines, Flags]:
        """Each row's robust fit, and which rows have no value at all."""
        lines = self.regression.fit(strip)
        empty = ~lines.pinned
        empty[empty] = np.isnan(strip[empty]).all(axis=1)
        return lines, empty

    def parts_of(self, strip: Floats) -> Parts:
        lines, empty = self.fit_rows(strip)
        parts = Parts.empty(strip.shape, strip.dtype)
        self.split(strip, lines.coefficients, empty, parts)
        return parts

    def split(self, strip: Floats, scores: Floats, empty: Flags, parts: Parts) -> tuple[int, int]:
        """Write the strip's parts; return the numbers of clean cells and of outliers."""
        double = parts.low_rank.dtype == np.float64
        fit = np.matmul(scores, self.basis.T, out=parts.low_rank if double else None)
        rounding = self.style.rounding * row_norms(scores)
        counts = split_cells(
            strip, fit, rounding, self.sizes, self.cuts, parts.sparse, parts.outliers
        )
        if not double:
            parts.low_rank[:] = fit
        parts.low_rank[empty] = np.nan
        if not self.seen.all():
            parts.low_rank[:, ~self.seen] = np.nan
        return counts
