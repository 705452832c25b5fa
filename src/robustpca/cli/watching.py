"""The steps of `robustpca monitor`: fit or load, judge, write."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import robustpca as rp
from robustpca.base.types import Floats, Indices
from robustpca.cli.console import collected_warnings, progress, told
from robustpca.cli.good_period import good_period
from robustpca.cli.output import REPORT, result_folder, write_summary
from robustpca.cli.tabular import describe_input, print_summary, spare_the_compiler
from robustpca.estimators.monitor import Monitor, judge
from robustpca.findings import alarms
from robustpca.findings.labels import name_lines
from robustpca.findings.words import counted
from robustpca.io.models import MODEL
from robustpca.io.tables import ReadOptions, read_table, write_csv
from robustpca.io.tables.long_form import as_log
from robustpca.io.tables.names import distinct
from robustpca.io.tables.roles import find_expected
from robustpca.series.monitor.alarms import Episode, episodes_of
from robustpca.series.monitor.charts import Run

SCORES, EPISODES = "scores.csv", "episodes.csv"
# A clock that is put back in autumn is still in order. With more steps back, the rows are sorted.
_STEPS_BACK = 0.05


class Job(NamedTuple):
    source: Path
    output: Path
    force: bool
    model: Path | None
    reading: ReadOptions
    settings: dict[str, Any]  # for summary.json
    good: str
    level: float
    random_state: int

    def saved(self) -> Monitor | None:
        found = rp.load(self.model) if self.model else None
        if found is not None and not isinstance(found, Monitor):
            held = type(found).__name__
            raise rp.InputError(f"{self.model} holds a {held}, but --model needs a Monitor")
        return found


def watch_file(job: Job) -> None:
    files = [SCORES, EPISODES] + [MODEL] * (job.model is None)
    inputs = [job.source, *filter(None, [job.model])]
    with result_folder(job.output, files, force=job.force, inputs=inputs) as scratch:
        with collected_warnings() as warnings, progress() as report:
            report("reading", 0, None)
            monitor = job.saved()
            data, times = as_log(_read(job, monitor))
            spare_the_compiler(data)
            order = _time_order(times, len(data.values))
            index = pd.Index(order + 1) if times is None else times[order]
            log = pd.DataFrame(np.asarray(data.values, float)[order], index, data.variables)
            report("analysing", 0, None)
            good = None if monitor else good_period(job.good, order, times)
            if monitor is None:
                monitor = Monitor(job.level, job.random_state).fit(log.iloc[good])
                monitor.save(scratch / MODEL)
            log = log.iloc[:, watched_columns(monitor, data.variables, data.header is not None)]
            scores, blamed, episodes = _judged(monitor, log, good)
            report("writing", 0, None)
            rows = np.delete(np.arange(len(log)), good or [])
            found = monitor, scores[rows], blamed[rows], list(log.columns)
            labels = data.labels.iloc[order[rows]]
            write_csv(score_table(*found, order[rows] + 1, labels), scratch / SCORES)
            account = account_of(monitor, log, episodes, good)
            write_csv(_with_values(monitor, log, account.episodes, order), scratch / EPISODES)
        unwatched = [name for name in data.variables if name not in log.columns]
        summary = {
            "command": "monitor",
            **describe_input(job.source, data, int(log.isna().to_numpy().sum())),
            "columns": list(log.columns),
            "labels": data.why_label | dict.fromkeys(unwatched, "not watched"),
            **told(account.sentences),
            "limit": monitor.limit_,
            "watched_rows": len(rows),
            "alarms": sum(each.alarms for each in episodes),
            "episodes": len(episodes),
            "upsets": account.upsets,
            "settings": job.settings,
            "warnings": warnings,
        }
        from robustpca.report.monitor import monitor_page

        page = monitor_page(summary, monitor, log, scores, good, account, job.output)
        (scratch / REPORT).write_text(page, encoding="utf-8")
        write_summary(scratch, summary)
    print_summary(summary, [], files, job.output)


def watched_columns(monitor: Monitor, names: list[str], named: bool) -> list[int]:
    """Where they are among a file's columns: by name if both sides have names."""
    if monitor.columns_ and (named or set(monitor._names) <= set(names)):
        return find_expected(names, list(map(str, monitor._names)))
    if len(names) != len(monitor.watched_):
        raise rp.InputError(
            f"the input has {counted(len(names), 'column')} of numbers, but the monitor was fitted "
            f"to {len(monitor.watched_)}; choose them with --columns"
        )
    return np.flatnonzero(monitor.watched_).tolist()


