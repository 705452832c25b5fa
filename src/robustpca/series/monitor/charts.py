"""Two control charts on the same components, run row by row, and the sensors to blame.

The fast chart holds each row's error against the forecast from the row before. The slow chart
holds the rows' moving average (MEWMA; Lowry, Woodall, Champ and Rigdon 1992).
"""

from typing import NamedTuple

import numpy as np

from robustpca.base.compiled import inner, kernel
from robustpca.base.types import Floats, Indices
from robustpca.stats.linalg import FARTHEST

FAST, SLOW, _UNBOUNDED = 0, 1, 2
# The newest row's weight in the moving average: Lowry's choice for small shifts.
SMOOTHING = 0.1
# The average is held within this many squared limits, so an alarm ends 7 rows after its cause.
CEILING = 4.0
# An upset that it takes more sensors to explain is the plant's, and no sensor's.
MOST_BLAMED = 3
# One sensor is to blame alone if it explains this share of the squared distance, even where the
# rest would still alarm, as in a plant that has drifted.
LIONS_SHARE = 0.75


class Charts(NamedTuple):
    center: Floats
    unit: Floats
    axes: Floats  # sensors × components; a component's forecast error has unit variance
    memory: Floats  # each component's AR(1) coefficient
    variances: Floats  # of the components' moving averages
    limits: Floats  # of the two charts' squared distances


class _Blaming(NamedTuple):
    """Three sensors × sensors matrices for each chart."""

    pulls: Floats  # takes the chart's vector to half the gradient of its squared distance
    grams: Floats  # half the Hessian
    departures: Floats  # takes the vector to each sensor's own departure, in its deviations


class _State(NamedTuple):
    last: Floats  # the components of the row before; NaN if there was none
    vectors: Floats  # the forecast error, the moving average, and that with no ceiling
    absences: Floats  # for how many rows each sensor has been missing
    scratch: Floats


class Run:
    """The charts from a first row on. Rows give the same results in batches of any size."""

    def __init__(self, charts: Charts) -> None:
        width = len(charts.center)
        weights = np.stack([np.ones(width), 1 / charts.variances])[:, :, None]
        pulls, back = weights * charts.axes.T, np.linalg.inv(charts.axes)
        departures = back / np.sqrt((back**2 / weights).sum(axis=1, keepdims=True))
        self.charts = Charts(*(np.array(field, float, order="C") for field in charts))
        self.blaming = _Blaming(
            *map(np.ascontiguousarray, (pulls, charts.axes @ pulls, departures))
        )
        scratch = np.zeros((width + 4, width))
        self.state = _State(np.full(width, np.nan), np.zeros((3, width)), np.zeros(width), scratch)

    def judge(self, rows: Floats) -> tuple[Floats, Indices]:
        """Each row's two squared distances and, if it alarms, the columns to blame; else −1."""
        squares = np.zeros((len(rows), 2))
        blamed = np.full((len(rows), MOST_BLAMED), -1, np.intp)
        rows = np.require(rows, float, ["C", "W"])  # One signature, so one compilation.
        _judge(rows, self.charts, self.blaming, self.state, squares, blamed)
        return squares, blamed


