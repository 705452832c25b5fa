"""Stretches of one series in time: where it is stuck, and where it lies to one side."""

import numpy as np

from robustpca.base.compiled import kernel
from robustpca.base.types import Flags, Floats, Indices
from robustpca.stats import tuning


def runs(flags: Flags) -> tuple[Indices, Indices]:
    """The first and the last place of each run of True."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2] - 1


def stuck_cells(series: Floats) -> Flags:
    """The runs of one value that are far longer than the column's others, and that value's."""
    present = np.flatnonzero(series == series)
    values, stuck = series[present], np.zeros(len(series), bool)
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    if len(starts) < 10:
        return stuck
    lengths = np.diff(starts, append=len(values))
    kinds = np.unique(values[starts], return_inverse=True)[1]
    # The chance that a value repeats, going by all other runs; then by this value's other runs.
    usual = (len(values) - len(starts) - lengths + 1.5) / (len(values) - lengths + 1)
    cells, count = np.bincount(kinds, lengths)[kinds] - lengths, np.bincount(kinds)[kinds] - 1
    repeat = np.maximum(usual, (cells - count + usual) / (cells + 1))
    # Halved, since a smooth signal rests longer at its turning points than such a chance implies.
    rare = (lengths - 1) / 2 * np.log(repeat) < np.log(tuning.STUCK_CHANCE / len(starts))
    stuck[present] = np.repeat(rare, lengths)
    return stuck


def shifts(deviations: Floats, memory: float) -> list[tuple[float, slice]]:
    """The stretches that lie to one side for longer than noise with this `memory` would."""
    needed, found = tuning.SHIFT_EVIDENCE * (1 + memory) / (1 - memory), []
    for sign in (1, -1):
        sizes, far = sign * deviations, tuning.USUAL_CUT**0.5
        gains = np.nan_to_num(sizes.clip(-far, far) - tuning.SHIFT_DEVIATIONS)
        inside, faint = np.zeros((2, len(gains)), bool)
        _mark_sums(gains, needed, inside)
        # Gross cells, such as codes, are no evidence against the cells between them.
        _mark_sums(np.where(sizes > tuning.MOST_CUT**0.5, 0, gains), needed, faint)
        for first, last in zip(*runs(inside & (faint | ~(sizes < far))), strict=True):
            if last - first >= tuning.LONGEST_SPIKE:
                span = slice(first, last + 1)
                found.append((float(np.nansum(deviations[span] ** 2)), span))
    return found


@kernel
def _mark_sums(gains: Floats, needed: float, inside: Flags) -> None:
    """Page's cumulative sum: mark from where it leaves 0 to its peak, if that is high enough."""
    total = peak = 0.0
    start = end = 0
    for t in range(len(gains) + 1):
        total = total + gains[t] if t < len(gains) else 0.0
        if total > peak:
            peak, end = total, t + 1
        if total <= max(peak - 2 * needed, 0.0):
            for place in range(start, end if peak > needed else start):
                inside[place] = True
            total = peak = 0.0
            start = end = t + 1


def abrupt(flagged: Flags, series: Floats, errors: Floats) -> Flags:
    """The flagged runs that begin and end with a jump. The others are the series' own changes."""
    jumps, kept = np.abs(np.diff(series, prepend=np.nan, append=np.nan)), flagged.copy()
    for first, last in zip(*runs(flagged), strict=True):
        edges = jumps[max(first - 2, 0) : first + 3], jumps[max(last - 1, 0) : last + 4]
        least = min(np.fmax.reduce(edge, initial=0) for edge in edges)
        kept[first : last + 1] = least > 0.6 * np.nanmax(np.abs(errors[first : last + 1]))
    return kept
