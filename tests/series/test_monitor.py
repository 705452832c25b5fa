import numpy as np
import pytest

import robustpca as rp
from benchmarks import plant_cases, plants
from benchmarks.plant_cases import remembering, sluggish

SEEDS = range(3)
STEADY = [kind for kind in plant_cases.KINDS if kind is not plant_cases.wandering]


def plant(seed, good=1000, later=600, columns=10, kind=sluggish):
    X = kind(np.random.default_rng(seed), good + later, columns)
    return X[:good], X[good:]


def diagnosis(good, later, **options):
    return rp.Monitor(**options).fit(good).diagnose(later)


@pytest.mark.parametrize("kind", STEADY, ids=lambda kind: kind.__name__)
def test_a_good_plant_seldom_alarms_and_a_biased_sensor_is_named_first(kind):
    found = [plants.generated(kind, seed) for seed in range(6)]
    assert np.mean([each["false"] for each in found]) < 0.025
    assert np.mean([each["bias detected"] for each in found]) > 0.85
    assert np.mean([each["blamed first"] for each in found]) > 0.95


def test_a_biased_sensor_is_mostly_named_in_a_plant_that_has_left_its_good_period_behind():
    found = [plants.generated(plant_cases.wandering, seed)["blamed first"] for seed in range(12)]
    assert np.median(found) > 0.95


@pytest.mark.parametrize("level", [0.002, 0.01, 0.05, 0.2])
def test_the_level_is_about_the_share_of_good_rows_that_alarm(level):
    rates = [diagnosis(*plant(seed, 3000, 20_000), level=level).alarm.mean() for seed in SEEDS]
    assert level / 3 < np.mean(rates) < 1.5 * level


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("how", plant_cases.SPOILERS)
def test_faults_in_a_tenth_of_the_good_period_are_left_out(seed, how):
    good, later = plant(seed, (400, 1000, 3000)[seed])
    later[100:, 3] += 1
    spoiled = plant_cases.spoiled(good, later[100:] + np.eye(10)[3], how, np.random.default_rng(0))
    monitor, faulty = rp.Monitor().fit(spoiled), (spoiled != good).any(axis=1)
    assert monitor.support_[faulty].mean() < 0.1 and monitor.support_[~faulty].mean() > 0.9
    assert monitor.diagnose(later).alarm[120:].mean() > 0.98


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("length", [2, 5, 12])
def test_many_bursts_in_the_good_period_leave_the_limits_fine(seed, length):
    good, later = plant(seed, 500)
    walk = remembering(np.random.default_rng(seed), 1100, 1, 0.995)[:, 0]
    good[:, 0], later[:, 0] = walk[:500], walk[500:]
    later[100:, 3] += 0.8
    bursts = (np.arange(500) + 4 * length) % (10 * length) < length
    good[np.ix_(bursts, [0, 3])] += [2, 1]
    monitor = rp.Monitor().fit(good)
    assert monitor.support_[bursts].mean() < 0.1 and monitor.support_[~bursts].mean() > 0.8
    assert monitor.diagnose(later).alarm[120:].mean() > 0.95


@pytest.mark.parametrize("seed", SEEDS)
def test_excursions_that_recur_are_a_habit_but_a_far_worse_one_is_not(seed):
    good, later = plant(seed, 4000, 4000)
    swell = np.tile(np.pad(0.9 * np.hanning(40), 180), 10)
    good[:, 2] += swell
    later[:, 2] += swell
    good[2000:2060, 5] += 4 * np.hanning(60)
    monitor = rp.Monitor().fit(good)
    assert not monitor.support_[2020:2040].any() and monitor.support_.mean() > 0.95
    assert monitor.diagnose(later).alarm.mean() < 0.04


