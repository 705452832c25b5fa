"""Distances along and away from a few axes, for tables too wide to have a covariance matrix."""

from dataclasses import dataclass

import numpy as np

from robustpca.base.types import Floats
from robustpca.stats.linalg import row_squares


@dataclass(frozen=True)
class Subspace:
    center: Floats
    axes: Floats  # Orthonormal rows.
    spreads: Floats  # The standard deviation along each axis.
    noise: float  # That of a cell about the axes.
    # Puts squared distances away from the axes on the scale of those along them.
    away_weight: float

    def squared(self, Z: Floats) -> Floats:
        """The larger of the squared score distance and the weighted orthogonal one."""
        along, away = self.parts(Z)
        return np.maximum(along, self.away_weight * away)

    def parts(self, Z: Floats) -> tuple[Floats, Floats]:
        """Squared score and orthogonal distances. Missing cells count as the row's average."""
        scores, residuals = self._project(Z)
        seen = np.maximum(np.count_nonzero(Z == Z, axis=1), 1)
        return row_squares(scores / self.spreads), row_squares(residuals) * Z.shape[1] / seen

    def whiten(self, Z: Floats) -> Floats:
        """Complete rows, in deviations along the axes and of a cell about them."""
        scores, residuals = self._project(Z)
        return (scores / self.spreads) @ self.axes + residuals / self.noise

    def fill(self, Z: Floats) -> Floats:
        """Z with each missing cell's expected value, given the rest of its row."""
        missing = np.isnan(Z)
        if not missing.any():
            return Z
        return np.where(missing, self.center + self._project(Z)[0] @ self.axes, Z)

    def gains(self, Z: Floats) -> Floats:
        """Each cell's part in whichever of the two distances is the larger."""
        scores, residuals = self._project(Z)
        along = np.nan_to_num(Z - self.center) * ((scores / self.spreads**2) @ self.axes)
        away = self.away_weight * residuals**2
        return np.where((along.sum(axis=1) > away.sum(axis=1))[:, None], along, away)

    def _project(self, Z: Floats) -> tuple[Floats, Floats]:
        missing = np.isnan(Z)
        centred = Z - self.center
        centred[missing] = 0
        scores = centred @ self.axes.T
        prior = np.diag((self.noise / self.spreads) ** 2 + 1e-14)
        for row in np.flatnonzero(missing.any(axis=1)):
            unseen = self.axes[:, missing[row]]
            scores[row] = np.linalg.solve(
                np.eye(len(prior)) - unseen @ unseen.T + prior, scores[row]
            )
        centred -= scores @ self.axes
        centred[missing] = 0
        return scores, centred
