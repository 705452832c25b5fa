"""The default method on tables with few rows for their columns, or very many columns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks import tables
from robustpca import RobustPCA

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize(("rows", "columns"), [(30, 200), (60, 40), (100, 1500)])
@pytest.mark.parametrize("noise", [0.1, 0])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_bad_rows_are_flagged_and_new_clean_rows_are_not(rows, columns, noise, missing):
    X, bad = tables.spectra(0, rows + 200, columns, noise)
    X[np.random.default_rng(0).random(X.shape) < missing] = np.nan
    found = RobustPCA(3).fit(X[:rows]).predict(X) == -1
    assert found[bad].all()
    assert found[~bad].mean() < 0.15


def test_a_large_cluster_in_a_wide_table_is_flagged():
    for seed in range(6):
        X = tables.spectra(seed, 60, 200, noise=1)[0]
        X[:24] += np.random.default_rng(seed + 10).normal(0, 3, 200)
        assert RobustPCA().fit(X).outliers_[:24].all()


@pytest.mark.parametrize("shape", [(3, 1), (4, 2), (5, 3), (8, 4), (6, 30), (40, 100)])
def test_a_gross_cell_is_flagged_and_blamed_however_few_the_rows(shape):
    X = np.random.default_rng(0).normal(size=shape)
    X[1, -1] = 1e4
    assert RobustPCA().fit(X).diagnose(X).blame[1][:1] == (shape[1] - 1,)


@pytest.mark.parametrize("columns", [320, 1100])
@pytest.mark.parametrize("scale", [False, True])
def test_passes_over_a_large_wide_table_give_the_pca_of_its_support(columns, scale):
    X, bad = tables.spectra(0, 560, columns)
    model = RobustPCA(3, scale=scale).fit(X)
    assert model.outliers_[bad].all()
    clean = X[model.support_] / (X[model.support_].std(axis=0, ddof=1) if scale else 1)
    variances = np.linalg.svd(clean - clean.mean(axis=0), compute_uv=False) ** 2 / (len(clean) - 1)
    assert_allclose(model.explained_variance_, variances[:3], rtol=1e-6)
    assert_allclose(model.explained_variance_ratio_, variances[:3] / variances.sum(), rtol=1e-6)


def test_very_many_columns_need_no_square_matrix():
    X, bad = tables.spectra(0, 20, 100_000)  # A square matrix would take 80 GB.
    assert RobustPCA(3).fit(X).outliers_[bad].all()
