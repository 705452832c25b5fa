"""Long tails, zeros and idle rows are no errors, and hide none."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import robustpca as rp
from benchmarks import matrices, ordinary

seeds = pytest.mark.parametrize("seed", range(3))


@pytest.mark.parametrize("rows", [300, 1500])
@pytest.mark.parametrize("kind", ordinary.SKEWED)
def test_skewed_data_comes_back_as_it_was_and_gross_errors_are_mended(kind, rows):
    found = pd.DataFrame(matrices.harm(kind, seed, rows) for seed in range(3))
    assert found["overwritten"].mean() < 0.003
    assert found["total moved"].median() < 0.02
    assert found["mended"].mean() > (0.95 if rows > 1000 else 0.8)


@seeds
def test_skewed_columns_outside_a_wide_matrixs_core_keep_their_tails(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 2)) @ rng.normal(size=(2, 1500)) + rng.normal(0, 0.1, (300, 1500))
    X[:, ::50] = 0.1 * rng.lognormal(0, 0.8, (300, 30))
    assert rp.decompose(X).outliers[:, ::50].mean() < 0.002


@seeds
def test_a_fee_that_few_rows_pay_is_kept(seed):
    rng = np.random.default_rng(seed)
    fees = (rng.random(600) < 0.06) * rng.choice([5.76, 10.5], 600, p=[0.85, 0.15])
    assert not rp.decompose(np.c_[ordinary.shop_sales(rng, 600), fees]).outliers[:, -1].any()


@seeds
@pytest.mark.parametrize("night", [0.5, 0.85])
def test_quiet_nights_do_not_set_the_noise_of_the_days(seed, night):
    rng = np.random.default_rng(seed)
    sun = (np.arange(1200) % 24 >= 24 * night) * rng.uniform(0.2, 1, 1200)
    X = sun[:, None] * rng.uniform(250, 320, 8) * rng.normal(1, 0.02, (1200, 8))
    X += rng.normal(0, 0.01, X.shape)
    dropouts = rng.choice(np.flatnonzero(sun > 0.4), 8, replace=False), np.arange(8)
    X[dropouts] = 0
    parts = rp.decompose(X)
    assert parts.verdict == "noisy" and parts.outliers[dropouts].all() and parts.n_outliers < 16
    assert rp.decompose(X, times=np.arange(1200)).verdict == "noisy"


@seeds
def test_a_saved_model_keeps_its_tails(seed, tmp_path):
    X = ordinary.baskets(np.random.default_rng(seed), 1200)
    model = rp.R2PCA().fit(X[300:])
    model.save(tmp_path / "fit")
    new, cells = ordinary.with_planted(X, np.random.default_rng(seed))
    new = new[:300]
    parts = rp.load(tmp_path / "fit").decompose(new)
    assert_array_equal(parts.repaired, model.decompose(new).repaired)
    assert parts.outliers[cells].sum() >= 6 and parts.outliers[8:].mean() < 0.003


@pytest.mark.parametrize("rows", [300, 1200])
def test_a_second_species_is_no_block_of_errors(rows):
    tables = (ordinary.two_species(np.random.default_rng(seed), rows) for seed in range(8))
    # It can pass for one sensor's offset, where a component explains its other column.
    assert sum(rp.decompose(X).outliers.mean() > 0.002 for X in tables) <= 1


@pytest.mark.parametrize("rows", [300, 1200])
def test_means_put_in_for_gaps_do_not_make_errors_of_the_other_cells(rows):
    tables = (ordinary.imputed_means(np.random.default_rng(seed), rows) for seed in range(20))
    assert max(rp.decompose(X).outliers.mean() for X in tables) < 0.02
