"""The factor model of a matrix: fit a core, extend it to every column, polish it on all rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robustpca.base.blocks import Blocks
from robustpca.base.types import Floats, Indices
from robustpca.cells import tuning
from robustpca.cells.blocks_of_errors import without_blocks, without_stuck_cells
from robustpca.cells.cell_kernels import sum_clean
from robustpca.cells.models import NoisyModel, is_dark
from robustpca.cells.regression import sample_size
from robustpca.cells.sample import Sample, choose
from robustpca.stats.factor_fit import FactorFit, spanned
from robustpca.stats.factor_model import FactorModel, regress
from robustpca.stats.factor_noise import common_noise, least_noise, pooled
from robustpca.stats.landmarks import Landmarks, fit_landmarks
from robustpca.stats.linalg import reciprocal
from robustpca.stats.robust import median, quantile
from robustpca.stats.units import Units, measure_units


class Draft(NamedTuple):
    model: FactorModel  # in the data's units
    units: Units
    landmarks: Landmarks | None
    lowest: Floats
    rows: int  # how many it rests on
    complete: bool  # whether the core had every column


def learn_noisy(sample: Sample, rank: int | None, noise: float | None) -> Draft:
    side = sample_size(rank or 0)
    while True:
        blocks = sample.for_core(side)
        draft = _learn(sample, blocks, 2 * side, rank, noise)
        crowded = draft.model.factors * tuning.CELLS_A_COMPONENT > 2 * side
        if not crowded or side >= tuning.LARGEST_CORE or draft.rows == sample.whole.shape[0]:
            return draft
        side = min(int(side * tuning.CORE_GROWTH), tuning.LARGEST_CORE)


def _learn(
    sample: Sample, blocks: Blocks, side: int, rank: int | None, noise: float | None
) -> Draft:
    rng, width = sample.rng, blocks.shape[1]
    rows = sample.choose_rows(max(side, tuning.NOISY_ROWS))
    size = max(tuning.NOISY_COLUMNS, side, tuning.SAMPLE_CELLS // len(rows))
    # Rows of zeros would pass for a second mode, or for the least noise.
    dark = is_dark(blocks.take(rows, choose(width, 8 * size, rows[:0], rng)))
    lit = rows if dark.all() else rows[~dark]
    units, sample.counts, lowest = _measure(blocks, lit, noise)
    varying = np.flatnonzero(units.unit > 0)
    model = FactorModel(units.center, np.empty((width, 0)), np.zeros(width), units.step)
    if not len(varying):
        return Draft(model, units, None, lowest, sample.whole.shape[0], True)
    # A few bright columns may hold a component of their own.
    brightest = np.argsort(-units.unit[varying])[: size // 4]
    columns = varying[choose(len(varying), size, brightest, rng)]
    X = blocks.take(lit, columns)
    fit = FactorFit.of(X, units.at(columns), rank, noise, rng)
    fit = without_blocks(without_stuck_cells(fit, X, rng))
    for field, values in zip(units, fit.units, strict=True):
        field[columns] = values
    complete = len(columns) == len(varying)
    model = _extended(fit, blocks, lit, columns, units, complete, noise)
    landmarks = fit_landmarks(fit, columns, width, rng) if complete else None
    return Draft(model, units, landmarks, lowest, len(rows), complete)


def _measure(blocks: Blocks, rows: Indices, noise: float | None) -> tuple[Units, Indices, Floats]:
    """Each column's units, its number of values, and the least that a repair may be."""

    def work(strip: Floats, _: slice) -> tuple[Floats, ...]:
        X = strip[rows]
        lowest = np.where(quantile(X, 0.0, 0) >= 0, 0.0, -np.inf)
        return *measure_units(X), np.count_nonzero(~np.isnan(X), axis=0), lowest

    pieces = zip(*blocks.map_columns(work), strict=True)
    center, unit, step, counts, lowest = map(np.concatenate, pieces)
    if noise:
        unit = np.where(counts > 0, np.maximum(unit, noise), 0)
    return Units(center, unit, step), counts, lowest


