"""Which flagged rows chance cannot explain, and what was expected of their cells."""

from typing import Any

import numpy as np
import pandas as pd

from robustpca.base.types import Flags, Floats

# The share of clean tables in which chance takes a row past Bonferroni's bound.
FALSE_ALARM = 0.05


def beyond_chance(rows: pd.DataFrame) -> Flags:
    """A diagnosis' outliers that form a group, or that lie further out than any clean row would."""
    rare = rows["p_value"] < FALSE_ALARM / max(len(rows), 1)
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
