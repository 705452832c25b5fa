"""What a linear model misses of curved or clustered data, learnt at a few typical rows."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from robustpca.base.types import Flags, Floats, Indices
from robustpca.cells.noisy import tuning
from robustpca.cells.noisy.fit import FactorFit
from robustpca.stats.linalg import row_squares, standardized


@dataclass(frozen=True)
class Landmarks:
    """A radial basis network from a row's clean cells to the errors of its predictions."""

    center: Floats
    unit: Floats
    places: Floats  # (landmarks, columns), standardized, in units of the reach
    offsets: Floats  # (landmarks, columns), in the data's units

    def corrections(self, X: Floats, clean: Flags) -> Floats:
        Z = np.where(clean, standardized(X, self.center, self.unit), 0)
        return _nearness(Z, clean, self.places) @ self.offsets


def fit_landmarks(fit: FactorFit, columns: Indices, width: int, rng: Generator) -> Landmarks | None:
    """The landmarks of a fit to these `columns`, of `width` in all; None if they would not help."""
    model, rows = fit.model, fit.rows
    usual = ~model.outlying(rows) & (rows.scale < tuning.MOST_CUT)
    clean = rows.clean[usual]
    if len(clean) < 4 * tuning.ROWS_A_LANDMARK:
        return None
    Z = np.where(clean, fit.Z[usual], model.predict(rows.scores[usual]))
    misses = np.where(clean, (rows.residuals / np.maximum(1 - rows.leverage, 1e-3))[usual], 0)
    count = min(tuning.LANDMARKS, len(Z) // tuning.ROWS_A_LANDMARK)
    places = Z[rng.choice(len(Z), count, replace=False)]
    for _ in range(4):  # k-means; SciPy's takes longer to import than the whole fit
        members = np.eye(count)[(row_squares(places) - 2 * Z @ places.T).argmin(axis=1)]
        places = members.T @ Z / np.maximum(members.sum(axis=0), 1)[:, None]
    reach = np.sqrt(tuning.LANDMARK_REACH * row_squares(Z - members @ places).mean()) + 1e-12
    nearness = _nearness(Z * clean / reach, clean, places / reach)
    inverse = np.linalg.inv(nearness.T @ nearness + tuning.LANDMARK_RIDGE * np.eye(count))
    offsets = inverse @ (nearness.T @ misses)
    # Only as much as helps rows that are left out: nothing, where the linear model is right.
    own = np.einsum("ij,ij->i", nearness @ inverse, nearness)[:, None]
    left_out = (nearness @ offsets - own * misses) / (1 - own) * clean
    gains, sizes = (left_out * misses).sum(axis=0), (left_out**2).sum(axis=0) + 1e-300
    helps = gains > 2 * np.sqrt(((left_out * misses) ** 2).sum(axis=0))
    if not helps.any():
        return None
    offsets *= np.minimum(gains / sizes, 1.5) * helps * model.noise * fit.units.unit
    found = Landmarks(np.zeros(width), np.full(width, np.inf), *np.zeros((2, count, width)))
    found.center[columns], found.unit[columns] = fit.units.center, fit.units.unit * reach
    found.places[:, columns], found.offsets[:, columns] = places / reach, offsets
    return found


def _nearness(Z: Floats, clean: Flags, places: Floats) -> Floats:
    distances = clean @ (places**2).T - 2 * Z @ places.T
    weights = np.exp(distances.min(axis=1, keepdims=True) - distances)
    return weights / weights.sum(axis=1, keepdims=True)
