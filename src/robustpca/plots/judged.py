"""A table's rows as a fitted model sees them."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from robustpca.api.sources import labels_or_positions
from robustpca.base.errors import InputError
from robustpca.base.types import Indices
from robustpca.stats.robust import largest

# More names than this crowd a plot.
NAMES = 8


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
