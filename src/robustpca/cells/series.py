"""One series: its other cycles do for it what the other columns do for a matrix."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from robustpca.base.types import Floats, Indices
from robustpca.cells.stretches import stuck_cells
from robustpca.cells.timeline import Estimates, Prediction, shifted_cells, with_neighbours
from robustpca.stats.robust import median, quantile, rounding_step
from robustpca.stats.seasons import find_period, folded, seasonal_fit, trend_and_pattern
from robustpca.stats.tuning import LEAST_NOISE, NORMAL_CUT, NORMAL_UNIT, UNIT_QUANTILE


class SeriesSplit(NamedTuple):
    expected: Floats
    found: Estimates
    noise: float
    period: int | None


def split_series(values: Floats, times: Floats, period: int | None) -> SeriesSplit:
    places, faulty = _places(times), stuck_cells(values)
    period = period or find_period(_spaced(np.where(faulty, np.nan, values), places))
    size = max(float(quantile(np.abs(values), 0.9)), 1e-290)
    floor = max(rounding_step(values[:, None])[0] / 3, LEAST_NOISE * size)
    outliers = faulty
    for _ in range(2):
        spaced = _spaced(np.where(outliers, np.nan, values), places)
        expected = seasonal_fit(spaced, period)[places]
        residuals = np.where(faulty, np.nan, values - expected)
        noise = np.maximum(_noise(_spaced(np.abs(residuals), places), period)[places], floor)
        deviations = (residuals / noise)[:, None].clip(-1e100, 1e100)
        far = np.abs(deviations) > NORMAL_CUT**0.5 + 1
        shifted = shifted_cells(Prediction(expected, deviations, far), times)
        outliers = faulty | (far | shifted)[:, 0]
    found = with_neighbours(values[:, None], times, expected[:, None], outliers[:, None])
    if not (values[~found.flagged[:, 0]] < 0).any():
        np.maximum(found.best, 0, out=found.best)
    return SeriesSplit(expected, found, float(median(noise)), period)


def seasonal_patterns(X: Floats, times: Floats, period: int) -> Floats:
    """Each column's usual departure from its mean at each row's phase."""
    places = _places(times)
    spaced = (_spaced(column, places) for column in X.T)
    patterns = np.column_stack([trend_and_pattern(column, period)[1] for column in spaced])
    return (patterns - patterns.mean(axis=0))[places]


def _noise(sizes: Floats, period: int | None) -> Floats:
    """The residuals' deviation at each time. Busy phases have more."""
    usual = quantile(sizes, UNIT_QUANTILE) / NORMAL_UNIT
    if period is None:
        return np.full(len(sizes), usual)
    cycles = folded(np.minimum(sizes, 4 * usual), period)
    # Neighbouring phases are pooled until each estimate rests on some sixty values.
    window = min(60 // len(cycles) | 1, period)
    totals, counts = (
        ndimage.uniform_filter1d(part.sum(axis=0, dtype=float), window, mode="wrap")
        for part in (np.nan_to_num(cycles**2), cycles == cycles)
    )
    by_phase = np.sqrt(totals.clip(0) / np.maximum(counts, 1e-9))
    return np.resize(np.maximum(by_phase, 0.7 * usual), len(sizes))


def _places(times: Floats) -> Indices:
    """Each row's place on an even grid. Rows that would leave most of it empty count as even."""
    places = np.rint(times - times[0]).astype(np.intp)
    return places if places[-1] < 10 * len(times) else np.arange(len(times))


def _spaced(values: Floats, places: Indices) -> Floats:
    spaced = np.full(places[-1] + 1, np.nan)
    spaced[places] = values
    return spaced
