"""A log with one row for each time and sensor, turned into one with a column for each sensor."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from robustpca.base.types import Floats, Indices
from robustpca.io.tables.names import distinct
from robustpca.io.tables.table import Table, check_size, is_whole
from robustpca.io.tables.time_axis import in_hours
from robustpca.stats.robust import median

# A sensor has this many rows, on the mean; a label with more names than that is a remark or a case.
_FEWEST_ROWS = 12
_HOUR = re.compile(r"(?i)hour|hr|hh|hhmm|time|stunde|heure|hora")


def as_log(table: Table) -> tuple[Table, pd.Index | None]:
    """A column for each sensor, and each row's time. A blank time lies between its neighbours."""
    times = table.time_index()
    if times is None:
        return table, None
    table, times = _with_time_of_day(table, times)
    filled = pd.Index(pd.Series(times).interpolate(limit_direction="both"))
    if isinstance(times, pd.DatetimeIndex):
        return _widened(table, filled.rename(None))
    numbers = table.labels.apply(pd.to_numeric, errors="coerce").astype(float)
    return _widened(table, filled.rename(numbers.eq(times.to_numpy(), axis=0).sum().idxmax()))


def _with_time_of_day(table: Table, days: pd.Index) -> tuple[Table, pd.Index]:
    """Where rows share their date, a column such as `hour` completes it, and becomes a label."""
    if not (
        isinstance(days, pd.DatetimeIndex) and days.equals(days.normalize()) and days.has_duplicates
    ):
        return table, days
    columns = dict(table.labels.items()) | dict(zip(table.variables, table.values.T, strict=True))
    for name in filter(_HOUR.fullmatch, columns):
        hours = in_hours(pd.to_numeric(pd.Series(columns[name]), errors="coerce"))
        if hours.between(0, 24).all() and [name] != table.variables:
            table = _as_label(table, name, "part of a date")
            return table, days + pd.to_timedelta(hours.to_numpy(), "h").round("s")
    return table, days


def _widened(table: Table, times: pd.Index) -> tuple[Table, pd.Index]:
    """The table with a row for each time, and those times; as they are, if no label is a sensor."""
    places, clock = pd.factorize(times, sort=True)
    steps = np.asarray((clock[1:] - clock[:-1]) / (clock[-1] - clock[0]))
    even = bool(np.mean(np.abs(steps / median(steps) - 1) < 0.2) > 0.7)
    if (key := _sensor_labels(table, places, even)) is None:
        table = _with_numbered_sensors(table, places)
        key = _sensor_labels(table, places, even)
    if key is None:
        return table, times
    sensors, keys = pd.MultiIndex.from_frame(
        table.labels[key].astype(object).fillna("")
    ).factorize()
    names = distinct([" ".join(map(str, each)).strip() or "unnamed" for each in keys])
    # A time that a sensor repeats, as when a clock is put back, gets a row for each reading.
    repeat = pd.Series(places).groupby([places, sensors]).cumcount().to_numpy()
    rows, _ = pd.factorize(places * (repeat.max() + 1) + repeat, sort=True)
    check_size(rows.max() + 1, len(names) * len(table.variables))
    source = np.full((rows.max() + 1, len(names)), -1)
    source[rows, sensors] = np.arange(len(rows))
    values = np.where(source[..., None] < 0, np.nan, table.values[source]).reshape(len(source), -1)
    alone, some = len(table.variables) == 1, source.max(axis=1)
    variables = [name if alone else f"{name} {each}" for name in names for each in table.variables]
    note = f"Took the {len(names):,} names in {' and '.join(map(repr, key))} for sensors."
    wide = replace(
        table,
        values=values,
        variables=variables,
        labels=table.labels.iloc[some].drop(columns=key).reset_index(drop=True),
        notes=[*table.notes, note],
        long=table,
        source_rows=source.repeat(len(table.variables), axis=1),
    )
    return wide, times[some]


def _with_numbered_sensors(table: Table, places: Indices) -> Table:
    """A column of whole numbers that parts the rows of each time becomes a label."""
    for at, name in enumerate(table.variables if len(table.variables) > 1 else []):
        numbers = pd.Series(table.values[:, at])
        if (
            is_whole(table.values[:, at])
            and _are_few(numbers)
            and _part(places, numbers.factorize()[0])
        ):
            return _as_label(table, name, "identifier")
    return table


def _as_label(table: Table, name: str, reason: str) -> Table:
    table = replace(table, why_label=table.why_label | {name: reason})
    if name not in table.variables:
        return table
    at = table.variables.index(name)
    return replace(
        table,
        values=np.delete(table.values, at, axis=1),
        variables=[other for other in table.variables if other != name],
        labels=table.labels.assign(**{name: pd.Series(table.values[:, at]).convert_dtypes()}),
    )


def _sensor_labels(table: Table, places: Indices, even: bool) -> list[str] | None:
    """The label, or else the labels together, that tell the sensors apart."""
    names = [
        name
        for name, label in table.labels.items()
        if table.why_label[name] not in ("part of a date", "time axis", "dates") and _are_few(label)
    ]
    for key in [[name] for name in names] + [names[:count] for count in range(2, len(names) + 1)]:
        sensors = table.labels.groupby(key, dropna=False, observed=True).ngroup().to_numpy()
        if not _are_few(pd.Series(sensors)):  # Enough labels together tell any events apart.
            break
        # On an even clock, names that take turns are weekdays or shifts.
        if _part(places, sensors) or (not even and _are_interleaved(table.values[:, 0], sensors)):
            return key
    return None


def _are_few(names: pd.Series) -> bool:
    return bool(1 < names.nunique() <= len(names) / _FEWEST_ROWS)


def _part(places: Indices, sensors: Indices) -> bool:
    """Do many rows share their time, and hardly any their sensor too?"""
    shared = 1 - (places.max() + 1) / len(places)
    return bool(
        shared > 0.1
        and pd.MultiIndex.from_arrays([places, sensors]).duplicated().mean() < shared / 20
    )


def _are_interleaved(values: Floats, sensors: Indices) -> bool:
    """Sensors with their own clocks share no times, but each is far smoother than their mixture."""
    apart = pd.Series(values).groupby(sensors).diff().abs().to_numpy()
    turns = np.diff(sensors) != 0
    return bool(turns.mean() > 0.1 and 4 * median(apart) < median(np.abs(np.diff(values))[turns]))
