import numpy as np
import pandas as pd
import pytest

from robustpca.io.tables import ReadOptions, read_table

RNG = np.random.default_rng(0)
EVEN, RISING, SHUFFLED = np.arange(30) / 30, np.sort(RNG.random(30)), RNG.random(30)
OTHERS = pd.DataFrame(RNG.normal(size=(30, 2)), columns=["a", "b"])


@pytest.fixture
def read(tmp_path):
    def read(name, values, **options):
        OTHERS.assign(**{name: values}).to_csv(tmp_path / "in.csv", index=False)
        return read_table(tmp_path / "in.csv", ReadOptions(**options))

    return read


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Time (s)", EVEN.round(2)),
        ("Time (s)", np.where(np.arange(30) == 4, np.nan, EVEN)),
        ("epoch", 1_700_000_000 + 60 * np.arange(30)),
        ("t", RISING),
        ("elapsedTime_ms", RISING),
        ("MJD", 60_000 + RISING),
        ("sample time", EVEN),
        ("Year", 2024 - np.arange(30)),
    ],
)
def test_a_time_axis_is_a_label_unless_chosen(read, name, values):
    assert read(name, values).why_label == {name: "time axis"}
    assert read(name, values, columns=("1-3",)).variables == ["a", "b", name]


@pytest.mark.parametrize(
    ("name", "values"),
    [("time", SHUFFLED), ("reaction time", RISING), ("T", EVEN), ("day 2", EVEN), ("dose", EVEN)],
)
def test_a_measurement_is_no_time_axis(read, name, values):
    assert read(name, values).variables == ["a", "b", name]


def times_of(tmp_path, **labels):
    frame = pd.DataFrame(labels)
    frame.assign(a=np.sin(np.arange(len(frame)))).to_csv(tmp_path / "log.csv", index=False)
    return read_table(tmp_path / "log.csv").time_index()


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d %H:%M:%S", "%Y/%m/%d %H:%M", "%Y%m%dT%H%M", "%d.%m.%Y %H:%M", "%d/%m/%Y %H:%M"),
        *("%m/%d/%Y %I:%M %p", "%m/%d/%y %H:%M", "%d.%m.%y %H:%M", "%d %b %Y %H:%M"),
        *("%d/%m/%y %H", "%m/%d/%Y %I %p"),
    ],
)
@pytest.mark.parametrize("step", ["6h", "D", "MS", "-1D"])
def test_dates_in_any_spelling_give_the_time_index(tmp_path, spelling, step):
    times = pd.date_range("2024-02-01", periods=30, freq=step)
    assert list(times_of(tmp_path, site="A", when=times.strftime(spelling))) == list(times)


def test_a_date_and_a_time_in_two_columns_are_joined(tmp_path):
    times = pd.date_range("2024-02-01", periods=30, freq="5h")
    found = times_of(tmp_path, day=times.strftime("%d/%m/%Y"), at=times.strftime("%H:%M"))
    assert list(found) == list(times)


@pytest.mark.parametrize("day", ["%d/%m/%Y", "%m/%d/%y", "%d %b %Y"])
@pytest.mark.parametrize("start", ["2024-03-11", "2024-03-11 06:00"])
def test_midnight_may_be_written_as_the_day_alone(tmp_path, day, start):
    times = pd.date_range(start, periods=30, freq="6h")
    when = times.strftime(f"{day} %I:%M:%S %p").where(times.hour > 0, times.strftime(day))
    assert list(times_of(tmp_path, when=when)) == list(times)


@pytest.mark.parametrize("midnight", ["24:00", "24:00:00"])
@pytest.mark.parametrize("step", ["h", "24min"])
def test_a_day_may_end_at_24(tmp_path, midnight, step):
    times = pd.date_range("2024-02-28 02:00", periods=130, freq=step)
    days = (times - pd.Timedelta("1s")).strftime("%m/%d/%Y")
    at = times.strftime("%H:%M:%S"[: len(midnight)]).where(times != times.normalize(), midnight)
    assert list(times_of(tmp_path, day=days, at=at)) == list(times)
    assert list(times_of(tmp_path, when=days + " " + at)) == list(times)


@pytest.mark.parametrize("zoned", [False, True])
def test_the_end_of_summer_time_does_not_hide_the_time_index(tmp_path, zoned):
    times = pd.date_range("2024-10-26", periods=200, freq="15min", tz="Europe/Oslo")
    times = times if zoned else times.tz_localize(None)
    assert list(times_of(tmp_path, when=times)) == list(times)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_stored_dates_give_the_time_index(tmp_path, suffix):
    frame = OTHERS.set_axis(pd.date_range("2024-02-01", periods=30, freq="12h"))
    (frame.to_excel if suffix == "xlsx" else frame.to_parquet)(tmp_path / f"in.{suffix}")
    assert list(read_table(tmp_path / f"in.{suffix}").time_index()) == list(frame.index)


def test_a_time_axis_of_numbers_gives_numbers_and_other_labels_give_none(tmp_path):
    assert list(times_of(tmp_path, t=EVEN)) == list(EVEN)
    assert list(times_of(tmp_path, year=range(1990, 2020), b=SHUFFLED)) == list(range(1990, 2020))
    born = pd.Timestamp("1970-01-01") + pd.to_timedelta((9000 * SHUFFLED).round(), "D")
    assert times_of(tmp_path, id=range(20001, 20031), who="Al Smith", born=born) is None


@pytest.mark.parametrize(("name", "unit"), [("timestamp", "s"), ("epoch_ms", "ms"), ("time", "us")])
def test_unix_times_are_dates(tmp_path, name, unit):
    times = pd.date_range("2024-03-01", periods=30, freq="15min", tz="UTC", unit=unit)
    assert list(times_of(tmp_path, **{name: times.astype("int64")})) == list(times)


def test_serial_days_are_dates(tmp_path):
    found = times_of(tmp_path, date=(45352 + np.arange(30) / 96).round(6))
    assert list(found) == list(pd.date_range("2024-03-01", periods=30, freq="15min"))


@pytest.mark.parametrize(
    ("name", "start"),
    [("uptime", 1.7e9), ("time_ms", 1.7e9), ("time", 45352), ("date", 60000)],
)
def test_numbers_that_may_be_no_dates_stay_numbers(tmp_path, name, start):
    numbers = start + np.arange(20.0)
    assert list(times_of(tmp_path, **{name: numbers}, b=SHUFFLED[:20])) == list(numbers)
