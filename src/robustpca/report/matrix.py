"""The report of `robustpca matrix`. Of a stored matrix it reads a few thousand cells."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robustpca.api.decomposition import Decomposition
from robustpca.findings.cells import CellAccount, Trace
from robustpca.findings.labels import spelled
from robustpca.findings.words import LISTED, beside, number, share
from robustpca.io.tables import Table
from robustpca.plots.cells import WORST_CELLS, draw_cells
from robustpca.plots.excerpt import COLUMNS, ROWS, Excerpt, excerpt_of, worst_lines
from robustpca.plots.traces import draw_trace
from robustpca.report.charts import SQUEEZED, Chart, chart
from robustpca.report.labels import CELL_LENGTH, label_columns
from robustpca.report.page import ranking, render

_COLOURS = "Orange is higher than expected and blue lower; deeper is further."


def matrix_page(
    summary: dict[str, Any],
    data: Table,
    parts: Decomposition,
    found: pd.DataFrame,
    account: CellAccount,
    output: Path,
) -> str:
    """`found` has the worst cells first, by position from 0. The parts may be on disk."""
    (height, width), names, columns = data.values.shape, account.names, pd.Index(data.variables)

    def traced(title: str, trace: Trace) -> Chart:
        rows, at = trace.rows, trace.column
        draw = partial(draw_trace, parts, rows, at, names[rows], columns[[at]], None, trace.shaded)
        return chart(title, trace.sentence, trace.sentence, draw)

    charts = [traced("", trace) for trace in account.traces]
    if account.order is not None and width == 1:
        charts.append(traced("The whole series", Trace(account.sentences[-1], 0, account.order)))
    elif summary["outliers"] or summary["missing_cells"]:
        title, excerpt = _overview(parts, found, account, columns)
        overview = chart(title, _COLOURS, account.sentences[0], partial(draw_cells, excerpt))
        charts.insert(0 if account.order is None else len(charts), overview)
    rankings = [_cells(summary, data, found, names)]
    if account.episodes is not None:
        remark = "episodes.csv has them all. A score sums up the errors of an episode's cells."
        rankings.insert(0, ranking("Episodes", summary["episodes"], remark, account.episodes))
    period = (f"{parts.period:,}" if parts.period else "none", "rows in a cycle")
    return render(
        "tabular.html",
        summary,
        output,
        sentences=account.sentences,
        facts=[
            (f"{height:,} × {width:,}", "rows × columns"),
            (share(summary["outliers"] / height / width), "of cells are outliers"),
            period if width == 1 else (summary["rank"], "rank of the rest"),
            (f"{summary['missing_cells']:,}", "missing cells"),
        ],
        cautions=[text for text in summary["warnings"] if str(summary["cause"]) not in text],
        remark=SQUEEZED,
        charts=charts,
        rankings=rankings,
    )


def _overview(
    parts: Decomposition, found: pd.DataFrame, account: CellAccount, columns: pd.Index
) -> tuple[str, Excerpt]:
    """The worst rows of a matrix; or a whole log, with the worst cell of each stretch of time."""
    worst = found.head(WORST_CELLS)[["row", "column"]].to_numpy(np.intp).T
    rows, shown = worst_lines(parts.data, *worst)
    if account.order is None:
        return "Cell map", excerpt_of(parts, rows, shown, account.names, columns)
    traced = [trace.column for trace in account.traces]
    shown = np.sort(pd.unique(np.array([*traced, *shown]))[: COLUMNS + len(traced)])
    whole = excerpt_of(parts, account.order, shown, account.names, columns)
    starts = np.linspace(0, len(whole.rows), min(ROWS, len(whole.rows)), False).astype(np.intp)
    high, low = (pool.reduceat(whole.errors, starts) for pool in (np.maximum, np.minimum))
    errors, missing = np.where(high > -low, high, low), np.maximum.reduceat(whole.missing, starts)
    weights = np.split(np.abs(whole.errors).max(axis=1) + 1e-300 * whole.missing.any(1), starts[1:])
    named, size = starts + [stretch.argmax() for stretch in weights], (len(starts), len(columns))
    excerpt = Excerpt(errors, missing & (errors == 0), whole.rows[named], whole.columns, size)
    return "The whole log: the worst cells of each stretch of time", excerpt


def _cells(summary: dict[str, Any], data: Table, found: pd.DataFrame, names: pd.Index) -> Any:
    worst, filed = found.head(LISTED), summary["listed_outliers"]
    columns = label_columns(data, names, worst["row"].to_numpy(np.intp)) | {
        "Column": spelled(pd.Index(data.variables)[worst["column"].to_numpy(np.intp)], CELL_LENGTH),
        "Value": list(map(beside, worst["value"], worst["expected"])),
        "Expected": list(map(beside, worst["expected"], worst["value"])),
        "Score": list(map(number, worst["score"])),
    }
    unit = "deviations of its column's noise" if summary["noise"] else "the data's units"
    remark = (
        f"anomalies.csv has {'them all' if filed == summary['outliers'] else f'{filed:,}'}. "
        f"Rows count from 1. A score is the error's size in {unit}."
    )
    return ranking("Outlying cells", summary["outliers"], remark, pd.DataFrame(columns))
