"""Judge rows against a stored fit: how far out they are, and which cells put them there."""

from dataclasses import dataclass, replace

import numpy as np

from robustpca.base.types import Floats, Indices
from robustpca.rows.columns import Columns
from robustpca.rows.cutoffs import Tail
from robustpca.rows.ellipsoid import Ellipsoid
from robustpca.rows.groups import Groups, find_groups
from robustpca.rows.subspace import Subspace

Shape = Ellipsoid | Subspace

# More columns than this are no explanation to a reader.
MOST_BLAMED = 5
# Columns that explain a row this nearly as well as the best cannot be told from it.
TIE = 0.999
# After the first, a cell is blamed only if it is 3.3 standard deviations out: one in a thousand.
CLEAR_GAIN = 10.83


@dataclass(frozen=True)
class Detector:
    columns: Columns
    shape: Shape  # Of standardized rows.
    tail: Tail
    cutoff: float  # A row is an outlier if its distance is greater.
    groups: Groups | None = None

    @classmethod
    def at(cls, level: float, columns: Columns, shape: Shape, tail: Tail) -> "Detector":
        return cls(columns, shape, tail, tail.cutoff(level) ** 0.5)

    @classmethod
    def by_chi2(cls, columns: Columns, shape: Ellipsoid, level: float) -> "Detector":
        return cls.at(level, columns, shape, Tail(shape.dimensions))

    def with_groups(self, X: Floats) -> "Detector":
        """The detector that knows the clusters among these rows."""
        return replace(self, groups=find_groups(self._whiten(X), self.distances(X) > self.cutoff))

    def group(self, X: Floats) -> Indices:
        """For outlying rows, the number of their group, or 0."""
        return self.groups.of(self._whiten(X)) if self.groups else np.zeros(len(X), np.intp)

    def _whiten(self, X: Floats) -> Floats:
        return self.shape.whiten(self.shape.fill(self.columns.standardize(X)))

    def distances(self, X: Floats) -> Floats:
        return np.sqrt(self.shape.squared(self.columns.standardize(X)))

    def fill(self, X: Floats) -> Floats:
        """X with each missing cell's expected value."""
        missing = np.isnan(X)
        if not missing.any():
            return X
        filled = self.shape.fill(self.columns.standardize(X))
        return np.where(missing, self.columns.restore(filled), X)

    def blame(self, X: Floats) -> list[tuple[int, ...]]:
        """For outlying rows, drop the worst cell until the rest fits, and name those dropped."""
        Z = self.columns.standardize(X)
        blamed: list[dict[int, None]] = [{} for _ in Z]
        rows = np.arange(len(Z))
        for step in range(min(MOST_BLAMED, Z.shape[1])):
            gains = np.where(np.isnan(Z), -np.inf, self.shape.gains(Z))
            worst, best = gains.argmax(axis=1), gains.max(axis=1)
            clear = best > (CLEAR_GAIN if step else -np.inf)
            tied = clear[:, None] & (gains > TIE * np.abs(best[:, None]))
            lines, equals = np.nonzero(tied)
            for row, column in zip(
                np.r_[rows[clear], rows[lines]], np.r_[worst[clear], equals], strict=True
            ):
                blamed[row][int(column)] = None
            Z[np.arange(len(Z)), worst] = np.nan
            still = clear & (self.shape.squared(Z) > self.cutoff**2)
            Z, rows = Z[still], rows[still]
            if not len(rows):
                break
        return [tuple(columns)[:MOST_BLAMED] for columns in blamed]
