"""Tell signal from noise: in a fit's residuals, and among its components."""

import numpy as np
from numpy.random import Generator

from robustpca.base.types import Floats
from robustpca.cells.exact.clipped import ClippedFit
from robustpca.cells.exact.factors import Factors, singular_form
from robustpca.cells.tuning import MARGIN
from robustpca.stats.linalg import top_singular
from robustpca.stats.robust import quantile

# Clipping adds faint echoes of strong components, so weaker ones wait for the next round.
_ECHO = 0.5
# Only so many of the lines with most leverage are suspected of carrying a component alone.
_HEAVY_LINES = 6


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
    count = max(int(clear.sum()), min(at_least, len(values)))
    return Factors(
        left[:, :count] * values[:count] * rows[:, None], right[:, :count] * columns[:, None]
    )


def strongest(fit: ClippedFit, most: int) -> Factors:
    """The fit's `most` strongest components, with each line in units of its level."""
    _, rows, columns = fit.standardised()
    scaled = Factors(fit.scores / rows[:, None], fit.basis / columns[:, None])
    left, values, right = singular_form(scaled)
    return Factors((left * values)[:, :most] * rows[:, None], right[:, :most] * columns[:, None])


def strength_without_one_line(loadings: Floats) -> tuple[Floats, Floats]:
    """The singular values and vectors that are left when the least dispensable line is removed."""
    orthonormal, rest = np.linalg.qr(loadings)
    leverage = np.einsum("ij,ij->i", orthonormal, orthonormal)
    heavy = np.argsort(-leverage)[: min(np.count_nonzero(leverage > 0.5), _HEAVY_LINES)]
    spare = len(loadings) > loadings.shape[1]
    trials = [np.delete(loadings, line, axis=0) for line in heavy if spare] or [rest]
    results = (np.linalg.svd(trial, full_matrices=False)[1:] for trial in trials)
    return min(results, key=lambda result: result[0][-1])


def is_peaked(fit: ClippedFit) -> bool:
    """Are there more small residuals than noise would give? Then only a minority may be clean."""
    inner, outer = _quantile_ratios(fit)
    return inner < 0.235 or (fit.is_swamped and outer < 0.28)


def leaves_plain_noise(fit: ClippedFit) -> bool:
    """Does the fit explain most of the data, and leave residuals in the shape of normal noise?"""
    return not fit.is_swamped and _quantile_ratios(fit)[1] > 0.24


def _quantile_ratios(fit: ClippedFit) -> tuple[float, float]:
    """0.277 and 0.315 for normal residuals. A few errors lower the second, and many lower both."""
    sizes = fit.distances() / fit.row_levels[:, None] / fit.column_levels
    tenth, third, most = (float(quantile(sizes, share)) + 1e-300 for share in (0.1, 0.35, 0.85))
    return tenth / third, third / most


def _typical_length(squares: Floats, share_left: float) -> float:
    """The length of a line of noise, among the lines that have any."""
    total = squares.sum()
    return float(np.sqrt(squares @ squares / total / max(share_left, 1e-9))) if total else 0.0
