"""Errors so alike that a likelihood takes them for the truth: flat blocks, and stuck sensors."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from robustpca.base.types import Floats
from robustpca.cells.exact.regression import Assumptions
from robustpca.cells.exact.sparse_components import sparse_directions
from robustpca.cells.noisy import tuning
from robustpca.cells.noisy.fit import FactorFit
from robustpca.cells.noisy.model import regress
from robustpca.cells.sample import unstuck
from robustpca.stats.columns import describe
from robustpca.stats.robust import median, spread


def without_blocks(fit: FactorFit) -> FactorFit:
    """Turn into errors each component that most rows lack and the others have equally.

    Real events come in all sizes, and a second species differs by another amount in each column.
    """
    if fit.rank is not None or not fit.model.factors:
        return fit
    model, design = fit.model, fit.design()
    for direction in sparse_directions(design[:: len(design) // 256 + 1], 0.03, Assumptions()):
        turn = np.linalg.svd(direction[None, :-1]).Vh
        heights = design @ direction / np.linalg.norm(direction[:-1])
        touched = np.abs(heights) > 6 * spread(heights)
        if not (2 < touched.sum() < len(touched) / 2 and _is_flat(heights[touched])):
            continue
        mean = model.mean + model.loadings @ turn[0] * median(fit.rows.scores @ turn[0])
        smaller = replace(model, mean=mean, loadings=model.loadings @ turn[1:].T)
        rows = smaller.fit_rows(fit.Z)
        offsets = median(rows.residuals[touched], 0) * smaller.noise * fit.columns.unit
        spoilt = np.mean(~rows.clean[touched] & (fit.Z == fit.Z)[touched], axis=0) > 0.5
        worse = smaller.outlying(rows) | (rows.scale > 3 * fit.rows.scale)
        if spoilt.sum() > 1 and _is_flat(offsets[spoilt]) and worse[touched].mean() < 0.25:
            fit.model, fit.rows = smaller, rows
            fit.settle()
            return without_blocks(fit)
    return fit


def _is_flat(heights: Floats) -> bool:
    return bool(spread(heights) < tuning.FLAT * abs(median(heights)))


def without_stuck_cells(fit: FactorFit, X: Floats, rng: Generator) -> FactorFit:
    """Fit again without the ties of a column that is stuck at one value for much of the time.

    Elsewhere it follows the other columns, and they look the same in both kinds of rows. That is
    not so of a machine at rest, or of a detection limit.
    """
    columns, rest = unstuck(X, fit.model.factors)
    if not len(columns) or not fit.model.factors or fit.columns.has_masses_throughout:
        return fit
    design, units = fit.design(), describe(rest)
    Z = units.standardize(rest)
    found, noise, _ = regress(Z.T, design, np.full(len(columns), 1e-4), fit.rows.scale)
    expected = np.where(np.isnan(Z), design @ found.T, np.nan)
    alike = (np.abs(median(expected, 0)) < 1) & (spread(expected, 0) > 0.5)
    enough = np.count_nonzero(Z == Z, axis=0) > 2 * design.shape[1] + 2
    # Ties in mid-column, as of a mean put in for gaps, can shrink its noise until little else fits.
    rejected = np.mean(~fit.rows.clean[:, columns], axis=0, where=Z == Z) > tuning.CROWDED_OUT
    stuck = enough & ((alike & (noise < 0.5)) | (rejected & (fit.columns.side[columns] == 0)))
    if not stuck.any():
        return fit
    X = X.astype(np.float64)
    X[:, columns[stuck]] = rest[:, stuck]
    for field, values in zip(fit.columns, units, strict=True):
        field[columns[stuck]] = values[stuck]
    return FactorFit.of(X, fit.columns, fit.rank, fit.given_noise, rng)
