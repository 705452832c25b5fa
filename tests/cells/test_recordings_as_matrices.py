"""A recording with noise, as frames × pixels or as pixels × frames."""

import numpy as np
import pytest

import robustpca as rp
from robustpca.datasets import dark_field, night_sky


def split(scene, transposed, rank=None):
    X, truth = (one.reshape(len(one), -1) for one in (scene.frames, scene.background))
    parts = rp.decompose(X.T if transposed else X, rank=rank)
    low_rank = parts.low_rank.T if transposed else parts.low_rank
    return parts.rank, np.linalg.norm(low_rank - truth) / np.linalg.norm(truth)


@pytest.mark.parametrize(("seed", "count", "shape"), [(0, 120, (144, 192)), (2, 100, (90, 120))])
@pytest.mark.parametrize("given", [None, 4])
def test_slow_swimmers_get_no_components(seed, count, shape, given):
    rank, error = split(dark_field(seed, count=count, shape=shape), False, given)
    assert rank == 4 and error < 0.05


@pytest.mark.parametrize(("seed", "stars"), [(0, 100), (1, 20)])
@pytest.mark.parametrize("transposed", [False, True])
def test_bright_stars_are_no_outlying_rows(seed, stars, transposed):
    rank, error = split(night_sky(seed, n_stars=stars, noise=0.1), transposed)
    assert rank == 5 and error < 0.01
