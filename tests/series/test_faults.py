"""Sure faults are replaced; shifts and drifts are reported, and replaced on request."""

import numpy as np
import pandas as pd
import pytest

import robustpca as rp
from benchmarks.log_cases import hourly

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.parametrize("seed", range(3))]
sizes = pytest.mark.parametrize("rows", [1000, 2500])


def rooms(seed, rows=1500, columns=8):
    """(log, truth): temperatures that share a daily cycle and the weather."""
    rng = np.random.default_rng(seed)
    day, weather = np.sin(2 * np.pi * np.arange(rows) / 96), np.cumsum(rng.normal(0, 0.05, rows))
    truth = 20 + np.outer(day, rng.uniform(1, 3, columns))
    truth += np.outer(weather, rng.uniform(0.3, 1, columns))
    return hourly(rng.normal(truth, 0.1)), truth


def walk(seed, rows=1500):
    return np.cumsum(np.random.default_rng(100 + seed).normal(0, 0.1, rows))


def placed(parts):
    """The episodes, with positions in place of labels."""
    episodes, place = parts.episodes(), parts.data.index.get_indexer
    return episodes.assign(start=place(episodes.start), end=place(episodes.end))


def test_each_kind_of_fault_is_one_episode(seed):
    log, truth = rooms(seed)
    log[8] = wandering = walk(seed)
    log.iloc[100:160, 0] = log.iloc[100, 0]
    log.iloc[500:620, 1] += 0.6
    log.iloc[900:960, 2] = np.nan
    log.iloc[1200, 3] -= 3
    log.iloc[1300, 8] += 1.5  # well inside this column's range
    parts = rp.decompose(log)
    found = placed(parts).sort_values("column")
    assert found[["column", "kind", "replaced"]].to_numpy().tolist() == [
        [0, "stuck", True],
        [1, "shift", False],
        [2, "gap", True],
        [3, "spike", True],
        [8, "spike", True],
    ]
    ends = [[100, 159], [500, 619], [900, 959], [1200, 1200], [1300, 1300]]
    np.testing.assert_allclose(found[["start", "end"]], ends, atol=3)
    np.testing.assert_allclose((found.value - found.expected)[1:], [0.6, np.nan, -3, 1.5], atol=0.3)
    assert parts.outliers.equals(parts.repaired.ne(log) & log.notna())
    assert parts.repaired[1].equals(log[1]) and parts.anomalies(None).shape[0] == 62
    assert np.abs(parts.repair(parts.episodes()) - np.c_[truth, wandering]).max(axis=None) < 0.6
    assert (
        parts.row_scores.iloc[np.r_[100:160, 505:615, 1200]].min() > parts.row_scores.median() + 1
    )


def test_repair_replaces_just_the_episodes_that_it_is_given(seed):
    log = rooms(seed)[0]
    log.iloc[500:620, 1] += 2
    log.iloc[[550, 900], 1] = -999, np.nan
    log.iloc[1200, 3] -= 3
    parts = rp.decompose(log := log.sample(frac=1, random_state=seed))
    episodes = parts.episodes()
    assert parts.repair(episodes[:0]).equals(log)
    assert parts.repair(episodes[episodes.replaced]).equals(parts.repaired)
    shift = episodes[episodes.kind == "shift"].reset_index(drop=True)
    changed = (parts.repair(shift) - log).abs().sort_index() > 0
    assert np.argwhere(changed).tolist() == [[row, 1] for row in range(500, 620)]
    assert parts.repair(shift.iloc[0]).equals(parts.repair(shift))
    with pytest.raises(rp.InputError, match="has no drift in column 1"):
        parts.repair(shift.assign(kind="drift"))
    with pytest.raises(rp.InputError, match="takes rows of episodes"):
        parts.repair("shift")


@pytest.mark.parametrize(("offset", "rows"), [(0.5, (400, 850)), (1, (300, 900)), (3, (950, 1500))])
def test_a_lasting_offset_is_not_taken_into_the_fit(offset, rows, seed):
    log, truth = rooms(seed)
    log.iloc[slice(*rows), 1] += offset
    parts = rp.decompose(log)
    worst = placed(parts).iloc[0]
    assert (worst.column, worst.kind, parts.n_outliers) == (1, "shift", 0)
    assert (worst.start, worst.end + 1) == pytest.approx(rows, abs=16)
    assert worst.value - worst.expected == pytest.approx(offset, rel=0.15)
    assert abs(np.mean(parts.repair(parts.episodes())[1] - truth[:, 1])) < 0.03