def account_of(
    monitor: Monitor, log: pd.DataFrame, episodes: list[Episode], good: slice | None
) -> alarms.AlarmAccount:
    account = alarms.account_of(monitor._fit, monitor.level, log, episodes, good)
    if good and len(faults := np.flatnonzero(~monitor.support_)):
        where = name_lines(log.index, good.start + faults, "row", 3)
        account.sentences.append(
            f"The fit leaves out {counted(len(faults), 'row')} of the good period: {where}."
        )
    return account


def score_table(
    monitor: Monitor,
    scores: Floats,
    blamed: Indices,
    names: list[str],
    numbers: Indices,
    labels: pd.DataFrame,
) -> pd.DataFrame:
    kinds, picks = np.unique(blamed, axis=0, return_inverse=True)
    texts = np.array([listed(each, names) for each in kinds], object)
    found = {"score": scores, "limit": monitor.limit_, "alarm": blamed[:, 0] >= 0}
    table = pd.DataFrame({"row": numbers, **found, "blame": texts[picks.ravel()]})
    for at, name in enumerate(distinct(labels.columns, taken=table.columns)):
        table.insert(at + 1, name, labels.iloc[:, at].array)
    return table


def episode_row(
    monitor: Monitor, episode: Episode, names: list[str], times: Any, numbers: Any
) -> dict[str, Any]:
    """`times` and `numbers` are those of its first and its last row."""
    return {
        **dict(zip(("start", "end", "first_row", "last_row"), (*times, *numbers), strict=True)),
        "score": episode.score,
        "blame": listed(episode.blamed, names),
        "alarms": episode.alarms,
        "upset": alarms.is_upset(episode, monitor._fit),
    }


EPISODE_COLUMNS = ["start", "end", "first_row", "last_row", "score", "blame", "alarms", "upset"]


def listed(columns: Indices, names: list[str]) -> str:
    return ", ".join(names[at] for at in columns if at >= 0)


def _read(job: Job, monitor: Monitor | None) -> Any:
    """A model's names make variables of columns that would pass for labels, such as empty ones."""
    data = read_table(job.source, job.reading)
    if monitor is None or not monitor.columns_:
        return data
    names = list(map(str, monitor._names))
    overlooked = set(names) <= set(data.names) and not set(names) <= set(data.variables)
    return read_table(job.source, job.reading, names) if overlooked else data


def _time_order(times: pd.Index | None, count: int) -> Indices:
    if times is None or count < 2 or np.mean(times[1:] < times[:-1]) <= _STEPS_BACK:
        return np.arange(count)
    return times.argsort(kind="stable")


def _judged(
    monitor: Monitor, log: pd.DataFrame, good: slice | None
) -> tuple[Floats, Indices, list[Episode]]:
    """The rows before, in and after the good period are each a run, as `diagnose` gives it."""
    starts = [0, good.start, good.stop] if good else [0]
    runs = [judge(Run(monitor._fit.charts), rows) for rows in np.split(log.to_numpy(), starts[1:])]
    outside = zip(starts[::2], runs[::2], strict=True)
    episodes = [each for start, run in outside for each in episodes_of(*run, log.shape[1], start)]
    scores, blamed = map(np.concatenate, zip(*runs, strict=True))
    return scores, blamed, episodes


def _with_values(
    monitor: Monitor, log: pd.DataFrame, episodes: list[Episode], order: Indices
) -> pd.DataFrame:
    rows, names = [], list(log.columns)
    for episode in episodes:
        ends = [episode.first, episode.last]
        found = alarms.departures(monitor._fit, monitor.level, log, episode)[0]
        row = episode_row(monitor, episode, names, log.index[ends], order[ends] + 1)
        rows.append(row | {"value": found.value, "expected": found.expected})
    return pd.DataFrame(rows, columns=[*EPISODE_COLUMNS, "value", "expected"])
