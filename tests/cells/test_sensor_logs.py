"""Few columns, a large mean and the faults of real loggers."""

import numpy as np
import pytest

import robustpca as rp

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.parametrize("seed", [1, 2])]


def log(seed, mean=20, noise=0.1):
    """(X, truth): twelve sensors, each with its own mean and its own daily cycle."""
    rng = np.random.default_rng(seed)
    day = np.arange(1000) * 2 * np.pi / 96
    cycle = np.column_stack([np.sin(day), np.cos(day)]) @ rng.normal(0, 2, (2, 12))
    truth = cycle + rng.normal(mean, mean / 5, 12)
    return truth + rng.normal(0, noise, truth.shape), truth


def assert_sound(X, truth, noise=0.1, bad=None):
    parts = rp.decompose(X)
    bad = np.zeros(X.shape, bool) if bad is None else bad
    assert (parts.rank, parts.verdict) == (3, "noisy")
    assert parts.noise == pytest.approx(noise, rel=0.15)
    assert np.abs(parts.low_rank - truth).max() < 6 * noise
    assert parts.outliers[bad].all()
    assert parts.outliers[~bad].mean() < 0.002


def test_a_clean_log_gets_no_spare_component(seed):
    assert_sound(*log(seed))


@pytest.mark.parametrize("value", [0, -999])
def test_a_stuck_sensor_is_flagged_and_not_made_a_component(seed, value):
    X, truth = log(seed)
    X[200:450, 2] = value
    assert_sound(X, truth, bad=value == X)


@pytest.mark.parametrize("dark", [np.s_[300:310], np.arange(1000) % 96 < 48])
def test_rows_of_zeros_do_not_spoil_the_others(seed, dark):
    X, truth = log(seed)
    X[dark] = truth[dark] = 0
    assert_sound(X, truth)


def test_many_constant_columns_do_not_outvote_the_others(seed):
    constant = np.tile(np.arange(1.0, 21), (1000, 1))
    assert_sound(*(np.hstack([part, constant]) for part in log(seed)))


def test_rounding_to_whole_numbers_is_noise(seed):
    X, truth = log(seed)
    assert_sound(X.round(), truth, noise=0.3)


def test_faint_noise_on_float32_is_not_taken_for_rounding(seed):
    X, truth = log(seed, mean=1013, noise=0.002)
    assert_sound(X.astype(np.float32), truth, noise=0.002)
