"""R2PCA with noise: Algorithm 1 of the paper's supplement."""

from dataclasses import replace
from numbers import Integral

import numpy as np
from numpy.random import Generator
from scipy.sparse import csc_array
from scipy.sparse.linalg import lsqr

from robustpca.base.errors import InputError
from robustpca.base.types import Flags, Floats, Indices
from robustpca.cells.exact.factors import Search
from robustpca.cells.paper.blocks_kernels import search_blocks_of, search_samples
from robustpca.cells.paper.search import (
    Budget,
    LineSearch,
    Scaled,
    conclude,
    nothing,
    solve_lines,
    typical_sizes,
)
from robustpca.cells.paper.subspace import find_basis
from robustpca.stats.robust import median

# A block's side beyond the rank. With one, an error often hides in the noise; each further one
# multiplies the draws.
SPARE = 2
# "Within the noise level" allows this many standard deviations over what noise alone gives.
MARGIN = 2.0
# Without noise, rounding takes its place: so many times the input's precision, or in float64
# enough for numbers that were written down with 12 digits.
ROUNDINGS = 4
FINEST = 1e-11
# A feature that is zero but for the noise seldom gets a fit of more standard deviations than this.
DARK = 10.0
# Every block can pass and the whole still be wrong, so some rows check it. A fit that misses
# them by this much has an error of about 5% (measured).
CHECKED_ROWS, MOST_MISFIT = 64, 0.03
# Steps of the sparse least squares for the kernel; it starts close and needs a few dozen.
KERNEL_STEPS = 200


def search_blocks(
    X: Floats, rank: int, noise: float, rng: Generator, block_size: int | None = None
) -> Search:
    """Estimate the subspace from k×k blocks of rank r within the noise, then each sample from k
    entries that lie as close to it. `block_size` is k, by default rank + 2."""
    side = _side(block_size, rank, X.shape)
    if rank == 0 or not X.any():
        return nothing(X)
    rounding = max(ROUNDINGS * float(np.finfo(X.dtype).eps), FINEST)
    # In these units the noise is 1.
    data = Scaled(X, np.maximum(noise, rounding * typical_sizes(X, rng)))
    budget = Budget(side)
    projections = _Projections(data, side, budget, rng)
    basis, anchors = find_basis(data, rank, projections.relate, budget, rng)
    basis = projections.kernel(basis, anchors)
    telling = _telling_features(data, basis, anchors, side)

    def search(_chosen: Indices, lines: Floats) -> LineSearch:
        lines = np.where(telling, lines, np.nan)
        scores, found = np.zeros((len(lines), rank)), np.zeros(len(lines), dtype=bool)
        level = np.sqrt(side - rank) + MARGIN
        search_samples(
            basis.coefficients, lines, scores, found, side, level, rounding, rng, *budget.terms
        )
        return LineSearch(scores, found)

    scores = solve_lines(basis.coefficients, data.samples, np.arange(len(X)), search)
    causes = (
        f"it needs blocks of {side}×{side} cells with no error or gap, in data of rank exactly "
        f"{rank} with noise of at most {noise:.3g}; use method='consensus'"
    )
    result = conclude(data, basis, scores, budget, causes)
    if result.failure or _misfit(data, basis, scores, rng) <= MOST_MISFIT:
        return result
    failure = (
        f"the fit misses the data by far more than the noise of {noise:.3g}: in blocks of "
        f"{side}×{side} cells, that noise hides errors or weak components; use method='consensus'"
    )
    return replace(result, failure=failure)


def _misfit(data: Scaled, basis: LineSearch, scores: LineSearch, rng: Generator) -> float:
    """The features' median residuals beyond the noise, relative to their median sizes."""
    rows = rng.permutation(len(data.X))[:CHECKED_ROWS]
    values = data.samples(rows)
    residuals = values - scores.coefficients[rows] @ basis.coefficients.T
    sizes, misses = (median(np.nan_to_num(np.abs(M)), axis=0) for M in (values, residuals))
    weights = data.units / data.units.max()
    beyond = np.linalg.norm(np.maximum(misses - MARGIN, 0) * weights)
    return float(beyond / np.linalg.norm(np.maximum(sizes, 1) * weights))


