"""Which flagged rows chance cannot explain, and what was expected of their cells."""

from typing import Any

import numpy as np
import pandas as pd

from robustpca.base.blocks import read_cells
from robustpca.base.types import Flags, Floats
from robustpca.rows.skew import tail_end
from robustpca.stats.robust import median

# The share of clean tables in which chance takes a row past Bonferroni's bound.
FALSE_ALARM = 0.05
# Skew is measured on about this many cells.
_SKEW_CELLS = 5_000_000
# A cell's size in its own column may grow by this factor in the row's robust distance.
_TAIL_STRETCH = 1.5
# A tail begins this many deviations from the median.
_FAR = 2


def beyond_chance(model: Any, X: Any, rows: pd.DataFrame) -> Flags:
    """The outliers that form a group, or that lie further out than any clean row would.

    A row is none if it only lies far along a skewed column's own tail.
    """
    clear = _rare_or_grouped(rows, len(rows))
    if not clear.any():
        return clear
    at, width = np.flatnonzero(clear), model.n_features_in_
    every = len(rows) * width // _SKEW_CELLS + 1
    sample = read_cells(X, np.union1d(at, np.arange(0, len(rows), every)), slice(None))
    values, centers = read_cells(X, at, slice(None)), median(sample, 0)
    with np.errstate(over="ignore", invalid="ignore"):
        sizes, ends = (values - centers) / model.column_spread_, np.full(width, np.nan)
        for column in np.flatnonzero((np.abs(sizes) > _FAR).any(axis=0)):
            ends[column] = tail_end(sample[:, column], FALSE_ALARM / every / width)
        reach = (ends - centers) / model.column_spread_
        in_tail = (sizes * np.sign(reach) > _FAR) & (np.abs(sizes) <= np.abs(reach))
    # A row that is further out than those cells account for breaks a relation between columns.
    own = _TAIL_STRETCH * np.linalg.norm(np.where(in_tail, sizes, 0), axis=1)
    distances = rows["robust_distance"].to_numpy()[at]
    doubtful = in_tail.any(axis=1) & (distances < own + model.distance_cutoff_)
    if doubtful.any():
        usual = expected_values(model, values[doubtful], in_tail[doubtful])
        rest = model.diagnose(_for_model(model, usual))
        clear[at[doubtful]] = _rare_or_grouped(rest, len(rows))
    return clear


def _rare_or_grouped(rows: pd.DataFrame, count: int) -> Flags:
    rare = rows["p_value"] < FALSE_ALARM / max(count, 1)
    return (rows["outlier"] & (rare | (rows["group"] > 0))).to_numpy(copy=True)


def blamed_cells(blame: pd.Series, columns: pd.Index) -> Flags:
    """The diagnosis' `blame`, as a flag for each cell."""
    cells, places = (
        np.zeros((len(blame), len(columns)), bool),
        {name: at for at, name in enumerate(columns)},
    )
    for row, names in enumerate(blame):
        cells[row, [places[name] for name in names]] = True
    return cells


def expected_values(model: Any, values: Floats, blamed: Flags) -> Floats:
    """The rows, with what the rest of each suggests in place of its blamed cells."""
    rest = np.where(blamed, np.nan, values)
    return model.impute(_for_model(model, rest)) if len(rest) else values


def _for_model(model: Any, values: Floats) -> Any:
    if hasattr(model, "feature_names_in_"):
        return pd.DataFrame(values, columns=model.feature_names_in_)
    return values
