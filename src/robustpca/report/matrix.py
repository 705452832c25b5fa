"""The report of `robustpca matrix`. It reads a few thousand cells, however large the matrix."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from robustpca.api.decomposition import Decomposition
from robustpca.base.types import Indices
from robustpca.plots.cells import WORST_CELLS, around, draw_cells, draw_trace
from robustpca.plots.excerpt import Excerpt, cell_errors, worst_lines
from robustpca.plots.judged import read_cells
from robustpca.report.charts import SQUEEZED, chart
from robustpca.report.labels import label_columns, row_names
from robustpca.report.page import LISTED, Chart, Ranking, number, render, share

# The columns that get a plot of their own.
_TRACES = 3
_LEADS = {
    "exact": "The other cells fit the low-rank part to within rounding.",
    "noisy": "A cell is an outlier if it lies further from the low-rank part than noise explains.",
    "unreliable": "Treat the plots and the list below with caution.",
}


def matrix_page(
    summary: dict[str, Any], parts: Decomposition, found: pd.DataFrame, labels: pd.DataFrame
) -> str:
    """`found` has the worst cells first, by position from 0. The parts may be on disk."""
    worst, names = found.head(WORST_CELLS), pd.Index(summary["columns"])
    rows, columns = worst["row"].to_numpy(np.intp), worst["column"].to_numpy(np.intp)
    firsts = np.sort(np.unique(columns, return_index=True)[1])[:_TRACES]
    centres = list(zip(rows[firsts], columns[firsts], strict=True)) or [(0, 0)]
    height, width = parts.data.shape
    return render(
        "tabular.html",
        summary,
        finding=[summary["finding"]],
        lead=_LEADS[summary["verdict"]] if summary["outliers"] or summary["cause"] else "",
        facts=[
            (f"{height:,} × {width:,}", "rows × columns"),
            (share(summary["outliers"] / height / width), "of cells are outliers"),
            (summary["rank"], "rank of the rest"),
            (f"{summary['missing_cells']:,}", "missing cells"),
        ],
        cautions=summary["warnings"],
        advice=[],
        remark=SQUEEZED,
        charts=[
            _cell_map(parts, labels, names, rows, columns),
            *(_trace(parts, labels, names, *centre) for centre in centres),
        ],
        ranking=_ranking(summary, found, labels, names),
    )


def _cell_map(
    parts: Decomposition, labels: pd.DataFrame, names: pd.Index, rows: Indices, columns: Indices
) -> Chart:
    rows, columns = worst_lines(parts.data, rows, columns)
    excerpt = Excerpt(
        cell_errors(parts.sparse, rows, columns, parts.column_noise if parts.noise else None),
        np.isnan(read_cells(parts.data, rows, columns)),
        row_names(labels, rows),
        names[columns],
        parts.data.shape,
    )
    whole = excerpt.errors.shape == excerpt.whole
    reading = "Orange cells are higher than expected and blue ones lower; deeper is further."
    title = "Cell map" if whole or not excerpt.errors.any() else "Cell map of the worst rows"
    return chart(title, reading, partial(draw_cells, excerpt))


def _trace(
    parts: Decomposition, labels: pd.DataFrame, names: pd.Index, row: int, column: int
) -> Chart:
    rows, at = around(row, len(parts.data)), np.array([column])
    values, expected, errors = (
        read_cells(part, rows, at)[:, 0] for part in (parts.data, parts.low_rank, parts.sparse)
    )
    flagged = np.abs(errors) > 0
    near = ", near its worst cell" if len(rows) < len(parts.data) and flagged.any() else ""
    return chart(
        f"{'Column ' * names[column].isdigit()}{names[column][:60]}{near}",
        "The line is the low-rank part; an outlier's stem leads back to the value expected.",
        partial(draw_trace, values, expected, flagged, row_names(labels, rows), names[at], None),
    )


def _beside(value: float, other: float) -> str:
    """With the digits that show how the two differ."""
    shared = np.log10(max(abs(value) / (abs(value - other) or np.inf), 1))
    return number(value, int(min(4 + shared, 15)))


def _ranking(
    summary: dict[str, Any], found: pd.DataFrame, labels: pd.DataFrame, names: pd.Index
) -> Ranking:
    worst, count = found.head(LISTED), summary["outliers"]
    opening = label_columns(labels, worst["row"].to_numpy(np.intp))
    columns = [
        *opening,
        ("Column", list(names[worst["column"].to_numpy(np.intp)])),
        ("Value", list(map(_beside, worst["value"], worst["expected"]))),
        ("Expected", list(map(_beside, worst["expected"], worst["value"]))),
        ("Score", [number(score) for score in worst["score"]]),
    ]
    header, cells = zip(*columns, strict=True)
    listed = f"The worst {len(worst)} of {count:,}" if len(worst) < count else "Worst first"
    unit = "the data's units" if not summary["noise"] else "deviations of its column's noise"
    filed = summary["listed_outliers"]
    in_file = "every outlier" if filed == count else f"the worst {filed:,}"
    return Ranking(
        "The outlying cells",
        f"{listed}. The score is the error's size in {unit}. "
        f"Rows count from 1, and anomalies.csv has {in_file}.",
        header,
        [True, *[False] * len(opening), True, True, True],
        list(zip(*cells, strict=True)),
    )
