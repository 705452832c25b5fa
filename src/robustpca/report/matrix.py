"""The report of `robustpca matrix`. Of a stored matrix it reads a few thousand cells."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robustpca.api.decomposition import Decomposition
from robustpca.findings.cells import CellAccount, Trace
from robustpca.findings.labels import spelled
from robustpca.findings.logs import LogAccount
from robustpca.findings.words import LISTED, beside, number, share
from robustpca.io.tables import Table
from robustpca.plots.cells import WORST_CELLS, draw_cells
from robustpca.plots.excerpt import excerpt_of, worst_lines
from robustpca.plots.traces import draw_trace
from robustpca.report.charts import SQUEEZED, Chart, chart
from robustpca.report.labels import CELL_LENGTH, label_columns
from robustpca.report.log import log_page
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
    if isinstance(account, LogAccount):
        return log_page(summary, data, parts, account, output)
    (height, width), names, columns = data.values.shape, account.names, pd.Index(data.variables)

    def traced(trace: Trace) -> Chart:
        rows = trace.rows
        draw = partial(
            draw_trace, parts, rows, trace.column, names[rows], columns, None, trace.shaded
        )
        return chart("", trace.sentence, trace.sentence, draw)

    charts = [traced(trace) for trace in account.traces]
    if summary["outliers"] or summary["missing_cells"]:
        worst = found.head(WORST_CELLS)[["row", "column"]].to_numpy(np.intp).T
        excerpt = excerpt_of(parts, *worst_lines(parts.data, *worst), names, columns)
        draw = partial(draw_cells, excerpt)
        charts.insert(0, chart("Cell map", _COLOURS, account.sentences[0], draw))
    return render(
        "tabular.html",
        summary,
        output,
        sentences=account.sentences,
        facts=[
            (f"{height:,} × {width:,}", "rows × columns"),
            (share(summary["outliers"] / height / width), "of cells are outliers"),
            (summary["rank"], "rank of the rest"),
            (f"{summary['missing_cells']:,}", "missing cells"),
        ],
        cautions=[text for text in summary["warnings"] if str(summary["cause"]) not in text],
        remark=SQUEEZED,
        charts=charts,
        rankings=[_cells(summary, data, found, names)],
    )


def _cells(summary: dict[str, Any], data: Table, found: pd.DataFrame, names: pd.Index) -> Any:
    worst, filed = found.head(LISTED), summary["listed_outliers"]
    variables = pd.Index(data.variables)
    columns = label_columns(data, names, worst["row"].to_numpy(np.intp)) | {
        "Column": spelled(variables[worst["column"].to_numpy(np.intp)], CELL_LENGTH, variables),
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
