"""Give a video's frames their numbers and times, also where damage has taken some of them.

A step in time that is too long is either a frame that the camera dropped or one that was lost
afterwards. Only a lost one leaves bytes in the file that belong to no packet.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from robustpca.base.types import Flags, Floats, Indices
from robustpca.io.recordings.container import Packets

LOST = -1
# A step of this many usual ones skips a frame. Film on television alternates 1 and 1.5.
_GAP = 1.6
# Encoders show a frame at most this many packets from where they store it.
_REORDERED = 16
# A camera that drops a frame now and then keeps its rate; below this share the rate varies.
_STEADY_SHARE = 0.9
# Some muxers round times to a millisecond, whatever their clock.
ROUNDING = 1.001e-3
# FFmpeg's own sign that a broadcast stream's clock was set, in seconds.
_JUMP = 10


class FrameIndex(NamedTuple):
    packets: Indices  # Each frame's packet, or LOST.
    times: Floats | None  # In seconds from the first frame.
    rate: Fraction | None  # The stated one if the times bear it out, or else their mean.
    unsure: Flags  # Where damage may have taken frames that nothing counts.
    known: int  # How many frames surely have their own numbers.


def shown_order(packets: Packets) -> Indices | None:
    """The packets in the order of their times, if those can be the order of showing."""
    if np.isnan(packets.pts).any():
        return None
    order = np.lexsort((packets.pts, _runs(packets)))
    distinct = np.diff(packets.pts[order]).all()
    plausible = distinct and np.abs(order - np.arange(len(order))).max() <= _REORDERED
    return order[~packets.discarded[order]] if plausible else None


def index_frames(packets: Packets, shown: Indices, stated: Fraction | None) -> FrameIndex:
    """`shown` are the packets that hold a frame, in order, and `stated` is the header's rate."""
    times = _times(packets, shown)
    if times is None:
        times = np.arange(len(shown)) / float(stated) if stated else None
        return FrameIndex(
            shown, times, stated, np.full(len(shown), not packets.indexed), len(shown)
        )
    usual = float(np.median(np.diff(np.unique(times))))
    end = times[-1] + usual + packets.missing_end
    holes = _holes(packets, shown, _gaps(packets, np.diff(times, append=end), usual), usual)
    # The packet in which damage begins is spoiled, and its time may be.
    whole = shown[~holes[shown] | (shown == shown[0])]
    if holes.any() and (mended := _times(packets, whole)) is not None:
        shown, times = whole, mended
    steps = np.diff(times, append=end)
    gaps = _gaps(packets, steps, usual)
    damaged = gaps & _near(holes)[shown]
    even = np.abs(steps - usual) <= max(ROUNDING, usual / 10)
    lost = np.where(damaged, np.rint(steps / steps[even].mean() if even.any() else 1) - 1, 0)
    steady = even[~damaged].sum() >= _STEADY_SHARE * (~damaged).sum()
    countable = steady and lost.sum() < packets.stray.sum() + packets.sizes.sum()
    lost = lost.astype(np.intp) * countable
    numbers = np.append(0, np.cumsum(lost + 1))
    frames = np.full(numbers[-1], LOST)
    frames[numbers[:-1]] = shown
    times = np.interp(np.arange(len(frames)), numbers, np.append(times, end))
    unsure = np.full(len(frames), packets.counted and not packets.indexed)
    unsure[numbers[:-1]] |= _near(gaps & ~damaged)
    known = int(damaged.argmax()) + 1 if damaged.any() and not countable else len(frames)
    return FrameIndex(frames, times, _rate(np.diff(times), stated, packets.jumps), unsure, known)


def _runs(packets: Packets) -> Indices:
    """A broadcast stream's clock may start again, as where two recordings were joined."""
    back = np.diff(np.where(np.isnan(packets.dts), packets.pts, packets.dts)) < 0
    return np.append(0, np.cumsum(back & packets.jumps & ~np.isnan(packets.dts[1:])))


def _times(packets: Packets, shown: Indices) -> Floats | None:
    """Sorted, since some containers give times in the order of decoding."""
    by_count = packets.counted and not np.isnan(packets.dts).any()
    stamps = (packets.dts if by_count else packets.pts)[shown]
    stamped = np.flatnonzero(~np.isnan(stamps))
    if len(stamped) < 2:
        return None
    runs = _runs(packets)[shown][stamped]
    order = np.lexsort((stamps[stamped], runs))
    steps = np.diff(stamps[stamped][order]) / np.diff(stamped)
    within = np.diff(runs[order]) == 0
    steps[~within] = np.median(steps[within]) if within.any() else 0
    # MPEG need not stamp every frame.
    stretch = (np.searchsorted(stamped, np.arange(1, len(shown))) - 1).clip(0, len(steps) - 1)
    times = np.append(0, np.cumsum(steps[stretch])).round(9)
    return times if times[-1] > 0 else None


def _gaps(packets: Packets, steps: Floats, usual: float) -> Flags:
    return (steps > _GAP * usual) & ~(packets.jumps & (steps > _JUMP)) & (not packets.indexed)


def _holes(packets: Packets, shown: Indices, gaps: Flags, step: float) -> Flags:
    """The packets near a gap in time that more stray bytes follow than any that is far from one."""
    suspect = np.zeros(len(packets.stray), bool)
    suspect[shown[gaps]] = True
    suspect = _near(suspect)
    ordinary = packets.stray[:-1][~suspect[:-1]]
    usual = ordinary.max() if ordinary.size else np.quantile(packets.stray[:-1], _STEADY_SHARE)
    holes = (packets.stray > 1.5 * max(usual, 0) + packets.slack) | packets.corrupt
    spare = packets.stray[-1] - packets.slack * packets.keys.sum()  # The index lies there too.
    lost = packets.missing_end / step
    holes[-1] = lost > 1 / 2 and spare > lost * np.median(packets.sizes) / 2
    return holes & suspect


def _near(flags: Flags) -> Flags:
    reach = _REORDERED // 2
    return np.convolve(flags, np.ones(2 * reach + 1))[reach:-reach] > 0


def _rate(steps: Floats, stated: Fraction | None, jumps: bool) -> Fraction:
    if jumps and steps[steps <= _JUMP].any():
        steps = steps[steps <= _JUMP]
    even = stated and (np.abs(steps - float(1 / stated)) <= ROUNDING).mean() >= _STEADY_SHARE
    if stated and even and _STEADY_SHARE <= steps.mean() * stated <= 1 / _STEADY_SHARE:
        return stated
    return 1 / Fraction(max(steps.mean(), 1e-9)).limit_denominator(10**9)
