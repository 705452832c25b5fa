"""What the commands say: the right rows, columns and times, in the file's own labels."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import robustpca as rp
from robustpca.cli import bad_cells, bad_rows
from robustpca.cli.main import main
from robustpca.cli.tabular import numbered_frame
from robustpca.findings import cells as cell_findings
from robustpca.findings import rows as row_findings
from robustpca.findings.labels import duration, name_lines, span, spelled
from robustpca.findings.words import plain
from robustpca.io.tables import ReadOptions, read_table
from robustpca.io.tables.long_form import as_log
from robustpca.report.labels import row_names

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
seeds = pytest.mark.parametrize("seed", range(3))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(frame):
    frame.to_csv("in.csv", index=False)
    return read_table(Path("in.csv"), ReadOptions())


def of_rows(frame):
    """The sentences of `robustpca table`, without the wait for its plots."""
    X = numbered_frame(data := read(frame))
    model = rp.RobustPCA().fit(X)
    account = row_findings.account_of(
        data.values, row_names(data), X.columns, model, model.diagnose(X)
    )
    return list(map(plain, account.sentences))


def of_cells(frame):
    data, times = as_log(read(frame))
    parts = rp.decompose(numbered_frame(data), times=times)
    return list(map(plain, bad_cells.write_lists(data, times, parts, [], Path())[1].sentences))


def normal(seed, count):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(count, 5)), columns=[*"abcde"])


def log(seed, width=6):
    rng = np.random.default_rng(seed)
    daily = 20 + np.outer(np.sin(np.arange(960) * np.pi / 48), rng.uniform(2, 3, width))
    frame = pd.DataFrame(rng.normal(daily, 0.1).round(3)).add_prefix("t")
    return frame.assign(time=pd.date_range("2024-03-01", periods=960, freq="15min"))


@pytest.mark.parametrize(
    ("labels", "places", "words"),
    [
        (range(1, 99), [24, 25, 35, 36, 37, 38], "rows 25, 26 and 36–39"),
        (range(1, 99), [*range(0, 20, 2), 50, 51, 52], "rows 1, 3, 5, 7, 9, 51–53 and 5 more"),
        ([f"V{at}" for at in range(99)], range(8, 12), "V8–V11"),
        (["height", "weight", "shoe"], [2, 0, 1], "height, weight and shoe"),
        ([*"qwertyui"], range(1, 8), "w to i (7 rows)"),
        (pd.Index([7, 3, 9], name="id"), [1], "id 3"),
        (pd.date_range("2024-03-01", periods=9, freq="h"), [3, 4], "2024-03-01 03:00 to 04:00"),
    ],
)
def test_runs_are_told_as_ranges(labels, places, words):
    assert plain(name_lines(pd.Index(labels), list(places), "row")) == words


@pytest.mark.parametrize(
    ("length", "words"),
    [("1s", "1 second"), ("90min", "90 minutes"), ("15h", "15 hours"), ("60h", "2.5 days")],
)
def test_a_duration_takes_the_unit_that_suits_it(length, words):
    assert duration(pd.Timedelta(length)) == words


@pytest.mark.parametrize("longest", [16, 24, 40])
@pytest.mark.parametrize(
    "pattern",
    [
        "Observatory/MainStreet/Station/{0}/sonde_{1}/raw_value_15min_average",
        "PlantNorthCompressorHall{0}BearingProbe{1}FilteredHourlyAverageValue",
        "a long description of the {0} at depth {1} in the northern basin [calibrated]",
        "東京都水道局第一浄水場の北側沈殿池 {0} 測定器{1} の十五分間平均値の補正済みデータ記録",
    ],
)
def test_long_names_keep_the_words_that_differ(pattern, longest):
    parts = [(what, depth) for what in ("Temp", "Flow", "Ph") for depth in (1, 2, 12)]
    names = pd.Index([pattern.format(*each) for each in parts])
    short = [spelled(names[[at]], longest + 4, names)[0] for at in range(len(names))]
    assert len(set(short)) == len(names) and max(map(len, short)) <= longest + 4
    assert all(
        what in name and str(depth) in name
        for name, (what, depth) in zip(short, parts, strict=True)
    )


@pytest.mark.parametrize(
    ("step", "late", "words"),
    [
        ("1D", "0s", "2024-03-04"),
        ("8h", "0s", "2024-03-02 00:00"),
        ("1min", "-1s", "2024-03-01 00:03"),
        ("10s", "3ms", "2024-03-01 00:00:30"),
        ("20ms", "0s", "2024-03-01 00:00:00.060"),
    ],
)
def test_a_time_is_told_at_the_scale_of_its_log(step, late, words):
    times = pd.Series(pd.date_range("2024-03-01", periods=50, freq=step))
    times[3] += pd.Timedelta(late)
    assert plain(span(pd.Index(times[3:4]), pd.Index(times))) == words


@pytest.mark.parametrize(("rows", "words"), [(9, "03:00"), (50, "01-01 03:00")])
def test_a_time_with_no_year_has_its_day_only_if_there_are_several(rows, words):
    times = pd.date_range("1900-01-01", periods=rows, freq="h")
    assert plain(span(times[3:4], times)) == words


@pytest.mark.parametrize(
    ("zone", "name"),
    [
        ("Asia/Kolkata",) * 2,
        ("UTC",) * 2,
        ("+05:30", "UTC+05:30"),
    ],
)
def test_a_log_is_told_in_its_own_zone(zone, name):
    X = log(0).set_index("time").tz_localize(zone)
    X.iloc[100, 2] = 99
    assert f"99 at 2024-03-02 01:00 {name}, where" in rp.decompose(X).findings()[0]


@seeds
def test_a_kept_spike_is_not_told_as_one_with_a_replaced_one(seed):
    X = log(seed)
    X.loc[300, "t1"] = -999
    X.loc[290:320, "t2"] += 2
    sentences = of_cells(X)
    assert sentences[0].startswith("t1 dropped to -999") and "kept" not in sentences[0]
    value, expected = map(float, re.findall(r"([\d.]+) (?:on average|was expected)", sentences[1]))
    assert value - expected == pytest.approx(2, abs=0.15) and sentences[1].endswith("(kept).")
    change = 100 * (999 + X["t1"][299]) / X["t1"].abs().sum()
    assert f"Replacing raised the total of t1 by {change:.2g}%." in sentences


def test_columns_in_different_units_get_no_common_noise():
    X = log(0).drop(columns="time") * [1, 1, 1000, 1, 0.001, 1]
    assert re.search(r"noise from [\d.e-]+ in t4 to [\d.]+ in t2", of_cells(X)[-1])


@seeds
@pytest.mark.parametrize("count", [500, 2000])
def test_a_tenth_of_the_rows_far_off_are_clear_and_chance_is_apart(seed, count):
    X = normal(seed, count)
    X.loc[100 : 99 + count // 10, "c"] += 10
    headline, fault, *_, chance = of_rows(X)
    assert headline.startswith(f"{count // 10} of {count:,} rows are clear outliers; c is")
    assert fault.startswith(f"Rows 101–{100 + count // 10}: c is too high")
    assert fault.endswith(f"{count // 10} rows form a second group.")
    assert "which chance can explain" in chance


@seeds
def test_more_flags_than_chance_gives_are_not_put_down_to_it(seed):
    X = normal(seed, 2000)
    X.loc[:90, "c"] += 4
    assert of_rows(X)[-1].endswith("Some are probably real, and most are off in c.")


@seeds
def test_many_single_errors_do_not_crowd_out_a_group(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(1500, 20))).add_prefix("v")
    for row in range(38):
        X.iloc[row, row // 2] = (-1) ** row * 1e3
    X.loc[500:589, "v19"] += 15
    assert any(text.startswith("Rows 501–590: v19 is too high") for text in of_rows(X))


@seeds
@pytest.mark.parametrize("width", [120, 400])
@pytest.mark.parametrize("told", [of_rows, of_cells])
def test_the_fault_of_a_spectrum_is_a_range_of_columns(told, width, seed):
    rng = np.random.default_rng(seed)
    values = 5 + rng.normal(size=(60, 1)) * np.sin(np.arange(width) / 30)
    values += rng.normal(0, 0.05, values.shape)
    values[20:24, 70:100] += 30
    sentences = told(pd.DataFrame(values).add_prefix("w"))
    assert sentences[1].startswith("Rows 21–24: w70–w99 are too high")


def test_octane_is_told_by_its_range_and_gets_no_advice(shared):
    source = str(shared / "data/tables/octane.csv")
    printed = CliRunner().invoke(main, ["table", source, "-o", "out"]).output
    assert "Rows 25, 26 and 36–39: V150–V226 are too high." in printed
    assert "Advice" not in printed
    summary = json.loads(Path("out/summary.json").read_text(encoding="utf-8"))
    assert sorted(summary["clear_outlier_rows"][:6]) == [25, 26, 36, 37, 38, 39]
    assert all(text in printed for text in [summary["finding"], *summary["details"]])


@pytest.mark.parametrize("told", [of_rows, of_cells])
@pytest.mark.parametrize(
    ("labels", "name"),
    [
        ({"site": "A", "unit": "B", "name": [f"n{at}" for at in range(60)]}, "n7"),
        ({"site": [*"ABC"] * 20, "visit": np.repeat([*"abcdefghijklmnopqrst"], 3)}, "B / c"),
        ({"site": [*"ABC"] * 20}, "Row 8"),
    ],
)
def test_a_row_is_called_by_the_labels_that_tell_it_apart(told, labels, name):
    X = normal(0, 60) + [100, 200, 300, 400, 500]  # noqa: RUF005
    X.loc[7, "d"] += 50
    assert told(X.assign(**labels))[1].startswith(f"{name}: d is ")


FORMS = {
    "plain": lambda X: X,
    "third label": lambda X: X.drop(columns="time").assign(site="A", unit="B", time=X["time"]),
    "day first": lambda X: X.assign(time=X["time"].dt.strftime("%d.%m.%Y %H:%M")),
    "newest first": lambda X: X[::-1],
    "a blank time": lambda X: X.assign(time=X["time"].mask(X.index == 30)),
}


@seeds
@pytest.mark.parametrize("form", FORMS)
def test_a_log_opens_with_its_worst_episode_and_tells_its_gap(seed, form):
    X = log(seed)
    X.loc[212:271, "t2"], X.loc[500:559, "t4"] = 19.5, np.nan
    X.loc[[20, 100, 350, 400, 700, 800], "t0"] += 3
    sentences = of_cells(FORMS[form](X))
    assert sentences[0] == "t2 was stuck at 19.5 for 15 hours, from 2024-03-03 05:00 to 19:45."
    assert "t4 had no values for 15 hours, from 2024-03-06 05:00 to 19:45." in sentences
    assert sentences[1].startswith("t0 jumped to ")


@seeds
def test_what_strikes_every_column_at_once_is_told_once(seed):
    X = log(seed)
    X.iloc[100:140, :6] = np.nan
    sentences = of_cells(X.drop(range(601, 680)))
    assert sentences[:2] == [
        "All 6 columns had no values for 10 hours, from 2024-03-02 01:00 to 10:45.",
        "There are no rows for 20 hours, from 2024-03-07 06:00 to 2024-03-08 02:00.",
    ]


@seeds
def test_a_series_has_its_shift_and_its_period(seed):
    X = log(seed, 1)
    X.loc[400:431, "t0"] -= 2
    first, *_, last = of_cells(X)
    assert first.startswith("t0 was about 2 too low for 8")
    assert last.startswith("The series repeats every 24 hours (96 rows)")


@seeds
def test_a_clean_log_has_nothing_to_tell(seed):
    headline = of_cells(log(seed))[0].replace("clear ", "")
    assert headline == "No faults in 960 rows, from 2024-03-01 00:00 to 2024-03-10 23:45."


@seeds
def test_a_matrix_names_the_rows_that_are_wrong_as_a_whole_and_its_runs(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(rng.normal(size=(200, 2)) @ rng.normal(size=(2, 30)), 0.05)
    values[20:23] = rng.normal(0, 4, (3, 30))
    values[60:100, 7] += 3
    X = pd.DataFrame(values).add_prefix("g").assign(sample=[f"S{at}" for at in range(200)])
    headline, whole, run, *_ = of_cells(X)
    assert headline.endswith("and 3 rows are wrong as a whole.")
    assert whole == "S20–S22 are wrong as a whole."
    assert run.startswith("S60–S99: g7 is too high")


@seeds
@pytest.mark.parametrize("share", [0.02, 0.2])
@pytest.mark.parametrize("form", ["plain", "newest first"])
def test_a_code_that_keeps_coming_back_is_one_finding(seed, share, form):
    X = log(seed)
    rows = [4, *np.flatnonzero(np.random.default_rng(seed).random(900) < share) + 10, 952]
    X.loc[rows, "t2"], X.loc[500:559, "t4"] = -999, 19.5
    assert of_cells(FORMS[form](X))[:2] == [
        f"t2 read -999 on and off, {len(rows)} times, from 2024-03-01 01:00 to 2024-03-10 22:00.",
        "t4 was stuck at 19.5 for 15 hours, from 2024-03-06 05:00 to 19:45.",
    ]


@seeds
def test_columns_that_are_stuck_at_one_value_are_told_with_it(seed):
    X = log(seed)
    X.iloc[100:112, :6] = 0
    assert of_cells(X)[0].startswith("All 6 columns were stuck at 0 for 3 hours")


@seeds
def test_a_sensor_that_was_dead_from_the_start_is_named(seed):
    assert "t3 never changes." in of_cells(log(seed).assign(t3=0.0))


@seeds
@pytest.mark.parametrize("width", [2, 3])
def test_a_period_keeps_its_length_where_rows_share_their_time(seed, width):
    X = log(seed, width).set_index("time").stack().rename_axis(["time", "sensor"])
    last = of_cells(X.reset_index(name="value").drop(columns="sensor"))[-1]
    assert last.startswith("The series repeats every 24 hours")


def spectra(seed):
    rng, at = np.random.default_rng(seed), np.arange(300)
    peaks = np.exp(-(((at - np.array([[50], [150], [225]])) / 25) ** 2))
    return pd.DataFrame(rng.normal(rng.uniform(0.5, 1, (60, 3)) @ peaks, 0.003)).add_prefix("w")


@seeds
@pytest.mark.parametrize("baseline", [0.2, -0.2])
def test_a_spectrum_with_a_shifted_baseline_is_off_to_one_side(seed, baseline):
    X = spectra(seed)
    X.iloc[20] += baseline
    fault = of_rows(X)[1]
    assert fault.startswith("Row 21: ")
    assert ("too high" in fault, "too low" in fault) == (baseline > 0, baseline < 0)


@seeds
def test_a_faint_cell_is_not_told_with_the_gross_one_in_its_row(seed):
    data = read(spectra(seed))
    cells = {"row": 33, "column": [100, 125], "value": 1.0, "expected": 0.5, "score": [300, 4]}
    parts = rp.decompose(numbered_frame(data))
    sentences = cell_findings.account_of(
        parts, row_names(data), pd.Index(data.variables), pd.DataFrame(cells)
    ).sentences
    assert "Row 34: w100 is 1, where 0.5 was expected." in map(plain, sentences)


def test_a_background_is_not_called_an_r2pca_model():
    frames = np.random.default_rng(0).normal(100, 1, (20, 16, 16))
    rp.BackgroundModel().fit(frames).save("scene.npz")
    with pytest.raises(rp.InputError, match="holds a recording's background"):
        bad_rows.load_fit(Path("scene.npz"))


def test_a_terminal_that_lacks_a_letter_still_gets_the_summary():
    X = normal(0, 60).rename(columns={"a": "高"})
    X.iloc[3:6, 0] = 50
    X.to_csv("in.csv", index=False)
    result = CliRunner(charset="latin-1").invoke(main, ["table", "in.csv", "-o", "out"])
    assert result.exit_code == 0 and "Rows 4?6: ? is too high" in result.output


@seeds
def test_the_library_tells_a_log_as_the_command_does(seed):
    frame = log(seed)
    frame.loc[300:339, "t1"], frame.loc[600, "t2"] = 20.5, 99
    assert rp.decompose(frame.set_index("time")).findings()[:2] == of_cells(frame)[:2]
    assert "in row 600" in rp.decompose(frame["t2"].to_numpy()).findings()[0]


def test_a_file_with_offsets_is_told_at_them_in_summer_and_winter():
    X = log(0)
    X["time"] = pd.date_range("2024-03-26", periods=960, freq="15min", tz="Europe/Berlin")
    X.loc[[100, 900], "t2"] = 99, 90
    first, second, *_ = of_cells(X)
    assert "at 2024-03-27 01:00 UTC+01:00," in first and "at 2024-04-04 10:00 UTC+02:00," in second


@pytest.mark.parametrize("day", [" %m/%d ", "%Y-%m-%d", "%d.%m.%Y"])
def test_a_log_whose_days_end_at_24_00_is_in_time(day):
    X = log(0)[1:].copy()
    text = X["time"].dt.strftime(f"{day} %H:%M:%S")
    late = (X["time"] - pd.Timedelta(days=1)).dt.strftime(f"{day} 24:00:00")
    X["time"] = text.mask(text.str.endswith("00:00:00"), late)
    X.loc[96, "t2"] = 99
    assert "03-02 00:00, where" in of_cells(X)[0]


@pytest.mark.parametrize("seed", range(3))
def test_a_log_with_only_kept_episodes_does_not_say_that_it_has_no_outliers(seed):
    daily = 20 + 3 * np.sin(np.arange(600) / 4)
    hours = pd.date_range("2024-03-01", periods=600, freq="h")
    log = pd.DataFrame(np.random.default_rng(seed).normal(daily, 0.1, (5, 600)).T, hours)
    log.iloc[300:340, 1] += 1.5
    sentences = rp.decompose(log).findings()
    assert "(kept)" in sentences[0] and sentences[-1].startswith("The log has rank")
