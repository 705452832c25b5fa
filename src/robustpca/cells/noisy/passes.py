"""Carry a core's factor model to a matrix in blocks: to every column, then to every row."""

from dataclasses import replace

import numpy as np

from robustpca.base.blocks import Blocks
from robustpca.base.compiled import kernel
from robustpca.base.types import Flags, Floats, Indices
from robustpca.cells.noisy import tuning
from robustpca.cells.noisy.fit import FactorFit
from robustpca.cells.noisy.model import FactorModel, is_dark, regress
from robustpca.cells.noisy.noise import common_noise, least_noise, pooled
from robustpca.stats.linalg import reciprocal
from robustpca.stats.robust import median
from robustpca.stats.units import Units


def extended(
    fit: FactorFit, blocks: Blocks, rows: Indices, columns: Indices, units: Units
) -> FactorModel:
    """The core's model in the data's units, with every other column regressed on its scores."""
    core, width = fit.model, blocks.shape[1]
    fitted, noise = np.zeros((width, core.factors + 1)), np.zeros(width)
    if len(columns) < np.count_nonzero(units.unit):
        design, scales = fit.design(), fit.rows.scale
        # A column that starts far under its noise would settle on a few cells that agree by chance.
        others = np.where(units.unit > 0, units.unit, 1)
        least = common_noise(core.noise, fit.units.unit, 0.1, others).clip(tuning.LEAST_NOISE, 1)

        def work(strip: Floats, span: slice) -> tuple[Floats, Floats]:
            Z = units.at(span).standardize(strip[rows]).T
            return regress(Z, design, least[span], scales)[:2]

        fitted, noise = map(np.concatenate, zip(*blocks.map_columns(work), strict=True))
        noise = np.maximum(noise, least_noise(units.relative_step))
    fitted[columns], noise[columns] = np.column_stack([core.loadings, core.mean]), core.noise
    fitted *= units.unit[:, None]
    noise = np.where(units.unit > 0, fit.given_noise or noise * units.unit, 0)
    mean = units.center + fitted[:, -1]
    return replace(core, mean=mean, loadings=fitted[:, :-1], noise=noise, step=units.step)


def polished(model: FactorModel, blocks: Blocks, units: Units, noise: float | None) -> FactorModel:
    """The model, refitted on all rows. A given `noise` stays."""
    model, share = _polish(blocks, model, units, noise)
    # With most cells missing, a step covers only a part of the way.
    for _ in range(min(int(2 * tuning.SAFE_SHARE / share) - 1, tuning.MOST_POLISHES) - 1):
        model = _polish(blocks, model, units, noise)[0]
    return model


def _polish(
    blocks: Blocks, model: FactorModel, units: Units, given_noise: float | None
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
        unit = units.unit[varying]
        own = noise[varying] / unit * np.sqrt((left + 1) / freedom / 0.99)
        doubt = 0.5 / freedom + 0.02**2 + (0.1 * (counts[varying] / (spare[varying] + 1) - 1)) ** 2
        own = pooled(own, common_noise(own, unit), doubt)
        noise[varying] = unit * np.maximum(own, least_noise(units.relative_step[varying]))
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
