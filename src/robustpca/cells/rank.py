"""Which components belong: structure left in the residuals, and components that only fit errors."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from robustpca.base.types import Floats
from robustpca.cells.clipped import ClippedFit
from robustpca.cells.fit import Factors
from robustpca.cells.linalg import quantile, singular_form, top_singular, unit_rows

# A component must beat the largest singular value that noise would give by this factor.
MARGIN = 1.15
# Clipping adds faint echoes of strong components, so weaker ones wait for the next round.
_ECHO = 0.5
# No search for the rank goes further.
MAX_FOUND_RANK = 160


def identifiable_rank(shape: tuple[int, ...]) -> int:
    """Ledermann's bound: past it, factors could not be told from each line's own noise."""
    short = min(shape)
    bound = int((2 * short + 1 - np.sqrt(8 * short + 1)) / 2)
    return min(max(bound, min(short - 1, 1)), MAX_FOUND_RANK)


def residual_structure(fit: ClippedFit, most: int, rng: Generator, at_least: int = 0) -> Factors:
    """Up to `most` components that stand clear of the noise in the fit's residuals."""
    residuals, rows, columns = fit.standardised()
    height, width = residuals.shape
    if fit.rank:
        # What a better fit of this rank would remove is no evidence of a higher one.
        left = np.linalg.qr(fit.scores / rows[:, None]).Q
        right = np.linalg.qr(fit.basis / columns[:, None]).Q
        residuals -= left @ (left.T @ residuals)
        residuals -= residuals @ right @ right.T
    count = min(most, max(at_least, 12, fit.rank // 2))
    left, values, right = top_singular(residuals, count, rng)
    squares = residuals**2
    edge = _typical_length(squares.sum(1), 1 - fit.rank / height)
    edge += _typical_length(squares.sum(0), 1 - fit.rank / width)
    # Residuals at rounding are a thousandth of their level, however regular they look.
    clear = values > max(MARGIN * edge, _ECHO * values.max(initial=0.0), 1.0)
    count = max(np.count_nonzero(clear), min(at_least, len(values)))
    return Factors(
        left[:, :count] * values[:count] * rows[:, None], right[:, :count] * columns[:, None]
    )


def strongest(fit: ClippedFit, most: int | None = None) -> Factors:
    """The fit's `most` strongest components; by default, those that stand clear of its noise."""
    residuals, rows, columns = fit.standardised()
    left, values, right = singular_form(
        Factors(fit.scores / rows[:, None], fit.basis / columns[:, None])
    )
    if most is None:
        noise = max(float(np.sqrt(np.mean(residuals**2))), 0.1)
        most = np.count_nonzero(values > MARGIN * noise * np.sqrt(residuals.shape).sum())
    if most >= fit.rank:
        return fit.factors
    return Factors(
        left[:, :most] * values[:most] * rows[:, None], right[:, :most] * columns[:, None]
    )


def without_a_sparse_component(factors: Factors) -> Iterator[Factors]:
    """Fits of one rank less, each lacking a component that is zero in much of the rows or columns.

    Such a component may be no more than a block of errors.
    """
    left, values, right = singular_form(factors)
    for side, other in ((left, right), (right, left)):
        for direction in _sparse_directions(side):
            rest = np.linalg.svd(direction[None, :]).Vh[1:].T
            reduced = side @ rest, other * values @ rest
            yield Factors(*(reduced if side is left else reduced[::-1]))


def is_peaked(fit: ClippedFit) -> bool:
    """Are there more tiny residuals than noise would give? Then a minority may be clean."""
    sizes = np.abs(fit.X - fit.scores @ fit.basis.T) / fit.row_levels[:, None] / fit.column_levels
    tenth, third = (quantile(sizes.reshape(1, -1), share, 1)[0] for share in (0.1, 0.35))
    return bool(tenth < 0.235 * third)  # the ratio is 0.277 for normal noise


def _typical_length(squares: Floats, share_left: float) -> float:
    """The length of a line of noise, among the lines that have any."""
    total = squares.sum()
    return float(np.sqrt(squares @ squares / total / max(share_left, 1e-9))) if total else 0.0


def _sparse_directions(factor: Floats) -> list[Floats]:
    """Unit vectors v for which much of `factor @ v` is nearly 0, by reweighted least squares."""
    count, rank = factor.shape
    if rank < 2 or count < 2 * rank + 4:
        return []
    points, back = np.linalg.qr(unit_rows(factor))
    leverage = np.einsum("ij,ij->i", points, points)
    directions = unit_rows(points[np.argsort(-leverage)[: 6 if rank < 20 else 2]])
    for _ in range(7):
        heights = (directions @ points.T) ** 2
        low = quantile(heights, 0.4 + 0.6 * rank / count, 1)
        weights = 1 / (heights + low[:, None] + 1e-12 / count)
        spread = (points.T * weights[:, None, :]) @ points
        directions = unit_rows(np.linalg.solve(spread, directions[:, :, None])[:, :, 0])
    distinct: list[Floats] = []
    # Of a direction that is not sparse, the same quantile is about 0.27 / count.
    for direction in directions[low < 0.01 / count]:
        if all(abs(direction @ other) < 0.95 for other in distinct):
            distinct.append(direction)
    return [np.linalg.lstsq(back, direction)[0] for direction in distinct]
