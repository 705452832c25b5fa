"""Fit the factor model to a matrix in memory: add components while the residuals show any."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from numpy.random import Generator

from robustpca.base.types import Flags, Floats, Indices
from robustpca.cells.exact.clipped import ClippedFit
from robustpca.cells.exact.factors import Factors, singular_form
from robustpca.cells.exact.regression import Assumptions
from robustpca.cells.noisy import tuning
from robustpca.cells.noisy.kernels import Cuts, RowFits
from robustpca.cells.noisy.model import FactorModel, regress, surprises
from robustpca.cells.noisy.noise import (
    calibrated,
    column_noise,
    common_noise,
    least_noise,
    some_rows,
    spare_shares,
)
from robustpca.stats.columns import Columns
from robustpca.stats.linalg import identifiable_rank, row_squares, top_singular
from robustpca.stats.robust import MAD_TO_SD, median, quantile, spread


@dataclass
class FactorFit:
    """A model of standardized columns Z, on its way to the likeliest one."""

    Z: Floats
    columns: Columns
    model: FactorModel
    rows: RowFits
    given_noise: float | None = None  # in the data's units
    rank: int | None = None  # if given; the mean counts as a component

    @classmethod
    def of(
        cls, X: Floats, columns: Columns, rank: int | None, noise: float | None, rng: Generator
    ) -> "FactorFit":
        """Fit X, in which no column is constant."""
        Z, width = columns.standardize(X), X.shape[1]
        # Errors in a fifth of the cells widen the units, and can hide every component. But a
        # narrower start cuts off the tails of real columns, so it comes second.
        for start in (np.ones(width), np.clip(quantile(np.abs(Z), 0.6, 0), 0.2, 1)):
            step = columns.relative_grain
            model = FactorModel(np.zeros(width), np.empty((width, 0)), start, step)
            rows = model.refit_rows(Z, model.fit_rows(Z).clean, 0)
            fit = cls(Z, columns, model, rows, noise or None, rank)
            fit._grow(rng)
            if fit.model.factors:
                break
        return fit._annealed(rng) if fit.model.factors and not noise else fit

    def _annealed(self, rng: Generator) -> "FactorFit":
        """Errors in a quarter of the cells can pass for noise with long tails. Try without them."""
        sizes = surprises(rows := self.rows.at(some_rows(self.rows)))[rows.clean]
        peaked = quantile(sizes, 0.35) < tuning.PEAKED**2 * quantile(sizes, 0.85)
        # A fit can pass through most cells of a row or a column that has few, at any noise.
        ample = rows.clean.mean() * min(self.Z.shape) > 4 * (self.model.factors + 1)
        if not (peaked and ample and median(self.model.noise) > tuning.LOUD):
            return self
        trial = replace(self)
        narrow = Cuts(tuning.LEAST_CUT, 0.0, tuning.LEAST_CUT, tuning.FREEDOM[1])
        for _ in range(tuning.MOST_STAGES):
            before = trial.model.noise
            inner = quantile(np.abs(trial.rows.residuals), 0.35, 0).clip(0.01, 1)
            noise = np.fmax(before * inner, least_noise(trial.model.step))
            trial.model = replace(trial.model, noise=noise, cuts=narrow)
            trial.rows = trial.model.refit_rows(self.Z, trial.rows.clean, 3)
            trial._round()
            if median(trial.model.noise / before) > 0.5:
                break
        if median(trial.model.noise / self.model.noise) > tuning.ANNEALED:
            return self
        trial.settle()
        trial._mend_columns()
        trial._grow(rng)
        return trial

    def _grow(self, rng: Generator) -> None:
        """Add the components that stand clear of the noise, a few at a time, and settle."""
        height, width = self.Z.shape
        most = max(min(identifiable_rank((height, width)), height // 2), 1)
        most = most if self.rank is None else min(self.rank, width - 1, height - 1)
        # A few alike rows of codes or of other units must not get a component of their own.
        tame = self.rows.scale < tuning.MOST_CUT
        for _ in range(tuning.MOST_STAGES):
            before = self.model
            # What is left at the level of rounding is a pattern of the rounding.
            rounded = before.factors and median(before.noise / least_noise(before.step)) < 1.15
            if before.factors >= most or rounded:
                break
            if not (clearance := self._add(most - before.factors, tame, rng)):
                break
            if clearance > tuning.WARM_CLEARANCE or self.model.factors >= tuning.HIGH_RANK:
                self._warm_up()
            self.settle()
            sharper = quantile(self.model.noise / before.noise, 0.25) < tuning.SETTLED
            if sharper and self.given_noise is None:
                self._mend_columns()
            if self.model.factors <= before.factors:
                break
        # At a high rank a last round costs much, and the warm start has left it nothing to gain.
        if self.model.factors < tuning.HIGH_RANK:
            self.settle(refit=False)

    def _warm_up(self) -> None:
        """Take a large matrix's new components most of the way, by steps that cost far less."""
        model, rank, height = self.model, self.model.factors, len(self.Z)
        small = self.Z.size < tuning.MANY_CELLS or min(self.Z.shape) < tuning.CELLS_A_SCORE * rank
        if small or self.given_noise:
            return
        known = np.where(self.rows.clean, self.Z - model.mean, 0) / model.noise
        design = np.column_stack([known @ model.solver, np.ones(height)])
        start = Factors(design, np.column_stack([model.loadings, model.mean]))
        rough = ClippedFit(self.Z, start, Assumptions())
        rough.run()
        sizes = rough.distances()
        noise = MAD_TO_SD * median(sizes, 0) / np.sqrt(1 - rough.parameter_share)
        noise = np.fmax(noise, least_noise(model.step))
        center = rough.scores.mean(axis=0)
        _, strengths, axes = singular_form(Factors(rough.scores - center, rough.basis))
        loadings = (axes * strengths)[:, :rank] / height**0.5
        self.model = replace(model, mean=rough.basis @ center, loadings=loadings, noise=noise)
        row_noise = np.fmax(MAD_TO_SD * median(sizes / noise, 1), 1)
        self.rows.clean[:] = sizes < tuning.USUAL_CUT**0.5 * noise * row_noise[:, None]

    def settle(self, refit: bool = True) -> None:
        """Rounds of EM, until the noise stops falling. With `refit`, the model has changed."""
        if refit:
            self.rows = self.model.refit_rows(self.Z, self.rows.clean, 1)
        for _ in range(tuning.MOST_ROUNDS):
            before = self.model.noise
            self._round()
            if np.log(self.model.noise / before).mean() > np.log(tuning.SETTLED):
                break

    def _round(self) -> None:
        self._maximize()
        self.rows = self.model.refit_rows(self.Z, self.rows.clean, 1)

    def _add(self, most: int, tame: Flags, rng: Generator) -> float:
        """Returns how many times the weakest new component passes the noise; 0 if none does."""
        model, rows = self.model, self.rows
        height, width = self.Z.shape
        residuals = np.where(rows.clean & tame[:, None], rows.residuals, 0)
        # Each line gets the size that pure noise would leave it, unless it is far below that.
        scores = np.linalg.qr(self.design() * (tame / np.sqrt(rows.scale))[:, None]).Q
        free = max(int(tame.sum()) - model.factors - 1, 1)
        shares = spare_shares(rows).sum(axis=0) / np.maximum(rows.clean.sum(axis=0), 1)
        residuals /= np.sqrt(rows.scale)[:, None]
        wanted = (1 - row_squares(scores)).clip(0) * shares.sum()
        if height < width:
            residuals *= _stretch(row_squares(residuals), wanted)[:, None]
        residuals -= scores @ (scores.T @ residuals)
        residuals *= _stretch(row_squares(residuals.T), free * shares)
        count = (
            most if self.rank is not None else min(most, tuning.MODEST_RANK + model.factors // 2)
        )
        _, values, right = top_singular(residuals, count, rng)
        edge = np.sqrt(free) + np.sqrt(width - model.factors)
        modest = model.factors + np.arange(len(values)) < tuning.MODEST_RANK
        new = values > np.where(modest, edge + tuning.EDGE_MARGIN, tuning.CLEAR_EDGES * edge)
        if self.rank is not None and (not new.any() or self.rank >= tuning.HIGH_RANK):
            new[:] = True
        strengths = np.maximum(values[new] ** 2 / free - 1, 0.1) / rows.clean.mean().clip(0.01)
        loadings = right[:, new] * np.sqrt(strengths) * model.noise[:, None]
        self.model = replace(model, loadings=np.hstack([model.loadings, loadings]))
        return float(values[new][-1] / edge) if new.any() else 0.0

    @cached_property
    def _filled(self) -> Floats:
        return np.nan_to_num(self.Z)

    def design(self) -> Floats:
        return np.column_stack([self.rows.scores, np.ones(len(self.Z))])

    def _mend_columns(self) -> None:
        """A column that has taken errors for noise hides them, so fit the noisiest afresh."""
        model = self.model
        quiet = common_noise(model.noise, self.columns.unit, 0.25)
        suspects = np.flatnonzero(model.noise > 1.5 * quiet)
        found, noise, clean = regress(
            self.Z[:, suspects].T, self.design(), quiet[suspects], self.rows.scale
        )
        # A column of two modes is no fault, unless the others follow it within one of them.
        Z = self.Z[:, suspects].T
        few = clean.sum(axis=1) > 0.85 * np.count_nonzero(Z == Z, axis=1)
        followed = noise < 0.5 * spread(np.where(clean, Z, np.nan), 1)
        better = (noise < 0.6 * model.noise[suspects]) & (few | followed)
        columns = suspects[better]
        model.loadings[columns], model.mean[columns] = found[better, :-1], found[better, -1]
        model.noise[columns] = np.maximum(noise[better], least_noise(model.step[columns]))
        if len(columns):
            self.model = replace(model)
            self.settle()

    def _maximize(self) -> None:
        """Regress each column on the scores, then estimate its noise."""
        model, rows, rank = self.model, self.rows, self.model.factors
        height, width = self.Z.shape
        outlying = model.outlying(rows)
        say = (~outlying | (outlying.mean() > 0.5)) / rows.scale
        weights = rows.clean * say[:, None]
        design = self.design()
        square = _places_in_triangle(rank + 1)
        grams = (weights.T @ rows.products).take(square, axis=1)
        # A normal prior on each component's loadings, as wide as they are: weak ones fade away.
        widths = np.append(np.mean(model.loadings**2, axis=0), 100)
        if self.rank is not None:
            widths = np.maximum(widths, np.mean(model.noise**2) / np.sqrt(height))
        grams[:, range(rank + 1), range(rank + 1)] += model.noise[:, None] ** 2 / widths
        fitted = np.linalg.solve(grams, ((weights * self._filled).T @ design)[..., None])[..., 0]
        # Make the scores standard again. Plain EM gets there only slowly (Liu, Rubin and Wu 1998).
        moments = (say @ rows.products)[square] / say.sum()
        center = moments[rank, :rank]
        variances, turn = np.linalg.eigh(moments[:rank, :rank] - np.outer(center, center))
        mean = fitted[:, rank] + fitted[:, :rank] @ center
        loadings = fitted[:, :rank] @ turn * np.sqrt(variances.clip(1e-12))
        some = some_rows(rows)
        sizes = surprises(rows.at(some))
        if self.given_noise:
            # By halves: at the true noise, a fit that is still rough would have no clean cell.
            noise = np.maximum(self.given_noise / self.columns.unit, model.noise / 2)
        else:
            squares = ((self._filled - design @ fitted.T) * rows.clean) ** 2
            noise = column_noise(model, rows, squares, sizes, self.columns.unit)
        model = replace(model, mean=mean, loadings=loadings, noise=noise)
        if self.rank is not None:
            model = _truncated(model, self.rank, -self.columns.center / self.columns.unit)
        _, strengths, turn = np.linalg.svd(np.linalg.qr(model.loadings / noise[:, None], "r"))
        alive = strengths**2 > (0.2 * np.sqrt(width / height) if self.rank is None else -1)
        model = replace(model, loadings=model.loadings @ turn[alive].T)
        sizes = sizes[say[some] > 0]  # Rows of junk say nothing of the noise's tails.
        self.model = calibrated(model, rows.at(some), self.Z[some], sizes, self.given_noise is None)


@cache
def _places_in_triangle(size: int) -> Indices:
    """Where each entry of a symmetric matrix lies in its packed lower triangle."""
    larger, smaller = np.maximum(*np.indices((size, size))), np.minimum(*np.indices((size, size)))
    return larger * (larger + 1) // 2 + smaller


def _stretch(squares: Floats, wanted: Floats) -> Floats:
    return np.sqrt(np.minimum(wanted / np.maximum(squares, 1e-300), 16))


def _truncated(model: FactorModel, rank: int, origin: Floats) -> FactorModel:
    """The nearest model whose mean, seen from `origin`, and loadings span `rank` directions."""
    both = np.column_stack([model.loadings, model.mean - origin])
    turn = np.linalg.svd(both / model.noise[:, None], full_matrices=False).Vh[rank:]
    both -= both @ turn.T @ turn
    return replace(model, mean=both[:, -1] + origin, loadings=both[:, :-1])


def spanned(model: FactorModel, rank: int | None, rows: int) -> tuple[FactorModel, Floats, Floats]:
    """The model, a basis for its loadings and its mean, and their coordinates on that basis.

    The mean needs a direction of its own only if it is further from the loadings' span than the
    noise in so many `rows` would put it. Otherwise it is moved into that span.
    """
    both = np.nan_to_num(np.column_stack([model.loadings, model.mean]))
    varying = model.noise > 0
    weighted = both[varying] / model.noise[varying, None]
    _, values, turn = np.linalg.svd(weighted, full_matrices=len(weighted) <= model.factors)
    values = np.pad(values, (0, len(turn) - len(values)))
    apart = values[-1] > 1.25 * np.sqrt(len(weighted) / rows) + 1 or both[~varying].any()
    if apart and (rank is None or rank > model.factors):
        return model, both, np.eye(len(turn))
    turn = turn[:-1]
    basis = both @ turn.T
    both = np.where(varying[:, None], basis @ turn, np.column_stack([model.loadings, model.mean]))
    return replace(model, mean=both[:, -1], loadings=both[:, :-1]), basis, turn.T
