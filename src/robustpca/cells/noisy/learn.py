"""The factor model of a matrix: fit a core, extend it to every column, polish it on all rows."""

import numpy as np
from numpy.random import Generator

from robustpca.base.blocks import Blocks
from robustpca.base.types import Floats, Indices
from robustpca.cells import tuning
from robustpca.cells.exact.regression import sample_size
from robustpca.cells.models import NoisyModel
from robustpca.cells.noisy.blocks_of_errors import without_blocks, without_stuck_cells
from robustpca.cells.noisy.curvature import fit_curvature
from robustpca.cells.noisy.evidence import NoiseLaw
from robustpca.cells.noisy.fit import FactorFit, spanned
from robustpca.cells.noisy.levels import Levels, measure_levels
from robustpca.cells.noisy.model import FactorModel, is_dark
from robustpca.cells.noisy.passes import extended, noise_law, polished
from robustpca.cells.noisy.transposed import reconsidered
from robustpca.cells.sample import NONE, Sample, choose
from robustpca.stats.columns import Columns, each_alone, together
from robustpca.stats.idle import idle_rows


def learn_noisy(
    sample: Sample, rank: int | None, noise: float | None, side: int = 0, *, repairs: bool = True
) -> NoisyModel:
    """Without `repairs`, the model only predicts: another judge has the last word on the cells."""
    side, rng, (height, width) = side or sample_size(rank or 0), sample.rng, sample.whole.shape
    blocks = sample.for_core(side)
    rows = sample.choose_rows(max(2 * side, tuning.NOISY_ROWS))
    size = max(tuning.NOISY_COLUMNS, 2 * side, tuning.SAMPLE_CELLS // len(rows))
    working = _working(blocks, rows, choose(width, 8 * size, NONE, rng), rng)
    described, levels = _describe(blocks, working, noise)
    sample.counts, varying = described.count.astype(np.intp), np.flatnonzero(described.unit)
    law = NoiseLaw.normal(width)
    if not len(varying):
        model = FactorModel(described.center, np.empty((width, 0)), *np.zeros((2, width)))
        return NoisyModel(*spanned(model, rank, height), None, levels, law)
    # A few bright columns may hold a component of their own.
    bright = np.argsort(-described.unit[varying])[: size // 4]
    core = varying[choose(len(varying), size, bright, rng)]
    X = blocks.take(working, core)
    fit = FactorFit.of(X, described.at(core), rank, noise, rng)
    fit = reconsidered(fit, X, rng) if 2 * height < width else fit
    fit = without_blocks(without_stuck_cells(fit, X, rng))
    crowded = fit.model.factors * tuning.CELLS_A_COMPONENT > 2 * side
    if crowded and side < tuning.LARGEST_CORE and len(rows) < height:
        return learn_noisy(sample, rank, noise, int(side * tuning.CORE_GROWTH), repairs=repairs)
    for field, values in zip(described, fit.columns, strict=True):
        field[core] = values
    model, whole = extended(fit, blocks, working, core, described), len(core) == len(varying)
    law = noise_law(fit, model, blocks, working, core, described) if repairs and not noise else law
    curvature = fit_curvature(fit, core, width, rng) if repairs and whole else None
    if whole and len(rows) >= min(height, tuning.ROWS_A_COLUMN * width):
        return NoisyModel(*spanned(model, rank, len(rows)), curvature, levels, law)
    model = polished(model, sample.whole, described, noise)
    return NoisyModel(*spanned(model, rank, height), curvature, levels, law)


def _working(blocks: Blocks, rows: Indices, columns: Indices, rng: Generator) -> Indices:
    """The rows without the dark ones and most idle ones, whose noise would pass for everyone's."""
    X = blocks.take(rows, columns)
    if not (dark := is_dark(X)).all() and dark.any():
        rows, X = rows[~dark], X[~dark]
    idle = np.flatnonzero(idle_rows(X))
    kept = int(tuning.IDLE_SHARE * (len(rows) - len(idle)))
    return np.delete(rows, rng.permutation(idle)[kept:]) if len(idle) else rows


def _describe(blocks: Blocks, rows: Indices, noise: float | None) -> tuple[Columns, Levels]:
    def work(strip: Floats, _: slice) -> tuple[Columns, Levels]:
        columns = each_alone(X := strip[rows])
        return columns, measure_levels(X, columns)

    parts, levels = zip(*blocks.map_columns(work), strict=True)
    columns = together(parts, lambda some: blocks.take(rows, some))
    joined = Levels(*map(np.concatenate, zip(*levels, strict=True)))
    joined.step[columns.unit == 0] = 0
    unit = np.where(columns.count > 0, np.maximum(columns.unit, noise or 0), 0)
    return columns._replace(unit=unit), joined
