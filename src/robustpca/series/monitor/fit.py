"""Fit control charts to a period that was mostly good.

The components are the rows' slow features (Wiskott and Sejnowski 2002; for plants, Shang and others
2015): the slow ones carry the process, and the fast ones the relations between its sensors. No row
is judged by a fit that has seen it, either to find the period's own faults or to set the limits.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, signal, special

from robustpca.base.types import Flags, Floats, Indices
from robustpca.series.monitor.charts import FAST, SLOW, SMOOTHING, Charts, Run
from robustpca.series.runs import covered, runs
from robustpca.stats.linalg import standardized
from robustpca.stats.robust import largest, median, quantile

# The rows that the moving average remembers, and how many of them it takes to forget.
MEMORY = round(1 / SMOOTHING)
FORGOTTEN = 2 * MEMORY
# The period is cut into this many parts, and each two neighbours are held out in turn: so a fault
# of up to one part is once held out whole.
PARTS = 8
# The first fit leaves out this share of the rows: those furthest from the robust fit.
SUSPECT = 0.15
# What the plant does in more than this share of the rows is its habit, and no fault.
HABITUAL = 0.25
# A fault in the period passes a chart's squared limit at this level, by this factor.
SCREENING_LEVEL, SPIKE, EXCURSION = 0.01, 2.0, 1.5
# As far as the plant went this many times, it will go again: real plants' excursions have a long
# tail. But no habit is taken to reach past this many squared limits.
RECURRING, WORST_HABIT = 3, 4
# A sensor that took only this many independent steps of its own in the period may go as far again.
# With fewer it may go further in proportion, but at most this many times as far.
STEPS_SEEN, FURTHEST_WANDER = 50, 10
# The fast chart's share of the level is small: each of its false alarms is an episode of its own.
FAST_SHARE = 0.2
# The variance of a sensor that never varied, in its own size squared: above float32's rounding.
_LEAST_VARIANCE = 1e-11
# What the moving average leaves of the variance of independent rows.
_AVERAGED = SMOOTHING / (2 - SMOOTHING)


class Fit(NamedTuple):
    charts: Charts
    covariance: Floats  # of the rows, in the charts' units
    wander: Floats  # for each sensor, the variance that is allowed beyond what was seen
    leeway: Floats  # how many times as far as was seen it may go on its own
    support: Flags


def fit_charts(X: Floats, filled: Floats, distances: Floats, level: float) -> Fit:
    """A robust fit to X's rows gave their `distances`, and `filled` their missing cells."""
    center = median(X, 0)
    sizes = np.abs(X - center)
    unit = np.nan_to_num(quantile(np.where(sizes > 0, sizes, np.nan), 0.5, 0))
    unit = np.where(unit > 0, unit, np.where(center != 0, np.abs(center), 1.0))
    trusted = distances <= quantile(distances, 1 - SUSPECT)
    ridge = _LEAST_VARIANCE + _rounding_variance(standardized(X, center, unit))
    Z = _with_own_noise(standardized(filled, center, unit), np.isnan(X), trusted, ridge)
    period = _Period.of(Z, ~_faults(_Period.of(Z, trusted, ridge)), ridge)
    squares = period.held_out(period.kept)[:, period.kept]
    charts, covariance, wander, leeway = _fit(period.moments.sum(axis=0), ridge)
    limits = _limits(squares.reshape(-1, 2), level)
    charts = charts._replace(center=center + unit * charts.center, unit=unit, limits=limits)
    return Fit(charts, covariance, wander, leeway, period.kept)


