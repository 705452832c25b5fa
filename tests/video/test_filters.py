import cv2
import numpy as np
import pytest
from scipy import ndimage

from robustpca.video.filters import close, holding, own_threads, shrink, window
from robustpca.video.kernels import NO_DEVIATION, pool, sort_columns


@pytest.mark.parametrize("density", [0.2, 0.4, 0.6, 0.9])
def test_seeded_regions_and_holes_match_scipy(density):
    rng = np.random.default_rng(1)
    for mask, seeds in zip(
        rng.random((6, 31, 40)) < density, rng.random((6, 31, 40)) < 0.01, strict=True
    ):
        expected = ndimage.binary_propagation(seeds & mask, np.ones((3, 3)), mask)
        assert np.array_equal(holding(mask, seeds & mask), expected)
        assert np.array_equal(close(mask, 0, np.inf), ndimage.binary_fill_holes(mask))


def test_only_small_holes_are_filled():
    mask = np.ones((20, 20), bool)
    mask[2:4, 2:4] = mask[8:18, 8:18] = False
    assert (~close(mask, 0, 40)).sum() == 100


def test_closing_bridges_a_narrow_gap_and_adds_nothing_outside():
    whole = np.zeros((30, 30), bool)
    whole[8:22, 8:22] = True
    cut = whole.copy()
    cut[:, 14:17] = False
    assert np.array_equal(close(cut, 2, 0), whole)


@pytest.mark.parametrize("corner", [(0, 0), (3, -2), (2.25, 4.7), (-1.6, 0), (40, 0)])
def test_a_window_follows_a_ramp_and_is_missing_beyond_it(corner):
    rows, columns = np.indices((12, 15)) + np.reshape(corner, (2, 1, 1))
    seen = window(
        np.add.outer(3.0 * np.arange(20), np.arange(16)), np.array(corner, float), (12, 15)
    )
    assert np.array_equal(np.isnan(seen), (np.abs(rows - 9.5) > 10) | (np.abs(columns - 7.5) > 8))
    inner = (np.abs(rows - 9.5) < 8.5) & (np.abs(columns - 7.5) < 6.5)
    np.testing.assert_allclose(seen[inner], (3 * rows + columns)[inner])


def test_shrinking_skips_missing_pixels():
    picture = np.arange(24.0).reshape(4, 6, 1)
    picture[0, 0] = picture[2:, 4:] = np.nan
    np.testing.assert_allclose(
        shrink(picture, 2)[..., 0], [[14 / 3, 5.5, 7.5], [15.5, 17.5, np.nan]]
    )


def test_opencv_has_one_thread_meanwhile_and_its_own_number_afterwards():
    before = cv2.getNumThreads()
    with own_threads():
        with own_threads():
            pass
        assert cv2.getNumThreads() == 1
    assert cv2.getNumThreads() == before


@pytest.mark.parametrize("count", [1, 2, 3, 17, 32, 43, 64])
def test_the_sorting_network_sorts(count):
    values = np.random.default_rng(count).random((count, 300), np.float32)
    values[values > 0.8] = np.inf
    expected = np.sort(values, axis=0)
    sort_columns(values)
    assert np.array_equal(values, expected)


@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (1, 9), (9, 1), (3, 3), (20, 70)])
def test_pooled_evidence_matches_scipy(shape):
    evidence = np.random.default_rng(0).integers(0, 256, (3, *shape), np.uint8)
    evidence[2] = evidence[2] > 245
    weights = np.outer(*[[1, 4, 6, 4, 1]] * 2)
    full, capped, faint = (
        ndimage.correlate(plane.astype(int), weights, mode="mirror")
        for plane in (evidence[0], evidence[0].clip(max=99), evidence[1])
    )
    limits = np.array([99, 21_000, 33_000, 5000, 8000], np.uint16)
    masks, seeds = np.empty((2, *shape), bool)
    pool(evidence, 0, limits, np.empty((3, shape[1] + 4), np.uint16), masks, seeds)
    size, spikes = np.abs(faint - 256 * NO_DEVIATION), evidence[2] > 0
    assert np.array_equal(masks, (capped > 21_000) | (size > 5000) | spikes)
    assert np.array_equal(seeds, masks & ((full > 33_000) | (size > 8000) | spikes))
