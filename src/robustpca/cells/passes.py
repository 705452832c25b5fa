"""Passes over the whole matrix: polish the basis, or check the fit and write the parts."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

import numpy as np

from robustpca.base.blocks import Blocks
from robustpca.base.types import Array, Floats, Indices
from robustpca.cells.cell_kernels import clean_residuals
from robustpca.cells.model import Model, Parts

# Given (rows, their scores), returns where their parts go, and what to call once they are there.
Output = Callable[[slice, Floats], AbstractContextManager[Parts]]

# The most rows of each kind that a pass names.
_NAMED_ROWS = 128


@dataclass(frozen=True)
class Tally:
    """What a pass saw. It is small whatever the size of the matrix."""

    rows: int
    loose: int  # rows without a consensus
    empty: int  # rows without a value
    outliers: int
    first_loose: Indices
    first_empty: Indices
    first_revealing: Indices  # rows with values in the columns that the sample could not fit
    score_gram: Floats
    loose_cells: Floats  # the rows `first_loose`, in the columns that rows are fitted on

    def merged(self, later: "Tally") -> "Tally":
        def first(name: str) -> Array:
            return np.concatenate([getattr(self, name), getattr(later, name)])[:_NAMED_ROWS]

        return Tally(
            self.rows + later.rows,
            self.loose + later.loose,
            self.empty + later.empty,
            self.outliers + later.outliers,
            *map(first, ("first_loose", "first_empty", "first_revealing")),
            self.score_gram + later.score_gram,
            first("loose_cells"),
        )


def check(blocks: Blocks, model: Model, output: Output | None, starved: Indices) -> Tally:
    """Split every row, into `output` if there is one. `starved` columns need more rows."""
    watched = model.regression.samples[0]

    def work(strip: Floats, rows: slice) -> Tally:
        lines, empty = model.fit_rows(strip)
        scores = lines.coefficients
        with (
            output(rows, scores)
            if output
            else nullcontext(Parts.empty(strip.shape, strip.dtype)) as parts
        ):
            outliers = model.split(strip, scores, empty, parts)
        loose = ~lines.pinned & ~empty
        revealing = ~np.isnan(strip[:, starved]).all(axis=1)
        firsts = [np.flatnonzero(flags)[:_NAMED_ROWS] for flags in (loose, empty, revealing)]
        trusted = scores[lines.pinned]
        return Tally(
            *(len(strip), int(loose.sum()), int(empty.sum()), outliers),
            *(first + rows.start for first in firsts),
            trusted.T @ trusted,
            strip[firsts[0]][:, watched],
        )

    return blocks.fold_rows(work, Tally.merged)


def polish(blocks: Blocks, model: Model) -> tuple[Model, float]:
    """Move the basis towards least squares on all clean cells. Also return their share."""

    def work(strip: Floats, _: slice) -> tuple[Floats, Floats, Floats]:
        lines = model.regression.fit(strip)
        residuals, counts = lines.coefficients @ model.basis.T, np.zeros(strip.shape[1])
        clean_residuals(strip, residuals, model.cuts, counts)
        scores = lines.coefficients * lines.pinned[:, None]
        return scores.T @ residuals, scores.T @ scores, counts

    def merge(total: tuple[Floats, ...], more: tuple[Floats, ...]) -> tuple[Floats, ...]:
        return tuple(np.add(a, b, out=a) for a, b in zip(total, more, strict=True))

    pull, gram, counts = blocks.fold_rows(work, merge)
    shares = counts / blocks.shape[0]
    # Every column uses all rows' Gram matrix, times its clean share. Under a half, that could overshoot.
    step = np.linalg.lstsq(gram, pull)[0].T / np.maximum(shares, 0.6)[:, None]
    return replace(model, basis=model.basis + step * model.seen[:, None]), float(np.median(shares))
