import numpy as np
import pytest

from benchmarks.cases import scattered
from robustpca.cells.paper import pcp


def low_rank(X):
    found = pcp.pursue(X)
    assert found.failure is None
    return found.factors.scores @ found.factors.basis.T


def distance(estimate, truth):
    return np.linalg.norm(estimate - truth) / np.linalg.norm(truth)


@pytest.mark.parametrize(
    "case",
    [
        {},
        {"mu": 19.5},
        {"fraction": 0.4},
        {"noise": 0.01},
        {"n": 200, "d": 30},
        {"n": 30, "d": 200},
    ],
    ids=str,
)
def test_it_agrees_with_pyrpca_where_it_recovers_and_where_it_fails(case):
    pyrpca = pytest.importorskip("pyrpca")
    X, _ = scattered(0, **case)
    reference, _ = pyrpca.rpca_pcp_ialm(X, max(X.shape) ** -0.5, verbose=False)
    assert distance(low_rank(X), reference) < 1e-5


@pytest.mark.parametrize("scale", [1e-150, 1, 1e150])
def test_it_finds_the_rank_at_any_scale(scale):
    X, truth = scattered(0)
    X *= scale
    X.flags.writeable = False
    assert pcp.pursue(X).factors.rank == 5
    assert distance(low_rank(X) / scale, truth) < 1e-6


def test_missing_cells_are_filled():
    X, truth = scattered(0)
    X[np.random.default_rng(1).random(X.shape) < 0.2] = np.nan
    assert distance(low_rank(X.astype(np.float32)), truth) < 1e-5


def test_zeros_have_rank_zero():
    assert pcp.pursue(np.zeros((4, 5))).factors.rank == 0


def test_stopping_early_is_reported(monkeypatch):
    monkeypatch.setattr(pcp, "MAX_STEPS", 3)
    assert "did not converge" in pcp.pursue(scattered(0)[0]).failure
