"""The report of `robustpca table`."""

import re
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from robustpca import plots
from robustpca.base.types import Array, Floats, Indices
from robustpca.plots.canvas import largest
from robustpca.plots.components import MOST_BARS
from robustpca.plots.far_out import FAR_OUT
from robustpca.report.charts import SQUEEZED, chart
from robustpca.report.labels import CELL_LENGTH, label_columns, row_names
from robustpca.report.page import LISTED, Chart, Ranking, cut, number, render, share

# The plots draw at most this many rows and cells, which bounds the report's time and memory.
MOST_ROWS, MOST_CELLS, FEWEST_ROWS = 20_000, 1_000_000, 20


def table_page(
    summary: dict[str, Any], model: Any, values: Array, labels: pd.DataFrame, found: pd.DataFrame
) -> str:
    """`found` is the model's diagnosis of `values`, and `labels` holds their label columns."""
    distances = found["robust_distance"].to_numpy()
    worst = largest(distances, min(summary["outliers"], LISTED))
    drawn = _drawn(worst, *values.shape)
    X = pd.DataFrame(values[drawn], row_names(labels, drawn), summary["columns"], copy=False)
    remark = SQUEEZED
    if len(drawn) < len(values):
        remark += f" The plots show {len(drawn):,} rows: the worst, and a random sample."
    return render(
        "tabular.html",
        summary,
        finding=_marked(summary["finding"], list(summary["blame"])),
        lead=_lead(summary, distances / model.distance_cutoff_),
        facts=_facts(summary),
        cautions=summary["warnings"],
        advice=[text.replace("the scale option", "--scale") for text in summary["advice"]],
        remark=remark,
        charts=_charts(model, X, summary["outliers"] > 0),
        ranking=_ranking(summary, labels, found.iloc[worst], worst, model.distance_cutoff_),
    )


def _drawn(worst: Indices, height: int, width: int) -> Indices:
    most = int(np.clip(MOST_CELLS // width, FEWEST_ROWS, MOST_ROWS))
    if height <= most:
        return np.arange(height)
    worst = worst[: most // 4]
    return np.union1d(worst, np.random.default_rng(0).choice(height, most - len(worst), False))


def _marked(finding: str, blamed: list[str]) -> list[str]:
    """The sentence in pieces, of which every second is a column's name."""
    count, mark, blame = finding.partition("; ")
    names = sorted((name for name in blamed if name in blame), key=len, reverse=True)[:LISTED]
    if not names:
        return [finding]
    either = "|".join(map(re.escape, names))
    first, *rest = re.split(rf"(?<!\S)({either})(?=,? (?!blame\.$))", blame, maxsplit=5)
    return [count + mark + first, *rest]


def _lead(summary: dict[str, Any], multiples: Floats) -> str:
    count, chance = summary["outliers"], summary["level"] * summary["rows"]
    if not count:
        return "Every row lies within the cut-off, so the components describe them all."
    far = multiples[multiples >= FAR_OUT]
    near, sentences = count - len(far), []
    if len(far):
        who = f"{len(far):,} of them" if near else "It" if count == 1 else "All"
        least = f"{'at least ' * (len(far) > 1)}{number(np.floor(far.min()))}"
        sentences.append(f"{who} {_lie(len(far))} far out, {least} times as far as the cut-off.")
    if near:
        who = "It" if count == 1 else "They" if near == count else "The other"
        who += f" {near:,}" * (1 < near < count)
        expected = f"about {chance:,.0f}" if chance > 0.5 else "less than one"
        sentences.append(
            f"{who} {_lie(near)} near the cut-off, where chance alone would flag {expected}."
        )
    return " ".join(sentences)


def _lie(count: int) -> str:
    return "lies" if count == 1 else "lie"


def _facts(summary: dict[str, Any]) -> list[tuple[str, str]]:
    shares = [part or 0 for part in summary["explained_variance_ratio"][:2]]
    facts = [
        (f"{summary['rows']:,} × {len(summary['columns']):,}", "rows × columns"),
        (share(summary["outliers"] / summary["rows"]), "of rows are outliers"),
        (share(sum(shares)), f"of variance in PC1{' and PC2' * (len(shares) > 1)}"),
    ]
    return [*facts, (f"{summary['missing_cells']:,}", "missing cells")]


def _charts(model: Any, X: pd.DataFrame, outliers: bool) -> list[Chart]:
    # The file may spell the names otherwise than a saved model does.
    model = _renamed(model, X.columns)
    width, narrow = X.shape[1], X.shape[1] <= MOST_BARS
    planar = model.n_components_ > 1
    wanted: list[tuple[bool, Callable[..., Any], str, str]] = [
        (
            True,
            plots.dd_plot,
            "Distance from the centre",
            "Rows above the dashed line are outliers; those far left of the identity line are "
            "ones that ordinary PCA would play down.",
        ),
        (
            outliers and not narrow,
            plots.profiles,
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
            plots.outlier_map,
            "Outlier map",
            "To the right, rows follow the main pattern but go too far; higher up, they break it.",
        ),
        (
            narrow,
            plots.scatter_matrix,
            "Columns in pairs" if width > 1 else "The column's values",
            "A row that leaves the cloud is odd in those columns, or in how they go together.",
        ),
        (
            planar,
            plots.biplot if narrow else plots.scores,
            "Rows on the first two components",
            "Rows that lie close together are alike"
            + ("; each column grows along its arrow." if narrow else "."),
        ),
    ]
    charts = [chart(title, how, partial(plot, model, X)) for due, plot, title, how in wanted if due]
    if width > 1:
        reading = (
            "Keep the components before the bend; a gap between the curves is the outliers' pull."
        )
        charts.append(chart("Variance by component", reading, partial(plots.scree, model)))
        reading = "A column that lies far from zero, on either side, shapes that component."
        charts.append(chart("Loadings", reading, partial(plots.loadings, model)))
    return charts


def _renamed(model: Any, columns: pd.Index) -> Any:
    twin = copy(model)
    twin.feature_names_in_ = columns.to_numpy(object)
    return twin


def _ranking(
    summary: dict[str, Any], labels: pd.DataFrame, found: pd.DataFrame, rows: Indices, cutoff: float
) -> Ranking:
    opening = label_columns(labels, rows)
    blame = [", ".join(cut(name, CELL_LENGTH) for name in names) for names in found["blame"]]
    columns = [
        *opening,
        ("Distance", [number(distance) for distance in found["robust_distance"]]),
        ("Columns to blame", blame),
    ]
    header, cells = zip(*columns, strict=True)
    count = summary["outliers"]
    listed = f"The worst {len(rows)} of {count:,}" if len(rows) < count else "Worst first"
    return Ranking(
        "The outliers",
        f"{listed}. The cut-off is a robust distance of {number(cutoff)}. "
        "Rows count from 1, and rows.csv has them all.",
        header,
        [True, *[False] * (len(opening) - 1), True, False],
        list(zip(*cells, strict=True)),
    )
