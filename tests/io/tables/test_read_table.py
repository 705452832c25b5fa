import numpy as np
import pandas as pd
import pytest

import robustpca as rp

DAYS = pd.date_range("2024-01-30", periods=30)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "in.csv").write_text(text)
        return rp.read_table(str(tmp_path / "in.csv"), **options)

    return read


def test_labels_become_the_index(read):
    frame = read("Title\nid,zip,a,b\n7,01234,1.5,NA\n3,99999,2.5,4\n")
    assert frame.index.tolist() == [(7, "01234"), (3, "99999")]
    assert frame.index.names == ["id", "zip"] and list(frame) == ["a", "b"]
    np.testing.assert_array_equal(frame, [[1.5, np.nan], [2.5, 4]])
    assert frame.attrs["labels"]["id"] == "identifier" and "Title" in frame.attrs["notes"][0]


@pytest.mark.parametrize(
    "form", ["{:%d.%m.%Y}", "'{:%Y-%m-%d}'", "'{:%d-%b-%Y %H:%M:%S}'", "#{:%m/%d/%Y}#"]
)
def test_a_log_is_indexed_by_its_time(read, form):
    frame = read("day,who,a\n" + "".join(f"{form.format(day)},x,{day.day % 7}\n" for day in DAYS))
    assert frame.index.tolist() == DAYS.tolist() and list(frame) == ["a"]


def test_a_row_for_each_time_and_sensor_gives_a_column_for_each_sensor(read):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), DAYS, ["in", "out"])
    pd.testing.assert_frame_equal(
        read(wide.stack().rename_axis(["day", "sensor"]).rename("value").to_csv()),
        wide,
        check_names=False,
        check_freq=False,
    )


def test_options_take_pythons_own_values(read):
    text = "junk,1,2\nn,a,b\n4,-999,5\n9,7,1\n"
    frame = read(text, skip_lines=1, missing=-999, labels=[1], columns=["a", 3])
    assert frame.index.tolist() == [4, 9]
    np.testing.assert_array_equal(frame, [[np.nan, 5], [7, 1]])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a;b\n1,234;5\n2,345;1\n", {}, 'decimal="." or decimal=","'),
        ("a,b\n1,5\n2,oops\n7,3\n", {}, "name it with `missing`"),
        ("a,b\n1,5\n", {"header": 0}, "header must be True, False or None"),
    ],
)
def test_a_refusal_names_the_argument(read, text, options, message):
    with pytest.raises(rp.InputError, match=message):
        read(text, **options)


@pytest.mark.parametrize("dtype", [">f4", "f8", "u1"])
def test_an_array_becomes_a_frame_of_its_own(tmp_path, dtype):
    np.save(tmp_path / "in.npy", np.eye(3, dtype=dtype))
    frame = rp.read_table(tmp_path / "in.npy")
    frame.iloc[0, 0] = 5
    assert frame.to_numpy().sum() == 7 and np.load(tmp_path / "in.npy").sum() == 3


@pytest.mark.parametrize("dated", [False, True])
def test_a_survey_is_named_by_its_first_row_although_questions_span_lines(read, dated):
    rows = [
        ["Q1", "Q2"],
        ['"How old\nare you?"', "Height"],
        ['"{""ImportId"":""1""}"', '"{""ImportId"":""2""}"'],
    ]
    rows += [[str(20 + row % 7), str(170 + row % 5)] for row in range(30)]
    starts = ["StartDate", "Start Date", '"{""ImportId"":""start""}"', *map(str, DAYS)]
    rows = [[start, *row] for start, row in zip(starts, rows, strict=True)] if dated else rows
    frame = read("".join(",".join(row) + "\n" for row in rows))
    assert list(frame) == ["Q1", "Q2"] and len(frame) == 30


@pytest.mark.parametrize("seed", range(3))
def test_a_list_of_events_is_no_log_of_sensors(read, seed):
    rng = np.random.default_rng(seed)
    events = pd.DataFrame(
        {name: rng.choice([*"abcdefgh"], 300) for name in ("where", "what", "who")}
    )
    events["cost"] = rng.normal(50, 9, 300)
    assert read(events.set_axis(DAYS.repeat(10)).to_csv()).shape == (300, 1)


@pytest.mark.parametrize("top", ["Air temp Wind speed", "these were logged at noon"])
def test_too_many_names_are_blamed_on_their_own_line(read, top):
    text = f"{top}\n1.5 7.25\n2.5 3.5\n0.5 4.75\n"
    with pytest.raises(rp.InputError, match=r"line 1 has . names.* 2 cells.*skip_lines=\[1\]"):
        read(text)
    assert read(text, skip_lines=1).shape == (3, 2)


@pytest.mark.parametrize("name", ["plant.data", "plant.log"])
def test_the_endings_of_archives_and_loggers_are_text(tmp_path, name):
    (tmp_path / name).write_text("a,b\n1.5,?\n2.5,4\n")
    np.testing.assert_array_equal(rp.read_table(tmp_path / name), [[1.5, np.nan], [2.5, 4]])
