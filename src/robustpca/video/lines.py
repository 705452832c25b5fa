"""The solver's robust regression, as a recording needs it."""

import numpy as np

from robustpca.base.types import Floats
from robustpca.cells.regression import ROUNDING_32, ROUNDING_64, Regression, Style

# Residuals within this many deviations are noise, even the skewed noise of photon counts.
NOISE_REACH = 5.0


def fit_exactly(lines: Floats, factor: Floats, dtype: np.dtype) -> Floats:
    """Coefficients for data with no noise, which a clean minority of a line is enough to fix."""
    style = Style(ROUNDING_32 if dtype == np.float32 else ROUNDING_64)
    return Regression(factor, None, style).fit(lines).coefficients


def recentre(lines: Floats, factor: Floats, coefficients: Floats, noise: Floats | float) -> Floats:
    """Move a robust fit to the mean of the noise. On counts it settles on the commonest value."""
    residual = lines - coefficients @ factor.T
    residual = np.where(np.abs(residual) < NOISE_REACH * noise, residual, 0)
    return coefficients + residual @ np.linalg.pinv(factor).T
