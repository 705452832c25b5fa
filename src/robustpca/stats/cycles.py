"""Put unevenly spaced rows on a grid of cycles, and measure what differs by phase."""

import numpy as np
from scipy import ndimage

from robustpca.base.types import Floats, Indices
from robustpca.stats.robust import MAD_TO_SD, quantile, spread
from robustpca.stats.seasons import folded, seasonal_fit, trend, trend_and_pattern
from robustpca.stats.tuning import NORMAL_UNIT, UNIT_QUANTILE


def seasonal_patterns(X: Floats, times: Floats, period: int) -> Floats:
    """Each column's usual departure from its mean at each row's phase."""
    places = grid_places(times, X[:, 0], period)
    spaced = (on_grid(column, places) for column in X.T)
    patterns = np.column_stack([trend_and_pattern(column, period)[1] for column in spaced])
    return (patterns - patterns.mean(axis=0))[places]


def noise_by_phase(sizes: Floats, period: int | None) -> Floats:
    """The residuals' deviation at each time. Busy phases, or busy stretches, have more."""
    usual = quantile(sizes, UNIT_QUANTILE) / NORMAL_UNIT
    if period is None:
        return np.maximum(MAD_TO_SD * trend(sizes, max(len(sizes) // 8, 50)), usual)
    cycles = folded(np.minimum(sizes, 4 * usual), period)
    # Neighbouring phases are pooled until each estimate rests on some sixty values.
    window = min(60 // len(cycles) | 1, period)
    totals, counts = (
        ndimage.uniform_filter1d(part.sum(axis=0, dtype=float), window, mode="wrap")
        for part in (np.nan_to_num(cycles**2), cycles == cycles)
    )
    by_phase = np.sqrt(totals.clip(0) / np.maximum(counts, 1e-9))
    return np.resize(np.maximum(by_phase, 0.7 * usual), len(sizes))


def grid_places(times: Floats, values: Floats, period: int | None) -> Indices:
    """Each row's place on an even grid: by the clock, or by count where that suits better.

    A period in rows may skip pauses, as five business days do.
    """
    places, counted = np.rint(times - times[0]).astype(np.intp), np.arange(len(times))
    if places[-1] >= 10 * len(times):
        return counted
    if period is None or places[-1] == counted[-1]:
        return places
    misses = [
        spread(values - seasonal_fit(on_grid(values, each), period)[each])
        for each in (places, counted)
    ]
    return places if misses[0] <= misses[1] else counted


def on_grid(values: Floats, places: Indices) -> Floats:
    spaced = np.full(places[-1] + 1, np.nan)
    spaced[places] = values
    return spaced
