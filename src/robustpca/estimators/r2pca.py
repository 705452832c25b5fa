"""PCA of a matrix in which some cells are wrong."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from robustpca.api.decomposition import Decomposition
from robustpca.api.destinations import destination_for
from robustpca.api.sources import is_dask, labels_of, naming_cells, open_blocks
from robustpca.api.splitting import assemble, check_request, empty_lines, namer_for, warn_of
from robustpca.api.times import times_of
from robustpca.base.containers import as_pandas
from robustpca.base.seeds import seed_from
from robustpca.base.threads import limit_threads
from robustpca.base.types import Floats
from robustpca.cells.exact.factors import principal_axes
from robustpca.cells.models import ConsensusModel, Model, Parts
from robustpca.cells.passes import split_rows
from robustpca.cells.solve import Solution, solve
from robustpca.cells.tuning import ROUNDING_32
from robustpca.cells.verdict import disagreement, doubt, verdict_of
from robustpca.estimators import r2pca_fields
from robustpca.estimators.checking import as_matrix, match_columns, match_components
from robustpca.estimators.saving import Saveable


class R2PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Saveable):
    """Principal components that bad and missing cells don't move, by random consensus.

    The data is not centred: a mean, if there is one, is a part of the components.

    Parameters
    ----------
    n_components : int or None
        The rank; None finds it from the data.
    noise : float or None
        The standard deviation of the small noise; None finds it from the data.
    random_state : int, generator or None
    n_jobs : int or None
        The most threads to use; None takes every core.

    Attributes
    ----------
    components_, n_components_
        Orthonormal rows, the strongest first, and their number.
    singular_values_
        Those of the low-rank part.
    noise_, column_noise_
        The noise of the typical column, and of each. 0 for an exact fit.
    verdict_, cause_
        "exact", "noisy" or "unreliable", and the reason for the last.

    Examples
    --------
    >>> import numpy as np, robustpca as rp
    >>> X = np.outer(np.arange(11.0, 31), np.arange(11, 26))
    >>> X[2, 3] += 500
    >>> rp.R2PCA().fit(X)
    R2PCA() <rank 1 in 15 columns, exact>
    """

    _required = (*Saveable._required, "singular_values_", "noise_", "verdict_", "cause_")

    def __init__(
        self,
        n_components: int | None = None,
        noise: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.noise = noise
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components. A memory map, or a Zarr, HDF5 or Dask array, is read in blocks.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, columns)
            NaN is a missing cell. It is never changed.
        y : ignored

        Returns
        -------
        R2PCA
            This estimator, fitted.

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> X = np.outer(np.arange(11.0, 31), np.arange(11, 26))
        >>> X[2, 3] += 500
        >>> rp.R2PCA().fit(X).components_.shape
        (1, 15)
        """
        X = as_pandas(X)
        matrix = as_matrix(X)
        blocks, labels = open_blocks(matrix), labels_of(X)
        rank, noise = self.n_components, self.noise
        check_request(blocks.shape, rank, noise, "n_components")
        rng = np.random.default_rng(seed_from(self.random_state))
        with limit_threads(self.n_jobs), naming_cells(labels):
            model, tally = solution = solve(blocks, rank, noise, rng)
            sentences, cause = (
                empty_lines(X, solution.model.seen, solution.tally),
                doubt(model, tally, namer_for(X), rank is not None),
            )
            axes, values = principal_axes(model.basis, tally.score_gram, rank or 0)
        match_columns(self, X, matrix, reset=True)
        self._model = model
        self.components_, self.singular_values_ = axes.astype(blocks.dtype), values
        self.n_components_ = len(axes)
        self.noise_, self.column_noise_ = model.noise, model.column_noise
        self.verdict_, self.cause_ = verdict_of(model, cause), cause
        warn_of(sentences, cause)
        return self

    def transform(self, X: Any) -> Floats:
        """Each row's scores, from its clean cells alone; NaN for a row with no values.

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
        >>> X = np.outer(np.arange(11.0, 31), np.arange(11, 26))
        >>> model, spoilt = rp.R2PCA().fit(X), X.copy()
        >>> spoilt[2, 3] += 500
        >>> np.allclose(model.transform(spoilt), model.transform(X))
        True
        """
        X = as_pandas(X)
        blocks, model = self._open(X)
        dtype = blocks.dtype

        def scores_of(strip: Floats) -> Floats:
            scores = model.split(strip, Parts.empty(strip.shape, strip.dtype)).scores @ turn
            scores[np.isnan(strip).all(axis=1)] = np.nan
            return scores.astype(dtype)

        with limit_threads(self.n_jobs), naming_cells(labels_of(X)):
            turn = (self.components_ @ model.basis).T
            if is_dask(X):
                kinds = [(self.n_components_, dtype)]
                return blocks.lazy_rows(lambda strip: (scores_of(strip),), kinds)[0]
            return np.concatenate(blocks.map_rows(lambda strip, _: scores_of(strip)))

    def inverse_transform(self, X: Any) -> Floats:
        """The low-rank rows that have these scores.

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
        >>> X = np.outer(np.arange(11.0, 31), np.arange(11, 26))
        >>> X[2, 3] += 500
        >>> model = rp.R2PCA().fit(X)
        >>> model.inverse_transform(model.transform(X))[2, 2:5].round(6)
        array([169., 182., 195.])
        """
        check_is_fitted(self)
        if not is_dask(X):
            X = check_array(X, ensure_all_finite="allow-nan", ensure_min_features=0)
        match_components(X, self.n_components_)
        with limit_threads(self.n_jobs):
            return X @ np.where(self._model.seen, self.components_, np.nan)

    def decompose(self, X: Any) -> Decomposition:
        """Split rows, new or not, with the fitted components and noise.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, n_features_in_)
            Rows, new or not. NaN is a missing cell.

        Returns
        -------
        Decomposition
            As from `robustpca.decompose`: `repaired`, `low_rank`, `sparse`, `outliers` and more.

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> X = np.outer(np.arange(11.0, 31), np.arange(11, 26))
        >>> new = 7.0 * np.arange(11, 26)[None]
        >>> new[0, 4] += 900
        >>> rp.R2PCA().fit(X).decompose(new).anomalies().round()
           row  column   value  expected  score
        0    0       4  1005.0     105.0  900.0
        """
        X = as_pandas(X)
        blocks, model = self._open(X)
        destination = destination_for(X, blocks)
        with limit_threads(self.n_jobs), naming_cells(labels_of(X)):
            solution = Solution(model, split_rows(blocks, model, destination.output))
        cause = self.cause_ or disagreement(*solution, namer_for(X))
        warn_of(empty_lines(X, solution.model.seen, solution.tally), cause)
        fields = destination.fields(model) | {"_times": times_of(X, blocks.shape[0])}
        return assemble(X, solution, cause, self.n_components_, fields)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        call = super().__repr__(N_CHAR_MAX)
        if not hasattr(self, "verdict_"):
            return call
        noise = f", noise {self.noise_:.3g}" if self.noise_ else ""
        size = f"rank {self.n_components_} in {self.n_features_in_} columns"
        return f"{call} <{size}, {self.verdict_}{noise}>"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _open(self, X: Any) -> tuple[Any, Model]:
        check_is_fitted(self)
        matrix = as_matrix(X)
        blocks, model = open_blocks(matrix), self._model
        match_columns(self, X, matrix, reset=False)
        if blocks.dtype == np.float32 and isinstance(model, ConsensusModel):
            model = replace(model, assumed=replace(model.assumed, rounding=ROUNDING_32))
        return blocks, model

    def _state(self) -> dict[str, Any]:
        return super()._state() | r2pca_fields.fields_of(self._model)

    def _migrate(self, state: dict[str, Any]) -> None:
        r2pca_fields.migrate(state, state["n_features_in_"])

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._model = r2pca_fields.model_from(state, self.n_features_in_)
