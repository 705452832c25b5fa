import numpy as np
import pytest

from benchmarks.cases import scattered
from robustpca.base.errors import InputError
from robustpca.cells.paper.blocks import search_blocks
from robustpca.cells.paper.blocks_kernels import _singular_value
from robustpca.datasets import dark_field


def error(seed, noise, block_size=None, mu=1):
    X, truth = scattered(seed, rank=2, noise=noise, mu=mu)
    found = search_blocks(X, 2, noise, np.random.default_rng(seed), block_size)
    assert found.failure is None
    factors = found.factors
    return np.linalg.norm(factors.scores @ factors.basis.T - truth) / np.linalg.norm(truth)


@pytest.mark.parametrize("mu", [1, 19.5])
@pytest.mark.parametrize("noise", [1e-8, 1e-4])
def test_the_error_is_a_few_times_the_noise(noise, mu):
    assert max(error(seed, noise, mu=mu) for seed in range(20)) < 10 * noise


def test_larger_blocks_average_more_noise_away():
    assert error(0, 1e-4, 7) < error(0, 1e-4, 4) < error(0, 1e-4, 3)


@pytest.mark.parametrize("block_size", [2, 101, 4.5, "4"])
def test_an_impossible_block_size_is_refused(block_size):
    with pytest.raises(InputError, match="from 3 to 100"):
        error(0, 1e-4, block_size)


def test_a_fit_that_the_noise_spoils_is_reported():
    frames = dark_field(shape=(72, 96), noise=0.5).frames
    found = search_blocks(frames.reshape(len(frames), -1), 4, 0.5, np.random.default_rng(0))
    assert "misses the data" in found.failure


def test_the_compiled_svd_matches_lapack():
    block = np.random.default_rng(0).normal(size=(6, 6))
    left, values, _ = np.linalg.svd(block)
    vectors = np.empty((6, 6))
    assert _singular_value(block, vectors, 2) == pytest.approx(values[2])
    np.testing.assert_allclose(abs(vectors @ left), np.eye(6), atol=1e-12)
