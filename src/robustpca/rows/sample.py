"""The bounded sample of rows on which the default searches."""

from dataclasses import dataclass

import numpy as np

from robustpca.base.blocks import Blocks
from robustpca.base.types import Flags, Floats
from robustpca.rows.columns import SMALLEST_CATEGORY
from robustpca.rows.passes import has_cells
from robustpca.rows.scatter import ColumnError

# The sample has this many rows, or this many for each column: a cluster of 1% is then well seen.
ROWS, ROWS_PER_COLUMN = 4000, 20
# The wide search is cubic in its rows; and the sample stays under 400 MB, unless that leaves
# too few rows to search.
WIDE_ROWS, MOST_CELLS, FEWEST_ROWS = 500, 50_000_000, 100
# Copies of one row narrow the fit noticeably from this share of the rows on.
PILE = 0.05


@dataclass(frozen=True)
class Sample:
    rows: Floats
    # Which rows of the table these are, if they leave out only empty ones.
    places: Flags | None
    # Piles of copies were cut down to one row each, and a refit must not bring them back.
    thinned: bool


def draw_sample(table: Blocks, wide: bool, thin: bool, seed: int) -> Sample:
    count, width = table.shape
    size = max(ROWS, ROWS_PER_COLUMN * width)
    if wide:
        size = min(WIDE_ROWS, max(MOST_CELLS // width, FEWEST_ROWS))
    picks = np.arange(count)
    if count > size:
        picks = np.sort(np.random.default_rng(seed).choice(count, size, replace=False))
    X = table.take(picks).astype(float, copy=False)
    empty = np.isnan(X).all(axis=0)
    if empty.any():
        raise ColumnError(int(np.argmax(empty)), "is empty, or nearly so; leave it out")
    seen = has_cells(X)
    X = X if seen.all() else X[seen]
    thinned = _without_piles(X) if thin else None
    if thinned is not None:
        return Sample(thinned, None, True)
    return Sample(X, seen if count <= size else None, False)


def _without_piles(X: Floats) -> Floats | None:
    """X with one row for each pile of copies, if most rows are unique.

    A pile shrinks the covariance, which trims more of the other rows, and so on until only the
    pile is left. Where copies are the majority they are the data: discrete, or an exact fit.
    """
    keys = np.ascontiguousarray(X).view(f"V{X.itemsize * X.shape[1]}").ravel()
    _, first, kinds, counts = np.unique(keys, True, True, True)
    piled = counts >= max(PILE * len(X), SMALLEST_CATEGORY)
    if not piled.any() or 2 * np.count_nonzero(counts == 1) <= len(X):
        return None
    kept = ~piled[kinds]
    kept[first] = True
    return X[kept]
