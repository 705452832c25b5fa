"""Spikes: a few readings that jump out and back, further than the series itself ever moves."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from robustpca.base.compiled import kernel
from robustpca.base.types import Flags, Floats, Indices
from robustpca.series.runs import HABIT, LONGEST_SPIKE, sampled
from robustpca.stats.robust import median, quantile

# A local step is this quantile of the steps in a window of so many rows, or in the whole series.
# In white noise it is 1.6 deviations.
STEP_SHARE, STEP_WINDOW = 0.75, 48
# A series needs this many steps to show how it moves.
FEWEST_STEPS = 10
# In local steps. A reading is unusual from the first size if the tail of the smaller sizes cannot
# explain it, and from the second anyway. It is an error if both hold or, in a smooth series, from
# the third size.
LEAST_SIZE, ODD_SIZE, SURE_SIZE = 3.5, 5, 10
# A series is smooth if its steps are under this share of those that its values make in any order.
SMOOTH = 0.6
# The tail of the sizes is extended from this many of them, or more. Errors outnumber what it gives
# by this factor, or else lie this many times further out than any other size.
TAIL, ODDS, CLEAR_GAP = 20, 50, 3.5
# A spike returns to within this share of its height. A burst that dies away does not.
RETURN = 0.25
# A series dwells at the values that this share of its rows reach.
DWELLING = 0.03
# Pulses are alike within this factor of their median.
ALIKE = 1.3
# A turn in degrees and in radians. A heading that passes north spans this share of it.
TURNS, WHOLE_TURN = (360, 2 * np.pi), 0.9


class Excursions(NamedTuple):
    height: Floats  # each reading's, over the median of those around it
    size: Floats  # the same in local steps, without its sign
    step: Floats  # the local step there
    jump: Floats  # that median's change into each row, in local steps
    odd: Flags
    sure: Flags  # no way in which the series itself moves explains it

    def at(self, rows: Indices) -> "Excursions":
        return Excursions._make(part[rows] for part in self)


def find_excursions(series: Floats, times: Floats, habits: bool = True) -> Excursions:
    """With `habits`, what keeps recurring in one way is real."""
    present = series == series
    if not present.all():
        found = _nothing(len(series))
        for whole, part in zip(
            found, find_excursions(series[present], times[present], habits), strict=True
        ):
            whole[present] = part
        return found
    sure, steps = np.zeros(len(series), bool), np.abs(np.diff(series))
    if np.count_nonzero(steps) < FEWEST_STEPS:
        return _nothing(len(series))
    level = np.empty(len(series))
    _running_median(np.pad(series, LONGEST_SPIKE, "reflect"), level)
    height, jumps = series - level, np.diff(level)
    # The steps themselves would count each spike twice. In white noise these are as large.
    local = _local_steps(np.maximum(np.abs(jumps), 2**0.5 * np.abs(height[1:])), np.diff(times))
    step = np.maximum(np.append(local, 0), np.append(0, local))
    size = np.abs(height) / step
    cut = _end_of_tail(size)
    # For normal values in any order, the steps' upper quartile spans these two quantiles.
    low, high = (quantile(sampled(series), share) for share in (0.21, 0.79))
    if quantile(sampled(steps), STEP_SHARE) < SMOOTH * (high - low):
        cut = min(cut, SURE_SIZE)
    far = np.flatnonzero(size >= max(cut, ODD_SIZE))
    if len(far):
        real = _stays(series, height, far) | _is_a_state(series, level, far)
        real |= _like_real_ones(height[far], real)
        sure[far] = ~(real | (habits and _are_a_habit(series[far], height[far], times[far])))
    return Excursions(
        height, size, step, np.append(0, jumps / local), size >= min(cut, ODD_SIZE), sure
    )


def _nothing(count: int) -> Excursions:
    return Excursions._make([*np.zeros((4, count)), *np.zeros((2, count), bool)])


def _local_steps(steps: Floats, pauses: Floats) -> Floats:
    """How far the series may move from each row to the next. Its rests, as of rain, don't count."""
    half, usual = STEP_WINDOW // 2, quantile(sampled(steps[steps > 0]), STEP_SHARE)
    windows = sliding_window_view(np.pad(steps, (half, 2 * half), "reflect"), STEP_WINDOW)[::half]
    sizes = np.sort(windows)[:, int(STEP_SHARE * STEP_WINDOW)].clip(usual)
    # Each row lies in two windows.
    local = np.repeat(np.maximum(sizes[1:], sizes[:-1]), half)[: len(steps)]
    long = np.flatnonzero(pauses > (pace := max(quantile(sampled(pauses), 0.9), 1)))
    local[long] *= np.sqrt(pauses[long] / pace)
    return local


@kernel
def _running_median(padded: Floats, medians: Floats) -> None:
    """Counting vectorises, which makes it several times quicker than SciPy's filter."""
    for t in range(len(medians)):
        middle = -np.inf
        for i in range(2 * LONGEST_SPIKE + 1):
            value, under = padded[t + i], 0
            for j in range(2 * LONGEST_SPIKE + 1):
                under += padded[t + j] < value
            middle = value if (under <= LONGEST_SPIKE) & (value > middle) else middle
        medians[t] = middle


