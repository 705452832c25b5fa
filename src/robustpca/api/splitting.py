"""What `decompose` and `R2PCA` share: their checks, their warnings and the result's assembly."""

import warnings
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from robustpca.api.decomposition import Decomposition
from robustpca.api.sources import Labels, is_dask, labels_of, naming_cells, seed_from
from robustpca.base.blocks import Blocks
from robustpca.base.errors import InputError, UnreliableWarning
from robustpca.cells.model import Model, Parts
from robustpca.cells.passes import Output, Tally, into
from robustpca.cells.solve import solve_blocks
from robustpca.cells.verdict import Judgement, Namer, by_position, judge, name_lines


def check_request(shape: tuple[int, int], rank: Any, noise: Any, rank_name: str = "rank") -> None:
    """Refuse a rank or a noise that no matrix of this shape can have."""
    height, width = shape
    if min(shape) < 2:
        counts = f"{height} sample(s) and {width} feature(s)"
        raise InputError(f"a split needs at least 2 rows and 2 columns, but X has {counts}")
    if rank is not None:
        if not isinstance(rank, Integral) or isinstance(rank, bool) or rank < 0:
            raise InputError(f"{rank_name} must be a whole number from 0, or None, not {rank!r}")
        lines, count = ("rows", height) if height <= width else ("columns", width)
        if int(rank) >= count:
            raise InputError(
                f"rank {rank} needs more than {rank} {lines}, but X has {count}; "
                f"use a rank of at most {count - 1}"
            )
    if noise is not None and not (isinstance(noise, Real) and 0 <= float(noise) < np.inf):
        raise InputError(f"noise must be a standard deviation from 0, or None, not {noise!r}")


class Solved(NamedTuple):
    model: Model
    tally: Tally
    judgement: Judgement


def solve_and_judge(
    blocks: Blocks,
    labels: Labels | None,
    rank: int | None,
    noise: float | None,
    random_state: Any,
    output: Output | None,
) -> Solved:
    """Run the consensus solver on a checked request, writing the parts to `output` if given."""
    rng = np.random.default_rng(seed_from(random_state))
    with naming_cells(labels):
        model, tally = solve_blocks(blocks, rank, noise, rng, output)
    return judged(model, tally, labels)


def judged(model: Model, tally: Tally, labels: Labels | None) -> Solved:
    if not model.seen.any():
        raise InputError("X has no values: every cell is missing")
    return Solved(model, tally, judge(model, tally, namer_for(labels)))


def namer_for(labels: Labels | None) -> Namer:
    return labels.name if labels else by_position


def warn_of(solved: Solved, labels: Labels | None) -> None:
    model, tally, judgement = solved
    unseen = np.flatnonzero(~model.seen)
    for axis, count, first in ((0, tally.empty, tally.first_empty), (1, len(unseen), unseen)):
        if count:
            fate = "has no values, and stays" if count == 1 else "have no values, and stay"
            _warn(f"{name_lines(axis, count, first, namer_for(labels))} {fate} missing")
    if judgement.cause:
        _warn(f"the split is unreliable: {judgement.cause}")


def room_for_parts(X: Any, blocks: Blocks) -> tuple[Parts, Output] | tuple[None, None]:
    """Arrays for a pass to fill, and the way to them. A Dask array's parts stay lazy."""
    if is_dask(X):
        return None, None
    parts = Parts.empty(blocks.shape, blocks.dtype)
    return parts, into(parts)


def assemble(
    X: Any, blocks: Any, parts: Parts | None, solved: Solved, rank: int | None
) -> Decomposition:
    model, _, judgement = solved
    if parts is None:
        width = blocks.shape[1]
        kinds = [(width, blocks.dtype), (width, blocks.dtype), (width, bool)]
        low_rank, sparse, outliers = blocks.lazy_rows(model.parts_of, kinds)
    else:
        low_rank, sparse, outliers = (_labelled_like(X, part) for part in parts)
    return Decomposition(
        low_rank,
        sparse,
        outliers,
        rank=model.rank if rank is None else int(rank),
        noise=model.noise,
        column_noise=model.column_noise,
        verdict=judgement.verdict,
        cause=judgement.cause,
        data=X,
    )


def _labelled_like(X: Any, values: Any) -> Any:
    labels = labels_of(X)
    if labels is None:
        return values
    import pandas as pd

    return pd.DataFrame(values, labels.rows, labels.columns, copy=False)


def _warn(message: str) -> None:
    # Both callers are two calls below the user's line.
    warnings.warn(message, UnreliableWarning, stacklevel=4)
