"""Check an estimator's input in the words that scikit-learn's users, and its checks, expect."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from robustpca.api.sources import is_stored, labels_of
from robustpca.base.errors import InputError


def as_matrix(X: Any) -> Any:
    """X as something for `open_blocks`, which leaves frames and stored arrays as they are."""
    if labels_of(X) or is_stored(X) or isinstance(X, np.ma.MaskedArray):
        return X
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
        return X
    if hasattr(X, "toarray"):
        raise InputError("X is a sparse matrix, which is not supported; pass X.toarray()")
    try:
        return check_array(X, dtype=(np.float64, np.float32), ensure_all_finite=False)
    except ValueError as error:
        raise InputError(str(error)) from None


def match_columns(model: BaseEstimator, X: Any, matrix: Any, reset: bool) -> None:
    """Record X's columns in the model or, unless `reset`, hold them to the recorded ones."""
    try:
        named = X if hasattr(X, "columns") else matrix
        validate_data(model, named, reset=reset, skip_check_array=True)
    except ValueError as error:
        raise InputError(str(error)) from None
