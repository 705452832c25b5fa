"""Small pieces of linear algebra and robust statistics that are safe at any scale."""

import numpy as np
from numpy.random import Generator

from robustpca.base.types import Flags, Floats
from robustpca.cells.fit import Factors

# The median size of normal noise, in deviations.
MEDIAN_SIZE = 0.6745


def row_norms(matrix: Floats) -> Floats:
    """Euclidean norms, without the overflow of squaring 1e160."""
    unit = float(np.abs(matrix).max(initial=0.0)) or 1.0
    scaled = matrix / unit
    return np.sqrt(np.einsum("ij,ij->i", scaled, scaled)) * unit


def reciprocal(values: Floats) -> Floats:
    """1 / values, and 0 where a value is 0 or as good as."""
    return np.divide(1.0, values, out=np.zeros_like(values), where=np.abs(values) > 1e-305)


def unit_rows(matrix: Floats) -> Floats:
    return matrix * reciprocal(row_norms(matrix))[:, None]


def bounded(values: Floats) -> Floats:
    """Relative sizes, cut off where a product of two would overflow; no fit comes that far."""
    return values.clip(-1e100, 1e100)


def has_values(values: Floats, axis: int) -> Flags:
    """Which lines are not all NaN."""
    return np.asarray(~np.isnan(values).all(axis))


def quantile(values: Floats, share: float, axis: int) -> Floats:
    """A quantile of each line, skipping NaN; several times quicker than `np.nanquantile`."""
    present = values.shape[axis] - np.isnan(values).sum(axis, keepdims=True)
    position = (share * (present - 1) + 0.5).astype(np.intp).clip(0)
    return np.take_along_axis(np.sort(values, axis), position, axis).squeeze(axis)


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
    spread = np.maximum(spread, 1e-14) * middle(lengths[lit]) / np.sqrt(len(directions))
    return Factors(factors.scores @ turn.T / spread, factors.basis @ turn.T * spread)


def sized_scores(factors: Factors) -> Floats:
    """Scores of the same product, each as long as its row's typical entry."""
    return sized_basis(Factors(factors.basis, factors.scores)).basis


def middle(values: Floats) -> float:
    """The upper median, without `np.median`'s overhead; 0 for no values."""
    return float(np.sort(values)[len(values) // 2]) if len(values) else 0.0


def top_singular(matrix: Floats, count: int, rng: Generator) -> tuple[Floats, Floats, Floats]:
    """The leading (left, values, right) by subspace iteration."""
    count = min(count, *matrix.shape)
    right = rng.standard_normal((matrix.shape[1], min(count + 4, *matrix.shape)))
    for _ in range(2):
        right = matrix.T @ (matrix @ right)
        left = np.linalg.qr(matrix @ right).Q
        right = matrix.T @ left
    squares, turn = np.linalg.eigh(right.T @ right)
    values, turn = np.sqrt(squares[::-1][:count].clip(0)), turn[:, ::-1][:, :count]
    return left @ turn, values, right @ turn * reciprocal(values)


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
