"""Predict each reading without its neighbours in time: from its row, or from the other cycles."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from robustpca.base.blocks import STRIP_CELLS, ArrayBlocks
from robustpca.base.threads import parallel_map, spans
from robustpca.base.types import Flags, Floats
from robustpca.cells.models import NoisyModel
from robustpca.cells.noisy.learn import learn_noisy
from robustpca.cells.noisy.model import FactorModel, prediction_variance
from robustpca.cells.sample import Sample
from robustpca.cells.tuning import NAMED_ROWS
from robustpca.series.absorbed import find_absorbed
from robustpca.series.runs import run_lengths, sampled, without
from robustpca.series.seasons import (
    find_period,
    grid_places,
    on_grid,
    seasonal_fit,
    seasonal_patterns,
)
from robustpca.series.shifts import APART_SIZE, find_shifts
from robustpca.stats.linalg import reciprocal, row_squares
from robustpca.stats.robust import spread

# A prediction helps if it leaves under the first share of its column's deviation. Under the second,
# it can stand in for a reading.
HELPFUL, INFORMED = 0.8, 0.5
# The other cycles can stand in for this many.
MOST_CYCLES = 2
# Errors in one row are one real move if the loadings leave under this share of their squares.
SHARED = 0.1


class Prediction(NamedTuple):
    values: Floats
    informed: Flags  # it can stand in for the reading
    guessed: Flags  # the row has lost the cells that predict it, so it comes from the rows around
    hidden: Flags  # the readings that had no say


@dataclass(frozen=True)
class OtherColumns:
    """The factor model of a log without its seasonal patterns."""

    model: NoisyModel
    seasons: Floats
    period: int | None
    witnessed = True  # Other columns can contradict even a habit.

    @classmethod
    def fit(
        cls,
        log: Floats,
        times: Floats,
        period: int | None,
        rank: int | None,
        noise: float | None,
        rng: Generator,
    ) -> Self:
        seasons = seasonal_patterns(log, times, period) if period else np.zeros((len(log), 1))
        # A sample of a long log could miss a sensor that is seldom read.
        seldom = [np.flatnonzero(seen) for seen in log == log if seen.mean() < 0.1]
        wanted = [rows[:: len(rows) // NAMED_ROWS + 1] for rows in seldom]
        rows = np.unique(np.concatenate([np.empty(0, np.intp), *wanted]))
        sample = Sample(ArrayBlocks((log - seasons if period else log).T), rng, rows)
        return cls(learn_noisy(sample, rank, noise, repairs=False), seasons, period)

    def predict(self, log: Floats, hidden: Flags, known: Prediction | None = None) -> Prediction:
        """A `known` prediction is updated in place, in the rows that hide other cells now."""
        seasons = np.broadcast_to(self.seasons, log.shape)
        if known is None:
            informed, guessed = np.empty((2, *log.shape), bool)
            found = Prediction(np.empty(log.shape), informed, guessed, hidden)
            pieces: list[Any] = spans(log.shape[1], STRIP_CELLS // len(log))
        else:
            found = known._replace(hidden=hidden)
            changed = np.flatnonzero((hidden != known.hidden).any(axis=0))
            pieces = [changed[span] for span in spans(len(changed), STRIP_CELLS // len(log))]

        def work(rows: Any) -> None:
            X = without(log[:, rows] - seasons[:, rows], hidden[:, rows]).T
            values, informed, guessed = _from_the_rest(self.model.factor_model, X)
            found.values[:, rows] = values.T + seasons[:, rows]
            found.informed[:, rows], found.guessed[:, rows] = informed.T, guessed.T

        parallel_map(work, pieces)
        for at, (values, informed, guessed, _) in enumerate(zip(*found, strict=True)):
            if guessed.any() and not guessed.all():
                wanted, rows = np.flatnonzero(guessed), np.flatnonzero(~guessed)
                values[wanted] = np.interp(wanted, rows, (values - seasons[at])[rows])
                values[wanted] += seasons[at, wanted]
            if self.period:
                informed |= _in_season(without(log[at], hidden[at]), values, self.period)
        return found

    def bending(self, log: Floats, hidden: Flags, predicted: Floats) -> Flags:
        """The stretches that would bend this fit."""
        seasons = self.seasons
        return find_absorbed(
            *(
                (log - seasons, hidden, predicted - seasons)
                if self.period
                else (log, hidden, predicted)
            )
        )


@dataclass(frozen=True)
class OtherCycles:
    """The trend and the seasonal pattern of the one series in a log that varies."""

    values: Floats
    column: int
    period: int | None
    witnessed = False

    @classmethod
    def fit(cls, log: Floats, times: Floats, period: int | None, column: int) -> Self:
        series = log[column]
        places = grid_places(times, series, period)
        period = period or find_period(on_grid(series, places))
        values = np.repeat(np.fmax.reduce(log, axis=1)[:, None], len(times), axis=1)
        values[column] = seasonal_fit(on_grid(series, places), period)[places]
        return cls(values, column, period)

    def predict(self, log: Floats, hidden: Flags, known: Prediction | None = None) -> Prediction:
        informed, guessed = np.zeros((2, *log.shape), bool)
        if self.period:
            series, values = without(log, hidden)[self.column], self.values[self.column]
            informed[self.column] = _in_season(series, values, self.period)
        return Prediction(self.values, informed, guessed, hidden)

    def bending(self, log: Floats, hidden: Flags, predicted: Floats) -> Flags:
        return np.array(
            [find_shifts(each, APART_SIZE).shifted for each in without(log, hidden) - predicted]
        )


Predictor = OtherColumns | OtherCycles


def helps(series: Floats, predicted: Floats) -> bool:
    """If not, a series' departures from its prediction say no more than the series does."""
    return bool(spread(sampled(series) - sampled(predicted)) < HELPFUL * spread(sampled(series)))


def _from_the_rest(model: FactorModel, X: Floats) -> tuple[Floats, Flags, Flags]:
    """The first three fields of a `Prediction`, for each cell from the rest of its row."""
    rows, seen = model.fit_rows(X), ~np.isnan(X) & (model.noise > 0)
    # The fit takes a move that is far beyond the usual ones for errors, even if the columns agree.
    several = np.flatnonzero(rows.seen - rows.kept > 1)
    whole = model.refit_rows(X[several], seen[several], 0)
    real = whole.squares < SHARED * np.nansum(rows.residuals[several] ** 2, axis=1)
    for field in ("scores", "clean", "residuals", "leverage"):
        getattr(rows, field)[several[real]] = getattr(whole, field)[real]
    # A clean cell has pulled its row's fit towards itself by its leverage.
    variance = prediction_variance(rows)
    pull = np.where(rows.clean, rows.residuals * (variance - 1), 0) * model.noise
    signal = row_squares(model.loadings * reciprocal(model.noise)[:, None])
    informed = variance < INFORMED**2 * (1 + signal)
    guessed = ~informed & (variance > 1.5 * model.variance_in_a_whole_row)
    return model.predict(rows.scores) - pull, informed & ~model.outlying(rows)[:, None], guessed


def _in_season(series: Floats, predicted: Floats, period: int) -> Flags:
    """Where the other cycles can stand in for a reading."""
    close = spread(sampled(series - predicted)) < INFORMED * spread(sampled(series))
    return close & (run_lengths(np.isnan(series)) <= MOST_CYCLES * period)
