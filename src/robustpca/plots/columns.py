"""Plots of the rows in the table's own columns."""

from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D

from robustpca.base.errors import InputError
from robustpca.base.types import Floats, Indices
from robustpca.plots.canvas import (
    PLAIN,
    SMALL,
    axes,
    axis_titles,
    evenly,
    extremes,
    label_some,
    largest,
    legend,
    positions,
    spelled,
)
from robustpca.plots.colours import BLUE, RULE, SKY, VERMILION, WASH
from robustpca.plots.judged import NAMES, Judged, check_fitted, column_labels, judge, read_cells
from robustpca.plots.naming import name_points
from robustpca.plots.points import GRID, draw_points, grid_cells, row_keys, scatter_rows
from robustpca.plots.ruler import Ruler, drawable

# The columns of a scatter matrix, by default and at most.
USUAL_COLUMNS, MOST_COLUMNS = 5, 12
# Among more columns than this neighbours tend to be alike, so one is taken from each stretch.
_SPECTRUM = 100
# The rows and cells that set each column's usual range, and the outliers that are held against it.
_USUAL_ROWS, _USUAL_CELLS, _WORST_ROWS = 500, 2_000_000, 20
# A panel's side, as a share of the distance between two.
_PANEL = 0.94


def scatter_matrix(
    model: Any, X: Any, ax: Axes | None = None, *, columns: Any = None, names: int = 5
) -> Axes:
    """Every pair of `columns`: by default, of the five in which the outliers stand out most."""
    rows, labels = judge(model, X), column_labels(model, X)
    if columns is None:
        sizes = np.nan_to_num(np.abs(_deviations(model, X, rows, rows.worst(_WORST_ROWS))[0]))
        chosen = _telling(np.log1p(sizes).sum(axis=0))
    elif len(chosen := positions(labels, columns, "columns")) > MOST_COLUMNS:
        raise InputError(f"a scatter matrix takes {MOST_COLUMNS} columns, not {len(chosen)}")
    values = drawable(read_cells(X, slice(None), chosen)).T
    side = max(4.8, 1.05 * len(chosen) - 0.5)
    ax = axes(ax, (side, side) if len(chosen) > 2 else (4.8, 3.9))
    if len(chosen) > 2:
        _panels(ax, rows, values, axis_titles(labels[chosen], 12), names)
        ax.legend(handles=row_keys(rows), loc="upper right", frameon=False, fontsize=SMALL)
        return ax
    titles = ["Position, from 0", *axis_titles(labels[chosen], 40)][-2:]
    x, y = [np.arange(values.shape[1], dtype=float), *values][-2:]
    scatter_rows(ax, rows, x, y, names)
    ax.set_xlabel(titles[0], **PLAIN)
    ax.set_ylabel(titles[1], **PLAIN)
    legend(ax, row_keys(rows))
    return ax


def profiles(model: Any, X: Any, ax: Axes | None = None, *, names: int = NAMES) -> Axes:
    """The worst rows as curves over all columns, against the band of the regular rows."""
    check_fitted(model, "profiles")
    rows, labels = judge(model, X), column_labels(model, X)
    worst = rows.worst(names)
    curves, usual = _deviations(model, X, rows, worst)
    ax = axes(ax)
    # The axis is linear as far as a typical curve reaches, while the band stays visible.
    everything = np.concatenate([curves.ravel(), usual.ravel()])
    typical = np.median(np.nan_to_num(np.abs(curves)).max(axis=1)) if len(curves) > 2 else 0
    near = everything[np.abs(everything) <= np.clip(typical, 10, 40)]
    limits = [near.min(initial=-3), near.max(initial=3)]
    Ruler.of(everything, np.abs(everything) <= 3, limits).apply(ax, "y")
    low, high = np.fmin.reduce(usual, initial=0), np.fmax.reduce(usual, initial=0)
    some = np.union1d(extremes(low), extremes(high))
    band = ax.fill_between(some, low[some], high[some], color=SKY, alpha=0.4, linewidth=0)
    band.set_label("regular")
    ax.axhline(0, color=BLUE, linewidth=0.7)
    drawn = [np.column_stack([at := extremes(curve), curve[at]]) for curve in curves]
    for points in drawn:
        ax.plot(*points.T, color=VERMILION, linewidth=0.9, alpha=0.8)
    peaks = np.nan_to_num(np.abs(curves)).argmax(axis=1)
    tops = np.column_stack([peaks, curves[np.arange(len(peaks)), peaks]])
    name_points(ax, tops, spelled(rows.labels[worst]), np.concatenate([tops, *drawn]))
    label_some(ax, labels)
    ax.set(xlabel="Column", ylabel="Standard deviations from the centre")
    key = Line2D([], [], color=VERMILION, label="worst outliers")
    legend(ax, [band, key] if len(worst) else [band])
    return ax


