"""A sensor that stops measuring: it repeats one reading, or writes a code such as -999."""

from typing import NamedTuple

import numpy as np

from robustpca.base.types import Flags, Floats, Indices
from robustpca.series.runs import HABIT, LONGEST_SPIKE, mostly_within
from robustpca.stats.robust import quantile, typical_size

# A frozen run is this many times as long as nine in ten of its column's runs, and this many times
# as long as those that recur, such as nights.
TIMES_THE_USUAL, TIMES_A_HABIT = 10, 4
# A measurement turns up or down at least this often. Totals, set points and valves don't.
LEAST_TURNS = 20
# A code lies this many times the range of the other values away from them.
CODE_DISTANCE = 2
# A rest is contradicted by a prediction that is this many of its usual errors away.
FAR = 10


class Frozen(NamedTuple):
    sure: Flags
    resting: Flags  # at 0 or at an end of the scale, where a real process may rest too


def find_frozen(series: Floats) -> Frozen:
    found = Frozen(*np.zeros((2, len(series)), bool))
    present = np.flatnonzero(series == series)
    values = series[present]
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    levels, lengths = values[starts], np.diff(starts, append=len(values))
    if np.count_nonzero(np.diff(np.diff(levels) > 0)) < LEAST_TURNS:
        return found
    codes = _codes(levels, lengths)
    at_rest = (levels == 0) | (levels == levels[~codes].min()) | (levels == levels[~codes].max())
    long = ~codes & (lengths >= TIMES_THE_USUAL * quantile(lengths, 0.9))
    for kind in (at_rest, ~at_rest):
        long[kind] &= lengths[kind] >= TIMES_A_HABIT * _habit(lengths[kind & ~codes])
    found.sure[present] = np.repeat(codes | (long & ~at_rest), lengths)
    found.resting[present] = np.repeat(long & at_rest, lengths)
    return found


def contradicted(series: Floats, resting: Flags, predicted: Floats, informed: Flags) -> Flags:
    """The rests at a value that the series never nears, while those that it follows go on."""
    if not resting.any():
        return resting
    moving = series[~resting]
    beyond = (series < np.fmin.reduce(moving)) | (series > np.fmax.reduce(moving))
    beyond &= np.abs(series - predicted) > FAR * typical_size(moving - predicted[~resting])
    return mostly_within(resting, beyond & informed)


def _habit(lengths: Indices) -> int:
    return int(np.partition(lengths, -HABIT)[-HABIT]) if len(lengths) >= HABIT else 0


def _codes(levels: Floats, lengths: Indices) -> Flags:
    """The runs at a value that recurs to the last digit, far from all others. 0 is a reading."""
    distinct = np.unique(levels)
    if len(distinct) < LEAST_TURNS:
        return np.zeros(len(levels), bool)
    low, high = distinct[1], distinct[-2]
    far = (np.maximum(low - levels, levels - high) / CODE_DISTANCE > high - low) & (levels != 0)
    for side in (levels < low, levels > high):
        far[side] &= lengths[side].sum() > LONGEST_SPIKE
    return far
