import csv
import io
import json
import re
import shlex
import signal
import subprocess
import sys
from html import unescape

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import robustpca as rp
from benchmarks.plant_cases import sluggish
from robustpca.base import compiled
from robustpca.cli import watching, watching_live
from robustpca.cli.main import main
from robustpca.io.tables import piped
from robustpca.report import monitor as report
from robustpca.series.monitor.alarms import Episode

NAMES = ["flow", "inlet °C", "=1+1", "level <b>", "speed", "load"]


@pytest.fixture(autouse=True)
def _in_a_folder_with_few_traces(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(report, "FEWEST_TRACED", 0)


@pytest.fixture
def log():
    X = sluggish(np.random.default_rng(0), 900, 6) + 20
    X[700:800, 3] += 3
    times = pd.date_range("2025-03-01", periods=900, freq="h", name="time")
    log = pd.DataFrame(X, times, NAMES).round(4)
    log.to_csv("log.csv")
    return log


def run(line, text=None, status=0):
    result = CliRunner().invoke(main, ["monitor", *shlex.split(line)], text, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def scores_of(log, first=0, last=600):
    return rp.Monitor().fit(log[first:last]).diagnose(log[last:]).score.to_numpy()


def written(name, folder="out"):
    return pd.read_csv(f"{folder}/{name}.csv")


def test_a_file_gets_scores_episodes_a_model_and_a_report(log, tmp_path):
    result = run("log.csv -o out --good 1..600")
    assert result.stdout.startswith(
        "1 upset: level <b> is too high (2025-03-30 04:00 to 2025-04-03"
    )
    np.testing.assert_allclose(written("scores").score, scores_of(log))
    assert list(written("scores").row) == list(range(601, 901))
    upset = written("episodes").iloc[0]
    assert (upset.first_row, upset.blame, upset.upset) == (701, "level <b>", True)
    assert upset.value - upset.expected == pytest.approx(3, abs=0.2)
    summary = json.loads((tmp_path / "out/summary.json").read_text("utf-8"))
    assert summary["upsets"] == 1 and summary["alarms"] == written("scores").alarm.sum()
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert 'alt="Control chart' in page and 'alt="Trace: level &lt;b&gt; is too high' in page
    assert "level <b>" not in page
    command = unescape(re.sub("<.*?>", "", re.search("<pre.*?>(.*)</pre>", page)[1]))
    run(command.removeprefix("robustpca monitor"))
    assert written("scores", "out-repeat").equals(written("scores"))
    assert "already holds" in run("log.csv -o out --good 600", status=1).stderr


@pytest.mark.parametrize(
    "span", ["600", "1-600", "0:600", "..2025-03-25", "'2025-03-01 00:00 to 2025-03-25 23:00'"]
)
def test_the_good_period_is_a_span_of_rows_or_times(log, span):
    run(f"log.csv -o out --good {span}")
    np.testing.assert_allclose(written("scores").score, scores_of(log))


def test_times_may_have_a_zone_or_be_numbers(log):
    log.tz_localize("+02:00").to_csv("zoned.csv")
    run("zoned.csv -o zoned --good ..2025-03-25T23:00+02:00")
    log.set_axis(pd.Index(np.arange(900) / 2, name="time (s)")).to_csv("seconds.csv")
    run("seconds.csv -o seconds --good 0.0..299.5")
    for folder in "zoned", "seconds":
        np.testing.assert_allclose(written("scores", folder).score, scores_of(log))


def test_rows_before_the_good_period_are_watched_too(log):
    run("log.csv -o out --good 811..")
    assert len(written("scores")) == 810 and written("episodes").first_row[0] == 701


def test_a_period_that_is_the_whole_file_gives_just_the_model(log):
    assert "no rows lie outside" in run("log.csv -o out --good 1..").stdout
    assert rp.load("out").columns_ == NAMES and written("scores").empty


@pytest.mark.parametrize("form", ["parquet", "xlsx", "newest first", "long", "npy"])
def test_it_reads_what_matrix_reads(log, form):
    name, span = "other.csv", "..2025-03-25"
    if form == "newest first":
        log[::-1].to_csv(name, sep=";", decimal=",")
    elif form == "long":
        log.rename_axis(columns="tag").stack().rename("value").to_csv(name)
    elif form == "npy":
        np.save(name := "other.npy", log.to_numpy())
        span = "600"
    else:
        log = log.rename(columns={"=1+1": "sum"})
        (log.to_parquet if form == "parquet" else log.to_excel)(name := f"other.{form}")
    run(f"{name} -o out --good {span}")
    np.testing.assert_allclose(written("scores").score, scores_of(log), rtol=1e-6)
    run(f"{name} -o again --model out")
    assert written("episodes", "again").score[0] == pytest.approx(written("episodes").score[0])


def test_a_saved_monitor_finds_its_columns_by_name_and_bears_a_dead_one(log):
    monitor = rp.Monitor().fit(log[:600])
    monitor.save("plant.rpca")
    later = log[600:].assign(flow=np.nan)
    later[NAMES[::-1]].assign(spare=later["load"] * 2).to_csv("later.csv")
    run("later.csv -o out --model plant.rpca")
    np.testing.assert_allclose(written("scores").score, monitor.diagnose(later).score)


def test_an_episode_in_which_the_blamed_sensor_has_no_reading_is_told(log, monkeypatch):
    log.iloc[600:, 0] = np.nan
    log.to_csv("log.csv")
    silent = Episode(850, 851, 2, 99.0, np.eye(6)[0])
    monkeypatch.setattr(watching, "episodes_of", lambda *given: [silent] * (given[-1] > 0))
    assert "flow has fallen silent" in run("log.csv -o out --good 600").stdout
    assert written("episodes").value.isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "name the good period"),
        ("--good 600 --model m.rpca", "leave out either"),
        ("--good 20", "too short"),
        ("--good 1..2000", "only 900"),
        ("--good 600..1", "ends before it starts"),
        ("--good 2031-01-01..", "holds no row"),
        ("--good ..yesterday", "'yesterday' is neither"),
        ("--good 600 --level 3", "level"),
        ("--model pca.rpca", "holds a RobustPCA"),
        ("--model m.rpca", "lacks columns that the model needs: absent"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_nothing(log, options, message, tmp_path):
    rp.RobustPCA().fit(log).save("pca.rpca")
    rp.Monitor().fit(log.rename(columns={"flow": "absent"})).save("m.rpca")
    result = CliRunner().invoke(main, ["monitor", "log.csv", "-o", "out", *options.split()])
    assert result.exit_code and message in result.stderr and not (tmp_path / "out").exists()


@pytest.mark.parametrize("size", [150, 1 << 16])
def test_a_pipe_gives_what_a_file_gives_however_it_arrives(log, size, monkeypatch, tmp_path):
    monkeypatch.setattr(piped, "_BYTES_AT_ONCE", size)
    run("log.csv -o file --good 600")
    result = run("- -o out --good 600", log.to_csv(sep=";", decimal=",", lineterminator="\r\n"))
    pd.testing.assert_frame_equal(written("scores"), written("scores", "file"))
    episodes = written("episodes", "file").sort_values("first_row", ignore_index=True)
    pd.testing.assert_frame_equal(written("episodes"), episodes.iloc[:, :-2])
    assert list(written("alarms").row) == list(episodes.first_row)
    assert len(result.stdout.splitlines()) == len(episodes)
    assert "Alarm at 2025-03-30 04:00:00 (row 701): level <b>." in result.stdout
    assert "level &lt;b&gt;" in (tmp_path / "out/report.html").read_text("utf-8")


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("layout", [{"header": False}, {"header": False, "index": False}, {}])
def test_a_pipe_needs_no_names_if_its_columns_are_in_order(log, named, layout):
    rp.Monitor().fit(log[:600] if named else log[:600].to_numpy()).save("m.rpca")
    run("- -o out --model m.rpca", log[600:650].to_csv(**layout))
    np.testing.assert_allclose(written("scores").score, scores_of(log)[:50])


def test_a_pipe_goes_on_past_what_it_cannot_read(log):
    rp.Monitor().fit(log[:600]).save("m.rpca")
    later = log[600:].astype(object)
    later.iloc[5, 0], later.iloc[6, 1], later.iloc[7, 4] = "Bad Input", np.inf, -999
    lines = later.to_csv().splitlines()
    lines[20:21] = lines[20][:25], lines[0], ""
    result = run("- -o out --model m.rpca --missing -999", "\n".join(lines))
    assert result.stderr.count("Warning") == 1 and len(written("scores")) == 300
    assert list(written("episodes").query("upset").first_row) == [101]


def test_a_pipe_takes_no_number_with_another_decimal_mark_for_a_reading(log):
    rp.Monitor().fit(log[:600]).save("m.rpca")
    later = log[600:610].astype(object)
    later.iloc[5, 0] = "20.500,25"
    result = run("- -o out --model m.rpca", later.to_csv(sep=";", lineterminator="\r"))
    assert "'20.500,25'" in result.stderr and not written("scores").alarm.any()


def test_a_pipe_with_no_rows_leaves_empty_lists(log):
    rp.Monitor().fit(log[:600]).save("m.rpca")
    assert "No rows came" in run("- -o out --model m.rpca", log[:0].to_csv()).stderr
    assert written("scores").empty and written("episodes").empty


def test_a_users_text_is_no_formula_and_a_long_feed_reports_its_last_rows(log, monkeypatch):
    monkeypatch.setattr(watching_live, "REPORTED_ROWS", 50)
    log.iloc[620:630, 2] += 9
    result = run("- -o out --good 600", log.to_csv())
    assert "'=1+1" in set(written("alarms").blame) & set(written("episodes").blame)
    assert "of the last 50 rows. All 300 have 2 upsets" in result.stderr


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ("--good 600", 0, "the pipe is empty"),
        ("--good 600", 100, "ended after 99 rows"),
        ("--good ..2025-03-25", 900, "span of rows"),
    ],
)
def test_a_pipe_is_refused_with_the_cause(log, options, rows, message, tmp_path):
    text = "".join(io.StringIO(log.to_csv()).readlines()[:rows])
    assert message in run(f"- -o out {options}", text, 1).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_an_alarm_is_written_while_the_pipe_is_open_and_a_signal_ends_it_well(log, tmp_path):
    rp.Monitor().fit(log[:600]).save("m.rpca")
    command = [sys.executable, "-m", "robustpca", "monitor", "-", "-o", "out", "--model", "m.rpca"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(log[695:701].to_csv().encode())
        process.stdin.flush()
        assert b"(row 6): level <b>" in process.stdout.readline()
        assert list(written("alarms").row) == [6]
        process.send_signal(signal.SIGTERM)
        process.wait(60)
    assert list(written("episodes").first_row) == [6] and (tmp_path / "out/summary.json").exists()


@pytest.mark.parametrize("fit", ["--good 600", "--model first"])
def test_a_pipe_takes_the_row_names_that_r_writes(log, fit):
    run("log.csv -o first --good 600")
    named = log.set_axis(np.arange(1, 901).astype(str))
    run(f"- -o out {fit}", named.to_csv(index_label=False, quoting=csv.QUOTE_NONNUMERIC))
    np.testing.assert_allclose(written("scores").score[-200:], scores_of(log)[-200:], rtol=1e-3)


def test_a_feed_that_cannot_be_read_gets_no_all_clear(log):
    result = run("- -o out --good 600", log[:600].to_csv() + "offline\n" * 50)
    assert "no reading in 50 rows" in result.stderr and "No upset" not in result.stderr


def test_a_column_that_the_model_lacks_is_not_told_as_analysed(log):
    run("log.csv -o first --good 600")
    log.assign(spare=log["flow"] / 3).to_csv("more.csv")
    told = run("more.csv -o out --model first").stdout
    assert "Analysed 6 columns" in told and "spare (not watched)" in told


def test_a_small_log_needs_no_compiled_code(log, monkeypatch):
    log[650:730].to_csv("small.csv")
    wanted = scores_of(log[650:730], last=50)
    monkeypatch.setattr(compiled, "compiled", None)
    run("small.csv -o out --good 50")
    np.testing.assert_allclose(written("scores").score, wanted, rtol=1e-6)
