"""A sensor that drifts away from the others, for so long that a fit takes the drift in."""

import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.stats import tuning


def drifting_cells(Z: Floats, times: Floats) -> Flags:
    """The cells of the one column that leaves the others at some time, and never comes back.

    Each column is regressed on all others together with a ramp. Z has no missing cells.
    """
    drifting, varying = np.zeros(Z.shape, bool), np.flatnonzero(np.ptp(Z, axis=0))
    every = len(Z) // tuning.DRIFT_ROWS + 1
    if not 3 <= len(varying) <= len(Z) / every / tuning.DRIFT_ROWS_A_COLUMN:
        return drifting
    columns = Z[::every, varying].astype(np.float64)
    columns -= columns.mean(axis=0)
    onsets = np.quantile(times, np.tile(np.linspace(*tuning.DRIFT_ONSETS), 2))
    powers = np.repeat([1, 2], len(onsets) // 2)
    ramps = ((times[::every, None] - onsets).clip(0) / (times[-1] - onsets + 1)) ** powers
    ramps -= ramps.mean(axis=0)
    heights, left, squares = _regress(columns, ramps)
    column, rival = np.argsort(left.min(axis=1))[:2]
    ramp = left[column].argmin()
    height, share = heights[column, ramp], left[column, ramp]
    noise = np.sqrt(share * squares[column, 0] / len(columns))
    follows = noise < tuning.FOLLOWING * np.std(columns[:, column] - height * ramps[:, ramp])
    # If the ramp explains another column as well, there is no telling which of the two drifts.
    alone = share < tuning.DRIFT_LEAVES * left[rival, ramp]
    if not (follows and alone and abs(height) > tuning.DRIFT_HEIGHT * noise):
        return drifting
    # A ramp that the others show too, each in its own measure, is a real change.
    others = _regress(np.delete(columns, column, 1), ramps[:, [ramp]])[1].min()
    if 1 / others - 1 < tuning.DRIFT_ECHO * (1 / share - 1):
        risen = (times - onsets[ramp]).clip(0) / (times[-1] - onsets[ramp] + 1)
        drifting[:, varying[column]] = abs(height) * risen ** powers[ramp] > noise
    return drifting


def _regress(columns: Floats, ramps: Floats) -> tuple[Floats, Floats, Floats]:
    """Each ramp's height in each column, the share of the squared residuals left, and their sum."""
    # One inverse gives all regressions. The ridge is for columns that repeat others.
    inverse = np.linalg.inv(columns.T @ columns + 1e-6 * np.diag(np.sum(columns**2, axis=0) + 1))
    residuals = columns @ inverse / inverse.diagonal()
    squares = np.sum(residuals**2, axis=0)[:, None] + 1e-12
    unseen = ramps - columns @ (inverse @ (columns.T @ ramps))
    shared = residuals.T @ ramps
    heights = shared / (np.sum(unseen**2, axis=0) + shared**2 / squares + 1e-12)
    left = np.maximum(1 - heights * shared / squares, 1e-12)
    return heights, left, squares
