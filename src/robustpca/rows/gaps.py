"""Valleys in the density of some numbers."""

from collections.abc import Iterator

import numpy as np

from robustpca.base.types import Floats


def valleys(values: Floats, start: float, reach: float) -> Iterator[tuple[float, int, int]]:
    """The valleys past `start`, in order: the place of each, its count, and that of its far side.

    A count is of the values within `reach`. The far side is the fullest place beyond the valley.
    """
    ordered = np.sort(values)
    beyond = np.append(start, ordered[ordered > start])
    beyond = beyond[np.unique(np.linspace(0, len(beyond) - 1, 200).astype(int))]
    places = np.sort(np.append(beyond, (beyond[1:] + beyond[:-1]) / 2))
    counts = np.searchsorted(ordered, places + reach) - np.searchsorted(ordered, places - reach)
    peaks = np.maximum.accumulate(counts[::-1])[::-1]
    for peak in np.unique(peaks)[::-1]:
        stretch = np.flatnonzero(peaks == peak)
        lowest = stretch[counts[stretch] == counts[stretch].min()]
        if counts[lowest[0]] < peak:
            yield float(places[lowest[0]]), int(counts[lowest[0]]), int(peak)


def depth(values: Floats, near: float, far: float) -> float:
    """How many times fewer values lie at the emptiest place between two than at the farther."""
    places, reach = np.linspace(near, far, 9), abs(far - near) / 8
    counts = np.count_nonzero(np.abs(values - places[:, None]) <= reach, axis=1)
    return float(counts[-1] / (counts.min() + 0.5))
