import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks import tables
from robustpca import InputError, robust_covariance


@pytest.mark.parametrize("method", ["auto", "rmvn", "rfch", "fch", "ogk", "spherical"])
def test_the_estimate_is_near_the_truth_despite_outliers(method):
    truth = np.array([[4, 1.5], [1.5, 1]])
    X = np.random.default_rng(0).multivariate_normal([10, -5], truth, 5000)
    X[:50] = [200, 200]
    found = robust_covariance(X, method)
    assert_allclose(found.location, [10, -5], atol=0.15)
    # OGK is trimmed without a consistency factor, and FCH rests on half the rows.
    assert_allclose(found.covariance, truth, rtol=0.3 if method in ("ogk", "fch") else 0.15)


def test_a_frame_keeps_its_labels():
    X = pd.DataFrame(tables.normal(0, 40, 2), range(100, 140), ["a", "b"])
    X.loc[107, "a"] = 500
    found = robust_covariance(X)
    assert not found.support[107]
    assert found.location["b"] == pytest.approx(X.b[found.support].mean())
    assert list(found.covariance.index) == list(found.covariance) == ["a", "b"]


def test_a_wide_table_gets_the_covariance_of_its_clean_rows():
    X, bad = tables.spectra(0, 30, 50)
    found = robust_covariance(X, "auto")
    assert not found.support[bad].any()
    assert_allclose(found.covariance, np.cov(X[found.support].T), atol=1e-10)


def test_too_many_columns_are_refused():
    with pytest.raises(InputError, match="at most 1000 columns"):
        robust_covariance(np.zeros((5, 1001)), "auto")


def test_it_runs_without_importing_scikit_learn():
    code = (
        "import sys, robustpca; robustpca.robust_covariance([[1], [2], [4], [7], [9], [99]]);"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_repr_is_one_short_line():
    found = robust_covariance(np.random.default_rng(0).normal(size=(50, 12)), "classical")
    assert repr(found) == "<RobustCovariance: 12 columns, from 50 of 50 rows>"
