"""The default's search for the clean rows of a standardized table with more rows than columns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.rows import cutoffs
from robustpca.rows.clusters import larger_side
from robustpca.rows.ellipsoid import Ellipsoid
from robustpca.rows.moments import Moments
from robustpca.rows.olive import CONCENTRATION_STEPS
from robustpca.rows.tuning import (
    CROWDED_OUT,
    FEW_ROWS,
    MOST_CLUSTERS,
    MOST_STEPS,
    RETRIAL_LEVEL,
)
from robustpca.stats.robust import median


@dataclass(frozen=True)
class Subset:
    rows: Flags
    moments: Moments
    shape: Ellipsoid  # Of these rows' own covariance.

    def cutoff(self, level: float) -> float:
        """That of the squared distance of a normal row outside these."""
        count = max(self.moments.count, 2)
        return cutoffs.Tail.of_new_rows(count, self.shape.dimensions).cutoff(level)


def search(Z: Floats, ridge: Floats, level: float) -> Subset:
    """Concentrate on half the rows, readmit those that fit, and remove any cluster among them."""
    table = _Search(Z, ridge, level)
    allowed = np.ones(len(Z), bool)
    found = table.grow(allowed)
    for _ in range(MOST_CLUSTERS):
        better = table.without_cluster(found, allowed)
        if better is None:
            break
        found, allowed = better
    return found


class _Search:
    def __init__(self, Z: Floats, ridge: Floats, level: float) -> None:
        self.Z, self.ridge, self.level = Z, ridge, level
        self.majority = len(Z) // 2 + 1

    def grow(self, allowed: Flags) -> Subset:
        """RMVN on the allowed rows, with cut-offs that hold in small samples."""
        core = self.concentrate(allowed)
        dimensions = core.shape.dimensions
        squared = core.shape.squared(self.Z)
        factor = max(median(squared[allowed]) / cutoffs.chi2_cutoff(dimensions, 0.5), 1)
        reach = factor * core.cutoff(self.level)
        found = self.subset(core.rows | (allowed & (squared <= reach)), core.shape)
        if len(self.Z) < FEW_ROWS * dimensions + FEW_ROWS:
            found = self.settle(found, allowed, RETRIAL_LEVEL / len(self.Z))
        return self.settle(found, allowed, self.level)

    def concentrate(self, allowed: Flags) -> Subset:
        """Olive's MB attractor, from a ball in standardized columns."""
        size = min((allowed.sum() + len(self.ridge) + 1) // 2, allowed.sum())
        center = np.zeros(len(self.ridge))
        if not allowed.all():
            center = np.nan_to_num(median(self.Z[allowed], 0))
        shape = Ellipsoid(center, np.diag((1 + self.ridge) ** -0.5), len(center))
        for _ in range(CONCENTRATION_STEPS + 1):
            found = self.subset(_nearest(shape.squared(self.Z), allowed, size), shape)
            shape = found.shape
        return found

    def settle(self, found: Subset, allowed: Flags, level: float) -> Subset:
        """Keep each row that fits the other kept rows, until nothing changes."""
        for _ in range(MOST_STEPS):
            count, dimensions = max(found.moments.count, 2), found.shape.dimensions
            factor = cutoffs.trimming_factor(dimensions, level)
            outside = factor * found.cutoff(level)
            inside = cutoffs.member_cutoff(count, outside)
            excess = found.shape.squared(self.Z) / np.where(found.rows, inside, outside)
            rows = allowed & (excess <= 1)
            if rows.sum() < self.majority:
                rows = _nearest(excess, allowed, self.majority)
            previous, found = found, self.subset(rows, found.shape)
            moved = np.count_nonzero(rows != previous.rows)
            if moved <= len(rows) // 400:
                break
        return found

    def without_cluster(self, found: Subset, allowed: Flags) -> tuple[Subset, Flags] | None:
        """The fit to the larger side of a split, if the smaller side stays out of it."""
        for among in self.hiding_places(found, allowed):
            side = larger_side(among.shape.fill(self.Z), among.rows, among.shape, allowed)
            if side is None or side.sum() < self.majority:
                continue
            cluster = found.rows & ~side
            if not cluster.any():
                continue
            better = self.settle(self.grow(side), np.ones(len(side), bool), self.level)
            if 2 * (better.rows & cluster).sum() < cluster.sum():
                return better, side | better.rows
        return None

    def hiding_places(self, found: Subset, allowed: Flags) -> Iterator[Subset]:
        """A large tight cluster may have crowded the clean rows out: then look among those too."""
        left_out = allowed & ~found.rows
        if left_out.sum() > CROWDED_OUT * allowed.sum():
            yield self.subset(allowed, found.shape)
        yield found

    def subset(self, rows: Flags, guess: Ellipsoid) -> Subset:
        moments = guess.moments(self.Z.compress(rows, axis=0), self.ridge)
        return Subset(rows, moments, Ellipsoid.around(moments, self.ridge))


def _nearest(squared: Floats, allowed: Flags, size: int) -> Flags:
    return allowed & (squared <= np.partition(squared[allowed], size - 1)[size - 1])
