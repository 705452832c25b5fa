"""A low-rank matrix as two factors, and the forms that they can take."""

from dataclasses import dataclass

import numpy as np

from robustpca.base.types import Floats
from robustpca.stats.linalg import row_norms
from robustpca.stats.robust import median


@dataclass(frozen=True)
class Factors:
    """`scores @ basis.T`, in float64 and in the data's units."""

    scores: Floats  # (rows, rank)
    basis: Floats  # (columns, rank)

    @property
    def rank(self) -> int:
        return self.basis.shape[1]


@dataclass(frozen=True)
class Search:
    """The factors that one of the paper's methods found, before they are checked against X."""

    factors: Factors
    draws: int | None = None  # random blocks and subsets drawn
    failure: str | None = None  # why the search stopped short, if it did


def singular_form(factors: Factors) -> tuple[Floats, Floats, Floats]:
    """(left, values, right), the SVD of the product: `left * values @ right.T`."""
    left, left_rest = np.linalg.qr(factors.scores)
    right, right_rest = np.linalg.qr(factors.basis)
    turn_left, values, turn_right = np.linalg.svd(left_rest @ right_rest.T)
    return left @ turn_left, values, right @ turn_right.T


def sized_basis(factors: Factors) -> Factors:
    """The same product, with each row of the basis as long as that column's typical entry."""
    lengths = row_norms(factors.scores)
    lit = lengths > 0
    if np.count_nonzero(lit) < max(factors.rank, 1):
        return factors
    directions = factors.scores[lit] / lengths[lit, None]
    spread, turn = np.linalg.svd(np.linalg.qr(directions, mode="r"))[1:]
    spread = np.maximum(spread, 1e-14) * median(lengths[lit]) / np.sqrt(len(directions))
    return Factors(factors.scores @ turn.T / spread, factors.basis @ turn.T * spread)


def sized_scores(factors: Factors) -> Floats:
    """Scores of the same product, each as long as its row's typical entry."""
    return sized_basis(Factors(factors.basis, factors.scores)).basis


def principal_axes(basis: Floats, score_gram: Floats, at_least: int) -> tuple[Floats, Floats]:
    """The right singular vectors (as rows) and values of scores @ basis.T, padded to `at_least`."""
    width, rank = basis.shape
    padding = np.random.default_rng(0).standard_normal((width, max(at_least - rank, 0)))
    axes, rest = np.linalg.qr(np.hstack([basis, padding]))
    squares, turn = np.linalg.eigh(score_gram)
    turn, values, _ = np.linalg.svd(rest[:rank, :rank] @ turn * np.sqrt(squares.clip(0)))
    axes[:, :rank] = axes[:, :rank] @ turn
    # Each axis's largest entry is positive, as in scikit-learn.
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return np.ascontiguousarray((axes * signs).T), np.pad(values, (0, padding.shape[1]))