def _side(block_size: int | None, rank: int, shape: tuple[int, ...]) -> int:
    if block_size is None:
        return min(rank + SPARE, *shape)
    if not isinstance(block_size, Integral) or not rank < block_size <= min(shape):
        raise InputError(
            f"block_size must be a whole number above the rank and within X's shorter side, from "
            f"{rank + 1} to {min(shape)}, not {block_size!r}"
        )
    return int(block_size)


def _telling_features(data: Scaled, basis: LineSearch, anchors: Indices, side: int) -> Flags:
    """The features that rise above the noise. A dark one lies close to any sample's scores."""
    brightness = median(np.nan_to_num(np.abs(data.features(anchors))), axis=1)
    telling = basis.found & (np.abs(basis.coefficients) @ brightness > DARK)
    return telling if telling.sum() >= 2 * side else basis.found


class _Projections:
    """Part 1: collects the columns of A, k − r null vectors from each block that passes."""

    def __init__(self, data: Scaled, side: int, budget: Budget, rng: Generator) -> None:
        self.data, self.side, self.budget, self.rng = data, side, budget, rng
        self.features: list[Indices] = []
        self.null_vectors: list[Floats] = []

    def relate(self, anchors: Indices, features: Indices) -> LineSearch:
        design = self.data.features(anchors)
        rank, spare = len(anchors), self.side - len(anchors)
        # Noise alone leaves a (k−r)×(k−r) Gaussian block, whose norm is about 2√(k−r).
        level = 2 * np.sqrt(spare) + MARGIN

        def search(chosen: Indices, lines: Floats) -> LineSearch:
            found = np.zeros(len(chosen), dtype=bool)
            if self.budget.spent:
                return LineSearch(np.zeros((len(chosen), rank)), found)
            others = self._others(anchors, chosen)
            extra = self.data.features(others.ravel()).reshape(*others.shape, len(lines.T))
            own = np.concatenate([lines[:, None], extra], axis=1)
            vectors = np.zeros((len(chosen), self.side, self.side))
            search_blocks_of(design, own, vectors, found, level, self.rng, *self.budget.terms)
            members = np.column_stack([np.tile(anchors, (len(chosen), 1)), chosen, others])
            self.features.append(members[found])
            self.null_vectors.append(vectors[found, rank:])
            leading = vectors[:, :rank]
            mixes = np.linalg.pinv(leading[:, :, :rank]) @ leading[:, :, rank, None]
            return LineSearch(mixes[:, :, 0], found)

        return solve_lines(design.T, self.data.features, features, search)

    def _others(self, anchors: Indices, chosen: Indices) -> Indices:
        """Line 9: for each index set, k − r − 1 random features outside it."""
        taken = np.column_stack([np.tile(anchors, (len(chosen), 1)), chosen])
        for _ in range(self.side - len(anchors) - 1):
            drawn = self.rng.integers(len(self.data.units) - taken.shape[1], size=len(chosen))
            for skipped in np.sort(taken, axis=1).T:
                drawn += drawn >= skipped
            taken = np.column_stack([taken, drawn])
        return taken[:, len(anchors) + 1 :]

    def kernel(self, start: LineSearch, anchors: Indices) -> LineSearch:
        """Line 26. With noise Aᵀ has no kernel, so minimise |AᵀU| with U fixed on the anchors."""
        if not start.found.any():
            return start
        vectors, members = np.concatenate(self.null_vectors), np.concatenate(self.features)
        members = np.repeat(members, vectors.shape[1], axis=0).ravel()
        columns = np.arange(len(members)) // self.side
        shape = (columns[-1] + 1, len(start.found))
        constraints = csc_array((vectors.ravel(), (columns, members)), shape=shape)
        lengths = np.sqrt(np.bincount(members, vectors.ravel() ** 2, minlength=shape[1]))
        freedom = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
        freedom[anchors] = 0
        free = constraints * freedom
        steps = [
            lsqr(free, misfit, iter_lim=KERNEL_STEPS)[0] * freedom
            for misfit in (constraints @ start.coefficients).T
        ]
        return LineSearch(start.coefficients - np.column_stack(steps), start.found)
