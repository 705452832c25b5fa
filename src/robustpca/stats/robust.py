"""Medians, quantiles, spreads and rounding steps. All of them skip NaN.

They sort, which NumPy does with vector instructions: several times quicker than `np.nanmedian`.
"""

from typing import Any

import numpy as np

from robustpca.base.compiled import inner, kernel
from robustpca.base.types import Array, Floats, Indices

# The standard deviation of a normal variable, in median absolute deviations.
MAD_TO_SD = 1.482602218505602
# A grid holds this share of the cells, to within this part of a step. The rest may be errors.
_ON_GRID, _OFF_STEP = 0.7, 0.02
# The quantiles of the gaps between neighbouring values that are tried as steps.
_TRIED_GAPS = (0.8, 0.5, 0.2, 0.05, 0.0)
# So many rounded values would repeat, unless their steps are far finer than their gaps.
_MANY = 100
# Values closer than this share of their size differ only by the arithmetic that made them.
_SAME = 1e-13


def quantile(values: Array, share: float, axis: int | None = None) -> Any:
    """The value nearest to this place in each sorted line; NaN for a line with no values."""
    ordered, counts, axis = _ordered(values, axis)
    return _at(ordered, (share * (counts - 1) + 0.5).astype(np.intp), axis)


def median(values: Array, axis: int | None = None) -> Any:
    """Each line's median; NaN for a line with no values."""
    if axis is None and values.size and values.dtype.kind == "f":
        ordered = np.sort(values, None)
        if ordered[-1] == ordered[-1]:  # The solvers' inner loops ask this often, of few values.
            return ordered[(values.size - 1) // 2] / 2 + ordered[values.size // 2] / 2
    ordered, counts, axis = _ordered(values, axis)
    return _at(ordered, (counts - 1) // 2, axis) / 2 + _at(ordered, counts // 2, axis) / 2


def spread(values: Array, axis: int | None = None) -> Any:
    """Each line's median absolute deviation, scaled to be a normal variable's deviation."""
    center = median(values, axis)
    deviations = np.abs(values - (center if axis is None else np.expand_dims(center, axis)))
    return MAD_TO_SD * median(deviations, axis)


def typical_size(values: Floats) -> float:
    """`spread`, but of the values that differ from the median, as rain's amounts do; else 1."""
    sizes = np.abs(values - median(values))
    return float(np.nan_to_num(MAD_TO_SD * median(sizes[sizes > 0]), nan=1.0))


def spatial_median(Z: Floats, settled: float) -> Floats:
    """The point with the least total distance to the rows, by Weiszfeld's iteration."""
    center = median(Z, 0)
    for _ in range(500):
        centred = Z - center
        lengths = np.linalg.norm(centred, axis=1)
        weights = np.divide(1, lengths, out=np.zeros(len(Z)), where=lengths > 0)
        pull = weights @ centred
        # Rows at the centre hold it back (Vardi and Zhang, 2000).
        held, strength = np.count_nonzero(lengths == 0), np.linalg.norm(pull)
        if strength <= held:
            break
        step = (1 - held / strength) * pull / weights.sum()
        center = center + step
        if np.linalg.norm(step) <= settled * median(lengths):
            break
    return center


def rounding_step(X: Array) -> Floats:
    """For each column, the spacing of the grid that most of its values lie on, or 0.

    A column of two values has their difference as its step. Shifting or negating changes nothing.
    """
    return widest_grid(sorted_lines(X.T))


def sorted_lines(lines: Array) -> Floats:
    """A float64 copy with each row sorted, and NaN last."""
    ordered = np.array(lines, np.float64, order="C")
    ordered.sort()
    return ordered


def widest_grid(ordered: Floats) -> Floats:
    """`rounding_step`, of `sorted_lines`."""
    gaps = np.empty((2, len(ordered), max(ordered.shape[1], 1)))
    counts, steps = np.zeros((2, len(ordered)), np.intp), np.zeros(len(ordered))
    _gaps(ordered, gaps, counts)
    gaps = gaps[..., : max(counts.max(initial=0), 1)]
    gaps = np.sort(np.where(np.arange(gaps.shape[2]) < counts[..., None], gaps, np.inf))
    _widest_grid(ordered, gaps, counts, steps)
    return steps


@kernel
def _gaps(ordered: Floats, gaps: Floats, counts: Indices) -> None:
    """The gaps between repeated values, and between all distinct ones.

    On a coarse grid most distinct values may be errors, so the repeated ones show the step.
    """
    for line in range(len(ordered)):
        values, repeated, few, many = ordered[line], np.nan, 0, 0
        for place in range(1, len(values)):
            gap, same = values[place] - values[place - 1], _SAME * abs(values[place])
            if gap > same:
                gaps[1, line, many], many = gap, many + 1
            elif gap == gap:
                if values[place] - repeated > same:
                    gaps[0, line, few], few = values[place] - repeated, few + 1
                repeated = values[place]
        counts[0, line], counts[1, line] = few, many * (many > 3)
        # Three gaps or fewer would fit some grid by chance. Without a repeat, only the least may.
        if many > _MANY and repeated != repeated:
            for place in range(many):
                gaps[1, line, 0] = min(gaps[1, line, 0], gaps[1, line, place])
            counts[1, line] = 1


@kernel
def _widest_grid(ordered: Floats, gaps: Floats, counts: Indices, steps: Floats) -> None:
    for line in range(len(ordered)):
        values = ordered[line]
        count = run = longest = second = mode = runner_up = 0
        while count < len(values) and values[count] == values[count]:
            run = run + 1 if count and values[count] == values[count - 1] else 1
            if run > longest:
                if values[mode] != values[count]:
                    second, runner_up = longest, mode
                longest, mode = run, count
            elif run > second:
                second, runner_up = run, count
            count += 1
        if longest == 1 and count > _MANY:  # Continuous values show themselves at a glance.
            glance = values[count // 2 - 8 : count // 2 + 8]
            if not (_is_grid(glance, 7, gaps[1, line, 0]) or _is_grid(glance, 8, gaps[1, line, 0])):
                continue
        for kind in range(2):
            for share in _TRIED_GAPS:
                step = gaps[kind, line, int(share * counts[kind, line])]
                # The commonest value may be off the grid: a mean that was put in for missing cells.
                for anchor in (mode if longest > 1 else count // 2, runner_up):
                    if np.inf > step > steps[line] and _is_grid(values[:count], anchor, step):
                        steps[line] = step


@inner
def _is_grid(values: Floats, anchor: int, step: float) -> bool:
    """Are most of the cells that differ from the anchor whole steps away from it?"""
    on = off = 0
    for way in (-1, 1):
        # From one grid point to the next, so that the step's own error doesn't add up.
        last, place = values[anchor], anchor + way
        while 0 <= place < len(values) and off <= (1 - _ON_GRID) * len(values):
            distance = abs(values[place] - last) / step
            whole = np.rint(distance)
            moved = whole > 0 or distance < 1e-6 or values[place] == values[place - way]
            if abs(distance - whole) < _OFF_STEP and moved and distance < 1e6:
                on, last = on + (values[place] != values[anchor]), values[place]
            else:
                off += 1
            place += way
    return on > _ON_GRID * (on + off) and off <= (1 - _ON_GRID) * len(values)


def _ordered(values: Array, axis: int | None) -> tuple[Floats, Array, int]:
    """The lines sorted with NaN last, each one's count of values, and the axis they lie along."""
    ordered = np.sort(values, axis)
    axis = axis or 0
    if ordered.dtype.kind != "f":
        ordered = ordered.astype(np.result_type(ordered, np.float32))
    if not ordered.shape[axis]:
        ordered = ordered.sum(axis, keepdims=True) + np.nan
    last = ordered.take([-1], axis)
    counts = np.full(last.shape, ordered.shape[axis])
    if np.isnan(last).any():
        counts -= np.isnan(ordered).sum(axis, keepdims=True)
    return ordered, counts, axis


def _at(ordered: Floats, places: Array, axis: int) -> Floats:
    return np.take_along_axis(ordered, np.maximum(places, 0), axis).squeeze(axis)[()]


def largest(sizes: Any, count: int) -> Indices:
    """The positions of the `count` largest, largest first."""
    sizes = np.nan_to_num(np.asarray(sizes, float), nan=-np.inf)
    chosen = np.arange(len(sizes))
    if 0 < count < len(sizes):
        chosen = chosen[sizes >= np.partition(sizes, -count)[-count]]
    return chosen[np.argsort(-sizes[chosen], kind="stable")[:count]]
