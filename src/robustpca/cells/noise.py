"""Each column's noise: the same as the others' unless its residuals show otherwise."""

import numpy as np

from robustpca.base.types import Floats
from robustpca.cells.linalg import MEDIAN_SIZE, middle, reciprocal
from robustpca.cells.regression import Lines

# A column has noise of its own if it is this many standard errors from the common value.
_APART = 4.0
# Columns that scatter this many times more than chance would make them have no common value.
_SCATTERED = 1.6
# The error passed on to a column is known to within this share, while the fit is rough or the
# column's leverage is this high.
_DOUBT, _DOMINANT = 0.3, 0.7
_UNCHECKED = 0.95
# However many rows there are, small errors and the cut blur a column's noise by this share.
_MODEL_ERROR = 0.02


def column_noise(
    columns: Lines, leverage: Floats, assumed: Floats, height: int, *, rough: bool
) -> Floats:
    """Noise from the residuals of `columns`, fitted on `height` rows.

    The rows were fitted as if the noise were `assumed`, which gave the columns `leverage`. A row's
    fit absorbs part of each cell's noise, and passes its own error on to every cell: most of all
    to the large columns, and by an amount that is not well known while the fit is `rough`.
    """
    deviations, freedom = columns.noise, columns.kept - columns.coefficients.shape[1]
    # With some cells left out of each row, those that remain weigh more.
    kept = max(float(columns.kept.mean()) / height, 0.05)
    leverage = leverage.clip(0, 1) / (kept + (1 - kept) * leverage)
    free = np.maximum(1 - leverage, 1e-3)
    own = deviations / np.sqrt(free)
    measured = (deviations > 0) & (freedom > 0)
    if not measured.any():
        return own
    common = middle(own[measured])
    passed_on = np.sqrt(leverage * free) * assumed
    predicted = np.hypot(free * common, passed_on)
    doubt = _DOUBT * (rough | (leverage > _DOMINANT)) * (passed_on * reciprocal(predicted)) ** 2
    standard_error = np.sqrt(0.5 / np.maximum(freedom, 1) + _MODEL_ERROR**2 + doubt**2)
    apart = np.log(np.where(measured, deviations * reciprocal(predicted), 1.0)) / standard_error
    scatter = middle(np.abs(apart[measured])) / MEDIAN_SIZE
    if scatter > _SCATTERED:
        pull = np.where(np.abs(apart) < _APART * scatter, 1 / scatter**2, 0.0)
        return np.where(freedom > 0, own * (common * reciprocal(own)) ** pull, common)
    # A column that the fit passes through only seems quiet: nothing measures its noise.
    unmeasured = (freedom <= 0) | ((leverage > _UNCHECKED) & (own < common))
    alike = (measured & (np.abs(apart) < _APART)) | unmeasured
    weights = np.where(alike & measured & ~unmeasured, freedom * free, 0.0)
    weights += 1e-300  # Should no column be measured, all count alike.
    pooled = common * np.sqrt(weights @ np.minimum(own / common, 3) ** 2 / weights.sum())
    return np.where(alike, pooled, own)
