"""Draw rows as points in the colours of their labels."""

import textwrap
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from pandas.api.types import is_bool_dtype, is_list_like, is_numeric_dtype

from robustpca.base.errors import InputError
from robustpca.base.types import Flags, Floats, Indices
from robustpca.findings.categories import MOST_KINDS
from robustpca.findings.chance import beyond_chance
from robustpca.findings.labels import spelled
from robustpca.plots.canvas import PLAIN, SMALL, legend
from robustpca.plots.colours import BLUE, GREEN, INK, ORANGE, PINK, RULE, SKY, VERMILION
from robustpca.plots.judged import worst_rows
from robustpca.plots.points import MOST_POINTS, mark_size, scatter_rows

# Six colours and four shapes: no two of twelve kinds share both, and neighbours share neither.
_COLOURS, _MARKERS = (BLUE, ORANGE, GREEN, PINK, SKY, VERMILION), "os^D"
# Two names of this length fit side by side in the key.
_KEY_LENGTH = 16
_RING: dict[str, Any] = {"marker": "o", "label": "worst outliers"}
# More rings would hide the colours.
_MOST_RINGS = 20


def as_labels(labels: Any, rows: pd.Index) -> pd.Series:
    """One label for each row, by position. A Series with the rows' own index is matched by it."""
    if not is_list_like(labels) or np.ndim(labels) != 1 or len(labels) != len(rows):
        given = f"shape {np.shape(labels)}" if is_list_like(labels) else repr(labels)
        raise InputError(
            f"labels must hold one value for each of the {len(rows):,} rows, as "
            f"frame['species'] does, not {given}"
        )
    if isinstance(labels, pd.Series) and labels.index.is_unique and rows.isin(labels.index).all():
        labels = labels if isinstance(rows, pd.RangeIndex) else labels.loc[rows]
    return pd.Series(labels).reset_index(drop=True)


def scatter_labelled(
    ax: Axes,
    rows: pd.DataFrame,
    labels: pd.Series,
    points: Floats,
    names: int,
    in_view: list[list[float]],
) -> None:
    """As `scatter_rows`. A kind that is mostly flagged has no outliers: the plot is to show it."""
    rows = rows.assign(outlier=beyond_chance(rows) & ~_mostly_flagged(labels, rows))
    draw = partial(_draw, ax, labels, worst_rows(rows, _MOST_RINGS))
    scatter_rows(ax, rows, points[:, 0], points[:, 1], names, in_view[0], in_view[1], draw)


def _mostly_flagged(labels: pd.Series, rows: pd.DataFrame) -> Flags:
    kinds = pd.Series(rows["outlier"].to_numpy(float)).groupby(pd.factorize(labels)[0])
    return ((kinds.transform("mean") > 0.5) & (kinds.transform("size") > len(rows) / 20)).to_numpy()


def _draw(ax: Axes, labels: pd.Series, worst: Indices, points: Floats, cells: Indices) -> Floats:
    """Draw the rows, a ring around each of the worst, and a key. Returns the points drawn."""
    numbers = is_numeric_dtype(labels) and not is_bool_dtype(labels)
    graded = numbers and labels.nunique() > MOST_KINDS
    codes, keys = _shades(labels) if graded else _kinds(labels)
    shown = _thinned(cells, codes)
    style: dict[str, Any] = {"s": mark_size(len(cells)), "lw": 0}
    style["rasterized"] = len(shown) > MOST_POINTS / 3
    for code in np.argsort(-np.bincount(codes[shown]), kind="stable"):  # The rarest lie on top.
        if code in keys:
            (x, y), marker = points[shown[codes[shown] == code]].T, keys[code].get_marker()
            look: dict[str, Any] = {"color": keys[code].get_color(), "marker": marker, **style}
            ax.scatter(x, y, alpha=0.8, zorder=3, **look)
    if graded:
        _draw_graded(ax, points, shown[codes[shown] == 1], labels, style)
    handles = list(keys.values())
    if len(worst):
        ring = {"facecolors": "none", "edgecolors": INK, "lw": 0.6, "s": 4 * style["s"]}
        ax.scatter(*points[worst].T, zorder=4, **(style | ring | _RING))
        handles.append(Line2D([], [], linestyle="", color=INK, fillstyle="none", **_RING))
    if handles:
        legend(ax, handles)
        key: Any = ax.get_legend()
        key.set_title("" if graded else _heading(labels), {"size": SMALL, "weight": "bold"})
        for text, handle in zip(key.get_texts(), handles, strict=True):
            text.set(text=handle.get_gid() or handle.get_label(), **PLAIN)
        key.get_title().set(**PLAIN)
    return points[shown]


