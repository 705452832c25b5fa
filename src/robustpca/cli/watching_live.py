"""`robustpca monitor -`: judge rows from a pipe, and write each alarm as it starts."""

import re
import sys
from collections import deque
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
import pandas as pd

from robustpca import InputError
from robustpca.cli import watching
from robustpca.cli.console import collected_warnings, echo, told
from robustpca.cli.good_period import as_rows
from robustpca.cli.output import REPORT, live_folder, write_summary
from robustpca.cli.watching import EPISODES, SCORES, Job
from robustpca.estimators.monitor import Monitor, judge
from robustpca.findings.alarms import is_upset
from robustpca.findings.words import counted, number
from robustpca.io.models import MODEL
from robustpca.io.tables import read_table, write_csv
from robustpca.io.tables.dates import find_dates
from robustpca.io.tables.names import select
from robustpca.io.tables.piped import Batch, PipedTable
from robustpca.series.monitor.alarms import QUIET, Episode, episodes_of
from robustpca.series.monitor.charts import Run

ALARMS = "alarms.csv"
# The report is of the last rows, up to this many, and up to this many cells.
REPORTED_ROWS, REPORTED_CELLS = 20_000, 1_000_000
_CLOCK = re.compile(r"\d[-/:]\d|\d\.\d+\.\d")


def watch_pipe(job: Job) -> None:
    if job.reading.transpose or job.reading.sheet:
        raise InputError("a pipe is read row by row; leave out --transpose and --sheet")
    files = [ALARMS, SCORES, EPISODES, REPORT] + [MODEL] * (job.model is None)
    inputs = filter(None, [job.model])
    with live_folder(job.output, files, force=job.force, inputs=inputs) as make_room:
        with collected_warnings() as warnings:
            monitor, table = job.saved(), PipedTable(sys.stdin.buffer, job.reading)
            monitor = monitor or _fitted(job, table)
            columns = _columns(job, table, monitor)
        make_room()
        if job.model is None:
            monitor.save(job.output / MODEL)
        with TemporaryDirectory() as drafts:
            watch = _Watch(job, monitor, table, columns, warnings, Path(drafts, "draft.csv"))
            write_summary(job.output, watch.summary(), files)
            try:
                for batch in table.read(columns):
                    watch.take(batch)
            finally:  # A feed that never ends is stopped by Ctrl-C or a signal.
                summary = watch.finish()
                write_summary(job.output, summary, files)
    click.echo("\n  ".join([summary["finding"], *summary["details"]]), err=True)
    click.echo(f"Wrote the results to {click.format_filename(job.output)}.", err=True)


def _fitted(job: Job, table: PipedTable) -> Monitor:
    """The good period is read as a file is, which tells the sensors from the labels."""
    first, last = as_rows(job.good) or (1, None)
    if last is None:
        raise InputError("on a pipe, --good takes a span of rows that ends, such as 1..400")
    lines = table.first_lines(last)
    if table.count < last:
        raise InputError(f"the pipe ended after {counted(table.count, 'row')}, in the good period")
    options = replace(job.reading, separator=table.separator, header=bool(table.header))
    options = replace(options, skip_lines=(), encoding="utf-8")
    with TemporaryDirectory() as folder:
        (path := Path(folder, "good.csv")).write_text("\n".join(lines), encoding="utf-8")
        try:
            data = read_table(path, options)
        except InputError as error:
            raise InputError(str(error).replace(str(path), "the good period")) from None
    if watching.as_log(data)[0].long is not None:
        raise InputError("a pipe must have a column for each sensor, and not a row")
    good = pd.DataFrame(data.values[first - 1 :], columns=data.variables)
    return Monitor(job.level, job.random_state).fit(good)


def _columns(job: Job, table: PipedTable, monitor: Monitor) -> list[int]:
    """Without names on both sides, the options or the first row tell which columns are sensors."""
    names, named = table.names, bool(table.header)
    chosen = select(names, job.reading.columns) or range(len(names))
    labels = set(select(names, job.reading.labels)) | table.words(0)
    offered = list(range(len(names)))
    if not (monitor.columns_ and (named or job.model is None)):
        offered = [at for at in chosen if at not in labels]
    try:
        found = watching.watched_columns(monitor, [names[at] for at in offered], named)
    except InputError as error:
        raise InputError(f"{error}. On a pipe, leave out any title with --skip-lines") from None
    return [offered[at] for at in found]


