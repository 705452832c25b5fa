"""Readings that a real process explains come back as they were."""

import numpy as np
import pandas as pd
import pytest

import robustpca as rp
from benchmarks import log_cases, logs
from benchmarks.log_cases import hourly

pytestmark = pytest.mark.filterwarnings("ignore::robustpca.UnreliableWarning")
seeds = pytest.mark.parametrize("seed", range(3))
sizes = pytest.mark.parametrize("rows", [600, 2500])


@pytest.mark.parametrize("kind", log_cases.KINDS)
def test_an_ordinary_log_is_kept_and_its_planted_faults_are_mended(kind):
    found = pd.DataFrame(logs.harm(kind, seed) for seed in range(4)).mean()
    assert found["overwritten"] < 0.001 and found["total moved"] < 0.005
    assert found["mended"] >= 0.95


@pytest.mark.parametrize("kind", log_cases.KINDS)
def test_each_column_is_kept_on_its_own_too(kind):
    for column in kind(np.random.default_rng(7), 1500).T:
        assert np.mean(rp.decompose(column).repaired != column) < 0.003


@seeds
@sizes
def test_a_flood_is_reported_and_kept(rows, seed):
    rng, since = np.random.default_rng(seed), np.arange(rows) - rows // 2
    flow = 5 + log_cases.wander(rng, rows)[:, 0] + 100 * (since >= 0) * 0.9 ** since.clip(0)
    log = hourly(np.c_[flow, 400 / flow**0.4, 3 * flow**1.5] * rng.normal(1, 0.01, (rows, 3)))
    parts = rp.decompose(log)
    assert parts.repaired.equals(log)
    peak = log.index[rows // 2]  # noqa: F841
    flood = parts.episodes().query("column == 0 and start <= @peak <= end")
    assert (flood.value > 2 * flood.expected).any() and not flood.replaced.any()


@seeds
@pytest.mark.parametrize("length", [1, 3])
@pytest.mark.parametrize("height", [-8, 5, 40])
def test_a_jump_that_the_columns_share_is_real(height, length, seed):
    rng = np.random.default_rng(seed)
    cause = 3 * log_cases.wander(rng, 1000, 2)
    cause[500 : 500 + length, 0] += height
    log = hourly(rng.normal(20 + cause @ rng.uniform(0.6, 1.4, (2, 3 + 2 * seed)), 0.1))
    assert rp.decompose(log).repaired.equals(log)


@seeds
@sizes
def test_a_slow_change_that_sensors_share_unequally_is_kept(rows, seed):
    X = log_cases.thermometers(rng := np.random.default_rng(seed), rows)
    X = X + np.outer(np.linspace(-1, 1, rows).clip(0), rng.uniform(0.3, 1, X.shape[1]))
    assert not rp.decompose(hourly(X)).n_outliers


@seeds
@pytest.mark.parametrize("wet", [0.005, 0.04, 0.2, 0.6])
def test_showers_are_kept_and_codes_among_them_are_not(wet, seed):
    rng = np.random.default_rng(seed)
    rain = (rng.random(2500) < wet) * rng.exponential(2, 2500).round(1)
    rain[[100, 400]] = -999, 9999
    parts = rp.decompose(hourly(np.c_[rain, log_cases.thermometers(rng, 2500)]))
    assert np.flatnonzero(parts.outliers[0]).tolist() == [100, 400]


@seeds
def test_switches_and_rain_gauges_are_no_exact_fit(seed):
    rng = np.random.default_rng(seed)
    for X in rng.random((900, 12)) < 0.02, (rng.random((900, 9)) < 0.05) * rng.exponential(2, 9):
        assert not rp.decompose(hourly(X + [0, 7, 1][seed])).n_outliers


@seeds
def test_a_total_that_reads_zero_once_still_never_falls(seed):
    log = hourly(log_cases.meter_totals(np.random.default_rng(seed), 1200))
    log.iloc[400, 1] = 0
    parts = rp.decompose(log)
    assert parts.n_outliers == 1 and parts.repaired.diff().min(axis=None) >= 0


@seeds
def test_nights_set_points_and_valves_are_not_stuck(seed):
    rng = np.random.default_rng(seed)
    others = log_cases.solar_roof(rng, 1000), rng.choice([18, 21], 4).repeat(250)
    log = hourly(np.column_stack([*others, 100 * (np.arange(1000) // 100 == 4)]))
    assert "stuck" not in set(rp.decompose(log).episodes().kind)


@seeds
@pytest.mark.parametrize("idle_noise", [0, 0.05])
@pytest.mark.parametrize("running", [2, 5, 12, 30])
def test_a_pump_that_runs_now_and_then_is_no_fault(running, idle_noise, seed):
    rng, on = np.random.default_rng(seed), np.arange(1200) % 100 < running
    pump = np.where(on, rng.normal(50, 2, 1200), rng.normal(0, idle_noise, 1200))
    pump[350] = 400
    flagged = rp.decompose(hourly(np.c_[pump, log_cases.thermometers(rng, 1200)])).outliers[0]
    assert np.flatnonzero(flagged).tolist() == [350]


def test_the_real_logs_keep_their_good_readings(shared):
    found = logs.real_figures(shared / "data" / "logs").mean()
    assert found["overwritten"] < 0.002 and found["harm"] < 0.15 and found["mended"] > 0.4
    assert found["good rows reported"] < 0.055 and found["recall"] > 0.55
    assert found["AP, sensor"] > 0.7 and found["AP, process"] > 0.7


@seeds
@pytest.mark.parametrize("alone", [True, False])
@pytest.mark.parametrize("event", ["closed", "quiet", "monthly", "door"])
def test_short_events_that_keep_recurring_are_real(event, alone, seed):
    rng, days = np.random.default_rng(seed), pd.date_range("2024-01-01", periods=900)
    log = pd.DataFrame(rng.normal([100, 5], 2, (900, 2)), days)
    if event == "door":
        log[0] += 40 * (rng.random(900) < 0.04)
    else:
        log.loc[days.day == 1 if event == "monthly" else days.day_of_week == 6, 0] *= 0.4 * (
            event != "closed"
        )
    assert not rp.decompose(log[0] if alone else log).n_outliers


@seeds
def test_a_set_point_and_a_tank_may_hold_still_for_long(seed):
    rng = np.random.default_rng(seed)
    setting, flow = rng.integers(18, 23, 100).repeat(10), log_cases.wander(rng, 1000, 1, 0.9)[:, 0]
    setting[400:650], flow[300:500] = 20, 0
    log = hourly(np.c_[log_cases.thermometers(rng, 1000), setting, flow, 99 + flow.cumsum()])
    assert rp.decompose(log).repaired.equals(log)


@seeds
@sizes
@pytest.mark.parametrize(("turn", "start"), [(360, 0), (360, -180), (2 * np.pi, 0)])
def test_a_heading_that_seldom_passes_north_is_kept(turn, start, rows, seed):
    rng = np.random.default_rng(seed)
    wind = 330 + 3 * log_cases.wander(rng, rows) + rng.normal(0, 3, (rows, 3))
    wind[rng.choice(rows, 4, replace=False), 0] = rng.uniform(361, 365, 4)
    log = hourly(wind % 360 * turn / 360 + start)
    assert rp.decompose(log).repaired[0].equals(log[0])


@seeds
@pytest.mark.parametrize("sign", [1, -1])
def test_a_rest_at_a_floor_is_kept_where_the_other_columns_go_on(sign, seed):
    rng = np.random.default_rng(seed)
    cause = 3 * np.sin(np.arange(2000) / 30)[:, None]
    cause[900:1000, 0] -= 12 * np.sin(np.arange(100) * np.pi / 100)
    values = rng.normal(20 + cause * np.ones(4), 0.05)
    values[:, 0] = values[:, 0].clip(16.8)
    log = hourly(sign * values)
    assert rp.decompose(log).repaired.equals(log)


@seeds
def test_brief_bursts_among_many_that_last_are_real(seed):
    rng = np.random.default_rng(seed)
    humidity = 45 + log_cases.wander(rng, 6000)[:, 0] + rng.normal(0, 0.1, 6000)
    for count, row in enumerate(np.arange(50, 5900, 70) + rng.integers(-25, 25, 84)):
        humidity[row : row + 20] += rng.uniform(8, 45) * (0.62 if count % 6 else 0.1) ** np.arange(
            20
        )
    np.testing.assert_array_equal(rp.decompose(humidity).repaired, humidity)


@seeds
def test_a_lone_reading_between_long_pauses_may_have_moved_far(seed):
    rng, rows = np.random.default_rng(seed), np.r_[:600, 1500, 2400:3000]
    level = 10 * np.sin(np.arange(3000) * np.pi / 3000) ** 4 + rng.normal(0, 0.1, 3000)
    log = hourly(np.c_[level, rng.normal(size=3000)]).iloc[rows]
    assert rp.decompose(log).repaired.equals(log)
