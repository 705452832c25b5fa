"""Small pieces of linear algebra that are safe at any scale."""

import numpy as np
from numpy.random import Generator

from robustpca.base.types import Floats

# Relative sizes are cut off here, where a product of two would overflow; no fit comes that far.
FARTHEST = 1e100
MAX_FOUND_RANK = 160


def row_norms(matrix: Floats) -> Floats:
    """Euclidean norms, without the overflow of squaring 1e160."""
    unit = float(np.abs(matrix).max(initial=0.0)) or 1.0
    return np.sqrt(row_squares(matrix / unit)) * unit


def row_squares(matrix: Floats) -> Floats:
    return np.einsum("ij,ij->i", matrix, matrix)


def reciprocal(values: Floats) -> Floats:
    """1 / values, and 0 where a value is 0 or as good as."""
    return np.divide(1.0, values, out=np.zeros_like(values), where=np.abs(values) > 1e-305)


def unit_rows(matrix: Floats) -> Floats:
    return matrix * reciprocal(row_norms(matrix))[:, None]


def softmax(logs: Floats) -> Floats:
    """Each row's weights from their logarithms. SciPy's takes longer to import than a fit."""
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def bounded(values: Floats) -> Floats:
    return values.clip(-FARTHEST, FARTHEST)


def standardized(X: Floats, center: Floats | float, unit: Floats) -> Floats:
    """(X − center) / unit, as a bounded, C-ordered float64 array."""
    with np.errstate(over="ignore"):
        Z = np.subtract(X, center, dtype=np.float64, order="C")
        Z /= unit
    return Z.clip(-FARTHEST, FARTHEST, out=Z)


def top_singular(matrix: Floats, count: int, rng: Generator) -> tuple[Floats, Floats, Floats]:
    """The leading (left, values, right) by subspace iteration, unless one side is short.

    scikit-learn's `randomized_svd` does the same, but takes a second to import.
    """
    if len(matrix) > matrix.shape[1]:  # The QR steps are cheaper on the short side.
        right, values, left = top_singular(matrix.T, count, rng)
        return left, values, right
    count = min(count, len(matrix))
    if len(matrix) <= 3 * (count + 4):
        left, right = np.eye(len(matrix)), matrix.T
    else:
        right = rng.standard_normal((matrix.shape[1], count + 4))
        for _ in range(2):
            left = np.linalg.qr(matrix @ (matrix.T @ (matrix @ right))).Q
            right = matrix.T @ left
    values, turn = (each[..., :count] for each in singular_from_gram(right.T @ right))
    return left @ turn, values, right @ turn * reciprocal(values)


def singular_from_gram(gram: Floats) -> tuple[Floats, Floats]:
    """The singular values and left vectors of A, largest first, from A @ A.T."""
    squares, vectors = np.linalg.eigh(gram)
    return np.sqrt(squares[::-1].clip(0)), vectors[:, ::-1]


def identifiable_rank(shape: tuple[int, ...]) -> int:
    """Ledermann's bound: past it, factors could not be told from each line's own noise."""
    short = min(shape)
    bound = int((2 * short + 1 - np.sqrt(8 * short + 1)) / 2)
    return min(max(bound, min(short - 1, 1)), MAX_FOUND_RANK)
