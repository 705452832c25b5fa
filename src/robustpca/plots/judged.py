"""A table's rows as a fitted model sees them."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from robustpca.api.sources import as_columns
from robustpca.base.blocks import ArrayBlocks
from robustpca.base.errors import InputError
from robustpca.base.types import Flags, Floats, Indices
from robustpca.plots.canvas import labels_or_positions, largest
from robustpca.stats.robust import median
from robustpca.stats.skew import tail_end

# More names than this crowd a plot.
NAMES = 8
# The share of clean tables in which chance takes a row past Bonferroni's bound.
FALSE_ALARM = 0.05
# Skew is measured on about this many cells.
_SKEW_CELLS = 5_000_000
# A cell's size in its own column may grow by this factor in the row's robust distance.
_TAIL_STRETCH = 1.5
# A tail begins this many deviations from the median.
_FAR = 2


def judge(model: Any, X: Any) -> pd.DataFrame:
    """The model's diagnosis. R2PCA flags cells, so for it no row is an outlier."""
    check_fitted(model)
    if flags_rows(model):
        return model.diagnose(X)
    labels = labels_or_positions(X)[0] if np.ndim(X) == 2 else []
    return pd.DataFrame(
        {"robust_distance": 0.0, "outlier": False, "group": 0, "p_value": 1, "blame": None}, labels
    )


def worst_rows(rows: pd.DataFrame, count: int) -> Indices:
    if not isinstance(count, Integral) or count < 0:
        raise InputError(f"names is how many outliers to name, from 0, not {count!r}")
    outliers = np.flatnonzero(rows["outlier"])
    return outliers[largest(rows["robust_distance"].iloc[outliers], count)]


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


def flags_rows(model: Any) -> bool:
    return hasattr(model, "distance_cutoff_")


def check_fitted(model: Any, rows_needed_by: str | None = None) -> None:
    name = type(model).__name__
    if not (flags_rows(model) or hasattr(model, "verdict_")):
        if name in ("RobustPCA", "R2PCA"):
            raise InputError(f"this {name} is not fitted; call its fit(X) first")
        raise InputError(f"the plot needs a fitted RobustPCA or R2PCA, not a {name}")
    if rows_needed_by and not flags_rows(model):
        raise InputError(
            f"{rows_needed_by} shows outlying rows, so it needs a RobustPCA; "
            "for an R2PCA, use cell_map(model, X)"
        )


def column_labels(model: Any, X: Any = None) -> pd.Index:
    if isinstance(X, pd.DataFrame):
        return X.columns
    return pd.Index(getattr(model, "feature_names_in_", range(model.n_features_in_)))


def read_cells(matrix: Any, rows: Indices | slice, columns: Indices | slice) -> Floats:
    """Some cells as floats, with NaN for missing ones. Of a stored matrix, no others are read."""
    if len(np.shape(matrix)) == 1:
        matrix = as_columns(matrix)
    if isinstance(matrix, pd.DataFrame):
        return matrix.iloc[rows].iloc[:, columns].to_numpy(float, na_value=np.nan)
    if not hasattr(matrix, "dtype"):
        matrix = np.asarray(matrix, float)
    if isinstance(rows, slice) or isinstance(columns, slice):
        piece = matrix[rows, columns]
    elif isinstance(matrix, np.ndarray):
        piece = matrix[np.ix_(rows, columns)]
    else:  # HDF5 takes one list of positions, and only in order.
        ordered, back = np.unique(rows, return_inverse=True)
        if len(columns) == 1:
            piece = np.asanyarray(matrix[ordered, columns[0] : columns[0] + 1])[back]
        else:
            piece = ArrayBlocks(matrix).take(ordered, columns)[back]
    return np.asarray(np.ma.filled(np.asanyarray(piece).astype(float), np.nan))
