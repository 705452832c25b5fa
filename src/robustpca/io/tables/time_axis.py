"""Tell a column that says when each row was taken from one that measures a duration."""

import re

import numpy as np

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
