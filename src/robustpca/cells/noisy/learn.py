"""The factor model of a matrix: fit a core, extend it to every column, polish it on all rows."""

import numpy as np

from robustpca.base.blocks import Blocks
from robustpca.base.types import Floats, Indices
from robustpca.cells import tuning
from robustpca.cells.exact.regression import sample_size
from robustpca.cells.models import NoisyModel
from robustpca.cells.noisy.blocks_of_errors import without_blocks, without_stuck_cells
from robustpca.cells.noisy.fit import FactorFit, spanned
from robustpca.cells.noisy.kernel_correction import fit_landmarks
from robustpca.cells.noisy.levels import Levels, measure_levels
from robustpca.cells.noisy.model import FactorModel, is_dark
from robustpca.cells.noisy.passes import extended, polished
from robustpca.cells.noisy.transposed import reconsidered
from robustpca.cells.sample import NONE, Sample, choose
from robustpca.stats.units import Units, measure_units


def learn_noisy(sample: Sample, rank: int | None, noise: float | None, side: int = 0) -> NoisyModel:
    side, rng, (height, width) = side or sample_size(rank or 0), sample.rng, sample.whole.shape
    blocks = sample.for_core(side)
    rows = sample.choose_rows(max(2 * side, tuning.NOISY_ROWS))
    size = max(tuning.NOISY_COLUMNS, 2 * side, tuning.SAMPLE_CELLS // len(rows))
    # Rows of zeros would pass for a second mode, or for the least noise.
    dark = is_dark(blocks.take(rows, choose(width, 8 * size, NONE, rng)))
    lit = rows if dark.all() else rows[~dark]
    units, levels, sample.counts = _measure(blocks, lit, noise)
    varying = np.flatnonzero(units.unit > 0)
    if not len(varying):
        model = FactorModel(units.center, np.empty((width, 0)), np.zeros(width), units.step)
        return NoisyModel(*spanned(model, rank, height), None, levels)
    # A few bright columns may hold a component of their own.
    columns = varying[
        choose(len(varying), size, np.argsort(-units.unit[varying])[: size // 4], rng)
    ]
    X = blocks.take(lit, columns)
    fit = reconsidered(FactorFit.of(X, units.at(columns), rank, noise, rng), X, rng)
    fit = without_blocks(without_stuck_cells(fit, X, rng))
    crowded = fit.model.factors * tuning.CELLS_A_COMPONENT > 2 * side
    if crowded and side < tuning.LARGEST_CORE and len(rows) < height:
        return learn_noisy(sample, rank, noise, int(side * tuning.CORE_GROWTH))
    for field, values in zip(units, fit.units, strict=True):
        field[columns] = values
    model, whole = extended(fit, blocks, lit, columns, units), len(columns) == len(varying)
    landmarks = fit_landmarks(fit, columns, width, rng) if whole else None
    if whole and len(rows) >= min(height, tuning.ROWS_A_COLUMN * width):
        return NoisyModel(*spanned(model, rank, len(rows)), landmarks, levels)
    model = polished(model, sample.whole, units, noise)
    return NoisyModel(*spanned(model, rank, height), landmarks, levels)


def _measure(blocks: Blocks, rows: Indices, noise: float | None) -> tuple[Units, Levels, Indices]:
    """Each column's units, levels and number of values."""

    def work(strip: Floats, _: slice) -> tuple[Floats, ...]:
        units = measure_units(X := strip[rows])
        return np.count_nonzero(~np.isnan(X), axis=0), *units, *measure_levels(X, units)

    counts, center, unit, step, *levels = map(
        np.concatenate, zip(*blocks.map_columns(work), strict=True)
    )
    unit = np.where(counts > 0, np.maximum(unit, noise or 0), 0)
    return Units(center, unit, step), Levels(*levels), counts
