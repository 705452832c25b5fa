"""What `decompose` and `R2PCA` share: their checks, their warnings and the result's assembly."""

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np

from robustpca.api.decomposition import Decomposition
from robustpca.api.sources import labels_of
from robustpca.base.errors import InputError, UnreliableWarning
from robustpca.base.types import Flags
from robustpca.cells.passes import SplitTally
from robustpca.cells.solve import Solution
from robustpca.cells.verdict import Namer, by_position, name_lines, verdict_of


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


def empty_lines(X: Any, seen: Flags, tally: SplitTally | None = None) -> list[str]:
    """A sentence on the rows of the `tally`, and one on the columns, that have no values."""
    if not seen.any():
        raise InputError("X has no values: every cell is missing")
    unseen, sentences = np.flatnonzero(~seen), []
    rows = [(0, tally.empty, tally.first_empty)] if tally else []
    for axis, count, first in [*rows, (1, len(unseen), unseen)]:
        if count:
            fate = "has no values, and stays" if count == 1 else "have no values, and stay"
            sentences.append(f"{name_lines(axis, count, first, namer_for(X))} {fate} missing")
    return sentences


def warn_of(sentences: list[str], cause: str | None) -> None:
    """Called by the public function itself, so that the warning names the user's line."""
    for message in sentences + [f"the split is unreliable: {cause}"] * bool(cause):
        warnings.warn(message, UnreliableWarning, stacklevel=3)


def assemble(
    X: Any, solution: Solution, cause: str | None, rank: int | None, fields: dict[str, Any]
) -> Decomposition:
    model, tally = solution
    summary: dict[str, Any] = {
        "rank": model.basis.shape[1] if rank is None else int(rank),
        "noise": model.noise,
        "column_noise": model.column_noise,
        "verdict": verdict_of(model, cause),
        "cause": cause,
        "n_outliers": tally.outliers,
        "n_missing": tally.missing,
    }
    return Decomposition(**(summary | fields), data=X, _model=model)
