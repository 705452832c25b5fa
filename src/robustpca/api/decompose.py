"""`decompose`: split a matrix into a low-rank part and sparse errors."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from robustpca.api.decomposition import Decomposition
from robustpca.api.sources import labels_of, naming_cells, open_blocks, seed_from
from robustpca.api.splitting import (
    assemble,
    check_request,
    judged,
    room_for_parts,
    solve_and_judge,
    warn_of,
)
from robustpca.base.blocks import Blocks
from robustpca.base.errors import InputError
from robustpca.base.threads import limit_threads
from robustpca.base.types import Floats
from robustpca.cells.fit import Search
from robustpca.cells.review import review, truncated
from robustpca.cells.solve import estimate_rank_and_noise
from robustpca.cells.verdict import Judgement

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
    block_size: int | None = None,
    n_jobs: int | None = None,
) -> Decomposition:
    """Split X into a low-rank part, sparse gross errors and small noise.

    Parameters
    ----------
    X : array, DataFrame or Dask array
        Rows are samples. NaN is a missing cell.
    rank, noise
        The rank, and the noise's standard deviation. Each is found from the data unless given.
    method : str
        "consensus" is the one to use. "exact" and "blocks" are the R2PCA paper's two algorithms,
        and "pcp" is its baseline, principal component pursuit.
    random_state : int, generator or None
    block_size : int or None
        The side k of the blocks that method "blocks" draws; by default rank + 2.
    n_jobs : int or None
        The most threads to use; None takes every core. It never changes the result.

    Warns with `UnreliableWarning` if the verdict is "unreliable".
    """
    blocks = open_blocks(X)
    check_request(blocks.shape, rank, noise)
    _check_method(method, block_size)
    labels, (parts, output) = labels_of(X), room_for_parts(X, blocks)
    search = None
    with limit_threads(n_jobs):
        if method == "consensus":
            solved = solve_and_judge(blocks, labels, rank, noise, random_state, output)
        elif parts is None:
            raise InputError(
                f"method {method!r} needs all of X at once, but X is a Dask array; "
                "use method 'consensus', or pass X.compute()"
            )
        else:
            with naming_cells(labels):
                whole = np.concatenate(blocks.map_rows(lambda strip, _: strip))
            rng = np.random.default_rng(seed_from(random_state))
            search = _search(whole, blocks, method, rank, noise, block_size, rng)
            precision = _PCP_PRECISION if method == "pcp" else 0.0
            solved = judged(*review(whole, search, noise, parts, precision), labels)
    if search and search.failure:
        solved = solved._replace(judgement=Judgement("unreliable", search.failure))
    warn_of(solved, labels)
    result = assemble(X, blocks, parts, solved, rank)
    return replace(result, noise=noise or result.noise, draws=search.draws) if search else result


def _check_method(method: str, block_size: int | None) -> None:
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if block_size is not None and method != "blocks":
        raise InputError(f"block_size belongs to method 'blocks', not to {method!r}; leave it out")


def _search(
    X: Floats,
    blocks: Blocks,
    method: str,
    rank: int | None,
    noise: float | None,
    block_size: int | None,
    rng: Generator,
) -> Search:
    """Run one of the paper's methods. They must be told what the consensus solver finds out."""
    from robustpca.cells.paper.blocks import search_blocks
    from robustpca.cells.paper.exact import search_exact
    from robustpca.cells.pcp import pursue

    if method == "pcp":
        return truncated(pursue(X), rank)
    if rank is None or (noise is None and method == "blocks"):
        rank, noise = estimate_rank_and_noise(blocks, rank, noise, rng.spawn(1)[0])
    if method == "exact":
        return search_exact(X, rank, rng)
    return search_blocks(X, rank, noise or 0.0, rng, block_size)
