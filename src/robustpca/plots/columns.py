"""Plots of the rows in the table's own columns."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from scipy.spatial import KDTree

from robustpca.base.blocks import read_cells
from robustpca.base.errors import InputError
from robustpca.base.types import Floats, Indices
from robustpca.findings.chance import blamed_cells
from robustpca.findings.labels import evenly, spelled
from robustpca.plots.canvas import (
    PLAIN,
    SIZE,
    SMALL,
    axes,
    axis_titles,
    extremes,
    label_some,
    legend,
    positions,
)
from robustpca.plots.colours import BLUE, ORANGES, RULE, SKY, VERMILION, WASH
from robustpca.plots.judged import NAMES, check_fitted, column_labels, judge, worst_rows
from robustpca.plots.naming import name_points
from robustpca.plots.points import (
    GRID,
    Kind,
    draw_points,
    grid_cells,
    kinds_of,
    row_keys,
    scatter_rows,
)
from robustpca.plots.ruler import Ruler, drawable
from robustpca.stats.robust import largest

# The columns of a scatter matrix, by default and at most.
USUAL_COLUMNS, MOST_COLUMNS = 5, 12
# Among more columns than this neighbours tend to be alike, so one is taken from each stretch.
_SPECTRUM = 100
# The rows and cells that set each column's usual range, and the outliers that are held against it.
_USUAL_ROWS, _USUAL_CELLS, _WORST_ROWS = 500, 2_000_000, 20
# A panel's side, as a share of the distance between two.
_PANEL = 0.94
_CURVES: dict[int, dict[str, Any]] = {
    Kind.REGULAR: {"color": BLUE, "label": "not flagged"},
    Kind.BORDERLINE: {"color": ORANGES[2], "label": "borderline"},
    Kind.CLEAR: {"color": VERMILION, "label": "clear outlier"},
}


def scatter_matrix(
    model: Any, X: Any, ax: Axes | None = None, *, columns: Any = None, names: int = 5
) -> Axes:
    """The rows in each pair of columns.

    Parameters
    ----------
    model : fitted RobustPCA or R2PCA
    X : array or DataFrame
    ax : Axes or None
    columns : list or slice of labels, or None
        Up to 12. By default the five in which the outliers stand out most.
    names : int
        How many of the worst outliers to name.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, robustpca as rp
    >>> X = np.random.default_rng(0).normal(size=(60, 3))
    >>> ax = rp.plots.scatter_matrix(rp.RobustPCA().fit(X), X, columns=[0, 2])
    """
    rows, labels = judge(model, X), column_labels(model, X)
    if columns is None:
        worst = worst_rows(rows, _WORST_ROWS)
        sizes = np.log1p(np.nan_to_num(np.abs(_deviations(model, X, rows, worst)[0])))
        chosen = _telling((sizes + blamed_cells(rows["blame"].iloc[worst], labels)).sum(axis=0))
    elif len(chosen := positions(labels, columns, "columns")) > MOST_COLUMNS:
        raise InputError(f"a scatter matrix takes {MOST_COLUMNS} columns, not {len(chosen)}")
    values = drawable(read_cells(X, slice(None), chosen)).T
    side = max(SIZE[0], 0.8 * len(chosen) - 0.4)
    ax = axes(ax, (side, side) if len(chosen) > 2 else SIZE)
    if len(chosen) > 2:
        _panels(ax, rows, values, axis_titles(labels[chosen], 9 if len(chosen) > 4 else 12), names)
        ax.legend(
            handles=row_keys(rows),
            loc="upper right",
            frameon=False,
            fontsize=SMALL,
            handletextpad=0,
            borderaxespad=0,
        )
        return ax
    titles = ["Position, from 0", *axis_titles(labels[chosen], 28)][-2:]
    x, y = [np.arange(values.shape[1], dtype=float), *values][-2:]
    scatter_rows(ax, rows, x, y, names)
    ax.set_xlabel(titles[0], **PLAIN)
    ax.set_ylabel(titles[1], **PLAIN)
    legend(ax, row_keys(rows))
    return ax


def profiles(
    model: Any, X: Any, ax: Axes | None = None, *, rows: Any = None, names: int = NAMES
) -> Axes:
    """The worst rows as curves over all columns, against the band of the regular rows.

    Parameters
    ----------
    model : fitted RobustPCA
    X : array or DataFrame
    ax : Axes or None
    rows : list or slice of labels, or None
        The rows to draw, in place of the worst.
    names : int
        How many of the worst outliers to draw.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, robustpca as rp
    >>> X = np.random.default_rng(0).normal(size=(60, 3))
    >>> ax = rp.plots.profiles(rp.RobustPCA().fit(X), X)
    """
    check_fitted(model, "profiles")
    judged, labels = judge(model, X), column_labels(model, X)
    worst = worst_rows(judged, names) if rows is None else positions(judged.index, rows, "rows")
    curves, usual = _deviations(model, X, judged, worst)
    ax = axes(ax)
    # The axis is linear as far as a typical curve reaches, while the band stays visible.
    everything = np.concatenate([curves.ravel(), usual.ravel()])
    typical = np.median(np.nan_to_num(np.abs(curves)).max(axis=1)) if len(curves) > 2 else 0
    near = everything[np.abs(everything) <= np.clip(typical, 10, 40)]
    limits = [near.min(initial=-3), near.max(initial=3)]
    Ruler(everything, np.abs(everything) <= 3, limits).apply(ax, "y")
    low, high = np.fmin.reduce(usual, initial=0), np.fmax.reduce(usual, initial=0)
    some = np.union1d(extremes(low), extremes(high))
    band = ax.fill_between(some, low[some], high[some], color=SKY, alpha=0.4, linewidth=0)
    band.set_label("regular")
    ax.axhline(0, color=BLUE, linewidth=0.7)
    kinds = np.minimum(kinds_of(judged)[worst], Kind.CLEAR)
    for curve, kind in zip(curves, kinds, strict=True):
        ax.plot(at := extremes(curve), curve[at], linewidth=0.9, alpha=0.8, **_CURVES[kind])
    peaks = np.nan_to_num(np.abs(curves)).argmax(axis=1)
    tops = np.column_stack([peaks, curves[np.arange(len(peaks)), peaks]])
    name_points(ax, tops, spelled(judged.index[worst]))
    label_some(ax, labels)
    ax.set(xlabel="Column", ylabel="Deviations from the centre")
    legend(ax, [band, *(Line2D([], [], **_CURVES[kind]) for kind in np.unique(kinds))])
    return ax


def _telling(sizes: Floats) -> Indices:
    if len(sizes) <= _SPECTRUM:
        return np.sort(largest(sizes, USUAL_COLUMNS))
    stretches = np.array_split(np.arange(len(sizes)), USUAL_COLUMNS)
    return np.array([stretch[sizes[stretch].argmax()] for stretch in stretches])


def _deviations(model: Any, X: Any, rows: pd.DataFrame, chosen: Indices) -> tuple[Floats, Floats]:
    """The chosen rows, and some regular ones, in each column's standard deviations."""
    regular = np.flatnonzero(~rows["outlier"])
    most = int(np.clip(_USUAL_CELLS // model.n_features_in_, _WORST_ROWS, _USUAL_ROWS))
    both = np.append(chosen, regular[evenly(len(regular), most)])
    values = read_cells(X, both, np.arange(model.n_features_in_))
    with np.errstate(over="ignore"):
        found = drawable(
            (values - getattr(model, "mean_", 0)) / getattr(model, "column_spread_", 1)
        )
    return found[: len(chosen)], found[len(chosen) :]


def _panels(ax: Axes, rows: pd.DataFrame, values: Floats, titles: list[str], names: int) -> None:
    """The lower triangle. All panels share one Axes, which draws ten times faster than many."""
    count, kinds = len(values) - 1, kinds_of(rows)
    rulers = [Ruler(column, kinds == 0) for column in values]
    shares = [ruler.share(column) for ruler, column in zip(rulers, values, strict=True)]
    worst, frames, margins, drawn, places = worst_rows(rows, names), [], [], [], []
    for across, up in combinations(range(count + 1), 2):
        corner = np.array([across, count - up])
        frames.append(corner + _box((0, 1), (0, 1)))
        margins += [corner + _box(span, (0, 1)) for span in rulers[across].margins]
        margins += [corner + _box((0, 1), span) for span in rulers[up].margins]
        points = corner + _PANEL * np.column_stack([shares[across], shares[up]])
        cells = grid_cells(shares[across], shares[up], 3 * GRID // 2 // count)
        drawn.append(draw_points(ax, points, cells, kinds, worst, size=7))
        places.append(points[worst])
    ax.add_collection(PolyCollection(margins, facecolors=WASH, linewidths=0, zorder=0))
    ax.add_collection(PolyCollection(frames, facecolors="none", edgecolors=RULE, linewidths=0.7))
    marks = np.concatenate(drawn)
    name_points(ax, _loneliest(np.array(places), marks), spelled(rows.index[worst]), marks)
    ax.set(xlim=(-0.01, count - 0.05), ylim=(-0.01, count - 0.05))
    ax.spines[:].set_visible(False)
    _label(ax.xaxis, rulers[:-1], titles[:-1], 0)
    _label(ax.yaxis, rulers[:0:-1], titles[:0:-1], 90)


def _loneliest(places: Floats, marks: Floats) -> Floats:
    """Of each row's places in the panels, the one with the most room for a name, which is wide."""
    room = KDTree(marks / [3, 1]).query(np.nan_to_num(places) / [3, 1], 4)[0].sum(axis=2)
    room[np.isnan(places).any(axis=2)] = 0
    return places[room.argmax(axis=0), np.arange(places.shape[1])]


def _box(across: tuple[float, float], up: tuple[float, float]) -> Floats:
    return _PANEL * np.column_stack([np.repeat(across, 2), [*up, *up[::-1]]])


def _label(axis: Any, rulers: list[Ruler], titles: list[str], rotation: int) -> None:
    """Two values along each panel as major ticks, and its column's name as a minor one."""
    places, texts = [], []
    for at, ruler in enumerate(rulers):
        ticks = ruler.ticks(4)
        shares = dict(zip(ruler.share(list(ticks)), ticks.values(), strict=True))
        # Half a character, as a share of a panel: about 10 fit along one of four.
        half = min(len(rulers), 4) / 76
        inside = [at for at, text in shares.items() if abs(at - 0.5) + len(text) * half < 0.51]
        ends = inside[:1] + inside[1:][-1:]
        if len(ends) == 2 and ends[1] - ends[0] < sum(len(shares[at]) + 1 for at in ends) * half:
            ends.pop()
        places += [at + _PANEL * share for share in ends]
        texts += [shares[share] for share in ends]
    style = {"rotation": rotation, "va": "center" if rotation else "top", **PLAIN}
    axis.remove_overlapping_locs = False
    axis.set_tick_params(which="major", labelsize=SMALL, length=2, pad=2)
    axis.set_tick_params(which="minor", labelsize=SMALL, length=0, pad=16)
    axis.set_ticks(places, texts, **style)
    axis.set_ticks(np.arange(len(rulers)) + _PANEL / 2, titles, minor=True, **style)
