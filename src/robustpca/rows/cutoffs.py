"""How large a clean row's squared Mahalanobis distance can be.

`level` is the share of clean normal rows beyond a cut-off, and `dimensions` need not be whole.
"""

import numpy as np
from scipy import special

from robustpca.base.types import Floats

# The share of clean rows that the paper's reweighting steps leave out.
USUAL_LEVEL = 0.025
# The standard deviation of a normal variable, in median absolute deviations.
MAD_TO_SD = 1.482602218505602


def chi2_cutoff(dimensions: float, level: float) -> float:
    """The cut-off when the centre and the covariance are known."""
    return float(special.chdtri(dimensions, level))


def new_row_cutoff(count: float, dimensions: float, level: float) -> float:
    """The cut-off for a row outside the `count` rows that gave the moments (Hotelling's T²)."""
    spare = max(count - dimensions, 1.0)
    tail = special.betaincinv(spare / 2, dimensions / 2, level)
    return float((count * count - 1) / count * (1 - tail) / tail)


def member_cutoff(count: int, outside: float) -> float:
    """The distance that a row has within `count` rows, if it has `outside` from the others."""
    return outside * (count - 1) ** 3 / (count * (count * (count - 2) + outside * (count - 1)))


def trimming_factor(dimensions: float, level: float) -> float:
    """What makes up for the variance that is lost with the outer `level` of normal rows."""
    return float((1 - level) / special.chdtr(dimensions + 2, chi2_cutoff(dimensions, level)))


def as_if_complete(squared: Floats, seen: Floats, dimensions: float) -> Floats:
    """Distances in `seen` dimensions, as equally rare ones in all (Wilson and Hilferty, 1931)."""
    part, whole = 2 / (9 * seen), 2 / (9 * dimensions)
    normal = (np.cbrt(squared / seen) - 1 + part) / np.sqrt(part)
    return dimensions * np.maximum(normal * np.sqrt(whole) + 1 - whole, 0) ** 3


def empirical_cutoff(squared: Floats, level: float, trimmed: bool = False) -> float:
    """The cut-off for sums of squares like `squared`, whose cube roots are close to normal.

    If they are `trimmed` of outliers already, their mean and variance serve better than medians.
    """
    roots, count = np.cbrt(squared), len(squared)
    if trimmed and count > 1:
        middle = roots.mean()
        spread = roots.std(ddof=1) * trimming_factor(1, level) ** 0.5
    else:
        middle = np.median(roots)
        spread = MAD_TO_SD * np.median(np.abs(roots - middle))
    reach = -special.stdtrit(max(count - 1, 1), level) * np.sqrt(1 + 1 / count)
    return float(middle + spread * reach) ** 3
