"""`decompose` for rows in time: a log of several columns, or one series."""

from dataclasses import replace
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
from robustpca.cells.models import Parts
from robustpca.cells.passes import into
from robustpca.cells.series import split_series
from robustpca.cells.solve import Solution, solve
from robustpca.cells.timeline import split_log
from robustpca.cells.tuning import MOST_REJECTED
from robustpca.cells.verdict import doubt
from robustpca.stats.cycles import seasonal_patterns

# Fewer values show neither a trend nor their noise.
SHORTEST_SERIES = 12


def decompose_log(
    X: Any, values: Floats, times: Times, period: Any, rank: Any, noise: Any, rng: Generator
) -> tuple[Decomposition, list[str]]:
    """The result, and what to warn of."""
    rows, ordered = times.period_in_rows(period), values[times.order]
    seasons = seasonal_patterns(ordered, times.steps, rows) if rows else np.zeros(1, values.dtype)

    def solve_whole(matrix: Floats) -> tuple[Solution, Parts]:
        parts = Parts.empty(matrix.shape, matrix.dtype)
        solution = solve(ArrayBlocks(matrix), rank, noise, rng, into(parts))
        empty_lines(solution, X)
        return solution, parts

    solution, parts, (_, best, deviation) = split_log(ordered, times.steps, seasons, solve_whole)
    missing, namer = np.isnan(ordered), namer_for(X)
    repaired = np.where(parts.outliers | missing, best, ordered)
    found = parts._asdict() | {"_repaired": repaired}
    fields = {name: _in_place(X, part, times, values.dtype) for name, part in found.items()}
    fields |= {"n_outliers": int(parts.outliers.sum()), "n_missing": int(missing.sum())}
    cause = doubt(
        *solution,
        lambda axis, at: namer(axis, at if axis else int(times.order[at])),
        rank is not None,
    )
    result = assemble(X, solution, cause, rank, fields | {"period": rows, "_times": times})
    if result.noise:
        result = replace(result, _units=np.where(result.column_noise > 0, deviation, 0))
    return result, empty_lines(solution._replace(tally=replace(solution.tally, empty=0)), X)


def decompose_series(X: Any, values: Floats, times: Times, period: Any) -> Decomposition:
    series = values[times.order, 0].astype(np.float64)
    count = np.count_nonzero(series == series)
    if count < SHORTEST_SERIES:
        raise InputError(
            f"a single series needs at least {SHORTEST_SERIES} values, but X has {count}; a matrix "
            "has two dimensions, with at least 2 rows and 2 columns"
        )
    expected, found, noise, rows = split_series(series, times.steps, times.period_in_rows(period))
    outliers = found.flagged[:, 0]
    repaired = np.where(outliers | np.isnan(series), found.best[:, 0], series)
    share = outliers.sum() / count
    cause = f"{share:.0%} of the values disagree with the fit" if share > MOST_REJECTED else None
    low_rank, sparse, flags, mended = (
        _in_place(X, part[:, None], times, values.dtype)
        for part in (expected, np.where(outliers, series - expected, 0), outliers, repaired)
    )
    return Decomposition(
        *(low_rank, sparse, flags, labelled_like(X, np.zeros(len(series), bool))),
        rank=1,
        noise=noise,
        column_noise=np.array([noise]),
        verdict="unreliable" if cause else "noisy",
        cause=cause,
        n_outliers=int(outliers.sum()),
        n_missing=len(series) - int(count),
        data=X,
        period=rows,
        _times=times,
        _repaired=mended,
        _units=np.maximum(found.deviation, noise / 1e3),
    )


def _in_place(X: Any, ordered: Any, times: Times, dtype: np.dtype) -> Any:
    part = times.restored(ordered)
    return labelled_like(X, part if part.dtype == bool else part.astype(dtype, copy=False))
