"""From a matrix to its parts: exactly if the data allows it, and else by the factor model."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from robustpca.base.blocks import Blocks
from robustpca.cells.exact.learn import learn_exact, shares_a_subspace
from robustpca.cells.models import ConsensusModel, Model
from robustpca.cells.noisy.learn import learn_noisy
from robustpca.cells.passes import Output, SplitTally, nowhere, split_rows
from robustpca.cells.sample import Sample
from robustpca.cells.tuning import EXACT_ROWS, NOISY_ROWS
from robustpca.stats.columns import describe


class Solution(NamedTuple):
    model: Model
    tally: SplitTally


def solve(
    blocks: Blocks, rank: int | None, noise: float | None, rng: Generator, output: Output = nowhere
) -> Solution:
    """Learn from a sample of rows, then split them all.

    Only that pass can show that the sample missed a rare kind of row. Then those rows join it, and
    the split is made again. So it is, with noise, if an exact fit leaves many rows loose.
    """
    sample = Sample(blocks, rng)
    model = learn(sample, rank, noise)
    tally = split_rows(blocks, model, output, sample.starved(model))
    loose, missed = tally.first_outlying, tally.first_revealing
    if isinstance(model, ConsensusModel) and len(loose) >= 4 and model.basis.shape[1] != rank:
        cells = blocks.take(loose, model.regression.samples[0])
        missed = np.union1d(missed, loose) if shares_a_subspace(cells, model, rng) else missed
    if len(missed):
        again = learn(Sample(blocks, rng, missed), rank, noise)
        if again.exact == model.exact:
            model, tally = again, split_rows(blocks, again, output)
    if model.exact and tally.outlying > (1 - EXACT_ROWS) * (tally.rows - tally.empty):
        model = learn_noisy(sample, rank, noise)
        tally = split_rows(blocks, model, output)
    return Solution(model, tally)


def learn(sample: Sample, rank: int | None, noise: float | None) -> Model:
    exact = None if noise else learn_exact(sample, rank)
    if exact and rank is None and not exact.basis.shape[1]:
        # Amounts that are mostly 0, as of rain, agree with a fit of zeros, and are no errors.
        X = sample.for_core(1).take(sample.choose_rows(NOISY_ROWS))
        exact = None if describe(X).side.mean() > 0.5 else exact
    return exact or learn_noisy(sample, rank, noise)
