"""The report of `robustpca table`."""

from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robustpca import plots
from robustpca.base.types import Indices
from robustpca.findings.labels import spelled
from robustpca.findings.rows import MOST_BARS, RowAccount
from robustpca.findings.words import number, share
from robustpca.io.tables import Table
from robustpca.plots.judged import NAMES
from robustpca.report.charts import SQUEEZED, Chart, chart
from robustpca.report.labels import label_columns
from robustpca.report.page import ranking, render
from robustpca.report.repeat import as_options

# The plots draw at most this many rows and cells, which bounds the report's time and memory.
MOST_ROWS, MOST_CELLS, FEWEST_ROWS = 20_000, 1_000_000, 20
# Each plot's title, then how to read it.
_CAPTIONS = {
    "dd_plot": "Distance from the centre. Rows above the dashed line are outliers; those far left "
    "of the identity line are ones that ordinary PCA would play down.",
    "profiles": "Where the outliers differ. Each line is one of the worst rows; it is unusual "
    "wherever it leaves the blue band.",
    "cell_map": "Cells to blame. Orange is higher than the rest of the row suggests; blue, lower.",
    "outlier_map": "Outlier map. To the right, rows follow the main pattern but go too far; higher "
    "up, they break it.",
    "scatter_matrix": "The rows' values. A row that leaves the cloud is odd in those columns.",
    "scores": "Rows on the first two components. Rows that lie close together are alike.",
    "biplot": "Rows on the first two components. Each column grows along its arrow.",
    "scree": "Variance by component. Keep the components before the bend; a gap between the curves "
    "is the outliers' pull.",
    "loadings": "Loadings. A column far from zero, on either side, shapes that component.",
}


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
    width, outliers, planar = X.shape[1], len(account.listed) > 0, model.n_components_ > 1
    if width <= MOST_BARS:
        due = {"cell_map": outliers or X.isna().any(axis=None), "outlier_map": width > 1}
        due |= {"scatter_matrix": True, "biplot": planar}
    else:
        due = {"profiles": outliers, "outlier_map": True, "scores": planar}
    finding, charts = " ".join(account.sentences[:2]), []
    for name in ["dd_plot", *filter(due.get, due)]:
        options = {} if name == "cell_map" else {"names": min(len(account.clear) or 3, NAMES)}
        draw = partial(getattr(plots, name), model, X, **options)
        charts.append(_captioned(name, finding, draw))
    heaviest = spelled(X.columns[[model.components_[0].argmax()]])[0]
    findings = {
        "scree": f"PC1 holds {share(model.explained_variance_ratio_[0])} of the variance.",
        "loadings": f"{heaviest} weighs most in PC1.",
    }
    for name in findings if width > 1 else ():
        draw = partial(getattr(plots, name), model)
        charts.append(_captioned(name, findings[name], draw))
    return charts


def _captioned(name: str, finding: str, draw: Any) -> Chart:
    title, _, reading = _CAPTIONS[name].partition(". ")
    return chart(title, reading, finding, draw)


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
