"""Extend a solved core to every column, by way of a sample of rows. Each fit is independent."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robustpca.base.blocks import Blocks
from robustpca.base.types import Flags, Floats, Indices
from robustpca.cells.fit import Factors
from robustpca.cells.linalg import middle, row_norms, sized_basis, sized_scores
from robustpca.cells.model import Model
from robustpca.cells.noise import column_noise
from robustpca.cells.regression import Design, Lines, Regression, Style

# Rounds of rows, columns and noise end when no column's noise moves by this factor.
_SETTLED = 1.15
_MOST_ROUNDS = 6


@dataclass(frozen=True)
class Extended:
    model: Model
    scores: Floats  # of the sample's rows
    starved: Flags  # the columns with too few values in the sample


@dataclass(frozen=True)
class NoiseRule:
    given: float | None = None
    floor: float = 0.0


def extend_exact(sample: Blocks, block: Floats, core: Factors, style: Style) -> Extended:
    """`block` holds the sample's cells in the columns that `core` has a basis for."""
    basis = sized_basis(core).basis
    rows = Regression(basis, None, style).fit(block)
    scores = sized_scores(Factors(rows.coefficients, basis))
    regression = Regression(scores, None, style, rows.pinned if rows.pinned.any() else None)
    columns, counts = _fit_columns(sample, lambda Y, _: regression.fit(Y))
    factors = sized_basis(Factors(scores, columns.coefficients))
    # A column without a consensus has its own noise, so that only its gross errors are flagged.
    lit = regression.weights > 0
    noise = np.where(columns.pinned, 0.0, columns.noise / (middle(regression.weights[lit]) or 1.0))
    model = Model(factors.basis, noise, columns.pinned, counts > 0, exact=True, style=style)
    return Extended(model, factors.scores, ~columns.pinned & (counts < _enough(model.rank)))


def extend_noisy(
    sample: Blocks, block: Floats, core: Factors, core_noise: Floats, style: Style, rule: NoiseRule
) -> Extended:
    """Alternate between the sample's rows, all the columns, and the columns' noise."""
    basis = sized_basis(core).basis
    rows = Regression(basis, core_noise, style).fit(block)
    scores = sized_scores(Factors(rows.coefficients, basis / core_noise[:, None]))
    height = sample.shape[0]
    regression = Regression(scores, np.ones(height), style)
    columns, counts = _fit_columns(sample, lambda Y, _: regression.fit(Y, 0.0))
    seen = counts > 0
    noise = columns.noise
    for turn in range(_MOST_ROUNDS):
        factors = sized_basis(Factors(scores, columns.coefficients))
        noise = _bounded(noise, factors.basis, style, rule)
        model = Model(factors.basis, noise, columns.pinned, seen, exact=False, style=style)
        rows = Lines.join(
            sample.map_rows(lambda strip, _, model=model: model.regression.fit(strip))
        )
        scores = rows.coefficients
        columns, freedom = _refit_columns(sample, model, rows, search=turn < 2)
        assert model.regression.polish is not None
        leverage = model.regression.polish.leverage
        # With some cells left out of each row, those that remain weigh more.
        kept = float(np.clip(np.mean(freedom + model.rank) / height, 0.05, 1))
        leverage = leverage / (kept + (1 - kept) * leverage)
        before, noise = (
            noise,
            column_noise(columns.noise, freedom, leverage, noise, rough=turn == 0),
        )
        noise = _bounded(noise, factors.basis, style, rule)
        if turn > 0 and np.all((noise <= _SETTLED * before) & (before <= _SETTLED * noise)):
            break
    factors = sized_basis(Factors(scores, columns.coefficients))
    model = Model(factors.basis, noise, columns.pinned, seen, exact=False, style=style)
    return Extended(model, factors.scores, counts < _enough(model.rank))


def _enough(rank: int) -> int:
    return 4 * rank + 8


def _fit_columns(sample: Blocks, fit: Callable[[Floats, slice], Lines]) -> tuple[Lines, Indices]:
    """Every column's fit, and its number of values."""

    def work(strip: Floats, columns: slice) -> tuple[Lines, Indices]:
        return fit(strip.T, columns), len(strip) - np.isnan(strip).sum(axis=0, dtype=np.int32)

    lines, counts = zip(*sample.map_columns(work), strict=True)
    return Lines.join(list(lines)), np.concatenate(counts)


def _refit_columns(sample: Blocks, model: Model, rows: Lines, search: bool) -> tuple[Lines, Floats]:
    """Refit each column at its noise. With `search`, a very noisy one tries for the usual noise."""
    noise, usual = model.column_noise, model.noise
    expected = np.where(noise > 3 * usual, usual, noise) if search else noise
    # A row without a consensus has noise of its own, and counts for that much less.
    design = Design(rows.coefficients, np.where(rows.pinned, 1.0, 1 / np.maximum(rows.noise, 1)))
    effort = model.style.noisy_effort

    def refit(Y: Floats, columns: slice) -> Lines:
        return design.fit(Y, expected[columns], model.style, effort, model.basis[columns])

    lines = _fit_columns(sample, refit)[0]
    return lines, (lines.kept - model.rank).astype(np.float64)


def _bounded(noise: Floats, basis: Floats, style: Style, rule: NoiseRule) -> Floats:
    if rule.given:
        return np.full(len(noise), rule.given)
    return np.maximum(noise, np.maximum(style.rounding * row_norms(basis), rule.floor))
