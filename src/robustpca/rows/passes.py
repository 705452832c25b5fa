"""Passes over a table's blocks of rows."""

from collections.abc import Callable
from operator import iadd
from typing import Any

import numpy as np

from robustpca.base.blocks import Blocks
from robustpca.base.types import Array, Flags, Floats

# A table of at most this many cells is one block: threads would only slow it down.
SMALL_CELLS = 1 << 15


def totals(table: Blocks, work: Callable[[Floats], tuple[Any, ...]]) -> tuple[Any, ...]:
    """The sums over all blocks of each thing that `work` returns. Lists are joined in order."""
    if table.shape[0] * table.shape[1] <= SMALL_CELLS:
        return work(table.take(np.arange(table.shape[0])))
    return table.fold_rows(lambda X, rows: work(X), lambda a, b: tuple(map(iadd, a, b)))


def has_cells(Z: Floats) -> Flags:
    """Which rows are not wholly missing."""
    return np.asarray(~np.isnan(Z).all(axis=1))


def by_row(table: Blocks, work: Callable[[Floats], Array]) -> Array:
    """`work`'s result for every row."""
    return np.concatenate(totals(table, lambda X: ([work(X)],))[0])
