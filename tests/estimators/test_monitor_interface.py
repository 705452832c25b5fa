import json
import pickle
import tracemalloc
import zipfile
from collections import deque
from itertools import cycle, islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import robustpca as rp
from benchmarks.plant_cases import sluggish

NAMES = ["flow", "inlet °C", "outlet °C", "level", "speed", "load"]


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(0)
    X = sluggish(rng, 900, 6)
    X[700:800, 3] += 3
    X[rng.random(X.shape) < 0.03], X[650] = np.nan, np.nan
    return pd.DataFrame(X, pd.date_range("2025-03-01", periods=900, freq="min", tz="CET"), NAMES)


@pytest.fixture(scope="module")
def monitor(log):
    return rp.Monitor().fit(log[:600])


def test_results_carry_the_labels(monitor, log):
    found, episodes = monitor.diagnose(log[600:]), monitor.episodes(log[600:])
    assert list(found) == ["score", "limit", "alarm", "blame"]
    assert found.index.equals(log.index[600:])
    assert found.alarm.equals(found.score > found.limit) and found.alarm.equals(found.blame != ())
    assert list(episodes) == ["start", "end", "score", "blame"]
    assert episodes.start[0] == log.index[700] and episodes.blame[0] == ("level",)
    assert episodes.score[0] == found.score.max() and episodes.score.is_monotonic_decreasing
    assert monitor.findings(log[600:])[0].startswith("1 upset: level is too high (2025-03-01 11:40")


@pytest.mark.parametrize("stop", [0, 1, 2, 51, 150])
def test_no_row_depends_on_a_later_one(monitor, log, stop):
    later = log[600:]
    assert monitor.diagnose(later[:stop]).equals(monitor.diagnose(later)[:stop])


def test_no_alarms_give_an_empty_table(monitor, log):
    for rows in log[:0], log[600:605]:
        assert monitor.episodes(rows).shape == (0, 4)


@pytest.mark.parametrize(
    "rows_of",
    [
        lambda X: X,
        lambda X: X[NAMES[::-1]],
        lambda X: X.to_numpy(),
        lambda X: iter(X.to_numpy().tolist()),
        lambda X: np.ma.masked_invalid(X.to_numpy()),
        lambda X: (row[::-1] for _, row in X.iterrows()),
        lambda X: (row.dropna().to_dict() for _, row in X.iterrows()),
        lambda X: X.convert_dtypes().itertuples(index=False, name=None),
    ],
)
def test_a_stream_gives_what_diagnose_gives(monitor, log, rows_of):
    found = pd.DataFrame(monitor.stream(rows_of(log[600:])), log.index[600:])
    assert found.equals(monitor.diagnose(log[600:]))


def test_a_long_table_is_judged_across_its_batches_as_a_stream_is():
    X = sluggish(np.random.default_rng(0), 4000, 60)
    X[2500:, 3] += 1
    monitor = rp.Monitor().fit(X[:500])
    assert pd.DataFrame(monitor.stream(X[500:])).equals(
        monitor.diagnose(np.asfortranarray(X[500:]))
    )


