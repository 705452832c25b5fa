"""Rank the bad cells of a split."""

import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from robustpca.base.blocks import STRIP_CELLS, Blocks
from robustpca.base.threads import spans
from robustpca.base.types import Array, Floats
from robustpca.stats.linalg import reciprocal

if TYPE_CHECKING:
    import pandas as pd
# The worst cells that are kept in memory while parts are stored: as many as a spreadsheet opens.
MOST_LISTED = 1_000_000


class WorstCells(NamedTuple):
    rows: Array
    columns: Array
    values: Array
    expected: Array
    scores: Array

    def at(self, chosen: Array) -> "WorstCells":
        return WorstCells(*(field[chosen] for field in self))

    def as_table(self) -> "pd.DataFrame":
        import pandas as pd

        names = ("row", "column", "value", "expected", "score")
        return pd.DataFrame(dict(zip(names, self, strict=True)), copy=False)

    def worst(self, top: int | None) -> "WorstCells":
        """Worst first; equal scores in reading order."""
        cells = self
        if top and top < len(self.scores):
            cells = self.at(self.scores >= np.partition(self.scores, -top)[-top])
        return cells.at(np.lexsort((cells.columns, cells.rows, -cells.scores))[:top])

    @staticmethod
    def join(parts: Iterable["WorstCells"]) -> "WorstCells":
        return WorstCells(*map(np.concatenate, zip(*parts, strict=True)))


def score_weights(units: Floats | None) -> Floats | float:
    """What turns errors into scores. A column with no noise counts as the quietest one."""
    if units is None:
        return 1.0
    weights = reciprocal(units)
    return np.where(weights > 0, weights, weights.max())


class WorstSoFar:
    """Keeps the `top` largest errors of the strips that any threads add, in any order.

    With `units`, an error is measured in its column's.
    """

    def __init__(self, units: Floats | None, top: int | None) -> None:
        self.weights = score_weights(units)
        self.top, self.least = top, 0.0
        self.held: list[WorstCells] = []
        self.count, self.lock = 0, threading.Lock()

    def add(
        self, low_rank: Floats, sparse: Floats, first_row: int, X: Floats | None = None
    ) -> None:
        with np.errstate(over="ignore"):
            scores = np.abs(sparse) * self.weights
        places = np.flatnonzero(scores >= self.least if self.least else scores)
        rows, columns = np.divmod(places, sparse.shape[1])
        expected = low_rank[rows, columns]
        values = expected + sparse[rows, columns] if X is None else X[rows, columns]
        found = WorstCells(rows + first_row, columns, values, expected, scores[rows, columns])
        with self.lock:
            self.held.append(found)
            self.count += len(places)
            if self.top and self.count > 1.25 * self.top:
                self._drop_the_least(self.top)

    def _drop_the_least(self, top: int) -> None:
        """Piece by piece, so that no second copy of everything is made."""
        scores = np.concatenate([piece.scores for piece in self.held])
        scores.partition(-top)
        self.least = scores[-top]
        # Of equal scores, only as many as could still be listed are kept: the first in the matrix.
        room = top - int(np.count_nonzero(scores > self.least))
        self.held.sort(key=lambda piece: piece.rows[0] if len(piece.rows) else 0)
        for number, piece in enumerate(self.held):
            tied = piece.scores == self.least
            self.held[number] = piece.at(
                (piece.scores > self.least) | (tied & (tied.cumsum() <= room))
            )
            room -= int(tied.sum())
        self.held, self.count = [piece for piece in self.held if len(piece.rows)], top

    def cells(self) -> WorstCells:
        self.held = [WorstCells.join(self.held)]
        return self.held[0].worst(self.top)


def worst_cells(
    low_rank: Floats, sparse: Floats, units: Floats | None, top: int | None, first_row: int = 0
) -> WorstCells:
    worst = WorstSoFar(units, top)
    for strip in spans(sparse.shape[0], STRIP_CELLS // sparse.shape[1]):
        worst.add(low_rank[strip, :], sparse[strip, :], first_row + strip.start)
    return worst.cells()


def with_input_values(found: WorstCells, blocks: Blocks) -> WorstCells:
    """Put X's own numbers in place of low rank + sparse, whose last digits are rounded."""
    order = np.argsort(found.rows)
    rows, starts = np.unique(found.rows[order], return_index=True)
    starts, values = np.append(starts, len(order)), found.values.copy()
    for span in spans(len(rows), 4 * STRIP_CELLS // blocks.shape[1]):
        cells = order[starts[span.start] : starts[span.stop]]
        inside = np.searchsorted(rows[span], found.rows[cells])
        values[cells] = blocks.take(rows[span])[inside, found.columns[cells]]
    # X is not a copy, and its owner may have mended it since.
    rounding = 4 * np.spacing(np.maximum(abs(found.values), abs(found.expected)))
    unchanged = abs(values - found.values) <= rounding
    return found._replace(values=np.where(unchanged, values, found.values))
