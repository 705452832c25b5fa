"""A standardized table laid out for the many quick passes that concentration makes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robustpca.base.threads import spans
from robustpca.base.types import Flags, Floats
from robustpca.rows.moments import Moments, invert_root
from robustpca.rows.scaling import Scaling
from robustpca.stats.linalg import FARTHEST
from robustpca.stats.robust import median

# Work is done in blocks of this many cells, which stay in the processor's cache.
BLOCK_CELLS = 100_000
# Enough rows to tell a column's order of magnitude.
GLANCE = 256
# Under this many cells, summing a subset afresh is as quick as updating it.
UPDATED_CELLS = 1 << 15


@dataclass(frozen=True)
class Sums:
    """The sums of products over some rows, whose last column is all ones."""

    rows: Flags
    products: Floats

    @cached_property
    def moments(self) -> Moments:
        count, total = self.products[-1, -1], self.products[-1, :-1]
        mean = total / count
        return Moments(round(count), mean, self.products[:-1, :-1] - mean * total[:, None])


class Transposed:
    """Each column as a line about its median, and a line of ones, which saves centring."""

    def __init__(self, X: Floats) -> None:
        self.count, self.width = X.shape
        self.blocks = spans(self.count, max(BLOCK_CELLS // self.width, GLANCE))
        self.lines = np.empty((self.width + 1, self.count))
        self.lines[-1] = 1
        self.cells = cells = self.lines[:-1]
        for block in self.blocks:
            cells[:, block] = X[block].T
        center = np.array([median(line) for line in cells])
        with np.errstate(over="ignore"):
            cells -= center[:, None]
            sizes = np.sort(np.abs(cells[:, :: self.count // GLANCE + 1]))
            typical = sizes[:, sizes.shape[1] // 2]
            # Powers of two divide exactly, and so keep ties between distances.
            unit = np.ldexp(0.5, np.frexp(np.where(typical > 0, typical, sizes[:, -1]))[1])
            cells /= unit[:, None]
        np.clip(cells, -FARTHEST, FARTHEST, out=cells)
        self.columns = Scaling(center, unit, np.zeros(self.width))
        self.everything = Sums(np.ones(self.count, bool), self.lines @ self.lines.T)

    def sums(self, rows: Flags, near: Sums | None = None) -> Sums:
        """The sums over `rows`, by an update of `near` if few rows differ."""
        if (
            near
            and self.lines.size > UPDATED_CELLS
            and 4 * np.count_nonzero(rows ^ near.rows) < self.count
        ):
            gone = self._products(near.rows & ~rows)
            # Taking away more than is left would cost digits.
            if (2 * gone.diagonal() <= near.products.diagonal()).all():
                return Sums(rows, near.products - gone + self._products(rows & ~near.rows))
        return Sums(rows, self._products(rows))

    def distances(self, moments: Moments) -> Floats:
        """Squared Mahalanobis distances."""
        whitener = invert_root(moments.covariance)[0]
        affine = np.concatenate([whitener, whitener @ -moments.mean[:, None]], axis=1)
        squared = np.empty(self.count)
        for block in self.blocks:
            white = affine @ self.lines[:, block]
            np.einsum("ij,ij->j", white, white, out=squared[block])
        return squared

    def from_median(self, cells: Floats) -> Floats:
        """Squared Euclidean distances to the column medians in X's units, up to one factor."""
        unit = self.columns.unit
        return np.einsum("j...,j...,j->...", cells, cells, (unit / unit.max()) ** 2)

    def _products(self, rows: Flags) -> Floats:
        chosen = self.lines.compress(rows, axis=1)
        return chosen @ chosen.T