def _telling(sizes: Floats) -> Indices:
    if len(sizes) <= _SPECTRUM:
        return np.sort(largest(sizes, USUAL_COLUMNS))
    stretches = np.array_split(np.arange(len(sizes)), USUAL_COLUMNS)
    return np.array([stretch[sizes[stretch].argmax()] for stretch in stretches])


def _deviations(model: Any, X: Any, rows: Judged, chosen: Indices) -> tuple[Floats, Floats]:
    """The chosen rows, and some regular ones, in each column's standard deviations."""
    regular = np.flatnonzero(~rows.flagged)
    most = int(np.clip(_USUAL_CELLS // model.n_features_in_, _WORST_ROWS, _USUAL_ROWS))
    both = np.append(chosen, regular[evenly(len(regular), most)])
    values = read_cells(X, both, np.arange(model.n_features_in_))
    with np.errstate(over="ignore"):
        found = drawable((values - getattr(model, "mean_", 0)) / column_spreads(model))
    return found[: len(chosen)], found[len(chosen) :]


def column_spreads(model: Any) -> Floats:
    """The robust standard deviations that a RobustPCA measures its columns in."""
    return model._robust.columns.unit if hasattr(model, "_robust") else np.ones(1)


def _panels(ax: Axes, rows: Judged, values: Floats, titles: list[str], names: int) -> None:
    """The lower triangle. All panels share one Axes, which draws ten times faster than many."""
    count = len(values) - 1
    rulers = [Ruler.of(column, ~rows.flagged) for column in values]
    shares = [ruler.share(column) for ruler, column in zip(rulers, values, strict=True)]
    worst, frames, margins, drawn, places = rows.worst(names), [], [], [], []
    for across, up in combinations(range(count + 1), 2):
        corner = np.array([across, count - up])
        frames.append(corner + _box((0, 1), (0, 1)))
        margins += [corner + _box(span, (0, 1)) for span in rulers[across].margins]
        margins += [corner + _box((0, 1), span) for span in rulers[up].margins]
        points = corner + _PANEL * np.column_stack([shares[across], shares[up]])
        cells = grid_cells(shares[across], shares[up], 3 * GRID // 2 // count)
        drawn.append(draw_points(ax, points, cells, rows.flagged, worst, size=9))
        outside = [np.abs(rulers[at].forward(values[at][worst]) - 0.5) for at in (across, up)]
        places.append((_clarity(points[worst], np.fmax(*outside)), points[worst]))
    ax.add_collection(PolyCollection(margins, facecolors=WASH, linewidths=0, zorder=0))
    ax.add_collection(PolyCollection(frames, facecolors="none", edgecolors=RULE, linewidths=0.7))
    _, clearest = max(places, key=lambda place: place[0])
    name_points(ax, clearest, spelled(rows.labels[worst]), np.concatenate(drawn))
    ax.set(xlim=(-0.01, count - 0.05), ylim=(-0.01, count - 0.05))
    ax.spines[:].set_visible(False)
    _label(ax.xaxis, rulers[:-1], titles[:-1], 0)
    _label(ax.yaxis, rulers[:0:-1], titles[:0:-1], 90)


def _clarity(points: Floats, outside: Floats) -> float:
    """How well a panel suits the names: the points lie outside the cloud, and apart."""
    apart = np.sqrt(np.abs(points[:, None] - points))
    return float(np.nansum(outside**2) * (0.2 + np.nansum(apart)))


def _box(across: tuple[float, float], up: tuple[float, float]) -> Floats:
    return _PANEL * np.column_stack([np.repeat(across, 2), [*up, *up[::-1]]])


def _label(axis: Any, rulers: list[Ruler], titles: list[str], rotation: int) -> None:
    """Two values along each panel as major ticks, and its column's name as a minor one."""
    places, texts = [], []
    for at, ruler in enumerate(rulers):
        ticks = ruler.ticks(4)
        shares = dict(zip(ruler.share(list(ticks)), ticks.values(), strict=True))
        # About 14 digits fit along a panel.
        inside = [at for at, text in shares.items() if abs(at - 0.5) + len(text) / 28 < 0.53]
        ends = inside[:1] + inside[1:][-1:]
        if len(ends) == 2 and ends[1] - ends[0] < sum(len(shares[at]) + 1 for at in ends) / 28:
            ends.pop()
        places += [at + _PANEL * share for share in ends]
        texts += [shares[share] for share in ends]
    style = {"rotation": rotation, "va": "center" if rotation else "top", **PLAIN}
    axis.remove_overlapping_locs = False
    axis.set_tick_params(which="major", labelsize=SMALL - 1.5, length=2, pad=2)
    axis.set_tick_params(which="minor", labelsize=SMALL, length=0, pad=16)
    axis.set_ticks(places, texts, **style)
    axis.set_ticks(np.arange(len(rulers)) + _PANEL / 2, titles, minor=True, **style)
