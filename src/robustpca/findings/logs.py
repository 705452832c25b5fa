"""Say what went wrong in a log or a series, and when: its episodes in words, the worst first."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from robustpca.base.blocks import read_cells
from robustpca.base.types import Flags, Floats, Indices
from robustpca.findings.cells import CellAccount, Trace, around, outlier_count, with_verdict
from robustpca.findings.events import events_of, score_of
from robustpca.findings.labels import duration, name_lines, span
from robustpca.findings.totals import largest_change, totals_of
from robustpca.findings.words import beside, counted, joined, number, sentence
from robustpca.series.runs import covered
from robustpca.stats.robust import median

# The events of each fate that get a trace. Of those, the worst get a sentence, besides the worst
# of each other kind and fate.
_TRACED, _WORST = {"replaced": 6, "kept": 6, "missing": 3}, 5
# A wrong value that comes back in this many episodes is one fault, such as a logger's -999.
_RECURRING = 5
# A shift is to one side if this share of its cells is.
_ONE_SIDED = 0.85
# The fewest rows of a trace: enough to show what is usual, and few enough to tell apart.
_CONTEXT = 120
_FACTS = ["score", "value", "expected", "replaced"]
_NOUNS = {
    "spike": "spike",
    "shift": "shift",
    "drift": "drift",
    "stuck": "stuck run",
    "gap": "gap",
    "outage": "gap",
}


@dataclass(frozen=True)
class Clock:
    """Tells the time of rows, which it counts in order of time."""

    times: pd.Index  # dates, numbers on a time axis, or the rows' numbers
    step: pd.Timedelta | None

    def label(self, row: int) -> str:
        return span(self.times[[row]], self.times)

    def length(self, rows: int) -> str:
        if not self.step:
            return counted(rows, "row")
        # A file with one row for each sensor has several rows to a step.
        return duration(rows * self.step / round(len(self.times) / self.times.nunique()))

    def lasting(self, first: int, last: int) -> str:
        if not self.step:
            return counted(last - first + 1, "row")
        return duration(self.times[last] - self.times[first] + self.step)

    def pause(self, before: int, after: int) -> str:
        length = self.times[after] - self.times[before]
        return duration(length) if self.step else f"{number(length)} on the time axis"

    def when(self, first: int, last: int) -> str:
        ends = self.times[[first, last]]
        if self.step:
            dated = "on" if self.step >= pd.Timedelta(days=1) else "at"
            return f"{dated if first == last else 'from'} {span(ends, self.times)}"
        if ends.name:
            return f"at {span(pd.Index([ends.name]))} {span(ends)}"
        return f"in row{'s' * int(first != last)} {span(ends.sort_values())}"


class Wording(NamedTuple):
    """What the list of episodes, and the options, are called where the sentences are shown."""

    episodes: str = "episodes()"
    repair: str = "repair(episodes)"  # may hold {kinds}
    longest_gap: str = "longest_gap"


class Told(NamedTuple):
    trace: Trace
    caption: str  # its sentence, with the value and what was expected
    kind: str
    fate: str
    episodes: pd.Series
    score: float


@dataclass(frozen=True, kw_only=True)
class LogAccount(CellAccount):
    overall: list[str]  # the headline, and the sentences that are about no single event
    told: list[Told]
    runs: pd.DataFrame  # the episodes, worst first: see `_runs`
    order: Indices  # puts the rows in order of time
    clock: Clock
    written: Floats  # the repaired log


def account_of(
    parts: Any,
    names: pd.Index,
    columns: pd.Index,
    found: pd.DataFrame,
    episodes: pd.DataFrame,
    wording: Wording,
) -> LogAccount:
    """`parts` is a Decomposition. `names` are the rows' times, or a RangeIndex if they have none.

    `found` has the bad cells, by position from 0. `episodes` have a `first_row` and a `last_row`,
    from 1.
    """
    values, timed = (
        read_cells(parts.data, slice(None), slice(None)),
        not isinstance(names, pd.RangeIndex),
    )
    height, width = values.shape
    if names.dtype.kind == "f" and (names == names.round()).all():
        names = names.astype(int)
    order = names.argsort(kind="stable")
    steps = names[order].unique().diff().dropna()
    dated = isinstance(names, pd.DatetimeIndex) and len(steps)
    clock = Clock(names[order], pd.Series(steps).median() if dated else None)
    runs = _runs(values, columns, episodes, order)
    events = [
        _told(event, parts, clock, order, columns)
        for fate, most in _TRACED.items()
        for event in _worst(runs[runs["fate"] == fate], found, order, width, most)
    ]
    events.sort(key=lambda event: event.score, reverse=True)
    kinds = [(event.kind, event.fate) for event in events]
    told = [event for at, event in enumerate(events) if at < _WORST or kinds[at] not in kinds[:at]]
    sentences = [event.trace.sentence for event in told]
    if not told:
        whole = counted(height, "row") + f", {clock.when(0, height - 1)}" * timed
        sentences = [f"No faults in {whole}."]
    rest = runs.drop([at for event in told for at in event.episodes])
    if len(rest):
        sentences.append(f"{wording.episodes} also lists {_tally(rest)}.")
    expected = read_cells(parts.expected, slice(None), slice(None))
    written = _written(parts, values, expected, runs, order)
    totals = totals_of(values, written, expected, values == values)
    overall = _outcome(
        runs, largest_change(totals, columns), np.isnan(written) & (values == values), wording
    )
    overall += _constant(values, columns)
    if not parts.cause:
        overall.append(_fit(parts, clock, values.size, width))
    return LogAccount(
        with_verdict(parts, sentences + overall),
        [event.trace for event in told],
        names,
        len(runs),
        overall=with_verdict(parts, sentences[:1] + overall),
        told=events,
        runs=runs,
        order=order,
        clock=clock,
        written=written,
    )


def _runs(
    values: Floats, columns: pd.Index, episodes: pd.DataFrame, order: Indices
) -> pd.DataFrame:
    """The episodes by position in time. A gap between two rows is an outage.

    Their `fate` is "replaced", "kept" or "missing".
    """
    rows = episodes[["first_row", "last_row"]].to_numpy(np.intp) - 1
    ends = np.sort(np.argsort(order)[rows])
    places = {name: at for at, name in enumerate(columns)}
    lines = np.array([places.get(name, -1) for name in episodes["column"]], int)
    present = (lines < 0) | ~np.isnan(values[rows, lines[:, None]]).all(axis=1)
    kinds = episodes["kind"].mask((episodes["kind"] == "gap") & present, "outage")
    runs = {"line": lines.clip(0), "first": ends[:, 0], "last": ends[:, 1], "kind": kinds}
    fates = np.where(episodes["replaced"], "replaced", "kept")
    fates = np.where(episodes["kind"] == "gap", "missing", fates)
    return pd.DataFrame(runs).assign(episode=episodes.index, fate=fates).join(episodes[_FACTS])


def _worst(
    runs: pd.DataFrame, found: pd.DataFrame, order: Indices, width: int, most: int
) -> list[pd.DataFrame]:
    """The events to show: the worst of each kind, then of each column, and then of the rest."""
    if not len(runs):
        return []
    events = _recurring(runs, found, order) if runs["replaced"].all() else []
    others = runs.drop([at for event in events for at in event["episode"]], errors="ignore")
    events = sorted(events + events_of(others, width), key=score_of, reverse=True)
    heads = pd.DataFrame([event.iloc[0] for event in events])
    order = np.lexsort((heads.duplicated(["kind", "line"]), heads.duplicated("kind")))
    return [events[at] for at in order[:most]]


def _written(
    parts: Any, values: Floats, expected: Floats, runs: pd.DataFrame, order: Indices
) -> Floats:
    """`repaired`, and what was expected in the further episodes that the user had replaced."""
    written = read_cells(parts.repaired, slice(None), slice(None)).copy()
    sure = read_cells(parts.outliers, slice(None), slice(None)) > 0
    for (line, fate), some in runs[runs["replaced"]].groupby(["line", "fate"]):
        rows = order[covered(some["first"].to_numpy(), some["last"].to_numpy() + 1, len(order))]
        empty = np.isnan(written[rows, line])
        rows = rows[
            ~sure[rows, line]
            & (empty if fate == "missing" else values[rows, line] == written[rows, line])
        ]
        written[rows, line] = expected[rows, line]
    return written


def _recurring(runs: pd.DataFrame, found: pd.DataFrame, order: Indices) -> list[pd.DataFrame]:
    """For each value that most of a column's bad cells hold, the episodes that have it."""
    counts = found.groupby(["column", "value"])["row"].transform("size")
    totals = found.groupby("column")["row"].transform("size")
    cells = found[(counts >= _RECURRING) & (2 * counts > totals)]
    cells = cells.assign(place=np.argsort(order)[cells["row"]])
    runs, events = runs[~runs["kind"].isin(["gap", "outage"])], []
    for value, alike in cells.groupby("value"):
        # One number for a column and a time, so that a run is a range of such numbers.
        keys = np.sort(alike["column"].astype(int) * len(order) + alike["place"])
        first, last = (runs["line"] * len(order) + runs[end] for end in ("first", "last"))
        event = runs[keys.searchsorted(last, "right") > keys.searchsorted(first)]
        if (event["line"].value_counts() >= _RECURRING).any():
            places = alike["place"]
            held = {"rows": places.nunique(), "since": places.min(), "until": places.max()}
            events.append(event.assign(kind="recurring", value=value, **held))
    return events


