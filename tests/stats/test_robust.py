import numpy as np
import pytest

from robustpca.stats.robust import median, quantile, rounding_step, spread

pytestmark = pytest.mark.parametrize("seed", range(4))


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_medians_and_quantiles_skip_missing_cells(seed, axis):
    rng = np.random.default_rng(seed)
    X = np.where(rng.random((40, 31)) < 0.2, np.nan, rng.normal(size=(40, 31)))
    np.testing.assert_allclose(median(X, axis), np.nanmedian(X, axis))
    np.testing.assert_array_equal(quantile(X, 1, axis), np.nanmax(X, axis))
    assert np.isnan(median(X * np.nan, axis)).all() and np.isnan(median(X[:0]))


def test_the_spread_is_the_deviation_whatever_a_few_errors_are(seed):
    X = np.random.default_rng(seed).normal(5, [1, 30], (20000, 2))
    X[:100] = 1e300
    np.testing.assert_allclose(spread(X, 0), [1, 30], rtol=0.04)


@pytest.mark.parametrize(("step", "deviation"), [(1, 0.6), (0.5, 2), (0.01, 1), (0.37, 40)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_rounding_step_is_found_among_errors_and_gaps(seed, step, deviation, dtype):
    rng = np.random.default_rng(seed)
    X = (rng.normal(0, deviation, (400, 3)) / step).round() * step + 20.1
    X[:20] += rng.normal(0, 3 * deviation, (20, 3))
    X[20:40], X[40:60] = X.mean(axis=0), np.nan
    np.testing.assert_allclose(
        rounding_step((X * [1, -1, 7]).astype(dtype)), step * np.r_[1, 1, 7], 0.01
    )


@pytest.mark.parametrize("rows", [2, 8, 50, 3000])
def test_continuous_and_constant_columns_have_no_step(seed, rows):
    rng = np.random.default_rng(seed)
    amounts = rng.lognormal(size=rows) * (rng.random(rows) < 0.4)
    assert not rounding_step(np.c_[rng.normal(size=rows), amounts, np.full(rows, 7)]).any()
