"""Find the dates among a log's labels, however they are spelled."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from robustpca.base.types import Floats

# A clock is put back now and then, and a logger may repeat some lines.
_STEPS_BACK = 0.05
_FEWEST_SHUFFLED = 20
# pandas' own guess misses years of two digits, 12:00 AM and a time alone.
_DAYS = [f"%d{mark}%m{mark}%{year}" for mark in "./-" for year in "Yy"]
_DAYS += ["%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y", "%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y"]
_DAYS += ["%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%b %Y", "%b-%y", "%Y-%m-%d", "%Y/%m/%d", ""]
_TIMES = ["", "%H", "%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I %p", "%I:%M %p", "%I:%M:%S %p"]
_SPELLINGS = [
    "ISO8601",
    *(f"{day} {time}".strip() for day in _DAYS for time in _TIMES if day or time),
    "%Y %m/%d %H:%M:%S",
]
_TIME_OF_DAY = r"\d\d?:\d\d.*"
_END_OF_DAY = r" 24:00"


def find_dates(labels: pd.DataFrame) -> pd.DatetimeIndex | None:
    """Of the first label that holds the dates of a log, with the time of day if the next has it."""
    for place in range(labels.shape[1] if len(labels) > 1 else 0):
        column = labels.iloc[:, place]
        text = _unquoted(column).where(column.notna() & (column != ""))
        following = _unquoted(labels.iloc[:, place + 1]) if place + 1 < labels.shape[1] else None
        if following is not None and following.str.fullmatch(_TIME_OF_DAY).all():
            text = text.str.removesuffix(" 00:00:00") + " " + following
        elif column.dtype.kind == "M":
            text = column
        if readings := [dates for dates in _readings(text) if _is_a_clock(_seconds(dates))]:
            # Read the wrong way round, 01/02, 02/02 and so on step unevenly, or leap by months.
            return min(readings, key=_unevenness)
    return None


def runs_one_way(times: Floats) -> bool:
    steps = np.diff(times[np.isfinite(times)])
    forth, back = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(forth + back and min(forth, back) <= _STEPS_BACK * len(steps))


def _unquoted(column: pd.Series) -> pd.Series:
    """MATLAB and SQL put dates in single quotes, Access between # signs, and logs in brackets."""
    return column.astype(str).str.strip("'‘’“”#[] ")


def _is_a_clock(times: Floats) -> bool:
    """In order, or else evenly spaced once they are put in order, as the dates of cases are not."""
    if runs_one_way(times):
        return True
    steps = np.diff(np.unique(times[np.isfinite(times)]))
    return len(steps) >= _FEWEST_SHUFFLED and bool(
        np.mean(np.abs(steps / np.median(steps) - 1) < 0.11) > 0.75
    )


def _readings(text: pd.Series) -> Iterator[pd.DatetimeIndex]:
    """The dates under each spelling that fits every cell."""
    if text.dtype.kind == "M":
        yield pd.DatetimeIndex(text)
        return
    first = next(iter(text.dropna()), "")
    if len(first) < len("10:30"):  # pandas would take a count for a year.
        return
    if re.fullmatch(r"\d\d/\d\d +\d\d:\d\d:\d\d", first):  # EnergyPlus gives no year.
        text = "1900 " + text
    # Loggers that stamp the end of each hour close the day with 24:00.
    late = text.str.contains(_END_OF_DAY, na=False)
    text = text.str.replace(_END_OF_DAY, " 00:00", regex=True)
    first = max(text.dropna().iloc[:2], key=len)  # One of two is not at midnight.
    zoned = bool(re.search(r":\d\d.*(Z|[+-]\d\d:?\d\d)$", first))  # Offsets change in summer.
    for spelling in _SPELLINGS:
        if pd.notna(pd.to_datetime(first, format=spelling, errors="coerce")):
            dates = pd.to_datetime(text, format=spelling, errors="coerce", utc=zoned)
            # Access and Visual Basic write midnight as the day alone.
            if dates.hasnans and (day := re.split(" %[HI]", spelling)[0]) != spelling:
                days = pd.to_datetime(text, format=day, errors="coerce", utc=zoned)
                dates = dates.fillna(days)
            if dates.count() == text.count():
                yield pd.DatetimeIndex(dates.mask(late, dates + pd.Timedelta(days=1)))


def _seconds(dates: pd.DatetimeIndex) -> Floats:
    return np.asarray((dates - dates.min()).total_seconds())


def _unevenness(dates: pd.DatetimeIndex) -> tuple[int, float]:
    steps = np.abs(np.diff(_seconds(dates.dropna())))
    return round(np.log2(steps.max() / np.median(steps[steps > 0]))), steps.max()
