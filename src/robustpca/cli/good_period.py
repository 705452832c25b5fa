"""Find the rows that `--good` names."""

import re
from typing import Any

import numpy as np
import pandas as pd

from robustpca import InputError
from robustpca.base.types import Indices
from robustpca.findings.labels import NO_YEAR

_FORMS = "rows such as 1..400, or times such as 2024-03-01..2024-03-07T12:00"


def as_rows(text: str) -> tuple[int, int | None] | None:
    """The first and the last row, from 1; None if the span is one of times."""
    ends = _ends(text)
    if not all(re.fullmatch("[0-9]{0,15}", end) for end in ends):
        return None
    # A 0 is no row, but plainly means the start.
    first, last = max(int(ends[0] or 1), 1), int(ends[1]) if ends[1] else None
    if last is not None and last < first:
        raise InputError(f"--good {text} ends before it starts")
    return first, last


def good_period(text: str, order: Indices, times: pd.Index | None) -> slice:
    """Among the rows once they are in `order`. `times` are in the file's own order."""
    if rows := as_rows(text):
        if max(rows[0], rows[1] or 0) > len(order):
            numeric = times is not None and times.dtype.kind != "M"
            hint = "; write times with a point, as in 0.0..120.0" * numeric
            raise InputError(f"--good {text} counts rows, but there are only {len(order):,}{hint}")
        places = np.flatnonzero((order + 1 >= rows[0]) & (order < (rows[1] or len(order))))
        if np.ptp(places) >= len(places):
            raise InputError("the rows are not in time order; give --good as a span of times")
    elif times is None:
        raise InputError(f"--good {text} is no span of rows, and the file has no times")
    else:
        first, last = _ends(text)
        inside = np.ones(len(order), bool)
        if first:
            inside &= times >= _time(first, times, False)
        if last:
            inside &= times <= _time(last, times, True)
        if not len(places := np.flatnonzero(inside[order])):
            raise InputError(
                f"--good {text} holds no row: the file runs from {times.min()} to {times.max()}"
            )
    return slice(int(places[0]), int(places[-1]) + 1)


def _ends(text: str) -> list[str]:
    """One end alone is the last."""
    counted = re.fullmatch(r"\s*([0-9]*)[-:]([0-9]*)\s*", text)
    ends = list(counted.groups()) if counted else re.split(r"\.\.| to |,|/", text)
    if len(ends) > 2 or not text.strip():
        raise InputError(f"--good takes {_FORMS}, not {text!r}")
    return [end.strip() for end in ["", *ends][-2:]]


def _time(text: str, times: pd.Index, last: bool) -> Any:
    """As in pandas' slices, a last day or minute counts whole."""
    try:
        if times.dtype.kind != "M":
            return float(text)
        spelled = f"{NO_YEAR}-01-01 {text}" if re.match(r"\d\d?:", text) else text
        time = pd.to_datetime(spelled, format="ISO8601")
        whole = pd.Period(time.tz_localize(None), pd.Period(spelled).freq).end_time.floor("us")
    except ValueError:
        raise InputError(f"--good takes {_FORMS}, but {text!r} is neither") from None
    if time.tz and not times.tz:
        raise InputError(f"--good gives a time zone in {text!r}, but the file's times have none")
    naive = whole if last else time.tz_localize(None)
    return naive.tz_localize(time.tz or times.tz, not last, "shift_forward")
