"""The consensus solver, from a matrix to its parts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from robustpca.base.blocks import ArrayBlocks, Blocks
from robustpca.base.threads import limit_threads
from robustpca.base.types import Flags, Floats, Indices
from robustpca.cells.fit import Factors, Verdict
from robustpca.cells.model import Model, Parts
from robustpca.cells.passes import SAFE_SHARE, Output, Tally, check, polish
from robustpca.cells.regression import regress, sample_size
from robustpca.cells.sampling import Learnt, Plan, has_structure, learn
from robustpca.cells.verdict import judge

# Each is a pass over the whole matrix.
_MOST_POLISHES = 7


class Solution(NamedTuple):
    model: Model
    tally: Tally


def solve_blocks(
    blocks: Blocks, rank: int | None, noise: float | None, rng: Generator, output: Output | None
) -> Solution:
    """Learn from a sample, check every row, and learn once more if the sample missed something."""
    learnt = learn(blocks, Plan(rank, noise, sample_size(rank or 0)), rng)
    solution = _finish(blocks, learnt, output)
    wanted = _missed_rows(learnt, solution, rng)
    if not len(wanted):
        return solution
    again = learn(blocks, replace(learnt.plan, rows=wanted), rng)
    return _finish(blocks, again, output) if again.extended.beats(learnt.extended) else solution


def estimate_rank_and_noise(
    blocks: Blocks, rank: int | None, noise: float | None, rng: Generator
) -> tuple[int, float]:
    """Whichever of the two is not given, from a sample."""
    model = learn(blocks, Plan(rank, noise, sample_size(rank or 0)), rng).extended.model
    return model.rank if rank is None else rank, model.noise


def _finish(blocks: Blocks, learnt: Learnt, output: Output | None) -> Solution:
    model = learnt.extended.model
    partial = len(learnt.rows) < blocks.shape[0]
    if partial and model.rank and not model.exact:
        model, clean_share = polish(blocks, model)
        # With most cells missing, a step covers only a part of the way.
        steps = int(2 * SAFE_SHARE / max(clean_share, 0.01)) - 1
        for _ in range(min(steps, _MOST_POLISHES) - 1):
            model = polish(blocks, model)[0]
    starved = np.flatnonzero(learnt.extended.starved) if partial else None
    return Solution(model, check(blocks, model, output, starved))


def _missed_rows(learnt: Learnt, solution: Solution, rng: Generator) -> Indices:
    """Rows that share a structure that the model lacks, or hold a column's few values."""
    model, tally = solution.model, solution.tally
    wanted = tally.first_revealing
    if tally.loose >= 4 and model.rank != learnt.plan.rank:
        basis = model.basis[model.regression.samples[0]]
        factors = Factors(regress(tally.first_loose_cells, basis).coefficients, basis)
        if has_structure(tally.first_loose_cells, factors, model.style, rng):
            wanted = np.union1d(wanted, tally.first_loose)
    return wanted


@dataclass(frozen=True)
class Split:
    factors: Factors
    noise: float
    verdict: Verdict
    low_rank: Floats
    sparse: Floats
    outliers: Flags


def solve(X: Floats, rank: int | None = None, noise: float | None = None, seed: int = 0) -> Split:
    """Split an array in memory. NaN is a missing cell."""
    blocks = ArrayBlocks(X)
    parts = Parts.empty(blocks.shape, blocks.dtype)
    scores: dict[int, Floats] = {}

    @contextmanager
    def output(_: Model, rows: slice, found: Floats) -> Iterator[Parts]:
        scores[rows.start] = found
        yield parts.rows(rows)

    with limit_threads():
        solution = solve_blocks(blocks, rank, noise, np.random.default_rng(seed), output)
    model = solution.model
    factors = Factors(np.concatenate([scores[start] for start in sorted(scores)]), model.basis)
    verdict = judge(model, solution.tally).verdict
    return Split(factors, model.noise, verdict, parts.low_rank, parts.sparse, parts.outliers)
