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

# More names than this crowd a plot.
NAMES = 8
# The share of clean tables in which chance takes a row past Bonferroni's bound.
FALSE_ALARM = 0.05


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


def beyond_chance(rows: pd.DataFrame) -> Flags:
    """The outliers that form a group, or that lie further out than any clean row would."""
    rare = rows["p_value"] < FALSE_ALARM / max(len(rows), 1)
    return (rows["outlier"] & (rare | (rows["group"] > 0))).to_numpy()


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
    if hasattr(model, "feature_names_in_"):
        rest = pd.DataFrame(rest, columns=model.feature_names_in_)
    return model.impute(rest) if len(rest) else values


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
