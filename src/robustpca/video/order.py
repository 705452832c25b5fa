"""Order statistics of each pixel over time. NumPy's vectorised sort beats its median here."""

import numpy as np

from robustpca.base.types import Flags, Floats

# Normal noise has a standard deviation of this many times its median size.
DEVIATIONS_A_MEDIAN = 1.48
# A change is gradual if it is this many times its largest step between two sampled frames. At half
# of that it is still smoother than a sharp edge, which passes in one step or two.
GRADUAL_STEPS, SMOOTH_STEPS = 5.0, 2.5


def middle(frames: Floats) -> Floats:
    """The median along the first axis, skipping NaN."""
    ordered = np.sort(frames, axis=0)
    last = len(frames) - 1
    if not np.isnan(ordered[last]).any():
        return (ordered[last // 2] + ordered[(last + 1) // 2]) / 2
    present = last + 1 - np.isnan(ordered).sum(axis=0, keepdims=True)
    pair = np.concatenate([(present - 1).clip(min=0) // 2, present // 2])
    return np.take_along_axis(ordered, pair, axis=0).mean(axis=0)


def running_middle(frames: Floats) -> Floats:
    """The median of each five frames, which drops what passes by, and keeps steps and slopes."""
    padded = np.pad(frames, [(2, 2)] + [(0, 0)] * (frames.ndim - 1), mode="symmetric")
    a, b, c, d, e = (padded[start : start + len(frames)] for start in range(5))
    # The extremes of four values cannot be the median. This is far quicker than sorting.
    one = np.maximum(np.minimum(a, b), np.minimum(c, d))
    other = np.minimum(np.maximum(a, b), np.maximum(c, d))
    return e.clip(np.minimum(one, other), np.maximum(one, other))


def largest_step(frames: Floats) -> Floats:
    """The largest change from one frame to the next."""
    return np.abs(np.diff(frames, axis=0)).max(axis=0)


def gradual(frames: Floats, steps: float = GRADUAL_STEPS) -> Flags:
    """The pixels that change by many small steps. Too few frames cannot show that."""
    spans_steps = np.ptp(frames, axis=0) > steps * largest_step(frames)
    return spans_steps & (len(frames) > 2 * GRADUAL_STEPS)


def tightest_spread(frames: Floats) -> Floats:
    """A standard deviation from the tightest third of the values, whatever covers the rest."""
    ordered = np.sort(frames, axis=0)
    third = max(len(frames) // 3, 1)
    # The central third of a normal law spans 0.86; the tightest of some 64 draws spans 0.7.
    return (ordered[third:] - ordered[:-third]).min(axis=0) / 0.7
