"""Runs of flags, and other small tools for one series."""

import numpy as np

from robustpca.base.types import Array, Flags, Floats, Indices

# A run of bad cells up to this long is a spike.
LONGEST_SPIKE = 3
# What a series does this often is its habit, and no fault.
HABIT = 5


def runs(flags: Flags) -> tuple[Indices, Indices]:
    """Where each run of True starts, and the place after its end."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]


def covered(starts: Indices, stops: Indices, count: int) -> Flags:
    """The inverse of `runs`. The stretches may overlap."""
    edges = np.concatenate([[0], starts, stops, [count]]).astype(np.intp)
    order, changes = (
        edges.argsort(kind="stable"),
        np.repeat([0, 1, -1, 0], [1, *[len(starts)] * 2, 1]),
    )
    return np.repeat(np.cumsum(changes[order])[:-1] > 0, np.diff(edges[order]))


def mostly_within(flags: Flags, others: Flags) -> Flags:
    """The runs of `flags` of which over half lies in `others`."""
    starts, stops = runs(flags)
    lengths = stops - starts
    most = 2 * np.add.reduceat(others[flags], np.cumsum(lengths) - lengths, dtype=int) > lengths
    return covered(starts[most], stops[most], len(flags))


def run_lengths(flags: Flags) -> Indices:
    """At each place, the length of the run of True that it lies in, or 0."""
    starts, stops = runs(flags)
    lengths = np.zeros(len(flags), np.intp)
    lengths[flags] = np.repeat(stops - starts, stops - starts)
    return lengths


def sampled(values: Array) -> Array:
    """Evenly spaced values, enough for a quantile. The step is odd, as few periods are."""
    return values[:: len(values) // 20_000 | 1]


def without(values: Floats, cells: Flags) -> Floats:
    """NaN at these cells. If there are none, it is no copy."""
    return np.where(cells, np.nan, values) if cells.any() else values
