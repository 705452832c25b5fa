import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import robustpca as rp
from robustpca.cli.main import main

A = np.outer(np.arange(11, 31), np.arange(11, 26))
B = A.copy()
B[2, 3] += 500
DAYS = pd.date_range("2024-01-01", periods=20, name="day")
FRAME = pd.DataFrame(B, DAYS).add_prefix("s")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(source, *options, fails=False):
        arguments = ["matrix", source, "-o", "out", *options]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result.output

    return run


@pytest.mark.parametrize(
    ("suffix", "save", "load"),
    [
        ("csv", FRAME.to_csv, lambda path: pd.read_csv(path, index_col=0, parse_dates=True)),
        ("xlsx", FRAME.to_excel, lambda path: pd.read_excel(path, index_col=0, engine="openpyxl")),
        ("parquet", FRAME.to_parquet, pd.read_parquet),
    ],
)
def test_the_parts_take_the_kind_and_labels_of_the_input(run, suffix, save, load):
    save(f"in.{suffix}")
    printed = run(f"in.{suffix}")
    assert printed.startswith("s3 jumped to 682 on 2024-01-03, where 182 was expected.")
    assert "1 of 300 cells is an outlier; the rest has rank 1, exactly." in printed
    for name, expected in ("low_rank", A), ("sparse", B - A):
        part = load(f"out/{name}.{suffix}")
        assert_allclose(part, expected, atol=1e-8)
        assert list(part.index) == list(DAYS) and list(part) == list(FRAME)
    anomalies = pd.read_csv("out/anomalies.csv")
    assert list(anomalies) == ["row", "day", "column", "value", "expected", "score"]
    assert anomalies.iloc[:, :4].to_numpy().tolist() == [[3, "2024-01-03", "s3", 682]]


@pytest.mark.parametrize("dtype", ["i8", ">f8", "f4"])
def test_an_array_gives_arrays(run, dtype):
    np.save("in.npy", B.astype(dtype))
    run("in.npy")
    assert_allclose(np.load("out/low_rank.npy"), A, rtol=1e-5)
    assert_allclose(np.load("out/sparse.npy"), B - A, atol=1e-3)
    assert pd.read_csv("out/anomalies.csv").loc[0, ["row", "column"]].tolist() == [3, 4]


def test_a_bare_matrix_has_its_missing_cell_filled(run):
    X = B.astype(float)
    X[5, 5] = np.nan
    np.savetxt("in.txt", X)
    assert "1 cell missing" in run("in.txt")
    assert_allclose(np.loadtxt("out/low_rank.tsv"), A)


def test_a_clean_matrix_has_an_empty_list_of_anomalies(run):
    np.save("in.npy", A)
    assert run("in.npy").startswith("No outliers among 300 cells")
    assert pd.read_csv("out/anomalies.csv").empty


def test_the_command_gives_the_library_result_with_its_settings(run):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 2)) @ rng.normal(size=(2, 40)) + rng.normal(0, 0.01, (60, 40))
    X[rng.random(X.shape) < 0.05] += 9
    pd.DataFrame(X).to_csv("in.csv", index=False)
    run("in.csv", "--rank", "2", "--noise", "0.01", "--random-state", "3")
    settings = json.loads(Path("out/summary.json").read_text())["settings"]
    parts = rp.decompose(X, **{name: settings[name] for name in ("rank", "noise", "random_state")})
    assert (settings["rank"], settings["noise"], settings["random_state"]) == (2, 0.01, 3)
    assert_allclose(pd.read_csv("out/low_rank.csv"), parts.low_rank, atol=1e-9)
    assert len(pd.read_csv("out/anomalies.csv")) == parts.outliers.sum() > 20


def test_an_unreliable_split_is_the_first_thing_said(run):
    np.save("in.npy", np.random.default_rng(0).normal(size=(40, 40)))
    assert "The split is unreliable: " in run("in.npy", "--rank", "2", "--noise", "0")
    summary = json.loads(Path("out/summary.json").read_text())
    assert summary["verdict"] == "unreliable" and summary["cause"] and summary["warnings"]


def test_a_refusal_leaves_no_output_and_an_earlier_result_stays(run):
    np.save("in.npy", B)
    assert "rank 99" in run("in.npy", "--rank", "99", fails=True)
    assert not Path("out").exists()
    run("in.npy")
    FRAME.to_csv("in.csv")
    assert "--force" in run("in.csv", fails=True)
    run("in.csv", "--force")
    assert [path.name for path in Path("out").glob("low_rank.*")] == ["low_rank.csv"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["in.csv", "in.npy"])
def test_an_anomaly_has_the_value_that_the_file_has(run, name, seed):
    rng = np.random.default_rng(seed)
    X = np.outer(rng.uniform(5, 9, 40 + 30 * seed), rng.uniform(1e5, 5e5, 8)).round(2)
    X[[2, 30, 11], [3, 0, 5]] = 1.65, 0.07, -12.3
    np.save(name, X) if name == "in.npy" else np.savetxt(name, X, delimiter=",")
    run(name)
    listed = pd.read_csv("out/anomalies.csv", dtype=str)["value"]
    assert set(listed[:3]) == {"1.65", "0.07", "-12.3"}


