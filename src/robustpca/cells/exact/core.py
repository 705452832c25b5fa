"""The core: a small sample of rows and columns, rescaled so that no line outweighs another."""

from dataclasses import dataclass

import numpy as np

from robustpca.base.types import Flags, Floats, Indices
from robustpca.cells.exact.factors import Factors
from robustpca.cells.tuning import ROUNDING_32, ROUNDING_64
from robustpca.stats.linalg import standardized
from robustpca.stats.robust import quantile

# A lit patch in a field of zeros is background only if it spans this share of rows and columns.
_SMALLEST_PATCH = 0.1


@dataclass(frozen=True)
class Core:
    values: Floats  # each row and column divided by its median size
    rows: Indices  # which of the given block's lines these are
    columns: Indices
    row_scales: Floats
    column_scales: Floats

    def in_units(self, factors: Factors) -> Factors:
        return Factors(
            factors.scores * self.row_scales[:, None], factors.basis * self.column_scales[:, None]
        )


def make_core(cells: Floats) -> Core:
    """Drop the dark and empty lines, which say nothing of the rest, and rescale the others."""
    return _rescaled(cells, *_lit_lines(cells))


def rounding_of(block: Floats) -> float:
    """The precision of the data, which may have been float32 before it was widened."""
    if block.dtype == np.float32:
        return ROUNDING_32
    values = block[np.abs(block) > 0]
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    if not np.array_equal(values, single):
        return ROUNDING_64
    # Whole numbers, halves and the like fit in float32 too, but have not been rounded to it.
    rounded = (single.view(np.uint32) & 0xFF > 0) & (values % 1 > 0)
    return ROUNDING_32 if 2 * np.count_nonzero(rounded) > len(values) else ROUNDING_64


def _rescaled(cells: Floats, rows: Flags, columns: Flags) -> Core:
    values = np.array(cells[rows][:, columns], np.float64, order="C")
    if not values.size:
        return Core(values, np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0), np.empty(0))
    sizes = np.where(values == 0, np.nan, np.abs(values))
    with np.errstate(over="ignore"):
        row_scales = quantile(sizes / quantile(sizes, 0.5, 0), 0.5, 1)
        column_scales = quantile(sizes / row_scales[:, None], 0.5, 0)
    scaled = standardized(values, 0.0, column_scales * row_scales[:, None])
    return Core(scaled, np.flatnonzero(rows), np.flatnonzero(columns), row_scales, column_scales)


def _lit_lines(values: Floats) -> tuple[Flags, Flags]:
    """The rows and columns that are mostly not zero where they cross."""
    present = ~np.isnan(values)
    lit = np.abs(values) > 0

    def mostly(axis: int, among: Flags) -> Flags:
        return 2 * lit.compress(among, axis).sum(axis) > present.compress(among, axis).sum(axis)

    all_rows = np.ones(len(values), bool)
    columns = mostly(0, all_rows)
    patch = np.count_nonzero(columns) < 2
    if patch:
        counts = lit.sum(axis=0)
        columns = 2 * counts > counts.max() + counts.min() - 1
    rows = mostly(1, columns)
    columns = mostly(0, rows)
    rows &= lit[:, columns].any(axis=1)
    if patch and min(rows.mean(), columns.mean()) < _SMALLEST_PATCH:
        return ~all_rows, np.zeros_like(columns)
    return rows, columns