@sizes
def test_an_offset_in_a_column_that_wanders_on_its_own_is_reported(rows, seed):
    log = rooms(seed, rows)[0].assign(level=walk(seed, rows))
    log.iloc[300:380, -1] += 2
    worst = placed(rp.decompose(log)).iloc[0]
    assert worst[:4].tolist() == ["level", 300, 379, "shift"]


@sizes
@pytest.mark.parametrize("power", [1, 2])
def test_a_drift_is_reported_and_repaired_on_request(rows, power, seed):
    log, truth = rooms(seed, rows)
    log[5] += 3 * np.linspace(-1.5, 1, rows).clip(0) ** power
    parts = rp.decompose(log)
    worst = placed(parts).iloc[0]
    assert (worst.column, worst.kind, parts.n_outliers) == (5, "drift", 0) and worst.end > rows - 5
    assert np.abs(parts.repair(parts.episodes()[:1]) - truth).max(axis=None) < 1.2


def test_of_two_sensors_the_one_that_jumps_is_blamed(seed):
    log = rooms(seed, 1344, 2)[0]
    log.iloc[500:540, 0] += 3
    log.iloc[900, 1] -= 3
    parts = rp.decompose(log)
    assert np.argwhere(parts.outliers).tolist() == [[900, 1]]
    found = placed(parts).sort_values("start")[["column", "start", "end"]]
    assert found.to_numpy().tolist() == [[0, 500, 539], [1, 900, 900]]


@sizes
@pytest.mark.parametrize("code", [-999, 6553.5])
def test_codes_are_replaced_and_the_cells_between_them_are_kept(code, rows, seed):
    log, truth = rooms(seed, rows)
    log.loc[codes := np.random.default_rng(seed).random(rows) < 0.2, 2] = code
    parts = rp.decompose(log)
    assert (parts.outliers[2] == codes).all() and np.abs(parts.repaired - truth).max(
        axis=None
    ) < 0.6


@pytest.mark.parametrize("share", [0.005, 0.05])
def test_scattered_spikes_are_mended(share, seed):
    log, rng = rooms(seed)[0], np.random.default_rng(seed)
    spiked = rng.random(log.shape) < share
    log += spiked * rng.choice([-1, 1], log.shape) * rng.uniform(2, 9, log.shape)
    flagged = rp.decompose(log).outliers.to_numpy()
    assert flagged[spiked].mean() > 0.97 and flagged[~spiked].mean() < 0.001


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_row_of_zeros_is_a_dropout(dtype, seed):
    log, truth = rooms(seed, 600)
    log.iloc[300] = 0
    parts = rp.decompose(log.astype(dtype))
    assert parts.outliers.iloc[300].all() and (parts.repaired.dtypes == dtype).all()
    assert np.abs(parts.repaired.iloc[300] - truth[300]).max() < 0.6


def test_zeros_are_replaced_only_where_the_other_columns_contradict_them(seed):
    log, truth = rooms(seed)
    log["flow"] = 50 + walk(seed)
    log.iloc[300:400, 2] = log.iloc[700:800, -1] = 0
    parts = rp.decompose(log)
    stuck = parts.episodes().query("kind == 'stuck'")
    assert dict(zip(stuck.column, stuck.replaced, strict=True)) == {2: True, "flow": False}
    assert np.abs(parts.repaired[2] - truth[:, 2]).max() < 0.6


def test_a_frozen_sensor_that_nothing_can_stand_in_for_becomes_missing(seed):
    log = rooms(seed)[0].assign(level=walk(seed))
    log.iloc[300:500, -1] = log.iloc[300, -1]
    assert np.flatnonzero(rp.decompose(log).repaired.level.isna()).tolist() == [*range(300, 500)]
    assert rp.decompose(log, longest_gap=200).repaired.notna().all(axis=None)


@pytest.mark.parametrize("night", [0, 0.5])
def test_a_sensor_that_freezes_is_told_from_its_nights(night, seed):
    sun = np.sin(np.arange(1500) * np.pi / 48).clip(0)
    series = night + (800 * sun * np.random.default_rng(seed).uniform(0.7, 1, 1500)).round(1)
    series[490:510] = series[490]
    stuck = rp.decompose(series).episodes().query("kind == 'stuck'")
    assert stuck[["start", "end"]].to_numpy().tolist() == [[490, 509]]


def test_neighbours_in_time_fill_what_the_row_cannot(seed):
    log, truth = rooms(seed)
    log[8] = wandering = walk(seed)
    log.iloc[50::70, 8] = log.iloc[300] = np.nan
    errors = np.abs(rp.decompose(log).repaired.to_numpy() - np.c_[truth, wandering])
    assert errors[50::70, 8].mean() < 0.1 and errors[300].max() < 0.4


