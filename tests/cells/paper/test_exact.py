import numpy as np
import pytest

from benchmarks.cases import scattered
from robustpca.cells.paper.exact import search_exact


def error(X, truth, rank):
    factors = search_exact(X, rank, np.random.default_rng(0)).factors
    return np.linalg.norm(factors.scores @ factors.basis.T - truth) / np.linalg.norm(truth)


@pytest.mark.parametrize("mu", [1, 19.5])
def test_recovery_is_exact_whatever_the_coherence(mu):
    assert max(error(*scattered(seed, mu=mu), 5) for seed in range(20)) < 1e-12


@pytest.mark.parametrize("fraction", [0, 0.05])
def test_too_high_a_rank_is_lowered(fraction):
    X, truth = scattered(0, rank=3, fraction=fraction)
    assert search_exact(X, 5, np.random.default_rng(0)).factors.rank == 3
    assert error(X, truth, 5) < 1e-12


def test_draws_follow_the_chance_of_a_clean_block():
    X, _ = scattered(0, n=1000, d=1000, rank=3, fraction=0.1)
    expected = 997 / 0.9**16 + 1000 / 0.9**4
    assert search_exact(X, 3, np.random.default_rng(0)).draws == pytest.approx(expected, rel=0.25)
