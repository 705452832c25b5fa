"""One description of a column, for cells and rows: its scale, rounding, point mass and tail.

It says which values are ordinary before any column is compared with another. But for the values
of categories and counts, no part of it depends on a column's offset, units or sign.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from robustpca.base.compiled import inner, kernel
from robustpca.base.types import Floats, Indices
from robustpca.stats.linalg import standardized
from robustpca.stats.robust import MAD_TO_SD, sorted_lines, widest_grid

# A column's unit is this quantile of its distances from the median, over a normal column's. The
# MAD is far too small where a column has two modes, or rests for half of the time.
_UNIT_QUANTILE, _NORMAL_UNIT = 0.85, 1.44
# A value is a point mass if this share of the cells hold it. It is an end of the column, as 0 is
# of amounts, if the second share of the others lie to one side of it.
_MASS, _ONE_SIDED = 0.1, 0.8
# A mass this many deviations from the other values is a code, such as 0 for a missing height.
_FAR_MASS = 8
# A tail ends where the next value is this many times as far out. Under 2% of lognormal samples
# with a skew of 1.2 have such a leap. Among few values it takes a wider one.
_LEAP, _LEAP_AMONG_FEW, _FEW = 4.5, 10.1, 20
# So it does in a longer tail: this many times the mean log excess of its last so many values.
_LEAP_IN_TAILS, _TOP = 2.5, 10
# Skew is the deviation of a lognormal's logarithm. From deciles, its error is this over √count.
_SKEW_ERROR, _NORMAL_DECILE = 1.6, 1.2816
# The quantiles at 0, 1 and 2 times this normal score must bear it out, within this many errors.
_NORMAL_QUINTILE, _OUTER_DOUBT = 0.8416, 4
# Amounts that are too few, or too uneven, to show their skew get that of an exponential variable.
_USUAL_SKEW = 0.8
# A column is steady if at most this share of its cells leave its mass. If they take few values,
# they are codes, unless those of all columns touch over the second share of the rows.
_STEADY, _STRAYS = 0.15, 0.1
# Categories are written 0 and 1, 1 and 2, or −1 and 1.
_LARGEST_LABEL = 2


class LogScale(NamedTuple):
    """Each column as it is up to `start`, and logarithmic past it: a shifted lognormal's scale."""

    start: Floats
    rate: Floats  # 0 leaves a column as it is; negative for a long tail to the left

    def only(self, columns: Floats) -> "LogScale":
        return LogScale(self.start, self.rate * columns)

    def at(self, columns: Indices | slice) -> "LogScale":
        return LogScale(self.start[columns], self.rate[columns])

    def apply(self, X: Floats) -> Floats:
        return self._bent(X, np.log1p)

    def undo(self, Y: Floats) -> Floats:
        return self._bent(Y, lambda past: np.expm1(np.minimum(past, 200)))

    def slope(self, X: Floats) -> Floats:
        return 1 / (1 + self._past(X))

    def _past(self, X: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.fmin(np.fmax((X - self.start) * self.rate, 0), 1e100)

    def _bent(self, X: Floats, curve: Callable[[Floats], Floats]) -> Floats:
        if not self.rate.any():
            return X
        past, rate = self._past(X), np.where(self.rate != 0, self.rate, 1)
        return np.where(past > 0, self.start + curve(past) / rate, X)


class Columns(NamedTuple):
    count: Floats  # type: ignore[assignment]
    center: Floats  # the median; NaN for a column with no values
    spread: Floats  # the scaled MAD
    unit: Floats  # 0 for a column that is constant but for errors
    step: Floats  # its rounding
    mass: Floats  # its point mass, or NaN
    mass_share: Floats
    side: Floats  # 1 if the other values lie above the mass, −1 if below; else 0
    jump: Floats  # their median distance from it
    varied: Floats  # their range between the deciles, over that distance; 0 only if all are alike
    low: Floats  # no tail reaches further than these two
    high: Floats
    start: Floats  # these two are its `LogScale`
    rate: Floats
    skew: Floats  # in standard errors

    def at(self, columns: Indices | slice) -> "Columns":
        return Columns(*(field[columns] for field in self))

    def standardize(self, X: Floats) -> Floats:
        return standardized(X, self.center, np.where(self.unit > 0, self.unit, np.nan))

    @property
    def log_scale(self) -> LogScale:
        return LogScale(self.start, self.rate)

    @property
    def has_masses_throughout(self) -> bool:
        """Do most columns end in a large mass, as in a table of purchases? Then none is a fault."""
        return bool(np.mean((self.mass_share > 2 * _MASS) & (self.side != 0)) > 0.5)

    @property
    def grain(self) -> Floats:
        """The step; but a column that mostly rests, as rain does, is as coarse as its jump."""
        return np.where(self.mass_share > 0.5, self.jump, self.step)

    @property
    def relative_grain(self) -> Floats:
        return self.grain / np.where(self.unit > 0, self.unit, 1.0)


def describe(X: Floats) -> Columns:
    return together([each_alone(X)], lambda columns: X[:, columns])


def each_alone(X: Floats) -> Columns:
    """What each column shows by itself. `together` finishes the description."""
    ordered = sorted_lines(X.T)
    columns = Columns(*np.zeros((len(Columns._fields), len(ordered))))
    columns.step[:] = widest_grid(ordered)
    _describe(ordered, columns)
    return columns


def together(parts: Iterable[Columns], take: Callable[[Indices], Floats]) -> Columns:
    """Join the parts, and tell codes from what is ordinary in this table. `take` reads columns."""
    columns = Columns(*map(np.concatenate, zip(*parts, strict=True)))
    coded = _far_codes(columns, take)
    columns.low[coded] = columns.center[coded] - columns.jump[coded] / 2
    columns.high[coded] = columns.center[coded] + columns.jump[coded] / 2
    columns.side[coded] = 0
    # Away from an end, the neighbours of a minority's value are a step away.
    within = (columns.side == 0) & (columns.mass_share < 0.5)
    columns.jump[within] = columns.step[within]
    strays = _strays(columns, take)
    for field in (columns.unit, columns.step, columns.jump, columns.side, columns.rate):
        field[strays] = 0
    np.maximum(columns.unit, columns.grain / 2, out=columns.unit)
    return columns


def _far_codes(columns: Columns, take: Callable[[Indices], Floats]) -> Indices:
    """The columns whose mass is a minority far from the rest, unless the whole table is like that.

    Then it holds prices, and 0 for no purchase. But codes fill whole rows.
    """
    apart = (columns.varied > 0) & (columns.varied * _FAR_MASS < 2 * _NORMAL_DECILE)
    far = np.flatnonzero(apart & (columns.mass_share < 0.5) & (columns.jump > 2 * columns.step))
    if not (len(far) and columns.has_masses_throughout):
        return far
    coded = take(some := _some(far)) == columns.mass[some]
    return far if coded.any(axis=1).mean() < 1.2 * coded.mean() else far[:0]


def _some(columns: Indices) -> Indices:
    return columns[:: len(columns) // 512 + 1]


def _strays(columns: Columns, take: Callable[[Indices], Floats]) -> Indices:
    """The steady columns whose other values are errors, and no rare category, count or amount."""
    others = np.rint((1 - columns.mass_share) * columns.count)
    few = others <= np.maximum(_STEADY * columns.count, np.minimum(2, columns.count // 3))
    steady = few & (columns.jump > 0)
    # Up from 0, even amounts that are mostly alike are no code: most tolls are the same.
    least = np.where((columns.mass == 0) & (columns.side > 0), 0, 1)
    amounts = (columns.side != 0) & (columns.varied > least) & (others > 4)
    # Where columns count up from 0, a rare count may be as large as the others' are.
    counting = (columns.mass == 0) & (columns.side > 0) & (columns.step > 0)
    largest = np.max(columns.high[counting & ~few] / _LEAP, initial=_LARGEST_LABEL)
    other = columns.mass + columns.side * columns.jump
    whole = np.abs(columns.jump - np.rint(columns.jump)) < 1e-9
    small = (np.minimum(columns.mass, other) >= -1) & (np.maximum(columns.mass, other) <= largest)
    wobbles = (columns.side == 0) & (columns.jump < 1.001 * np.minimum(columns.step, 1))
    # A rare category that was standardized has a mean of 0.
    centred = np.abs(columns.mass + (other - columns.mass) * (1 - columns.mass_share))
    centred = (centred < 0.2 * np.abs(columns.mass)) & (columns.jump < np.sqrt(2 * columns.count))
    doubtful = steady & ~(amounts | (small & whole) | wobbles | centred)
    codes = np.flatnonzero(doubtful & (columns.side != 0))
    if len(some := _some(codes)):
        cells = take(some)
        touched = np.count_nonzero(((cells != columns.mass[some]) & (cells == cells)).any(axis=1))
        doubtful[codes] = touched <= max(_STRAYS * len(cells), 2)
    return np.flatnonzero(doubtful)


@kernel
def _describe(ordered: Floats, out: Columns) -> None:
    for j in range(len(ordered)):
        count = len(ordered[j])
        while count and ordered[j, count - 1] != ordered[j, count - 1]:
            count -= 1
        out.count[j], out.center[j], out.mass[j] = count, np.nan, np.nan
        if count:
            _scale(ordered[j, :count], j, out)
            _shape(ordered[j, :count], j, out)


@inner
def _scale(values: Floats, j: int, out: Columns) -> None:
    count = len(values)
    center = out.center[j] = values[(count - 1) // 2] / 2 + values[count // 2] / 2
    middle = _distance(values, center, (count - 1) // 2) / 2
    middle += _distance(values, center, count // 2) / 2
    unit = _distance(values, center, int(_UNIT_QUANTILE * (count - 1) + 0.5)) / _NORMAL_UNIT
    # Where errors are so many that they reach that quantile, the median still has the scale.
    out.spread[j], out.unit[j] = MAD_TO_SD * middle, middle if 0 < middle < unit / 1e3 else unit


@inner
def _shape(values: Floats, j: int, out: Columns) -> None:
    """The point mass, the ends of the tails, and the skew of the values between those."""
    count, pivot, step = len(values), out.center[j], out.step[j]
    first, stop = _longest_run(values)
    tied = stop - first >= max(_MASS * count, 3) or 2 * (stop - first) > count
    if tied:
        pivot = out.mass[j] = values[first]
        out.mass_share[j] = (stop - first) / count
    else:
        first, stop = count // 2, (count + 1) // 2
    ties = stop - first
    near = max(_distance(values, pivot, min(ties + (count - ties) // 5, count - 1)), 2 * step)
    below, down = _tail(values[:first][::-1], pivot, near)
    above, up = _tail(values[stop:], pivot, near)
    out.low[j], out.high[j] = pivot - down, pivot + up
    body, side = values[first - below : stop + above], 0
    if tied and below + above:
        out.jump[j] = _distance(body, pivot, ties + (below + above - 1) // 2)
        if max(below, above) >= _ONE_SIDED * (below + above):
            side = 1 if above > below else -1
            body = values[stop : stop + above] if side > 0 else values[first - below : first]
            width = body[-1 - len(body) // 10] - body[len(body) // 10]
            out.varied[j] = max(width, 1e-9 * (body[-1] - body[0])) / out.jump[j]
        out.side[j] = side
    if body[0] < body[-1]:
        _skew(body, side, j, out)


@inner
def _skew(body: Floats, side: int, j: int, out: Columns) -> None:
    """The shifted lognormal through the deciles and the median. In doubt, its tail is longer."""
    lower, middle = _quantile(body, 0.1, out.step[j]), _quantile(body, 0.5, out.step[j])
    upper = _quantile(body, 0.9, out.step[j])
    if not lower < middle < upper or upper - lower == np.inf:
        return
    skew = math.log((upper - middle) / (middle - lower)) / _NORMAL_DECILE
    error = _SKEW_ERROR / math.sqrt(len(body))
    # Two modes, or a bound, can skew the deciles with no tail to show for it.
    way = 1.0 if skew > 0 else -1.0
    near = _quantile(body, 0.5 + 0.3 * way, out.step[j]) - middle
    far = _quantile(body, 0.5 + 0.454 * way, out.step[j]) - middle
    if near * way > 0:
        outer = math.log(max(far / near - 1, 1e-9)) / _NORMAL_QUINTILE
        skew = way * max(min(abs(skew), outer + _OUTER_DOUBT * error), 0.0)
    if side and (len(body) < _FEW or (out.varied[j] > 1 and abs(skew) <= error)):
        skew, error = side * max(side * skew, _USUAL_SKEW), 0.0
    if abs(skew) > error:
        out.start[j], out.skew[j] = lower if skew > 0 else upper, abs(skew) / max(error, 1e-3)
        growth = math.expm1(min(_NORMAL_DECILE * (abs(skew) + error / 2), 20.0))
        out.rate[j] = growth / (middle - out.start[j])


@inner
def _longest_run(values: Floats) -> tuple[int, int]:
    first = stop = start = 0
    for place in range(len(values)):
        start = start if values[place] == values[start] else place
        if place + 1 - start > stop - first:
            first, stop = start, place + 1
    return first, stop


@inner
def _distance(values: Floats, pivot: float, rank: int) -> float:
    """The distance from `pivot` of this rank, from 0: the nearer values are a window."""
    first, last = 0, len(values) - rank - 1
    while first < last:
        middle = (first + last) // 2
        if pivot - values[middle] > values[middle + rank + 1] - pivot or (
            values[middle + rank + 1] <= pivot
        ):
            first = middle + 1
        else:
            last = middle
    return max(pivot - values[first], values[first + rank] - pivot)


@inner
def _tail(outward: Floats, pivot: float, last: float) -> tuple[int, float]:
    """How many values come before the first leap, and the distance that would be one."""
    count, near = 0, last
    while True:
        reach = last * (_LEAP if count > _FEW else _LEAP_AMONG_FEW)
        if count < len(outward) and abs(outward[count] - pivot) <= reach:
            count, last = count + 1, max(last, abs(outward[count] - pivot))
            continue
        if count > _FEW:  # The longer the tail, by Hill's estimate, the wider its leaps.
            base, total = max(abs(outward[count - _TOP - 1] - pivot), near), 0.0
            for place in range(count - _TOP, count):
                total += math.log(max(abs(outward[place] - pivot) / base, 1.0))
            reach = max(reach, last * math.exp(_LEAP_IN_TAILS * total / _TOP))
        if count == len(outward) or not abs(outward[count] - pivot) <= reach:
            return count, reach
        count, last = count + 1, abs(outward[count] - pivot)


@inner
def _quantile(values: Floats, share: float, step: float) -> float:
    """As if rounded values were spread evenly over their step."""
    place = share * (len(values) - 1)
    total = 0.0
    for at, weight in ((int(place), 1 - place % 1), (int(place) + 1, place % 1)):
        first = last = at
        while first and values[first - 1] == values[at]:
            first -= 1
        while last + 1 < len(values) and values[last + 1] == values[at]:
            last += 1
        total += weight * (values[at] + step * ((at - first + 0.5) / (last + 1 - first) - 0.5))
    return total
