"""Tell a relation that holds up to rounding, such as a rounded total, from an exact one."""

import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.rows import cutoffs
from robustpca.rows.ellipsoid import Ellipsoid
from robustpca.rows.search import Subset

# A step is judged by this many gaps between neighbouring values; under 4, any step would fit.
MOST_GAPS, FEWEST_GAPS = 32, 4
# This share of them must be whole steps, to within what single precision loses.
ON_GRID, OFF_STEP = 0.8, 0.02
# Steps that are tried, as parts of a small gap. They find a grid in any units; powers of ten
# find the usual one where the values lie too far apart for that.
PARTS = 1 / np.arange(1, 201)
TENTHS = 10.0 ** -np.arange(8)
# Values closer than this many units differ only by the arithmetic that made them.
SAME = 1e-9
# One row that misses an exact relation by a step is a typo.
FEWEST_ROUNDED = 2


def rounding_variance(Z: Floats, unit: Floats, continuous: Flags) -> Floats:
    """The variance that rounding gave each `continuous` column of the standardized rows Z."""
    steps = np.zeros(len(unit))
    for column in np.flatnonzero(continuous):
        steps[column] = _grid_step(Z[:, column], unit[column])
    return np.minimum(steps, 1) ** 2 / 12


def is_misled(found: Subset, Z: Floats, slack: Floats, rounding: Floats) -> bool:
    """Whether more rows than chance would flag were left out for their rounding alone."""
    if not rounding.any():
        return False
    others = Z[~found.rows]
    cutoff = cutoffs.chi2_cutoff(found.shape.dimensions, cutoffs.USUAL_LEVEL)
    blurred = Ellipsoid.around(found.moments, slack + rounding).squared(others)
    pardoned = (blurred <= cutoff) & (found.shape.squared(others) > 2 * blurred)
    return bool(pardoned.sum() >= max(FEWEST_ROUNDED, cutoffs.USUAL_LEVEL * len(Z)))


def _grid_step(cells: Floats, unit: float) -> float:
    """The widest step, in units, of a grid that holds most cells; 0 if there is none."""
    gaps = np.diff(np.sort(cells))
    gaps = gaps[gaps > SAME]
    if len(gaps) < FEWEST_GAPS:
        return 0.0
    gaps = np.sort(gaps[:: -(-len(gaps) // MOST_GAPS)])
    small = gaps[len(gaps) // 4]
    digits = np.log10(small) + np.log10(unit)
    decade = small * 10 ** (np.floor(digits + OFF_STEP) - digits)
    steps = np.concatenate([small * PARTS, decade * TENTHS])
    counts = gaps / steps[:, None]
    whole = np.abs(counts - np.maximum(np.rint(counts), 1)) < OFF_STEP
    return float(steps[whole.mean(axis=1) >= ON_GRID].max(initial=0))
