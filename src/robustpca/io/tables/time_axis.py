"""Tell a column that says when each row was taken from one that measures a duration."""

import re
from collections.abc import Mapping
from itertools import takewhile

import numpy as np
import pandas as pd

from robustpca.base.types import Floats
from robustpca.io.tables.dates import runs_one_way
from robustpca.io.tables.names import words_of
from robustpca.io.tables.table import SURE_RUN, is_whole

# Even steps differ by less than this share of one: 30 frames a second, written to 0.01 s.
_JITTER = 0.35
_CLOCKS = (
    "time|times|timestamp|timepoint|datetime|epoch|elapsed|uptime|clock|frame|timestep|zeit|temps"
    "|tiempo|tempo|tijd|jd|mjd|bjd|hjd"
)
_UNITS = "(milli|micro|nano)?sec(ond)?s?|millis|minutes?|hours?|days?|weeks?|months?|years?"
_FILLERS = "[mnuµμ]?s|mins?|h|hrs?|d|in|of|unix|utc|gps|stamp|point|step|rel|relative|no|number"
_TIME_WORD = re.compile(f"{_CLOCKS}|{_UNITS}")
_PLAIN_WORD = re.compile(f"{_CLOCKS}|{_UNITS}|{_FILLERS}|t")
_UNIX_NAME = re.compile(r"(?i)((unix|utc|epoch|date|time|stamp)[ _.-]?)+(\(?m?s\)?)?")
_SERIAL_NAME = re.compile(r"(?i)(.*[ _.-])?(date|datum)([ _./-]?time)?")
# Unix seconds from 2001 to 2039, and a spreadsheet's days from 1970 to 2036: later ones could be
# modified Julian dates.
_UNIX_SECONDS, _SERIAL_DAYS = (1e9, 2.2e9), (25_569, 50_000)
# Dates that are written as one number, by their count of digits.
_COMPACT = {8: ["%Y%m%d"], 10: ["%Y%m%d%H", "%y%m%d%H%M"], 12: ["%Y%m%d%H%M"], 14: ["%Y%m%d%H%M%S"]}
# The names of a date's parts, in the order in which files have them.
_PARTS = {
    "year": "year|yr|yy|yyyy|jahr|ann[ée]e|a[ñn]o",
    "month": "month|mon|mo|mm|monat|mois|mes",
    "day": "day|dd|dy|da|tag|jour|d[ií]a",
    "yearday": "doy|jday|yday|dayofyear|julianday",
    "hour": "hour|hr|hh|stunde|heure|hora",
    "minute": "minute|min|mn|mi|mm",
    "second": "second|sec|ss",
}
_ANY_PART = re.compile("|".join(_PARTS.values()), re.IGNORECASE)


def is_time_axis(name: str, values: Floats) -> bool:
    """`Time (s)` need only rise; `reaction time`, which may be sorted, must also step evenly."""
    written = words_of(name)
    words = [word.casefold() for word in written]
    # "Day 2" is one of a series of measurements, and a capital T is a temperature.
    if any(word.isdigit() for word in words):
        return False
    if written[:1] != ["t"] and not any(map(_TIME_WORD.fullmatch, words)):
        return False
    rows = np.flatnonzero(np.isfinite(values))
    steps = np.diff(values[rows]) / np.diff(rows)
    if len(steps) < 2:
        return False
    usual = np.median(steps)
    if (np.abs(steps - usual) < _JITTER * abs(usual)).all():
        return True
    rising = (steps >= 0).all() and np.count_nonzero(steps) >= SURE_RUN - 1
    return bool(rising and all(map(_PLAIN_WORD.fullmatch, words)))


def as_clock(name: str, values: Floats) -> pd.Index:
    """Dates, if the digits spell them, or the name and the size say Unix time or serial days."""
    if (dates := spelled_dates(values)) is not None:
        return dates
    known = values[np.isfinite(values)]

    def within(limits: tuple[float, float], unit: float = 1) -> bool:
        return bool(limits[0] * unit <= known.min() and known.max() < limits[1] * unit)

    if _SERIAL_NAME.fullmatch(name) and within(_SERIAL_DAYS):
        dates = pd.to_datetime(values - _SERIAL_DAYS[0], unit="D")
        seconds = dates.round("s")
        return seconds if seconds.nunique() == dates.nunique() else dates.round("ms")
    if _UNIX_NAME.fullmatch(name):
        for unit in (1e3, 1e6, 1e9) if "ms" in name.casefold() else (1, 1e3, 1e6, 1e9):
            if within(_UNIX_SECONDS, unit):
                return pd.to_datetime(np.rint(values * (1e6 / unit)), unit="us", utc=True)
    return pd.Index(values, copy=True)


def spelled_dates(values: Floats) -> pd.DatetimeIndex | None:
    """The dates, if the numbers run one way and their digits spell them, as 202403131200 does."""
    known = np.isfinite(values)
    digits = len(f"{values[known][0]:.0f}") if known.any() else 0
    if digits not in _COMPACT or not (is_whole(values) and runs_one_way(values)):
        return None
    text = pd.Series(values).astype("Int64").astype("string")
    for spelling in _COMPACT[digits]:
        dates = pd.DatetimeIndex(pd.to_datetime(text, format=spelling, errors="coerce"))
        if dates[known].year.isin(range(1700, 2200)).all():
            return dates
    return None


def in_hours(clock: pd.Series) -> pd.Series:
    """Loggers write half past four as 430."""
    return clock // 100 + clock % 100 / 60 if clock.max() > 24 else clock


def dates_from_parts(columns: Mapping[str, Floats]) -> tuple[list[str], pd.DatetimeIndex] | None:
    """The columns that hold a year, a month and so on, and their dates, if those run one way."""
    parts: dict[str, str] = {}
    for name in filter(_ANY_PART.search, columns):
        word = "".join(words_of(name)).casefold()
        free = (part for part in _PARTS if part not in parts and re.fullmatch(_PARTS[part], word))
        if (part := next(free, None)) and is_whole(columns[name]):
            parts[part] = name
    days = ["month", "day"] if "month" in parts else ["yearday" if "yearday" in parts else "day"]
    used = list(takewhile(parts.__contains__, ["year", *days, "hour", "minute", "second"]))
    if len(used) < 2:
        return None
    table = pd.DataFrame({part: columns[parts[part]] for part in used})
    if table["year"].max() < 100:
        table["year"] += np.where(table["year"] < 70, 2000, 1900)
    if "hour" in table:
        table["hour"] = in_hours(table["hour"])
    start = table.filter(["year", "month"]).assign(day=1, month=table.get("month", 1))
    dates = pd.to_datetime(start, errors="coerce")
    # As durations, since loggers count the days of a year, and call midnight hour 24.
    for part, unit in zip(list(_PARTS)[2:], ["D", "D", "h", "min", "s"], strict=True):
        if part in table:
            dates += pd.to_timedelta((table[part] - (unit == "D")).clip(-1, 400), unit).dt.round(
                "ms"
            )
    seconds = (dates - dates.min()).dt.total_seconds().to_numpy()
    if dates.count() < len(table.dropna()) or not runs_one_way(seconds):
        return None
    return [parts[part] for part in used], pd.DatetimeIndex(dates)
