"""A skewed column's own tail holds no clear outliers, and hides none."""

import numpy as np
import pytest

import robustpca as rp
from robustpca.findings.chance import beyond_chance

sizes = pytest.mark.parametrize("rows", [150, 1000])
seeds = pytest.mark.parametrize("seed", range(3))


def skewed(seed, rows):
    rng = np.random.default_rng(seed)
    return np.column_stack([rng.lognormal(1, 0.8, rows), rng.normal(size=(rows, 4))])


def clear_rows(X, method="auto"):
    model = rp.RobustPCA(method=method).fit(X)
    return set(np.flatnonzero(beyond_chance(model.diagnose(X))))


@sizes
@pytest.mark.parametrize("sign", [1, -1])
def test_few_clean_tables_have_a_clear_outlier(rows, sign):
    assert sum(bool(clear_rows(sign * skewed(seed, rows))) for seed in range(20)) <= 3


@sizes
@seeds
@pytest.mark.parametrize("method", ["auto", "rmvn"])
def test_gross_errors_in_any_column_stay_clear(rows, seed, method):
    X = skewed(seed, rows)
    X[0, 0], X[1, 0], X[2, 1] = 999, -99, 30
    assert {0, 1, 2} <= clear_rows(X, method)


@seeds
def test_a_cluster_within_the_reach_of_the_tail_stays_clear(seed):
    X = skewed(seed, 1000)
    X[:50, 0] = np.random.default_rng(seed).normal(40, 1, 50)
    assert set(range(50)) <= clear_rows(X)


@seeds
def test_a_value_in_the_tail_that_breaks_a_relation_stays_clear(seed):
    X = skewed(seed, 1000)
    X[:, 1] = 2 * X[:, 0] + 0.1 * X[:, 1]
    X[0, 0] = 15
    assert 0 in clear_rows(X)


@sizes
@seeds
@pytest.mark.parametrize("share", [0.15, 0.22, 0.3])
def test_a_second_mode_is_no_tail(rows, seed, share):
    X = np.random.default_rng(seed).normal(size=(rows, 5))
    X[: int(share * rows), 0] += 10
    assert set(range(int(share * rows))) <= clear_rows(X)
