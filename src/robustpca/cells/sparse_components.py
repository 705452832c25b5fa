"""Find components that are zero in much of the rows or columns: they may be blocks of errors."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from robustpca.base.types import Floats
from robustpca.cells.fit import Factors
from robustpca.cells.linalg import quantile, singular_form, unit_rows

# Each candidate costs a refit, and the sparsest are the likeliest.
_MOST_CANDIDATES = 3


def without_a_sparse_component(factors: Factors) -> Iterator[tuple[Factors, int]]:
    """Fits of one rank less, each lacking a sparse component, and how many lines that touched."""
    left, values, right = singular_form(factors)
    for side, other in ((left, right), (right, left)):
        for direction in islice(_sparse_directions(side), _MOST_CANDIDATES):
            rest = np.linalg.svd(direction[None, :]).Vh[1:].T
            reduced = side @ rest, other * values @ rest
            heights = np.abs(unit_rows(side) @ direction)
            touched = int(np.count_nonzero(heights > 0.2 * heights.max()))
            yield Factors(*(reduced if side is left else reduced[::-1])), touched


def _sparse_directions(factor: Floats) -> Iterator[Floats]:
    """Vectors v for which much of `factor @ v` is nearly 0, by reweighted least squares."""
    count, rank = factor.shape
    if rank < 2 or count < 2 * rank + 4:
        return
    points, back = np.linalg.qr(unit_rows(factor))
    # A line that the component touches has more leverage; start from a spread of such lines.
    order = np.argsort(-np.einsum("ij,ij->i", points, points))
    starts = max(min(400 // rank**2, 12), 2)
    directions = unit_rows(points[order[np.arange(starts) ** 2 * count // 3 // starts**2]])
    # A wide block of one sign is lopsided more than it is sparse: add starts that climb the skew.
    lopsided = np.vstack([points.sum(axis=0), directions[::2]])
    for _ in range(3):
        lopsided = unit_rows((lopsided @ points.T) ** 2 @ points)
    directions = np.vstack([directions, lopsided, unit_rows(points.sum(axis=0)[None])])
    directions = directions[directions.any(axis=1)]
    for step in range(12):
        heights = (directions @ points.T) ** 2 * count
        # Of a direction that is not sparse, this quantile is about 0.27.
        low = quantile(heights, 0.4 + 0.6 * rank / count, 1)
        if step >= 7 and low.min() > 0.08:
            return
        weights = 1 / (heights + low[:, None] + 1e-12)
        spread = (points.T * weights[:, None, :]) @ points
        directions = unit_rows(np.linalg.solve(spread, directions[:, :, None])[:, :, 0])
    given: list[Floats] = []
    for direction in directions[np.argsort(low)[: np.count_nonzero(low < 0.01)]]:
        if all(abs(direction @ other) < 0.95 for other in given):
            given.append(direction)
            yield np.linalg.lstsq(back, direction)[0]
