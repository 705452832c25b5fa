"""The published estimators, against their definitions and their authors' figures."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chi2
from sklearn.covariance import MinCovDet
from sklearn.decomposition import PCA

from benchmarks import tables
from robustpca import InputError, RobustPCA, robust_covariance
from robustpca.rows.fit import METHODS
from robustpca.rows.spherical import spatial_median

SUBSETS = ["rmvn", "rfch", "fch", "dgk", "mb", "ogk", "mcd"]


def by_definition(X, method):
    """The support and the covariance, written down as plainly as possible."""
    n, p = X.shape

    def cov(rows):
        return np.atleast_2d(np.cov(X[rows].T))

    def squared(rows):
        centred = X - X[rows].mean(axis=0)
        return (centred @ np.linalg.inv(cov(rows)) * centred).sum(axis=1)

    def attract(rows):
        for _ in range(5):
            rows = squared(rows) <= np.median(squared(rows))
        return rows

    middle = np.median(X, axis=0)
    ball = ((X - middle) ** 2).sum(axis=1)
    dgk, mb = attract(np.ones(n, bool)), attract(ball <= np.median(ball))
    if method in ("dgk", "mb"):
        rows = dgk if method == "dgk" else mb
        return rows, cov(rows)
    near = ((X[dgk].mean(axis=0) - middle) ** 2).sum() < np.median(ball)
    rows = dgk if near and np.linalg.det(cov(dgk)) < np.linalg.det(cov(mb)) else mb
    factor = np.median(squared(rows)) / chi2.ppf(0.5, p)
    for _ in range(0 if method == "fch" else 2):
        rows = squared(rows) / factor <= chi2.ppf(0.975, p)
        quantile = min(0.4875 * n / rows.sum(), 0.995) if method == "rmvn" else 0.5
        factor = np.median(squared(rows)) / chi2.ppf(quantile, p)
    return rows, factor * cov(rows)


@pytest.mark.parametrize("method", ["rmvn", "rfch", "fch", "dgk", "mb"])
@pytest.mark.parametrize(("rows", "columns"), [(31, 2), (60, 4), (200, 7), (20_000, 8)])
def test_olives_estimators_follow_their_definitions(method, rows, columns):
    for seed in range(4 if rows < 1000 else 1):
        X = tables.with_cluster(seed, rows, columns, seed / 10 + 0.05, seed % 2, 0.5)[0]
        X = X * np.geomspace(1, 300, columns) + 1000
        support, covariance = by_definition(X, method)
        found = robust_covariance(X, method)
        assert_array_equal(found.support, support)
        assert_allclose(found.covariance, covariance, rtol=1e-8)
        assert_allclose(found.location, X[support].mean(axis=0))


def test_rmvn_gives_the_papers_figures_for_buxtons_data(shared):
    X = pd.read_csv(shared / "data/tables/buxton.csv")
    model = RobustPCA(method="rmvn", scale=True).fit(X)
    assert list(np.flatnonzero(~model.support_) + 1) == [24, 47, 61, 62, 63, 64, 65, 85]
    deviations = [1.3323400, 1.1548879, 0.9988643, 0.8182741, 0.4730769]
    assert_allclose(model.explained_variance_**0.5, deviations, atol=1e-6, rtol=0)
    loadings = np.array(
        [
            [-0.10724, -0.69431, -0.11325, 0.69184, -0.12238],
            [0.69909, -0.06324, 0.02560, 0.17129, 0.69085],
            [0.04094, -0.70310, -0.08718, -0.70093, 0.07123],
            [0.02638, -0.13994, 0.98660, 0.01120, -0.07884],
            [-0.70527, -0.00317, 0.07443, 0.02432, 0.70460],
        ]
    )
    signs = np.sign(np.diag(model.components_ @ loadings))
    assert_allclose(model.components_.T * signs, loadings, atol=1e-5, rtol=0)
    for method, deviations in {
        "rmvn": [1.3369152, 1.1466891, 1.0016463, 0.8123854, 0.4842482],
        "classical": [1.3184358, 1.1723991, 1.0155266, 0.7867349, 0.4867867],
    }.items():
        model = RobustPCA(method=method, scale=True).fit(X.drop(range(60, 65)))
        assert_allclose(model.explained_variance_**0.5, deviations, atol=1e-6, rtol=0)


def test_ogk_gives_the_figures_of_robustbase():
    """From covOGK(X, sigmamu = scaleTau2) in robustbase 0.99.7."""
    X = np.sin(np.outer(np.arange(60) ** 2, [1, 2, 3])) @ [[3, 1, 0], [0, 2, 1], [0, 0, 1]]
    X[:6] += [0, 9, -9]
    found = robust_covariance(X, "ogk")
    assert list(np.flatnonzero(~found.support) + 1) == [1, 2, 3, 4, 5, 6, 59]
    assert_allclose(found.location, [-0.147447029031, -0.008819956602, -0.031188519675])
    assert_allclose(found.covariance[0], [4.5342193555, 2.2247902177, 0.2244375331])


def test_mcd_is_scikit_learns():
    X = tables.with_cluster(0, 80, 3, 0.2, False, 1)[0]
    found, peer = robust_covariance(X, "mcd"), MinCovDet(random_state=0).fit(X)
    assert_array_equal(found.support, peer.support_)
    assert_allclose(found.covariance, peer.covariance_)


@pytest.mark.parametrize("shape", [(50, 4), (9000, 5), (12, 30)])
def test_classical_is_ordinary_pca(shape):
    X = tables.normal(0, *shape) + 5
    model, peer = RobustPCA(3, method="classical").fit(X), PCA(3, svd_solver="full").fit(X)
    assert_allclose(model.transform(X), peer.transform(X), atol=1e-8)
    assert_allclose(model.explained_variance_, peer.explained_variance_)
    assert_allclose(model.explained_variance_ratio_, peer.explained_variance_ratio_)


def test_spherical_finds_the_axes_and_variances_despite_wild_rows():
    X = np.random.default_rng(0).normal(size=(4000, 3)) * [1, 5, 2]
    X[:80] = 1e6
    model = RobustPCA(method="spherical").fit(X)
    assert_allclose(model.components_, np.eye(3)[[1, 2, 0]], atol=0.15)
    assert_allclose(model.explained_variance_, [25, 4, 1], rtol=0.15)
    assert model.outliers_[:80].all()


def test_spherical_takes_wide_tables():
    X, bad = tables.spectra(0, 50, 120)
    found = RobustPCA(3, method="spherical").fit(X).outliers_
    assert found[bad].all()
    assert found[~bad].mean() < 0.15


def test_the_spatial_median_of_a_quadrilateral_is_where_its_diagonals_cross():
    corners = np.array([[0.0, 0], [3, -1], [9, 0], [3, 7]])
    assert_allclose(spatial_median(corners, 1e-12), [3, 0], atol=1e-8)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [False, True])
def test_every_method_flags_far_rows_and_few_others(method, scale):
    X = tables.normal(1, 400, 3)
    X[:4, 1] += 200
    model = RobustPCA(2, method=method, scale=scale).fit(X)
    report = model.diagnose(X)
    assert model.outliers_[:4].all()
    assert model.outliers_[4:].mean() < 0.1
    assert_array_equal(report.outlier, model.outliers_)
    assert_array_equal(model.predict(X) == -1, model.outliers_)
    assert (report.score_distance[4:] > model.score_cutoff_).mean() < 0.1
    assert (report.orthogonal_distance[4:] > model.orthogonal_cutoff_).mean() < 0.1


def test_one_huge_row_does_not_stop_rmvn():
    X = tables.normal(0, 20_000, 3)
    X[0] = 1e10
    found = robust_covariance(X)
    assert not found.support[0]
    assert_allclose(found.covariance, np.cov(X[1:].T), atol=0.1)


@pytest.mark.parametrize("method", SUBSETS)
def test_singular_data_is_refused_with_the_way_out(method):
    X = tables.normal(0, 50, 3)
    X[:, 2] = 7
    with pytest.raises(InputError, match=r"singular.*'auto'"):
        RobustPCA(method=method).fit(X)
    X[:, 2] = X[:, 0] + X[:, 1]
    with pytest.raises(InputError, match=r"singular.*'auto'"):
        RobustPCA(method=method).fit(X)


@pytest.mark.parametrize("method", METHODS[1:])
def test_a_missing_cell_is_refused_by_its_column(method):
    X = pd.DataFrame(tables.normal(0, 50, 3), columns=list("abc"))
    X.loc[4, "b"] = np.nan
    with pytest.raises(InputError, match=r"column 'b' has missing cells.*'auto'"):
        RobustPCA(method=method).fit(X)


def test_sizes_past_the_limits_are_refused():
    with pytest.raises(InputError, match="more than 12 rows"):
        RobustPCA(method="rmvn").fit(tables.normal(0, 12, 5))
    with pytest.raises(InputError, match="at most 1000 columns"):
        RobustPCA(method="ogk").fit(np.zeros((3, 1001)))
