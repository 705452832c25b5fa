"""What both algorithms share: the budget, the walk over features or samples, and the result."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from robustpca.base.threads import spans
from robustpca.base.types import Flags, Floats, Indices
from robustpca.cells.exact.factors import Factors, Search
from robustpca.stats.robust import median, quantile

# Work is counted in multiplications, not seconds, so that a result doesn't depend on the machine.
# This much takes about two seconds.
RESERVE = 4e9
# Each feature or sample adds this, about 500 draws at rank 5, so size alone never ends a search.
WORK_PER_LINE = 2e5
# One line may take this share of the reserve: a few hopeless ones leave enough for the others.
LINE_SHARE = 1 / 64
# Cells copied for one call of a kernel: they fit the cache, and Ctrl-C is heard between calls.
CHUNK_CELLS = 2**17
# Rows enough for a median that is right to about 10%.
SIZING_ROWS = 200


class Budget:
    """Counts the draws made, and the draws of `side` × `side` blocks still allowed."""

    def __init__(self, side: int) -> None:
        cost = side**3 / 2 + 8 * side**2 + 30  # Elimination, copying and drawing (measured).
        self.per_line = max(int(WORK_PER_LINE / cost), 1)
        self.line_limit = max(int(RESERVE * LINE_SHARE / cost), 1)
        # Kernels update this in place.
        self.meter = np.array([0, max(int(RESERVE / cost), 2)], dtype=np.int64)

    @property
    def draws(self) -> int:
        return int(self.meter[0])

    @property
    def spent(self) -> bool:
        return bool(self.meter[1] <= 0)

    @property
    def terms(self) -> tuple[Indices, int, int]:
        """The last three arguments of a search kernel."""
        return self.meter, self.per_line, self.line_limit


@dataclass(frozen=True)
class Scaled:
    """X with each feature divided by its unit, read a piece at a time in float64."""

    X: Floats
    units: Floats

    def features(self, chosen: Indices) -> Floats:
        """One line for each chosen feature."""
        return _divide(self.X[:, chosen].T, self.units[chosen, None])

    def samples(self, chosen: Indices) -> Floats:
        """One line for each chosen sample."""
        return _divide(self.X[chosen], self.units)


@dataclass(frozen=True)
class LineSearch:
    """Coefficients for some features or samples, and which of them a search vouches for."""

    coefficients: Floats
    found: Flags


# Given the positions of some lines and their values.
Searcher = Callable[[Indices, Floats], LineSearch]


def solve_lines(
    design: Floats,
    read: Callable[[Indices], Floats],
    chosen: Indices,
    search: Searcher,
) -> LineSearch:
    """Express each chosen line in the columns of `design`, by `search` or else least squares."""
    coefficients = np.zeros((len(chosen), design.shape[1]))
    found = np.zeros(len(chosen), dtype=bool)
    inverse = None
    for span in spans(len(chosen), CHUNK_CELLS // len(design)):
        lines = read(chosen[span])
        solved = search(chosen[span], lines)
        coefficients[span], found[span] = solved.coefficients, solved.found
        if not solved.found.all():
            inverse = np.linalg.pinv(np.nan_to_num(design)) if inverse is None else inverse
            coefficients[span][~solved.found] = np.nan_to_num(lines[~solved.found]) @ inverse.T
    return LineSearch(coefficients, found)


def typical_sizes(X: Floats, rng: Generator) -> Floats:
    """Each feature's median absolute value, zeros and gaps aside; the others' where it has none."""
    rows = np.sort(rng.choice(len(X), min(len(X), SIZING_ROWS), replace=False))
    sizes = np.zeros(X.shape[1])
    for span in spans(X.shape[1], CHUNK_CELLS // len(rows)):
        cells = np.abs(X[rows, span])
        sizes[span] = np.nan_to_num(quantile(np.where(cells > 0, cells, np.nan), 0.5, 0))
    return np.where(sizes > 0, sizes, median(sizes[sizes > 0]) if sizes.any() else 1.0)


def nothing(X: Floats) -> Search:
    """The result at rank 0."""
    return Search(Factors(np.zeros((len(X), 0)), np.zeros((X.shape[1], 0))), draws=0)


def conclude(
    data: Scaled, basis: LineSearch, scores: LineSearch, budget: Budget, causes: str
) -> Search:
    """Put the units back, and say what the search left undone. An empty line needs no search."""
    factors = Factors(scores.coefficients, basis.coefficients * data.units[:, None])
    lost = []
    for name, found, axis in (("columns", basis.found, 0), ("rows", scores.found, 1)):
        if not found.all():
            count = np.count_nonzero(~found & ~np.isnan(np.fmax.reduce(data.X, axis=axis)))
            lost += [f"{count:,} of {len(found):,} {name}"] if count else []
    if not lost:
        return Search(factors, budget.draws)
    failure = (
        f"the search stopped at its budget, after {budget.draws:,} draws, with no clean block for "
        f"{' and '.join(lost)}: {causes}"
    )
    return Search(factors, budget.draws, failure)


def _divide(values: Floats, units: Floats) -> Floats:
    """Squares of the result are finite: a cell too large for that is an error anyway."""
    with np.errstate(over="ignore"):
        scaled = np.divide(values, units, dtype=np.float64, order="C")
    return np.clip(scaled, -1e100, 1e100, out=scaled)
