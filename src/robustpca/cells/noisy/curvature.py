"""What a linear model misses of curved or clustered data, learnt at the centroids of its rows."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from robustpca.base.types import Flags, Floats, Indices
from robustpca.cells.noisy import tuning
from robustpca.cells.noisy.fit import FactorFit
from robustpca.stats.linalg import row_squares, softmax, standardized


class Curvature(NamedTuple):
    """A radial basis network from a row's clean cells to the errors of its predictions."""

    center: Floats
    unit: Floats  # the network's bandwidth
    centroids: Floats  # (centroids, columns), standardized
    offsets: Floats  # (centroids, columns), in the data's units
    slope: Floats  # near a centroid, a prediction's error grows by this with the prediction

    def corrected(self, X: Floats, clean: Flags, predicted: Floats) -> Floats:
        Z = np.where(clean, standardized(X, self.center, self.unit), 0)
        offsets = _nearness(Z, clean, self.centroids) @ self.offsets
        return predicted + offsets + self.slope * (predicted - self.center)


def fit_curvature(fit: FactorFit, core: Indices, width: int, rng: Generator) -> Curvature | None:
    """That of a fit to these `core` columns, of `width` in all; None if it would not help."""
    model = fit.model
    usual = np.flatnonzero(~model.outlying(fit.rows))
    rows = fit.rows.at(usual)
    if len(rows.clean) < 4 * tuning.ROWS_A_CENTROID:
        return None
    residuals = np.where(rows.clean, rows.residuals, 0) * model.noise
    Z, misses = (
        model.predict(rows.scores) + residuals,
        residuals / np.maximum(1 - rows.leverage, 1e-3),
    )
    centroids, bandwidth = _centroids(Z, rng)
    offsets, slope, left_out = np.empty(centroids.shape), np.empty(len(core)), np.empty(Z.shape)
    # A repair cannot see its own cell. Among few columns that matters, so each is hidden in turn.
    folds = min(tuning.HIDDEN_COLUMNS // len(core), len(core))
    for fold in range(max(folds, 1)):
        at = slice(fold, None, max(folds, 1))
        shown = rows.clean.copy()
        shown[:, at] &= folds < 2
        nearness = _nearness(Z * shown / bandwidth, shown, centroids / bandwidth)
        found = _ridge(nearness, (Z - misses)[:, at], misses[:, at], rows.clean[:, at])
        offsets[:, at], slope[at], left_out[:, at] = found
    # Only as much as helps rows that are left out: nothing, where the linear model is right.
    gains = left_out * misses
    helps = gains.sum(axis=0) > 2 * np.sqrt(row_squares(gains.T))
    if not helps.any():
        return None
    trust = helps * np.minimum(gains.sum(axis=0) / (row_squares(left_out.T) + 1e-300), 1.5)
    (center, slopes), networks = np.zeros((2, width)), np.zeros((2, len(centroids), width))
    whole = Curvature(center, np.full(width, np.inf), networks[0], networks[1], slopes)
    whole.center[core], whole.unit[core] = fit.columns.center, fit.columns.unit * bandwidth
    whole.centroids[:, core] = centroids / bandwidth
    whole.offsets[:, core], whole.slope[core] = offsets * trust * fit.columns.unit, slope * trust
    return whole


def _centroids(Z: Floats, rng: Generator) -> tuple[Floats, Floats]:
    """By k-means, with a bandwidth for each column. SciPy's takes longer to import than a fit."""
    count = min(tuning.CENTROIDS, len(Z) // tuning.ROWS_A_CENTROID)
    centroids = Z[rng.choice(len(Z), count, replace=False)]
    for _ in range(3):
        members = np.eye(count)[(row_squares(centroids) - 2 * Z @ centroids.T).argmin(axis=1)]
        centroids = members.T @ Z / np.maximum(members.sum(axis=0), 1)[:, None]
    within = row_squares((Z - members @ centroids).T) / len(Z) + 0.02
    return centroids, np.sqrt(tuning.BANDWIDTH * Z.shape[1] * within)


def _ridge(
    nearness: Floats, predicted: Floats, misses: Floats, clean: Flags
) -> tuple[Floats, Floats, Floats]:
    """Regress each column's misses on the nearness and on its prediction. Also gives each row's
    fit without that row."""
    count = nearness.shape[1]
    solver = np.linalg.inv(nearness.T @ nearness + tuning.RIDGE * np.eye(count)) @ nearness.T
    own = np.einsum("ij,ji->i", nearness, solver)[:, None]
    level, trend = solver @ misses, solver @ predicted
    rest, local = (
        (a - nearness @ b) * clean / (1 - own) for a, b in ((misses, level), (predicted, trend))
    )
    slope = (rest * local).sum(axis=0) / (row_squares(local.T) + 1)
    return level - trend * slope, slope, misses - rest + slope * local


def _nearness(Z: Floats, clean: Flags, centroids: Floats) -> Floats:
    return softmax(2 * Z @ centroids.T - clean @ (centroids**2).T)
