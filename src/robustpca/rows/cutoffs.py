"""How large a clean row's squared Mahalanobis distance can be.

`level` is the share of clean normal rows beyond a cut-off, and `dimensions` need not be whole.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from robustpca.base.types import Floats
from robustpca.rows.tuning import USUAL_LEVEL
from robustpca.stats.robust import median, spread

# With so many degrees of freedom, an F distribution is a χ² one to 7 digits.
_NORMAL = 1e9
_LEVELS = np.append(np.linspace(1, 0.2, 9), np.geomspace(0.1, 1e-20, 58))


@dataclass(frozen=True)
class Tail:
    """Clean rows' squared distances are `scale` × `dimensions` × F(`dimensions`, `freedom`)."""

    dimensions: float
    freedom: float = _NORMAL
    scale: float = 1.0

    @classmethod
    def of_new_rows(cls, count: float, dimensions: float) -> "Tail":
        """For a normal row outside the `count` rows that gave the moments (Hotelling's T²)."""
        spare = max(count - dimensions, 1.0)
        return cls(dimensions, spare, (count * count - 1) / count / spare)

    @classmethod
    def through(cls, middle: float, far: float, dimensions: float) -> "Tail":
        """The one with the cut-off `far` at the usual level, and about the median `middle`."""
        freedoms = np.append(_NORMAL, np.geomspace(3000, 0.5, 60))
        ratios = [
            cls(dimensions, f).cutoff(USUAL_LEVEL) / cls(dimensions, f).cutoff(0.5)
            for f in freedoms
        ]
        freedom = freedoms[min(int(np.searchsorted(ratios, far / middle)), len(freedoms) - 1)]
        return cls(dimensions, float(freedom)).with_cutoff(far, USUAL_LEVEL)

    def cutoff(self, level: float) -> float:
        if self.freedom == _NORMAL:
            return self.scale * chi2_cutoff(self.dimensions, level)
        share = special.betaincinv(self.freedom / 2, self.dimensions / 2, level)
        return float(self.scale * self.freedom * (1 - share) / share)

    def p_values(self, squared: Floats) -> Floats:
        return special.fdtrc(self.dimensions, self.freedom, squared / self.scale / self.dimensions)

    def as_rare_as(self, squared: Floats, other: "Tail") -> Floats:
        """The squared distances that have the p-values that these have in the `other`."""
        theirs, ours = (
            np.array([tail.cutoff(level) for level in _LEVELS]) for tail in (other, self)
        )
        return np.interp(squared, theirs, ours) * np.maximum(squared / theirs[-1], 1)

    def with_cutoff(self, squared: float, level: float) -> "Tail":
        return replace(self, scale=self.scale * squared / self.cutoff(level))


def chi2_cutoff(dimensions: float, level: float) -> float:
    """The cut-off when the centre and the covariance are known."""
    return float(special.chdtri(dimensions, level))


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
        width = roots.std(ddof=1) * trimming_factor(1, level) ** 0.5
    else:
        middle, width = median(roots), spread(roots)
    reach = -special.stdtrit(max(count - 1, 1), level) * np.sqrt(1 + 1 / count)
    return float(middle + width * reach) ** 3
