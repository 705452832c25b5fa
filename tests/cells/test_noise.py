import numpy as np
import pytest

import robustpca as rp
from benchmarks.cases import error, night_sky_matrix, scattered, unusual

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def truncated_svd(X, rank):
    left, values, right = np.linalg.svd(X, full_matrices=False)
    return left[:, :rank] * values[:rank] @ right[:rank]


def assert_near_the_best(clean, truth, noise, rank, units=1.0):
    """As good as an SVD of the same matrix without its gross errors."""
    jitter = np.random.default_rng(5).normal(scale=noise, size=truth.shape)
    parts = rp.decompose((clean + jitter) * units)
    assert (parts.verdict, parts.rank) == ("noisy", rank)
    assert np.median(parts.column_noise / units) == pytest.approx(noise, rel=0.1)
    best = error(truncated_svd(truth + jitter, rank), truth)
    assert error(parts.low_rank / units, truth) < 1.25 * best
    assert parts.outliers[clean == truth].mean() < 1e-3
    return parts


@pytest.mark.parametrize("mu", [1, 50])
@pytest.mark.parametrize("noise", [0.001, 0.03, 0.3])
def test_rank_and_noise_are_found(mu, noise):
    parts = assert_near_the_best(*scattered(0, 700, 500, 5, 0.1, mu), noise, 5)
    assert parts.noise == pytest.approx(noise, rel=0.05)


@pytest.mark.parametrize("kind", ["one sign", "flat blocks", "dark columns", "dark rows"])
def test_unusual_cases_are_as_good_with_noise(kind):
    assert_near_the_best(*unusual(kind, 0), 0.01, 4)


@pytest.mark.parametrize("units", [1e150, 1e-150, np.logspace(-3, 3, 200)])
def test_noise_follows_the_units(units):
    assert_near_the_best(*scattered(0, 300, 200, 4, 0.1), 0.01, 4, units)


@pytest.mark.parametrize(("height", "width", "seed"), [(30, 12000, 0), (24, 9000, 1)])
def test_dim_columns_of_a_short_matrix_keep_the_common_noise(height, width, seed):
    parts = assert_near_the_best(*scattered(seed, height, width, 3, 0.05), 0.01, 3)
    assert np.quantile(parts.column_noise, 0.01) > 0.008


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "case", [(200, 200, 15, 0.3), (100, 100, 15, 0.2), (120, 600, 12, 0.3), (300, 150, 20, 0.25)]
)
def test_dense_errors_do_not_pass_for_noise(case, seed):
    X, truth = scattered(seed, *case, noise=0.01)
    parts = rp.decompose(X)
    assert parts.rank == case[2] and parts.noise == pytest.approx(0.01, rel=0.2)
    assert np.quantile(np.abs(parts.low_rank - truth), 0.97) < 0.03


@pytest.mark.parametrize(("seed", "rank", "share"), [(210, 1, 0.05), (20, 2, 0.05), (110, 2, 0.05)])
def test_a_short_row_with_a_few_errors_is_not_given_up(seed, rank, share):
    X, truth = scattered(seed, 1000, 12, rank, share, noise=1e-5)
    assert np.abs(rp.decompose(X).low_rank - truth).max() < 1e-3


@pytest.mark.parametrize("seed", range(3))
def test_a_row_of_mostly_errors_is_fitted_to_its_clean_cells(seed):
    X, truth = scattered(seed, 200, 150, 3, 0.02, noise=0.01)
    X[:5, :80] += np.random.default_rng(seed).normal(0, 10, (5, 80))
    parts = rp.decompose(X)
    assert parts.outlying_rows[:5].all() and np.abs(parts.repaired - truth).max() < 0.1


def test_bright_stars_do_not_get_noise_of_their_own():
    assert_near_the_best(*night_sky_matrix(0, 50, 10, shape=(40, 60)), 0.1, 5)


