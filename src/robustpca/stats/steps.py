"""Steps in a series: a lasting offset from its regression, and a second state that recurs."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.stats import tuning
from robustpca.stats.robust import median, quantile, spread
from robustpca.stats.stretches import runs


class Offset(NamedTuple):
    explained: float  # the share of the plain regression's squared residuals that it removes
    inside: Flags


def find_offset(series: Floats, design: Floats) -> Offset | None:
    """The stretch that begins and ends with a jump, and is offset from what `design` predicts.

    It is fitted together with the regression, which on its own would absorb much of a long one.
    """
    count = len(series)
    if count < 4 * (tuning.JUMP_ROWS + design.shape[1]):
        return None
    basis = np.linalg.qr(np.column_stack([design, np.ones(count)])).Q
    residuals = series - basis @ (series @ basis)
    jumps, best = _jumps(residuals), None
    for edges in combinations([0, *_largest(jumps), count], 2):
        inside = np.zeros(count, bool)
        inside[slice(*edges)] = True
        step = inside - basis @ (inside @ basis)
        if step @ step < 1:
            continue
        size = (step @ residuals) / (step @ step)
        rest = residuals - size * step
        explained = 1 - (rest @ rest) / (residuals @ residuals)
        if explained < (best.explained if best else tuning.OFFSET_EXPLAINS):
            continue
        # A series that follows no others may just have been set anew, unless it comes back.
        returns = not (inside[0] or inside[-1] or inside.mean() > 0.5)
        follows = rest.std() < tuning.FOLLOWING * np.std(series - size * inside)
        if (
            (follows or returns)
            and _is_abrupt(size, edges, rest)
            and _is_own(series, size * inside)
        ):
            best = Offset(explained, inside ^ (inside.mean() > 0.5))
    return best


def _is_own(series: Floats, offset: Floats) -> bool:
    """False if the series itself clearly does not jump: then one of its predictors did."""
    plain, mended = (each[4:] - each[:-4] for each in (series, series - offset))
    edges = np.flatnonzero(np.diff(offset)).clip(2, len(plain) + 1) - 2
    return bool(np.sum(mended[edges] ** 2 - plain[edges] ** 2) < 4 * spread(plain) ** 2)


def _jumps(values: Floats) -> Floats:
    """At each place, the mean of the rows from there on, less that of the rows before."""
    rows, sums = tuning.JUMP_ROWS, np.append(0, np.cumsum(values))
    return np.pad((sums[2 * rows :] - 2 * sums[rows:-rows] + sums[: -2 * rows]) / rows, rows)


def _largest(jumps: Floats) -> list[int]:
    """The places of up to four jumps that are beyond chance, in order."""
    sizes, least = np.abs(jumps), tuning.JUMP_DEVIATIONS * spread(jumps)
    places: list[int] = []
    while len(places) < 4 and sizes.max() > least:
        places.append(place := int(sizes.argmax()))
        sizes[place - tuning.JUMP_ROWS : place + tuning.JUMP_ROWS] = 0
    return sorted(places)


def _is_abrupt(size: float, edges: tuple[int, int], rest: Floats) -> bool:
    """Does the offset come whole at once, in jumps that dwarf the `rest`'s own?"""
    others = np.abs(_jumps(rest)) / abs(size)
    return bool(others[list(edges)].max() < 0.4 and quantile(others, 0.98) < 0.5)


def second_state(series: Floats, away: Flags) -> Floats:
    """The level of a state that a resting series returns to, as a pump does; NaN at other times.

    `away` marks the cells that are far from the rest. A code or a stuck value is no state: it has
    no noise.
    """
    present = series == series
    values, marks = series[present], away[present]
    first, last = runs(marks)
    long = np.flatnonzero(last - first >= tuning.LONGEST_SPIKE)
    if len(long) < tuning.STATE_RETURNS:
        return np.full(len(series), np.nan)
    levels = np.array([median(values[first[run] : last[run] + 1]) for run in long])
    level, rest = median(levels), values[~marks]
    height = abs(level - median(rest))
    state = away & (np.abs(series - level) < height / 2)
    alike = np.count_nonzero(np.abs(levels - level) < height / 2) >= tuning.STATE_RETURNS
    resting = spread(rest) < height / tuning.STATE_HEIGHT
    return np.where(state & (alike and resting and spread(series[state]) > 0), level, np.nan)


def to_own_jumps(shifted: Flags, X: Floats, flagged: Flags) -> Flags:
    """Lengthen each shift to its column's own jump, over rows where another column got the blame.

    Among few columns, a row cannot tell which of its cells is wrong.
    """
    shifted, disputed = shifted.copy(), np.asarray((flagged | shifted).any(axis=1))
    starts, ends = runs(disputed)
    for column in np.flatnonzero(shifted.any(axis=0)):
        steps = np.diff(X[:, column], prepend=np.nan, append=np.nan)
        least, jumps = tuning.JUMP_DEVIATIONS * spread(steps), np.nan_to_num(steps)
        for first, last in zip(*runs(shifted[:, column]), strict=True):
            around = np.searchsorted(starts, first, "right") - 1
            start, end = starts[around], ends[around] + 1
            rise, fall = jumps[start], jumps[end]
            between = np.abs(jumps[start + 1 : end]).max(initial=0)
            whole = rise * fall < 0 and min(abs(rise), abs(fall)) > max(least, 2 * between)
            if whole and end - start > last + 1 - first:
                shifted[start:end] &= flagged[start:end] & flagged[start:end, [column]]
                shifted[start:end, column] = True
    return shifted