@pytest.mark.parametrize("seed", SEEDS)
def test_a_smooth_sensor_that_jumped_out_and_back_or_once_keeps_its_fine_limit(seed):
    good, later = plant(seed, 600)
    good[:, 0] = later[:, 0] = remembering(np.random.default_rng(seed), 600, 1, 0.999)[:, 0]
    later[300:, 0] += 0.5
    out_and_back, joined = good.copy(), good.copy()
    out_and_back[200:260, 0] += 2
    joined[300:, 0] += 2
    assert not rp.Monitor().fit(out_and_back).support_[200:260].any()
    for period in out_and_back, joined:
        assert diagnosis(period, later).blame[300] == (0,)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_sensor_that_wanders_on_its_own_neither_alarms_nor_hides_the_others(seed):
    good, later = plant(seed, 500, 500)
    walk = np.random.default_rng(seed).normal(size=1000).cumsum() + np.arange(1000) / 5
    good[:, 0], later[:, 0] = walk[:500], walk[500:]
    later[400:, 5] += 1
    monitor = rp.Monitor().fit(good)
    found = monitor.diagnose(later)
    assert monitor.leeway_.argmax() == 0
    assert found.alarm[:400].mean() < 0.03 and (found.blame[420:].str[0] == 5).mean() > 0.95


def test_a_machine_that_often_starts_and_stops_may_do_so():
    rates = [diagnosis(*plant(seed, 2000, 4000, kind=plant_cases.switching)) for seed in range(6)]
    assert np.mean([found.alarm.mean() for found in rates]) < 0.0125


@pytest.mark.parametrize("seed", SEEDS)
def test_a_state_that_takes_a_third_of_the_time_in_a_few_stretches_is_no_fault(seed):
    good, later = plant(seed, 3000, 1200)
    for X in good, later:
        X[np.arange(len(X)) % 600 >= 400, :4] += 6
    monitor = rp.Monitor().fit(good)
    assert monitor.support_.mean() > 0.9 and monitor.diagnose(later).alarm.mean() < 0.05


def test_a_sensor_that_only_ever_drifted_alarms_if_it_runs_away():
    good, later = plant(0, 500, 3000)
    good[:, 0], later[:, 0] = np.split(
        np.arange(3500) ** 2 / 1e4 + good[:, 0].repeat(7) / 99, [500]
    )
    found = diagnosis(good, later)
    assert found.alarm[:100].mean() < 0.1 and set(found.blame[-100:]) == {(0,)}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_coarse_sensor_may_flicker_by_a_step(seed):
    good, later = plant(seed)
    rng = np.random.default_rng(seed)
    for X in good, later:
        X[:, 0] = 32 + (rng.random(len(X)) < 0.07) * rng.normal(1, 0.03, len(X))
    assert diagnosis(good, later).alarm.mean() < 0.03


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("bias", [1.5, 30, 1e6, 1e200])
def test_one_upset_is_one_episode_that_ends_soon_after_its_cause(seed, bias):
    good, later = plant(seed)
    later[200:400, 4] += bias
    episodes = rp.Monitor(0.001).fit(good).episodes(later)
    (upset,) = episodes.query("end >= 200 and start < 420").itertuples()
    assert upset.Index == 0 and upset.blame == (4,)
    assert 200 <= upset.start <= 205 and 399 <= upset.end <= 415


def test_the_score_shows_how_bad_a_lasting_fault_is():
    good, later = plant(0)
    scores = [diagnosis(good, later + size * np.eye(10)[4]).score[100:].mean() for size in (2, 20)]
    assert scores[1] / scores[0] == pytest.approx(10, rel=0.1)


def test_two_biased_sensors_are_both_named_and_no_other():
    bias = 2 * (np.eye(10)[2] - np.eye(10)[7])
    found = [diagnosis(good, later + bias).blame[30:] for good, later in map(plant, range(10))]
    right = [(blame.map(set) == {2, 7}).mean() for blame in found]
    assert np.mean(right) > 0.95 and min(right) > 0.7


