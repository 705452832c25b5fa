"""What `decompose` and `R2PCA` share: their checks, their warnings and the result's assembly."""

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np

from robustpca.api.decomposition import Decomposition
from robustpca.api.sources import is_dask, labels_of
from robustpca.base.blocks import Blocks
from robustpca.base.errors import InputError, UnreliableWarning
from robustpca.cells.model import Model, Parts
from robustpca.cells.passes import Tally
from robustpca.cells.verdict import Judgement, Namer, by_position, name_lines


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


def namer_for(X: Any) -> Namer:
    labels = labels_of(X)
    return labels.name if labels else by_position


def warn_of(judgement: Judgement, model: Model, tally: Tally, namer: Namer) -> None:
    unseen = np.flatnonzero(~model.seen)
    for axis, count, first in ((0, tally.empty, tally.first_empty), (1, len(unseen), unseen)):
        if count:
            fate = "has no values, and stays" if count == 1 else "have no values, and stay"
            _warn(f"{name_lines(axis, count, first, namer)} {fate} missing")
    if judgement.cause:
        _warn(f"the split is unreliable: {judgement.cause}")


def refuse_all_missing(model: Model) -> None:
    if not model.seen.any():
        raise InputError("X has no values: every cell is missing")


def room_for_parts(X: Any, blocks: Blocks) -> Parts | None:
    """Arrays for a pass to fill; None for a Dask array, whose parts stay lazy."""
    return None if is_dask(X) else Parts.empty(blocks.shape, blocks.dtype)


def assemble(
    X: Any,
    blocks: Any,
    parts: Parts | None,
    model: Model,
    judgement: Judgement,
    rank: int | None = None,
) -> Decomposition:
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
