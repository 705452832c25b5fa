"""Carry a core's factor model to a matrix in blocks: to every column, then to every row."""

from dataclasses import replace
from itertools import chain

import numpy as np

from robustpca.base.blocks import Blocks
from robustpca.base.compiled import kernel
from robustpca.base.types import Flags, Floats, Indices
from robustpca.cells.noisy import tuning
from robustpca.cells.noisy.evidence import NoiseLaw, Residuals, fit_law
from robustpca.cells.noisy.fit import FactorFit
from robustpca.cells.noisy.model import FactorModel, is_dark, regress
from robustpca.cells.noisy.noise import common_noise, least_noise, pooled
from robustpca.stats.linalg import reciprocal, row_squares
from robustpca.stats.robust import median
from robustpca.stats.columns import Columns


def extended(
    fit: FactorFit, blocks: Blocks, rows: Indices, core: Indices, columns: Columns
) -> FactorModel:
    """The core's model in the data's units, with every other column regressed on its scores."""
    model, width = fit.model, blocks.shape[1]
    fitted, noise = np.zeros((width, model.factors + 1)), np.zeros(width)
    if len(core) < np.count_nonzero(columns.unit):
        design, scales = fit.design(), fit.rows.scale
        # A column that starts far under its noise would settle on a few cells that agree by chance.
        others = np.where(columns.unit > 0, columns.unit, 1)
        least = common_noise(model.noise, fit.columns.unit, 0.1, others).clip(tuning.LEAST_NOISE, 1)

        def work(strip: Floats, span: slice) -> tuple[Floats, Floats]:
            Z = columns.at(span).standardize(strip[rows]).T
            return regress(Z, design, least[span], scales)[:2]

        fitted, noise = map(np.concatenate, zip(*blocks.map_columns(work), strict=True))
        noise = np.maximum(noise, least_noise(columns.relative_grain))
    fitted[core], noise[core] = np.column_stack([model.loadings, model.mean]), model.noise
    fitted *= columns.unit[:, None]
    noise = np.where(columns.unit > 0, fit.given_noise or noise * columns.unit, 0)
    mean = columns.center + fitted[:, -1]
    return replace(model, mean=mean, loadings=fitted[:, :-1], noise=noise, step=columns.grain)


def noise_law(
    fit: FactorFit,
    X: Floats,
    model: FactorModel,
    blocks: Blocks,
    rows: Indices,
    core: Indices,
    columns: Columns,
) -> NoiseLaw:
    """The law of the core X, and of those other columns of the `extended` model that need one."""
    found, row_scale = fit.rows, np.sqrt(fit.rows.scale)[:, None]
    variance = np.where(found.clean, 1 / np.maximum(1 - found.leverage, 1e-12), 1 + found.leverage)
    misses = found.residuals * np.where(found.clean, variance, 1) * model.noise[core]
    values = np.where(np.isnan(misses) | fit.model.outlying(found)[:, None], np.nan, X)
    # The prediction of a huge error would be lost to rounding in X − misses.
    predicted = np.where(found.clean, values - misses, model.at(core).predict(found.scores))
    cells = Residuals(values, predicted, np.sqrt(variance), row_scale)
    laws = [(core, fit_law(cells, ~found.clean, model.noise[core], fit.columns))]
    wanted = (columns.skew > tuning.CLEAR_SKEW) | (columns.side != 0)
    wanted |= laws[0][1].is_normal.mean() < 0.5
    wanted[core] = wanted[model.noise == 0] = False
    # A row has pulled each column's fit towards itself.
    spare = (1 - row_squares(np.linalg.qr(fit.design() / row_scale).Q)).clip(0.1)[:, None] ** 0.5

    def work(strip: Floats, span: slice) -> list[tuple[Indices, NoiseLaw]]:
        if not len(at := np.flatnonzero(wanted[span]) + span.start):
            return []
        values = strip[np.ix_(rows, at - span.start)].astype(np.float64)
        predicted = model.at(at).predict(found.scores)
        far = np.abs(values - predicted) > tuning.USUAL_CUT**0.5 * model.noise[at] * row_scale
        cells = Residuals(values, predicted, np.where(far, 1, spare), row_scale)
        return [(at, fit_law(cells, far, model.noise[at], columns.at(at)))]

    law = NoiseLaw.normal(len(wanted))
    for at, part in chain(laws, *(blocks.map_columns(work) if wanted.any() else ())):
        for field, values in zip(law, part, strict=True):
            field[at] = values
    return law


def polished(
    model: FactorModel, blocks: Blocks, columns: Columns, noise: float | None
) -> FactorModel:
    """The model, refitted on all rows. A given `noise` stays."""
    model, share = _polish(blocks, model, columns, noise)
    # With most cells missing, a step covers only a part of the way.
    for _ in range(min(int(2 * tuning.SAFE_SHARE / share) - 1, tuning.MOST_POLISHES) - 1):
        model = _polish(blocks, model, columns, noise)[0]
    return model


def _polish(
    blocks: Blocks, model: FactorModel, columns: Columns, given_noise: float | None
) -> tuple[FactorModel, float]:
    """One round of EM in one pass. Also returns the typical column's share of clean cells."""

    def work(strip: Floats, _: slice) -> list[Floats]:
        rows = model.fit_rows(strip)
        used = ~model.outlying(rows) & (rows.kept > 0) & ~is_dark(strip)
        weights, sums = used / rows.scale, np.zeros((3, strip.shape[1]))
        _sum_clean(rows.residuals, rows.leverage, rows.clean, weights, sums)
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
        unit = columns.unit[varying]
        own = noise[varying] / unit * np.sqrt((left + 1) / freedom / 0.99)
        doubt = 0.5 / freedom + 0.02**2 + (0.1 * (counts[varying] / (spare[varying] + 1) - 1)) ** 2
        own = pooled(own, common_noise(own, unit), doubt)
        noise[varying] = unit * np.maximum(own, least_noise(columns.relative_grain[varying]))
    step *= model.noise[:, None]
    mean, loadings = model.mean + step[:, -1], model.loadings + step[:, :-1]
    share = float(max(median(shares[varying]), 0.01))
    return replace(model, mean=mean, loadings=loadings, noise=noise), share


@kernel
def _sum_clean(
    residuals: Floats, leverage: Floats, clean: Flags, weights: Floats, sums: Floats
) -> None:
    """Zero the other residuals. Add up each column's weights, squares and degrees of freedom."""
    for i in range(len(clean)):
        weight, used = weights[i], 1.0 * (weights[i] > 0.0)
        for j in range(clean.shape[1]):
            residual = residuals[i, j] if clean[i, j] else 0.0
            residuals[i, j] = residual
            sums[0, j] += weight * clean[i, j]
            sums[1, j] += weight * residual * residual
            sums[2, j] += used * clean[i, j] * max(1.0 - leverage[i, j], 0.0)
