"""A second opinion on a wide matrix, from the fit of its transpose.

Errors that last in many columns at once, as a slow object does in its pixels, pass for components.
In the transpose each such column is a row, whose errors are judged by the noise of the others.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from robustpca.base.types import Floats
from robustpca.cells.noisy import tuning
from robustpca.cells.noisy.fit import FactorFit
from robustpca.cells.noisy.model import regress
from robustpca.stats.columns import describe
from robustpca.stats.robust import median


def reconsidered(fit: FactorFit, X: Floats, rng: Generator) -> FactorFit:
    """The fit of X, or one with far fewer components, or far fewer errors, at the same noise."""
    noises = fit.model.noise * fit.columns.unit
    noise = float(median(noises))
    even = np.mean(np.abs(noises / noise - 1) < tuning.EVEN_NOISE) > 0.6
    agreeing = _agreeing(fit, noise)
    doubtful = fit.model.factors > 4 if fit.rank is None else agreeing.min() < 0.5
    if not (even and doubtful and 2 * len(X) < X.shape[1]):
        return fit
    # The widest columns are those with the most lasting errors.
    rows = np.ascontiguousarray(X[:, fit.columns.unit <= np.quantile(fit.columns.unit, 0.75)].T)
    if not (units := describe(rows)).unit.all():
        return fit
    other = FactorFit.of(rows, units, fit.rank, fit.given_noise, rng)
    components = np.column_stack(
        [other.model.loadings, other.model.mean + units.center / units.unit]
    )
    components *= units.unit[:, None]
    if fit.rank is None and 2 * components.shape[1] > fit.model.factors + 1:
        return fit
    if abs(median(other.model.noise * units.unit) / noise - 1) > tuning.EVEN_NOISE:
        return fit
    # What lies under the noise is no component, and the columns' errors would take it over.
    scores, sizes, _ = np.linalg.svd(components - components.mean(axis=0), full_matrices=False)
    scores = scores[:, sizes > 2 * noise][:, : fit.rank] * len(X) ** 0.5
    least = noise / fit.columns.unit
    found = regress(fit.Z.T, np.column_stack([scores, np.ones(len(X))]), least, np.ones(len(X)))[0]
    model = replace(fit.model, mean=found[:, -1], loadings=found[:, :-1], noise=least)
    trial = replace(fit, model=model, rows=model.fit_rows(fit.Z))
    trial.settle()
    kept = _agreeing(trial, noise).mean() / agreeing.mean()
    return trial if kept > (tuning.SIMPLER_KEEPS if fit.rank is None else 1) else fit


def _agreeing(fit: FactorFit, noise: float) -> Floats:
    """Each column's share of cells that are not over three times the common `noise` off."""
    sizes = np.abs(fit.rows.residuals) * (fit.model.noise * fit.columns.unit)
    return 1 - np.mean((sizes > 3 * noise) & ~np.isnan(fit.Z), axis=0)
