"""Skewed columns, rare categories and idle rows give no false certainty, and hide no error."""

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from benchmarks import ordinary, rows
from robustpca import RobustPCA, load

seeds = pytest.mark.parametrize("seed", range(3))


@pytest.mark.parametrize("count", [400, 2000])
@pytest.mark.parametrize("kind", ordinary.SKEWED)
def test_skewed_tables_seldom_have_an_impossible_row(kind, count):
    flagged, certain, found = np.mean([rows.honesty(kind, seed, count) for seed in range(6)], 0)
    assert flagged < 0.07 and certain < 0.2 and found > 0.95


@seeds
@pytest.mark.parametrize("share", [0.004, 0.03, 0.09])
@pytest.mark.parametrize("coding", ["0 and 1", "1 and 2", "standardized"])
def test_a_rare_category_is_possible(seed, share, coding):
    ones = np.arange(1000) < 1000 * share
    column = {"0 and 1": ones, "1 and 2": 1 + ones}.get(coding, (ones - share) / ones.std())
    X = np.c_[np.random.default_rng(seed).normal(size=(1000, 4)), column]
    report = RobustPCA().fit(X).diagnose(X)[ones]
    assert report.p_value.min() > 1e-5 and not report.group.any()


@seeds
@pytest.mark.parametrize("idle", [0.3, 0.55, 0.9])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_idle_and_working_rows_are_each_judged_among_their_own(seed, idle, noise, tmp_path):
    rng = np.random.default_rng(seed)
    work = (np.arange(1500) >= 1500 * idle) * rng.uniform(0.02 if idle < 0.4 else 0.5, 1, 1500)
    X = work[:, None] * rng.uniform(250, 320, 8) * rng.normal(1, 0.02, (1500, 8))
    X += rng.normal(0, noise, X.shape)
    dropouts = rng.choice(np.flatnonzero(work > 0.5), 4, replace=False)
    X[dropouts, range(4)], X[7, 5] = 0, 60
    model = RobustPCA().fit(X)
    report = model.diagnose(X)
    assert list(report.blame[[*dropouts, 7]]) == [(0,), (1,), (2,), (3,), (5,)]
    assert report.outlier[work > 0].mean() < 0.1 and not report.group.any()
    assert model.mean_ == pytest.approx(X.mean(axis=0), rel=0.1)
    model.save(tmp_path / "fit")
    assert_frame_equal(load(tmp_path / "fit").diagnose(X), report)
