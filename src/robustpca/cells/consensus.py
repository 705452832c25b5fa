"""Solve a core: grow the rank on clipped residuals, seek consensus, and drop what only fits errors."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from robustpca.base.types import Floats
from robustpca.cells.alternation import alternate
from robustpca.cells.clipped import SHORT_LINE, ClippedFit
from robustpca.cells.fit import Factors
from robustpca.cells.rank import (
    identifiable_rank,
    is_peaked,
    residual_structure,
    strongest,
    without_a_sparse_component,
)
from robustpca.cells.regression import USUAL_CLEAN_SHARE, Style

# The clean shares to assume next, where the residuals suggest that most cells are errors.
_MINORITY_SHARES = (0.2, 0.11)
# A core has room for one component for every so many cells of its shorter side.
_CELLS_A_COMPONENT = 6
# A given rank may be passed by this much for a while: the first components can be errors.
_OVERSHOOT = 4


@dataclass(frozen=True)
class Wish:
    rank: int | None  # the rank to end with, if the user gave one
    at_least: int  # the rank to start with
    can_grow: bool  # whether a larger core exists
    continuous: bool  # on a coarse grid, a minority agrees by chance


@dataclass(frozen=True)
class CoreFit:
    factors: Factors
    style: Style
    exact: bool
    needs_more: bool  # a larger core may well do better


def solve_core(X: Floats, wish: Wish, rounding: float, rng: Generator) -> CoreFit:
    style = Style(rounding)
    if not X.size:
        return CoreFit(_no_factors(X), style, exact=True, needs_more=False)
    room = max(int(min(X.shape) * np.mean(~np.isnan(X))) // _CELLS_A_COMPONENT, 1)
    limit = identifiable_rank(X.shape)
    if wish.rank is not None:
        limit = min(max(min(limit, wish.rank + _OVERSHOOT), wish.rank), min(X.shape) - 1)
    crowded_at = room + 1 if wish.can_grow and wish.rank is None else limit + 1
    fit = _attempt(X, style, min(limit, crowded_at), min(wish.at_least, limit), rng)
    if not fit.is_exact and fit.rank >= crowded_at:
        return CoreFit(fit.factors, style, exact=False, needs_more=True)
    if not fit.is_exact and wish.rank is None and min(X.shape) < SHORT_LINE:
        fit = _exact_at_a_higher_rank(fit, limit, rng) or fit
    unsolved = wish.continuous and not fit.is_exact and is_peaked(fit)
    if unsolved and min(X.shape) > 8 * max(fit.rank, 1):
        fit = _minority_fit(fit, min(limit, room), wish.at_least, rng) or fit
    if wish.rank is not None:
        fit = _with_rank(fit, min(wish.rank, limit), rng)
    # Errors in most cells leave residuals about as large as the data.
    needs_more = not fit.is_exact and ((unsolved and fit.level > 0.25) or fit.rank > room)
    return CoreFit(fit.factors, fit.style, fit.is_exact, needs_more)


def _attempt(X: Floats, style: Style, limit: int, at_least: int, rng: Generator) -> ClippedFit:
    fit = ClippedFit(X, _no_factors(X), style)
    more = residual_structure(fit, limit, rng, at_least)
    for _ in range(3):
        before = fit.rank
        while more.rank:
            fit.add(more)
            fit.run()
            if fit.is_exact or fit.rank >= limit:
                break
            more = residual_structure(fit, limit - fit.rank, rng)
        fit = _pruned(_converged(fit))
        if not fit.lagging() or not before < fit.rank < limit:
            break
        more = residual_structure(fit, limit - fit.rank, rng)
        if not more.rank:
            break
    return fit


def _converged(fit: ClippedFit) -> ClippedFit:
    if not fit.rank or not fit.lagging():
        return fit
    return ClippedFit(
        fit.X, alternate(fit.X, fit.factors, _noise(fit), fit.style).factors, fit.style
    )


def _pruned(fit: ClippedFit) -> ClippedFit:
    while fit.rank:
        strong = strongest(fit)
        smaller = strong if strong.rank < fit.rank else _without_errors(fit)
        if smaller is None:
            break
        fit = _converged(ClippedFit(fit.X, smaller, fit.style))
    return fit


def _without_errors(fit: ClippedFit) -> Factors | None:
    """A fit of one rank less, if all the lines but one keep their consensus in it."""
    whole = None
    for candidate in without_a_sparse_component(fit.factors):
        whole = whole or alternate(fit.X, fit.factors, _noise(fit), fit.style)
        smaller = alternate(fit.X, candidate, whole.noise, fit.style)
        if smaller.lines_worse_than(whole, fit.style.rounding) <= 1:
            return smaller.factors
    return None


def _exact_at_a_higher_rank(fit: ClippedFit, limit: int, rng: Generator) -> ClippedFit | None:
    """In short lines the spectrum cannot tell several equal components from noise, but a fit can."""
    for rank in range(fit.rank + 1, min(limit, fit.rank + 8) + 1):
        trial = _attempt(fit.X, fit.style, rank, rank, rng)
        if trial.is_exact and _is_overdetermined(trial):
            return trial
    return None


def _minority_fit(fit: ClippedFit, limit: int, at_least: int, rng: Generator) -> ClippedFit | None:
    for share in _MINORITY_SHARES:
        trial = _attempt(fit.X, replace(fit.style, clean_share=share), limit, at_least, rng)
        if trial.rank and _noise(trial) < 0.2 * _noise(fit) and _is_overdetermined(trial):
            return trial
    return None


def _with_rank(fit: ClippedFit, rank: int, rng: Generator) -> ClippedFit:
    if fit.rank == rank or (fit.rank < rank and fit.is_exact):
        return fit
    if fit.rank > rank:
        fit = ClippedFit(fit.X, strongest(fit, rank), fit.style)
    else:
        fit.add(residual_structure(fit, rank - fit.rank, rng, rank - fit.rank))
    fit.run()
    return _converged(fit)


def _is_overdetermined(fit: ClippedFit) -> bool:
    """A fit can be bent through as many cells as it has parameters; do clearly more agree?"""
    residuals = np.abs(fit.X - fit.scores @ fit.basis.T)
    agreeing = np.count_nonzero(residuals < max(2 * _noise(fit), fit.style.rounding))
    return bool(agreeing > 1.3 * fit.rank * (sum(fit.X.shape) - fit.rank))


def _noise(fit: ClippedFit) -> float:
    """The deviation of normal noise that would hold the levels where they are."""
    return fit.level / 1.45 * USUAL_CLEAN_SHARE / fit.style.clean_share


def _no_factors(X: Floats) -> Factors:
    return Factors(np.empty((X.shape[0], 0)), np.empty((X.shape[1], 0)))
