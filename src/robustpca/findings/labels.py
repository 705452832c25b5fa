"""Lists, ranges and stretches of time in words. The user's own names stand between `MARK`s."""

import re

import numpy as np
import pandas as pd

from robustpca.base.types import Indices
from robustpca.findings.short_names import shortened
from robustpca.findings.words import MARK, counted, joined

# The length of a name in a sentence, and the longest run of unlike names that is spelled out.
_LONGEST_NAME, _LONGEST_LIST = 40, 5
_SECONDS = {"year": 365.25 * 86400, "day": 86400, "hour": 3600, "minute": 60, "second": 1}
# A date with its time fits.
LONGEST_LABEL = 20
# The year that pandas gives to a time of day with no date.
NO_YEAR = 1900
# So many of the other labels tell how to spell one.
_COMPARED = 500
# The units in which times are told, each with the format of the time of day.
_CLOCKS = {"D": "", "min": " %H:%M", "s": " %H:%M:%S", "ms": " %H:%M:%S.%f", "us": " %H:%M:%S.%f"}


def name_lines(labels: pd.Index, places: Indices, noun: str, most: int = 6) -> str:
    """Such as "rows 25, 26 and 36–39". Of many, the longest runs and then the first `places`."""
    places = np.asarray(places, np.intp)
    order = np.argsort(places)
    starts = np.flatnonzero(np.diff(places[order], prepend=-2) > 1)
    lengths, first = np.diff(starts, append=len(places)), np.minimum.reduceat(order, starts)
    pieces: list[tuple[int, str, int]] = []
    for run in np.lexsort((first, -lengths * (lengths > 2)))[:most]:
        start = places[order[starts[run]]]
        names = labels[start : start + lengths[run]]
        if _reads_as_range(names):
            # Nobody can tell what lies between two names that are in no order.
            size = f" ({counted(len(names), noun)})" * (not _in_order(names))
            pieces.append((start, span(names[[0, -1]], labels) + size, len(names)))
        else:
            pieces += [(start + at, span(names[[at]], labels), 1) for at in range(len(names))]
    pieces = sorted(pieces[:most])
    more = len(places) - sum(count for *_, count in pieces)
    listed = joined([text for _, text, _ in pieces] + [f"{more:,} more"] * (more > 0))
    if not re.match(r"[\d.]+$", spelled(labels[places[:1]])[0]):
        return listed
    # A bare number needs a word that says what it counts.
    word = spelled(pd.Index([labels.name]))[0] if labels.name else noun + "s" * (len(places) > 1)
    return f"{MARK}{word}{MARK} {listed}" if labels.name else f"{word} {listed}"


def _reads_as_range(names: pd.Index) -> bool:
    if len(names) > _LONGEST_LIST or isinstance(names, pd.DatetimeIndex):
        return len(names) > 1
    return len(names) > 2 and _in_order(names)


def _in_order(names: pd.Index) -> bool:
    some = names[evenly(len(names), 10)]
    return isinstance(names, pd.DatetimeIndex) or _count_up(spelled(some, _LONGEST_NAME))


def _count_up(texts: list[str]) -> bool:
    """Whether the names differ only in a number that rises, as V8, V9 and V10 do."""
    numbers = [[float(part) for part in re.findall(r"\d+\.?\d*", text)] for text in texts]
    return len({re.sub(r"[\d.]+", "", text) for text in texts}) == 1 and numbers == sorted(numbers)


def span(ends: pd.Index, among: pd.Index | None = None) -> str:
    """From the first of `ends` to the last: "V150–V226", or "2024-03-06 05:00 to 19:45"."""
    texts = spelled(ends, _LONGEST_NAME, among)
    first, last = texts[0], texts[-1]
    zone = f" {name}" if (name := zone_name(ends)) else ""
    if first == last:
        return f"{MARK}{first}{MARK}{zone}"
    if isinstance(ends, pd.DatetimeIndex):
        last = last.removeprefix(first.split(" ")[0] + " ")
    dash = _count_up(texts) and not re.search("[ :-]", first + last)
    between = "–" if dash else f"{MARK} to {MARK}"
    return f"{MARK}{first}{between}{last}{MARK}{zone}"


def zone_name(times: pd.Index) -> str:
    """Such as "Europe/Berlin" or, if the zone has no name, the offsets of these times from UTC."""
    if not isinstance(times, pd.DatetimeIndex) or times.tz is None:
        return ""
    if name := getattr(times.tz, "key", None) or getattr(times.tz, "zone", None):
        return str(name)
    offsets = times[evenly(len(times), _COMPARED)].dropna().strftime("%z").unique()
    return "UTC" + "/".join(f"{text[:3]}:{text[3:]}" for text in offsets).removesuffix(
        "+00:00" * (len(offsets) == 1)
    )


def duration(length: pd.Timedelta) -> str:
    """In the largest unit of which it has two."""
    seconds = length.total_seconds()
    unit = next((unit for unit, size in _SECONDS.items() if seconds >= 2 * size), "second")
    amount = seconds / _SECONDS[unit]
    text = f"{amount:.2g}" if amount < 10 else f"{amount:.0f}"
    return f"{text} {unit}{'s' * (text != '1')}"


def spelled(
    labels: pd.Index, longest: int = LONGEST_LABEL, among: pd.Index | None = None
) -> list[str]:
    """Each label on one short line, with what tells it from the others that it is `among`."""
    among = labels if among is None else among
    if isinstance(labels, pd.DatetimeIndex):
        return _times(labels, among)
    texts = _texts(labels)
    if any(len(text) > longest for text in texts):
        texts = shortened(texts, longest, _texts(among[evenly(len(among), _COMPARED)]))
    return ["".join(mark if mark.isprintable() else " " for mark in text) for text in texts]


def _texts(labels: pd.Index) -> list[str]:
    if not isinstance(labels, pd.MultiIndex):
        return [str(label) for label in labels]
    levels = (spelled(labels.get_level_values(at), 99) for at in range(labels.nlevels))
    return [" / ".join(parts) for parts in zip(*levels, strict=True)]


def _times(times: pd.DatetimeIndex, among: pd.Index) -> list[str]:
    """At the scale of the log: a clock that jitters by a second does not bring seconds to all."""
    some = among[:_COMPARED].append(times).dropna().tz_localize(None)
    steps = some[:_COMPARED].unique().sort_values().diff().dropna()
    step = steps.median() if len(steps) and len(among) > 2 else pd.Timedelta(0)
    unit = next(
        unit
        for unit in _CLOCKS
        if unit == "us"
        or (some == some.floor(unit)).all()
        or (unit != "D" and step >= 0.9 * pd.Timedelta(1, unit))
    )
    day = "%Y-%m-%d"
    if unit != "D" and (some.year == NO_YEAR).all():
        day = "%m-%d" * bool((some.day_of_year > 1).any())
    texts = times.tz_localize(None).round(unit).strftime((day + _CLOCKS[unit]).strip())
    return [str(text).removesuffix("000" * (unit == "ms")) for text in texts]


def evenly(count: int, most: int) -> Indices:
    """At most `most` of the positions below `count`, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
