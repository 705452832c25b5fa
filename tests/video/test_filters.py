import numpy as np
import pytest
from scipy import ndimage

from robustpca.video.filters import blur, close, fill_holes, holding


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (7, 2), (30, 41)])
def test_blur_is_the_binomial_filter(shape):
    pictures = np.random.default_rng(0).random((2, *shape))
    expected = pictures
    for axis in (1, 2):
        expected = ndimage.correlate1d(expected, np.r_[1, 4, 6, 4, 1] / 16, axis, mode="nearest")
    np.testing.assert_allclose(blur(pictures), expected, atol=1e-6)


@pytest.mark.parametrize("density", [0.2, 0.5, 0.6, 0.9])
def test_regions_and_holes_match_scipy(density):
    rng = np.random.default_rng(1)
    masks, seeds = rng.random((6, 31, 40)) < density, rng.random((6, 31, 40)) < 0.01
    kept, filled = holding(masks, seeds), fill_holes(masks, 1.0)
    for index, mask in enumerate(masks):
        expected = ndimage.binary_propagation(seeds[index] & mask, mask=mask)
        assert np.array_equal(kept[index], expected)
        assert np.array_equal(filled[index], ndimage.binary_fill_holes(mask))


def test_only_small_holes_are_filled():
    mask = np.ones((20, 20), bool)
    mask[2:4, 2:4] = mask[8:18, 8:18] = False
    assert (~fill_holes(mask, 0.1)).sum() == 100


def test_closing_bridges_a_narrow_gap_and_adds_nothing_outside():
    whole = np.zeros((30, 30), bool)
    whole[8:22, 8:22] = True
    cut = whole.copy()
    cut[10:20, 14:17] = False
    assert np.array_equal(close(cut, 2), whole)
