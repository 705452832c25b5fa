"""What makes rows a log, and the period of a single series."""

import numpy as np
import pandas as pd
import pytest

import robustpca as rp

pytestmark = pytest.mark.filterwarnings("error")
seeds = pytest.mark.parametrize("seed", range(3))


def log(seed, rows=1500):
    """(frame, truth): eleven sensors with a daily cycle, and one that wanders on its own."""
    rng = np.random.default_rng(seed)
    day = np.arange(rows) * 2 * np.pi / 96
    truth = 20 + np.column_stack([np.sin(day), np.cos(day)]) @ rng.normal(0, 2, (2, 12))
    truth[:, 11] = np.cumsum(rng.normal(0, 0.1, rows))
    index = pd.date_range("2024-03-01", periods=rows, freq="15min")
    return pd.DataFrame(truth + rng.normal(0, 0.1, truth.shape), index, [*"abcdefghijkl"]), truth


def listed(parts, count):
    """The worst episodes, with positions in place of labels."""
    place = parts.data.index.get_loc
    worst = parts.episodes().head(count).itertuples()
    return {(each.column, each.kind): (place(each.start), place(each.end)) for each in worst}


@seeds
@pytest.mark.parametrize("rows", [700, 3000])
def test_a_clean_log_has_next_to_no_episodes(rows, seed):
    parts = rp.decompose(log(seed, rows)[0])
    assert parts.n_outliers < 2 + rows / 300 and set(parts.episodes().kind) <= {"spike"}


@seeds
def test_the_order_of_the_rows_and_the_form_of_the_times_change_nothing(seed):
    frame = log(seed, 600)[0]
    frame.iloc[200:240, 4] += 3
    plain = rp.decompose(frame)
    shuffled = rp.decompose(frame.sample(frac=1, random_state=seed))
    pd.testing.assert_frame_equal(shuffled.episodes(), plain.episodes())
    pd.testing.assert_frame_equal(shuffled.repaired.sort_index(), plain.repaired, check_freq=False)
    bare = rp.decompose(frame.to_numpy(), times=np.arange(600) * 0.25)
    np.testing.assert_array_equal(bare.repaired, plain.repaired)


def test_absent_rows_are_a_gap_but_weekends_are_not():
    frame = log(0, 400)[0].set_axis(pd.bdate_range("2020-01-01", periods=400))
    parts = rp.decompose(frame.drop(frame.index[100:140]))
    (gap,) = parts.episodes().query("kind == 'gap'").itertuples()
    assert (gap.column, gap.start, gap.end) == (None, frame.index[99], frame.index[140])


def seasonal(seed, period, cycles):
    rng = np.random.default_rng(seed)
    count = period * cycles
    truth = 50 + np.tile(rng.normal(0, 5, period), cycles) + np.linspace(0, 20, count)
    return truth + rng.normal(0, 0.5, count), truth


@seeds
@pytest.mark.parametrize(("period", "cycles"), [(7, 40), (24, 12), (96, 30)])
def test_a_series_has_its_period_found_and_its_faults_mended(period, cycles, seed):
    series, truth = seasonal(seed, period, cycles)
    series[40] += 8
    series[100:112] -= 6
    series[200:205] = np.nan
    parts = rp.decompose(series)
    assert parts.period == period and parts.repaired.shape == series.shape
    shift, spike = parts.episodes()[["start", "end", "kind"]].head(2).to_numpy().tolist()
    assert shift == pytest.approx([100, 111, "shift"], abs=3) and spike == [40, 40, "spike"]
    assert np.abs(parts.repair(parts.episodes()) - truth).max() < 3


@seeds
def test_noise_and_a_random_walk_have_no_period(seed):
    steps = np.random.default_rng(seed).normal(size=2000)
    for series in (steps, steps.cumsum()):
        parts = rp.decompose(series)
        assert parts.period is None and parts.n_outliers < 10