class _Watch:
    """Holds the charts' state, the open episode, and the last rows for the report."""

    def __init__(
        self,
        job: Job,
        monitor: Monitor,
        table: PipedTable,
        columns: list[int],
        warnings: list[str],
        draft: Path,
    ) -> None:
        self.job, self.monitor, self.table, self.draft = job, monitor, table, draft
        self.names, self.warnings = [table.names[at] for at in columns], warnings
        self.run, self.seen, self.complained = Run(monitor._fit.charts), table.count, False
        self.totals = dict.fromkeys(["watched_rows", "alarms", "episodes", "upsets"], 0)
        self.open: tuple[Episode, Any, Any] | None = None  # with the times of its ends
        self.recent: deque[Any] = deque(maxlen=min(REPORTED_ROWS, REPORTED_CELLS // len(columns)))
        self._append(ALARMS, pd.DataFrame(columns=["start", "row", "score", "limit", "blame"]))
        self._append(EPISODES, pd.DataFrame(columns=watching.EPISODE_COLUMNS))
        self.take(table.batch([], columns))  # For the header of the scores.

    def take(self, batch: Batch) -> None:
        if batch.complaint and not self.complained:
            self.complained = True
            self.warnings.append(f"{batch.complaint}; it and all like it count as missing")
            click.echo(f"Warning: {self.warnings[-1]}", err=True)
        scores, blamed = judge(self.run, batch.values)
        numbers = self.seen + 1 + np.arange(len(scores))
        labels = zip(batch.labels.to_numpy(), numbers.tolist(), strict=True)
        times = [" ".join(filter(_CLOCK.search, cells)) or row for cells, row in labels]
        for episode in episodes_of(scores, blamed, len(self.names), self.seen):
            first, last = episode.first - self.seen, episode.last - self.seen
            if self.open and episode.first - self.open[0].last <= QUIET:
                self.open = self.open[0].then(episode), self.open[1], times[last]
                continue
            self._close()
            self.open = episode, times[first], times[last]
            blame = watching.listed(blamed[first], self.names)
            self._announce(times[first], episode.first + 1, scores[first], blame)
        self.seen += len(scores)
        self.totals["watched_rows"] += len(scores)
        self.recent += zip(batch.values, scores, blamed, times, strict=True)
        if self.open and self.seen - self.open[0].last > QUIET:
            self._close()
        found = self.monitor, scores, blamed, self.names
        self._append(SCORES, watching.score_table(*found, numbers, batch.labels))

    def finish(self) -> dict[str, Any]:
        self._close()
        if not self.recent:
            return self.summary() | told(["No rows came to be watched."])
        from robustpca.report.monitor import monitor_page

        values, scores, blamed, times = map(np.array, zip(*self.recent, strict=True))
        dates = find_dates(pd.DataFrame({"time": times})) if times.dtype.kind == "U" else None
        numbers = pd.RangeIndex(self.seen + 1 - len(values), self.seen + 1)
        log = pd.DataFrame(values, numbers if dates is None else dates, self.names)
        episodes = episodes_of(scores, blamed, len(self.names))
        account = watching.account_of(self.monitor, log, episodes, None)
        if len(log) < self.totals["watched_rows"]:
            account.sentences.append(
                f"That is of the last {len(log):,} rows. All {self.totals['watched_rows']:,} have "
                f"{counted(self.totals['upsets'], 'upset')}: see {EPISODES}."
            )
        summary = self.summary() | told(account.sentences)
        page = monitor_page(summary, self.monitor, log, scores, None, account, self.job.output)
        (self.job.output / REPORT).write_text(page, encoding="utf-8")
        return summary

    def summary(self) -> dict[str, Any]:
        labels = [name for name in self.table.names if name not in self.names]
        return {
            "command": "monitor",
            "input": "-",
            "rows": self.seen,
            "columns": self.names,
            "labels": dict.fromkeys(labels, "not watched"),
            "notes": [],
            "limit": self.monitor.limit_,
            **self.totals,
            "settings": self.job.settings,
            "warnings": self.warnings,
        }

    def _announce(self, time: Any, row: int, score: float, blame: str) -> None:
        limit = self.monitor.limit_
        start = {"start": time, "row": row, "score": score, "limit": limit, "blame": blame}
        self._append(ALARMS, pd.DataFrame([start]))
        where = f"{time} (row {row})" if isinstance(time, str) else f"row {row}"
        line = f"Alarm at {where}: {blame}. Score {number(score)}, limit {number(limit)}."
        echo(["".join(filter(str.isprintable, line))])

    def _close(self) -> None:
        if self.open is None:
            return
        (episode, *times), self.open = self.open, None
        numbers = episode.first + 1, episode.last + 1
        row = watching.episode_row(self.monitor, episode, self.names, times, numbers)
        self._append(EPISODES, pd.DataFrame([row]))
        self.totals["episodes"] += 1
        self.totals["alarms"] += episode.alarms
        self.totals["upsets"] += is_upset(episode, self.monitor._fit)

    def _append(self, name: str, rows: pd.DataFrame) -> None:
        """In one write, so that a reader of the growing file meets whole lines."""
        write_csv(rows, self.draft)
        with (self.job.output / name).open("ab") as file:
            text = self.draft.read_bytes()
            file.write(text.partition(b"\n")[2] if file.tell() else text)
