"""Rows in time: judge and repair each cell by its neighbours in time too.

Here the rows are in order, and `times` are in units of the usual step between them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.cells import tuning
from robustpca.cells.models import NoisyModel, Parts
from robustpca.cells.solve import Solution
from robustpca.stats.drifts import drifting_cells
from robustpca.stats.factor_model import is_dark, surprises
from robustpca.stats.linalg import reciprocal
from robustpca.stats.neighbours import interpolate
from robustpca.stats.robust import median, quantile, rounding_step, spread
from robustpca.stats.showers import showers
from robustpca.stats.steps import find_offset, second_state, to_own_jumps
from robustpca.stats.stretches import shifts, stuck_cells
from robustpca.stats.tuning import MOST_CUT, NORMAL_CUT


class Estimates(NamedTuple):
    flagged: Flags
    best: Floats  # each cell's, from all that is known of it but itself
    deviation: Floats  # the usual error of that, in each column


class Prediction(NamedTuple):
    """Each cell's value as all but its neighbours in time foretell it."""

    expected: Floats
    deviations: Floats  # signed
    flagged: Flags


def split_log(
    readings: Floats,
    times: Floats,
    seasons: Floats,
    solve: Callable[[Floats], tuple[Solution, Parts]],
) -> tuple[Solution, Parts, Estimates]:
    """The split of several columns, which `solve` sees without their seasonal patterns."""
    seasonal, seasons = seasons.any(), seasons + np.column_stack(list(map(showers, readings.T)))
    X, dark = readings - seasons, is_dark(readings)
    solution, parts = solve(X)
    faulty = np.column_stack([stuck_cells(column) for column in readings.T])
    # A few rows of zeros, where the columns are seldom near 0, are a logger's dropouts.
    clearance = median(np.abs(median(X, 0)) - tuning.FAR_FROM_ZERO * spread(X, 0))
    if dark.mean() < tuning.MOST_DROPOUTS and clearance > 0:
        faulty[dark] = ~np.isnan(X[dark])
    if isinstance(solution.model, NoisyModel):
        for turn in range(tuning.LOG_ROUNDS + 1):
            if faulty.any():
                solution, parts = solve(np.where(faulty, np.nan, X))
            if not isinstance(solution.model, NoisyModel):
                break
            prediction = _predict(solution.model, np.where(faulty, np.nan, X), parts)
            if turn == tuning.LOG_ROUNDS:
                break
            shifted = _offset_cells(solution.model, X, times, parts, faulty)
            if turn or not shifted.any():  # A fit that took in an offset shows false shifts.
                shifted |= shifted_cells(prediction, times) & ~shifted.any(axis=1, keepdims=True)
            if not shifted.any():
                break
            faulty |= to_own_jumps(shifted, X, parts.outliers)
    else:
        faulty[:] = False
    known = ~np.isnan(parts.low_rank).all(axis=1)
    for column in parts.low_rank.T:
        column[~known] = np.interp(times[~known], times[known], column[known])
    found = Estimates(parts.outliers | faulty, parts.low_rank, np.zeros(X.shape[1]))
    if isinstance(solution.model, NoisyModel):
        levels = np.column_stack(list(map(second_state, X.T, found.flagged.T)))
        state = ~np.isnan(levels)
        parts.low_rank[state] = prediction.expected[state] = levels[state]
        # Such a row's other cells say little of a cell, and only its neighbours can.
        prediction.expected[~known | parts.outlying_rows] = np.nan
        found = with_neighbours(X, times, prediction.expected, found.flagged & ~state)
        found.flagged[state] = False
        if not seasonal:
            found.best[:] = solution.model.levels.nearest(found.best)
    parts.outliers[:] = found.flagged
    parts.sparse[:] = np.where(found.flagged, X - parts.low_rank, 0)
    parts = parts._replace(low_rank=parts.low_rank + seasons)
    return solution, parts, found._replace(best=found.best + seasons)


def _predict(model: NoisyModel, X: Floats, parts: Parts) -> Prediction:
    rows = model.factor_model.fit_rows(X)
    missed = rows.residuals / np.maximum(1 - rows.leverage, 1e-12) * model.column_noise
    expected = np.where(rows.clean, X - missed, parts.low_rank)
    deviations = np.sign(rows.residuals) * np.sqrt(surprises(rows))
    return Prediction(expected, deviations, parts.outliers)


