"""The default method on rounded, coded and mostly zero columns, and at extreme sizes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from robustpca import RobustPCA

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def flags(X):
    return RobustPCA().fit(X).outliers_


def beside_normal(column):
    return np.c_[np.random.default_rng(9).normal(size=(len(column), 3)), column]


@pytest.mark.parametrize("rows", [60, 500, 6000])
@pytest.mark.parametrize("kind", ["total", "percentages", "whole", "float32", "other units"])
def test_rounding_in_a_sum_is_not_flagged_but_a_typo_is(rows, kind):
    parts = np.random.default_rng(0).uniform(10, 100, (rows, 4))
    summed = np.c_[parts, parts.sum(axis=1)]
    X, step = {
        "total": (summed.round(2), 0.01),
        "percentages": ((100 * parts / summed[:, 4:]).round(1), 0.1),
        "whole": (summed.round(), 1),
        "float32": (summed.round(2).astype(np.float32), 0.01),
        "other units": (summed.round(1) / 2.54, 0.1 / 2.54),
    }[kind]
    X[0, 1] += 9 * step
    found = flags(X)
    assert found[0]
    assert found[1:].mean() < 0.04


def test_a_truly_exact_total_still_catches_one_step():
    parts = np.random.default_rng(0).integers(10, 100, (300, 3))
    X = np.c_[parts, parts.sum(axis=1)]
    X[0, 3] += 1
    assert flags(X)[0]


@pytest.mark.parametrize("count", [1, 15, 45])
@pytest.mark.parametrize("constant", [0, 7, 1013, -998])
def test_a_code_in_a_constant_column_is_flagged(count, constant):
    coded = np.arange(500) < count
    model = RobustPCA().fit(beside_normal(np.where(coded, -999, constant)))
    assert model.outliers_[coded].all()
    assert abs(model.components_[0, 3]) < 1e-6


def test_rare_categories_are_ordinary_where_the_table_has_many():
    ones = np.random.default_rng(0).random((500, 6)) < 0.05
    assert flags(beside_normal(ones)).mean() < 0.05


@pytest.mark.parametrize("wet", [0.05, 0.2, 0.45, 0.52, 0.6, 0.7])
@pytest.mark.parametrize("decimals", [0, 1, 12])
def test_rain_is_ordinary_but_errors_in_it_are_not(wet, decimals):
    rng = np.random.default_rng(1)
    rain = rng.exponential(5, 500).round(decimals) * (rng.random(500) < wet)
    assert flags(beside_normal(rain)).mean() < 0.08
    rain[:15], rain[15] = -999, 500
    found = flags(beside_normal(rain))
    assert found[:16].all()
    assert found[16:].mean() < 0.08


def test_errors_that_outnumber_the_ones_of_a_binary_column_are_flagged():
    column = np.r_[np.random.default_rng(0).uniform(50, 99, 50), np.ones(25), np.zeros(425)]
    assert flags(beside_normal(column))[:50].all()


def test_zeros_that_stand_for_missing_heights_are_flagged():
    heights = np.r_[np.zeros(180), np.random.default_rng(0).normal(170, 9, 320)]
    assert flags(beside_normal(heights))[:180].all()


@pytest.mark.parametrize("size", [1e200, 1e-200])
@pytest.mark.parametrize(
    ("shape", "method"), [((200, 4), "auto"), ((200, 4), "rmvn"), ((20, 60), "auto")]
)
def test_extreme_sizes_only_scale_the_result(size, shape, method):
    X = np.random.default_rng(0).normal(size=shape)
    plain, model = RobustPCA(2, method).fit(X), RobustPCA(2, method).fit(X * size)
    assert_array_equal(model.outliers_, plain.outliers_)
    assert_allclose(model.explained_variance_ratio_, plain.explained_variance_ratio_)
    assert_allclose(model.score_cutoff_, plain.score_cutoff_)
    assert_allclose(model.orthogonal_cutoff_ / size, plain.orthogonal_cutoff_)
    away = model.diagnose(X * size).orthogonal_distance
    assert_allclose(away / size, plain.diagnose(X).orthogonal_distance)
