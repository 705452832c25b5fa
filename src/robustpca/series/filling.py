"""Estimate the unknown readings of a series from those on both sides, by kriging."""

from typing import NamedTuple

import numpy as np

from robustpca.base.types import Flags, Floats, Indices
from robustpca.series.prediction import INFORMED
from robustpca.series.runs import mostly_within, runs, sampled, without
from robustpca.stats.robust import median, quantile

# A gap of this many steps is bridged even where nothing else predicts it.
SHORT_GAP = 6
# A reading is ordinary within this many deviations.
ORDINARY = 5
# A series with so few values, such as a switch, keeps to them.
FEW_LEVELS = 10


class Filled(NamedTuple):
    values: Floats
    predictable: Flags  # the prediction narrows the estimate, or leaves little more than noise


def estimate(times: Floats, series: Floats, predicted: Floats) -> Filled:
    """The series without its NaN. It is bridged alone, or as departures from what was `predicted`.

    Each reading gets the way with the smaller variance.
    """
    found, wanted = Filled(series.copy(), series == series), np.flatnonzero(series != series)
    if len(wanted) in (0, len(series)):
        return found
    unit = np.nanmax(np.abs(series)) or 1.0  # so that no square overflows
    alone, doubt, *_ = _bridge(series / unit, times, wanted)
    aided, other, noise, near = _bridge((series - predicted) / unit, times, wanted)
    found.values[wanted] = np.where(other < doubt, predicted[wanted] + unit * aided, unit * alone)
    # Two series that wander may seem to follow each other, but not in their changes.
    found.predictable[wanted] = other < np.maximum(INFORMED**2 * doubt, noise / INFORMED**2)
    # Nor can a prediction be trusted that is far off on a side of the gap.
    found.predictable[wanted] &= near
    return found._replace(values=_within_reach(found.values, series, wanted))


def repair(
    times: Floats,
    longest_gap: float | None,
    series: Floats,
    wrong: Flags,
    predicted: Floats,
    informed: Flags,
) -> Floats:
    """The series with those estimates of its missing and `wrong` readings that have support."""
    filled = estimate(times, kept := without(series, wrong), predicted)
    starts, stops = runs(unknown := np.isnan(kept))
    beside = np.concatenate([[times[0] - 1], times, [times[-1] + 1]])
    lengths = np.repeat(beside[stops + 1] - beside[starts] - 1, stops - starts)
    supported = (informed & mostly_within(unknown, filled.predictable))[unknown]
    readings = np.add.reduceat(wrong, starts, dtype=int).repeat(stops - starts)
    supported |= np.where(wrong[unknown], readings, lengths) <= SHORT_GAP
    if longest_gap is not None:
        supported = (lengths <= longest_gap) | (supported & wrong[unknown])
    filled.values[np.flatnonzero(unknown)[~supported]] = np.nan
    return filled.values


def _bridge(series: Floats, times: Floats, wanted: Indices) -> tuple[Floats, Floats, float, Flags]:
    """The estimates from the nearest reading on each side, and their variances.

    Also the variance of the noise, and whether both readings are ordinary.
    """
    known = np.flatnonzero(series == series)
    values = series - (center := median(series[sampled(known)]))
    variance = _mean_square(values[sampled(known)]) or 1e-300
    lags = 2 ** np.arange(max(len(values).bit_length() - 1, 1))
    changes = [_mean_square(sampled(values[lag:]) - sampled(values[:-lag])) for lag in lags]
    # A cycle comes back, but two readings cannot tell its phase.
    lost = np.maximum.accumulate(np.nan_to_num(changes) / 2 / variance).clip(1e-12, 1)

    def correlation(distance: Floats) -> Floats:
        return 1 - np.exp(np.interp(np.log(distance.clip(1)), np.log(lags), np.log(lost)))

    following = np.searchsorted(known, wanted)
    before, after = known[(following - 1).clip(0)], known[following.clip(None, len(known) - 1)]
    left, right = (correlation(np.abs(times[wanted] - times[side])) for side in (before, after))
    across = correlation(times[after] - times[before])
    mean = (left + right) / (1 + across)
    tilt = ((left - right) / (1 - across)).clip(-mean, mean)
    weights = (mean + tilt) / 2, (mean - tilt) / 2
    estimates = center + weights[0] * values[before] + weights[1] * values[after]
    # Rounding and the coarse lags may overstate how much the two readings explain.
    left_over = np.maximum(1 - weights[0] * left - weights[1] * right, lost[0] / 4)
    near = np.maximum(values[before] ** 2, values[after] ** 2) < ORDINARY**2 * variance
    return estimates, variance * left_over, variance * lost[0], near


def _mean_square(values: Floats) -> float:
    """With the few that are far beyond the rest cut back. NaN if there are no values."""
    squares = values[values == values] ** 2
    if not len(squares):
        return np.nan
    return float(np.minimum(squares, 6 * quantile(squares, 0.85) or np.inf).mean())


def _within_reach(filled: Floats, series: Floats, wanted: Indices) -> Floats:
    """No estimate leaves the range of the readings, and a total that never falls still doesn't."""
    known = series[series == series]
    filled[wanted] = filled[wanted].clip(known.min(), known.max())
    if len(np.unique(sampled(known))) <= FEW_LEVELS:
        levels = np.unique(known)
        filled[wanted] = levels[np.searchsorted(levels[1:] / 2 + levels[:-1] / 2, filled[wanted])]
    if (np.diff(known) >= 0).all():
        ceiling = np.fmin.accumulate(series[::-1])[::-1]
        return np.maximum.accumulate(np.fmin(filled, ceiling))
    return filled
