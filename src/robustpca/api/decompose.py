"""`decompose`: split a matrix into a low-rank part and sparse errors."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from robustpca.api.decomposition import Decomposition
from robustpca.api.destinations import InMemory, check_stores, destination_for
from robustpca.api.sources import (
    as_columns,
    is_dask,
    is_stored,
    labels_of,
    naming_cells,
    open_blocks,
)
from robustpca.api.splitting import assemble, check_request, empty_lines, namer_for, warn_of
from robustpca.api.times import times_of
from robustpca.base.blocks import Blocks
from robustpca.base.compiled import sparing_the_compiler
from robustpca.base.containers import as_pandas
from robustpca.base.errors import InputError
from robustpca.base.seeds import seed_from
from robustpca.base.threads import limit_threads
from robustpca.base.types import Floats
from robustpca.cells.paper.review import review, truncated
from robustpca.cells.sample import Sample
from robustpca.cells.solve import learn, solve
from robustpca.cells.verdict import doubt

METHODS = ("consensus", "exact", "blocks", "pcp")
# The pursuit stops at a residual of 1e-7, which leaves single cells some times further off.
_PCP_PRECISION = 1e-6


def decompose(
    X: Any,
    rank: int | None = None,
    noise: float | None = None,
    method: str = "consensus",
    random_state: Any = 0,
    *,
    times: Any = None,
    period: Any = None,
    longest_gap: Any = None,
    block_size: int | None = None,
    out: Mapping[str, Any] | None = None,
    n_jobs: int | None = None,
) -> Decomposition:
    """Split X into a low-rank part, sparse gross errors and small noise.

    Parameters
    ----------
    X : array, DataFrame, Series, stored array or Dask array
        Rows are samples, and NaN is a missing cell. Rows with dates as their index are a log, in
        which only sure faults are replaced, and the rest is reported. One column is a series.
        Frames of polars, Arrow, xarray and Dask are taken as pandas' own.
    rank, noise
        The rank, and the noise's standard deviation. Each is found from the data unless given.
        A mean counts as a component. A given noise holds for every column; 0 counts as not given.
    method : str
        "consensus" is the one to use. "exact" and "blocks" are the R2PCA paper's two algorithms,
        and "pcp" is its baseline, principal component pursuit.
    random_state : int, generator or None
    times : numbers, dates, None or False
        When each row was taken, if that is not in X's index. False: the rows are not in time.
    period : int, str or None
        The length of a seasonal cycle, in rows or as a duration such as "7D". That of a single
        series is found unless given.
    longest_gap : int, str or None
        In a log, fill the gaps up to this length and no others: in rows, or as a duration such as
        "2h". By default a gap is filled if it is short, or the rest of the log predicts it.
    block_size : int or None
        The side k of the blocks that method "blocks" draws; by default rank + 2.
    out : dict or None
        Arrays of X's shape to write the parts into, strip by strip: for "low_rank" and "sparse",
        and if wanted for "repaired" and "outliers". They may be on disk.
    n_jobs : int or None
        The most threads to use; None takes every core. It never changes the result.

    Returns
    -------
    Decomposition
        With `low_rank`, `sparse`, `outliers`, `outlying_rows`, `repaired`, `rank`, `noise` and
        `verdict`, and the lists `anomalies()` and `episodes()`.

    Warns
    -----
    UnreliableWarning
        If the verdict is "unreliable", or a row or a column has no values.

    Examples
    --------
    >>> import numpy as np, robustpca as rp
    >>> X = np.outer(np.arange(11, 31), np.arange(11, 26))
    >>> X[2, 3] += 500
    >>> rp.decompose(X)
    <Decomposition: 20 × 15, rank 1, exact, 1 outlier (0.33%)>
    """
    X = as_pandas(X)
    blocks = open_blocks(as_columns(X))
    height, width = blocks.shape
    counted = period is not None or longest_gap is not None or width == 1
    _check_method(method, block_size, counted)
    if width > 1:
        check_request(blocks.shape, rank, noise)
    elif rank is not None or noise:
        raise InputError("a single series has no rank, and its noise is found; leave both out")
    if out is not None:
        check_stores(out, X, blocks.shape)
    if times is False and counted:
        raise InputError(
            "a period, a longest_gap or a single series needs rows in time, not times=False"
        )
    times = times_of(X, height, times, counted)
    rng = np.random.default_rng(seed_from(random_state))
    small = sparing_the_compiler(blocks.shape, blocks.dtype)
    with limit_threads(n_jobs), naming_cells(labels_of(X)), small:
        if method == "consensus" and times is None:
            destination = destination_for(X, blocks, out)
            solution = solve(blocks, rank, noise, rng, destination.output)
            sentences, cause = (
                empty_lines(X, solution.model.seen, solution.tally),
                doubt(*solution, namer_for(X), rank is not None),
            )
            result = assemble(X, solution, cause, rank, destination.fields(solution.model))
            if out is None and is_stored(X) and not (is_dask(X) or isinstance(X, np.memmap)):
                result = replace(result, _repaired=result.repaired)  # Its file may be closed later.
        else:
            values = _whole(X, blocks, method)
            if method != "consensus" or times is None:
                result, sentences = _by_a_paper(X, values, method, rank, noise, block_size, rng)
                result = replace(result, _times=times)
            else:
                from robustpca.api.in_time import decompose_log

                spans = times.period_in_rows(period), times.gap_in_steps(longest_gap)
                result, sentences = decompose_log(X, values, times, *spans, rank, noise, rng)
            for name, store in (out or {}).items():
                store[0:height] = np.ascontiguousarray(as_columns(getattr(result, name)))
    warn_of(sentences, result.cause)
    return result


def _check_method(method: str, block_size: int | None, in_time: bool) -> None:
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if block_size is not None and method != "blocks":
        raise InputError(f"block_size belongs to method 'blocks', not to {method!r}; leave it out")
    if method != "consensus" and in_time:
        raise InputError(
            f"a period, a longest_gap or a single series needs method 'consensus', not {method!r}"
        )


def _whole(X: Any, blocks: Blocks, method: str) -> Floats:
    if is_dask(X):
        if method == "consensus":
            raise InputError("rows in time need all of X at once; pass X.compute()")
        raise InputError(
            f"method {method!r} needs all of X at once, but X is a Dask array; "
            "use method 'consensus', or pass X.compute()"
        )
    return np.concatenate(blocks.map_rows(lambda strip, _: strip))


def _by_a_paper(
    X: Any,
    values: Floats,
    method: str,
    rank: int | None,
    noise: float | None,
    block_size: int | None,
    rng: Generator,
) -> tuple[Decomposition, list[str]]:
    """Run one of the paper's methods. They must be told what the default finds out."""
    from robustpca.cells.paper.blocks import search_blocks
    from robustpca.cells.paper.exact import search_exact
    from robustpca.cells.paper.pcp import pursue

    blocks, told_rank, told_noise = open_blocks(values), rank or 0, noise or 0.0
    if method != "pcp" and (rank is None or (noise is None and method == "blocks")):
        model = learn(Sample(blocks, rng.spawn(1)[0]), rank, noise)
        told_rank, told_noise = model.basis.shape[1] if rank is None else rank, model.noise
    if method == "pcp":
        search = truncated(pursue(values), rank)
    elif method == "exact":
        search = search_exact(values, told_rank, rng)
    else:
        search = search_blocks(values, told_rank, told_noise, rng, block_size)
    memory = InMemory(X, blocks)
    solution = review(values, search, noise, memory.parts, _PCP_PRECISION * (method == "pcp"))
    sentences, cause = (
        empty_lines(X, solution.model.seen, solution.tally),
        search.failure or doubt(*solution, namer_for(X), True),
    )
    fields = memory.fields(None) | {"noise": noise or solution.model.noise, "draws": search.draws}
    return assemble(X, solution, cause, rank, fields), sentences
