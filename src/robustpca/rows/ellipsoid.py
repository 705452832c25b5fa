"""Mahalanobis distances of standardized rows, which may have missing cells."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robustpca.base.threads import spans
from robustpca.base.types import Floats, Indices
from robustpca.rows.cutoffs import as_if_complete
from robustpca.rows.moments import THINNEST, Moments, invert_root
from robustpca.stats.linalg import row_squares

# Rows with missing cells are solved in batches of about this many numbers (8 MB).
BATCH_CELLS = 1 << 20


@dataclass(frozen=True)
class Ellipsoid:
    center: Floats
    whitener: Floats  # Takes a centred row to coordinates of unit variance.
    dimensions: float  # Those in which the rows vary.

    @classmethod
    def around(cls, moments: Moments, ridge: Floats, factor: float = 1.0) -> "Ellipsoid":
        covariance = factor * moments.covariance
        floor = THINNEST * max(1, len(ridge) / 20)
        added = ridge + floor * (covariance.diagonal() + 1)
        whitener = invert_root(covariance + np.diag(added))[0].T
        dimensions = len(ridge) - float(added @ row_squares(whitener))
        return cls(moments.mean, whitener, max(round(dimensions, 2), 1.0))

    @cached_property
    def precision(self) -> Floats:
        return self.whitener @ self.whitener.T

    def whiten(self, Z: Floats) -> Floats:
        return (Z - self.center) @ self.whitener

    def squared(self, Z: Floats) -> Floats:
        """Squared distances. A row with missing cells is judged by the others."""
        squared = row_squares(self.whiten(Z))
        partial = np.flatnonzero(np.isnan(squared))
        if len(partial):
            rows = Z[partial]
            seen = np.clip(Z.shape[1] - np.isnan(rows).sum(axis=1), 1, self.dimensions)
            found = row_squares(self.whiten(self.fill(rows)))
            squared[partial] = as_if_complete(found, seen, self.dimensions)
        return squared

    def fill(self, Z: Floats) -> Floats:
        """Z with each missing cell's expected value, given the rest of its row."""
        return self._complete(Z, None)

    def moments(self, Z: Floats, ridge: Floats, weights: Floats | None = None) -> Moments:
        """The moments that Z is expected to have: one step of the EM algorithm."""
        unseen: Floats | float = 0.0
        if np.isnan(Z).any():
            # The ridge is in this ellipsoid, but it is no variance of the data.
            unseen = np.diag(-ridge * np.isnan(Z).sum(axis=0))
            Z = self._complete(Z, unseen)
        return Moments.of(Z, unseen, weights)

    def gains(self, Z: Floats) -> Floats:
        """How far each row's squared distance falls without each of its cells."""
        pull = self.whiten(self.fill(Z)) @ self.whitener.T
        own = self.precision.diagonal()
        stiffness = np.tile(own, (len(Z), 1))
        for rows, columns in _gaps(np.isnan(Z)):
            links = self.precision[columns]
            stiffness[rows] -= (links * np.linalg.solve(self._among(columns), links)).sum(axis=1)
        return np.where(np.isnan(Z), 0, pull**2 / np.maximum(stiffness, own * THINNEST / 100))

    def _among(self, columns: Indices) -> Floats:
        return self.precision[columns[:, :, None], columns[:, None, :]]

    def _complete(self, Z: Floats, unseen: Floats | None) -> Floats:
        missing = np.isnan(Z)
        if not missing.any():
            return Z
        filled = np.where(missing, self.center, Z)
        for rows, columns in _gaps(missing):
            among, lines = self._among(columns), np.arange(len(rows))[:, None]
            # Solving, where a product with the inverse would lose an exact fit to rounding.
            pull = (self.whiten(filled[rows]) @ self.whitener.T)[lines, columns]
            filled[rows[:, None], columns] -= np.linalg.solve(among, pull[..., None])[..., 0]
            if unseen is not None:
                cells = columns[:, :, None] * len(unseen) + columns[:, None, :]
                total = np.bincount(cells.ravel(), np.linalg.inv(among).ravel(), unseen.size)
                unseen += total.reshape(unseen.shape)
        return filled


def _gaps(missing: Floats) -> Iterator[tuple[Indices, Indices]]:
    """Batches of rows that miss equally many cells, each with the columns of those cells."""
    counts = missing.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        for span in spans(len(alike), BATCH_CELLS // (count * missing.shape[1])):
            rows = alike[span]
            yield rows, np.nonzero(missing[rows])[1].reshape(len(rows), count)
