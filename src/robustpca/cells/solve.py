"""From a matrix to its parts: exactly if the data allows it, and else by the factor model."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from robustpca.base.blocks import Blocks
from robustpca.base.types import Indices
from robustpca.cells.exact import learn_exact, shares_a_subspace
from robustpca.cells.models import ConsensusModel, Model
from robustpca.cells.noisy import learn_noisy, polished
from robustpca.cells.passes import Output, Tally, nowhere, split_rows
from robustpca.cells.sample import Sample


class Solution(NamedTuple):
    model: Model
    tally: Tally


def solve(
    blocks: Blocks, rank: int | None, noise: float | None, rng: Generator, output: Output = nowhere
) -> Solution:
    """Learn from a sample of rows, then split them all.

    Only that pass can show that the sample missed a rare kind of row. Then those rows join it, and
    the split is made again.
    """
    sample = Sample(blocks, rng)
    model = learn(sample, rank, noise)
    tally = split_rows(blocks, model, output, sample.starved(model))
    missed: Indices = tally.first_revealing
    loose = tally.first_outlying
    if (
        isinstance(model, ConsensusModel)
        and len(loose) >= 4
        and model.basis.shape[1] != rank
        and shares_a_subspace(blocks.take(loose, model.regression.samples[0]), model, rng)
    ):
        missed = np.union1d(missed, loose)
    if len(missed):
        again = learn(Sample(blocks, rng, missed), rank, noise)
        if again.exact == model.exact:
            return Solution(again, split_rows(blocks, again, output))
    return Solution(model, tally)


def learn(sample: Sample, rank: int | None, noise: float | None) -> Model:
    exact = None if noise else learn_exact(sample, rank)
    return exact or polished(learn_noisy(sample, rank, noise), sample, rank, noise)
