"""Stretches in which a series lies to one side of what is usual for it.

What is usual is measured over several spans of time, so that a series which wanders needs a larger
shift than white noise does.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, special

from robustpca.base.compiled import kernel
from robustpca.base.types import Array, Flags, Floats
from robustpca.series.runs import HABIT, LONGEST_SPIKE, covered, runs, sampled
from robustpca.series.spikes import SURE_SIZE
from robustpca.stats.robust import median, quantile, typical_size

# Each span is this many times the last, and the longest fits this many times into the series.
SPAN_GROWTH, FEWEST_SPANS = 4, 16
# In deviations of a span's mean: how far to one side an event lies, a shift from what is
# predicted, and one in a series' own level.
EVENT_SIZE, APART_SIZE, OWN_SIZE = 2.5, 3.5, 4.0
# Those of a shift come from this quantile, without so many of the largest events.
TAIL_SHARE, LARGEST_EVENTS = 0.97, 2


class Shifts(NamedTuple):
    shifted: Flags
    squares: Floats  # the mean, over the spans, of the moving average's squared deviations


def find_shifts(series: Floats, size: float) -> Shifts:
    """The deviations come from the tails, so that a series' habits, such as showers, widen them."""
    found = Shifts(np.zeros(len(series), bool), np.zeros(len(series), np.float32))
    present = series == series
    if len(values := series[present]) < FEWEST_SPANS:
        return found
    values -= median(sampled(values))
    values /= typical_size(sampled(values))
    values.clip(-1e6, 1e6, out=values)
    usual = values[~_largest_events(values)]
    values -= (center := median(sampled(usual)))
    deviations = _deviations(usual - center, TAIL_SHARE)
    found.shifted[present] = _one_sided(values, deviations, size)
    found.squares[present] = _mean_square(values, deviations)
    return found


def find_offsets(series: Floats, jump: Floats) -> Flags:
    """The stretches between a rare jump and its return. A wandering series hides their level."""
    offset, sizes, pairs = np.zeros(len(series), bool), np.abs(jump), []
    edges = np.flatnonzero(sizes > SURE_SIZE)
    for start, stop in pairwise(np.sort(edges[np.argsort(-sizes[edges])[: 2 * HABIT]])):
        rare = np.count_nonzero(sizes > min(sizes[start], sizes[stop]) / 3) < 2 * (HABIT - 1)
        if rare and 1 / 2 < -jump[start] / jump[stop] < 2 and 2 * (stop - start) < len(series):
            height = (median(series[start:stop]) - median(series)) * np.sign(jump[start])
            pairs.append((height, start, stop))
    # Between two offsets lies an ordinary stretch, which is the nearer to the usual level.
    for _, start, stop in sorted(pairs, reverse=True):
        offset[start:stop] = not (offset[start - 1] or offset[stop])
    return offset & (series == series)


def _largest_events(departures: Floats) -> Flags:
    """They would widen the tails, and so hide themselves."""
    starts, stops = runs(inside := _one_sided(departures, _deviations(departures, 0.5), EVENT_SIZE))
    sums = np.add.reduceat(np.abs(departures[inside]), np.cumsum(stops - starts) - (stops - starts))
    largest = np.argsort(-sums)[:LARGEST_EVENTS]
    largest = largest[2 * np.cumsum((stops - starts)[largest]) <= len(departures)]
    return covered(starts[largest], stops[largest], len(departures))


def _spans(values: Floats) -> Iterator[tuple[int, int, Floats]]:
    """Each span in blocks, the rows of a block, and the blocks' means. Long spans need no more."""
    yield LONGEST_SPIKE, 1, values
    span, rows = LONGEST_SPIKE * SPAN_GROWTH, 1
    while span * FEWEST_SPANS <= len(values):
        yield span, rows, values
        values, rows = _coarser(values) / SPAN_GROWTH, rows * SPAN_GROWTH


def _coarser(values: Floats) -> Floats:
    """The sums of whole blocks."""
    return values[: len(values) // SPAN_GROWTH * SPAN_GROWTH].reshape(-1, SPAN_GROWTH) @ np.ones(
        SPAN_GROWTH
    )


def _finer(blocks: Array, count: int) -> Array:
    """The rows past the last whole block go with it."""
    rows = np.repeat(blocks, min(count // len(blocks), SPAN_GROWTH))
    return np.pad(rows, (0, count - len(rows)), "edge")


def _deviations(values: Floats, share: float) -> list[float]:
    """For each span, that of a normal mean which has this quantile; at least white noise's."""
    white, deviations = typical_size(sampled(values)), []
    for span, rows, blocks in _spans(values):
        means = sampled(sliding_window_view(blocks, span)) @ np.ones(span) / span
        wide = quantile(np.abs(means), share) / special.ndtri(0.5 + share / 2)
        deviations.append(float(max(wide, white / (span * rows) ** 0.5)))
    return deviations


def _mean_square(values: Floats, deviations: list[float]) -> Floats:
    """The mean, over the spans, of the moving average's squared deviations."""
    total = np.zeros_like(values[:1])
    for (span, _, blocks), deviation in reversed([*zip(_spans(values), deviations, strict=False)]):
        total = _finer(total, len(blocks))
        total += (ndimage.uniform_filter1d(blocks, span) / deviation) ** 2
    return total / len(deviations)


def _one_sided(values: Floats, deviations: list[float], size: float) -> Flags:
    """Page's cumulative sum for each span. What a short span finds is hidden from the longer."""
    limit, marks = 2 * size * deviations[0], []
    values, free = values.clip(-limit, limit), np.ones_like(values)
    for step, deviation in enumerate(deviations):
        if step > 1:
            values, free = _coarser(values), _coarser(free)
        sides, slack = np.zeros(len(values), np.int8), size * deviation
        for sign in (1, -1):
            _mark_sums(values, free, sign, slack, LONGEST_SPIKE * SPAN_GROWTH**step * slack, sides)
        marks.append(sides)
    sides = marks.pop()
    for finer in reversed(marks):
        sides = np.where(finer, finer, _finer(sides, len(finer)))
    # A row is left out between a high stretch and a low one, so that they stay two.
    return (sides != 0) & (sides != -np.append(sides[1:], 0))


@kernel
def _mark_sums(
    sums: Floats, free: Floats, sign: int, slack: float, needed: float, sides: Array
) -> None:
    """Mark and clear the blocks from where the total leaves 0 to its peak, if that is enough.

    Each block has the sum and the count of its rows that are still free.
    """
    t = 0
    while t < len(sums):
        total = peak = sign * sums[t] - slack * free[t]
        start, stop, t = t, t + 1, t + 1
        while t < len(sums) and total > max(peak - 2 * needed, 0.0):
            total += sign * sums[t] - slack * free[t]
            t += 1
            if total > peak:
                peak, stop = total, t
        for place in range(start, stop if peak > needed else start):
            sides[place], sums[place], free[place] = sign, 0.0, 0.0