def _tally(runs: pd.DataFrame) -> str:
    counts = runs["kind"].map(_NOUNS).value_counts()
    return joined([counted(count, noun) for noun, count in counts.items()])


def _outcome(runs: pd.DataFrame, change: list[str], emptied: Flags, wording: Wording) -> list[str]:
    """What the repair has changed and left, and how to change more."""
    if (runs["kind"] == "outage").all():
        return []
    replaced, kept = (runs[runs["fate"] == fate] for fate in ("replaced", "kept"))
    gaps = runs[runs["kind"] == "gap"]
    done = [f"replaced {_tally(replaced)}" if len(replaced) else "no reading was replaced"]
    if filled := int(gaps["replaced"].sum()):
        done.append(f"filled {filled:,} of {counted(len(gaps), 'gap')}")
    sentences = [sentence("; ".join(done)), *change]
    if len(kept):
        option = wording.repair.format(kinds=",".join(sorted(kept["kind"].unique())))
        sentences.append(
            f"Kept {_tally(kept)} that may be real; {option} puts in what was expected."
        )
    if filled < len(gaps) or emptied.any():
        sentences.append(
            f"Where too little is known, cells are left empty; {wording.longest_gap} fills them."
        )
    return sentences


def _constant(values: Floats, columns: pd.Index) -> list[str]:
    """A sensor that was dead from the start has no episode."""
    at = np.flatnonzero(np.fmin.reduce(values) == np.fmax.reduce(values))
    if not len(at):
        return []
    who = name_lines(columns, at, "column", 4)
    return [sentence(f"{who} never change{'s' * (len(at) == 1)}")]


