import numpy as np
import pytest

import robustpca as rp
from benchmarks.cases import KINDS, error, grid, night_sky_matrix, scattered, unusual

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def assert_exact(X, truth, rank):
    parts = rp.decompose(X)
    assert (parts.verdict, parts.rank, parts.noise) == ("exact", rank, 0)
    assert error(parts.low_rank, truth) < 1e-9
    return parts


def test_every_case_of_the_grid_is_recovered():
    for X, truth in grid(seeds=[11]):
        parts = assert_exact(X, truth, 5)
        np.testing.assert_array_equal(parts.outliers, truth != X)


@pytest.mark.parametrize(("stars", "objects"), [(10, 30), (1000, 100), (100, 200)])
def test_stars_crossed_by_objects_are_recovered(stars, objects):
    assert_exact(*night_sky_matrix(0, stars, objects), 5)


@pytest.mark.parametrize(
    ("n", "d", "rank"),
    [(700, 700, 1), (700, 700, 40), (20000, 20, 2), (30, 8000, 3), (20, 15, 3), (100, 100, 20)],
)
def test_any_shape_and_rank_is_recovered(n, d, rank):
    assert_exact(*scattered(0, n, d, rank, 0.05), rank)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(2))
def test_unusual_errors_units_and_factors_are_recovered(kind, seed):
    assert_exact(*unusual(kind, seed), 4)


@pytest.mark.parametrize(("side", "missing"), [(100, 0.3), (600, 0.75)])
def test_missing_cells_are_filled_in_and_not_flagged(side, missing):
    X, truth = scattered(0, side, side, fraction=0.1, missing=missing)
    parts = assert_exact(X, truth, 5)
    assert not parts.outliers[np.isnan(X)].any()
    assert not parts.sparse[np.isnan(X)].any()


def test_a_column_that_the_sample_of_rows_hardly_sees_is_filled_in():
    X, truth = scattered(0, 6000, 300, 3)
    X[25:, 7] = np.nan
    assert_exact(X, truth, 3)


@pytest.mark.parametrize(("side", "fraction"), [(100, 0.5), (100, 0.6), (300, 0.7)])
def test_a_clean_minority_is_enough(side, fraction):
    assert_exact(*scattered(0, side, side, fraction=fraction), 5)


@pytest.mark.filterwarnings("ignore::robustpca.UnreliableWarning")
@pytest.mark.parametrize(
    "case",
    [
        *(scattered(seed, fraction=0.75) for seed in range(3)),
        # Each component shows in so few columns that some rows cannot be told.
        *(unusual("sparse basis", seed, 1500, 24, 3) for seed in range(4)),
    ],
)
def test_a_wrong_result_is_never_called_exact(case):
    X, truth = case
    parts = rp.decompose(X)
    assert parts.verdict != "exact" or error(parts.low_rank, truth) < 1e-9


def test_a_line_of_junk_is_named_and_spoils_nothing_else():
    X, truth = scattered(0, 200, 150)
    X[7], X[:, 3] = np.random.default_rng(1).normal(size=150), np.arange(200) ** 0.5
    with pytest.warns(rp.UnreliableWarning, match="row 7 and column 3; the rest is exact"):
        parts = rp.decompose(X)
    rest = np.ix_(np.arange(200) != 7, np.arange(150) != 3)
    assert error(parts.low_rank[rest], truth[rest]) < 1e-9


def test_float32_stays_float32_and_is_exact_to_its_own_rounding():
    X, truth = scattered(0, 300, 200, fraction=0.1)
    for data in (X.astype(np.float32), X.astype(np.float32).astype(np.float64)):
        parts = rp.decompose(data)
        assert parts.low_rank.dtype == parts.sparse.dtype == data.dtype
        assert parts.verdict == "exact"
        assert error(parts.low_rank, truth) < 1e-6
        assert not parts.outliers[truth == X].any()


def test_a_given_rank_above_the_true_one_does_not_absorb_errors():
    X, truth = scattered(0, 200, 200)
    parts = rp.decompose(X, rank=8)
    assert (parts.rank, parts.verdict) == (8, "exact")
    assert error(parts.low_rank, truth) < 1e-9


def test_a_given_rank_is_not_spent_on_a_block_of_errors():
    X, truth = unusual("flat blocks", 0)
    assert error(rp.decompose(X, rank=4).low_rank, truth) < 1e-9


def test_a_given_rank_keeps_a_component_that_few_rows_and_columns_have():
    rng = np.random.default_rng(1)
    amounts, spectra = rng.uniform(1, 5, (200, 2)), rng.random((2, 100))
    amounts[60:, 1] = spectra[1, 30:] = 0
    parts = rp.decompose(amounts @ spectra, rank=2)
    assert error(parts.low_rank, amounts @ spectra) < 1e-9


def test_a_wide_flat_block_is_errors_at_a_higher_rank_too():
    for seed in range(4):
        assert_exact(*unusual("flat blocks", seed, 500, 500, 10), 10)


def test_no_component_of_a_sparse_basis_is_dropped():
    for seed in range(8):
        assert_exact(*unusual("sparse basis", seed, 400, 400, 5), 5)


@pytest.mark.parametrize(("seed", "rank", "share"), [(0, 50, 0.25), (1, 45, 0.3)])
def test_a_rank_that_the_first_core_cannot_show_is_found(seed, rank, share):
    X, truth = scattered(seed, 450, 450, rank, share)
    assert error(rp.decompose(X).low_rank, truth) < 1e-6
