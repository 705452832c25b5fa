"""`decompose` for rows in time: a log of several columns, or one series."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from robustpca.api.decomposition import Decomposition
from robustpca.api.sources import labelled_like
from robustpca.api.splitting import assemble, empty_lines, namer_for
from robustpca.api.times import Times
from robustpca.base.blocks import ArrayBlocks
from robustpca.base.errors import InputError
from robustpca.base.types import Floats
from robustpca.cells.exact.learn import learn_exact
from robustpca.cells.models import Parts
from robustpca.cells.passes import into, split_rows
from robustpca.cells.sample import Sample
from robustpca.cells.solve import Solution, solve
from robustpca.cells.verdict import by_position, doubt
from robustpca.series.prediction import OtherColumns, OtherCycles
from robustpca.series.review import Review, review, review_of_exact_split
from robustpca.stats.robust import spread

# Fewer values show neither a trend nor their noise.
SHORTEST_SERIES = 12


def decompose_log(
    X: Any,
    values: Floats,
    times: Times,
    period: int | None,
    longest_gap: float | None,
    rank: int | None,
    noise: float | None,
    rng: Generator,
) -> tuple[Decomposition, list[str]]:
    """The result, and what to warn of."""
    log, steps = np.ascontiguousarray(times.ordered(values).T, np.float64), times.steps
    seen = np.count_nonzero(log == log, axis=1)
    warnings = empty_lines(X, seen > 0) if len(log) > 1 else []
    varying = np.fmin.reduce(log, axis=1) < np.fmax.reduce(log, axis=1)
    alone = varying.sum() == 1 and seen[varying] >= SHORTEST_SERIES and rank is None and not noise
    if len(log) == 1 or alone:
        result = _of_a_series(X, log, times, period, longest_gap, varying.argmax(), values.dtype)
        return result, warnings
    if not (period or noise) and (exact := _exact_split(times.ordered(values), rank, rng)):
        solution, parts = exact
        found = review_of_exact_split(log, steps, parts.low_rank.T, parts.outliers.T, longest_gap)
        low_rank = parts.low_rank.T
    else:
        fit = partial(OtherColumns.fit, times=steps, period=period, rank=rank, noise=noise, rng=rng)
        found, others = review(log, steps, fit, longest_gap)
        sound = log - others.seasons
        sound[found.marks.replaced] = np.nan
        parts = Parts.empty(values.shape, sound.dtype)
        tally = split_rows(ArrayBlocks(sound.T), others.model, into(parts))
        # The review has the last word on which cells are wrong.
        tally = replace(tally, rejected=0 * tally.rejected, outliers=0)
        solution, low_rank = Solution(others.model, tally), parts.low_rank.T
        low_rank += others.seasons
    namer = namer_for(X)
    cause = doubt(
        *solution,
        lambda axis, at: namer(axis, at if axis else int(times.order[at])),
        rank is not None,
    )
    fields = _fields(X, log, times, found, low_rank, values.dtype) | {"period": period}
    fields["outlying_rows"] = labelled_like(X, times.restored(parts.outlying_rows))
    return assemble(X, solution, cause, rank, fields), warnings


def _exact_split(X: Floats, rank: int | None, rng: Generator) -> tuple[Solution, Parts] | None:
    """The split of a log with no noise, whose errors are all sure; None if it has none."""
    blocks = ArrayBlocks(X)
    if not learn_exact(Sample(blocks, rng), rank):
        return None
    parts = Parts.empty(X.shape, X.dtype)
    solution = solve(blocks, rank, None, rng, into(parts))
    # Readings that agree because they rest, as rain gauges and switches do, prove nothing.
    resting = 2 * np.count_nonzero(np.diff(parts.low_rank, axis=0) == 0, axis=0) > len(X)
    doubtful = doubt(*solution, by_position, False) or parts.outliers[:, resting].any()
    return (solution, parts) if solution.model.exact and not doubtful else None


def _of_a_series(
    X: Any,
    log: Floats,
    times: Times,
    period: int | None,
    longest_gap: float | None,
    column: Any,
    dtype: np.dtype,
) -> Decomposition:
    """Any other columns are constant."""
    count = np.count_nonzero(log[column] == log[column])
    if count < SHORTEST_SERIES:
        raise InputError(
            f"a single series needs at least {SHORTEST_SERIES} values, but X has {count}; a matrix "
            "has two dimensions, with at least 2 rows and 2 columns"
        )
    fit = partial(OtherCycles.fit, times=times.steps, period=period, column=column)
    found, cycles = review(log, times.steps, fit, longest_gap)
    noise = np.nan_to_num(spread(log - cycles.values, 1))
    return Decomposition(
        **_fields(X, log, times, found, cycles.values.copy(), dtype),
        outlying_rows=labelled_like(X, np.zeros(log.shape[1], bool)),
        rank=1,
        noise=float(noise[column]),
        column_noise=noise,
        verdict="noisy",
        cause=None,
        data=X,
        period=cycles.period,
    )


def _fields(
    X: Any, log: Floats, times: Times, found: Review, low_rank: Floats, dtype: np.dtype
) -> dict[str, Any]:
    """Those of the result that hold the parts, in X's own order and form."""
    outliers = found.marks.replaced
    # A row that is left with no readings has no fit of its own.
    unfitted = np.isnan(low_rank) & (outliers | (found.repaired == found.repaired))
    low_rank[unfitted] = found.expected[unfitted]
    parts = {
        "low_rank": low_rank.astype(dtype, copy=False),
        "sparse": np.subtract(log, low_rank, np.zeros(log.shape, dtype), where=outliers),
        "outliers": outliers,
        "_repaired": found.repaired.astype(dtype),
    }
    return {name: labelled_like(X, times.restored(part.T)) for name, part in parts.items()} | {
        "n_outliers": int(outliers.sum()),
        "n_missing": int(np.isnan(log).sum()),
        "_times": times,
        "_review": found,
    }
