"""The report of `robustpca monitor`: the chart, the episodes, and the traces of those to blame."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from robustpca.base.types import Floats
from robustpca.estimators.monitor import Monitor
from robustpca.findings import alarms
from robustpca.findings.labels import spelled
from robustpca.findings.words import LISTED, beside, counted, number, plain, sentence, share
from robustpca.plots.alarms import NARROW, WIDE, draw_chart, draw_sensor
from robustpca.plots.canvas import axes
from robustpca.report.charts import SQUEEZED, chart
from robustpca.report.page import ranking, render
from robustpca.series.monitor.alarms import Episode

# The episodes that get traces: each takes a fifth of a second a sensor. Brief ones only fill up
# to the second number.
MOST_TRACED, FEWEST_TRACED = 20, 5


def monitor_page(
    summary: dict[str, Any],
    monitor: Monitor,
    log: pd.DataFrame,
    scores: Floats,
    good: slice | None,
    account: alarms.AlarmAccount,
    output: Path,
) -> str:
    def control_chart(size: tuple[float, float]) -> Any:
        return draw_chart(scores, monitor.limit_, log.index, axes(None, size), good)

    reading = (
        "A score is a row's distance from what the good period leads one to expect, in standard "
        f"deviations of all sensors together. {SQUEEZED}"
    )
    overview = [
        chart("Control chart", reading, account.sentences[0], partial(control_chart, size))
        for size in (WIDE, NARROW)
    ]
    traced = account.episodes[: min(max(account.upsets, FEWEST_TRACED), MOST_TRACED)]
    return render(
        "monitor.html",
        summary,
        output,
        sentences=account.sentences,
        facts=[
            (f"{summary['watched_rows']:,} × {log.shape[1]:,}", "rows × sensors watched"),
            (share(summary["alarms"] / max(summary["watched_rows"], 1)), "of rows alarm"),
            (f"{summary['upsets']:,}", "upset" + "s" * (summary["upsets"] != 1)),
            (f"{len(monitor.support_):,}", "rows in the good period"),
        ],
        cautions=summary["warnings"],
        overview=overview,
        rankings=[_ranking(monitor, log, account)],
        traced=[_traces(monitor, log, episode) for episode in traced],
        untraced=len(account.episodes) - len(traced),
    )


def _ranking(monitor: Monitor, log: pd.DataFrame, account: alarms.AlarmAccount) -> dict[str, Any]:
    rows = []
    for place, episode in enumerate(account.episodes[:LISTED]):
        found = alarms.departures(monitor._fit, monitor.level, log, episode)[0]
        rows.append(
            [
                alarms.when(log, episode),
                ", ".join(spelled(log.columns[episode.blamed], 90)),
                beside(found.value, found.expected, 3),
                beside(found.expected, found.value, 3),
                number(episode.score),
                f"{episode.alarms:,}",
                "upset" if place < account.upsets else "brief",
            ]
        )
    header = ["When", "Blame", "Value", "Expected", "Score", "Alarms", "Kind"]
    remark = (
        "episodes.csv has them all. Value and Expected are the first sensor's, in its own units. "
        f"The score is the highest; the limit is {number(monitor.limit_)}."
    )
    return ranking("Episodes", len(account.episodes), remark, pd.DataFrame(rows, columns=header))


def _traces(monitor: Monitor, log: pd.DataFrame, episode: Episode) -> dict[str, Any]:
    rows = alarms.surroundings(episode, len(log))
    ends = episode.first - rows.start, episode.last - rows.start
    bands, charts = alarms.bands(monitor._fit, monitor.level, log, episode), []
    for at, found in enumerate(alarms.departures(monitor._fit, monitor.level, log, episode)):
        values = log.iloc[rows, found.column].to_numpy()
        draw = partial(draw_sensor, values, bands[..., at], log.index[rows], *ends)
        text = sentence(alarms.reading(log, found))
        charts.append(chart("", text, plain(alarms.what(log, [found])), draw))
    kind = "Upset" if alarms.is_upset(episode, monitor._fit) else "Brief episode"
    title = f"{kind}: {alarms.when(log, episode)}"
    remark = f"{counted(episode.alarms, 'alarm')}; score up to {number(episode.score)}."
    return {"title": title, "remark": remark, "charts": charts}
