"""A table's rows as a fitted model sees them."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from robustpca.base.blocks import ArrayBlocks
from robustpca.base.errors import InputError
from robustpca.base.types import Flags, Floats, Indices
from robustpca.plots.canvas import labels_or_positions, largest
from robustpca.plots.ruler import drawable

# More names than this crowd a plot.
NAMES = 8


@dataclass(frozen=True)
class Judged:
    labels: pd.Index
    distances: Floats  # robust
    flagged: Flags

    def worst(self, count: int) -> Indices:
        if not isinstance(count, Integral) or count < 0:
            raise InputError(f"names is how many outliers to name, from 0, not {count!r}")
        outliers = np.flatnonzero(self.flagged)
        return outliers[largest(self.distances[outliers], count)]

    def only(self, kept: Flags) -> "Judged":
        return Judged(self.labels[kept], self.distances[kept], self.flagged[kept])


def judge(model: Any, X: Any) -> Judged:
    """R2PCA flags cells, so for it no row is an outlier."""
    check_fitted(model)
    labels = labels_or_positions(X)[0] if np.ndim(X) == 2 else pd.Index([])
    if not flags_rows(model):
        return Judged(labels, np.zeros(len(labels)), np.zeros(len(labels), bool))
    distances = drawable(-model.score_samples(X))
    return Judged(labels, distances, distances > model.distance_cutoff_)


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
        piece = ArrayBlocks(matrix).take(ordered, columns)[back]
    return np.asarray(np.ma.filled(np.asanyarray(piece).astype(float), np.nan))
