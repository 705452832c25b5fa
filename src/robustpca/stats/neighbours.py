"""Predict each value of a series from its neighbours in time, by a Kalman smoother.

The series is white noise plus a level that forgets at a steady rate (an AR(1) process).
"""

from typing import NamedTuple

import numpy as np

from robustpca.base.compiled import kernel
from robustpca.base.types import Floats
from robustpca.stats.robust import median, quantile


class Interpolation(NamedTuple):
    """Each cell's prediction, made without that cell."""

    expected: Floats
    deviation: Floats
    spike: Floats  # how many deviations the cell stands out from both sides; 0 at a step
    memory: float  # the correlation of neighbouring values


def interpolate(series: Floats, times: Floats) -> Interpolation:
    """`times` rise, in units of the usual step. NaN is a value that says nothing."""
    series = series.astype(np.float64)
    center = np.nan_to_num(median(series))
    unit = float(np.nan_to_num(quantile(np.abs(series - center), 0.98))) or 1.0
    y = ((series - center) / unit).clip(-1e50, 1e50)
    total = _mean_square(y) or 1.0
    near, far = (1 - _mean_square(y[lag:] - y[:-lag]) / 2 / total for lag in (1, 4))
    # Noise alone shows a correlation of about 1 / √count.
    near = float(min(near, 1 - 1e-9)) if near * np.count_nonzero(y == y) ** 0.5 > 3 else 0.0
    keep = float(np.clip(np.cbrt(far / near), near, 1 - 1e-10)) if near else 0.0
    level = total * near / keep if near else 1e-12 * total
    white = max(total - level, total * (1 - near) / 100)
    decay = keep ** np.diff(times, prepend=times[0])
    sides = np.empty((2, 2, len(y)))
    _filter(y, decay, level, white, *sides[0])
    _filter(y[::-1].copy(), np.roll(decay, -1)[::-1].copy(), level, white, *sides[1])
    (before, early), (after, late) = sides[0], sides[1][:, ::-1]
    variance = 1 / (1 / early + 1 / late - 1 / level)
    expected = variance * (before / early + after / late)
    # A smooth cycle forgets faster, over a long gap, than its short lags let on.
    lags = (2**power for power in range(2, len(y).bit_length() - 1))
    span = next((lag for lag in lags if _mean_square(y[lag:] - y[:-lag]) > 1.5 * total), np.inf)
    known = np.concatenate([[-np.inf], times[y == y], [np.inf]])
    following = np.searchsorted(known, times)
    away = np.minimum(known[following] - times, times - known[following - 1]).clip(0, 1e9)
    expected *= np.exp(-((np.maximum(away - 1, 0) / span * 2) ** 2))
    variance += white
    variance *= _mean_square((y - expected) / np.sqrt(variance)) or 1.0
    rises = np.sort([y - before, y - after, y - expected], axis=0)
    spike = np.maximum(np.maximum(rises[0], -rises[-1]), 0) / np.sqrt(variance)
    # At an end there is only one side, and its slope must not pass for a spike.
    for end, inner in ((0, y[:3]), (-1, y[-3:])):
        spike[end] = np.fmin(spike[end], abs(np.diff(inner, 2).sum()) / np.sqrt(3 * variance[end]))
    return Interpolation(
        center + unit * expected, unit * np.sqrt(variance), np.nan_to_num(spike), near
    )


def _mean_square(values: Floats) -> float:
    """With the few that are far beyond the rest cut back."""
    squares = values[values == values] ** 2
    if not len(squares):
        return 0.0
    return float(np.minimum(squares, 6 * quantile(squares, 0.85) or np.inf).mean())


@kernel
def _filter(
    y: Floats, decay: Floats, level: float, white: float, means: Floats, variances: Floats
) -> None:
    """The level's mean and variance at each time, given the earlier values."""
    mean, variance = 0.0, level
    for t in range(len(y)):
        mean *= decay[t]
        variance = level + decay[t] ** 2 * (variance - level)
        means[t], variances[t] = mean, variance
        if y[t] == y[t]:
            gain = variance / (variance + white)
            mean += gain * (y[t] - mean)
            variance = gain * white
