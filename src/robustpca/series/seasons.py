"""The period, the trend and the seasonal pattern of an evenly spaced series with gaps."""

import numpy as np
from scipy import ndimage

from robustpca.base.types import Floats, Indices
from robustpca.stats.robust import median, quantile, spread

# A period must fit this many times into a series, and leave under this share of its variance:
# less, if its cycles are few.
FEWEST_CYCLES, SEASONAL_ERROR = 3, 0.9
# The trend is a median over this many cycles, so that an event of one cycle doesn't move it. A
# changing pattern is a median over this many.
TREND_CYCLES, PATTERN_CYCLES = 4, 12


def find_period(series: Floats) -> int | None:
    """The lag whose other cycles best predict each cycle, among the autocorrelation's peaks."""
    count = len(series)
    detrended = np.nan_to_num(series - trend(series, count // FEWEST_CYCLES))
    reach = 1.5 * quantile(np.abs(detrended), 0.95)
    if not reach > 0:
        return None
    y = detrended.clip(-reach, reach) / reach
    power = np.abs(np.fft.rfft(y, 2 * count)) ** 2
    correlation = np.fft.irfft(power)[: count // FEWEST_CYCLES + 2]
    inner = correlation[1:-1]
    peaks = np.flatnonzero((inner > correlation[:-2]) & (inner >= correlation[2:])) + 1
    # Height over the deepest trough before it: slow change lifts every short lag.
    heights = (correlation - np.minimum.accumulate(correlation))[peaks]
    best = peaks[np.argsort(-heights)[:8]]
    lags = {lag + off for lag in best.tolist() for off in (-1, 0, 1)} - {0, 1}
    y[np.isnan(series)] = np.nan
    errors = {lag: _seasonal_error(y, lag) for lag in sorted(lags)}
    good = [lag for lag, (_, share) in errors.items() if share < SEASONAL_ERROR - lag / count / 2]
    least = min((errors[lag][0] for lag in good), default=0.0)
    return next((lag for lag in good if errors[lag][0] <= 1.1 * least + 0.003), None)


def _seasonal_error(y: Floats, period: int) -> tuple[float, float]:
    """The mean square error of the other cycles' mean, and its share of the error without it."""
    # A mean over whole cycles has none of the pattern in it.
    slow = ndimage.uniform_filter1d(np.nan_to_num(y), TREND_CYCLES * period, mode="wrap")
    cycles = folded(y - slow, period)
    others = np.count_nonzero(cycles == cycles, axis=0) - 1
    missed = cycles - (np.nansum(cycles, axis=0) - cycles) / np.where(others > 0, others, np.nan)
    if np.isnan(missed).all():
        return np.inf, 1.0
    error = float(np.nanmean(missed**2))
    return error, error / max(float(np.nanvar(cycles)), 1e-300)


def seasonal_fit(series: Floats, period: int | None) -> Floats:
    """A slow trend plus, with a period, a pattern that may itself change slowly."""
    if period is None:
        return trend(series, len(series) // 4)
    fit = _additive(series, period)
    if (series[series == series] > 0).all():  # Then the pattern may grow with the trend.
        other = np.exp(_additive(np.log(series), period))
        misses = [
            np.nanmean(np.abs(series - each).clip(0, spread(series))) for each in (fit, other)
        ]
        return other if misses[1] < misses[0] else fit
    return fit


def trend_and_pattern(series: Floats, period: int) -> tuple[Floats, Floats]:
    """A slow trend, and the median about it at each phase."""
    pattern = np.zeros_like(series)
    for _ in range(3):
        slow = trend(series - pattern, TREND_CYCLES * period)
        pattern = np.resize(_bridged(median(folded(series - slow, period), 0)), len(series))
    return slow, pattern


def _additive(series: Floats, period: int) -> Floats:
    slow, steady = trend_and_pattern(series, period)
    cycles = folded(series - slow, period)
    # Each cycle gets the median of those around it, without itself.
    reach = min(PATTERN_CYCLES, len(cycles) - 1)
    local = np.empty_like(cycles)
    for start in range(0, len(cycles), block := max(2**20 // (reach * period), 1)):
        own = np.arange(start, min(start + block, len(cycles)))[:, None]
        around = (own - reach // 2).clip(0, len(cycles) - 1 - reach) + np.arange(reach)
        local[own[:, 0]] = median(cycles[around + (around >= own)], 1)
    near = local.ravel()[: len(series)]
    near = np.where(np.isnan(near), steady, near)
    # The steady pattern has seen the value that it is compared with, which flatters it.
    misses = [spread(series - slow - each) for each in (steady, near)]
    return slow + (steady if misses[0] * (1 + 3 / len(cycles)) < misses[1] else near)


def folded(series: Floats, period: int) -> Floats:
    """One cycle to a row."""
    return np.pad(series, (0, -len(series) % period), constant_values=np.nan).reshape(-1, period)


def trend(series: Floats, window: int) -> Floats:
    """A running median. The series is turned about each end, so that a slope carries on there."""
    present = np.flatnonzero(series == series)
    values, running = series[present], np.full(len(series), np.nan)
    reach = min(window, len(values) - 1) // 2
    if reach > 0:
        count = min(max(reach // 4, 3), len(values) // 2)
        first, last = (_end_level(values[::way], count) for way in (1, -1))
        before, after = 2 * first - values[reach:0:-1], 2 * last - values[-2 : -reach - 2 : -1]
        padded = np.concatenate([before, values, after])
        values = ndimage.median_filter(padded, 2 * reach + 1)[reach:-reach]
    running[present] = values
    return _bridged(running)


def _end_level(values: Floats, count: int) -> float:
    """Where a robust line through the first values starts."""
    slope = median(values[count : 2 * count] - values[:count]) / count
    about = values[: 2 * count] - slope * np.arange(2 * count)
    # A steep curve leaves that line, and then the first values agree among themselves.
    local = np.array([values[0], 2 * values[1] - values[min(2, len(values) - 1)]])
    rough = np.nan_to_num(spread(np.diff(about, 2)))
    curved = abs(local[0] - local[1]) < 3 * rough < np.abs(local - median(about)).min()
    return float(local[0] if curved else median(about))


def _bridged(values: Floats) -> Floats:
    present = np.flatnonzero(values == values)
    if not len(present):
        return np.zeros(len(values))
    return np.interp(np.arange(len(values)), present, values[present])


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


def seasonal_patterns(log: Floats, times: Floats, period: int) -> Floats:
    """Each series' usual departure from its mean at each row's phase."""
    places = grid_places(times, log[0], period)
    patterns = np.array([trend_and_pattern(on_grid(series, places), period)[1] for series in log])
    return (patterns - patterns.mean(axis=1, keepdims=True))[:, places]
