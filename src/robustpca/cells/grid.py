"""Data on a coarse grid, such as counts, where cells tie by chance and noise comes in steps."""

import numpy as np

from robustpca.base.types import Floats
from robustpca.cells.linalg import quantile


def grid_step(cells: Floats) -> float:
    """The spacing of the values if few of them differ; else 0."""
    present = cells[~np.isnan(cells) & (cells != 0)]  # A dark background is no grid.
    values = np.unique(present)
    if not 0 < len(values) <= len(present) / 4:
        return 0.0
    if len(values) == 1:
        return float(abs(values[0]) == 1)  # Counts of 0 and 1. Any other lone value is an object.
    return float(np.diff(values).min())


def least_noise(cells: Floats, step: float) -> float:
    """Rounding to the grid is noise. Counts that are mostly 0 are skewed, and need more room."""
    return step / 2 if step and np.mean(cells == 0) > 0.5 else step / 12**0.5


def is_quantised_noise(cells: Floats, step: float) -> bool:
    """Is much of each column constant, and are the other cells often just one step away?"""
    away = np.abs(cells - quantile(cells, 0.5, 0)) / step
    moved = away[away > 0]
    if not 0 < len(moved) < 0.75 * np.count_nonzero(~np.isnan(cells)):
        return False
    return bool(np.mean(moved < 1.5) > 1 / 3)