@kernel
def _judge(
    rows: Floats, charts: Charts, blaming: _Blaming, state: _State, squares: Floats, blamed: Indices
) -> None:
    # A row with none before it is held against the components' whole range.
    first = 1 / np.sqrt(1 / (1 - charts.memory**2) + charts.variances)
    width, scale, weights = rows.shape[1], 1 / charts.unit, 1 / charts.variances
    z, y, absent = np.empty(width), np.empty(width), True
    last, error, average = state.last, state.vectors[FAST], state.vectors[SLOW]
    unbounded, ceiling = state.vectors[_UNBOUNDED], CEILING * charts.limits[SLOW]
    for t in range(len(rows)):
        missing = 0
        for j in range(width):
            value = (rows[t, j] - charts.center[j]) * scale[j]
            missing += value != value
            z[j] = min(max(value, -FARTHEST), FARTHEST) if value == value else 0.0
        if missing == width:
            last[0] = np.nan
            continue
        _product(z, charts.axes, y)
        fresh = last[0] != last[0]
        for k in range(width):
            error[k] = y[k] * first[k] if fresh else y[k] - charts.memory[k] * last[k]
        if missing:
            _without_missing(rows[t], charts.axes, first, fresh, error, state.scratch)
            for k in range(width):
                y[k] = error[k] / first[k] if fresh else error[k] + charts.memory[k] * last[k]
        if missing or absent:
            _allow_for_returns(rows[t], charts, state.absences, error)
        absent, fast, slow = missing > 0, 0.0, 0.0
        for k in range(width):
            last[k] = y[k]
            average[k] += SMOOTHING * (y[k] - average[k])
            unbounded[k] += SMOOTHING * (y[k] - unbounded[k])
            fast += error[k] ** 2
            slow += average[k] ** 2 * weights[k]
        squares[t, FAST], squares[t, SLOW] = fast, slow
        chart = int(slow > charts.limits[SLOW])  # The slow chart blames, if it alarms.
        vector = state.vectors[chart]
        if slow > ceiling:
            size = 0.0  # The ceiling must not hide how bad it is.
            for k in range(width):
                size += unbounded[k] ** 2 * weights[k]
            squares[t, SLOW], vector = (size, unbounded) if size > slow else (slow, average)
        excess = squares[t, chart] - charts.limits[chart]
        if excess > 0:
            needed = excess, min(excess, LIONS_SHARE * squares[t, chart])
            _blame(rows[t], chart, vector, needed, blaming, state, blamed[t])
        if slow > ceiling:
            _scale(average, np.sqrt(ceiling / slow))


@inner
def _without_missing(
    row: Floats, axes: Floats, first: Floats, fresh: bool, error: Floats, basis: Floats
) -> None:
    """Give the missing cells the values that make the error least, by Gram and Schmidt's method."""
    count = 0
    for j in range(len(row)):
        if row[j] != row[j]:
            way = basis[count]
            for k in range(len(way)):
                way[k] = axes[j, k] * (first[k] if fresh else 1.0)
            for earlier in range(count):
                _subtract(way, _dot(way, basis[earlier]), basis[earlier])
            _scale(way, 1 / np.sqrt(_dot(way, way)))
            _subtract(error, _dot(error, way), way)
            count += 1


@inner
def _allow_for_returns(row: Floats, charts: Charts, absences: Floats, error: Floats) -> None:
    """The forecast of a sensor that comes back rests on a guess, which worsened with each row."""
    for j in range(len(row)):
        if row[j] == row[j] and absences[j]:
            way, length, along = charts.axes[j], 1e-300, 0.0
            for k in range(len(way)):
                length += (charts.memory[k] * way[k]) ** 2
                along += charts.memory[k] * way[k] * error[k]
            doubt = 1 - 1 / np.sqrt(1 + absences[j] * length / _dot(way, way))
            for k in range(len(way)):
                error[k] -= doubt * along / length * charts.memory[k] * way[k]
        absences[j] = 0 if row[j] == row[j] else absences[j] + 1


@inner
def _blame(
    row: Floats,
    chart: int,
    vector: Floats,
    needed: tuple[float, float],
    blaming: _Blaming,
    state: _State,
    blamed: Indices,
) -> None:
    """The few sensors whose reconstruction ends the alarm (Alcala and Qin 2009), one by one.

    If no few do, the plant itself has moved: name those that went furthest, or half as far.
    """
    gram, pulls, gains = blaming.grams[chart], blaming.pulls[chart], state.scratch[2]
    if _explained(row, vector, needed, gram, pulls, state, -1, blamed):
        return
    # Two faults can look like a third. Start again from the sensor that went furthest.
    departures = state.scratch[3]
    _product(vector, blaming.departures[chart], departures)
    for j in range(len(row)):
        gains[j] = departures[j] = abs(departures[j])
    if _explained(
        row, vector, needed, gram, pulls, state, _next_largest(gains, row, blamed[:0]), blamed
    ):
        return
    least = 0.0
    for rank in range(len(blamed)):
        j = _next_largest(departures, row, blamed[:rank])
        blamed[rank] = j if departures[j] >= least and row[j] == row[j] else -1
        least = max(least, departures[j] / 2)


