"""Solve a block of cells, trying harder readings of it only where the usual one fails."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from robustpca.base.types import Floats, Indices
from robustpca.cells.clipped import ClippedFit
from robustpca.cells.core import Core, lit_core, lively_core, make_core, rounding_of
from robustpca.cells.fit import Factors
from robustpca.cells.grid import grid_step, is_quantised_noise, least_noise
from robustpca.cells.growth import exact_at_a_higher_rank, grow, with_rank
from robustpca.cells.linalg import quantile
from robustpca.cells.rank import ends_in_a_gap, identifiable_rank, is_peaked, modest_rank
from robustpca.cells.regression import Style

# The clean shares to assume next, where the residuals suggest that most cells are errors.
_MINORITY_SHARES = (0.2, 0.11)
# A core has room for one component for every so many cells of its shorter side.
_CELLS_A_COMPONENT = 6
# A given rank may be passed by this much for a while: the first components can be errors.
_OVERSHOOT = 4
# Twice the modest rank: what so many components leave is the tail of a spectrum.
_MANY_COMPONENTS = 40
# In so few cells, the spectrum cannot tell several equal components from noise.
_TINY_CORE = 2000


@dataclass(frozen=True)
class Wish:
    rank: int | None  # the rank to end with, if the user gave one
    at_least: int  # the rank to start with
    can_grow: bool  # whether a larger core exists


@dataclass(frozen=True)
class CoreFit:
    factors: Factors  # in the data's units, for the lines of the core
    rows: Indices  # which of the block's lines those are
    columns: Indices
    column_noise: Floats
    style: Style
    exact: bool
    needs_more: bool  # a larger core may well do better
    noise_floor: float = 0.0


def solve_core(cells: Floats, wish: Wish, rng: Generator) -> CoreFit:
    style, step = Style(rounding_of(cells)), grid_step(cells)
    floor = least_noise(cells, step)
    # Noise of less than a step leaves most cells alike; dither makes it plain noise again.
    if step and is_quantised_noise(cells, step):
        cells = cells + rng.uniform(-step / 2, step / 2, cells.shape)
    core = make_core(cells)
    if not core.values.size:
        nothing, width = np.empty((0, 0)), cells.shape[1]
        factors = Factors(nothing, np.empty((width, 0)))
        return CoreFit(factors, core.rows, np.arange(width), np.zeros(width), style, True, False)
    core, fit = _fitted_core(cells, core, style, wish, rng)
    room, limit = _room(fit.X), _limit(fit.X, wish)
    # On a coarse grid, a minority of cells agrees by chance.
    unsolved = not (fit.is_exact or step or fit.rank > room) and is_peaked(fit)
    if unsolved and min(fit.X.shape) > 8 * max(fit.rank, 1):
        fit = _minority_fit(fit, min(limit, room), wish.rank or 0, rng) or fit
    if wish.rank is not None:
        fit = with_rank(fit, min(wish.rank, limit), rng)
    # Once dozens of components leave little, more would only follow a fading spectrum.
    crowded = fit.rank > room and (fit.rank < _MANY_COMPONENTS or fit.is_swamped)
    minority = fit.style != style and room < _MANY_COMPONENTS
    needs_more = not fit.is_exact and (crowded or (unsolved and (fit.is_swamped or minority)))
    if wish.rank is None and not fit.is_exact and not (needs_more and wish.can_grow):
        modest = modest_rank(fit.X.shape)
        if fit.rank > modest and not ends_in_a_gap(fit, rng):
            fit = with_rank(fit, modest, rng)
    factors, noise = core.in_units(fit.factors), _column_noise(core, fit)
    return CoreFit(
        factors, core.rows, core.columns, noise, fit.style, fit.is_exact, needs_more, floor
    )


def _fitted_core(
    cells: Floats, whole: Core, style: Style, wish: Wish, rng: Generator
) -> tuple[Core, ClippedFit]:
    """Leave out the constant or the dark lines, where they would outvote the rest."""
    if lively := lively_core(cells):
        fit = _usual_fit(lively.values, style, wish, rng)
        if fit.rank and not fit.is_swamped:
            return lively, fit
    fit = _usual_fit(whole.values, style, wish, rng)
    if fit.is_swamped and (lit := lit_core(cells)):
        brighter = _usual_fit(lit.values, style, wish, rng)
        if brighter.rank and not brighter.is_swamped:
            return lit, brighter
    return whole, fit


def _usual_fit(X: Floats, style: Style, wish: Wish, rng: Generator) -> ClippedFit:
    limit = _limit(X, wish)
    most = min(limit, _room(X) + 1) if wish.can_grow and wish.rank is None else limit
    fit = grow(X, style, most, min(wish.at_least, most), rng, wish.rank or 0)
    if fit.is_exact or wish.rank is not None or X.size > _TINY_CORE:
        return fit
    return exact_at_a_higher_rank(fit, limit, rng) or fit


def _minority_fit(fit: ClippedFit, limit: int, at_least: int, rng: Generator) -> ClippedFit | None:
    for share in _MINORITY_SHARES:
        trial = grow(fit.X, replace(fit.style, clean_share=share), limit, at_least, rng)
        if trial.rank and trial.noise < 0.2 * fit.noise and trial.is_overdetermined():
            return trial
    return None


def _room(X: Floats) -> int:
    return max(int(min(X.shape) * np.mean(~np.isnan(X))) // _CELLS_A_COMPONENT, 1)


def _limit(X: Floats, wish: Wish) -> int:
    limit = identifiable_rank(X.shape)
    if wish.rank is None:
        return limit
    return min(max(min(limit, wish.rank + _OVERSHOOT), wish.rank), min(X.shape) - 1)


def _column_noise(core: Core, fit: ClippedFit) -> Floats:
    """Roughly: the share q of normal noise lies within 1.3 q deviations."""
    share = 1.25 * fit.style.clean_share
    sizes = quantile(fit.distances() * core.row_scales[:, None], share, 0) / (1.3 * share)
    return np.maximum(sizes, fit.style.rounding) * core.column_scales
