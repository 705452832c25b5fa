"""Counts, rounded readings, bright rows and proportional noise; bad rows; the verdict."""

import numpy as np
import pytest

import robustpca as rp
from benchmarks import matrices, sweep
from benchmarks.cases import error, scattered

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SEEDS = range(3)


@pytest.mark.parametrize("noise", sweep.NOISES[1:])
@pytest.mark.parametrize("seed", range(6))
def test_clean_data_has_few_flags_and_spikes_are_found(noise, seed):
    clean = rp.decompose(sweep.case(noise, "none", seed)[0])
    assert clean.verdict == "noisy"
    assert clean.outliers.mean() < 0.01 and clean.outlying_rows.mean() < 0.04
    unreliable, _, wild, false_flags, found = sweep.outcome(noise, "gaps and spikes", seed)
    assert not (unreliable or wild or false_flags) and not found < 0.85


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("form", ["mean-imputed", "row shares", "one fraction"])
def test_small_counts_that_are_not_all_whole_keep_their_noise(form, seed):
    rng = np.random.default_rng(seed)
    X = rng.poisson(rng.uniform(0.3, 1.3, (150, 4)) @ rng.uniform(0.3, 1.3, (4, 50))) * 1.0
    if form == "row shares":
        X /= X.sum(axis=1, keepdims=True)
    else:
        X = np.where(rng.random(X.shape) < (0.05 if form[0] == "m" else 2e-4), X.mean(axis=0), X)
    parts = rp.decompose(X)
    assert parts.verdict == "noisy" and parts.outliers.mean() < 0.005
    assert parts.noise == pytest.approx(X.std(axis=0).mean(), rel=0.25)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("step", [1, 0.1])
def test_sensors_that_agree_by_rounding_are_not_exact(step, seed):
    rng = np.random.default_rng(seed)
    truth = rng.normal(20, 1, 10) + np.outer(
        3 * np.sin(np.arange(300) / 9), rng.uniform(0.9, 1.1, 10)
    )
    parts = rp.decompose(np.round(truth + rng.normal(0, 0.05, truth.shape)) * step)
    assert parts.verdict == "noisy" and not parts.outliers.any()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("share", [0.1, 0.3, 0.7])
@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.filterwarnings("ignore::robustpca.UnreliableWarning")
def test_a_sensor_that_reads_zero_is_repaired_for_any_share_of_the_rows(noise, share, seed):
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(300, 2)) @ rng.normal(size=(2, 9)) + rng.uniform(800, 1200, 9)
    X = truth + rng.normal(0, noise, truth.shape)
    X[20 : 20 + int(300 * share), 0] = 0
    parts = rp.decompose(X)
    assert parts.outliers[X == 0].all()
    assert np.abs(parts.repaired - truth).max() < 1e-6 + 20 * noise


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("rank", [2, 6, 10])
def test_a_flat_block_in_positive_data_is_errors(rank, seed):
    rng = np.random.default_rng(seed)
    truth = rng.random((200, rank)) @ rng.random((rank, 150))
    X = truth.copy()
    X[20:80, 10:60] += 3
    assert error(rp.decompose(X).low_rank, truth) < 1e-9


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("shape", [(400, 10), (150, 60), (60, 700)])
@pytest.mark.parametrize("kind", ["junk", "code"])
def test_bad_rows_are_named_and_do_not_shape_the_fit(kind, shape, seed):
    X, truth = scattered(seed, *shape, 2, 0.03, noise=0.1)
    bad = np.arange(len(X)) % 10 == 4
    X[bad] = np.random.default_rng(seed).normal(0, 4, X[bad].shape) if kind == "junk" else -999
    parts = rp.decompose(X)
    assert (parts.rank, parts.verdict) == (2, "noisy")
    assert parts.outlying_rows[bad].mean() > 0.9 and parts.outlying_rows[~bad].mean() < 0.01
    assert error(parts.low_rank[~bad], truth[~bad]) < 0.06
    assert np.abs(parts.repaired[bad]).max() < 30
    model = rp.R2PCA().fit(X[~bad])
    assert model.decompose(X).outlying_rows[bad].mean() > 0.9


