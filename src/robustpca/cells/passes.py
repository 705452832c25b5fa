"""The pass that splits every row of a matrix, and counts what it finds."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from robustpca.base.blocks import Blocks
from robustpca.base.types import Floats, Indices
from robustpca.cells.models import Model, Parts, RowScores
from robustpca.cells.tuning import NAMED_ROWS
from robustpca.stats.linalg import bounded

# Given the model, a strip and its rows: a block that yields the arrays for their parts.
Output = Callable[[Model, Floats, slice], AbstractContextManager[Parts]]


@dataclass(frozen=True)
class SplitTally:
    """What a pass saw. Its size doesn't depend on the number of rows."""

    rows: int
    outlying: int  # rows that are wrong as a whole, or that no consensus identifies
    empty: int  # rows without a value
    missing: int  # cells
    outliers: int
    rejected: Indices  # each column's outliers in the other rows; only counted with noise
    score_gram: Floats
    first_outlying: Indices
    first_empty: Indices
    first_revealing: Indices  # rows with values in the columns that the sample had too few of

    def merged(self, later: "SplitTally") -> "SplitTally":
        def join(name: str) -> Any:
            both = getattr(self, name), getattr(later, name)
            return np.concatenate(both)[:NAMED_ROWS] if name.startswith("first_") else sum(both)

        return SplitTally(*(join(field.name) for field in fields(self)))


def into(parts: Parts) -> Output:
    """Output to arrays of the whole matrix's shape."""
    return lambda _model, _strip, rows: nullcontext(parts.rows(rows))


def nowhere(_model: Model, strip: Floats, _rows: slice) -> AbstractContextManager[Parts]:
    return nullcontext(Parts.empty(strip.shape, strip.dtype))


def split_rows(
    blocks: Blocks, model: Model, output: Output = nowhere, starved: Indices | None = None
) -> SplitTally:
    """Split every row into `output`. The `starved` columns need more rows than the sample had."""

    def work(strip: Floats, rows: slice) -> SplitTally:
        with output(model, strip, rows) as parts:
            found = model.split(strip, parts)
        revealing = strip[:, :0] if starved is None else strip[:, starved]
        return tally_of(model, found, parts, rows.start, ~np.isnan(revealing).all(axis=1))

    return blocks.fold_rows(work, SplitTally.merged)


def tally_of(
    model: Model, found: RowScores, parts: Parts, start: int, revealing: Any
) -> SplitTally:
    outlying = parts.outlying_rows
    empty = np.isnan(parts.low_rank[:, model.seen.argmax()])
    trusted = bounded(found.scores[~(outlying | empty)])
    counted = parts.outliers[:0] if model.exact else parts.outliers
    rejected = counted.sum(axis=0, dtype=np.int32) - counted[outlying[: len(counted)]].sum(axis=0)
    outlying = outlying & (found.scores.any(axis=1) | model.exact)  # Dark rows are no failure.
    return SplitTally(
        rows=len(outlying),
        outlying=int(np.count_nonzero(outlying)),
        empty=int(np.count_nonzero(empty)),
        missing=found.missing,
        outliers=int(np.count_nonzero(parts.outliers)),
        rejected=rejected,
        score_gram=trusted.T @ trusted,
        first_outlying=np.flatnonzero(outlying)[:NAMED_ROWS] + start,
        first_empty=np.flatnonzero(empty)[:NAMED_ROWS] + start,
        first_revealing=np.flatnonzero(revealing)[:NAMED_ROWS] + start,
    )
