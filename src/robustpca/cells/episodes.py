"""A column's flagged and missing cells, gathered into episodes with a start and an end."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robustpca.base.types import Flags, Floats, Indices
from robustpca.stats.stretches import runs
from robustpca.stats.tuning import LONGEST_SPIKE


class Episodes(NamedTuple):
    """Episodes of one kind, in one column. `first` and `last` are inclusive."""

    kind: str
    first: Indices
    last: Indices
    score: Floats


def episodes_of(series: Floats, errors: Floats, flagged: Flags) -> Iterator[Episodes]:
    """`errors` are in deviations. An episode's score is the root of the sum of their squares."""
    first, last = runs(np.isnan(series))
    yield Episodes("gap", first, last, np.sqrt(last - first + 1))
    present = np.flatnonzero(series == series)
    values, (first, last) = series[present], runs(flagged[present])
    if not len(first):
        return
    # A pause that is shorter than the runs on both sides of it doesn't end an episode.
    lengths = last - first + 1
    apart = first[1:] - last[:-1] > np.minimum(lengths[1:], lengths[:-1])
    first, last = first[np.append(True, apart)], last[np.append(apart, True)]
    sizes = np.where(flagged, np.maximum(np.abs(errors), 1e-300), 0)[present]
    scores = np.hypot.reduceat(sizes, first)
    changes = np.cumsum(np.diff(values, prepend=values[0]) != 0)
    long = last - first >= LONGEST_SPIKE
    stuck = long & (changes[last] - changes[first] <= (last - first) // 10)
    for kind, which in (("spike", ~long), ("shift", long & ~stuck), ("stuck", stuck)):
        yield Episodes(kind, present[first[which]], present[last[which]], scores[which])


def outages(times: Floats) -> Episodes:
    """The rows on both sides of a pause far longer than the log's others, such as its weekends."""
    steps = np.diff(times)
    usual = np.sort(steps)[int(0.98 * (len(steps) - 2))] if len(steps) > 10 else np.inf
    before = np.flatnonzero(steps > 4 * max(usual, 1))
    return Episodes("gap", before, before + 1, np.sqrt(steps[before] - 1))