@pytest.mark.parametrize("seed", SEEDS)
def test_a_valve_and_its_flow_that_move_together_are_named_and_no_bystander(seed):
    good, later = plant(seed, columns=20)
    for X in good, later:
        X[:, 1] = X[:, 0] + np.random.default_rng(len(X)).normal(0, 0.01, len(X))
    later[:, :2] += 20
    assert set(rp.Monitor().fit(good).episodes(later).blame[0]) == {0, 1}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("columns", [5, 30])
def test_dead_sensors_and_missing_cells_leave_the_others_watched(seed, columns):
    good, later = plant(seed, columns=columns + 3)
    rng = np.random.default_rng(seed)
    later[300:, 4] += 3
    good[500:, 1], later[50:, 0], later[100:110] = np.nan, np.nan, np.nan
    for X in good, later:
        X[rng.random(X.shape) < 0.05] = np.nan
    found = diagnosis(good, later)
    assert np.isfinite(found.score).all() and found.alarm[:300].mean() < 0.04
    assert (found.blame[310:].str[0] == 4).mean() > 0.95


@pytest.mark.parametrize("seed", SEEDS)
def test_a_smooth_sensor_comes_back_from_an_outage_with_no_alarm(seed):
    good, later = plant(seed, 5000, 3000)
    walk = remembering(np.random.default_rng(seed), 8000, 1, 0.995)[:, 0]
    good[:, 0], later[:, 0] = walk[:5000], np.where(np.arange(3000) % 100 < 50, walk[5000:], np.nan)
    assert diagnosis(good, later).alarm[100::100].mean() < 0.1


@pytest.mark.parametrize("seed", SEEDS)
def test_a_sensor_that_fails_and_then_falls_silent_takes_the_blame(seed):
    good, later = plant(seed)
    later[300, 6], later[301:, 6] = -50, np.nan
    assert rp.Monitor().fit(good).episodes(later).blame[0] == (6,)
    assert set(diagnosis(good, later).blame[300:304]) <= {(6,), ()}


@pytest.mark.parametrize("value", [0, 7.3, -1e9])
def test_a_sensor_that_never_varied_alarms_only_when_it_does(value):
    good, later = plant(0)
    good[:, 2] = later[:, 2] = value
    later[500:, 2] += abs(value) / 100 or 0.1
    found = diagnosis(good, later)
    assert found.alarm[:500].mean() < 0.03 and set(found.blame[500:]) == {(2,)}
    assert not diagnosis(np.full((60, 3), value), np.full((9, 3), value)).alarm.any()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_copies_and_totals_of_sensors_are_no_obstacle(dtype):
    good, later = (np.column_stack([X, X[:, 0], X[:, 1:4].sum(axis=1)]) for X in plant(0))
    later[500:, 8] += 2
    found = diagnosis(good.astype(dtype), later.astype(dtype))
    assert found.alarm[:500].mean() < 0.03 and (found.blame[510:].str[0] == 8).all()


def test_units_and_offsets_change_nothing():
    good, later = plant(0)
    later[300:, 4] += 1
    units = np.array([1e-150, 1e150, -1, 1e3, 1e-6, 1, 1, 1, 1, 7])
    plain, scaled = diagnosis(good, later), diagnosis((good + 50) * units, (later + 50) * units)
    np.testing.assert_allclose(scaled.score, plain.score, rtol=1e-5)
    assert list(scaled.blame) == list(plain.blame)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("rows", "columns"), [(50, 1), (50, 2), (50, 16), (120, 40)])
def test_the_shortest_good_periods_give_wide_limits_that_still_work(seed, rows, columns):
    good, later = plant(seed, rows, 400, columns, plant_cases.independent)
    later[300:, 0] += 30
    found = diagnosis(good, later)
    assert found.alarm[:300].mean() < 0.1 and (found.blame[300:].str[0] == 0).mean() > 0.95


def test_real_plants(shared):
    runs = plants.real_plants(shared / "data" / "plants")
    pump, process = plants.real_figures(runs["skab"]), plants.real_figures(runs["tep"])
    assert pump["F"] > 0.81 and pump["early"] < 0.12
    assert process["F"] > 0.97 and process["false"] < 0.02
