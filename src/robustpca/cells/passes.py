"""Passes over the whole matrix: polish the basis, or check the fit and write the parts."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from robustpca.base.blocks import Blocks
from robustpca.base.types import Flags, Floats, Indices
from robustpca.cells.cell_kernels import clean_residuals
from robustpca.cells.linalg import bounded, has_values
from robustpca.cells.model import Model, Parts

# Given the model, some rows and their scores: a block that yields the arrays for their parts. A
# row comes again, with another model, if the first one proves to have missed something.
Output = Callable[[Model, slice, Floats], AbstractContextManager[Parts]]

# The most rows of each kind that a pass names: enough to join a core.
_NAMED_ROWS = 128
# A polishing step assumes at least this clean share, as a smaller one could overshoot.
SAFE_SHARE = 0.6


@dataclass(frozen=True)
class Tally:
    """What a pass saw. It is small whatever the size of the matrix."""

    rows: int
    loose: int  # rows without a consensus
    empty: int  # rows without a value
    agreeing: int  # cells
    outliers: int
    score_gram: Floats
    first_loose: Indices
    first_empty: Indices
    first_loose_cells: Floats  # those rows, in the columns that rows are first fitted on
    first_revealing: Indices  # rows with values in the columns that the sample had too few of

    def merged(self, later: "Tally") -> "Tally":
        def join(name: str) -> Any:
            both = getattr(self, name), getattr(later, name)
            return np.concatenate(both)[:_NAMED_ROWS] if name.startswith("first_") else sum(both)

        return Tally(*(join(field.name) for field in fields(self)))


def into(parts: Parts) -> Output:
    """Output to arrays of the whole matrix's shape."""
    return lambda _model, rows, _scores: nullcontext(parts.rows(rows))


def check(
    blocks: Blocks, model: Model, output: Output | None, starved: Indices | None = None
) -> Tally:
    """Split every row, into `output` if there is one. `starved` columns need more rows."""
    watched = model.regression.samples[0]

    def work(strip: Floats, rows: slice) -> Tally:
        lines, empty = model.fit_rows(strip)
        scores = lines.coefficients
        place = (
            output(model, rows, scores)
            if output
            else nullcontext(Parts.empty(strip.shape, strip.dtype))
        )
        with place as parts:
            counts = model.split(strip, scores, empty, parts)
        tally = tally_of(strip, rows.start, scores, lines.pinned, empty, counts, watched)
        if starved is None or not len(starved):
            return tally
        revealing = has_values(strip[:, starved], axis=1)
        return replace(tally, first_revealing=_first(revealing) + rows.start)

    return blocks.fold_rows(work, Tally.merged)


def tally_of(
    strip: Floats,
    start: int,
    scores: Floats,
    pinned: Flags,
    empty: Flags,
    counts: tuple[int, int],
    watched: Indices | slice = slice(None),
) -> Tally:
    loose = ~pinned & ~empty
    trusted, first_loose = bounded(scores[pinned]), _first(loose)
    return Tally(
        *(len(strip), int(np.count_nonzero(loose)), int(np.count_nonzero(empty)), *counts),
        score_gram=trusted.T @ trusted,
        first_loose=first_loose + start,
        first_empty=_first(empty) + start,
        first_loose_cells=strip[first_loose][:, watched],
        first_revealing=first_loose[:0],
    )


def polish(blocks: Blocks, model: Model) -> tuple[Model, float]:
    """Move the basis towards least squares on all clean cells. Also return their share."""
    regression = model.regression

    def work(strip: Floats, _: slice) -> tuple[Floats, ...]:
        lines = regression.fit(strip)
        residuals, counts = lines.coefficients @ model.basis.T, np.zeros(strip.shape[1])
        clean_residuals(strip, residuals, model.cuts, counts)
        scores = lines.coefficients * lines.pinned[:, None]
        return scores.T @ residuals, scores.T @ scores, counts

    def merge(total: tuple[Floats, ...], more: tuple[Floats, ...]) -> tuple[Floats, ...]:
        return tuple(np.add(a, b, out=a) for a, b in zip(total, more, strict=True))

    pull, gram, counts = blocks.fold_rows(work, merge)
    shares = counts / blocks.shape[0]
    # With many rows, a column's own Gram matrix is close to that of all, times its clean share.
    step = np.linalg.lstsq(gram, pull)[0].T / np.maximum(shares, SAFE_SHARE)[:, None]
    return replace(model, basis=model.basis + step), float(np.median(shares))


def _first(flags: Flags) -> Indices:
    return np.flatnonzero(flags)[:_NAMED_ROWS]
