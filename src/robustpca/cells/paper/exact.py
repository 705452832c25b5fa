"""R2PCA without noise, as the proof of the paper's Theorem 1 describes it."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from robustpca.base.types import Floats, Indices
from robustpca.cells.exact.factors import Search
from robustpca.cells.paper.exact_kernels import search_lines
from robustpca.cells.paper.search import (
    Budget,
    LineSearch,
    Scaled,
    Searcher,
    conclude,
    nothing,
    solve_lines,
    typical_sizes,
)
from robustpca.cells.paper.subspace import find_basis

# A relative misfit under this is rounding: so many times the input's precision, and in float64
# enough for numbers that were written down with 12 digits.
ROUNDINGS = 16
FINEST = 1e-11
# A spare anchor's smaller block is found sooner than a feature's, so it gets a few times the draws.
SPARE_DRAWS = 4
# Its mix must hold in this share of the samples, which repeated samples alone don't reach.
SPARE_SHARE = 0.25


def search_exact(X: Floats, rank: int, rng: Generator) -> Search:
    """Find the subspace from blocks of rank r, then each sample from r+1 entries that lie in it.

    If the data's rank proves lower than `rank`, the factors have the lower one.
    """
    if rank == 0 or not X.any():
        return nothing(X)
    data, budget = Scaled(X, typical_sizes(X, rng)), Budget(rank + 1)
    tolerance = max(ROUNDINGS * float(np.finfo(X.dtype).eps), FINEST)
    consensus = _Consensus(data, tolerance, budget, rng)
    basis, anchors = find_basis(data, rank, consensus.relate, budget, rng)
    while len(anchors) > 1 and basis.found.all() and consensus.has_spare(anchors):
        basis, anchors = find_basis(data, len(anchors) - 1, consensus.relate, budget, rng)
    causes = (
        f"it needs blocks of {rank + 1}×{rank + 1} cells with no error or gap, in data of rank "
        f"{rank} with no noise; use method='consensus', or 'blocks' if there is noise"
    )
    return conclude(data, basis, consensus.scores(basis), budget, causes)


@dataclass(frozen=True)
class _Consensus:
    """Both parts ask alike: do r+1 random entries of a line depend on those rows of a design?"""

    data: Scaled
    tolerance: float
    budget: Budget
    rng: Generator

    def relate(self, anchors: Indices, features: Indices) -> LineSearch:
        """Part 1: the design is the anchors, and a line is a feature."""
        design = self.data.features(anchors).T
        search = self._searcher(design, self.budget.line_limit)
        return solve_lines(design, self.data.features, features, search)

    def scores(self, basis: LineSearch) -> LineSearch:
        """Part 2: the design is the basis, and a line is a sample."""
        trusted = np.where(basis.found[:, None], basis.coefficients, np.nan)
        search = self._searcher(trusted, self.budget.line_limit)
        samples = np.arange(len(self.data.X))
        return solve_lines(basis.coefficients, self.data.samples, samples, search)

    def has_spare(self, anchors: Indices) -> bool:
        """Whether one anchor is a mix of the others. Nothing would pin down its scores."""
        draws = SPARE_DRAWS * (self.budget.draws // len(self.data.units) + 1)
        others, last = self.data.features(anchors[:-1]).T, self.data.features(anchors[-1:])
        mix = self._searcher(others, draws)(anchors[-1:], last)
        sizes = np.abs(others).max(axis=1)
        holds = np.abs(others @ mix.coefficients[0] - last[0]) < np.sqrt(self.tolerance) * sizes
        return bool(mix.found[0] and holds.sum() > SPARE_SHARE * (sizes > 0).sum() + len(anchors))

    def _searcher(self, design: Floats, line_limit: int) -> Searcher:
        """Rows are scaled alike, so that one tolerance fits all. A row of zeros tells nothing."""
        sizes = np.abs(design).max(axis=1)
        sizes[sizes == 0] = np.nan
        design = np.ascontiguousarray(design / sizes[:, None])
        terms = (self.budget.meter, self.budget.per_line, line_limit)

        def search(_chosen: Indices, lines: Floats) -> LineSearch:
            coefficients = np.zeros((len(lines), design.shape[1]))
            found = np.count_nonzero(lines, axis=1) == 0
            with np.errstate(over="ignore"):
                lines = lines / sizes
            search_lines(design, lines, coefficients, found, self.tolerance, self.rng, *terms)
            return LineSearch(coefficients, found)

        return search