def test_a_period_may_be_a_duration_and_a_series_stays_a_series():
    index = pd.date_range("2024-01-01", periods=24 * 12, freq="h")
    series = pd.Series(seasonal(0, 24, 12)[0], index, name="load").drop(index[50:53])
    parts = rp.decompose(series, period="1D")
    assert parts.period == 24 and parts.noise == pytest.approx(0.5, rel=0.25)
    assert parts.repaired.name == "load" and parts.repaired.index.equals(series.index)
    np.testing.assert_array_equal(rp.decompose(series.to_frame()).low_rank["load"], parts.low_rank)


@seeds
def test_a_period_lets_unrelated_columns_be_checked(seed):
    X, truth = map(
        np.column_stack, zip(*(seasonal(seed + 5 * j, 24, 30) for j in range(3)), strict=True)
    )
    X[300, 1] += 15
    parts = rp.decompose(X, period=24)
    assert parts.anomalies(1).iloc[0].tolist()[:2] == [300, 1]
    assert parts.repaired[300, 1] == pytest.approx(truth[300, 1], abs=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"period": "7D"}, "the rows have no dates"),
        ({"period": "often"}, "period must be a whole number of rows"),
        ({"period": 80}, "at most 50 rows"),
        ({"longest_gap": -1}, "longest_gap must be a number of rows from 0"),
        ({"longest_gap": "2h"}, "the rows have no dates"),
        ({"times": False}, "needs rows in time"),
        ({"rank": 1}, "a single series has no rank"),
        ({"method": "pcp"}, "needs method 'consensus'"),
        ({"times": [1, 2]}, "times must be 100 numbers or dates"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.decompose(np.sin(np.arange(100)), **options)


def test_episodes_need_rows_in_time():
    with pytest.raises(rp.InputError, match="episodes need rows in time"):
        rp.decompose(log(0, 200)[0].to_numpy()).episodes()


def test_the_labelled_events_of_the_taxi_series_lead_its_episodes(shared):
    rides = pd.read_csv(shared / "data" / "series" / "taxi.csv", index_col=0, parse_dates=True)
    worst = rp.decompose(rides).episodes().head(10)
    for day in pd.to_datetime(
        ["2014-11-02", "2014-11-27", "2014-12-25", "2015-01-01", "2015-01-27"]
    ):
        assert ((worst.start.dt.floor("D") <= day) & (day <= worst.end)).any()


@seeds
@pytest.mark.parametrize("course", ["decay", "step", "coin", "counts"])
def test_a_series_without_a_cycle_is_left_as_it_is_but_for_its_spike(course, seed):
    rng, time = np.random.default_rng(seed), np.arange(1000)
    series = {
        "decay": rng.normal(100 * np.exp(-time / 100), 0.1),
        "step": rng.normal(10 * (time > 600), 1),
        "coin": 1.0 * (rng.random(1000) < 0.3),
        "counts": 1.0 * rng.poisson(0.5, 1000),
    }[course]
    series[300] += 25
    parts = rp.decompose(series)
    assert parts.period is None and parts.outliers[300] and parts.n_outliers < 8


@seeds
def test_a_period_in_rows_may_skip_weekends(seed):
    series = pd.Series(seasonal(seed, 5, 60)[0], pd.bdate_range("2023-01-02", periods=300))
    for period in (5, np.timedelta64(7, "D")):
        assert rp.decompose(series, period=period).noise == pytest.approx(0.5, rel=0.3)


@seeds
def test_a_stuck_run_is_whole_when_a_period_is_given(seed):
    frame = log(seed)[0]
    frame.iloc[100:160, 0] = frame.iloc[100, 0]
    assert listed(rp.decompose(frame, period="1D"), 1) == {("a", "stuck"): (100, 159)}


def test_rows_with_dates_can_be_taken_for_cases():
    frame = log(0, 300)[0]
    parts = rp.decompose(frame, times=False)
    assert not parts.in_time and parts.low_rank.index.equals(frame.index)
    np.testing.assert_array_equal(parts.low_rank, rp.decompose(frame.to_numpy()).low_rank)


@seeds
def test_a_matrix_has_row_scores_too(seed):
    X = log(seed, 300)[0].to_numpy(copy=True)
    X[7, 3] += 5
    assert rp.decompose(X).row_scores.argmax() == 7
