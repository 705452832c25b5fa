"""Gather a column's faulty, unusual and missing cells into episodes, with a start and an end."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robustpca.base.types import Array, Flags, Floats, Indices
from robustpca.series.runs import LONGEST_SPIKE, runs

# A drift lasts this many rows, and its second half is this many times as far off as its first.
SHORTEST_DRIFT, DRIFT_GROWTH = 24, 1.4
# Rows are absent where a pause is this many times the log's longer ones, such as its weekends.
OUTAGE = 4


class Marks(NamedTuple):
    """What was found at each cell. The first two are replaced, and the others only reported."""

    stuck: Flags
    spikes: Flags
    resting: Flags  # a long run of one value that may be real
    shifted: Flags
    odd: Flags  # a spike that may be real

    @property
    def replaced(self) -> Flags:
        return self.stuck | self.spikes

    @property
    def reported(self) -> Flags:
        return self.resting | self.shifted | self.odd


class Episodes(NamedTuple):
    """`first` and `last` are inclusive."""

    first: Indices
    last: Indices
    kind: Array
    score: Floats
    value: Floats
    expected: Floats
    replaced: Flags


def episodes_of(
    series: Floats, repaired: Floats, expected: Floats, units: Floats, marks: Marks
) -> Iterator[Episodes]:
    """Those of one column. `units` are those of the scores of a spike, and of a longer stretch."""
    yield _stretches(series, expected, units, marks.stuck, "stuck", True)
    yield _stretches(series, expected, units, marks.spikes, "shift", True)  # if side by side
    yield _stretches(series, expected, units, marks.resting, "stuck", False)
    # A fault does not end the shift that it lies in.
    sound = np.where(marks.replaced, np.nan, series)
    yield _stretches(sound, expected, units, marks.shifted | marks.odd, "shift", False)
    yield from _missing(series, repaired)


@np.errstate(over="ignore", invalid="ignore")  # A wild reading may overflow.
def _stretches(
    series: Floats, expected: Floats, units: Floats, marked: Flags, kind: str, replaced: bool
) -> Episodes:
    """The runs of the `marked` readings, across any NaN between them.

    A spike is told by its worst reading, and a longer episode, of this `kind`, by its means.
    """
    present = np.flatnonzero(series == series)
    starts, stops = runs(marked[present])
    lengths, cells = stops - starts, present[marked[present]]
    heads = np.cumsum(lengths) - lengths
    errors = series[cells] - expected[cells]
    long = lengths > LONGEST_SPIKE
    worst = cells[np.lexsort((-np.abs(errors), np.repeat(heads, lengths)))[heads]]
    value, usual = (
        np.where(long, np.add.reduceat(each[cells] / lengths.repeat(lengths), heads), each[worst])
        for each in (series, expected)
    )
    kinds = np.where(long, kind, "spike").astype(object)
    if kind == "shift":
        kinds[_grows(errors, heads, lengths)] = "drift"
    elif kind == "stuck":
        value = series[worst]
    # A stuck reading is wrong even where it happens to be near.
    sizes = np.maximum(np.abs(errors) / units[long.repeat(lengths).astype(int)], kind == "stuck")
    score = np.hypot.reduceat(sizes, heads)
    ends = present[starts], present[stops - 1]
    return Episodes(*ends, kinds, score, value, usual, np.full(len(heads), replaced))


def _missing(series: Floats, repaired: Floats) -> Iterator[Episodes]:
    """The gaps that were filled, and then those that were not."""
    for filled in (True, False):
        cells = np.isnan(series) & (np.isnan(repaired) != filled)
        starts, stops = runs(cells)
        lengths = stops - starts
        usual = np.add.reduceat(repaired[cells], np.cumsum(lengths) - lengths) / lengths
        yield _gaps(starts, stops - 1, lengths, usual, filled)


def outages(times: Floats) -> Episodes:
    """The rows on both sides of a pause far longer than the log's others."""
    steps = np.diff(times)
    usual = np.sort(steps)[int(0.98 * (len(steps) - 2))] if len(steps) > 10 else np.inf
    before = np.flatnonzero(steps > OUTAGE * max(usual, 1))
    return _gaps(before, before + 1, steps[before] - 1, np.full(len(before), np.nan), False)


def _gaps(first: Indices, last: Indices, rows: Array, expected: Floats, filled: bool) -> Episodes:
    kinds, nothing = np.full(len(first), "gap", object), np.full(len(first), np.nan)
    return Episodes(
        first, last, kinds, np.sqrt(rows), nothing, expected, np.full(len(rows), filled)
    )


def _grows(errors: Floats, heads: Indices, lengths: Indices) -> Flags:
    """Which episodes get further off in each quarter of their course."""
    sums = np.append(0, np.cumsum(np.abs(errors)))
    edges = heads[:, None] + lengths[:, None] * np.arange(5) // 4
    quarters = np.diff(sums[edges]) / np.diff(edges).clip(1)
    growth = quarters[:, 2:].sum(axis=1) > DRIFT_GROWTH * quarters[:, :2].sum(axis=1)
    return (lengths >= SHORTEST_DRIFT) & growth & (np.diff(quarters) > 0).all(axis=1)
