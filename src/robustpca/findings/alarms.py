"""A monitor's episodes in words: what happened, when, and in which sensors."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from robustpca.base.types import Flags, Floats
from robustpca.findings.labels import name_lines, spelled
from robustpca.findings.words import MARK, beside, counted, joined, share
from robustpca.series.monitor.alarms import Episode, expected
from robustpca.series.monitor.charts import FAST
from robustpca.series.monitor.fit import FORGOTTEN, Fit

# An episode is an upset if it reaches this many limits, or has this many alarms. Of those that
# chance gives in the generated plants with normal noise, under one in a hundred does.
CLEAR_SCORE, CLEAR_ALARMS = 1.5, 40
# The upsets that get a sentence, and the length of a name in one.
_TOLD, _LONGEST_NAME = 4, 90
# From this leeway on, the user should know that a sensor is watched loosely.
_LOOSE = 3
# A sensor swings if over this share of its departures are to its rarer side.
_SWINGS = 0.2
# A sensor is told as dead if it has no reading in the last of so many parts of the rows.
_LAST_PART = 10
_SILENT = "has fallen silent"


class Departure(NamedTuple):
    """What one blamed sensor did in an episode."""

    column: int
    way: str
    value: float
    expected: float


class AlarmAccount(NamedTuple):
    sentences: list[str]
    episodes: list[Episode]  # upsets first, and the worst of each kind first
    upsets: int


def is_upset(episode: Episode, fit: Fit) -> bool:
    clear = episode.score >= CLEAR_SCORE * np.sqrt(fit.charts.limits[FAST])
    return bool(clear or episode.alarms >= CLEAR_ALARMS)


def account_of(
    fit: Fit, level: float, log: pd.DataFrame, episodes: list[Episode], good: slice | None = None
) -> AlarmAccount:
    """`log` has the watched columns. Its rows outside the `good` period were judged."""
    read = np.delete(log.notna().to_numpy(), good or [], axis=0)
    watched = int(read.any(axis=1).sum())
    episodes = sorted(episodes, key=lambda one: (not is_upset(one, fit), -one.score * one.alarms))
    count = sum(is_upset(each, fit) for each in episodes)
    upsets, brief = episodes[:count], episodes[count:]
    told = [(each, departures(fit, level, log, each)) for each in upsets[:_TOLD]]
    if not len(read):
        sentences = ["The monitor is fitted; no rows lie outside the good period."]
    elif not watched:
        sentences = [f"Nothing could be watched: no reading in {counted(len(read), 'row')}."]
    elif not upsets:
        sentences = [f"No upset in {counted(watched, 'row')}."]
    else:
        lead = "1 upset:" if count == 1 else f"{count:,} upsets. In the worst,"
        sentences = [f"{lead} {what(log, told[0][1])} ({when(log, upsets[0])})."]
        sentences.append(f"During it, {reading(log, told[0][1][0])}.")
        sentences += [f"Also, {what(log, found)} ({when(log, each)})." for each, found in told[1:]]
    if brief:
        calm = len(read) - sum(each.last + 1 - each.first for each in upsets)
        rate = share(sum(each.alarms for each in brief) / calm)
        sentences.append(
            f"{counted(len(brief), 'brief, slight episode')}: {rate} of the "
            f"{'other ' * bool(upsets)}rows alarm, where a good plant may have {share(level)}."
        )
    if 2 * sum(each.alarms for each in episodes) > watched > 0 and len(upsets) > _TOLD:
        sentences.append("Most rows alarm. If the plant was sound, fit a period that covers more.")
    sentences += _blind_spots(log, read) if watched else []
    if len(loose := np.flatnonzero(fit.leeway >= _LOOSE)):
        sentences.append(
            "These wandered in the good period, and alarm only if they jump or go far: "
            f"{name_lines(log.columns, loose, 'column')}."
        )
    return AlarmAccount(sentences, episodes, count)


def _blind_spots(log: pd.DataFrame, read: Flags) -> list[str]:
    """What has no reading cannot alarm, and must not pass for sound."""
    sentences, rows = [], read.any(axis=1)
    if empty := int(np.sum(~rows)):
        sentences.append(f"No alarm is possible in {counted(empty, 'row')} with no reading.")
    last = max(rows.sum() // _LAST_PART, FORGOTTEN)
    if rows.sum() >= last and len(dead := np.flatnonzero(~read[rows][-last:].any(axis=0))):
        sentences.append(
            f"These have no reading in the last {last:,} rows: "
            f"{name_lines(log.columns, dead, 'column')}."
        )
    return sentences


def surroundings(episode: Episode, count: int) -> slice:
    margin = max(2 * FORGOTTEN, (episode.last - episode.first) // 3)
    return slice(max(episode.first - margin, 0), min(episode.last + 1 + margin, count))


def bands(fit: Fit, level: float, log: pd.DataFrame, episode: Episode) -> Floats:
    """What was expected of the blamed sensors, in the episode's surroundings."""
    rows = surroundings(episode, len(log))
    during = slice(episode.first - rows.start, episode.last + 1 - rows.start)
    values = log.iloc[rows].ffill(limit=FORGOTTEN).bfill(limit=FORGOTTEN).to_numpy()
    return expected(fit, values, during, episode.blamed, level)


def departures(fit: Fit, level: float, log: pd.DataFrame, episode: Episode) -> list[Departure]:
    """The means are over the readings that leave the band on the usual side, if any do."""
    values = log.iloc[episode.first : episode.last + 1].to_numpy()[:, episode.blamed]
    start = episode.first - surroundings(episode, len(log)).start
    low, likeliest, high = bands(fit, level, log, episode)[:, start : start + len(values)]
    found = []
    for at, column in enumerate(episode.blamed):
        readings, wanted = values[:, at], likeliest[:, at]
        if np.isnan(readings).all():  # Its last readings before the episode are to blame.
            found.append(Departure(column, _SILENT, np.nan, wanted.mean()))
            continue
        rows = (readings < low[:, at]) | (readings > high[:, at])
        outside = rows.any()
        rows = rows if outside else readings == readings
        sizes = np.abs(readings - wanted)
        above = sizes[rows & (readings > wanted)].sum() / (sizes[rows].sum() or 1)
        way = "is too high" if above > 0.5 else "is too low"
        way = "swings" if _SWINGS < above < 1 - _SWINGS else way
        if outside:
            rows &= (readings > wanted) == (above > 0.5)
        else:
            way = "moves unusually"
        found.append(Departure(column, way, readings[rows].mean(), wanted[rows].mean()))
    return found


def sensor(log: pd.DataFrame, column: int) -> str:
    name = spelled(log.columns[[column]], _LONGEST_NAME)[0]
    return f"{'column ' * name.isdecimal()}{MARK}{name}{MARK}"


def what(log: pd.DataFrame, found: list[Departure]) -> str:
    return joined([f"{sensor(log, each.column)} {each.way}" for each in found])


def when(log: pd.DataFrame, episode: Episode) -> str:
    return name_lines(log.index, np.arange(episode.first, episode.last + 1), "row")


def reading(log: pd.DataFrame, found: Departure) -> str:
    if found.way == _SILENT:
        return what(log, [found])
    value, wanted = beside(found.value, found.expected, 3), beside(found.expected, found.value, 3)
    verb = "swings to" if found.way == "swings" else "reads"
    return f"{sensor(log, found.column)} {verb} about {value} where {wanted} is expected"