def _told(event: pd.DataFrame, parts: Any, clock: Clock, order: Indices, columns: pd.Index) -> Told:
    """The event in words, and the rows that show it in its worst column."""
    worst, figures = event.iloc[0], ""
    pair = worst["value"], worst["expected"]
    mean = " on average" * (worst["kind"] != "spike")
    compared = f"{beside(*pair)}{mean}, where {beside(*pair[::-1])} was expected"
    (column, first, last, kind), lines = event.iloc[0, :4], event["line"].unique()
    if (several := len(lines) > 1) and kind != "recurring":
        first, last = event["first"].min(), event["last"].max()
    rows, at = order[first : last + 1], np.array([column])
    values, expected = (read_cells(part, rows, at)[:, 0] for part in (parts.data, parts.expected))
    who = name_lines(columns, lines, "column", 4)
    who = f"all {len(lines)} columns" if len(lines) == len(columns) > 2 else who
    who = "the series" if list(columns) in (["1"], [0]) else who
    was, when = "were" if several else "was", clock.when(first, last)
    timed = first < last and (clock.step or clock.times.name)
    stretch = f"for {clock.lasting(first, last)}, {when}" if timed else when
    if kind == "outage":
        text = f"there are no rows for {clock.pause(first, last)}, {when}"
    elif kind == "gap":
        text = f"{who} had no value{'s' * (len(rows) > 1 or several)} {stretch}"
    elif kind == "recurring":
        value, count, since, until = (
            event[key].iloc[0] for key in ("value", "rows", "since", "until")
        )
        text = f"{who} read {value:.7g} on and off, {count:,} times, {clock.when(since, until)}"
        figures = f" At the worst, {beside(*pair[::-1])} was expected."
    elif kind == "stuck":
        held = {median(cells) for cells in read_cells(parts.data, rows, lines).T}
        value = f" at {held.pop():.7g}" if len(held) == 1 else ""
        text = f"{who} {was} stuck{value} {stretch}"
        whose = f" of {name_lines(columns, at, 'column')}" * several
        if pair[0] != pair[1]:
            figures = f" On average, {beside(*pair[::-1])} was expected{whose}."
    elif several:
        text = f"{who} were off {stretch}"
        figures = " " + sentence(f"{name_lines(columns, at, 'column')} was {compared}")
    elif kind == "drift":
        errors = (values - expected)[~np.isnan(values)]
        end = median(errors[-len(errors) // 10 :])
        size = f"{number(abs(end), 2)} too {'high' if end > 0 else 'low'}"
        text = f"{who} drifted {stretch}, to about {size}: {compared}"
    elif kind == "shift":
        text = f"{who} was {_shift(values - expected)} {stretch}: {compared}"
    else:
        peak = first + np.nanargmax(np.abs(values - expected))
        text = f"{who} {'jumped' if pair[0] > pair[1] else 'dropped'} to {beside(*pair)} "
        text += f"{clock.when(peak, peak)}, where {beside(*pair[::-1])} was expected"
    least = max(_CONTEXT, min(3 * (parts.period or 0), 2 * _CONTEXT))
    shown = order[around(first, last, len(order), least)]
    fate = worst["fate"]
    trace = Trace(
        sentence(text + " (kept)" * (fate == "kept")), column, shown, order[[first, last]]
    )
    return Told(trace, sentence(text) + figures, kind, fate, event["episode"], score_of(event))


def _shift(errors: Floats) -> str:
    errors = errors[np.abs(errors) > 0]
    high, usual, most = np.mean(errors > 0), median(np.abs(errors)), np.abs(errors).max()
    size = number(float(f"{usual:.2g}"), 2) + f" (at worst {number(most)})" * int(most > 5 * usual)
    if max(high, 1 - high) < _ONE_SIDED:
        return f"off by about {size}, both ways,"
    return f"about {size} too {'high' if high > 0.5 else 'low'}"


def _fit(parts: Any, clock: Clock, size: int, width: int) -> str:
    cycle = ""
    if period := parts.period:
        cycle = f"repeats every {clock.length(period)}" + f" ({period:,} rows)" * bool(clock.step)
    if width == 1:
        cycle = cycle or "shows no cycle, so it is judged by its trend"
        return f"The series {cycle}, with noise of {number(parts.noise)}."
    # "No outliers" would seem to deny the episodes that were kept.
    rest = f"{outlier_count(parts, size)}; the rest" if parts.n_outliers else "The log"
    # The columns may be in different units, so no one figure tells their noise.
    fit = f"has rank {parts.rank}" + ", exactly" * (parts.verdict == "exact")
    return f"{rest} {cycle + ' and ' * bool(cycle)}{fit}."