@pytest.mark.parametrize("seed", SEEDS)
def test_a_fit_that_rejects_much_of_the_data_is_unreliable(seed):
    with pytest.warns(rp.UnreliableWarning, match="too few cells"):
        assert rp.decompose(scattered(seed, 200, 200, 3, 0.42, noise=0.01)[0]).cause


@pytest.mark.parametrize("seed", SEEDS)
def test_repairs_change_only_bad_and_missing_cells_and_follow_curved_data(seed):
    rng = np.random.default_rng(seed)
    place = rng.uniform(0, 6, (1500, 1))
    truth = np.sin(place * [0.3, 0.4, 0.5, 0.6, 0.7, 2]) + 1.5
    X = np.where(rng.random(truth.shape) < 0.05, np.nan, truth + rng.normal(0, 0.05, truth.shape))
    parts, gaps = rp.decompose(X), np.isnan(X)
    untouched = ~(gaps | parts.outliers)
    np.testing.assert_array_equal(parts.repaired[untouched], X[untouched])
    mended, linear = (
        np.abs(part - truth)[gaps].mean() for part in (parts.repaired, parts.low_rank)
    )
    assert mended < 0.9 * linear


def test_real_matrices_are_flagged_and_repaired_better_than_by_a_median(shared):
    found = []
    for X in matrices.real_matrices(shared / "data" / "matrices").values():
        damaged, spiked, hidden = matrices.damage(X, 7)
        parts, cells = rp.decompose(damaged), spiked | hidden
        mended = matrices.repair_error(parts.repaired, X, cells)
        assert mended < matrices.repair_error(matrices.by_median(damaged)[1], X, cells)
        found.append((matrices.f_measure(parts.outliers, spiked), mended))
    f_measure, mended = np.mean(found, axis=0)
    assert f_measure > 0.95 and mended < 0.34


def sensors(rng, rows, count):
    signal = rng.normal(size=(rows, 2)) @ rng.normal(0, 2, (2, count))
    return 20 + signal + rng.normal(0, 0.1, signal.shape)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("derived", ["copy", "other units", "difference and mean"])
@pytest.mark.parametrize("decimals", [1, 12])
def test_columns_derived_from_others_do_not_make_noisy_data_exact(decimals, derived, seed):
    X = sensors(np.random.default_rng(seed), 300, 3 + seed % 3).round(decimals)
    more = {
        "copy": X[:, 0],
        "other units": X[:, :3] * 1.8 + 32,
        "difference and mean": np.c_[X[:, 0] - X[:, 1], X[:, :2].mean(axis=1)],
    }[derived]
    parts = rp.decompose(np.c_[X, more])
    assert not parts.cause and parts.outliers.mean() < 0.01


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("columns", "missing"), [(6, 0.8), (10, 0.8), (10, 0.9), (20, 0.9)])
@pytest.mark.filterwarnings("ignore::robustpca.UnreliableWarning")
def test_a_few_values_in_each_row_do_not_make_noisy_data_exact(columns, missing, seed):
    rng = np.random.default_rng(seed)
    X = np.where(rng.random((500, columns)) < missing, np.nan, sensors(rng, 500, columns))
    assert rp.decompose(X).n_outliers < 0.02 * np.isfinite(X).sum()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("offset", [10, 100])
@pytest.mark.parametrize("start", [700, 900])
def test_a_sensors_lasting_offset_is_found(start, offset, seed):
    X = sensors(np.random.default_rng(seed), 1000, 20)
    X[start:, 1] += offset
    flags = rp.decompose(X).outliers[:, 1]
    assert flags[start:].all() and flags[:start].mean() < 0.01


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("share", [0.1, 0.4])
def test_a_column_of_zeros_and_ones_keeps_to_them(share, seed):
    rng = np.random.default_rng(seed)
    X = np.c_[sensors(rng, 500, 6), rng.random(500) < share]
    X[:3, 6], X[3:40, 6] = [1.7, -0.7, 2.4], np.nan
    parts = rp.decompose(X)
    assert np.flatnonzero(parts.outliers[:, 6]).tolist() == [0, 1, 2]
    assert set(parts.repaired[:, 6]) == {0, 1}


@pytest.mark.parametrize("seed", [1, 18, 19, 25])
def test_spikes_in_a_fifth_of_the_cells_do_not_hide_every_component(seed):
    *faults, found = sweep.outcome("by column", "20% spikes", seed)
    assert not any(faults) and found > 0.8
