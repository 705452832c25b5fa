import numpy as np
import pytest

from robustpca.datasets import dark_field, night_sky


@pytest.mark.parametrize(("make", "rank"), [(dark_field, 4), (night_sky, 5)])
def test_a_scene_is_its_low_rank_background_outside_the_mask(make, rank):
    frames, background, mask = make(3, count=30, shape=(60, 80), noise=0)
    assert np.array_equal(frames != background, mask)
    assert 0.01 < mask.mean() < 0.3
    assert np.linalg.matrix_rank(background.reshape(30, -1)) == rank


@pytest.mark.parametrize("make", [dark_field, night_sky])
def test_the_seed_fixes_the_scene(make):
    first, again, other = (make(seed, count=5, shape=(40, 40)).frames for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
