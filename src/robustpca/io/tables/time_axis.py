"""Tell a column that says when each row was taken from one that measures a duration."""

import re

import numpy as np
import pandas as pd

from robustpca.base.types import Floats
from robustpca.io.tables.table import SURE_RUN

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
_BRACKETS = re.compile(r"\(.*?\)|\[.*?\]")
_UNIX_NAME = re.compile(r"(?i)((unix|utc|epoch|date|time|stamp)[ _.-]?)+(\(?m?s\)?)?")
_SERIAL_NAME = re.compile(r"(?i)(.*[ _.-])?(date|datum)([ _./-]?time)?")
# Unix seconds from 2001 to 2039, and a spreadsheet's days from 1970 to 2036: later ones could be
# modified Julian dates.
_UNIX_SECONDS, _SERIAL_DAYS = (1e9, 2.2e9), (25_569, 50_000)


def is_time_axis(name: str, values: Floats) -> bool:
    """`Time (s)` need only rise; `reaction time`, which may be sorted, must also step evenly."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _BRACKETS.sub(" ", name))
    written = re.findall(r"[^\W_]+", spaced)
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
    """Dates, if the name and the size both say Unix time or a spreadsheet's days; else numbers."""
    known = values[np.isfinite(values)]

    def within(limits: tuple[float, float], unit: float = 1) -> bool:
        return bool(limits[0] * unit <= known.min() and known.max() < limits[1] * unit)

    if _SERIAL_NAME.fullmatch(name) and within(_SERIAL_DAYS):
        dates = pd.to_datetime(values - _SERIAL_DAYS[0], unit="D")
        seconds = dates.round("s")
        return seconds if seconds.nunique() == dates.nunique() else dates.round("ms")
    if _UNIX_NAME.fullmatch(name):
        for unit in (1e3, 1e6, 1e9) if "ms" in name.casefold() else (1, 1e3, 1e6, 1e9):
            if within(_UNIX_SECONDS, unit) and not (unit == 1 and _spell_dates(known)):
                return pd.to_datetime(np.rint(values * (1e6 / unit)), unit="us", utc=True)
    return pd.Index(values, copy=True)


def _spell_dates(numbers: Floats) -> bool:
    """Whether the digits are those of dates, as in 2024030112."""
    digits = numbers[:1000].astype(np.int64).astype(str)
    spellings = "%Y%m%d%H", "%y%m%d%H%M"
    return any(not pd.to_datetime(digits, format=f, errors="coerce").hasnans for f in spellings)
