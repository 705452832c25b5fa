"""The description of a column, and idle rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from robustpca.stats.columns import describe
from robustpca.stats.idle import idle_rows

pytestmark = pytest.mark.parametrize("seed", range(4))


@pytest.mark.parametrize("rows", [7, 100, 1001])
def test_the_centre_and_the_spread_are_the_median_and_the_mad(seed, rows):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=rows), rng.poisson(3, rows), rng.lognormal(size=rows)]
    X[1:3, 0] = np.nan
    columns = describe(X)
    assert_allclose(columns.center, np.nanmedian(X, axis=0))
    assert_allclose(
        columns.spread, stats.median_abs_deviation(X, scale="normal", nan_policy="omit")
    )


@pytest.mark.parametrize("unit", [1, -1e-3])
def test_a_lognormal_column_is_about_normal_on_its_log_scale(seed, unit):
    rng = np.random.default_rng(seed)
    X = 50 + unit * np.c_[rng.lognormal(size=4000), rng.normal(size=4000)]
    columns = describe(X)
    assert columns.skew[0] > 20 and columns.skew[1] < 4
    bent = columns.log_scale.apply(X)
    assert abs(stats.skew(bent[:, 0])) < 0.5
    assert_allclose(columns.log_scale.undo(bent), X)


def test_zeros_end_a_column_of_amounts_but_are_a_code_among_heights(seed):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.gamma(1, 5, 900), rng.normal(170, 9, 900), rng.normal(size=(900, 3))]
    X[:270, :2] = 0
    columns = describe(X)
    assert_array_equal(columns.mass[:2], 0)
    assert_array_equal(columns.side, [1, 0, 0, 0, 0])
    assert columns.low[1] > 0


def test_a_tail_reaches_its_largest_value_but_no_gross_error(seed):
    X = np.random.default_rng(seed).lognormal(0, 0.8, (1000, 1))
    largest, X[:3] = X.max(), 20 * X.max()
    assert largest < describe(X).high[0] < X.max()


@pytest.mark.parametrize(
    ("usual", "others", "ordinary"),
    [(0, [1], True), (1, [2], True), (0, [5.76] * 19 + [12.5], True), (7, [-999], False)],
)
def test_rare_values_are_categories_and_fees_or_else_codes(seed, usual, others, ordinary):
    column = np.r_[np.resize(others, 20), np.full(480, usual)]
    X = np.c_[column, np.random.default_rng(seed).normal(size=500)]
    assert (describe(X).unit[0] > 0) == ordinary


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_machine_at_rest_has_idle_rows(seed, share, noise):
    rng = np.random.default_rng(seed)
    idle = np.arange(1000) < 1000 * share
    load = ~idle[:, None] * rng.uniform(0.5, 1, (1000, 1))
    X = np.c_[load * [30, 900, 12] + rng.normal(0, noise, (1000, 3)), rng.normal(size=1000)]
    assert np.mean(idle_rows(X) != idle) < 0.005


@pytest.mark.parametrize("fault", ["other units", "junk", "scattered"])
def test_clean_rows_beside_wide_errors_are_not_idle(seed, fault):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(0, 0.3, (600, 1)) * rng.lognormal(0, 0.1, (600, 5))
    X[:90] = {
        "other units": 1000 * X[:90],
        "junk": rng.uniform(50, 100, (90, 5)),
        "scattered": rng.normal(0, 100, (90, 1)) * X[:90],
    }[fault]
    assert not idle_rows(X).any()
