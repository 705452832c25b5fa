"""The default method on the tables that trip plain RMVN."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks import tables
from robustpca import InputError, RobustPCA, robust_covariance

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def flags(X, **options):
    return RobustPCA(**options).fit(X).outliers_


def test_one_row_off_an_exact_line_is_flagged_alone():
    X = np.outer(np.arange(1, 21), [1, 2])
    X[4, 1] = 30
    model = RobustPCA().fit(X)
    assert list(np.flatnonzero(model.outliers_)) == [4]
    assert_allclose(model.components_[0], np.array([1, 2]) / 5**0.5)
    assert set(model.diagnose(X).blame[4]) == {0, 1}  # Either cell could be the wrong one.


def test_strays_from_a_tied_column_are_flagged():
    assert list(np.flatnonzero(flags(np.c_[[7, 7, 7, 7, 9, 15]]))) == [4, 5]


def test_repeated_rows_make_an_exact_fit_on_a_line():
    model = RobustPCA().fit([(1, 2)] * 12 + [(3, 5)] * 6 + [(9, 0)] * 2)
    assert list(np.flatnonzero(model.outliers_)) == [18, 19]
    assert_allclose(model.components_[0], np.array([2, 3]) / 13**0.5)
    assert_allclose(model.explained_variance_ratio_, [1, 0], atol=1e-12)


@pytest.mark.parametrize(("rows", "scale"), list(product([2, 6], [False, True])))
@pytest.mark.parametrize("n_components", [None, 1, 0.9])
def test_identical_rows_have_no_variance_and_no_outliers(rows, scale, n_components):
    X = [(2, 5)] * rows
    model = RobustPCA(n_components, scale=scale).fit(X)
    assert not model.outliers_.any()
    assert not model.explained_variance_.any()
    assert not model.explained_variance_ratio_.any()
    assert not model.transform(X).any()
    assert not model.diagnose(X).iloc[:, :4].to_numpy().any()


@pytest.mark.parametrize(("rows", "constant"), [(100, 7), (100, 0), (8, 7)])
def test_a_change_in_a_constant_column_is_flagged_and_blamed(rows, constant):
    X = pd.DataFrame(tables.normal(0, rows, 3), columns=list("abc")).assign(d=constant)
    model = RobustPCA(scale=True).fit(X)
    report = model.diagnose(X[~model.outliers_][:1].assign(d=10000))
    assert report.outlier.item()
    assert report.blame.item() == ("d",)


def test_a_batch_of_only_bad_rows_is_all_flagged():
    X = tables.normal(0, 200, 4)
    assert (RobustPCA().fit(X).predict(X[:30] + 100) == -1).all()


@pytest.mark.parametrize("share", [0.15, 0.3, 0.5])
def test_the_ones_of_a_binary_column_are_not_flagged_as_a_group(share):
    ones = np.arange(600) < share * 600
    X = np.c_[tables.normal(0, 600, 3), ones]
    X[-1, 3] = 99
    found = flags(X)
    assert found[ones].mean() < 0.15
    assert found.mean() < 0.05
    assert found[-1]


def test_ratings_counts_and_dummies_are_not_flagged_for_their_ties():
    rng = np.random.default_rng(0)
    ratings = np.clip(np.round(rng.normal(3, 0.7, (500, 4)) + rng.normal(0, 0.7, (500, 1))), 1, 5)
    assert flags(np.c_[ratings, np.eye(3)[rng.integers(3, size=500)]]).mean() < 0.04
    assert flags(rng.poisson(1, (500, 4))).mean() < 0.06


def test_a_column_that_sums_the_others_costs_nothing_and_catches_a_typo():
    X = tables.normal(0, 300, 3)
    summed = np.c_[X, X.sum(axis=1)]
    assert_array_equal(flags(summed), flags(X))
    row = np.flatnonzero(~flags(X))[0]
    summed[row, 3] += 0.01
    assert flags(summed)[row]


@pytest.mark.parametrize("rows", [300, 6000])
def test_missing_cells_drop_no_row_and_change_few_flags(rows):
    X, cluster = tables.with_cluster(0, rows, 6, 0.1, True, 1)
    holed = np.where(np.random.default_rng(1).random(X.shape) < 0.1, np.nan, X)
    full, model = RobustPCA().fit(X), RobustPCA().fit(holed)
    assert (model.outliers_ != full.outliers_).mean() < 0.04
    assert model.outliers_[cluster].mean() > 0.95
    assert_allclose(model.explained_variance_, full.explained_variance_, rtol=0.12)
    assert np.isfinite(model.transform(holed)).all()
    assert np.isfinite(model.diagnose(holed).iloc[:, :4]).all(axis=None)


def test_a_missing_cell_is_filled_from_an_exact_relation():
    X = np.outer(np.arange(1.0, 31), [1, 2, 3])
    model = RobustPCA(1).fit(X)
    assert_allclose(model.inverse_transform(model.transform([[5, np.nan, 15]])), [[5, 10, 15]])


@pytest.mark.parametrize("shape", [(60, 3), (5000, 3), (20, 40)])
def test_an_empty_row_is_neither_used_nor_flagged(shape):
    X = tables.normal(0, *shape)
    X[7] = np.nan
    model = RobustPCA().fit(X)
    assert not model.outliers_[7]
    assert not model.support_[7]


def test_an_empty_column_is_refused_by_name():
    X = pd.DataFrame(tables.normal(0, 30, 2), columns=["a", "b"]).assign(notes=np.nan)
    with pytest.raises(InputError, match="column 'notes' is empty"):
        RobustPCA().fit(X)


@pytest.mark.parametrize("size", [1e10, 1e300])
@pytest.mark.parametrize("shape", [(100, 4), (30, 60)])
def test_one_huge_row_does_not_move_the_fit(size, shape):
    X = tables.spectra(0, *shape)[0]
    without = RobustPCA(2).fit(X[1:])
    X[0] = size
    model = RobustPCA(2).fit(X)
    assert model.diagnose(X).outlier[0]
    assert_allclose(model.explained_variance_, without.explained_variance_, rtol=0.15)


@pytest.mark.parametrize(("rows", "columns"), [(10, 2), (25, 5), (100, 20), (200, 10), (5000, 5)])
def test_clean_rows_are_flagged_at_about_the_level(rows, columns):
    rate = np.mean([flags(tables.normal(seed, rows, columns)) for seed in range(2000 // rows + 1)])
    assert 0.015 < rate < 0.04


@pytest.mark.parametrize("level", [0.002, 0.025, 0.1])
def test_the_level_holds_for_new_rows(level):
    X = tables.normal(0, 30_000, 4)
    model = RobustPCA(level=level).fit(X[:3000])
    assert (model.predict(X[3000:]) == -1).mean() == pytest.approx(level, rel=0.3)


@pytest.mark.parametrize("columns", [2, 10])
def test_the_covariance_is_consistent(columns):
    X = np.random.default_rng(0).normal(size=(60_000, columns))
    assert_allclose(robust_covariance(X, "auto").covariance, np.eye(columns), atol=0.025)


@pytest.mark.parametrize(("share", "elongation"), [(0.2, None), (0.4, None), (0.4, 1000)])
def test_a_far_cluster_is_flagged_whatever_its_width_and_place(share, elongation):
    for columns, thin, width in product((2, 5, 20), (True, False), (0.05, 1)):
        X, cluster = tables.with_cluster(0, 40 * columns, columns, share, thin, width, elongation)
        found = flags(X)
        assert found[cluster].all()
        assert found[~cluster].mean() < 0.12


@pytest.mark.parametrize("shape", [(200, 3), (6000, 3), (60, 100)])
@pytest.mark.parametrize("share", [0.3, 0.4])
def test_copies_of_one_row_do_not_crowd_out_the_others(shape, share):
    X = tables.normal(0, *shape)
    copies = np.arange(len(X)) < share * len(X)
    X[copies] = 0
    model = RobustPCA().fit(X)
    assert model.outliers_.mean() < 0.1
    assert model.support_[copies].all()
    X[copies] = -999
    found = flags(X)
    assert found[copies].all()
    assert found[~copies].mean() < 0.08


def test_several_clusters_are_flagged():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 6))
    X[:120] = 0.05 * X[:120] + np.repeat(rng.normal(0, 10, (3, 6)), 40, axis=0)
    assert flags(X)[:120].all()


@pytest.mark.parametrize(("rows", "sign"), [(600, 1), (600, -1), (6000, 1)])
def test_a_long_tail_is_kept_but_a_gross_error_in_it_is_not(rows, sign):
    X = sign * np.random.default_rng(0).lognormal(0, 0.8, (rows, 4))
    X[:10, 1] *= 1000
    X[10, 2] = -5 * sign
    X[11, 0] = np.nan
    model = RobustPCA().fit(X)
    assert model.outliers_[:11].all()
    assert model.outliers_[11:].mean() < 0.07
    assert_allclose(model.mean_, np.nanmean(X[model.support_], axis=0), rtol=0.01)


def test_zeros_piled_under_a_long_tail_are_not_a_cluster():
    rng = np.random.default_rng(0)
    rain = rng.exponential(size=600) * (rng.random(600) < 0.7)
    assert flags(np.c_[tables.normal(0, 600, 3), rain])[rain == 0].mean() < 0.1


def test_an_exact_relation_between_skewed_columns_is_kept():
    X = np.random.default_rng(0).lognormal(0, 0.4, (500, 2))
    model = RobustPCA().fit(np.c_[X, X.sum(axis=1)])
    assert list(model.predict([[1, 1, 2], [1, 1, 2.001]])) == [1, -1]


@pytest.mark.parametrize("name", tables.KNOWN_OUTLIERS)
def test_the_public_tables_outliers_are_flagged_with_few_others(shared, name):
    found = flags(pd.read_csv(shared / f"data/tables/{name}.csv"))
    known = np.array(tables.KNOWN_OUTLIERS[name]) - 1
    assert found[known].all()
    assert found.sum() - len(known) <= max(3, 0.1 * (len(found) - len(known)))


def test_buxtons_swapped_columns_are_blamed(shared):
    X = pd.read_csv(shared / "data/tables/buxton.csv")
    assert all(
        set(blame[:2]) == {"height", "len"} for blame in RobustPCA().fit(X).diagnose(X).blame[60:65]
    )


def test_the_heavily_tied_bus_table_keeps_a_majority(shared):
    assert flags(pd.read_csv(shared / "data/tables/bus.csv")).mean() < 0.5
