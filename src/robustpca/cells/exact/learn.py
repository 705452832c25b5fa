"""The consensus solver: solve a small core, then extend it to every column."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from robustpca.base.blocks import ArrayBlocks
from robustpca.base.threads import limit_threads
from robustpca.base.types import Floats
from robustpca.cells import tuning
from robustpca.cells.exact.clipped import ClippedFit
from robustpca.cells.exact.consensus import solve_core
from robustpca.cells.exact.extension import extend
from robustpca.cells.exact.factors import Factors
from robustpca.cells.exact.rank import residual_structure
from robustpca.cells.exact.regression import Assumptions, fit_unweighted, sample_size
from robustpca.cells.models import ConsensusModel
from robustpca.cells.sample import NONE, Sample, choose
from robustpca.stats.linalg import identifiable_rank, standardized
from robustpca.stats.robust import quantile


def exact_factors(X: Floats, rank: int | None = None, seed: int = 0) -> Factors | None:
    """The low-rank part of X, if X is exactly that plus sparse errors, but for a stray column."""
    blocks = ArrayBlocks(X)
    with limit_threads():
        model = learn_exact(Sample(blocks, np.random.default_rng(seed)), rank)
        if model is None or model.identified[model.seen].mean() < 0.999:
            return None
        rows = model.regression.fit(blocks.take(np.arange(len(X))))
    return Factors(rows.coefficients, model.basis) if rows.identified.all() else None


def learn_exact(sample: Sample, rank: int | None) -> ConsensusModel | None:
    """The exact model, if there is one. A core grows, or takes in columns, where that may help."""
    side, at_least, wanted = sample_size(rank or 0), rank or 0, NONE
    rng, best, exact_share = sample.rng, None, 0.0
    for turn in range(tuning.MOST_CORES):
        blocks = sample.for_core(side)
        height, width = blocks.shape
        # A core that is short one way is cheap, and needs to be longer the other way.
        length = side * min(max(side // min(height, width), 1), 4)
        rows, columns = sample.choose_rows(length), choose(width, length, wanted, rng)
        room = side < tuning.LARGEST_CORE and turn < tuning.MOST_CORES - 1
        can_grow = room and min(len(rows), len(columns)) < min(height, width)
        core = solve_core(blocks.take(rows, columns), rank, at_least, can_grow, rng)
        if core is None:
            break
        if isinstance(core, int):
            side, at_least = min(int(side * tuning.CORE_GROWTH), tuning.LARGEST_CORE), core
            continue
        core = replace(core, rows=rows[core.rows], columns=columns[core.columns])
        model, scores, sample.counts, share = extend(blocks, core)
        if best and model.identified.sum() <= best.identified.sum():
            break
        best, exact_share = model, share
        loose = np.sort(rng.permutation(np.flatnonzero(model.seen & ~model.identified))[:side])
        if len(loose) < 2 or scores.shape[1] == rank:
            break
        columns = choose(width, side, loose, rng)
        factors = Factors(scores, model.basis[columns])
        more = _structure(blocks.take(np.arange(height), columns), factors, model, rng)
        if not more:
            break
        at_least, wanted = factors.rank + more, np.union1d(wanted, loose)
    return best if exact_share >= tuning.EXACT_COLUMNS else None


def shares_a_subspace(rows: Floats, model: ConsensusModel, rng: Generator) -> bool:
    """Do these rows, cut to the columns that rows are first fitted on, have a further component?"""
    basis = model.basis[model.regression.samples[0]]
    return (
        _structure(rows, Factors(fit_unweighted(rows, basis).coefficients, basis), model, rng) > 0
    )


def _structure(X: Floats, factors: Factors, model: ConsensusModel, rng: Generator) -> int:
    """How many more components the residuals of `factors` show in a block of X."""
    units = quantile(np.abs(X), 0.5, 0)
    columns = units > 0
    rows = ~np.isnan(X[:, columns]).all(axis=1)
    room = identifiable_rank((rows.sum(), columns.sum())) - factors.rank
    if room < 1:
        return 0
    scaled = standardized(X[rows][:, columns], 0.0, units[columns])
    factors = Factors(factors.scores[rows], factors.basis[columns] / units[columns, None])
    fit = ClippedFit(scaled, factors, Assumptions(model.assumed.rounding))
    return residual_structure(fit, room, rng).rank
