"""Learn a model from a sample of rows, and enlarge the core where it has missed something."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator

from robustpca.base.blocks import Blocks
from robustpca.base.types import Floats, Indices
from robustpca.cells.clipped import ClippedFit
from robustpca.cells.consensus import Wish, solve_core
from robustpca.cells.core import choose, divided
from robustpca.cells.extension import Extended, extend, extend_noisy
from robustpca.cells.fit import Factors
from robustpca.cells.linalg import middle, quantile, reciprocal, singular_form
from robustpca.cells.rank import MARGIN, identifiable_rank, modest_rank, residual_structure
from robustpca.cells.regression import Style

# The side of the largest core that is tried unasked: room for rank 160.
_LARGEST_CORE = 1024
# A sample of rows has at least this many cells, and twice the core's rows.
_SAMPLE_CELLS = 2**17
_MOST_CORES = 4


def _none() -> Indices:
    return np.empty(0, np.intp)


@dataclass(frozen=True)
class Plan:
    """How to draw the next core."""

    rank: int | None
    noise: float | None
    size: int
    at_least: int = 0
    rows: Indices = field(default_factory=_none)  # lines that it must include
    columns: Indices = field(default_factory=_none)


@dataclass(frozen=True)
class Learnt:
    extended: Extended
    plan: Plan
    rows: Indices  # the sample


def learn(blocks: Blocks, plan: Plan, rng: Generator) -> Learnt:
    """Solve a core, extend it to the columns, and look again if the residuals hold structure."""
    height, width = blocks.shape
    rows, best = _none(), None
    for turn in range(_MOST_CORES):
        wanted = max(2 * plan.size, _SAMPLE_CELLS // width)
        if len(rows) < min(wanted, height):
            rows = choose(height, wanted, plan.rows, rng)
            sample = blocks.sample(rows)
        last = turn == _MOST_CORES - 1
        found = _solve_sample(sample, np.searchsorted(rows, plan.rows), plan, last, rng)
        if isinstance(found, Plan):
            plan = found
            continue
        if best and not found.beats(best.extended):
            break
        best = Learnt(found, plan, rows)
        again = None if last else _second_look(sample, found, plan, rng)
        if again is None:
            break
        plan = again
    assert best is not None
    return best


def has_structure(X: Floats, factors: Factors, style: Style, rng: Generator) -> int:
    """How many more components the residuals of `factors` show in a block of X."""
    residuals = X - factors.scores @ factors.basis.T
    units = quantile(np.abs(X), 0.5, 0)
    columns = units > 0
    rows = ~np.isnan(residuals[:, columns]).all(axis=1)
    room = identifiable_rank((rows.sum(), columns.sum())) - factors.rank
    if room < 1:
        return 0
    scaled = divided(X[rows][:, columns], units[columns])
    basis = factors.basis[columns] / units[columns, None]
    fit = ClippedFit(scaled, Factors(factors.scores[rows], basis), Style(style.rounding))
    return residual_structure(fit, room, rng).rank


def _solve_sample(
    sample: Blocks, wanted_rows: Indices, plan: Plan, last: bool, rng: Generator
) -> Extended | Plan:
    """The sample's model, or the plan for a larger core if this one will not do."""
    height, width = sample.shape
    # A core that is short one way is cheap, and needs to be longer the other way.
    stretch = min(max(plan.size // min(height, width), 1), 4)
    rows = choose(height, plan.size * stretch, wanted_rows, rng)
    columns = choose(width, plan.size * stretch, plan.columns, rng)
    partial = len(rows) < height or len(columns) < width
    can_grow = partial and not last and plan.size < _LARGEST_CORE
    wish = Wish(plan.rank, plan.rank or plan.at_least, can_grow)
    core = solve_core(sample.take(rows, columns), wish, rng)
    if core.needs_more and can_grow:
        return replace(plan, size=_larger(plan.size), at_least=core.factors.rank)
    core = replace(core, rows=rows[core.rows], columns=columns[core.columns])
    if not plan.noise:
        return extend(sample, core, keep_rank=plan.rank is not None)
    factors = _above(core.factors, plan.noise) if plan.rank is None else core.factors
    core = replace(core, factors=factors, column_noise=np.full(len(core.columns), plan.noise))
    return extend_noisy(sample, core, plan.noise)


def _second_look(sample: Blocks, found: Extended, plan: Plan, rng: Generator) -> Plan | None:
    """A plan that takes in the worst fitted columns, if they or the others hold more structure."""
    model = found.model
    height, width = sample.shape
    if model.rank == plan.rank or (plan.noise and model.pinned.all()):
        return None
    if model.exact:
        suspects = rng.permutation(np.flatnonzero(model.seen & ~model.pinned))[: plan.size]
        if len(suspects) < 2:
            return None
    elif model.rank >= modest_rank(sample.shape):
        return None
    else:
        noise = model.column_noise
        relative = noise * reciprocal(np.hypot(model.sizes, noise))
        most = plan.size // 2
        suspects = np.union1d(_far_above(noise, most), _far_above(relative, most))
    columns = choose(width, plan.size * (1 if model.exact else 4), suspects, rng)
    rows = choose(height, 8 * plan.size, _none(), rng)
    factors = Factors(found.scores[rows], model.basis[columns])
    more = has_structure(sample.take(rows, columns), factors, model.style, rng)
    # Where each look finds several more components, the spectrum is fading, not incomplete.
    if not more or (more > 2 and len(plan.columns) and not model.exact):
        return None
    # Structure that no new suspect explains is too weak for a core of this size.
    too_small = not model.exact and (not len(suspects) or len(plan.columns) > 0)
    return replace(
        plan,
        size=_larger(plan.size) if too_small else plan.size,
        at_least=model.rank + more,
        columns=np.union1d(plan.columns, suspects),
    )


def _far_above(values: Floats, most: int) -> Indices:
    top = np.argsort(-values)[:most]
    return top[values[top] > 1.5 * middle(values)]


def _larger(size: int) -> int:
    """Some ten times the cells."""
    return max(min(size * 13 // 4, _LARGEST_CORE), size)


def _above(factors: Factors, noise: float) -> Factors:
    """The components that stand clear of a given noise."""
    left, values, right = singular_form(factors)
    count = np.count_nonzero(values > MARGIN * noise * (np.sqrt(len(left)) + np.sqrt(len(right))))
    return Factors(left[:, :count], right[:, :count] * values[:count])