def test_a_stream_answers_before_it_asks_again_and_its_memory_is_flat(monitor, log):
    rows = iter(log.to_numpy())
    next(monitor.stream(rows))
    assert len(list(rows)) == len(log) - 1
    peaks, rows = [], list(log.to_numpy())
    for count in 1000, 8000:
        tracemalloc.start()
        deque(monitor.stream(islice(cycle(rows), count)), 0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 20_000


def test_columns_are_matched_by_name(monitor, log):
    shuffled = log[NAMES[::-1]].assign(operator="Al")
    assert monitor.diagnose(shuffled).equals(monitor.diagnose(log))
    with pytest.raises(rp.InputError, match="lacks speed"):
        monitor.diagnose(log.drop(columns="speed"))


def test_another_librarys_table_is_matched_by_name_too(monitor, log):
    table = pa.Table.from_pandas(log[NAMES[::-1]], preserve_index=False)
    expected = list(monitor.diagnose(log).blame)
    assert list(monitor.diagnose(table).blame) == expected
    assert [row.blame for row in monitor.stream(table)] == expected
    assert rp.Monitor().fit(table).columns_ == NAMES[::-1]


@pytest.mark.parametrize("labels", [[9, 8, 7, 6, 5, 4], [("a", at) for at in range(6)]])
def test_labels_need_not_be_strings(log, labels, tmp_path):
    X = log.set_axis(pd.Index(labels), axis=1)
    rp.Monitor().fit(X[:600]).save(tmp_path / "m")
    assert rp.load(tmp_path / "m").episodes(X.iloc[600:, ::-1]).blame[0] == (labels[3],)


def test_an_empty_column_is_named_and_left_unwatched(log):
    X = log.assign(flow=np.nan)
    with pytest.warns(rp.UnreliableWarning, match="not watched.*flow"):
        monitor = rp.Monitor().fit(X[:600])
    expected = rp.Monitor().fit(log[NAMES[1:]][:600]).diagnose(log)
    assert monitor.diagnose(log).equals(expected) and monitor.diagnose(log[NAMES[1:]]).equals(
        expected
    )
    assert list(monitor.diagnose(log.to_numpy()).blame) == list(expected.blame)
    assert [row.blame for row in monitor.stream(log.to_numpy())] == list(expected.blame)


def test_a_single_sensor_may_be_a_series():
    series = pd.Series(np.random.default_rng(0).normal(size=700), name="flow")
    series[600:] += 5
    assert rp.Monitor().fit(series[:500]).episodes(series[500:]).blame[0] == ("flow",)


def test_the_input_is_not_changed(log):
    X = log.to_numpy().copy()
    rp.Monitor().fit(X).diagnose(X)
    np.testing.assert_array_equal(X, log.to_numpy())


def test_a_saved_or_pickled_monitor_is_the_same(monitor, log, tmp_path):
    monitor.save(tmp_path / "plant.rpca")
    for again in rp.load(tmp_path / "plant.rpca"), pickle.loads(pickle.dumps(monitor)):
        assert type(again) is rp.Monitor and again.get_params() == clone(monitor).get_params()
        assert again.diagnose(log[NAMES[::-1]]).equals(monitor.diagnose(log))
        assert again.findings(log) == monitor.findings(log)
    with pytest.raises(rp.InputError, match="already exists"):
        monitor.save(tmp_path / "plant.rpca")


@pytest.mark.parametrize("field", ["memory", "variances", "limits", "watched_", "covariance"])
def test_a_saved_monitor_with_a_field_of_the_wrong_size_is_refused(monitor, field, tmp_path):
    monitor.save(tmp_path / "a")
    with zipfile.ZipFile(tmp_path / "a") as whole, zipfile.ZipFile(tmp_path / "b", "w") as cut:
        assert field in json.loads(whole.read("model.json"))["arrays"]
        for name in whole.namelist():
            cut.writestr(name, whole.read("support_.npy" if name == f"{field}.npy" else name))
    with pytest.raises(rp.InputError, match="damaged"):
        rp.load(tmp_path / "b")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, X: rp.Monitor().fit(np.ones((100, 52))), "52 columns .* 156 rows .* has 100"),
        (lambda m, X: rp.Monitor().fit(X[:5]), "too short.* 50 rows .* has 5"),
        (lambda m, X: rp.Monitor().fit(X * np.nan), "too short.* has 0"),
        (lambda m, X: rp.Monitor(0).fit(X), "level"),
        (lambda m, X: rp.Monitor("1%").fit(X), "level"),
        (lambda m, X: rp.Monitor().fit(X[::-1]), "time order"),
        (lambda m, X: rp.Monitor().fit(X.assign(who="Al")), "'who' holds 'Al'"),
        (lambda m, X: rp.Monitor().fit(X[["flow", "flow"]]), "two are named 'flow'"),
        (lambda m, X: m.diagnose(X.to_numpy()[:, :5]), "5 columns.* fitted to 6"),
        (lambda m, X: m.diagnose(X.assign(load=np.inf)), "infinity at row 2025.* column 'load'"),
        (lambda m, X: m.diagnose("log.csv"), "read the file"),
        (lambda m, X: m.stream("log.csv"), "iterable of rows"),
        (lambda m, X: list(m.stream([[1, 2]])), "2 cells"),
        (lambda m, X: list(m.stream([["a"] * 6])), "must hold numbers"),
        (lambda m, X: list(m.stream([{"FLOW": 1}])), "none of the fitted columns"),
        (lambda m, X: list(m.stream(X.itertuples())), "give dicts"),
        (lambda m, X: list(m.stream([[np.inf] * 6])), "infinity at row 0, column 'flow'"),
    ],
)
def test_bad_input_gets_its_cause(monitor, log, call, message):
    with pytest.raises(rp.InputError, match=message):
        call(monitor, log)


def test_it_must_be_fitted_first(log):
    with pytest.raises(NotFittedError):
        rp.Monitor().diagnose(log)


def test_the_control_chart_shows_the_limit_and_marks_the_alarms(monitor, log):
    found = monitor.diagnose(log[600:])
    for ax in rp.plots.control_chart(monitor, log[600:]), rp.plots.control_chart(found):
        lines = {line.get_label(): line.get_ydata() for line in ax.lines}
        assert lines["limit"][0] == monitor.limit_ and ax.get_xlabel() == "CET"
        np.testing.assert_array_equal(lines["alarm"], found.score[found.alarm])
        ax.figure.canvas.draw()
    with pytest.raises(rp.InputError, match="needs a Monitor and some rows"):
        rp.plots.control_chart(monitor)


def test_the_findings_tell_of_empty_rows_and_dead_sensors(monitor, log):
    later = log[:300].copy()
    assert "no reading" not in " ".join(monitor.findings(later))
    later.iloc[200:, 1], later.iloc[50:57] = np.nan, np.nan
    found = monitor.findings(later)
    assert "No alarm is possible in 7 rows with no reading." in found
    assert f"These have no reading in the last 29 rows: {later.columns[1]}." in found


def test_the_control_chart_draws_no_line_across_a_long_pause(monitor, log):
    times = pd.date_range("2025", periods=2000, freq="h").delete(slice(100, 1900))
    line = rp.plots.control_chart(monitor, log[:200].set_axis(times)).lines[0].get_ydata()
    assert np.flatnonzero(np.isnan(line)).tolist() == [100]
