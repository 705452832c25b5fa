"""Review a log: replace what is surely wrong, and report what is only unusual.

Each series is seen in two ways: alone, and as departures from what the rest of the log predicts.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from robustpca.base.threads import parallel_map
from robustpca.base.types import Flags, Floats
from robustpca.series.episodes import Marks
from robustpca.series.filling import estimate, repair
from robustpca.series.frozen import contradicted, find_frozen
from robustpca.series.prediction import Prediction, Predictor, helps
from robustpca.series.runs import LONGEST_SPIKE, covered, mostly_within, runs, sampled, without
from robustpca.series.shifts import APART_SIZE, OWN_SIZE, Shifts, find_offsets, find_shifts
from robustpca.series.spikes import confirmed, find_excursions
from robustpca.stats.robust import typical_size

# In a row's score, the weight of its own levels beside that of its departures.
LEVEL_WEIGHT = 0.25
# What an unusual reading, and a fault, add to it: a fault outranks whatever is only unusual.
UNUSUAL_SCORE, FAULT_SCORE = 2, 20

Fitted = TypeVar("Fitted", bound=Predictor)


class Review(NamedTuple):
    log: Floats
    marks: Marks
    repaired: Floats
    expected: Floats  # the readings, with an estimate for each one that is marked or missing
    units: Floats  # (columns, 2): an estimate's usual error at a spike, and in a longer stretch
    row_scores: Floats


@np.errstate(over="ignore", invalid="ignore")  # A wild reading may overflow.
def review(
    log: Floats, times: Floats, fit: Callable[[Floats], Fitted], longest_gap: float | None
) -> tuple[Review, Fitted]:
    """`fit` learns to predict from the readings that it is given. Its last result comes back."""
    stuck, resting = _each(find_frozen, log)
    predictor = fit(without(log, frozen := stuck | resting))
    predicted = predictor.predict(log, frozen)
    stuck |= _each(contradicted, without(log, stuck), resting, predicted.values, predicted.informed)
    spikes, odd, offsets = _each(
        partial(_jumps, times, not predictor.witnessed),
        log,
        frozen,
        predicted.values,
        predicted.informed,
    )
    faulty = frozen | spikes

    own, level_squares = _each(_own_shifts, log, faulty)
    # A lasting shift bends the fit, and would then echo in the other columns.
    if bent := (lasting := offsets | predictor.bending(log, faulty, predicted.values)).any():
        predictor = fit(without(log, faulty | lasting))
    predicted = predictor.predict(log, faulty, None if bent else predicted)
    mend = partial(repair, times, longest_gap)
    repaired = _each(mend, log, stuck | spikes, predicted.values, predicted.informed)
    usual, shifted, squares = _departures(log, faulty, own, lasting, predictor, predicted)

    marks = Marks(stuck, spikes, resting & ~stuck, shifted | offsets, odd)
    expected = _each(
        partial(_expected, times), log, marks.replaced, marks.reported, repaired, usual
    )
    scores = _row_scores(squares.mean(axis=0) + LEVEL_WEIGHT * level_squares.mean(axis=0), marks)
    units = _each(_units, log, faulty, usual)
    return Review(log, marks, repaired, expected, units, scores), predictor


def review_of_split(log: Floats, repaired: Floats, outliers: Flags, units: Floats) -> Review:
    """That of a split which took no account of time: all its outliers are replaced."""
    held = np.diff(log, prepend=np.nan) == 0
    held[:, :-1] |= held[:, 1:].copy()
    marks = Marks(outliers & held, outliers & ~held, *np.zeros((3, *log.shape), bool))
    errors = np.abs(np.where(outliers, log - repaired, 0)) / units[:, None]
    return Review(log, marks, repaired, repaired, np.c_[units, units], np.hypot.reduce(errors))


def review_of_exact_split(
    log: Floats, times: Floats, low_rank: Floats, outliers: Flags, longest_gap: float | None
) -> Review:
    """Only its empty rows need their neighbours in time."""
    fitted, unaided = np.where(outliers | np.isnan(log), low_rank, log), np.zeros(log.shape)
    none = np.zeros(log.shape, bool)
    expected, _ = _each(partial(estimate, times), fitted, unaided)
    bridged = _each(partial(repair, times, longest_gap), log, none, unaided, none)
    filled = (bridged == bridged) | ((fitted == fitted) & (longest_gap is None))
    found = review_of_split(log, expected, outliers, np.ones(len(log)))
    return found._replace(repaired=np.where(filled, expected, np.nan))


def _each(work: Callable[..., Any], *logs: Floats | Flags) -> Any:
    """`work` on each series of these logs. Each of its results is written into a log of its own."""
    first = work(*(log[0] for log in logs))
    errors: Any = np.geterr()
    several, count = isinstance(first, tuple), len(logs[0])
    found = [np.empty((count, len(part)), part.dtype) for part in (first if several else [first])]

    def run(column: int) -> None:
        with np.errstate(**errors):  # Each thread has its own.
            result = work(*(log[column] for log in logs)) if column else first
        for log, part in zip(found, result if several else [result], strict=True):
            log[column] = part

    parallel_map(run, range(count))
    return found if several else found[0]


def _jumps(
    times: Floats, habits: bool, series: Floats, frozen: Flags, predicted: Floats, informed: Flags
) -> tuple[Flags, ...]:
    """The sure spikes, the unusual ones, and the offsets."""
    series = without(series, frozen)
    alone, aided = (
        find_excursions(series, times),
        find_excursions(series - predicted, times, habits),
    )
    return *confirmed(series, alone, aided, informed), find_offsets(series, alone.jump)


def _departures(
    log: Floats, faulty: Flags, own: Flags, lasting: Flags, predictor: Predictor, known: Prediction
) -> tuple[Floats, Flags, Floats]:
    """What is usual at each cell, all shifts, and the squared departures. It uses up `known`."""
    found = predictor.predict(log, faulty | own | lasting, known)
    apart, squares = _each(_shifts_from, log, faulty | found.guessed, found.values)
    if (apart.sum(axis=0) > 1).any():
        # Of shifts at one time, the fainter may be echoes of the strongest.
        leading = _each(mostly_within, apart, squares == (squares * apart).max(axis=0))
        found = predictor.predict(log, found.hidden | leading, found)
        again = (apart & ~leading).any(axis=1)
        unknown = (faulty | found.guessed)[again]
        if again.any():
            apart[again], squares[again] = _each(
                _shifts_from, log[again], unknown, found.values[again]
            )
    # Where both views show a shift, the departures show its ends the more sharply.
    return found.values, apart | (own & ~_each(mostly_within, own, apart)), squares


def _own_shifts(series: Floats, faulty: Flags) -> Shifts:
    shifted, squares = find_shifts(series := without(series, faulty), OWN_SIZE)
    # The level at which a series begins is no shift: nothing came before it.
    present = series == series
    starts, stops = runs(shifted[present])
    later = starts > LONGEST_SPIKE
    shifted[present] = covered(starts[later], stops[later], int(present.sum()))
    return Shifts(shifted, squares)


def _shifts_from(series: Floats, unknown: Flags, predicted: Floats) -> Shifts:
    series = without(series, unknown)
    shifted, squares = find_shifts(series - predicted, APART_SIZE)
    return Shifts(shifted & helps(series, predicted), squares)


def _expected(
    times: Floats, series: Floats, replaced: Flags, reported: Flags, repaired: Floats, usual: Floats
) -> Floats:
    mended = (replaced | np.isnan(series)) & (repaired == repaired)
    if not (reported | np.isnan(repaired)).any():
        return repaired
    filled = estimate(times, without(series, replaced | reported), usual)
    return np.where(mended, repaired, filled.values)


def _units(series: Floats, faulty: Flags, predicted: Floats) -> Floats:
    departures = (series := without(series, faulty)) - predicted
    steps = min(
        typical_size(sampled(each[1:]) - sampled(each[:-1])) for each in (series, departures)
    )
    return np.array([steps / 2**0.5, typical_size(sampled(departures))])


def _row_scores(squares: Floats, marks: Marks) -> Floats:
    faulty = (marks.replaced | marks.resting).any(axis=0)
    unusual = (marks.shifted | marks.odd).any(axis=0)
    return np.log1p(squares, dtype=float) + UNUSUAL_SCORE * unusual + FAULT_SCORE * faulty
