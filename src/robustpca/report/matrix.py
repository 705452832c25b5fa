"""The report of `robustpca matrix`. It reads a few thousand cells, however large the matrix."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from robustpca.base.types import Floats, Indices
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


@dataclass(frozen=True)
class Split:
    """The three matrices may be memory maps: they are only indexed, a few lines at a time."""

    data: Any
    low_rank: Any
    sparse: Any
    worst: pd.DataFrame  # the worst cells first; `row` and `column` are positions from 0
    column_noise: Floats | None  # None for an exact fit
    labels: pd.DataFrame  # the label columns; it may have no columns and no rows


def matrix_page(summary: dict[str, Any], split: Split) -> str:
    worst, names = split.worst.head(WORST_CELLS), pd.Index(summary["columns"])
    rows, columns = worst["row"].to_numpy(np.intp), worst["column"].to_numpy(np.intp)
    firsts = np.sort(np.unique(columns, return_index=True)[1])[:_TRACES]
    centres = list(zip(rows[firsts], columns[firsts], strict=True)) or [(0, 0)]
    height, width = split.data.shape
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
            _cell_map(split, names, rows, columns),
            *(_trace(split, names, *centre) for centre in centres),
        ],
        ranking=_ranking(summary, split, names),
    )


def _cell_map(split: Split, names: pd.Index, rows: Indices, columns: Indices) -> Chart:
    rows, columns = worst_lines(split.data, rows, columns)
    excerpt = Excerpt(
        cell_errors(split.sparse, rows, columns, split.column_noise),
        np.isnan(read_cells(split.data, rows, columns)),
        row_names(split.labels, rows),
        names[columns],
        split.data.shape,
    )
    whole = excerpt.errors.shape == excerpt.whole
    reading = "Orange cells are higher than expected and blue ones lower; deeper is further."
    title = "Cell map" if whole or not excerpt.errors.any() else "Cell map of the worst rows"
    return chart(title, reading, partial(draw_cells, excerpt))


def _trace(split: Split, names: pd.Index, row: int, column: int) -> Chart:
    rows, at = around(row, len(split.data)), np.array([column])
    values, expected, errors = (
        read_cells(part, rows, at)[:, 0] for part in (split.data, split.low_rank, split.sparse)
    )
    flagged = np.abs(errors) > 0
    labels = row_names(split.labels, rows)
    near = ", near its worst cell" if len(rows) < len(split.data) and flagged.any() else ""
    return chart(
        f"{'Column ' * names[column].isdigit()}{names[column][:60]}{near}",
        "The line is the low-rank part; an outlier's stem leads back to the value expected.",
        partial(draw_trace, values, expected, flagged, labels, names[at], None),
    )


def _beside(value: float, other: float) -> str:
    """With the digits that show how the two differ."""
    shared = np.log10(max(abs(value) / (abs(value - other) or np.inf), 1))
    return number(value, int(min(4 + shared, 15)))


def _ranking(summary: dict[str, Any], split: Split, names: pd.Index) -> Ranking:
    worst, count = split.worst.head(LISTED), summary["outliers"]
    opening = label_columns(split.labels, worst["row"].to_numpy(np.intp))
    columns = [
        *opening,
        ("Column", list(names[worst["column"].to_numpy(np.intp)])),
        ("Value", list(map(_beside, worst["value"], worst["expected"]))),
        ("Expected", list(map(_beside, worst["expected"], worst["value"]))),
        ("Score", [number(score) for score in worst["score"]]),
    ]
    header, cells = zip(*columns, strict=True)
    listed = f"The worst {len(worst)} of {count:,}" if len(worst) < count else "Worst first"
    unit = "the data's units" if split.column_noise is None else "deviations of its column's noise"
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
