"""`robust_covariance`: the centre and covariance of the rows that belong together."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from robustpca.api.sources import is_dask, labels_of, naming_cells, open_blocks
from robustpca.base.blocks import Blocks
from robustpca.base.containers import as_pandas
from robustpca.base.errors import InputError
from robustpca.base.seeds import seed_from
from robustpca.base.threads import limit_threads
from robustpca.rows.fit import IN_BLOCKS, METHODS, find_scatter
from robustpca.rows.scatter import MOST_COLUMNS, ColumnError
from robustpca.rows.sketch import Sketch
from robustpca.rows.tuning import USUAL_LEVEL


@dataclass(frozen=True, eq=False, repr=False)
class RobustCovariance:
    """What `robust_covariance` returns: arrays or, for a DataFrame, pandas objects with its labels.

    Attributes
    ----------
    location
        The centre: a value for each column.
    covariance
        Columns × columns.
    support
        True for the rows that the estimate comes from.

    Examples
    --------
    >>> import numpy as np, robustpca as rp
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> X[:20] += 50
    >>> rp.robust_covariance(X).support[18:22]
    array([False, False,  True,  True])
    """

    location: Any
    covariance: Any
    support: Any

    def __repr__(self) -> str:
        rows = f"{np.count_nonzero(self.support)} of {len(self.support)} rows"
        return f"<RobustCovariance: {len(self.location)} columns, from {rows}>"


def robust_covariance(
    X: Any, method: str = "rmvn", random_state: Any = 0, n_jobs: int | None = None
) -> RobustCovariance:
    """Estimate the centre and the covariance of X's rows, some of which may be outliers.

    Parameters
    ----------
    X : array or DataFrame of shape (rows, columns)
        At most 1,000 columns.
    method : str
        One of `RobustPCA`'s. "auto" also takes ties, missing cells and few rows.
    random_state : int, generator or None
        Picks the sample of a large table, and seeds "mcd".
    n_jobs : int or None
        The most threads to use; None takes every core.

    Returns
    -------
    RobustCovariance
        With `location`, `covariance` and `support`.

    Examples
    --------
    >>> import numpy as np, robustpca as rp
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> X[:20] += 50
    >>> rp.robust_covariance(X).covariance.diagonal().round()
    array([1., 1.])
    """
    X = as_pandas(X)
    with limit_threads(n_jobs), naming_columns(X):
        table = open_table(X, method)
        if table.shape[1] > MOST_COLUMNS:
            raise InputError(
                f"a covariance matrix can have at most {MOST_COLUMNS} columns, but X has "
                f"{table.shape[1]}; RobustPCA needs none"
            )
        sketch = Sketch(table.shape[1], False, seed_from(random_state))
        found = find_scatter(table, method, USUAL_LEVEL, sketch)
        columns = found.scaling
        root = found.spread.root * columns.unit
        covariance = found.own_factor * (root.T @ root)
    location = columns.center + columns.unit * found.spread.mean
    labels = labels_of(X)
    if labels is None:
        return RobustCovariance(location, covariance, found.support)
    import pandas as pd

    return RobustCovariance(
        pd.Series(location, labels.columns),
        pd.DataFrame(covariance, labels.columns, labels.columns),
        pd.Series(found.support, labels.rows),
    )


def open_table(X: Any, method: str) -> Blocks:
    """X as blocks for `method` to be fitted to."""
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if is_dask(X) and method not in IN_BLOCKS:
        raise InputError(
            f"method {method!r} needs all rows at once, but X is a Dask array; "
            "use method 'auto', or pass X.compute()"
        )
    return open_blocks(X)


@contextmanager
def naming_columns(X: Any) -> Iterator[None]:
    """Say a refusal of one column with that column's label."""
    try:
        with naming_cells(labels_of(X)):
            yield
    except ColumnError as error:
        labels = labels_of(X)
        column, fault = error.args
        name = list(labels.columns)[column] if labels else column
        raise InputError(str(ColumnError(name, fault))) from None
