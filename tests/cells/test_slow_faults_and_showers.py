"""In a log, the blame stays with the cells that are wrong."""

import numpy as np
import pytest

import robustpca as rp
from robustpca.stats.drifts import drifting_cells

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.parametrize("seed", [2, 3, 5])]
sizes = pytest.mark.parametrize("rows", [1000, 2500])


def rooms(rng, rows, columns=8):
    """Temperatures that share a daily cycle and the weather."""
    day, weather = np.sin(2 * np.pi * np.arange(rows) / 96), np.cumsum(rng.normal(0, 0.05, rows))
    truth = np.outer(day, rng.uniform(1, 3, columns))
    truth += np.outer(weather, rng.uniform(0.3, 1, columns))
    return 20 + truth + rng.normal(0, 0.1, truth.shape)


def split(X):
    return rp.decompose(X, times=np.arange(len(X)))


@sizes
def test_cells_between_scattered_codes_are_kept(rows, seed):
    X = rooms(rng := np.random.default_rng(seed), rows)
    X[codes := rng.random(rows) < 0.2, 2] = -999
    flagged = split(X).outliers[:, 2]
    assert flagged[codes].all() and flagged[~codes].sum() <= 1


def test_of_two_sensors_the_one_that_jumps_has_the_whole_shift(seed):
    X = rooms(np.random.default_rng(seed), 1344, 2)
    X[500:540, 0] += 2
    flagged = split(X).outliers
    assert flagged[500:540, 0].all() and not flagged[:, 1].any()


@sizes
@pytest.mark.parametrize("power", [1, 2])
def test_a_drift_over_half_of_the_log_is_found_and_repaired(rows, power, seed):
    truth = rooms(np.random.default_rng(seed), rows)
    X, drift = truth.copy(), 3 * np.linspace(-1, 1, rows).clip(0) ** power
    X[:, 5] += drift
    parts = split(X)
    assert parts.outliers[drift > 0.5, 5].all()
    assert parts.outliers[drift == 0].sum() + np.delete(parts.outliers, 5, 1).sum() < 6
    assert np.abs(parts.repaired - truth).max() < 0.8


def test_a_warming_that_all_sensors_show_is_no_drift(seed):
    X = rooms(rng := np.random.default_rng(seed), 1000, 5)
    X += np.outer(5 * np.linspace(-1, 1, 1000).clip(0), rng.uniform(0.3, 1, 5))
    assert not drifting_cells(X, np.arange(1000.0)).any()


@sizes
@pytest.mark.parametrize("wet", [0.04, 0.2])
def test_showers_are_kept_and_codes_among_them_are_not(rows, wet, seed):
    rng = np.random.default_rng(seed)
    rain = (rng.random(rows) < wet) * rng.exponential(2, rows).round(1)
    rain[[100, 400]] = -999, 9999
    parts = split(np.column_stack([rain, rooms(rng, rows)]))
    assert np.flatnonzero(parts.outliers[:, 0]).tolist() == [100, 400]
    rain[[100, 400]] = 0
    assert parts.repaired[:, 0] == pytest.approx(rain, abs=1e-6)
