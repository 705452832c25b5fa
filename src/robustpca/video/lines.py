"""The solver's robust regression, as a recording needs it."""

import numpy as np

from robustpca.base.types import Floats
from robustpca.cells.regression import Assumptions as Style
from robustpca.cells.regression import Design, Regression
from robustpca.cells.tuning import ROUNDING_32, ROUNDING_64

# Residuals within this many deviations are noise, even the skewed noise of photon counts.
NOISE_REACH = 5.0
# Columns that show how large the usual noise is.
PILOT_COLUMNS = 100


def mix(scores: Floats, basis: Floats) -> Floats:
    """The pictures of `basis` summed in the proportions `scores`, in the basis's type."""
    return np.tensordot(scores.astype(basis.dtype), basis, axes=1)


def fit_exactly(lines: Floats, factor: Floats, dtype: np.dtype) -> Floats:
    """Coefficients for data with no noise, which a clean minority of a line is enough to fix."""
    style = Style(ROUNDING_32 if dtype == np.float32 else ROUNDING_64)
    return Regression(factor, None, style).fit(lines).coefficients


def fit_columns(columns: Floats, factor: Floats, step: float, search: bool) -> Floats:
    """Coefficients, (rank, columns), for noisy values that lie `step` apart.

    Where least squares leaves nothing but the usual noise, a robust fit would only repeat it.
    """
    design = Design(factor, np.ones(len(factor)))
    coefficients = np.dot(np.linalg.pinv(factor).astype(columns.dtype), columns)
    worst = np.abs(columns - np.dot(factor.astype(columns.dtype), coefficients)).max(axis=0)
    pilot = design.fit(columns[:, :: len(worst) // PILOT_COLUMNS + 1].T, 0.0, Style())
    usual = max(float(np.median(np.nan_to_num(pilot.noise))), step)
    suspect = ~(worst < NOISE_REACH * usual)
    if suspect.any():
        lines = np.ascontiguousarray(columns[:, suspect].T, float)
        # A descent stalls where errors of one sign fill 40% of a line; a search does not.
        fit = design.fit(lines, usual * search, Style(), Style().quick_effort * search)
        noise = np.maximum(fit.noise, step)[:, None]
        coefficients[:, suspect] = recentre(lines, factor, fit.coefficients, noise).T
    return coefficients


def recentre(lines: Floats, factor: Floats, coefficients: Floats, noise: Floats | float) -> Floats:
    """Move a robust fit to the mean of the noise. On counts it settles on the commonest value."""
    residual = lines - coefficients @ factor.T
    residual = np.where(np.abs(residual) < NOISE_REACH * noise, residual, 0)
    return coefficients + residual @ np.linalg.pinv(factor).T
