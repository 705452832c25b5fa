"""The rows that a model is learnt from. Both solvers read the same ones."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from robustpca.base.blocks import Blocks
from robustpca.base.types import Floats, Indices
from robustpca.cells.models import Model
from robustpca.cells.tuning import SAMPLE_CELLS

NONE: Indices = np.empty(0, np.intp)


@dataclass
class Sample:
    whole: Blocks
    rng: Generator
    wanted: Indices = field(default_factory=NONE.copy)  # rows that it must include
    rows: Indices = field(default_factory=NONE.copy)
    counts: Indices = field(default_factory=NONE.copy)  # each column's values, once they are read

    def for_core(self, side: int) -> Blocks:
        """Enough rows for a core of this side. They are drawn anew only if they are too few."""
        height, width = self.whole.shape
        size = max(2 * side, SAMPLE_CELLS // width)
        if len(self.rows) < min(size, height):
            self.rows = choose(height, size, self.wanted, self.rng)
            self._blocks = self.whole.sample(self.rows)
        return self._blocks

    def choose_rows(self, size: int) -> Indices:
        return choose(len(self.rows), size, np.searchsorted(self.rows, self.wanted), self.rng)

    def starved(self, model: Model) -> Indices | None:
        """The columns that have too few values here to be fitted, and may have more elsewhere."""
        if len(self.rows) == self.whole.shape[0]:
            return None
        few = self.counts < too_few(model.basis.shape[1])
        return np.flatnonzero(few & ~model.identified if model.exact else few)


def choose(count: int, size: int, wanted: Indices, rng: Generator) -> Indices:
    """`size` random lines of `count`, or all if that is hardly more, and the `wanted` ones."""
    if count <= 1.25 * size:
        return np.arange(count)
    return np.union1d(rng.choice(count, size, replace=False), wanted)


def too_few(rank: int) -> int:
    return 4 * rank + 8


def unstuck(X: Floats, rank: int) -> tuple[Indices, Floats]:
    """The columns that hold one value in many rows and vary in the others; and those others."""
    ties = np.zeros(X.shape, bool)
    for value in np.sort(X, axis=0)[len(X) // 12 :: len(X) // 6 + 1]:
        alike = value == X
        ties = np.where(alike.sum(axis=0) > ties.sum(axis=0), alike, ties)
    columns = np.flatnonzero(ties.sum(axis=0) > max(len(X) / 5, 4))
    rest = np.where(ties[:, columns], np.nan, X[:, columns])
    varied = np.count_nonzero(np.diff(np.sort(rest, 0), axis=0) > 0, axis=0) > rank + 1
    return columns[varied], rest[:, varied]