def _fit(moments: Floats, ridge: Floats) -> tuple[Charts, Floats, Floats, Floats]:
    """The charts with no limits yet, and the next three fields of a `Fit`."""
    width, count = len(ridge), moments[0, -1, -1]
    mean, floor = moments[0, -1, :-1] / count, np.diag(ridge)
    centring = np.column_stack([np.eye(width), -mean])
    rows = centring @ moments[0] @ centring.T / count + floor
    averages = centring @ moments[1] @ centring.T / count + _AVERAGED * floor
    steps = moments[2, :-1, :-1] / max(moments[2, -1, -1], 1) + 2 * floor
    strides = moments[3, :-1, :-1] / max(moments[3, -1, -1], 1) + _AVERAGED * floor

    # What the other sensors don't explain of each one, and for how many rows that stays alike.
    features = linalg.eigh(steps, rows)[1]
    own = features @ features.T
    own /= own.diagonal()
    lasting = _variances(own, averages)
    alike = np.clip(1 - _variances(own, strides) / lasting / 2, 0, 1 - 1e-9) ** SMOOTHING
    rows_a_step = lasting / _variances(own, rows) * (1 + alike) / (1 - alike)
    leeway = np.minimum(STEPS_SEEN * rows_a_step / count, FURTHEST_WANDER)
    # Added sensor by sensor, this also undoes chance correlations with one that wanders.
    wander = leeway**2 * lasting

    # The averages are too few for a full covariance: take it as diagonal in the slow features.
    back = rows @ features
    allowed = back * _variances(features, averages) @ back.T + np.diag(wander)
    axes = linalg.eigh(allowed, steps)[1]
    whole = _variances(axes, rows)
    changes = _variances(axes, steps)
    # The wander counts here too: nothing draws a sensor that wanders back to its mean.
    memory = np.clip(1 - changes / (whole + wander @ axes**2) / 2, 0, 1 - 1e-9)
    axes /= np.sqrt(memory * changes + (1 - memory) ** 2 * whole)
    unlimited = np.full(2, np.inf)
    charts = Charts(mean, np.ones(width), axes, memory, _variances(axes, allowed), unlimited)
    return charts, rows, wander, np.hypot(1, leeway)


def _variances(directions: Floats, covariance: Floats) -> Floats:
    return np.maximum((covariance @ directions * directions).sum(axis=0), 1e-300)


@dataclass(frozen=True)
class _Period:
    """The standardized rows, and fits to the `kept` ones that each leave out two parts."""

    Z: Floats
    kept: Flags
    edges: Indices
    moments: Floats  # for each part: of the rows, their averages, and the steps of both
    folds: list[Charts]

    @classmethod
    def of(cls, Z: Floats, kept: Flags, ridge: Floats) -> "_Period":
        at = np.flatnonzero(kept)
        # A last column of ones makes the moments hold the sums and the count too.
        rows = np.column_stack([Z[at], np.ones(len(at))])
        averages = signal.lfilter([SMOOTHING], [1, SMOOTHING - 1], rows, axis=0)
        steps, strides = np.zeros_like(rows), np.zeros_like(rows)
        steps[1:], strides[MEMORY:] = rows[1:] - rows[:-1], averages[MEMORY:] - averages[:-MEMORY]
        steps[1:, -1] = strides[MEMORY:, -1] = 1
        steps[1:][np.diff(at) > 1] = 0
        edges = np.linspace(0, len(Z), PARTS + 1).astype(np.intp)
        cuts = at.searchsorted(edges[1:-1])
        parts = zip(
            *(np.split(each, cuts) for each in (rows, averages, steps, strides)), strict=True
        )
        moments = np.array([[each.T @ each for each in part] for part in parts])
        others = (np.delete(moments, [part, part + 1], 0).sum(axis=0) for part in range(PARTS - 1))
        return cls(Z, kept, edges, moments, [_fit(each, ridge)[0] for each in others])

    def held_out(self, rows: Flags, way: int = 1) -> Floats:
        """2 folds × rows × 2 charts: squared distances, with time running either `way`."""
        squares = np.empty((2, len(self.Z), 2))
        for part, charts in enumerate(self.folds):
            start, stop = self.edges[[part, part + 2]]
            lead = min(start, FORGOTTEN)
            wider = slice(start - lead, stop + FORGOTTEN)
            found = Run(charts).judge(np.where(rows[wider, None], self.Z[wider], np.nan)[::way])[0]
            squares[part % 2, start:stop] = found[::way][lead : lead + stop - start]
        # The parts at the ends are in one fold only.
        squares[1, : self.edges[1]] = squares[0, : self.edges[1]]
        squares[1, self.edges[-2] :] = squares[0, self.edges[-2] :]
        return squares


