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
    variance: Floats
    spike: Floats  # how many deviations the cell stands out from both sides; 0 at a step
    memory: float  # the correlation of neighbouring values


def interpolate(series: Floats, times: Floats) -> Interpolation:
    """`times` rise, in units of the usual step. NaN is a value that says nothing."""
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
    variance += white
    variance *= _mean_square((y - expected) / np.sqrt(variance)) or 1.0
    rises = np.sort([y - before, y - after, y - expected], axis=0)
    spike = np.maximum(np.maximum(rises[0], -rises[-1]), 0) / np.sqrt(variance)
    return Interpolation(center + unit * expected, unit**2 * variance, np.nan_to_num(spike), near)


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
