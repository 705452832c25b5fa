"""The part of a matrix that a cell map shows. Nothing here reads a whole matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from robustpca.api.sources import labels_or_positions
from robustpca.api.worst_cells import score_weights
from robustpca.base.blocks import read_cells
from robustpca.base.types import Flags, Floats, Indices
from robustpca.findings.labels import evenly
from robustpca.stats.robust import largest

# As many rows and columns as can each be named.
ROWS, COLUMNS = 25, 20
# Rows with gaps are sought among this many, and take up to this many places.
_SOUGHT, _GAPPY = 2000, 4
# A stored matrix is read by whole rows, so of a wide one fewer are sought.
_SOUGHT_CELLS = 5_000_000


@dataclass(frozen=True)
class Excerpt:
    errors: Floats  # signed, in any one unit; 0 where a cell fits
    missing: Flags
    rows: pd.Index
    columns: pd.Index
    whole: tuple[int, int]  # the matrix's shape
    others: str = "fits"  # the legend's word for the other cells


def worst_lines(data: Any, rows: Indices, columns: Indices) -> tuple[Indices, Indices]:
    """The rows and columns to show, given those of the worst cells, worst first."""
    height, width = map(len, labels_or_positions(data))
    rows = rows[np.isin(columns, pd.unique(columns)[:COLUMNS])] if len(columns) else rows
    columns = _filled(columns, width, COLUMNS)
    sought = evenly(height, min(_SOUGHT, max(_SOUGHT_CELLS // width, 1)))
    gaps = np.isnan(read_cells(data, sought, columns)).sum(axis=1)
    gappy = sought[largest(gaps, min(_GAPPY, int(np.sum(gaps > 0))))]
    rows = pd.unique(rows)
    ahead = ROWS - len(gappy)
    return _filled(np.concatenate([rows[:ahead], gappy, rows[ahead:]]), height, ROWS), columns


def excerpt_of(parts: Any, rows: Indices, columns: Indices, *labels: pd.Index) -> Excerpt:
    """Of a decomposition. Its errors are in deviations of each column's noise, if there is any."""
    errors = np.nan_to_num(read_cells(parts.sparse, rows, columns))
    if parts.noise:
        errors *= np.asarray(score_weights(parts.column_noise))[columns]
    missing, (down, across) = np.isnan(read_cells(parts.data, rows, columns)), labels
    return Excerpt(errors, missing, down[rows], across[columns], (len(down), len(across)))


def _filled(wanted: Indices, count: int, most: int) -> Indices:
    """The first of `wanted`, in their own order; if they are few, with some others to compare."""
    # A few more than `most` are better shown than cut.
    if count <= 1.3 * most:
        return np.arange(count)
    wanted = pd.unique(wanted)[:most]
    others = evenly(count, max(most // 2 - len(wanted), 0))
    return np.union1d(wanted, others).astype(np.intp)