def _faults(period: _Period) -> Flags:
    """Spikes, short stretches between two jumps, and excursions. Both ways in time show each."""
    count = len(period.Z)
    roots = np.cbrt(period.held_out(period.kept)[:, period.kept].reshape(-1, 2))
    middle, upper = np.quantile(roots, [0.5, 0.75], axis=0)
    reach = special.ndtri(1 - SCREENING_LEVEL / 2) / special.ndtri(0.75)
    limits = np.maximum((middle + reach * (upper - middle)) ** 3, 1)

    def both_ways(rows: Flags, chart: int) -> Floats:
        found = [period.held_out(rows, way)[..., chart].max(axis=0) for way in (1, -1)]
        return np.array(found) / limits[chart]

    faults = both_ways(np.ones(count, bool), FAST).min(axis=0) > SPIKE

    forth, back = both_ways(~faults, FAST) > SPIKE
    if forth.sum() <= max(SCREENING_LEVEL * count, 2):  # More may be the plant's starts and stops.
        between = _between_jumps(np.flatnonzero(forth), count)
        faults |= forth  # The jumps would pass for a smooth sensor's noise.
    else:
        forth[1:] |= back[:-1]  # A return to the mean surprises only with time running back.
        between = _bursts(np.flatnonzero(forth), period.kept)
    faults |= between & (between.mean() <= HABITUAL)

    # Half of an excursion would spoil the limits as much as the whole.
    slow = both_ways(~faults, SLOW)[:, ~faults]
    starts, stops = runs(slow.max(axis=0) > 1)
    peaks = np.maximum.reduceat(slow.min(axis=0), starts)
    usual = np.sort(np.append(peaks, np.ones(RECURRING)))[-RECURRING]
    worst = largest(peaks, int(np.sum(peaks > EXCURSION * min(usual, WORST_HABIT))))
    worst = worst[np.cumsum((stops - starts)[worst]) <= HABITUAL * count]
    faults[~faults] = covered(starts[worst], stops[worst], slow.shape[1])
    return faults


def _between_jumps(jumps: Indices, count: int) -> Flags:
    """The stretches that are short, and shorter than their neighbours."""
    lengths = np.diff(jumps, prepend=0, append=count)
    longest, ranks = SUSPECT * count, lengths.astype(float)
    ranks[[0, -1]] = ranks[[0, -1]].clip(longest - 1)  # A stretch with two jumps is the likelier.
    neighbours = np.pad(ranks, 1, constant_values=longest).clip(None, longest)
    return np.repeat((ranks < neighbours[:-2]) & (ranks < neighbours[2:]), lengths)


def _bursts(jumps: Indices, trusted: Flags) -> Flags:
    """The stretches between two jumps that are brief, or that the robust fit mostly distrusts."""
    lengths = np.diff(jumps)
    odd = (lengths <= MEMORY) | (2 * np.diff(np.flatnonzero(trusted).searchsorted(jumps)) < lengths)
    return covered(jumps[:-1][odd], jumps[1:][odd], len(trusted))


def _limits(squares: Floats, level: float) -> Floats:
    """Cube roots of sums of squares are close to normal (Wilson and Hilferty 1931)."""
    levels = level * np.array([FAST_SHARE, 1 - FAST_SHARE])
    roots, independent = np.cbrt(squares), len(squares) / 2 / np.array([1, FORGOTTEN])
    reach = -special.stdtrit(independent, levels) * np.sqrt(1 + 1 / independent)
    limits = (roots.mean(axis=0) + reach * roots.std(axis=0)) ** 3
    # Single rows are many, and show a long tail for themselves.
    limits[FAST] = max(limits[FAST], np.quantile(squares[:, FAST], 1 - levels[FAST]))
    return np.maximum(limits, 1)  # A plant that never varied has distances of 0.


def _rounding_variance(Z: Floats) -> Floats:
    """A sensor that often repeats its reading is as coarse as its steps, on a grid or not."""
    steps = np.abs(np.diff(Z, axis=0))
    step = np.nan_to_num(quantile(np.where(steps > 0, steps, np.nan), 0.75, 0))
    return np.mean(steps == 0, axis=0) * step**2 / 12


def _with_own_noise(Z: Floats, missing: Flags, trusted: Flags, ridge: Floats) -> Floats:
    """Filled cells agree too well with their rows. Add the residuals from before, in a mirror."""
    if not missing.any():
        return Z
    centred = Z - Z[trusted].mean(axis=0)
    precision = np.linalg.inv(
        centred[trusted].T @ centred[trusted] / trusted.sum() + np.diag(ridge)
    )
    residuals = centred @ precision / precision.diagonal()
    for column in np.flatnonzero(missing.any(axis=0)):
        gaps, known = (
            np.flatnonzero(missing[:, column]),
            np.flatnonzero(trusted & ~missing[:, column]),
        )
        if len(known):
            before = known.searchsorted(gaps)
            depth = np.arange(len(gaps)) - before.searchsorted(before)
            Z[gaps, column] += residuals[known[np.abs(before - 1 - depth) % len(known)], column]
    return Z
