"""Alternating least squares on clipped residuals: cheap steps that no gross error can pull far.

Each row and column has a level at which its residuals are clipped. The levels follow the
residuals down, so with few errors the fit becomes exact; with noise they stop at its size.
"""

import numpy as np

from robustpca.base.types import Floats
from robustpca.cells.cell_kernels import clip_residuals
from robustpca.cells.exact.factors import Factors, singular_form
from robustpca.cells.exact.regression import Assumptions
from robustpca.cells.tuning import SURPLUS
from robustpca.stats.robust import median, quantile

# The usual clean share needs some 30 steps; a smaller one gets more.
_MOST_STEPS = 90
# A level at which the fit of a core, whose cells are about 1, is far inside rounding.
_CONVERGED = 1e-12
# On normal noise a level settles at about this many deviations times the clean share.
_LEVEL_OF_NOISE = 3.6
# Residuals of this size, against cells of about 1, mean that the fit explains little.
_SWAMPED = 0.35
# Levels within this factor of the best differ by chance, and get equal weight.
_EQUAL_WITHIN = 2.5
# The last move is repeated in part: rank / side of it is best, up to this.
_MOST_MOMENTUM = 0.15
# No line's level is under this share of the median one.
_LOWEST = 1e-6


class ClippedFit:
    def __init__(self, X: Floats, factors: Factors, assumed: Assumptions) -> None:
        self.X, self.assumed = X, assumed
        self.scores, self.basis = factors.scores, factors.basis
        present = ~np.isnan(X)
        self.row_counts, self.column_counts = present.sum(1).clip(1), present.sum(0).clip(1)
        self.cells = int(self.row_counts.sum())
        sizes = self.distances() + 1e-15
        self.column_levels = quantile(sizes, 1.25 * assumed.clean_share, 0)
        self.row_levels = self.reach * quantile(
            sizes / self.column_levels, 1.25 * assumed.clean_share, 1
        )
        self._bound_levels()
        for _ in range(2):
            self._clip()

    @classmethod
    def empty(cls, X: Floats, assumed: Assumptions) -> "ClippedFit":
        """The fit of rank 0, to add components to."""
        return cls(X, Factors(np.empty((len(X), 0)), np.empty((X.shape[1], 0))), assumed)

    @property
    def rank(self) -> int:
        return self.basis.shape[1]

    @property
    def factors(self) -> Factors:
        return Factors(self.scores, self.basis)

    @property
    def level(self) -> float:
        return float(median(self.row_levels))

    @property
    def parameter_share(self) -> float:
        """The share of the cells that a fit of this rank passes through at will."""
        return self.rank * (sum(self.X.shape) - self.rank) / self.cells

    @property
    def reach(self) -> float:
        """A level is this times its line's mean clipped size, so it falls if enough is clean.

        The cells that a fit of high rank passes through at will don't count as clean.
        """
        return (
            1
            / (1 - 1.25 * self.assumed.clean_share)
            / min(max(1.15 - self.parameter_share, 0.1), 1.0)
        )

    @property
    def noise(self) -> float:
        """The deviation of normal noise that would hold the levels where they are."""
        return self.level / (_LEVEL_OF_NOISE * self.assumed.clean_share)

    @property
    def is_exact(self) -> bool:
        return self.level < self.assumed.rounding / 10

    @property
    def is_swamped(self) -> bool:
        """Are the residuals about as large as the data, whose median size is 1?"""
        return self.noise > _SWAMPED

    @property
    def errors(self) -> int:
        return int(np.count_nonzero(self.distances() > 10 * self.assumed.rounding))

    def lagging(self) -> float:
        """The larger share of rows or of columns that are not yet fitted to rounding."""
        limit = self.assumed.rounding / 3
        rows, columns = self.row_levels > limit, self.level * self.column_levels > limit
        return float(max(rows.mean(), columns.mean()))

    def distances(self) -> Floats:
        return np.abs(self.X - self.scores @ self.basis.T)

    def is_overdetermined(self) -> bool:
        """A fit can pass through as many cells as it has parameters; do clearly more agree?"""
        agreeing = np.count_nonzero(self.distances() < max(2 * self.noise, self.assumed.rounding))
        return bool(agreeing > SURPLUS * self.parameter_share * self.cells)

    def add(self, more: Factors) -> None:
        if self.is_exact:
            # Lines at rounding would outweigh the few that the new components are for.
            largest = max(self.row_levels.max(), self.level * self.column_levels.max())
            self.row_levels = np.full_like(self.row_levels, min(largest, 1.0))
            self.column_levels = np.ones_like(self.column_levels)
        self.scores = np.hstack([self.scores, more.scores])
        self.basis = np.hstack([self.basis, more.basis])

    def run(self) -> None:
        """Step until the levels stop falling."""
        if not self.rank:
            return
        for step in range(0, int(_MOST_STEPS * self.assumed.patience**0.5), 3):
            if step in (0, 6):
                left, values, right = singular_form(self.factors)
                roots = np.sqrt(np.maximum(values, 1e-30))
                self.scores, self.basis = left * roots, right * roots
                self.moves = 0 * left, 0 * right
            before = self.level * self.column_levels
            for _ in range(3):
                self._step()
            falls = np.sort(self.level * self.column_levels / before)
            # Columns of pure noise never improve, so watch the few that improve most.
            stalled = falls[min(self.rank + 1, len(falls) // 2)] > 1 - self.assumed.clean_share / 3
            if self.level < _CONVERGED or (stalled and step > 0):
                return

    def standardised(self) -> tuple[Floats, Floats, Floats]:
        """The clipped residuals in units of their levels, and the row and column levels used."""
        rows = np.maximum(self.row_levels, self.assumed.rounding)
        columns = np.maximum(self.level * self.column_levels, self.assumed.rounding)
        columns = columns / median(columns)
        return self._clipped(rows, columns)[0] / rows[:, None] / columns, rows, columns

    def _step(self) -> None:
        residuals, row_shares, column_shares = self._clip()
        scores, basis = self.scores, self.basis
        weighted_scores, row_unit = _weighted(scores, self.row_levels)
        weighted_basis, column_unit = _weighted(basis, self.column_levels)
        score_gram, basis_gram = scores.T @ weighted_scores, basis.T @ weighted_basis
        # A component no stronger than the residual would overshoot, so it moves less.
        strength = np.sqrt(score_gram.diagonal() * basis_gram.diagonal())
        damping = strength / (strength + row_unit * column_unit * np.sqrt(max(self.X.shape)))
        toward_basis = weighted_basis @ _inverse(basis_gram)
        toward_scores = weighted_scores @ _inverse(score_gram)
        score_step = residuals @ toward_basis / row_shares[:, None]
        basis_step = residuals.T @ toward_scores / column_shares[:, None]
        basis_step -= basis @ (toward_basis.T @ basis_step)  # the scores make that part of the move
        momentum = min(self.rank / min(self.X.shape), _MOST_MOMENTUM)
        self.moves = (
            score_step * damping + momentum * self.moves[0],
            basis_step * damping + momentum * self.moves[1],
        )
        self.scores, self.basis = scores + self.moves[0], basis + self.moves[1]

    def _clip(self) -> tuple[Floats, Floats, Floats]:
        """The clipped residuals and each line's unclipped share. Moves the levels one step."""
        residuals, rows, columns = self._clipped(self.row_levels, self.column_levels)
        row_sizes, column_sizes = rows[0] / self.row_counts, columns[0] / self.column_counts
        self.row_levels = self.row_levels * np.maximum(self.reach * row_sizes, 0.05)
        self.column_levels = self.column_levels * (column_sizes + 0.02) / (row_sizes.mean() + 0.02)
        self._bound_levels()
        height, width = self.X.shape
        row_shares = np.maximum(rows[1] + self.rank, 0.5 * self.row_counts * row_sizes) + 1e-9
        column_shares = (
            np.maximum(columns[1] + self.rank, 0.5 * self.column_counts * column_sizes) + 1e-9
        )
        return residuals, np.minimum(row_shares / width, 1), np.minimum(column_shares / height, 1)

    def _clipped(self, row_levels: Floats, column_levels: Floats) -> tuple[Floats, Floats, Floats]:
        residuals = self.scores @ self.basis.T
        rows, columns = np.empty((2, len(row_levels))), np.zeros((2, len(column_levels)))
        clip_residuals(self.X, residuals, row_levels, column_levels, rows, columns)
        return residuals, rows, columns

    def _bound_levels(self) -> None:
        """Columns' levels are relative to the median one; no line may fall far below the rest."""
        typical = median(self.column_levels)
        rows = self.row_levels * typical
        self.column_levels = np.maximum(self.column_levels / typical, _LOWEST)
        self.row_levels = np.maximum(rows, max(float(median(rows)) * _LOWEST, 1e-15))


def line_weights(levels: Floats, rank: int) -> tuple[Floats, float]:
    """1/level, but equal for the best lines, lest a few take the fit over; and their level."""
    best = _EQUAL_WITHIN * float(np.sort(levels)[min(2 * rank + 2, len(levels) // 2)]) + 1e-300
    return best / np.maximum(levels, best), best / _EQUAL_WITHIN


def _weighted(factor: Floats, levels: Floats) -> tuple[Floats, float]:
    weights, unit = line_weights(levels, factor.shape[1])
    return factor * (weights**2)[:, None], unit


def _inverse(gram: Floats) -> Floats:
    return np.linalg.inv(gram + np.diag(1e-12 * gram.diagonal() + 1e-290))
