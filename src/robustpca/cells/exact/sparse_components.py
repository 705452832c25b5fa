"""Find components that are zero in many of the rows or columns: they may be blocks of errors."""

from collections.abc import Iterator

import numpy as np

from robustpca.base.types import Floats
from robustpca.cells.exact.factors import Factors, singular_form
from robustpca.cells.exact.regression import Assumptions, Design
from robustpca.cells.tuning import QUICK_EFFORT
from robustpca.stats.linalg import unit_rows


def without_a_sparse_component(factors: Factors, rounding: float) -> Iterator[tuple[Factors, int]]:
    """Fits of one rank less, each lacking a sparse component, and how many lines that touched."""
    left, values, right = singular_form(factors)
    for side, other in ((left, right), (right, left)):
        for direction in sparse_directions(side, 0.0, Assumptions(100 * rounding)):
            rest = np.linalg.svd(direction[None, :]).Vh[1:].T
            reduced = side @ rest, other * values @ rest
            heights = np.abs(unit_rows(side) @ direction)
            touched = int(np.count_nonzero(heights > 0.2 * heights.max()))
            yield Factors(*(reduced if side is left else reduced[::-1])), touched


def sparse_directions(factor: Floats, noise: float, assumed: Assumptions) -> Iterator[Floats]:
    """Unit vectors v for which much of `factor @ v` is 0, to within `noise` of its rows' lengths.

    Then a consensus of the rows gives one coordinate from the others.
    """
    count, rank = factor.shape
    if rank < 2 or count < 2 * rank + 4:
        return
    points = unit_rows(factor[factor.any(axis=1)])
    # The lopsided direction is the likeliest: a block of one sign lies to one side of the rest.
    white, back = np.linalg.qr(points)
    lopsided = white.sum(axis=0)
    for _ in range(4):
        lopsided = unit_rows(((white @ lopsided) ** 3 @ white)[None])[0]
    given: list[Floats] = []
    for guess in (np.linalg.lstsq(back, lopsided)[0], *np.eye(rank)[[0, -1]]):
        turn = np.linalg.svd(guess[None]).Vh
        design = Design(points @ turn[1:].T, np.ones(len(points)))
        fit = design.fit(
            (points @ turn[0])[None], noise, assumed, QUICK_EFFORT * (1 if noise else 8)
        )
        direction = unit_rows(turn[:1] - fit.coefficients @ turn[1:])[0]
        if fit.identified[0] and all(abs(direction @ other) < 0.99 for other in given):
            given.append(direction)
            yield direction
