"""One series: its other cycles do for it what the other columns do for a matrix."""

from typing import NamedTuple

import numpy as np

from robustpca.base.types import Floats
from robustpca.cells.timeline import Estimates, Prediction, shifted_cells, with_neighbours
from robustpca.stats.cycles import grid_places, noise_by_phase, on_grid
from robustpca.stats.robust import median, spread
from robustpca.stats.seasons import find_period, seasonal_fit
from robustpca.stats.stretches import abrupt, stuck_cells
from robustpca.stats.tuning import LEAST_NOISE, NORMAL_CUT
from robustpca.stats.units import measure_units


class SeriesSplit(NamedTuple):
    expected: Floats
    found: Estimates
    noise: float
    period: int | None


def split_series(values: Floats, times: Floats, period: int | None) -> SeriesSplit:
    faulty, places = stuck_cells(values), grid_places(times, values, period)
    period = period or find_period(on_grid(np.where(faulty, np.nan, values), places))
    center, unit, step = (float(each[0]) for each in measure_units(values[:, None]))
    resting = not spread(values)  # as rain is: then the step is its usual departure
    floor = max(step if resting else step / 3, LEAST_NOISE * unit, 1e-13 * abs(center), 1e-290)
    # A trend may pass through the very values. Their roughness shows the noise all the same.
    roughness = np.nan_to_num(spread(np.diff(values, 2))) / 6**0.5
    floor, outliers = max(floor, 0 if period else roughness), faulty
    for _ in range(2):
        spaced = on_grid(np.where(outliers, np.nan, values), places)
        expected = seasonal_fit(spaced, period)[places]
        residuals = np.where(faulty, np.nan, values - expected)
        noise = noise_by_phase(on_grid(np.abs(residuals), places), period)[places].clip(floor)
        deviations = (residuals / noise)[:, None].clip(-1e100, 1e100)
        far = np.abs(deviations) > NORMAL_CUT**0.5 + 1
        shifted = shifted_cells(Prediction(expected, deviations, far), times)
        outliers = (far | shifted)[:, 0]
        errors = deviations[:, 0] * noise
        outliers = faulty | (outliers if period else abrupt(outliers, values, errors))
    found = with_neighbours(values[:, None], times, expected[:, None], outliers[:, None])
    if not (values[~found.flagged[:, 0]] < 0).any():
        np.maximum(found.best, 0, out=found.best)
    return SeriesSplit(expected, found, float(median(noise)), period)