def _end_of_tail(size: Floats) -> float:
    """The least size of the largest group that the tail of the smaller sizes cannot explain.

    Below each candidate group, that tail is taken for a power law, with Hill's estimate.
    """
    count = int(np.count_nonzero(size > LEAST_SIZE))
    if not count:
        return np.inf
    ordered = _largest(size, 3 * count + TAIL + 1)
    ordered = ordered[ordered > 0]
    logs = np.log(ordered)
    group = np.arange(1, min(count, len(logs) - 2) + 1)
    base, sums = np.minimum(3 * group + TAIL, len(logs) - 1), np.append(0, np.cumsum(logs))
    below = base - group
    excess = sums[base] - sums[group] - below * logs[base]
    natural = below * (1 + (logs[group - 1] - logs[base]) / (np.abs(excess) + 1e-9)) ** -below
    apart = (ODDS * natural < group) | (ordered[group - 1] > CLEAR_GAP * ordered[group])
    return float(ordered[group[apart][-1] - 1]) if apart.any() else np.inf


def _largest(values: Floats, count: int) -> Floats:
    rest = max(len(values) - count, 0)
    return np.sort(np.partition(values, rest)[rest:])[::-1]


def _stays(values: Floats, height: Floats, far: Indices) -> Flags:
    """Which far readings are not followed by a return to where the series was, as a flood's are."""
    others = np.concatenate([[np.nan], np.delete(values, far), [np.nan]])
    before = far - np.arange(len(far))
    return np.abs(others[before] - others[before + 1]) > RETURN * np.abs(height[far])


def _is_a_state(values: Floats, level: Floats, far: Indices) -> Flags:
    """Which far readings go where the series often jumps to stay, as a machine that is started."""
    height = values[far] - level[far]
    # Where errors are many, some lie side by side by chance, and look like a lasting jump.
    jumps = np.abs(np.diff(level, prepend=level[0]))
    lasting = _largest(jumps, 3 + len(far) // 10)[-1]
    near = values[far] - height / 4
    low, high = (quantile(sampled(level), share) for share in (DWELLING, 1 - DWELLING))
    # A short stay, or a steep peak, has too few rows to show in the local steps.
    around = sliding_window_view(np.pad(jumps, STEP_WINDOW // 4), STEP_WINDOW // 2 + 1)[far]
    staying = np.abs(height) < 3 * around.max(axis=1)
    return staying | ((low <= near) & (near <= high) & (np.abs(height) <= 2 * lasting))


def _like_real_ones(height: Floats, real: Flags) -> Flags:
    """Which are of a size at which most jumps last, as a bathroom's humidity does after showers."""
    lasting = _within(height, height[real], 2)
    return (lasting >= 2 * HABIT) & (2 * lasting > _within(height, height, 2))


def _within(height: Floats, others: Floats, factor: float) -> Indices:
    """How many of the `others` are within this factor of each height."""
    low, high = np.sort(others).searchsorted([height / factor, height * factor])
    return np.abs(high - low)


def _passes_north(series: Floats, at: Indices, height: Floats) -> Flags:
    """Which jumps are short ones the other way round, in a series that spans a whole turn."""
    low, high = np.fmin.reduce(series), np.fmax.reduce(series)
    for turn in TURNS:
        angles = (low >= 0 and high <= turn) or max(-low, high) <= turn / 2
        if angles and high - low > WHOLE_TURN * turn:
            return (np.abs(height) > turn / 2) & (series[at] != 0)  # A 0 may be a dropout.
    return np.zeros(len(at), bool)


def _are_a_habit(values: Floats, height: Floats, times: Floats) -> Flags:
    """Which recur on a schedule, as Sundays do, or at about one size, as a kettle's bursts do."""
    found = np.zeros(len(values), bool)
    for side in (height > 0, height < 0):
        pauses = np.diff(times[side])
        if len(pauses := pauses[pauses > LONGEST_SPIKE]) < HABIT - 1:
            continue
        scheduled = np.mean(np.abs(pauses / median(pauses) - 1) < 0.12)
        near, around = (_within(height[side], height[side], factor) for factor in (ALIKE, 3))
        # Dropouts are alike too, but to the last digit.
        alike = (near >= 2 * HABIT) & (near > 0.8 * around) & (np.ptp(values[side]) > 0)
        found[side] = alike | ((scheduled > 0.75) & (2 * around > len(around)))
    return found


def confirmed(
    series: Floats, alone: Excursions, aided: Excursions, informed: Flags
) -> tuple[Flags, Flags]:
    """The sure spikes and the unusual ones: those that one view finds, and the other shows too.

    A jump that the rest of the log predicts is real, unless it is a logger's row of zeros.
    """
    sure, odd = np.zeros((2, len(series)), bool)
    at = np.flatnonzero(alone.odd | aided.odd)
    first, second = alone.at(at), aided.at(at)
    unshared = second.height * np.sign(first.height) > np.abs(first.height) / 2
    own = first.height * np.sign(second.height) > np.abs(second.height) / 2 - first.step
    own &= informed[at]
    # What is lost in a series' own steps may be noise that grows with its level.
    sure[at] = own & second.sure & (np.abs(second.height) > first.step)
    sure[at] |= first.sure & (unshared | (series[at] == 0))
    odd[at] = first.odd | own
    real = at[_passes_north(series, at, first.height)]
    sure[real] = odd[real] = False
    return sure, odd & ~sure
