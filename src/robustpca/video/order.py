"""Order statistics of each pixel over time. NumPy's vectorised sort beats its median here."""

import numpy as np

from robustpca.base.types import Floats


def middle(frames: Floats) -> Floats:
    """The median along the first axis, skipping NaN."""
    ordered = np.sort(frames, axis=0)
    last = len(frames) - 1
    if not np.isnan(ordered[last]).any():
        return (ordered[last // 2] + ordered[(last + 1) // 2]) / 2
    present = last + 1 - np.isnan(ordered).sum(axis=0, keepdims=True)
    pair = np.concatenate([(present - 1).clip(min=0) // 2, present // 2])
    return np.take_along_axis(ordered, pair, axis=0).mean(axis=0)


def tightest_spread(frames: Floats) -> Floats:
    """A standard deviation from the tightest third of the values, whatever covers the rest."""
    ordered = np.sort(frames, axis=0)
    third = max(len(frames) // 3, 1)
    # The central third of a normal law spans 0.86; the tightest of some 64 draws spans 0.7.
    return (ordered[third:] - ordered[:-third]).min(axis=0) / 0.7
