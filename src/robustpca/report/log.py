"""The report of `robustpca matrix` on rows in time: what was replaced, kept and missing."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robustpca.api.decomposition import Decomposition
from robustpca.api.episodes import usual_errors
from robustpca.base.blocks import read_cells
from robustpca.findings.cells import around
from robustpca.findings.labels import spelled, zone_name
from robustpca.findings.logs import LogAccount, Told
from robustpca.findings.totals import signed, totals_of
from robustpca.findings.words import LISTED, beside, counted, number
from robustpca.io.tables import Table
from robustpca.plots.alarms import NARROW, WIDE
from robustpca.plots.band import BAND_ERRORS, readings_of
from robustpca.plots.timeline import draw_timeline
from robustpca.plots.traces import draw_trace
from robustpca.report.charts import SQUEEZED, chart
from robustpca.report.labels import CELL_LENGTH
from robustpca.report.page import ranking, render
from robustpca.report.repeat import command_line
from robustpca.report.sparklines import sparkline

# The lanes of the overview, and the fewest rows of a trace in a list.
_LANES, _CONTEXT = 10, 60
_READING = (
    f"The blue band is what was expected: {BAND_ERRORS} times the column's noise to each side, or "
    f"as far as its ordinary readings go. {SQUEEZED}"
)
_SCORE = (
    "A score counts the error in units of the column's noise; for several readings, it is the root "
    "of the sum of their squares."
)
_EXACT_SCORE = "A score is the root of the sum of the squared errors, in the data's units."
_MEANS = "Value and Expected are those of a spike's worst reading, and otherwise means."


def log_page(
    summary: dict[str, Any], data: Table, parts: Decomposition, account: LogAccount, output: Path
) -> str:
    values, runs = read_cells(parts.data, slice(None), slice(None)), account.runs
    columns, times = pd.Index(data.variables), account.clock.times
    # A file with a row for each time and sensor has no place for the cells between them.
    cells = np.ones(values.shape, bool) if data.source_rows is None else data.source_rows >= 0
    totals = totals_of(
        values, account.written, read_cells(parts.expected, slice(None), slice(None)), cells
    )
    traced = [told.trace.column for told in account.told]
    lines = pd.unique(np.array([*traced, *runs["line"], *range(len(columns))]))
    lanes = runs.assign(line=runs["line"].mask(runs["kind"] == "outage", -1))
    draw = partial(
        draw_timeline, values[account.order], times, columns, np.sort(lines[:_LANES]), lanes
    )
    overview = [
        chart(
            "The whole log",
            _overview_reading(columns, times),
            account.sentences[0],
            partial(draw, width),
        )
        for width in (WIDE[0], NARROW[0])
    ]
    score = _EXACT_SCORE if parts.verdict == "exact" else _SCORE
    remarks = dict.fromkeys(["replaced", "kept"], f"{_MEANS} {score}")
    remarks["missing"] = "Expected is the mean of what was filled in."
    fates = {
        fate: {
            "charts": [
                _chart(parts, account, columns, told) for told in account.told if told.fate == fate
            ],
            "list": _list(parts, account, columns, runs[runs["fate"] == fate], remark),
        }
        for fate, remark in remarks.items()
    }
    kinds = sorted({*runs["kind"][runs["fate"] == "kept"], *summary["settings"]["repair"]})
    more = summary | {"settings": summary["settings"] | {"repair": ",".join(kinds)}}
    sure = read_cells(parts.outliers, slice(None), slice(None)) > 0
    missing, filled = np.isnan(values), int(totals["filling_cells"].sum())
    return render(
        "log.html",
        summary,
        output,
        sentences=account.overall,
        facts=[
            (f"{len(values):,} × {len(columns):,}", "rows × columns"),
            _fact(np.sum(sure | ((account.written != values) & ~missing)), "reading", "replaced"),
            _fact(np.sum(runs["fate"] == "kept"), "unusual episode", "kept"),
            _fact(
                np.sum(missing & cells), "cell", "missing" + f", {filled:,} filled" * (filled > 0)
            ),
        ],
        cautions=[text for text in summary["warnings"] if str(summary["cause"]) not in text],
        overview=overview,
        reading=_READING,
        fates=fates,
        repair=command_line(more, output),
        totals=_columns(parts, totals, columns, lines),
    )


def _fact(count: Any, noun: str, fate: str) -> tuple[str, str]:
    amount, _, words = counted(count, noun).partition(" ")
    return amount, f"{words} {fate}"


def _overview_reading(columns: pd.Index, times: pd.Index) -> str:
    some = f" These are the {_LANES} of {len(columns):,} columns with the worst episodes."
    zone = f" All times are in the log's zone, {name}." if (name := zone_name(times)) else ""
    return "The readings, each column at its own scale." + some * (len(columns) > _LANES) + zone


def _chart(parts: Decomposition, account: LogAccount, columns: pd.Index, told: Told) -> Any:
    trace = told.trace
    labels = account.names[trace.rows]
    draw = partial(draw_trace, parts, trace.rows, trace.column, labels, columns)
    return chart(
        "",
        told.caption,
        trace.sentence,
        partial(draw, shaded=trace.shaded, written=account.written),
    )


def _list(
    parts: Decomposition, account: LogAccount, columns: pd.Index, runs: pd.DataFrame, remark: str
) -> dict[str, Any]:
    worst, clock, rows = runs.head(LISTED), account.clock, []
    names = spelled(columns[worst["line"].to_numpy(np.intp)], CELL_LENGTH * 2 // 3, columns)
    for name, run in zip(names, worst.to_dict("records"), strict=True):
        first, last, outage = run["first"], run["last"], run["kind"] == "outage"
        near = around(first, last, len(account.order), _CONTEXT)
        readings = readings_of(parts, account.order[near], run["line"], account.written)
        emptied = np.isnan(readings.written[first - near[0] : last + 1 - near[0]])
        empty = ", left empty" if emptied.all() else ", partly left empty" * int(emptied.any())
        rows.append(
            {
                "Column": "all" if outage else name,
                "Kind": "no rows" if outage else run["kind"] + empty,
                "From": clock.label(first),
                "Length": (clock.pause if outage else clock.lasting)(first, last),
                "Value": beside(run["value"], run["expected"]),
                "Expected": beside(run["expected"], run["value"]),
                "Score": number(run["score"]),
                "Trace": "" if outage else sparkline(readings, first - near[0], last - near[0]),
            }
        )
    table = pd.DataFrame(rows, dtype=object)
    if (runs["fate"] == "missing").any():
        table = table.drop(columns=["Value", "Score"])
    return ranking("", len(runs), f"episodes.csv has them all. {remark}", table)


def _columns(
    parts: Decomposition, totals: pd.DataFrame, columns: pd.Index, lines: Any
) -> dict[str, Any]:
    """The columns that changed most come first, and then the rest of `lines`."""
    changes = (totals["replacing"].abs() + totals["filling"].abs()).to_numpy()
    shown = lines[np.argsort(-changes[lines], kind="stable")][:LISTED]
    totals, errors = totals.iloc[shown], usual_errors(parts)[shown]

    def change(name: str) -> list[str]:
        pairs = zip(totals[name], totals[f"{name}_cells"], strict=True)
        return [
            f"{signed(size)} ({counted(count, 'cell')})" if count else "" for size, count in pairs
        ]

    table = {
        "Column": spelled(columns[shown], CELL_LENGTH * 2 // 3, columns),
        "Sum in": [number(total, 4) for total in totals["before"]],
        "Sum out": [number(total, 4) for total in totals["after"]],
        "By replacing": change("replacing"),
        "By filling": change("filling"),
        "By the rest": change("rest"),
    }
    remark = (
        "a change is a share of the sum of the readings' sizes. “By the rest” is what replacing "
        "the kept episodes would add."
    )
    if parts.verdict != "exact":
        table["Noise"] = [f"{number(brief, 2)} / {number(lasting, 2)}" for brief, lasting in errors]
        remark += (
            " Noise is an estimate's usual error, in the column's own units: at a spike / in a "
            "longer stretch. It is the unit of the scores."
        )
    found = ranking("Columns", len(columns), remark, pd.DataFrame(table))
    some = (
        f"The {LISTED} of {len(columns):,} that changed most"
        if len(columns) > LISTED
        else "Most changed first"
    )
    return found | {"remark": f"{some}; {remark}"}
