"""The robust factor model, and the fit of rows under it.

    x[i, j] = mean[j] + scores[i] · loadings[j] + noise[i, j], or a gross error

The scores are standard normal and the noise of column j has deviation noise[j]. The variance of
both is multiplied by the row's scale, which has a heavy-tailed prior: a clean row is Student-t. A
cell is judged by its prediction from the clean cells of the rest of its row.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from robustpca.base.threads import parallel_map, spans
from robustpca.base.types import Flags, Floats, Indices
from robustpca.cells.noisy import descent, tuning
from robustpca.cells.noisy.kernels import (
    Cuts,
    RowFits,
    Whitened,
    fit_rows,
    sum_clean,
    sum_stepped,
    trim,
    workspace,
)
from robustpca.stats.linalg import reciprocal, row_squares, standardized
from robustpca.stats.robust import median, quantile

USUAL_CUTS = Cuts(tuning.LEAST_CUT, tuning.CUT_SLOPE, tuning.NORMAL_CUT, tuning.FREEDOM[1])


@dataclass(frozen=True)
class FactorModel:
    mean: Floats  # NaN for a column with no values
    loadings: Floats  # (columns, factors)
    noise: Floats  # 0 for a constant column, which has no say in a row's fit
    step: Floats  # each column's rounding
    cuts: Cuts = USUAL_CUTS
    outlying_scale: float = np.inf

    @property
    def factors(self) -> int:
        return self.loadings.shape[1]

    def at(self, columns: Indices) -> "FactorModel":
        names = "mean", "loadings", "noise", "step"
        return replace(self, **{name: getattr(self, name)[columns] for name in names})

    def fit_rows(self, X: Floats) -> RowFits:
        """Each row's fit, on its own."""
        scores, trust = self._start(X)
        rows = self._run(X, scores, trust, np.empty(X.shape, bool), tuning.ROW_STEPS, 0)
        # Several errors in a short row can pass for large scores. Try it without its far cells.
        lost = np.flatnonzero(row_squares(rows.scores) > 2 * self.factors + tuning.NORMAL_CUT)
        if len(lost) and not self.is_long:
            near = self._in_noise_units(X[lost]) ** 2 * self._whitened.noise_share < 9
            self.retry(X, rows, lost, near)
        for start in () if self.is_long else _random_starts(X.shape[1]):
            if not len(lost := np.flatnonzero(self.outlying(rows))):
                break
            self.retry(X, rows, lost, start & ~np.isnan(X[lost]) & (self.noise > 0))
        return rows

    @property
    def _descends(self) -> bool:
        return descent.suits(self.factors, int(np.count_nonzero(self.noise)))

    @property
    def is_long(self) -> bool:
        """Do rows have so many cells that a good start is found for each?"""
        return self._descends or bool(self._pilot)

    def _start(self, X: Floats) -> tuple[Floats, Floats]:
        """The rows' first scores, and the precision of each column's predictions from those."""
        if self._descends:
            scores = descent.descend(self._in_noise_units(X), self._whitened.loadings, self.solver)
            return scores, np.full(len(self.noise), 10 / self.cuts.most)
        if self._pilot:
            columns, smaller, trust = self._pilot
            return smaller.fit_rows(X[:, columns]).scores, trust
        return np.zeros((len(X), self.factors)), self._whitened.noise_share

    def clean_residuals(self, X: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """What a refit of the columns needs: the rows' scores and weights, the residuals of their
        clean cells, and each column's sums of weights, squares and degrees of freedom."""
        sums, model = np.zeros((3, X.shape[1])), self._whitened
        if len(model.heavy) or not self.is_long:
            rows = self.fit_rows(X)
            weights = (~self.outlying(rows) & (rows.kept > 0) & ~is_dark(X)) / rows.scale
            sum_clean(rows.residuals, rows.leverage, rows.clean, weights, sums)
            return rows.scores, weights, rows.residuals, sums
        # No cell has much say in its row, so the rows can share one step from their start.
        scores, trust = self._start(X)
        residuals, (scale, shares) = scores @ model.loadings, np.empty((2, len(X)))
        trim(
            np.require(X, np.float64, ["C", "W"]), model, self.cuts, trust, residuals, scale, shares
        )
        step = residuals @ self.solver / np.maximum(shares, 0.5)[:, None]
        weights = ((scale < self.outlying_scale) & (shares > 0) & ~is_dark(X)) / scale
        sum_stepped(residuals, step @ model.loadings, model.leverage, weights, shares, sums)
        return scores + step, weights, residuals, sums

    @cached_property
    def solver(self) -> Floats:
        """Takes a complete row, centred and in units of the noise, to its scores."""
        model = self._whitened
        return model.by_column @ np.linalg.inv(model.gram + np.eye(self.factors))

    def refit_rows(self, X: Floats, start: Flags, steps: int) -> RowFits:
        """Some steps from the cells that are clean at the `start`. Also gives the `products`."""
        scores = np.empty((len(X), self.factors))
        triangle = (self.factors + 1) * (self.factors + 2) // 2
        return self._run(X, scores, np.empty(0), start.copy(), steps, triangle)

    def retry(self, X: Floats, rows: RowFits, which: Indices, start: Flags) -> None:
        """Fit some rows again from another start, and keep the likelier fit of each."""
        again = self.refit_rows(X[which], start, tuning.ROW_STEPS)
        better = self._cost(again) < self._cost(rows.at(which))
        for field, values in zip(rows, again, strict=True):
            if field is not rows.products:
                field[which[better]] = values[better]

    def _run(
        self, X: Floats, scores: Floats, trust: Floats, clean: Flags, steps: int, triangle: int
    ) -> RowFits:
        X, model = np.require(X, np.float64, ["C", "W"]), self._whitened
        (count, width), rank = X.shape, self.factors
        scale, squares, spare, kept, seen = np.empty((5, count))
        residuals, leverage = np.empty((2, *X.shape))
        products = np.empty((count, triangle))
        found = RowFits(
            scores, products, scale, squares, spare, kept, seen, clean, residuals, leverage
        )

        def run(rows: slice) -> None:
            fit_rows(
                X[rows], model, self.cuts, steps, trust, found.at(rows), workspace(rank, width)
            )

        parallel_map(
            run, spans(count, max(2**19 // (width * (rank + 4) + rank**2 * 8), -(-count // 8)))
        )
        return found

    def __getstate__(self) -> dict[str, Any]:
        """Without the layouts: they are large, and would come back read-only from a worker."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @cached_property
    def _pilot(self) -> "tuple[Indices, FactorModel, Floats] | None":
        """Of many columns, some that give a good start; their model; its predictions' precision."""
        size, model = max(128, 8 * self.factors), self._whitened
        if np.count_nonzero(self.noise) < 3 * size or not self.factors:
            return None
        waits = np.random.default_rng(0).exponential(size=len(self.noise))
        columns = np.sort(np.argsort(waits / (model.leverage + 1e-300))[:size])
        smaller = self.at(columns)
        values, turn = np.linalg.eigh(smaller._whitened.gram)
        doubt = row_squares(model.by_column @ (turn / np.sqrt(values.clip(0) + 1)))
        return columns, smaller, 10 / self.cuts.most / (1 + doubt)

    @property
    def variance_in_a_whole_row(self) -> Floats:
        """Of each cell's prediction from all the others, in variances of its noise."""
        return 1 / np.maximum(1 - self._whitened.leverage, 1e-12)

    def predict(self, scores: Floats) -> Floats:
        return self.mean + scores @ self.loadings.T

    def outlying(self, rows: RowFits) -> Flags:
        """The rows that are wrong as a whole: far noisier than any other, or mostly errors."""
        noisy = rows.squares > self.outlying_scale * (rows.spare + 2)
        # A star among pixels magnifies the loadings' own error, but lies far nearer to their span.
        noisy &= rows.squares * self.factors >= tuning.BRIGHT * rows.spare * row_squares(
            rows.scores
        )
        return noisy | ((2 * rows.kept < rows.seen) & (rows.seen > 2))

    def lost(self, rows: RowFits) -> Flags:
        """The outlying rows whose clean cells are too few, or too loose, to fix their scores."""
        fixed = (rows.spare > self.factors + 4) & (rows.squares < 1.5 * rows.spare)
        return self.outlying(rows) & ~fixed

    def fall_back(self, X: Floats, rows: RowFits, lost: Flags) -> tuple[Floats, Flags]:
        """The lost rows' scores, drawn towards the mean, and their cells within any noise."""
        model, Z = self._whitened, self._in_noise_units(X[lost])
        scales = np.fmax(2 * median(rows.residuals[lost] ** 2, 1), 1)
        near = np.where(Z**2 * model.noise_share < tuning.NORMAL_CUT, Z, 0)
        values, turn = np.linalg.eigh(model.gram)
        scores = (near @ model.by_column @ turn / (values.clip(0) + scales[:, None])) @ turn.T
        limit = self.cuts.most * np.minimum(scales, self.outlying_scale)
        return scores, (Z - scores @ model.loadings) ** 2 <= limit[:, None]

    def _in_noise_units(self, X: Floats) -> Floats:
        return standardized(X, self.mean, np.where(self.noise > 0, self.noise, np.nan))

    def _cost(self, rows: RowFits) -> Floats:
        """Minus twice each row's log-likelihood, roughly, with a fixed price for an error."""
        kept, freedom = rows.kept, self.cuts.freedom
        distances = rows.squares + row_squares(rows.scores)
        return (freedom + kept) * np.log1p(distances / freedom) - kept * self.cuts.most

    @cached_property
    def _whitened(self) -> Whitened:
        weights = reciprocal(self.noise)
        loadings = np.ascontiguousarray(self.loadings * weights[:, None])
        gram = loadings.T @ loadings
        values, turn = np.linalg.eigh(gram)
        root = turn / np.sqrt(values.clip(0) + 1)
        leverage = row_squares(loadings @ root)
        heavy = np.flatnonzero(leverage > tuning.HEAVY_LEVERAGE)
        return Whitened(
            np.array(self.mean, np.float64),
            np.where(weights > 0, weights, np.nan),
            self.step * weights / 2,
            1 / (1 + row_squares(loadings)),
            np.array(loadings.T, order="C"),
            loadings,
            gram,
            1 / row_squares(root),
            leverage,
            heavy,
            np.array(loadings[heavy].T, order="C"),
            float(2 * tuning.HEAVY_LEVERAGE / np.delete(leverage, heavy).max(initial=1e-9)),
        )


@cache
def _random_starts(width: int) -> Flags:
    """Subsets of a row's cells, as in RANSAC. They are the same for every row."""
    return np.random.default_rng(0).random((tuning.RESTARTS, width)) < 0.6


def prediction_variance(rows: RowFits) -> Floats:
    """Of each cell's distance from its prediction by the rest of its row, in those of its noise."""
    return np.where(rows.clean, 1 / np.maximum(1 - rows.leverage, 1e-12), 1 + rows.leverage)


def surprises(rows: RowFits) -> Floats:
    """Each cell's squared distance from its prediction, in variances of that prediction."""
    variance = np.maximum(1 + rows.leverage * (1.0 - 2.0 * rows.clean), 1e-12)
    return rows.residuals**2 / (variance * rows.scale[:, None])


def regress(
    Y: Floats, design: Floats, least: Floats, scales: Floats
) -> tuple[Floats, Floats, Flags]:
    """Robust regression of each row of Y, whose values are about 1, on the columns of `design`.

    Row i has noise of at least about `least[i]`, whose variance `scales` multiplies entry by entry.
    Returns the coefficients, each row's noise, and its clean entries.
    """
    nothing, usual = np.zeros(len(design)), median(least) if len(least) else 1.0
    cuts = Cuts(tuning.USUAL_CUT, 0.0, tuning.USUAL_CUT, 1.0)
    model = FactorModel(nothing, design / usual, np.sqrt(scales), nothing, cuts)
    relative = Y / least[:, None]
    if descent.suits(*design.shape[::-1]):
        rows = model.fit_rows(relative)
    else:
        rows = model.refit_rows(relative, np.abs(Y) < 2.5, tuning.ROW_STEPS)
    # A lasting offset can hold the fit halfway.
    sizes = np.abs(rows.residuals - median(rows.residuals, 1)[:, None])
    noisy = np.flatnonzero(rows.scale > 4 * (quantile(rows.scale, 0.25) if len(Y) > 64 else 1))
    model.retry(relative, rows, noisy, (sizes <= quantile(sizes, 0.55, 1)[:, None])[noisy])
    noise = np.sqrt((rows.squares + 1) / (rows.spare + 1))
    return rows.scores * (least / usual)[:, None], noise * least, rows.clean


def is_dark(X: Floats) -> Flags:
    """Which rows hold nothing but zeros."""
    dark: Flags = np.count_nonzero(np.abs(X[:, :8]) > 0, axis=1) == 0
    dark[dark] = ~(np.abs(X[dark]) > 0).any(axis=1) & (np.count_nonzero(X[dark] == 0, axis=1) > 2)
    return dark
