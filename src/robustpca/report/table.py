"""The report of `robustpca table`."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robustpca import plots
from robustpca.base.types import Indices
from robustpca.io.tables import Table
from robustpca.plots.canvas import spelled
from robustpca.plots.components import MOST_BARS
from robustpca.plots.judged import NAMES
from robustpca.report.charts import SQUEEZED, Chart, chart
from robustpca.report.labels import label_columns
from robustpca.report.page import number, ranking, render, share
from robustpca.report.repeat import as_options

# The plots draw at most this many rows and cells, which bounds the report's time and memory.
MOST_ROWS, MOST_CELLS, FEWEST_ROWS = 20_000, 1_000_000, 20


@dataclass(frozen=True)
class RowAccount:
    sentences: list[str]  # the headline, then the rest
    names: pd.Index  # of the rows
    clear: Indices  # the outliers that chance cannot explain, worst first
    listed: Indices  # the first of those, then of the other flagged rows
    faults: list[str]  # what is wrong in each listed row


def table_page(
    summary: dict[str, Any],
    data: Table,
    model: Any,
    found: pd.DataFrame,
    account: RowAccount,
    output: Path,
) -> str:
    """`found` is the model's diagnosis of the table."""
    drawn = _drawn(account.listed, *data.values.shape)
    X = pd.DataFrame(data.values[drawn], account.names[drawn], data.variables, copy=False)
    remark = SQUEEZED
    if len(drawn) < len(found):
        remark += f" The plots show {len(drawn):,} rows: the worst, and a random sample."
    # The file may spell the names otherwise than a saved model does.
    model = copy(model)
    model.feature_names_in_ = X.columns.to_numpy(object)
    shares = [part or 0 for part in summary["explained_variance_ratio"][:2]]
    return render(
        "tabular.html",
        summary,
        output,
        sentences=account.sentences,
        facts=[
            (f"{len(found):,} × {X.shape[1]:,}", "rows × columns"),
            (share(summary["outliers"] / len(found)), "of rows are flagged"),
            (share(sum(shares)), f"of variance in PC1{' and PC2' * (len(shares) > 1)}"),
            (f"{summary['missing_cells']:,}", "missing cells"),
        ],
        cautions=summary["warnings"],
        advice=[as_options(text) for text in summary["advice"]],
        remark=remark,
        charts=_charts(model, X, account),
        rankings=[_rows(summary, data, found, account)],
    )


def _drawn(worst: Indices, height: int, width: int) -> Indices:
    most = int(np.clip(MOST_CELLS // width, FEWEST_ROWS, MOST_ROWS))
    if height <= most:
        return np.arange(height)
    worst = worst[: most // 4]
    return np.union1d(worst, np.random.default_rng(0).choice(height, most - len(worst), False))


def _charts(model: Any, X: pd.DataFrame, account: RowAccount) -> list[Chart]:
    outliers = len(account.listed) > 0
    named: dict[str, Any] = {"names": min(len(account.clear) or 3, NAMES)}
    width, narrow = X.shape[1], X.shape[1] <= MOST_BARS
    planar = model.n_components_ > 1
    wanted: list[tuple[bool, Callable[..., Any], str, str]] = [
        (
            True,
            partial(plots.dd_plot, **named),
            "Distance from the centre",
            "Rows above the dashed line are outliers; those far left of the identity line are "
            "ones that ordinary PCA would play down.",
        ),
        (
            outliers and not narrow,
            partial(plots.profiles, **named),
            "Where the outliers differ",
            "Each line is one of the worst rows; it is unusual wherever it leaves the blue band.",
        ),
        (
            narrow and (outliers or X.isna().any(axis=None)),
            plots.cell_map,
            "Cells to blame",
            "Orange is higher than the rest of the row suggests and blue lower; deeper is further.",
        ),
        (
            width > 1,
            partial(plots.outlier_map, **named),
            "Outlier map",
            "To the right, rows follow the main pattern but go too far; higher up, they break it.",
        ),
        (
            narrow,
            partial(plots.scatter_matrix, **named),
            "Columns in pairs" if width > 1 else "The column's values",
            "A row that leaves the cloud is odd in those columns, or in how they go together.",
        ),
        (
            planar,
            partial(plots.biplot if narrow else plots.scores, **named),
            "Rows on the first two components",
            "Rows that lie close together are alike"
            + ("; each column grows along its arrow." if narrow else "."),
        ),
    ]
    finding = " ".join(account.sentences[:2])
    charts = [
        chart(title, how, finding, partial(plot, model, X))
        for due, plot, title, how in wanted
        if due
    ]
    if width > 1:
        how = "Keep the components before the bend; a gap between the curves is the outliers' pull."
        finding = f"PC1 holds {share(model.explained_variance_ratio_[0])} of the variance."
        charts.append(chart("Variance by component", how, finding, partial(plots.scree, model)))
        how = "A column that lies far from zero, on either side, shapes that component."
        finding = f"{spelled(X.columns[[model.components_[0].argmax()]])[0]} weighs most in PC1."
        charts.append(chart("Loadings", how, finding, partial(plots.loadings, model)))
    return charts


def _rows(summary: dict[str, Any], data: Table, found: pd.DataFrame, account: RowAccount) -> Any:
    worst = found.iloc[account.listed]
    verdicts = np.where(np.isin(account.listed, account.clear), "clear", "may be chance")
    columns = label_columns(data, account.names, account.listed) | {
        "What is off": account.faults,
        "Outlier": np.where(worst["group"] > 0, "in a group", verdicts),
        "p-value": [number(p, 2) if p > 1e-9 else "< 1e−9" for p in worst["p_value"]],
        "Distance": list(map(number, worst["robust_distance"])),
    }
    remark = (
        "rows.csv has them all. Rows count from 1. The p-value is the chance that a clean row lies "
        f"this far out; under {summary['level']:g}, the row is flagged."
    )
    return ranking("Flagged rows", summary["outliers"], remark, pd.DataFrame(columns))