@pytest.mark.parametrize(
    ("longest", "filled"),
    [
        (None, [200, 400]),
        (0, []),
        (3, [200]),
        ("60h", [200, 400, 600]),
        (np.inf, [200, 400, 600, 800]),
    ],
)
def test_a_gap_is_filled_only_as_far_as_it_is_supported_or_allowed(longest, filled, seed):
    log = rooms(seed)[0].assign(level=walk(seed))
    log.iloc[200:203, -1] = log.iloc[400:460, 0] = log.iloc[600:660, -1] = np.nan
    log.iloc[800:1100] = np.nan
    parts = rp.decompose(log, longest_gap=longest)
    whole = parts.repaired.notna().all(axis=1)
    assert [row for row in (200, 400, 600, 800) if whole.iloc[row]] == filled
    assert sorted(set(placed(parts).query("replaced").start)) == filled


def test_a_constant_column_changes_nothing(seed):
    series = rooms(seed)[0][[0]]
    series.iloc[492:501] -= 2
    alone, beside = (rp.decompose(log).episodes() for log in (series, series.assign(battery=3.6)))
    assert len(alone)
    pd.testing.assert_frame_equal(alone, beside)


@pytest.mark.parametrize("scale", [1e-140, -1e-3, 1e140])
def test_units_change_nothing(scale, seed):
    log = rooms(seed, 600)[0]
    log.iloc[100, 2], log.iloc[200:240, 3], log.iloc[300:304, 0] = 30, 19.5, np.nan
    plain, scaled = rp.decompose(log), rp.decompose(log * scale)
    assert plain.outliers.equals(scaled.outliers) and plain.n_outliers == 41
    np.testing.assert_allclose(scaled.repaired / scale, plain.repaired, atol=0.02)


def test_a_sensor_that_keeps_freezing_is_reported(seed):
    log = rooms(seed)[0]
    for start in range(100, 1400, 210):
        log.iloc[start : start + 40, 0] = log.iloc[start, 0]
    assert placed(rp.decompose(log)).query("kind == 'stuck'").shape[0] == 7


@pytest.mark.parametrize("rows", [1, 3, 10])
def test_a_row_of_nines_is_a_code_in_any_column(rows, seed):
    log = rooms(seed)[0].assign(setting=20.0, total=np.abs(walk(seed)).cumsum() / 50)
    log.iloc[200 : 200 + rows], log.iloc[900, 0] = -999, -9999
    assert rp.decompose(log).outliers.equals(log < -100)


@pytest.mark.parametrize("rows", [2, 5, 8, 12])
def test_a_dropout_of_any_length_is_replaced(rows, seed):
    log = rooms(seed)[0] + 100
    log.iloc[200 : 200 + rows, 1] = 0
    assert rp.decompose(log).outliers.equals(log == 0)


def test_a_blank_time_or_plain_dates_leave_the_rows_in_time(seed):
    log = rooms(seed, 600)[0].set_axis(pd.date_range("2020-01-01", periods=600))
    log.iloc[200:260, 1] += 2
    for index in log.index.where(np.arange(600) != 5), log.index.date:
        parts = rp.decompose(log.set_axis(index))
        assert parts.episodes().kind.tolist() == ["shift"] and not parts.n_outliers


def test_a_gap_in_a_switch_is_filled_with_one_of_its_levels(seed):
    log = rooms(seed)[0].assign(valve=np.arange(1500) // 100 % 2 * 99.0)
    log.iloc[498:502, -1] = np.nan
    parts = rp.decompose(log)
    assert set(parts.repaired["valve"]) == {0, 99} and not parts.n_outliers


def test_a_wandering_column_does_not_stand_in_for_another(seed):
    trend = np.linspace(0, 40, 1500)
    log = hourly(np.c_[walk(seed) + trend, walk(seed + 9) + trend, walk(seed + 19) + trend])
    log.iloc[700:760, 0] = np.nan
    assert rp.decompose(log).repaired.iloc[700:760, 0].isna().all()


def test_a_gap_is_not_filled_from_columns_that_its_sensor_has_left(seed):
    log = rooms(seed)[0]
    log.iloc[640:700, 0] += 5
    log.iloc[700:760, 0] = np.nan
    assert rp.decompose(log).repaired.iloc[700:760, 0].isna().all()


@pytest.mark.parametrize(
    ("noise", "rows", "filled"), [(0.1, 40, True), (0.1, 400, False), (0.6, 40, False)]
)
def test_only_a_clear_cycle_fills_a_gap_and_not_for_long(noise, rows, filled, seed):
    series = np.random.default_rng(seed).normal(np.sin(np.arange(3000) * np.pi / 12), noise)
    series[1000 : 1000 + rows] = np.nan
    assert (np.isnan(rp.decompose(series, period=24).repaired[1000 : 1000 + rows]) != filled).all()
