"""The report of `robustpca table`."""

from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robustpca import plots
from robustpca.base.types import Indices
from robustpca.findings.categories import most_telling
from robustpca.findings.labels import spelled
from robustpca.findings.rows import MOST_BARS, RowAccount
from robustpca.findings.words import MARK, number, share
from robustpca.io.tables import Table
from robustpca.plots.judged import NAMES
from robustpca.report.charts import SQUEEZED, Chart, chart
from robustpca.report.labels import label_columns
from robustpca.report.page import ranking, render
from robustpca.report.repeat import as_options

# The plots draw at most this many rows and cells, which bounds the report's time and memory.
MOST_ROWS, MOST_CELLS, FEWEST_ROWS = 20_000, 1_000_000, 20
# So many labels get a score plot each.
MOST_COLOURED = 2
# The borderline rows that are drawn as curves. More would hide one another within the band.
_CURVES = 5
# Each plot's title, then how to read it.
_CAPTIONS = {
    "dd_plot": "Distance from the centre. Rows above the dashed line are flagged; those far left "
    "of the identity line are ones that ordinary PCA would play down.",
    "profiles": "Where the outliers differ. Each line is one of the worst rows; it is unusual "
    "wherever it leaves the blue band.",
    "borderline": "Borderline rows, at their own scale. One that stays in the band is odd only in "
    "its shape.",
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
    colours: pd.DataFrame,
    output: Path,
) -> str:
    """`found` is the model's diagnosis of the table. `colours` has labels to colour its rows by."""
    drawn = _drawn(account.listed, *data.values.shape)
    X = pd.DataFrame(data.values[drawn], account.names[drawn], data.variables, copy=False)
    remark = SQUEEZED
    if len(drawn) < len(found):
        remark += f" The plots show {len(drawn):,} rows: the worst, and a random sample."
    # The file may spell the names otherwise than a saved model does.
    model = copy(model)
    model.feature_names_in_ = X.columns.to_numpy(object)
    shares = [part or 0 for part in summary["explained_variance_ratio"][:2]]
    clear = len(account.clear)
    return render(
        "tabular.html",
        summary,
        output,
        sentences=account.sentences,
        facts=[
            (f"{len(found):,} × {X.shape[1]:,}", "rows × columns"),
            (f"{clear:,} + {summary['outliers'] - clear:,}", "clear outliers + borderline rows"),
            (share(sum(shares)), f"of variance in PC1{' and PC2' * (len(shares) > 1)}"),
            (f"{summary['missing_cells']:,}", "missing cells"),
        ],
        cautions=summary["warnings"],
        advice=[as_options(text) for text in summary["advice"]],
        remark=remark,
        charts=[*_coloured(model, X, colours.iloc[drawn]), *_charts(model, X, account, drawn)],
        rankings=_rankings(summary, data, found, account),
    )


def _drawn(worst: Indices, height: int, width: int) -> Indices:
    most = int(np.clip(MOST_CELLS // width, FEWEST_ROWS, MOST_ROWS))
    if height <= most:
        return np.arange(height)
    worst = worst[: most // 4]
    return np.union1d(worst, np.random.default_rng(0).choice(height, most - len(worst), False))


def _coloured(model: Any, X: pd.DataFrame, colours: pd.DataFrame) -> list[Chart]:
    names, charts = list(colours), []
    if len(names) > 1:
        names = most_telling(colours, np.asarray(model.transform(X))[:, :2])
    for name in names[:MOST_COLOURED]:
        label = spelled(pd.Index([f"column {name}" if name.isdecimal() else name]), 40)[0]
        reading = f"Rows that lie close together are alike. The colour is {MARK}{label}{MARK}."
        draw = partial(plots.scores, model, X, labels=pd.Series(colours[name].array, name=label))
        charts.append(chart("Scores by label", reading, f"The rows by {label}.", draw))
    return charts


def _charts(model: Any, X: pd.DataFrame, account: RowAccount, drawn: Indices) -> list[Chart]:
    width, outliers, planar = X.shape[1], len(account.listed) > 0, model.n_components_ > 1
    if width <= MOST_BARS:
        due = {"cell_map": outliers or X.isna().any(axis=None), "outlier_map": width > 1}
        due |= {"scatter_matrix": True, "biplot": planar}
    else:
        due = {"profiles": outliers, "borderline": 0 < len(account.clear) < len(account.listed)}
        due |= {"cell_map": account.subtle, "outlier_map": True, "scores": planar}
    finding, charts = " ".join(account.sentences[:2]), []
    for name in ["dd_plot", *filter(due.get, due)]:
        if name == "borderline":
            some = np.flatnonzero(np.isin(drawn, account.listed[len(account.clear) :][:_CURVES]))
            if not len(some):
                continue
            draw = partial(plots.profiles, model, X, rows=X.index[some])
        else:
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


def _rankings(
    summary: dict[str, Any], data: Table, found: pd.DataFrame, account: RowAccount
) -> list[Any]:
    """The clear outliers, then the borderline rows."""
    worst, clear = found.iloc[account.listed], len(account.clear)
    listed = pd.DataFrame(label_columns(data, account.names, account.listed))
    listed["What is off"] = account.faults
    listed["Distance"] = list(map(number, worst["robust_distance"]))
    listed["p-value"] = [number(p, 2) if p > 1e-9 else "< 1e−9" for p in worst["p_value"]]
    cutoff = number(summary["distance_cutoff"] or np.inf)
    remark = (
        f"rows.csv has them all. Rows count from 1. A row is flagged past a distance of {cutoff}. "
        "The p-value is the chance that a clean row lies this far out."
    )
    chance = f"{share(summary['level'])} of clean rows are flagged, and more in long tails, "
    chance += "so any one of these may be chance."
    return [
        ranking("Clear outliers", clear, remark, listed[:clear]),
        ranking(
            "Borderline rows",
            summary["outliers"] - clear,
            chance if clear else f"{remark} {chance}",
            listed[clear:],
        ),
    ]