@pytest.mark.parametrize("case", [(500, 500, 30, 0.05), (700, 900, 26, 0.1), (2600, 1200, 3, 0.1)])
def test_a_high_rank_that_ends_in_a_gap_and_long_rows_are_fitted_as_well(case):
    assert_near_the_best(*scattered(0, *case), 0.05, case[2])


@pytest.mark.parametrize("seed", range(2))
def test_a_spectrum_that_fades_into_the_noise_does_not_absorb_the_errors(seed):
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(200, 90)) * 0.9 ** np.arange(90) @ rng.normal(size=(90, 90))
    spikes = rng.random(truth.shape) < 0.03
    parts = rp.decompose(truth + rng.normal(scale=0.02, size=truth.shape) + 3 * spikes)
    assert parts.outliers[spikes].all() and parts.outliers[~spikes].mean() < 0.01
    assert error(parts.low_rank, truth) < 0.05


@pytest.mark.parametrize("shape", [(20, 15), (100, 100), (3000, 10), (600, 900)])
def test_pure_noise_has_rank_zero_and_is_unreliable(shape):
    with pytest.warns(rp.UnreliableWarning, match="no low-rank part stands clear of the noise"):
        parts = rp.decompose(np.random.default_rng(0).normal(size=shape))
    assert (parts.rank, parts.verdict) == (0, "unreliable")
    assert not parts.low_rank.any()


@pytest.mark.parametrize("mean", [0.3, 3])
def test_small_counts_are_noise_and_only_spikes_are_flagged(mean):
    rng = np.random.default_rng(0)
    truth = mean * np.outer(rng.uniform(0.5, 1.5, 400), rng.uniform(0.5, 1.5, 300))
    spikes = rng.random(truth.shape) < 0.03
    parts = rp.decompose(rng.poisson(truth) + 50 * spikes)
    assert (parts.rank, parts.verdict) == (1, "noisy")
    assert error(parts.low_rank, truth) < 0.25
    assert parts.outliers[spikes].all()
    assert parts.outliers[~spikes].mean() < 0.01


def test_a_given_noise_sets_the_cut():
    X, truth = scattered(0, 200, 200)
    parts = rp.decompose(X, noise=0.5)
    assert (parts.noise, parts.rank) == (0.5, 5)
    assert parts.outliers[np.abs(X - truth) > 2.5].all()
    assert not parts.outliers[np.abs(X - truth) < 1.5].any()


def test_a_given_noise_far_below_the_true_one_is_unreliable():
    with pytest.warns(rp.UnreliableWarning, match="too few cells"):
        assert rp.decompose(scattered(0, noise=0.1)[0], noise=0.001).verdict == "unreliable"


@pytest.mark.filterwarnings("ignore::robustpca.UnreliableWarning")
def test_odd_small_inputs_give_finite_parts():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        n, d = rng.choice([2, 3, 4, 6, 10, 25], 2)
        X = scattered(seed, n, d, 1, rng.choice([0, 0.3]), noise=rng.choice([0, 0.1]))[0]
        X = X.round() if seed % 3 == 0 else X
        X[rng.random(X.shape) < rng.choice([0, 0.6])] = rng.choice([0, np.nan])
        X[0, 0] = rng.choice([1, 1e37])
        parts = rp.decompose(X, rank=int(rng.integers(min(n, d, 12))) if seed % 4 == 0 else None)
        assert np.isfinite(parts.low_rank[~np.isnan(X)]).all()
        assert np.isfinite(parts.sparse).all()


@pytest.mark.parametrize("noise", [0, 0.01])
def test_the_largest_float_is_an_outlier_like_any_other(noise):
    X, truth = scattered(0, noise=noise)
    X[::7, ::9] = np.finfo(float).max
    parts = rp.decompose(X)
    assert error(parts.low_rank, truth) < 1e-9 + noise
    assert parts.outliers[::7, ::9].all()
