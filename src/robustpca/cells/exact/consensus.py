"""Solve a block of cells exactly, or find out soon that it cannot be."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from robustpca.base.types import Floats, Indices
from robustpca.cells import tuning
from robustpca.cells.exact.clipped import ClippedFit
from robustpca.cells.exact.core import make_core, rounding_of
from robustpca.cells.exact.factors import Factors
from robustpca.cells.exact.growth import exact_at_a_higher_rank, grow, with_rank
from robustpca.cells.exact.rank import is_peaked
from robustpca.cells.exact.regression import Assumptions
from robustpca.stats.linalg import identifiable_rank
from robustpca.stats.robust import median, quantile, rounding_step, spread


@dataclass(frozen=True)
class CoreFit:
    factors: Factors  # in the data's units, for the lines of the core
    rows: Indices  # which of the block's lines those are
    columns: Indices
    assumed: Assumptions


def solve_core(
    cells: Floats, rank: int | None, at_least: int, can_grow: bool, rng: Generator
) -> CoreFit | int | None:
    """The exact fit; or the rank to start a larger core with, if that may well have one."""
    assumed, core = Assumptions(rounding_of(cells)), make_core(cells)
    X, width = core.values, cells.shape[1]
    if not X.size:
        nothing = Factors(np.empty((0, 0)), np.empty((width, 0)))
        rounded = _agrees_by_rounding(cells, cells)
        return None if rounded else CoreFit(nothing, core.rows, np.arange(width), assumed)
    room = max(int(min(X.shape) * np.mean(~np.isnan(X))) // tuning.CELLS_A_COMPONENT, 1)
    limit = identifiable_rank(X.shape)
    if rank is not None:  # It may be passed for a while: the first components can be errors.
        limit = min(max(min(limit, rank + 4), rank), min(X.shape) - 1)
    most = min(limit, room + 1) if can_grow and rank is None else limit
    fit = grow(X, assumed, most, min(at_least, most), rng, rank or 0)
    if not fit.is_exact and rank is None and X.size <= tuning.TINY_CORE:
        fit = exact_at_a_higher_rank(fit, limit, rng) or fit
    outvoted = not fit.is_exact and fit.rank <= room and _may_be_outvoted(fit, cells)
    if outvoted and min(X.shape) > 8 * max(fit.rank, 1):
        fit = _minority_fit(fit, min(limit, room), rank or 0, rng) or fit
    if rank is not None and fit.rank > rank:
        fit = with_rank(fit, rank)
    if not fit.is_exact:
        # Once dozens of components leave little, more would only follow a fading spectrum.
        crowded = fit.rank > room and (fit.rank < 40 or fit.is_swamped)
        # A rank that is too high for this core shows as a few components that explain little.
        unfinished = fit.is_swamped and (outvoted or fit.rank > max(1.5 * at_least, 2))
        return fit.rank if can_grow and (crowded or unfinished) else None
    factors, kept = core.in_units(fit.factors), cells[core.rows][:, core.columns]
    with np.errstate(over="ignore"):
        if fit.errors and _agrees_by_rounding(kept, kept - factors.scores @ factors.basis.T):
            return None
    return CoreFit(factors, core.rows, core.columns, fit.assumed)


def _may_be_outvoted(fit: ClippedFit, cells: Floats) -> bool:
    """Does the fit explain little, yet leave more small residuals than noise would?

    Rounded readings do that by chance.
    """
    little = quantile(fit.distances(), 0.8) > 0.5 * median(spread(fit.X, 0))
    return bool(little and is_peaked(fit) and median(rounding_step(cells)) == 0)


def _minority_fit(fit: ClippedFit, limit: int, at_least: int, rng: Generator) -> ClippedFit | None:
    for share in tuning.MINORITY_SHARES:
        trial = grow(fit.X, replace(fit.assumed, clean_share=share), limit, at_least, rng)
        if trial.rank and trial.is_exact and trial.is_overdetermined():
            return trial
    return None


def _agrees_by_rounding(cells: Floats, residuals: Floats) -> bool:
    """Rounded noise is often 0, and then often one step. Gross errors are seldom so small."""
    if len(np.unique(cells)) > 0.9 * np.count_nonzero(np.abs(cells) > 0) > 50:
        return False
    steps = np.maximum(rounding_step(cells), rounding_step(cells.T)[:, None])
    # Lines of two values have a step too, but it may be the size of an error that repeats.
    steps = np.minimum(steps, rounding_step(cells.reshape(-1, 1)) or np.inf)
    if len(np.unique(np.abs(cells[np.abs(cells) > 0]))) < 3:
        steps = np.minimum(steps, 1)
    sizes = np.abs(residuals)
    misses = np.count_nonzero(sizes > np.maximum(steps / 100, 1e-6 * np.abs(cells)))
    near = np.count_nonzero((sizes > steps / 100) & (sizes < 1.5 * steps))
    return bool(near >= max(5, 0.002 * cells.size, min(misses / 3, (cells.size - misses) / 2)))
