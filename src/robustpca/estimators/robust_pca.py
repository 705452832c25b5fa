"""PCA of a table in which some rows don't belong."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from robustpca.api.covariance import naming_columns, open_table
from robustpca.api.sources import is_dask, open_blocks
from robustpca.base.blocks import Blocks
from robustpca.base.containers import as_pandas
from robustpca.base.errors import InputError
from robustpca.base.seeds import seed_from
from robustpca.base.threads import limit_threads
from robustpca.base.types import Array, Floats
from robustpca.estimators import robust_pca_fields
from robustpca.estimators.checking import as_matrix, match_columns, match_components
from robustpca.estimators.saving import Saveable
from robustpca.rows.components import Components
from robustpca.rows.fit import fit_rows
from robustpca.rows.passes import by_row, totals
from robustpca.rows.scatter import complete


class RobustPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Saveable):
    """Principal components of the rows that belong together, and a flag for those that don't.

    Parameters
    ----------
    n_components : int, float or None
        A count, a share of the variance between 0 and 1, or None for all. The flags don't depend
        on it.
    method : str
        "auto" copes with ties, missing cells, clusters of outliers and wide tables. "rmvn",
        "rfch", "fch", "dgk", "mb", "ogk", "mcd", "spherical" and "classical" are as published.
    scale : bool
        Analyse the correlation matrix, not the covariance matrix.
    level : float
        The share of clean rows that is flagged, up to 0.25.
    random_state : int, generator or None
        Picks the sample that a large table's search runs on.
    n_jobs : int or None
        The most threads to use; None takes every core.
    whiten : bool
        Give the clean rows' scores a variance of 1.

    Attributes
    ----------
    components_, n_components_
        Orthonormal rows, and their number. The largest loading of each is positive.
    explained_variance_, explained_variance_ratio_
        Of the clean rows. A variance past 1e308 is `inf`; ratios, scores and flags still hold.
    classical_explained_variance_ratio_
        The ratios that PCA of all rows gives.
    singular_values_, noise_variance_, n_samples_
        As in scikit-learn's `PCA`; the first two are of the clean rows.
    mean_, scale_
        Scores are `(X - mean_) / scale_ @ components_.T`.
    column_spread_, score_spread_
        The robust standard deviation of each column, and along each component. Neither is 0.
    support_, outliers_
        For each training row: whether the PCA ran on it, and whether it is flagged. Under long
        tails, rows just past the cut-off are both.
    distance_cutoff_
        A row is flagged if its robust distance is greater.
    score_cutoff_, orthogonal_cutoff_
        The lines of the outlier map. They play no part in the flags.
    feature_names_in_, column_labels_
        A DataFrame's column labels: the first if all are strings, or else the second, as text. A
        later DataFrame must have the same columns in the same order.
    advice_
        Sentences on a setting that would suit this table better, if there is one.

    Notes
    -----
    The published methods take no missing cells. Those from "rmvn" to "mcd" need more than 2(p + 1)
    rows for p columns, at most 1,000 columns, and no singular subset. They report the plain
    variances of their subset, which are too small, and flag by a χ² cut-off.

    - "rmvn": the robust PCA of Olive (2014), on the second reweighted subset.
    - "rfch": the same, with no allowance in its scale for the rows left out.
    - "dgk", "mb", "fch": the half of the rows that five concentration steps reach from all rows;
      from those nearest the medians; and the better of the two.
    - "ogk": the reweighted estimate of R's `covOGK(X, sigmamu = scaleTau2)`.
    - "mcd": scikit-learn's `MinCovDet`.
    - "spherical": PCA of the rows on a sphere about the spatial median, with squared MADs as
      variances.
    - "classical": ordinary PCA.

    "auto" takes any table with no empty column. An empty row is neither used nor flagged.

    - A value in a tenth of a column or more, at one end, is ordinary, as 0 is among amounts. A
      minority far from all other values is a code.
    - Rare values beside a steady one are a category if they are 0 and 1, 1 and 2 or −1 and 1, and
      amounts if they vary on one side of it. Others, such as −999, are errors if they touch at most
      a tenth of the rows.
    - A row that leaves a constant column, or an exact relation, is far out. Rounding is allowed.
    - Idle rows, in which several columns rest together, get a fit of their own.
    - Where most rows have a gross cell, those cells count as missing, and their rows are flagged.
    - With under 3 rows a column, or over 300 columns, rows are judged along and away from a few
      axes. Past 1,000 columns it may keep only 120 components, unless `n_components` is a count.

    Examples
    --------
    >>> import numpy as np, robustpca as rp
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> X[7, 1] += 20
    >>> model = rp.RobustPCA(n_components=2).fit(X)
    >>> model.transform(X).shape, model.diagnose(X).blame[7]
    ((100, 2), (1,))
    """

    _required = (
        *Saveable._required,
        "explained_variance_",
        "explained_variance_ratio_",
        "mean_",
        "scale_",
        "column_spread_",
        "support_",
        "outliers_",
        "distance_cutoff_",
    )

    def __init__(
        self,
        n_components: float | None = None,
        method: str = "auto",
        scale: bool = False,
        level: float = 0.025,
        random_state: Any = 0,
        n_jobs: int | None = None,
        whiten: bool = False,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.scale = scale
        self.level = level
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.whiten = whiten

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the clean rows of X and their components.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, columns)
            NaN is a missing cell. It is never changed.
        y : ignored

        Returns
        -------
        RobustPCA
            This estimator, fitted.

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> X = np.random.default_rng(0).normal(size=(100, 3))
        >>> rp.RobustPCA(2).fit(X).components_.shape
        (2, 3)
        """
        X = as_pandas(X)
        for name in ("scale", "whiten"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise InputError(f"{name} must be True or False, not {value!r}")
        with limit_threads(self.n_jobs), naming_columns(X):
            matrix = as_matrix(X)
            table = open_table(matrix, self.method)
            seed = seed_from(self.random_state)
            fit = fit_rows(table, self.n_components, self.method, self.scale, self.level, seed)
        match_columns(self, X, matrix, reset=True)
        self.components_ = fit.components.axes
        self.n_components_ = len(self.components_)
        self.explained_variance_ = fit.variances
        self.explained_variance_ratio_ = fit.shares
        self.classical_explained_variance_ratio_ = fit.classical_shares
        self.mean_ = fit.components.mean
        self.scale_ = fit.components.scale
        self.column_spread_ = fit.column_spread
        self.support_ = fit.support
        self.outliers_ = fit.outliers
        self.distance_cutoff_ = fit.robust.cutoff
        self.score_cutoff_ = fit.score_cutoff
        self.orthogonal_cutoff_ = fit.orthogonal_cutoff
        self.advice_ = fit.advice
        self._robust, self._classical, self._components = fit.robust, fit.classical, fit.components
        return self

    def transform(self, X: Any) -> Floats:
        """The rows' scores. A missing cell takes the value that the rest of its row suggests.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, n_features_in_)
            Rows, new or not. NaN is a missing cell.

        Returns
        -------
        array of shape (rows, n_components_)

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> model = rp.RobustPCA().fit(np.random.default_rng(0).normal(size=(100, 3)))
        >>> model.transform([[0.5, np.nan, 1]]).shape
        (1, 3)
        """
        X = as_pandas(X)
        check_is_fitted(self)
        robust, components, unit = self._robust, self._components, self._score_unit
        return self._by_row(
            X, lambda rows: components.scores(robust.fill(rows)) / unit, self.n_components_
        )

    def inverse_transform(self, X: Any) -> Floats:
        """The rows that have these scores, in the columns' own units.

        Parameters
        ----------
        X : array of shape (rows, n_components_)
            Scores, as from `transform`.

        Returns
        -------
        array of shape (rows, n_features_in_)

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> model = rp.RobustPCA().fit(np.random.default_rng(0).normal(size=(100, 3)))
        >>> model.inverse_transform(model.transform([[1, 2, 3]])).round(6)
        array([[1., 2., 3.]])
        """
        check_is_fitted(self)
        scores = X if is_dask(X) else check_array(X)
        match_components(scores, self.n_components_)
        with limit_threads(self.n_jobs):
            return (scores * self._score_unit) @ self.components_ * self.scale_ + self.mean_

    def findings(self, X: Any) -> list[str]:
        """Say which rows don't belong and why, as `robustpca table` does.

        Parameters
        ----------
        X : array or DataFrame

        Returns
        -------
        list of str
            The headline, and then the details. Rows and columns go by X's labels or positions.

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> X = np.random.default_rng(0).normal(size=(200, 3))
        >>> X[7, 1] = 30
        >>> rp.RobustPCA().fit(X).findings(X)[0]
        '1 of 200 rows is a clear outlier; column 1 is to blame.'
        """
        X = as_pandas(X)
        from robustpca.api.sources import as_columns, labels_or_positions
        from robustpca.findings.rows import account_of
        from robustpca.findings.words import plain

        diagnosis = self.diagnose(X)
        account = account_of(as_columns(X), *labels_or_positions(X), self, diagnosis)
        return list(map(plain, account.sentences))

    def impute(self, X: Any) -> Floats:
        """Give each missing cell the value that the rest of its row suggests.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, n_features_in_)
            Rows, new or not. NaN is a missing cell.

        Returns
        -------
        array of shape (rows, n_features_in_)
            The other cells are as in X.

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> X = np.random.default_rng(0).normal(size=(100, 1)) * [1, 2]
        >>> rp.RobustPCA().fit(X).impute([[1.5, np.nan]]).round(3)
        array([[1.5, 3. ]])
        """
        X = as_pandas(X)
        check_is_fitted(self)
        return self._by_row(X, self._robust.fill, self.n_features_in_, gaps=True)

    def score_samples(self, X: Any) -> Floats:
        """Minus the robust distance: the lower, the more outlying.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, n_features_in_)
            Rows, new or not. NaN is a missing cell.

        Returns
        -------
        array of shape (rows,)

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> model = rp.RobustPCA().fit(np.random.default_rng(0).normal(size=(100, 3)))
        >>> model.score_samples([[0, 0, 0], [0, 20, 0]]) < -10
        array([False,  True])
        """
        X = as_pandas(X)
        check_is_fitted(self)
        return -self._by_row(X, self._robust.distances)

    def get_covariance(self) -> Floats:
        """The covariance that the components and `noise_variance_` imply, in the columns' units.

        Returns
        -------
        array of shape (n_features_in_, n_features_in_)

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> X = np.random.default_rng(0).normal(size=(2000, 2)) * [1, 2]
        >>> rp.RobustPCA(1).fit(X).get_covariance().diagonal().round()
        array([1., 4.])
        """
        check_is_fitted(self)
        return self._components.covariance(self.noise_variance_)

    def get_precision(self) -> Floats:
        """The inverse of `get_covariance()`. A direction with no variance counts as a thin one.

        Returns
        -------
        array of shape (n_features_in_, n_features_in_)

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> X = np.random.default_rng(0).normal(size=(2000, 2)) * [1, 2]
        >>> rp.RobustPCA(1).fit(X).get_precision().diagonal().round(1)
        array([1. , 0.2])
        """
        check_is_fitted(self)
        return self._components.covariance(self.noise_variance_, power=-1)

    def score(self, X: Any, y: Any = None) -> float:
        """The rows' mean log-likelihood under probabilistic PCA, as scikit-learn's `PCA` gives it.

        Outliers count too. It is not the mean of `score_samples`, which are distances.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, n_features_in_)
            Rows, new or not. A missing cell takes its expected value.
        y : ignored

        Returns
        -------
        float

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> X = np.random.default_rng(0).normal(size=(2000, 2)) * [1, 2]
        >>> round(rp.RobustPCA(1).fit(X).score(X), 1)
        -3.5
        """
        check_is_fitted(self)
        robust, components, noise = self._robust, self._components, self.noise_variance_
        found = self._by_row(X, lambda rows: components.log_likelihood(robust.fill(rows), noise))
        return float(found.mean())

    def decision_function(self, X: Any) -> Floats:
        """The cut-off less the robust distance: negative for an outlier.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, n_features_in_)
            Rows, new or not. NaN is a missing cell.

        Returns
        -------
        array of shape (rows,)

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> model = rp.RobustPCA().fit(np.random.default_rng(0).normal(size=(100, 3)))
        >>> np.sign(model.decision_function([[0, 0, 0], [0, 20, 0]]))
        array([ 1., -1.])
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """Flag the rows that lie past the cut-off.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, n_features_in_)
            Rows, new or not. NaN is a missing cell.

        Returns
        -------
        array of shape (rows,)
            1 for a row that fits, and -1 for an outlier.

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> model = rp.RobustPCA().fit(np.random.default_rng(0).normal(size=(100, 3)))
        >>> model.predict([[0, 0, 0], [0, 20, 0]])
        array([ 1, -1])
        """
        return 1 - 2 * (self.decision_function(X) < 0)

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """Fit, and flag the outliers among the same rows.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, columns)
            NaN is a missing cell. It is never changed.
        y : ignored

        Returns
        -------
        array of shape (rows,)
            1 for a row that fits, and -1 for an outlier.

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> X = np.random.default_rng(0).normal(size=(100, 3))
        >>> X[1] += 20
        >>> rp.RobustPCA().fit_predict(X)[:3]
        array([ 1, -1,  1])
        """
        return np.where(self.fit(X).outliers_, -1, 1)

    def diagnose(self, X: Any) -> pd.DataFrame:
        """Say how far out each row lies, and why.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, n_features_in_)
            Rows, new or not. NaN is a missing cell.

        Returns
        -------
        DataFrame
            With X's index. `classical_distance`, `robust_distance`, `score_distance` and
            `orthogonal_distance`; the flag `outlier`; `blame`, up to five columns, worst first;
            `p_value`, the chance that a clean row lies this far out; and `group`, which is 0 or
            the number of a separate cluster of outliers, from 1 for the largest. The first two
            distances are Mahalanobis's, from the fit to all rows and to the clean ones. The others
            are within the kept components, in their deviations, and away from them.

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> model = rp.RobustPCA().fit(np.random.default_rng(0).normal(size=(100, 3)))
        >>> model.diagnose([[0, 0, 0], [0, 20, 0]])[["outlier", "blame"]]
           outlier blame
        0    False    ()
        1     True  (1,)
        """
        X = as_pandas(X)
        check_is_fitted(self)
        robust, classical, components = self._robust, self._classical, self._components

        def judge(rows: Floats) -> tuple[list[Floats], list[tuple[int, ...]], list[Array]]:
            distances = robust.distances(rows)
            along, away = components.distances(robust.fill(rows))
            p_values = robust.p_values(rows, distances)
            found = np.column_stack([classical.distances(rows), distances, along, away, p_values])
            outlying = rows[distances > robust.cutoff]
            return [found], robust.blame(outlying), [robust.group(outlying)]

        with limit_threads(self.n_jobs), naming_columns(X):
            distances, blamed, groups = totals(self._new_table(X), self._guarded(judge))
        labelled = isinstance(X, pd.DataFrame)
        report = pd.DataFrame(
            np.concatenate(distances),
            X.index if labelled else None,
            [*(f"{kind}_distance" for kind in ("classical", "robust", "score", "orthogonal")), "p"],
        )
        report["outlier"] = flagged = report["robust_distance"].to_numpy() > robust.cutoff
        known = getattr(self, "feature_names_in_", range(self.n_features_in_))
        labels = list(X.columns if labelled else known)
        reasons = (tuple(labels[at] for at in columns) for columns in blamed)
        blame = (next(reasons) if flag else () for flag in flagged)
        report["blame"] = np.fromiter(blame, object, len(flagged))
        report["p_value"] = report.pop("p")
        report["group"] = 0
        report.loc[flagged, "group"] = np.concatenate(groups)
        return report

    @property
    def offset_(self) -> float:
        """What `decision_function` subtracts from `score_samples`."""
        return -self.distance_cutoff_

    @property
    def score_spread_(self) -> Floats:
        """The standard deviation along each component. It is never zero, so it can divide."""
        return self._components.spreads

    @property
    def n_samples_(self) -> int:
        """The number of training rows, outliers included."""
        return len(self.support_)

    @property
    def singular_values_(self) -> Floats:
        """Those of the centred rows in `support_`, with the variances' allowance for trimming."""
        return np.sqrt(self.explained_variance_) * np.sqrt(self.support_.sum() - 1)

    @property
    def noise_variance_(self) -> float:
        """The mean variance of the components that are left out; 0 if there are none."""
        left = min(self.n_samples_, self.n_features_in_) - self.n_components_
        share = self.explained_variance_ratio_.sum()
        if not (left and 0 < share < 1):
            return 0.0
        return float(self.explained_variance_.sum() * (1 / share - 1) / left)

    @property
    def _score_unit(self) -> Floats | float:
        return self.score_spread_ if self.whiten else 1.0

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        call = super().__repr__(N_CHAR_MAX)
        if not hasattr(self, "outliers_"):
            return call
        return (
            f"{call} <{self.n_components_} of {self.n_features_in_} components, "
            f"{self.explained_variance_ratio_.sum():.1%} of the variance; "
            f"{self.outliers_.sum()} of {len(self.outliers_)} rows flagged>"
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.method == "auto"
        return tags

    def _new_table(self, X: Any) -> Blocks:
        matrix = as_matrix(X)
        table = open_blocks(matrix)
        match_columns(self, X, matrix, reset=False)
        return table

    def _guarded(self, work: Callable[[Floats], Any]) -> Callable[[Floats], Any]:
        method = self.method
        return work if method == "auto" else lambda rows: work(complete(rows, method))

    def _by_row(
        self, X: Any, work: Callable[[Floats], Floats], width: int | None = None, gaps: bool = False
    ) -> Floats:
        """`work`'s result for every row, lazy for a Dask array. `gaps` lets any method take NaN."""
        table: Any = self._new_table(X)
        guarded = work if gaps else self._guarded(work)
        if is_dask(X):
            return table.lazy_rows(lambda rows: (guarded(rows),), [(width, float)])[0]
        with limit_threads(self.n_jobs), naming_columns(X):
            return by_row(table, guarded)

    def _state(self) -> dict[str, Any]:
        return {
            **super()._state(),
            **robust_pca_fields.fields_of(self._robust, "robust"),
            **robust_pca_fields.fields_of(self._classical, "classical"),
            "score_spreads": self._components.spreads,
        }

    def _migrate(self, state: dict[str, Any]) -> None:
        state["column_spread_"] = state["robust.column_unit"]
        for prefix in ("robust", "classical"):
            robust_pca_fields.migrate(state, prefix, self.level)

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._robust = robust_pca_fields.detector_from(state, "robust", self.n_features_in_)
        self._classical = robust_pca_fields.detector_from(state, "classical", self.n_features_in_)
        spreads = state["score_spreads"]
        self._components = Components(self.mean_, self.scale_, self.components_, spreads)