@pytest.mark.parametrize("clock", ["dates", "seconds"])
@pytest.mark.parametrize("sensors", [1, 6])
def test_a_log_gets_its_episodes_and_its_repairs(run, sensors, clock):
    truth = 20 + 3 * np.sin(2 * np.pi * np.arange(600) / 24)[:, None]
    values = np.random.default_rng(sensors).normal(truth, 0.1, (600, sensors)).round(3)
    values[200:230, 0] = 19.5
    times = (
        pd.date_range("2024-03-01", periods=600, freq="h")
        if clock == "dates"
        else np.arange(600) / 4
    )
    pd.DataFrame(values, pd.Index(times, name="time")).add_prefix("t").to_csv("log.csv")
    assert "episodes.csv" in run("log.csv")
    worst = pd.read_csv("out/episodes.csv").iloc[0]
    assert worst[["column", "kind", "first_row", "last_row"]].tolist() == ["t0", "stuck", 201, 230]
    spelled = str if clock == "dates" else float
    assert (worst.start, worst.end) == (spelled(times[200]), spelled(times[229]))
    repaired = pd.read_csv("out/repaired.csv", index_col=0).to_numpy()
    assert np.abs(repaired - truth).max() < 0.6
    assert (repaired[:100] == values[:100]).mean() > 0.99


def test_a_plain_matrix_has_repairs_and_no_episodes(run):
    np.save("in.npy", B)
    assert "episodes" not in run("in.npy") and not Path("out/episodes.csv").exists()
    assert np.load("out/repaired.npy")[2, 3] == pytest.approx(182)


def rooms(seed, rows=600):
    rng, day = np.random.default_rng(seed), np.sin(np.arange(rows) * np.pi / 12)
    hours = pd.date_range("2024-03-01", periods=rows, freq="h", name="time")
    return pd.DataFrame(rng.normal(20 + 3 * day[:, None], 0.1, (rows, 4)), hours, [*"abcd"]).round(
        2
    )


def test_a_shift_is_replaced_only_if_its_kind_is_named(run):
    log = rooms(0)
    log.iloc[200:260, 1] += 2
    log.iloc[400, 2] = 99
    log.round(2).to_csv("in.csv")
    for options, count in ([], 1), (["--repair", "Shift,drift", "--force"], 61):
        said = run("in.csv", *options)
        assert (pd.read_csv("out/repaired.csv") != pd.read_csv("in.csv")).sum(axis=None) == count
        episodes = pd.read_csv("out/episodes.csv", index_col="kind")
        assert episodes.replaced.to_dict() == {"spike": True, "shift": bool(options)}
        assert ("--repair shift" in said) != bool(options)
    assert episodes.value["shift"] - episodes.expected["shift"] == pytest.approx(2, abs=0.1)
    assert "is not one of spike" in run("in.csv", "--repair", "flood", fails=True)
    assert "needs a log" in run("in.csv", "--repair", "shift", "--no-times", "--force", fails=True)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "form", ["by time", "by sensor", "shuffled", "numbered", "own clocks", "two values"]
)
def test_a_row_for_each_time_and_sensor_is_a_log_of_those_sensors(run, form, seed):
    rng, wide = np.random.default_rng(seed), rooms(seed) + np.array([0, 30, 60, 900])
    long = wide.rename_axis(columns="sensor").stack().round(2).rename("value").reset_index()
    long = long[(long.sensor != "d") | (rng.random(len(long)) < 0.3)].reset_index(drop=True)
    long.loc[long.index[long.sensor == "b"][300], "value"] = -77
    if form == "by sensor":
        long = long.sort_values(["sensor", "time"], ignore_index=True)
    elif form == "shuffled":
        long = long.sample(frac=1, random_state=seed, ignore_index=True)
    elif form == "numbered":
        long["sensor"] = long.sensor.map(ord)
    elif form == "own clocks":
        long["time"] += pd.to_timedelta(rng.integers(3000, size=len(long)), "s")
        long = long.sort_values("time", ignore_index=True)
    elif form == "two values":
        long["battery"] = rng.normal(3, 0.01, len(long)).round(3)
    long.to_csv("in.csv", index=False)
    run("in.csv")
    wrong, repaired = long.value.idxmin(), pd.read_csv("out/repaired.csv")
    assert np.argwhere(repaired != pd.read_csv("in.csv")).tolist() == [[wrong, 2]]
    assert repaired.value[wrong] == pytest.approx(wide.b.iloc[300], abs=1)
    assert pd.read_csv("out/anomalies.csv").row.tolist() == [wrong + 1]
    assert pd.read_csv("out/episodes.csv").first_row.tolist() == [wrong + 1]


@pytest.mark.parametrize(
    "spellings",
    [
        {"Year": "%Y", "Month": "%m", "Day": "%d", "Hour": "%H"},
        {"#YY": "%Y", "MM": "%m", "DD": "%d", "hh": "%H", "mm": "%M"},
        {"year": "%Y", "DOY": "%j", "hour": "%H"},
        {"TIMESTAMP_START": "%Y%m%d%H%M"},
        {"date": "%Y-%m-%d", "hour": "%H"},
        {"date": "%Y%m%d", "time": "%H%M"},
        {"year": "%Y", "doy": "%j", "hour": "%H%M"},
        {"yy": "%y", "mm": "%m", "dd": "%d", "hh": "%H"},
        {"MESS_DATUM": "%Y%m%d%H"},
        {"when": "%Y%m%d%H%M%S"},
    ],
)
def test_times_in_parts_or_as_one_number_are_dates(run, spellings):
    log = rooms(0)
    log.iloc[300:340, 1] = 20.5
    clock = {name: log.index.strftime(spelling) for name, spelling in spellings.items()}
    pd.DataFrame(clock).join(log.reset_index(drop=True)).to_csv("in.csv", index=False)
    assert "Analysed 4 columns" in run("in.csv")
    worst = pd.read_csv("out/episodes.csv", parse_dates=["start"]).iloc[0]
    assert (worst.column, worst.kind, worst.start) == ("b", "stuck", log.index[300])
