"""Fit a core: add components while residuals show some, seek consensus, drop what fits errors."""

from numpy.random import Generator

from robustpca.base.types import Floats
from robustpca.cells.exact.alternation import alternate
from robustpca.cells.exact.clipped import ClippedFit
from robustpca.cells.exact.factors import Factors
from robustpca.cells.exact.rank import (
    leaves_plain_noise,
    residual_structure,
    strongest,
)
from robustpca.cells.exact.regression import Assumptions
from robustpca.cells.exact.sparse_components import without_a_sparse_component

# A consensus can uncover weaker components, whose consensus can uncover more.
_MOST_ROUNDS = 3
# A fit that has lost only errors is back at its noise within this many sweeps.
_TRIAL_SWEEPS = 4
# A spare component drifts onto the errors of no more lines than this.
_FEW_LINES = 8


def grow(
    X: Floats, assumed: Assumptions, limit: int, at_least: int, rng: Generator, given_rank: int = 0
) -> ClippedFit:
    """A fit that starts with `at_least` components and has at most `limit`."""
    fit = ClippedFit.empty(X, assumed)
    more = residual_structure(fit, limit, rng, at_least)
    for _ in range(_MOST_ROUNDS):
        before = fit.rank
        while more.rank:
            fit.add(more)
            fit.run()
            if fit.is_exact or fit.rank >= limit:
                break
            more = residual_structure(fit, limit - fit.rank, rng)
        fit = _pruned(_converged(fit), given_rank)
        if not fit.lagging() or not before < fit.rank < limit:
            break
        more = residual_structure(fit, limit - fit.rank, rng)
        if not more.rank:
            break
    return fit


def exact_at_a_higher_rank(fit: ClippedFit, limit: int, rng: Generator) -> ClippedFit | None:
    """Try each rank in turn, from a fresh start."""
    for rank in range(fit.rank + 1, min(limit, min(fit.X.shape) // 2, fit.rank + 6) + 1):
        trial = ClippedFit.empty(fit.X, fit.assumed)
        trial.add(residual_structure(trial, rank, rng, rank))
        trial.run()
        trial = _converged(trial)
        if trial.is_exact and (trial := _pruned(trial)).is_exact and trial.is_overdetermined():
            return trial
    return None


def with_rank(fit: ClippedFit, rank: int) -> ClippedFit:
    """The fit, cut down to a given rank."""
    fit = ClippedFit(fit.X, strongest(fit, rank), fit.assumed)
    fit.run()
    return _converged(fit)


def _converged(fit: ClippedFit) -> ClippedFit:
    if not fit.rank or not fit.lagging():
        return fit
    # In noise a random search finds only chance agreements, at three times the cost of the rest.
    search = fit.is_exact or not leaves_plain_noise(fit)
    agreed = alternate(fit.X, fit.factors, fit.noise, fit.assumed, search=search)
    return ClippedFit(fit.X, agreed.factors, fit.assumed)


def _pruned(fit: ClippedFit, given_rank: int = 0) -> ClippedFit:
    while fit.rank and fit.is_exact:
        # Within a given rank, a component that many lines have is taken to be meant.
        smaller = _without_errors(fit, max(fit.X.shape) if fit.rank > given_rank else _FEW_LINES)
        if smaller is None:
            break
        fit = _converged(ClippedFit(fit.X, smaller, fit.assumed))
    return fit


def _without_errors(fit: ClippedFit, widest: int) -> Factors | None:
    """A fit of one rank less, if the lines that lose a component keep their consensus."""
    whole = None
    for candidate, touched in without_a_sparse_component(fit.factors, fit.assumed.rounding):
        if touched > widest:
            continue
        whole = whole or alternate(fit.X, fit.factors, fit.noise, fit.assumed, _TRIAL_SWEEPS)
        smaller = alternate(fit.X, candidate, whole.noise, fit.assumed, _TRIAL_SWEEPS)
        if smaller.lines_worse_than(whole, fit.X, fit.assumed) <= max(touched // 4, 1):
            return smaller.factors
    return None
