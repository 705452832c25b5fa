"""Check an estimator's input in the words that scikit-learn's users, and its checks, expect."""

from collections import Counter
from datetime import datetime
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from robustpca.api.sources import is_stored, labels_of
from robustpca.base.errors import InputError

# As many as scikit-learn lists.
MOST_NAMED = 5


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
    """Record X's columns in the model or, unless `reset`, hold them to the recorded ones.

    scikit-learn does so only for labels that are all strings. Others go in `column_labels_`, as
    its pipelines fail on a `feature_names_in_` that they did not expect.
    """
    labels = labels_of(X)
    given = [_as_text(label) for label in labels.columns] if labels else []
    strings = not labels or all(type(label) is str for label in labels.columns)
    if not reset and (not strings or hasattr(model, "column_labels_")):
        known = list(getattr(model, "feature_names_in_", getattr(model, "column_labels_", [])))
        if known and given == known:
            return
        if known and given and not _by_position(known, given):
            raise InputError(_difference(known, given))
    named = X if hasattr(X, "columns") else matrix
    try:
        checked = named if strings else np.empty((1, len(given)))
        validate_data(model, checked, reset=reset, skip_check_array=True)
    except ValueError as error:
        raise InputError(str(error)) from None
    if reset:
        vars(model).pop("column_labels_", None)
        if not strings:
            model.column_labels_ = given


def _as_text(label: Any) -> str:
    if isinstance(label, tuple):
        return f"({', '.join(map(_as_text, label))})"
    return str(label).removesuffix(" 00:00:00") if isinstance(label, datetime) else str(label)


def _by_position(known: list[str], given: list[str]) -> bool:
    """Whether one side has only pandas' 0, 1, 2, which say nothing about the other's labels."""
    bare = any(side == [str(place) for place in range(len(side))] for side in (known, given))
    return bare and set(known).isdisjoint(given)


def _difference(known: list[str], given: list[str]) -> str:
    faults = [
        f"{verb} {', '.join(list(labels)[:MOST_NAMED])}{', ...' * (len(labels) > MOST_NAMED)}"
        for verb, labels in (
            ("it lacks", Counter(known) - Counter(given)),
            ("it adds", Counter(given) - Counter(known)),
        )
        if labels
    ]
    cause = "; ".join(faults) or "they are in another order"
    return f"X must have the columns that the model was fitted to, but {cause}"


def match_components(scores: Any, count: int) -> None:
    """Refuse scores that don't have one column for each of a model's `count` components."""
    if scores.shape[1] != count:
        raise InputError(
            f"the scores have {scores.shape[1]} columns, but the model has {count} components"
        )
