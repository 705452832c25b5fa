"""Principal components of a spread, and the distances along and away from them."""

from dataclasses import dataclass

import numpy as np

from robustpca.base.types import Floats
from robustpca.rows.moments import THINNEST
from robustpca.rows.scaling import Scaling
from robustpca.rows.scatter import Spread
from robustpca.stats.linalg import row_squares

# A standardized column with less variance than this is constant, and `scale` leaves it alone.
NO_VARIANCE = 1000 * THINNEST
# The square of a smaller number loses digits.
SMALLEST_ROOT = np.finfo(float).tiny ** 0.5


@dataclass(frozen=True)
class Components:
    mean: Floats
    scale: Floats
    axes: Floats  # Orthonormal rows.
    spreads: Floats  # The standard deviations along them, never zero.

    def scores(self, X: Floats) -> Floats:
        return ((X - self.mean) / self.scale) @ self.axes.T

    def distances(self, X: Floats) -> tuple[Floats, Floats]:
        """The score distance and the orthogonal distance."""
        scores = self.scores(X)
        with np.errstate(over="ignore"):
            along = _lengths(scores / self.spreads)
            if len(self.axes) == len(self.mean):
                return along, np.zeros(len(X))
            return along, _lengths((X - self.mean) / self.scale - scores @ self.axes)

    def covariance(self, noise: float, power: int = 1) -> Floats:
        """That of probabilistic PCA (Tipping and Bishop, 1999), or its inverse."""
        rest = self._rest(noise) ** power * (len(self.axes) < len(self.mean))
        inner = self.axes.T * (self.spreads ** (2 * power) - rest) @ self.axes
        return (inner + rest * np.eye(len(self.mean))) * np.outer(self.scale, self.scale) ** power

    def log_likelihood(self, X: Floats, noise: float) -> Floats:
        (along, away), rest = self.distances(X), self._rest(noise)
        volume = 2 * np.log(self.spreads).sum() + 2 * np.log(self.scale).sum()
        volume += (len(self.mean) - len(self.axes)) * np.log(rest)
        with np.errstate(over="ignore"):
            return -(along**2 + away**2 / rest + volume + len(self.mean) * np.log(2 * np.pi)) / 2

    def _rest(self, noise: float) -> float:
        return max(noise, THINNEST * float(self.spreads[0]) ** 2)


def principal(
    spread: Spread, columns: Scaling, scale: bool, wanted: int | float
) -> tuple[Components, Floats, Floats]:
    """The `wanted` count or share of components, with their standard deviations and shares."""
    divisor = column_scale(spread, columns, scale)
    weights = columns.unit / divisor
    _, sizes, axes = np.linalg.svd(spread.root * weights, full_matrices=False)
    shares = _shares(sizes, spread, weights)
    if isinstance(wanted, float):
        wanted = int(np.searchsorted(np.cumsum(shares), wanted - THINNEST)) + 1 if sizes[0] else 1
    axes, sizes = axes[:wanted], sizes[:wanted]
    # A sign that does not depend on LAPACK: the largest loading is positive.
    axes = axes * np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1), None])
    spreads = np.maximum(sizes, np.sqrt(THINNEST) * (np.abs(axes) @ weights))
    mean = columns.center + columns.unit * spread.mean
    return Components(mean, divisor, axes, spreads), sizes, shares[:wanted]


def variance_shares(spread: Spread, columns: Scaling, scale: bool) -> Floats:
    weights = columns.unit / column_scale(spread, columns, scale)
    return _shares(np.linalg.svd(spread.root * weights, compute_uv=False), spread, weights)


def column_scale(spread: Spread, columns: Scaling, scale: bool) -> Floats:
    varies = scale & (spread.variances > NO_VARIANCE)
    return np.where(varies, columns.unit * np.sqrt(spread.variances), 1.0)


def _lengths(rows: Floats) -> Floats:
    lengths = np.sqrt(row_squares(rows))
    lost = np.isinf(lengths) | (lengths < SMALLEST_ROOT)
    lengths[lost] = np.hypot.reduce(rows[lost], axis=1, initial=0)
    return lengths


def _shares(sizes: Floats, spread: Spread, weights: Floats) -> Floats:
    if not sizes[0]:
        return np.zeros(len(sizes))
    total = ((np.sqrt(spread.variances) * weights / sizes[0]) ** 2).sum()
    return (sizes / sizes[0]) ** 2 / total