def _kinds(labels: pd.Series) -> tuple[Indices, dict[int, Line2D]]:
    """Each row's code, and each code's key. Rows of the rarest kinds, or of none, have 0."""
    counts = labels.value_counts()
    kinds = counts.index[counts > 0][:MOST_KINDS]
    kinds = kinds[kinds.astype(str).argsort()] if kinds.dtype == object else kinds.sort_values()
    codes = pd.Index(kinds.to_numpy()).get_indexer(labels.to_numpy()) + 1
    names = [f"{kind:g}" if isinstance(kind, float) else kind for kind in kinds]
    keys = {
        at + 1: _key(name, _COLOURS[at % len(_COLOURS)], _MARKERS[at % len(_MARKERS)])
        for at, name in enumerate(_short(pd.Index(names)))
    }
    if not codes.all():
        keys[0] = _key("others" if len(kinds) < labels.nunique() else "no label", RULE, "o")
    return codes, keys


def _short(names: pd.Index) -> list[str]:
    """Their first words, if those tell them apart: "Adelie penguin…"."""
    starts = [textwrap.shorten(name, _KEY_LENGTH, placeholder="…") for name in spelled(names, 200)]
    distinct = "…" not in starts and len(set(starts)) == len(starts)
    return starts if distinct else spelled(names, _KEY_LENGTH)


def _shades(labels: pd.Series) -> tuple[Indices, dict[int, Line2D]]:
    known = np.isfinite(labels.to_numpy(float, na_value=np.nan))
    return known.astype(np.intp), {} if known.all() else {0: _key("no label", RULE, "o")}


def _draw_graded(ax: Axes, points: Floats, shown: Indices, labels: pd.Series, style: Any) -> None:
    if not len(values := labels.to_numpy(float, na_value=np.nan)[shown]):
        return
    low, high = np.quantile(values, [0.02, 0.98])  # One wild value would leave the rest alike.
    x, y = points[shown].T
    marks = ax.scatter(x, y, c=values, vmin=low, vmax=high, zorder=3, **style)
    bar = ax.figure.colorbar(marks, ax=ax, location="top", aspect=30, extend="both")
    bar.set_label(_heading(labels), fontsize=SMALL, weight="bold", **PLAIN)
    bar.ax.tick_params(labelsize=SMALL)


def _thinned(cells: Indices, codes: Indices) -> Indices:
    """The points with a place; of many, one of each kind in each cell of the grid."""
    placed = np.flatnonzero(cells >= 0)
    if len(placed) <= MOST_POINTS:
        return placed
    return placed[np.unique((cells * (MOST_KINDS + 1) + codes)[placed], return_index=True)[1]]


def _key(name: str, colour: str, marker: str) -> Line2D:
    # matplotlib leaves out a label that starts with an underscore, so the name goes in afterwards.
    label = name.replace("_", " ")
    return Line2D([], [], linestyle="", marker=marker, color=colour, ms=4.5, label=label, gid=name)


def _heading(labels: pd.Series) -> str:
    return "" if labels.name is None else spelled(pd.Index([str(labels.name)]), 32)[0]
