"""Rank the bad cells of a split."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from robustpca.base.blocks import STRIP_CELLS
from robustpca.base.threads import spans
from robustpca.base.types import Floats, Indices
from robustpca.cells.linalg import reciprocal


class WorstCells(NamedTuple):
    """Worst first; equal scores in reading order."""

    rows: Indices
    columns: Indices
    values: Floats
    expected: Floats
    scores: Floats

    def worst(self, top: int | None) -> "WorstCells":
        chosen = np.arange(len(self.scores))
        if top and top < len(chosen):
            chosen = chosen[self.scores >= np.partition(self.scores, -top)[-top]]
        order = chosen[np.argsort(-self.scores[chosen], kind="stable")[:top]]
        return WorstCells(*(field[order] for field in self))

    @staticmethod
    def join(parts: Iterable["WorstCells"], top: int | None) -> "WorstCells":
        return WorstCells(*map(np.concatenate, zip(*parts, strict=True))).worst(top)


def worst_cells(
    low_rank: Floats, sparse: Floats, units: Floats | None, top: int | None, first_row: int = 0
) -> WorstCells:
    """The `top` largest errors, each measured in its column's unit if `units` are given."""
    weights = np.ones(sparse.shape[1]) if units is None else reciprocal(units)
    # Any change in a column that has no noise is as bad as the same change in the quietest one.
    weights[weights == 0] = weights.max()

    def of_strip(strip: slice) -> WorstCells:
        rows, columns = np.nonzero(sparse[strip])
        errors, expected = sparse[strip][rows, columns], low_rank[strip][rows, columns]
        with np.errstate(over="ignore"):
            scores = np.abs(errors) * weights[columns]
        rows = rows + strip.start + first_row
        return WorstCells(rows, columns, expected + errors, expected, scores).worst(top)

    return WorstCells.join(map(of_strip, spans(len(sparse), STRIP_CELLS // sparse.shape[1])), top)