def _extended(
    fit: FactorFit,
    blocks: Blocks,
    rows: Indices,
    columns: Indices,
    units: Units,
    complete: bool,
    given_noise: float | None,
) -> FactorModel:
    """The core's model in the data's units, with every other column regressed on its scores."""
    core, width = fit.model, blocks.shape[1]
    fitted, noise = np.zeros((width, core.factors + 1)), np.zeros(width)
    if not complete:
        design, scales, least = fit.design(), fit.rows.scale, quantile(core.noise, 0.1) / 2

        def work(strip: Floats, span: slice) -> tuple[Floats, Floats]:
            Z = units.at(span).standardize(strip[rows]).T
            return regress(Z, design, np.full(len(Z), least), scales)

        fitted, noise = map(np.concatenate, zip(*blocks.map_columns(work), strict=True))
        noise = np.maximum(noise, least_noise(units.relative_step))
    fitted[columns], noise[columns] = np.column_stack([core.loadings, core.mean]), core.noise
    fitted *= units.unit[:, None]
    noise = np.where(units.unit > 0, given_noise or noise * units.unit, 0)
    mean = units.center + fitted[:, -1]
    return replace(core, mean=mean, loadings=fitted[:, :-1], noise=noise, step=units.step)


def polished(draft: Draft, sample: Sample, rank: int | None, noise: float | None) -> NoisyModel:
    """The draft, refitted on all rows if the sample leaves it rough, and given its basis."""
    model, (height, width), rows = draft.model, sample.whole.shape, draft.rows
    if not draft.complete or rows < min(height, tuning.ROWS_A_COLUMN * width):
        (model, share), rows = _polish(sample.whole, model, draft.units, noise), height
        # With most cells missing, a step covers only a part of the way.
        for _ in range(min(int(2 * tuning.SAFE_SHARE / share) - 1, tuning.MOST_POLISHES) - 1):
            model = _polish(sample.whole, model, draft.units, noise)[0]
    return NoisyModel(*spanned(model, rank, rows), draft.landmarks, draft.lowest)


def _polish(
    blocks: Blocks, model: FactorModel, units: Units, given_noise: float | None
) -> tuple[FactorModel, float]:
    """One round of EM in one pass. Also returns the typical column's share of clean cells."""

    def work(strip: Floats, _: slice) -> list[Floats]:
        rows = model.fit_rows(strip)
        used = ~model.outlying(rows) & (rows.kept > 0) & ~is_dark(strip)
        weights, sums = used / rows.scale, np.zeros((3, strip.shape[1]))
        sum_clean(rows.residuals, rows.leverage, rows.clean, weights, sums)
        design = np.column_stack([rows.scores, np.ones(len(strip))])
        return [design.T * weights @ rows.residuals, design.T * weights @ design, *sums]

    def merge(total: list[Floats], more: list[Floats]) -> list[Floats]:
        return [np.add(a, b, out=a) for a, b in zip(total, more, strict=True)]

    pull, gram, counts, squares, spare = blocks.fold_rows(work, merge)
    shares, varying = counts / max(gram[-1, -1], 1), model.noise > 0
    # With many rows, a column's own Gram matrix is close to that of all, times its clean share.
    step = np.linalg.lstsq(gram, pull)[0].T / np.maximum(shares, tuning.SAFE_SHARE)[:, None]
    noise = model.noise.copy()
    if not given_noise:
        freedom = (spare * np.maximum(1 - len(gram) * reciprocal(counts), 0.1))[varying] + 1
        left = np.maximum(squares - np.einsum("ja,aj->j", step, pull), squares / 4)[varying]
        unit = units.unit[varying]
        own = noise[varying] / unit * np.sqrt((left + 1) / freedom / 0.99)
        doubt = 0.5 / freedom + 0.02**2 + (0.1 * (counts[varying] / (spare[varying] + 1) - 1)) ** 2
        own = pooled(own, common_noise(own, unit), doubt)
        noise[varying] = unit * np.maximum(own, least_noise(units.relative_step[varying]))
    step *= model.noise[:, None]
    mean, loadings = model.mean + step[:, -1], model.loadings + step[:, :-1]
    share = float(max(median(shares[varying]), 0.01))
    return replace(model, mean=mean, loadings=loadings, noise=noise), share
