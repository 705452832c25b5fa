"""Judge rows against a stored fit: how far out they are, and which cells put them there."""

from dataclasses import dataclass, replace

import numpy as np

from robustpca.base.types import Flags, Floats, Indices
from robustpca.rows.cutoffs import Tail
from robustpca.rows.ellipsoid import Ellipsoid
from robustpca.rows.groups import Groups, find_groups
from robustpca.rows.rarity import Rarity
from robustpca.rows.scaling import Scaling
from robustpca.rows.subspace import Subspace

Shape = Ellipsoid | Subspace

# More columns than this are no explanation to a reader.
MOST_BLAMED = 5
# Columns that explain a row this nearly as well as the best cannot be told from it.
TIE = 0.999
# After the first, a cell is blamed only if it is 3.3 standard deviations out: one in a thousand.
CLEAR_GAIN = 10.83
# A row is idle within this share of the way from the idle rows to the working ones.
IDLE_NEARNESS = 0.1


@dataclass(frozen=True)
class Detector:
    scaling: Scaling
    shape: Shape  # Of standardized rows.
    tail: Tail
    cutoff: float  # A row is an outlier if its distance is greater.
    groups: Groups | None = None
    rarity: Rarity | None = None
    idle: "Detector | None" = None  # Of the rows at rest. A row is judged by the nearer fit.

    @classmethod
    def at(cls, level: float, scaling: Scaling, shape: Shape, tail: Tail) -> "Detector":
        return cls(scaling, shape, tail, tail.cutoff(level) ** 0.5)

    @classmethod
    def by_chi2(cls, scaling: Scaling, shape: Ellipsoid, level: float) -> "Detector":
        return cls.at(level, scaling, shape, Tail(shape.dimensions))

    def refitted(self, level: float, shape: Shape, tail: Tail) -> "Detector":
        """With the shape and the tail of more rows. A longer far tail stays."""
        rarity = self.rarity
        if rarity:
            whole, rest = (
                tail if law == self.tail else law.with_cutoff(tail.cutoff(level), level)
                for law in (rarity.whole, rarity.rest)
            )
            rarity = rarity._replace(whole=whole, rest=rest)
        return replace(self.at(level, self.scaling, shape, tail), rarity=rarity)

    def with_groups(self, X: Floats) -> "Detector":
        """The detector that knows the clusters among these rows."""
        X = X[~self._is_idle(X)] if self.idle else X
        return replace(self, groups=find_groups(self._whiten(X), self.distances(X) > self.cutoff))

    def group(self, X: Floats) -> Indices:
        """For outlying rows, the number of their group, or 0."""
        numbers = self.groups.of(self._whiten(X)) if self.groups else np.zeros(len(X), np.intp)
        return numbers * ~self._is_idle(X) if self.idle else numbers

    def _whiten(self, X: Floats) -> Floats:
        return self.shape.whiten(self.shape.fill(self.scaling.standardize(X)))

    def distances(self, X: Floats) -> Floats:
        squared = self.squared(X)
        if self.idle:
            squared = np.minimum(
                squared, self.tail.as_rare_as(self.idle.squared(X), self.idle.tail)
            )
        return np.sqrt(squared)

    def squared(self, X: Floats) -> Floats:
        """From this fit alone, whatever the idle one says."""
        return self.shape.squared(self.scaling.standardize(X))

    def p_values(self, X: Floats, distances: Floats) -> Floats:
        found, far = self.tail.p_values(distances**2), distances > self.cutoff
        if self.rarity and far.any():
            found[far] = self.rarity.p_values(X[far], self.squared)
        if self.idle and far.any():
            found[far] = np.maximum(
                found[far], self.idle.p_values(X[far], self.idle.distances(X[far]))
            )
        return found

    def _is_idle(self, X: Floats) -> Flags:
        assert self.idle
        working = self.scaling.restore(self.shape.center[None])
        return self.idle.squared(X) < IDLE_NEARNESS**2 * self.idle.squared(working)

    def fill(self, X: Floats) -> Floats:
        """X with each missing cell's expected value."""
        missing = np.isnan(X)
        if not missing.any():
            return X
        filled = self.scaling.restore(self.shape.fill(self.scaling.standardize(X)))
        if self.idle:
            filled = np.where(self._is_idle(X)[:, None], self.idle.fill(X), filled)
        return np.where(missing, filled, X)

    def blame(self, X: Floats) -> list[tuple[int, ...]]:
        """For outlying rows, drop the worst cell until the rest fits, and name those dropped."""
        if self.idle:
            both = zip(replace(self, idle=None).blame(X), self.idle.blame(X), strict=True)
            # The fit that needs the fewer cells to be wrong is the likelier.
            return [min(pair, key=len) for pair in both]
        Z = self.scaling.standardize(X)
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
