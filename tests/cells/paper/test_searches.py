"""What the paper's two algorithms both promise."""

import numpy as np
import pytest

from benchmarks.cases import scattered
from robustpca.cells.paper import search
from robustpca.cells.paper.blocks import search_blocks
from robustpca.cells.paper.exact import search_exact


def exact(X, rank, seed=0):
    return search_exact(X, rank, np.random.default_rng(seed))


def blocks(X, rank, seed=0):
    return search_blocks(X, rank, 0.0, np.random.default_rng(seed))


@pytest.fixture(params=[exact, blocks])
def method(request):
    return request.param


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(search, "RESERVE", search.RESERVE / 50)


def low_rank(found):
    return found.factors.scores @ found.factors.basis.T


def assert_recovers(found, truth, tolerance=1e-9):
    assert found.failure is None
    np.testing.assert_allclose(low_rank(found), truth, rtol=0, atol=tolerance * abs(truth).max())


@pytest.mark.parametrize("scale", [1e-150, 1, 1e150])
@pytest.mark.parametrize("error", [500, 1e12, 1e100])
def test_one_bad_cell_is_mended_at_any_scale(method, scale, error):
    truth = np.outer(np.arange(11.0, 31), np.arange(11, 26))
    X = truth.copy()
    X[2, 3] += error
    assert_recovers(method(X * scale, 1), truth * scale)


CHANGES = {
    "units": lambda M: M * np.logspace(-6, 6, M.shape[1]),
    "bright samples": lambda M: M * np.logspace(-3, 3, len(M))[:, None],
    "repeated samples": lambda M: np.repeat(M, 2, axis=0),
    "reversed": lambda M: M[::-1, ::-1],
    "transposed": lambda M: M.T,
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_rearranged_and_rescaled_data_is_recovered_alike(method, change):
    X, truth = scattered(1)
    assert_recovers(method(change(X), 5), change(truth))


@pytest.mark.parametrize("dark", [np.s_[:, 20:], np.s_[:30]], ids=["features", "samples"])
def test_zeros_do_not_vouch_for_a_bad_block(method, dark):
    X, truth = scattered(2)
    X[dark] -= truth[dark]
    truth[dark] = 0
    assert_recovers(method(X, 5), truth)


def test_equal_errors_on_a_still_background_are_outvoted(method):
    rng = np.random.default_rng(0)
    truth = np.tile(rng.integers(10, 99, 60), (80, 1)).astype(float)
    assert_recovers(method(np.where(rng.random(truth.shape) < 0.2, 255, truth), 1), truth)


def test_float32_is_recovered_to_its_own_precision(method):
    X, truth = scattered(3, d=2000, mu=50)
    assert_recovers(method(X.astype(np.float32), 5), truth, 1e-5)


def test_gaps_are_filled_and_empty_lines_are_no_failure(method, small_budget):
    X, truth = scattered(4, rank=3)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    X[3], X[:, 4] = np.nan, np.nan
    truth[3], truth[:, 4] = 0, 0
    assert_recovers(method(X, 3), truth)


def test_the_input_is_only_read_and_the_seed_fixes_the_result(method):
    X, _ = scattered(5)
    X.flags.writeable = False
    first, second = method(X, 5), method(X, 5)
    assert first.draws == second.draws != method(X, 5, seed=1).draws
    np.testing.assert_array_equal(low_rank(first), low_rank(second))


def test_a_clean_matrix_takes_about_one_draw_a_line(method):
    X, _ = scattered(0, n=300, d=300, rank=2, fraction=0)
    assert 300 + 300 - 2 <= method(X, 2).draws < 650


def test_a_wide_matrix_needs_no_square_one(method):
    X, truth = scattered(0, n=30, d=100_000, rank=1, fraction=0.02)
    assert_recovers(method(X, 1), truth)


@pytest.mark.parametrize(
    ("case", "rank"), [({"rank": 20, "fraction": 0.2}, 20), ({"rank": 3}, 2), ({"noise": 0.1}, 5)]
)
def test_a_hopeless_search_stops_and_says_what_to_use(method, small_budget, case, rank):
    found = method(scattered(0, **case)[0], rank)
    assert "budget" in found.failure
    assert "consensus" in found.failure
    assert f"{found.draws:,} draws" in found.failure
    assert np.isfinite(low_rank(found)).all()


def test_a_ruined_feature_is_reported_and_spoils_no_other(method, small_budget):
    X, truth = scattered(0, rank=2)
    X[:, 0] = np.random.default_rng(9).normal(size=len(X))
    found = method(X, 2)
    assert "1 of 100 columns:" in found.failure
    np.testing.assert_allclose(low_rank(found)[:, 1:], truth[:, 1:], atol=1e-9)


@pytest.mark.parametrize(("X", "rank"), [(np.ones((4, 5)), 0), (np.zeros((4, 5)), 2)])
def test_rank_zero_needs_no_search(method, X, rank):
    found = method(X, rank)
    assert (found.factors.rank, found.draws, found.failure) == (0, 0, None)
