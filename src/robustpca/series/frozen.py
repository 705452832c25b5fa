"""A sensor that stops measuring: it repeats one reading, or writes a code such as -999."""

from typing import NamedTuple

import numpy as np

from robustpca.base.types import Flags, Floats, Indices
from robustpca.series.runs import HABIT, LONGEST_SPIKE, mostly_within, sampled
from robustpca.stats.robust import median, quantile, typical_size

# A frozen run is this many times as long as nine in ten of its column's runs, and this many times
# as long as those that recur, such as nights.
TIMES_THE_USUAL, TIMES_A_HABIT = 10, 4
# A measurement turns up or down at least this often. Totals, set points and valves don't.
LEAST_TURNS = 20
# It is noisy if it turns at this share of its rows. White noise does so at two thirds.
NOISY = 0.4
# A jump, or an error of a prediction, is plain from this many times the usual one.
PLAIN = 5
# A code lies this many times the range of the other values away from them.
CODE_DISTANCE = 2
# What loggers write for no reading.
_NINES = np.array([99, 99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 99999, 999999])


class Frozen(NamedTuple):
    sure: Flags
    resting: Flags  # as long, but a real process may hold its value so


def find_frozen(series: Floats) -> Frozen:
    found = Frozen(*np.zeros((2, len(series)), bool))
    present = np.flatnonzero(series == series)
    values = series[present]
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    levels, lengths = values[starts], np.diff(starts, append=len(values))
    codes = _codes(levels, lengths)
    found.sure[present] = np.repeat(codes, lengths)
    if (turns := np.count_nonzero(np.diff(np.diff(levels[~codes]) > 0))) < LEAST_TURNS:
        return found
    at_end = (levels == 0) | (levels == levels[~codes].min()) | (levels == levels[~codes].max())
    long = ~codes & (lengths >= TIMES_THE_USUAL * quantile(sampled(lengths), 0.9))
    # A dropout to 0 needs no such length, as the column has no values near it.
    long |= (
        (levels == 0)
        & (lengths > LONGEST_SPIKE)
        & (np.abs(levels[levels != 0]).min() > np.ptp(levels[levels != 0]))
    )
    rare = lengths >= TIMES_A_HABIT * np.where(
        at_end, *(_habit(lengths[kind & ~codes]) for kind in (at_end, ~at_end))
    )
    # A live sensor keeps its noise, and a frozen one has to catch up. An idle tank does neither.
    steps = np.abs(np.diff(levels, prepend=np.nan, append=np.nan))
    jumps = np.fmax(steps[1:], steps[:-1]) > PLAIN * quantile(sampled(steps), 0.75)
    dead = ~at_end & (jumps | (turns > NOISY * lengths[~long].sum()))
    dead &= median(sampled(lengths)) == 1  # A set point holds each of its values.
    found.sure[present] |= np.repeat(long & dead & rare, lengths)
    found.resting[present] = np.repeat(long & (dead != rare), lengths)
    return found


def contradicted(series: Floats, resting: Flags, predicted: Floats, informed: Flags) -> Flags:
    """The rests while the columns that the series follows go on elsewhere.

    Not those at 0 or at an end of the range, if the series often comes near it: an inverter that
    trips really gives no power, and its voltage has a floor at night.
    """
    if not resting.any():
        return resting
    moving = series[~resting]
    error = PLAIN * typical_size(moving - predicted[~resting])
    ends = np.array([0, np.nanmin(series), np.nanmax(series)])
    natural = np.isin(series, [end for end in ends if (np.abs(moving - end) < error).any()])
    return mostly_within(resting, (np.abs(series - predicted) > error) & informed & ~natural)


def _habit(lengths: Indices) -> int:
    return int(np.partition(lengths, -HABIT)[-HABIT]) if len(lengths) >= HABIT else 0


def _codes(levels: Floats, lengths: Indices) -> Flags:
    """The runs at a row of nines, or at a value that recurs exactly, far from all the others."""
    nines = np.isin(np.abs(levels).clip(0, 1e9).astype(np.float32), _NINES.astype(np.float32))
    distinct = np.unique(levels[~nines])
    if not len(distinct):
        return np.zeros(len(levels), bool)
    largest = np.abs(distinct[[0, -1]]).max()
    # A switch may well give 0 or 99.
    codes = nines & (np.abs(levels) > 4 * largest) & ((levels < 0) | (np.abs(levels) > 100))
    if len(distinct) >= LEAST_TURNS:
        low, high = distinct[1], distinct[-2]
        far = (np.maximum(low - levels, levels - high) / CODE_DISTANCE > high - low) & (levels != 0)
        for value in distinct[[0, -1]]:
            codes |= far & (
                nines | (levels == value) & (lengths[levels == value].sum() > LONGEST_SPIKE)
            )
    return codes
