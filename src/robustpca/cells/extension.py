"""Extend a solved core to every column, by way of a sample of rows. Each fit is independent."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from robustpca.base.blocks import Blocks
from robustpca.base.types import Flags, Floats, Indices
from robustpca.cells.consensus import CoreFit
from robustpca.cells.fit import Factors
from robustpca.cells.linalg import (
    middle,
    reciprocal,
    row_norms,
    sized_basis,
    sized_scores,
    unit_rows,
)
from robustpca.cells.model import Model
from robustpca.cells.noise import column_noise
from robustpca.cells.rank import strength_without_one_line
from robustpca.cells.regression import Design, Lines, Regression, Style

# Rounds of rows, columns and noise end when hardly any column's noise moves by this factor.
_SETTLED = 1.15
_MOST_ROUNDS = 4
# A spare component that has been fitted to the noise reaches 1.2 times the noise's own strength.
_CLEAR = 1.3


@dataclass(frozen=True)
class Extended:
    model: Model
    scores: Floats  # of the sample's rows
    starved: Flags  # the columns with too few values in the sample

    def beats(self, other: "Extended") -> bool:
        """Does this model explain something that the other leaves out, and lose nothing?"""
        new, old = self.model, other.model
        if new.exact != old.exact:
            return new.exact
        if new.exact and new.pinned.sum() != old.pinned.sum():
            return bool(new.pinned.sum() > old.pinned.sum())
        return bool(new.rank > old.rank or self.starved.sum() < other.starved.sum())


def extend(sample: Blocks, core: CoreFit, keep_rank: bool) -> Extended:
    """Extend the core, and correct it by what the longer lines of the sample show."""
    while not core.exact:
        found = extend_noisy(sample, core, None)
        model, rows = found.model, np.arange(sample.shape[0])
        factors = Factors(found.scores, model.basis[core.columns])
        if model.rank and model.has_noise[core.columns].mean() < 0.5:
            core = replace(core, factors=factors, rows=rows, exact=True)
        elif keep_rank or not model.rank or (smaller := _smaller(core, found)) is None:
            return found
        else:
            core = smaller
    return extend_exact(sample, core)


def _smaller(core: CoreFit, found: Extended) -> CoreFit | None:
    """The core without its weakest component, if that is only noise or rests on one column."""
    model, lit = found.model, _lit(found.scores)
    scores, rest = np.linalg.qr(found.scores)
    basis = model.basis @ rest.T
    values, turn = strength_without_one_line(basis * reciprocal(model.column_noise)[:, None])
    if values[-1] > _CLEAR * (np.sqrt(lit.sum()) + np.sqrt(model.seen.sum())):
        return None
    # What the component held is noise from now on, so its column counts for less.
    noise = np.hypot(model.column_noise, basis @ turn[-1] / np.sqrt(lit.sum()))[core.columns]
    factors = Factors(scores @ turn[:-1].T * lit[:, None], basis[core.columns] @ turn[:-1].T)
    return replace(core, factors=factors, rows=np.arange(len(scores)), column_noise=noise)


def extend_exact(sample: Blocks, core: CoreFit) -> Extended:
    """Fit the columns on the core's rows or, if that leaves any loose, on all the sample's."""
    scores = np.zeros((sample.shape[0], core.factors.rank))
    scores[core.rows] = core.factors.scores
    if len(core.rows) < sample.shape[0] and core.factors.rank:
        quick = _exact_columns(sample, Factors(scores, core.factors.basis), None, core.style, False)
        if quick.model.pinned.all():
            return quick
    basis = sized_basis(core.factors).basis
    block = sample.take(np.arange(sample.shape[0]), core.columns)
    rows = Regression(basis, None, core.style).fit(block)
    usable = rows.pinned if rows.pinned.any() else None
    return _exact_columns(sample, Factors(rows.coefficients, basis), usable, core.style, True)


def _exact_columns(
    sample: Blocks, known: Factors, usable: Flags | None, style: Style, thorough: bool
) -> Extended:
    scores = sized_scores(Factors(known.scores, unit_rows(known.basis)))
    regression = Regression(scores, None, style, usable)
    columns, counts = _fit_columns(sample, lambda Y, _: regression.fit(Y, thorough=thorough))
    factors = sized_basis(Factors(scores, columns.coefficients))
    # A column without a consensus has its own noise, so that only its gross errors are flagged.
    unit = middle(reciprocal(regression.weights[regression.weights > 0]))
    noise = np.where(columns.pinned, 0.0, columns.noise * unit)
    model = Model(factors.basis, noise, columns.pinned, counts > 0, exact=True, style=style)
    return Extended(model, factors.scores, ~columns.pinned & (counts < _enough(model.rank)))


def extend_noisy(sample: Blocks, core: CoreFit, given_noise: float | None) -> Extended:
    """Alternate between the sample's rows, all the columns, and the columns' noise."""
    height, style = sample.shape[0], core.style

    def model_of(scores: Floats, columns: Lines, noise: Floats) -> tuple[Model, Floats]:
        factors = sized_basis(Factors(scores, columns.coefficients))
        floor = np.maximum(style.least_noise * row_norms(factors.basis), core.noise_floor)
        noise = np.full(len(noise), given_noise) if given_noise else np.maximum(noise, floor)
        return Model(factors.basis, noise, columns.pinned, counts > 0, False, style), factors.scores

    basis = sized_basis(core.factors).basis
    block = sample.take(np.arange(height), core.columns)
    rows = Regression(basis, core.column_noise, style).fit(block)
    scores = sized_scores(Factors(rows.coefficients, basis / core.column_noise[:, None]))
    regression = Regression(scores, np.ones(height), style, _lit(scores))
    columns, counts = _fit_columns(sample, lambda Y, _: regression.fit(Y, core.noise_floor))
    model, scores = model_of(scores, columns, columns.noise)
    for turn in range(_MOST_ROUNDS):
        rows = _fit_rows(sample, model)
        columns = _refit_columns(sample, model, rows, search=turn < 2)
        before, lit = model.column_noise, int(_lit(rows.coefficients).sum())
        noise = column_noise(columns, model.regression.leverage, before, lit, rough=turn == 0)
        model, scores = model_of(rows.coefficients, columns, noise)
        low, high = np.sort([before, model.column_noise], axis=0)
        if turn > 0 and np.mean(high > _SETTLED * low) < 0.01:
            break
    return Extended(model, scores, counts < _enough(model.rank))


def _lit(scores: Floats) -> Flags:
    """All but the rows of zeros, which agree with any fit and would make a false consensus."""
    lit = row_norms(scores) > 0
    return lit if lit.any() else ~lit


def _fit_rows(sample: Blocks, model: Model) -> Lines:
    regression = model.regression
    return Lines.join(sample.map_rows(lambda strip, _: regression.fit(strip)))


def _enough(rank: int) -> int:
    return 4 * rank + 8


def _fit_columns(sample: Blocks, fit: Callable[[Floats, slice], Lines]) -> tuple[Lines, Indices]:
    """Every column's fit, and its number of values."""

    def work(strip: Floats, columns: slice) -> tuple[Lines, Indices]:
        return fit(strip.T, columns), len(strip) - np.isnan(strip).sum(axis=0, dtype=np.int32)

    lines, counts = zip(*sample.map_columns(work), strict=True)
    return Lines.join(list(lines)), np.concatenate(counts)


def _refit_columns(sample: Blocks, model: Model, rows: Lines, search: bool) -> Lines:
    """Refit each column at its noise. With `search`, a very noisy one tries for the usual noise."""
    noise, usual = model.column_noise, model.noise
    expected = np.where(noise > 3 * usual, usual, noise) if search else noise
    # A row without a consensus has noise of its own, and counts for that much less.
    weights = np.where(rows.pinned, 1.0, 1 / np.maximum(rows.noise, 1))
    design = Design(rows.coefficients, weights * _lit(rows.coefficients))
    effort = model.style.noisy_effort

    def refit(Y: Floats, columns: slice) -> Lines:
        return design.fit(Y, expected[columns], model.style, effort, model.basis[columns])

    return _fit_columns(sample, refit)[0]
