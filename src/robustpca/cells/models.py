"""What is learnt of a matrix: enough to split any row, seen or new, on its own."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robustpca.base.types import Flags, Floats, Indices
from robustpca.cells.cell_kernels import split_cells, split_judged
from robustpca.cells.exact.line_kernels import CUT
from robustpca.cells.exact.regression import Assumptions, Regression
from robustpca.cells.noisy.curvature import Curvature
from robustpca.cells.noisy.evidence import NoiseLaw, Residuals
from robustpca.cells.noisy.kernels import RowFits
from robustpca.cells.noisy.levels import Levels
from robustpca.cells.noisy.model import FactorModel, is_dark
from robustpca.stats.linalg import row_norms
from robustpca.stats.robust import median


class Parts(NamedTuple):
    """Arrays, or stretches of arrays, that receive the split."""

    low_rank: Floats
    sparse: Floats
    outliers: Flags
    outlying_rows: Flags

    @staticmethod
    def empty(shape: tuple[int, ...], dtype: np.dtype) -> "Parts":
        low_rank, sparse = np.empty(shape, dtype), np.empty(shape, dtype)
        return Parts(low_rank, sparse, np.empty(shape, bool), np.empty(shape[0], bool))

    def rows(self, rows: slice) -> "Parts":
        return Parts(
            self.low_rank[rows], self.sparse[rows], self.outliers[rows], self.outlying_rows[rows]
        )


class RowScores(NamedTuple):
    scores: Floats  # on the model's basis
    missing: int  # cells


@dataclass(frozen=True)
class ConsensusModel:
    """A basis that rows are regressed on by consensus.

    It has noise only if it comes from one of the paper's methods, or from a file of format 1.
    """

    basis: Floats  # (columns, rank); a row is as long as that column's typical entry
    column_noise: Floats  # 0 in the columns that are fitted to rounding
    identified: Flags  # the columns with a consensus
    seen: Flags  # the columns with any value
    exact: bool
    assumed: Assumptions

    @property
    def noise(self) -> float:
        noisy = self.seen & (self.column_noise > self.assumed.rounding / 16 * self.sizes)
        return 0.0 if self.exact or not noisy.any() else float(median(self.column_noise[noisy]))

    @cached_property
    def sizes(self) -> Floats:
        return row_norms(self.basis)

    @cached_property
    def regression(self) -> Regression:
        usable = self.identified if self.exact and self.identified.any() else self.seen
        noise = None if self.exact else self.column_noise
        return Regression(self.basis, noise, self.assumed, usable)

    def split(self, strip: Floats, parts: Parts) -> RowScores:
        fits = self.regression.fit(strip)
        return self.split_at(strip, fits.coefficients, fits.identified, parts)

    def split_at(self, strip: Floats, scores: Floats, identified: Flags, parts: Parts) -> RowScores:
        fit = _product(scores, self.basis, parts)
        rounding = self.assumed.rounding * row_norms(scores)
        cuts = np.where(self.seen, CUT * self.column_noise, np.inf)
        missing = split_cells(strip, fit, rounding, self.sizes, cuts, parts.sparse, parts.outliers)
        empty = ~identified
        empty[empty] = np.isnan(strip[empty]).all(axis=1)
        parts.outlying_rows[:] = ~identified & ~empty
        return _finished(self, scores, fit, np.flatnonzero(empty), missing, parts)

    def repair(self, strip: Floats, low_rank: Floats, outliers: Flags) -> Floats:
        return np.where(outliers | np.isnan(strip), low_rank, strip)


@dataclass(frozen=True)
class NoisyModel:
    """The factor model, and a basis that spans its mean and its loadings."""

    factor_model: FactorModel
    basis: Floats  # (columns, rank)
    to_basis: (
        Floats  # takes a row's factor scores, and a 1 for the mean, to its scores on the basis
    )
    curvature: Curvature | None
    levels: Levels
    law: NoiseLaw
    exact = False

    @property
    def column_noise(self) -> Floats:
        return self.factor_model.noise

    @property
    def noise(self) -> float:
        return float(np.nan_to_num(median(self.column_noise[self.column_noise > 0])))

    @cached_property
    def seen(self) -> Flags:
        return ~np.isnan(self.factor_model.mean)

    @property
    def identified(self) -> Flags:
        return self.seen

    def split(self, strip: Floats, parts: Parts) -> RowScores:
        model = self.factor_model
        rows, steady = model.fit_rows(strip), np.flatnonzero(model.noise == 0)
        parts.outlying_rows[:] = outlying = model.outlying(rows)
        if (lost := model.lost(rows)).any():
            rows.scores[lost], rows.clean[lost] = model.fall_back(strip, rows, lost)
        with np.errstate(over="ignore"):
            away = np.abs(strip[:, steady] - model.mean[steady])
        rows.clean[:, steady] = ~(away > np.finfo(strip.dtype).eps * 8 * abs(model.mean[steady]))
        scores = rows.scores @ self.to_basis[:-1] + self.to_basis[-1]
        # A row of zeros, as in the dark, lies in every subspace.
        dark = is_dark(strip) & (outlying | (rows.kept < rows.seen))
        scores[dark], rows.clean[dark] = 0, True
        empty = np.flatnonzero(rows.seen == 0)
        empty = empty[np.isnan(strip[empty]).all(axis=1)]
        fit = _product(scores, self.basis, parts)
        self._excuse(strip, fit, rows, parts.outlying_rows)
        coarse, off_grid = self.levels.off_grid(strip, fit)
        rows.clean[:, coarse] &= ~off_grid
        missing = split_judged(strip, fit, rows.clean, parts.sparse, parts.outliers)
        return _finished(self, scores, fit, empty, missing, parts)

    def _excuse(self, strip: Floats, fit: Floats, rows: RowFits, outlying: Flags) -> None:
        """Count as clean the cells that the fit left out, but that the noise's law explains."""
        if not len(columns := np.flatnonzero(~self.law.is_normal)):
            return
        i, j = np.nonzero(~rows.clean[:, columns] & ~np.isnan(strip[:, columns]))
        j, scale = columns[j], np.minimum(rows.scale[i], self.factor_model.outlying_scale)
        doubt = np.sqrt(1 + rows.leverage[i, j])
        cells = Residuals(strip[i, j].astype(np.float64), fit[i, j], doubt, np.sqrt(scale))
        rows.clean[i, j] = self.law.at(j).explains(cells)
        # A row far along the tails of skewed columns is no noisier than it should be.
        if 4 * np.count_nonzero(self.law.rate) > np.count_nonzero(self.column_noise):
            wrong = ~rows.clean[outlying] & ~np.isnan(strip[outlying])
            outlying[outlying] = wrong.sum(axis=1) > 1

    def repair(self, strip: Floats, low_rank: Floats, outliers: Flags) -> Floats:
        clean = ~(outliers | np.isnan(strip))
        best = self.curvature.corrected(strip, clean, low_rank) if self.curvature else low_rank
        return np.where(clean, strip, self.levels.nearest(best)).astype(strip.dtype)


Model = ConsensusModel | NoisyModel


def _product(scores: Floats, basis: Floats, parts: Parts) -> Floats:
    """In double precision, and straight into the low-rank part if that has it."""
    return np.matmul(scores, basis.T, out=parts.low_rank if parts.low_rank.dtype == float else None)


def _finished(
    model: Model, scores: Floats, fit: Floats, empty: Indices, missing: int, parts: Parts
) -> RowScores:
    if fit is not parts.low_rank:
        parts.low_rank[:] = fit
    parts.low_rank[empty] = np.nan
    if not model.seen.all():
        parts.low_rank[:, ~model.seen] = np.nan
    return RowScores(scores, missing)


def parts_of(model: Model, strip: Floats) -> Parts:
    parts = Parts.empty(strip.shape, strip.dtype)
    model.split(strip, parts)
    return parts


def repaired_of(model: Model, strip: Floats) -> Floats:
    parts = parts_of(model, strip)
    return model.repair(strip, parts.low_rank, parts.outliers)
