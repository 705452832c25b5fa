"""Carry a core's factor model to a matrix in blocks: to every column, then to every row."""

from dataclasses import replace
from itertools import chain

import numpy as np

from robustpca.base.blocks import Blocks
from robustpca.base.types import Floats, Indices
from robustpca.cells.noisy import tuning
from robustpca.cells.noisy.evidence import NoiseLaw, Residuals, fit_law
from robustpca.cells.noisy.fit import FactorFit
from robustpca.cells.noisy.model import FactorModel, prediction_variance, regress
from robustpca.cells.noisy.noise import common_noise, least_noise, pooled
from robustpca.stats.columns import Columns
from robustpca.stats.linalg import reciprocal
from robustpca.stats.robust import median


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
    model: FactorModel,
    blocks: Blocks,
    rows: Indices,
    core: Indices,
    columns: Columns,
) -> NoiseLaw:
    """The law of the `extended` model's noise. In a wide matrix whose core has normal noise, only
    the columns with skew or a mass get one."""
    wanted = (columns.skew > tuning.WIDE_SKEW) | (columns.side != 0)
    laws, row_scale = [], np.sqrt(fit.rows.scale)[:, None]
    if len(core) == np.count_nonzero(model.noise) or model.cuts.most > tuning.NORMAL_CUT:
        X, inner = blocks.take(rows, core), model.at(core)
        law = fit_law(_in_core(fit, inner, X), ~fit.rows.clean, inner, fit.columns)
        # The fit has seen none of a stuck sensor's errors, so its law would take them for noise.
        stuck = (np.isnan(fit.Z) & (X == X)).any(axis=0)
        sound = np.flatnonzero(~stuck | (fit.columns.skew > tuning.CLEAR_SKEW))
        laws.append((core[sound], law.at(sound)))
        wanted[:] = True
        wanted[core] = False
    wanted &= model.noise > 0

    def work(strip: Floats, span: slice) -> list[tuple[Indices, NoiseLaw]]:
        if not len(at := np.flatnonzero(wanted[span]) + span.start):
            return []
        values = strip[np.ix_(rows, at - span.start)].astype(np.float64)
        predicted = model.at(at).predict(fit.rows.scores)
        far = np.abs(values - predicted) > tuning.USUAL_CUT**0.5 * model.noise[at] * row_scale
        cells = Residuals(values, predicted, np.ones(values.shape), row_scale)
        return [(at, fit_law(cells, far, model.at(at), columns.at(at)))]

    law = NoiseLaw.normal(len(wanted))
    for at, part in chain(laws, *(blocks.map_columns(work) if wanted.any() else ())):
        for field, values in zip(law, part, strict=True):
            field[at] = values
    return law


def _in_core(fit: FactorFit, model: FactorModel, X: Floats) -> Residuals:
    """Each cell with its prediction from the rest of its row; none of an outlying row."""
    rows = fit.rows
    variance = prediction_variance(rows)
    # A clean cell has pulled its row's fit towards itself.
    pull = np.where(rows.clean, rows.residuals * (variance - 1), 0) * model.noise
    unused = np.isnan(fit.Z) | fit.model.outlying(rows)[:, None]
    values, predicted = np.where(unused, np.nan, X.astype(np.float64)), model.predict(rows.scores)
    return Residuals(values, predicted - pull, np.sqrt(variance), np.sqrt(rows.scale)[:, None])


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
        scores, weights, residuals, sums = model.clean_residuals(strip)
        design = np.column_stack([scores, np.ones(len(strip))])
        return [design.T * weights @ residuals, design.T * weights @ design, *sums]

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
