"""Judge rows against a stored fit: how far out they are, and which cells put them there."""

from dataclasses import dataclass

import numpy as np

from robustpca.base.types import Floats
from robustpca.rows.columns import Columns
from robustpca.rows.ellipsoid import Ellipsoid
from robustpca.rows.subspace import Subspace

Shape = Ellipsoid | Subspace

# More columns than this are no explanation to a reader.
MOST_BLAMED = 5
# Columns that explain a row this nearly as well as the best cannot be told from it.
TIE = 0.999


@dataclass(frozen=True)
class Detector:
    columns: Columns
    shape: Shape  # Of standardized rows.
    cutoff: float  # A row is an outlier if its distance is greater.

    def distances(self, X: Floats) -> Floats:
        return np.sqrt(self.shape.squared(self.columns.standardize(X)))

    def fill(self, X: Floats) -> Floats:
        """X with each missing cell's expected value."""
        missing = np.isnan(X)
        if not missing.any():
            return X
        filled = self.shape.fill(self.columns.standardize(X))
        return np.where(missing, self.columns.center + self.columns.unit * filled, X)

    def blame(self, X: Floats) -> list[tuple[int, ...]]:
        """For outlying rows, drop the worst cell until the rest fits, and name those dropped."""
        Z = self.columns.standardize(X)
        blamed: list[dict[int, None]] = [{} for _ in Z]
        rows = np.arange(len(Z))
        for _ in range(min(MOST_BLAMED, Z.shape[1])):
            gains = np.where(np.isnan(Z), -np.inf, self.shape.gains(Z))
            worst, lines = gains.argmax(axis=1), np.arange(len(Z))
            for row, column in zip(rows.tolist(), worst.tolist(), strict=True):
                blamed[row][column] = None
            for line, column in np.argwhere(gains > TIE * np.abs(gains[lines, worst, None])):
                blamed[rows[line]][int(column)] = None
            Z[lines, worst] = np.nan
            still = self.shape.squared(Z) > self.cutoff**2
            Z, rows = Z[still], rows[still]
            if not len(rows):
                break
        return [tuple(columns)[:MOST_BLAMED] for columns in blamed]
