"""Principal component pursuit by the inexact augmented Lagrangian method (RPCA-ALM).

It minimises the low-rank part's nuclear norm plus a weight times the sparse part's absolute sum.
The method stops before the true minimum, at a point that depends on its path, so the start, the
schedule and the order of the steps are those of the `pyrpca` package, and the results agree.
"""

import numpy as np
from scipy.linalg import eigh

from robustpca.base.compiled import kernel
from robustpca.base.types import Flags, Floats
from robustpca.cells.exact.factors import Factors, Search

# The customary schedule, as in pyrpca: the singular values' threshold starts at the largest over
# FIRST_PENALTY and falls by GROWTH a step, in all by at most PENALTY_RANGE.
FIRST_PENALTY = 1.25
GROWTH = 1.5
PENALTY_RANGE = 1e7
TOLERANCE = 1e-7
MAX_STEPS = 1000
# Missing cells take longer to settle: at 1.5 the method freezes short of the answer.
GROWTH_WITH_GAPS = 1.15
# Components that together hold less of the low-rank part are left over from stopping at TOLERANCE.
NEGLIGIBLE = 1e-6
# Past this share of the eigenvectors, LAPACK finds them all faster than it finds some (measured).
FEW = 0.15


def pursue(X: Floats) -> Search:
    """The factors of the low-rank part, whatever its rank. Missing cells cost nothing to change."""
    known = np.ascontiguousarray(~np.isnan(X))
    data = np.array(X, dtype=np.float64, order="C")
    data[~known] = 0
    unit = max(data.max(), -data.min())
    if unit == 0:
        return Search(Factors(np.zeros((len(X), 0)), np.zeros((X.shape[1], 0))))
    data /= unit
    scores, basis, converged = _alternate(data, known)
    energy = (scores**2).sum(axis=0) * (basis**2).sum(axis=0)
    kept = np.flatnonzero(np.cumsum(energy) > NEGLIGIBLE**2 * energy.sum())[::-1]
    failure = (
        f"principal component pursuit did not converge in {MAX_STEPS} steps; use method='consensus'"
    )
    return Search(
        Factors(scores[:, kept] * unit, basis[:, kept]), failure=None if converged else failure
    )


def _alternate(data: Floats, known: Flags) -> tuple[Floats, Floats, bool]:
    """Shrink the singular values, then the cells, until the two parts add up to the data."""
    weight = 1 / np.sqrt(max(data.shape) * known.mean())
    growth = GROWTH if known.all() else GROWTH_WITH_GAPS
    gram = _gram(data)
    largest = np.sqrt(eigh(gram, eigvals_only=True, driver="ev")[-1])
    goal = TOLERANCE**2 * np.trace(gram)
    penalty = FIRST_PENALTY / largest
    ceiling = penalty * PENALTY_RANGE
    dual = data / max(largest, np.abs(data).sum(axis=1).max() / weight)
    work = data + dual / penalty
    rank = 0
    for _ in range(MAX_STEPS):
        scores, basis = _shrink_singular_values(work, 1 / penalty, rank)
        rank = basis.shape[1]
        np.matmul(scores, basis.T, out=work)
        following = min(penalty * growth, ceiling)
        if _shrink_cells(data, known, work, dual, weight, penalty, following) < goal:
            return scores, basis, True
        penalty = following
    return scores, basis, False


def _gram(matrix: Floats) -> Floats:
    return matrix.T @ matrix if matrix.shape[0] >= matrix.shape[1] else matrix @ matrix.T


def _shrink_singular_values(matrix: Floats, by: float, last_rank: int) -> tuple[Floats, Floats]:
    """Factors of `matrix` with each singular value lowered `by` so much, smallest first.

    The Gram matrix of the shorter side gives them several times faster than an SVD. Squaring blurs
    singular values under 1e-8 of the largest, and the threshold stays above that.
    """
    gram = _gram(matrix)
    if last_rank < FEW * len(gram):
        squares, vectors = eigh(gram.T, subset_by_value=(by**2, np.inf), overwrite_a=True)
    else:
        squares, vectors = eigh(gram.T, driver="evd", overwrite_a=True)
        squares, vectors = squares[squares > by**2], vectors[:, squares > by**2]
    shrunk = vectors * (1 - by / np.sqrt(squares))
    if matrix.shape[0] >= matrix.shape[1]:
        return matrix @ shrunk, vectors
    return vectors, matrix.T @ shrunk


@kernel
def _shrink_cells(
    data: Floats,
    known: Flags,
    work: Floats,
    dual: Floats,
    weight: float,
    penalty: float,
    following: float,
) -> float:
    """Update the sparse part and the dual in one pass; return the squared misfit.

    `work` comes in as the low-rank part and leaves as the next matrix to shrink. The sparse part is
    whatever a cell has beyond its clipped value, so it is never stored.
    """
    misfit = 0.0
    inverse, ratio = 1 / penalty, penalty / following
    for i in range(data.shape[0]):
        for j in range(data.shape[1]):
            limit = weight * inverse if known[i, j] else 0.0
            carried = dual[i, j] * inverse
            clipped = min(max(data[i, j] - work[i, j] + carried, -limit), limit)
            residual = clipped - carried
            misfit += residual * residual
            dual[i, j] = clipped * penalty
            work[i, j] += residual + clipped * ratio
    return misfit