@inner
def _explained(
    row: Floats,
    vector: Floats,
    needed: tuple[float, float],
    gram: Floats,
    pulls: Floats,
    state: _State,
    start: int,
    blamed: Indices,
) -> bool:
    """Set sensors free, from `start` or else the likeliest, until the excess is gone."""
    excess, of_one_alone = needed
    pull, stiffness, gains = state.scratch[0], state.scratch[1], state.scratch[2]
    steps, width, count = state.scratch[4:], len(row), 0
    _product(vector, pulls, pull)
    for j in range(width):
        stiffness[j] = gram[j, j]
    # Even one that has just gone missing may be the cause, by its last readings.
    blamed[0] = _likeliest(pull, stiffness, gains)
    if state.absences[blamed[0]] * SMOOTHING <= 1 and gains[blamed[0]] >= of_one_alone:
        return True
    for j in range(width):
        if row[j] != row[j]:
            excess -= _reconstruct(j, gram, pull, stiffness, steps, count)
            count += 1
    # Nearly all the sensors explain anything.
    for place in range(max(min(len(blamed), (width - count) // 2), 1)):
        _likeliest(pull, stiffness, gains)
        j = start if start >= 0 and not place else _next_largest(gains, row, blamed[:place])
        blamed[place] = j
        excess -= _reconstruct(j, gram, pull, stiffness, steps, count + place)
        if excess <= 0:
            for later in range(place + 1, len(blamed)):
                blamed[later] = -1
            return True
    return False


@inner
def _likeliest(pull: Floats, stiffness: Floats, gains: Floats) -> int:
    """Fill in how far the squared distance falls with each sensor set free, and find the best."""
    best, most = 0, 0.0
    for j in range(len(gains)):
        gains[j] = pull[j] ** 2 / abs(stiffness[j])
    for j in range(len(gains)):
        if gains[j] > most:
            best, most = j, gains[j]
    return best


@inner
def _reconstruct(
    j: int, gram: Floats, pull: Floats, stiffness: Floats, steps: Floats, count: int
) -> float:
    """Set sensor j free: one step of Cholesky's method. Returns the fall in squared distance."""
    step, root = steps[count], np.sqrt(max(stiffness[j], 1e-15 * gram[j, j]))
    for k in range(len(step)):
        step[k] = gram[j, k]
    for earlier in range(count):
        _subtract(step, steps[earlier, j], steps[earlier])
    _scale(step, 1 / root)
    fall = pull[j] / root
    for k in range(len(step)):
        pull[k] -= fall * step[k]
        stiffness[k] -= step[k] ** 2
    return fall**2


@inner
def _next_largest(sizes: Floats, row: Floats, taken: Indices) -> int:
    """Among the sensors that have a reading. It spoils `sizes`."""
    for j in taken:
        if j >= 0:
            sizes[j] = -1.0
    best, most = 0, -1.0
    for j in range(len(sizes)):
        if sizes[j] > most and row[j] == row[j]:
            best, most = j, sizes[j]
    return best


@inner
def _product(vector: Floats, matrix: Floats, out: Floats) -> None:
    """Unlike BLAS, it rounds a row alike in any batch. Four lines a pass save on stores."""
    for k in range(len(out)):
        out[k] = 0.0
    for quarter in range(len(vector) >> 2):
        j = quarter << 2
        a, b, c, d = vector[j], vector[j + 1], vector[j + 2], vector[j + 3]
        for k in range(len(out)):
            near = a * matrix[j, k] + b * matrix[j + 1, k]
            out[k] += near + c * matrix[j + 2, k] + d * matrix[j + 3, k]
    for j in range(len(vector) & ~3, len(vector)):
        _subtract(out, -vector[j], matrix[j])


@inner
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for k in range(len(one)):
        total += one[k] * other[k]
    return total


@inner
def _subtract(vector: Floats, times: float, other: Floats) -> None:
    for k in range(len(vector)):
        vector[k] -= times * other[k]


@inner
def _scale(vector: Floats, factor: float) -> None:
    for k in range(len(vector)):
        vector[k] *= factor