def _offset_cells(
    model: NoisyModel, X: Floats, times: Floats, parts: Parts, faulty: Flags
) -> Flags:
    """The stretches that are offset, or drift, for so long that the fit has taken them in."""
    clean = ~(np.isnan(X) | parts.outliers | faulty | parts.outlying_rows[:, None])
    weights, fitted = reciprocal(model.column_noise), model.factor_model
    Z = np.nan_to_num((np.where(clean, X, parts.low_rank) - fitted.mean) * weights)
    loadings = fitted.loadings * weights[:, None]
    sums, found = Z @ loadings, []
    for column in np.flatnonzero(weights):
        rows = np.flatnonzero(clean[:, column])
        others = sums[rows] - np.outer(Z[rows, column], loadings[column])
        if offset := find_offset(Z[rows, column], others):
            found.append((offset.explained, column, rows, offset.inside))
    if not found:  # The far end of a drift may be flagged already, and must still show.
        errors = np.nan_to_num((X - parts.low_rank) * weights * (parts.outliers & ~faulty))
        Z += errors.clip(-(NORMAL_CUT**0.5), NORMAL_CUT**0.5)
        return drifting_cells(Z, times) & ~faulty & ~np.isnan(X)
    shifted = np.zeros_like(faulty)
    for _, column, rows, inside in sorted(found, key=lambda offset: -offset[0]):
        stretch = np.interp(np.arange(len(X)), rows, inside) == 1
        if (
            shifted[stretch].any(axis=1).mean() < tuning.ECHO_OVERLAP
        ):  # Otherwise it may be an echo.
            shifted[stretch, column] = True
    return shifted & ~np.isnan(X)


def shifted_cells(prediction: Prediction, times: Floats) -> Flags:
    """The shifts. Of those at one time only the strongest counts: the others may be its echoes."""
    found = []
    for column, deviations in enumerate(prediction.deviations.T):
        usual = np.where(np.abs(deviations) < tuning.USUAL_DEVIATIONS, deviations, np.nan)
        memory = interpolate(usual, times).memory
        found += [(size, column, span) for size, span in shifts(deviations, memory)]
    shifted, taken = np.zeros_like(prediction.flagged), np.zeros(len(times), bool)
    for _, column, span in sorted(found, key=lambda shift: -shift[0]):
        if (
            taken[span].mean() < tuning.ECHO_OVERLAP
            or prediction.flagged[span, column].mean() > 0.5
        ):
            shifted[span, column] = taken[span] = True
    return shifted & ~np.isnan(prediction.deviations)


def with_neighbours(X: Floats, times: Floats, expected: Floats, flagged: Flags) -> Estimates:
    """Add the spikes that only time shows, and estimate every cell.

    A cell has two estimates: its column's own neighbours, and `expected` plus the neighbours'
    departures from it. They are weighted by their precision.
    """
    flagged, best, steps = flagged.copy(), np.empty(X.shape), rounding_step(X)
    deviation = np.empty(X.shape[1])
    for column, (values, guess) in enumerate(zip(X.T, expected.T, strict=True)):
        for turn in range(tuning.LOG_ROUNDS):
            clean = np.where(flagged[:, column], np.nan, values)
            alone, aided = interpolate(clean, times), interpolate(clean - guess, times)
            gain = (alone.deviation / aided.deviation).clip(0, 1e50)
            precision = np.where(np.isnan(guess), 0, gain**4)
            share = precision / (1 + precision)
            aided_best = np.nan_to_num(guess) + aided.expected
            best[:, column] = share * aided_best + (1 - share) * alone.expected
            deviation[column] = median(np.minimum(alone.deviation, aided.deviation))
            if turn == tuning.LOG_ROUNDS - 1 or not (alone.memory or aided.memory):
                break
            sizes = np.where(share > 0.5, aided.spike, alone.spike)
            # Real changes come in bursts, so the cut follows the tails of the column's own.
            cut = tuning.SPIKE_FACTOR * quantile(sizes, tuning.SPIKE_QUANTILE)
            spikes = sizes > np.clip(cut, tuning.LEAST_SPIKE, MOST_CUT**0.5)
            spikes &= np.abs(clean - best[:, column]) > tuning.SPIKE_STEPS * steps[column]
            spikes &= (sizes >= np.roll(sizes, 1)) & (sizes >= np.roll(sizes, -1))
            if not spikes.any():
                break
            flagged[spikes, column] = True
    best[:, np.isnan(X).all(axis=0)] = np.nan
    return Estimates(flagged, best, deviation)
