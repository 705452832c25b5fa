"""Draw rows as points, however many there are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D

from robustpca.base.types import Floats, Indices
from robustpca.findings.labels import spelled
from robustpca.plots.colours import BLUE, BLUES, GREEN, GREENS, REDS, VERMILION
from robustpca.plots.judged import worst_rows
from robustpca.plots.naming import name_points
from robustpca.plots.ruler import Ruler, drawable

# Past this many points of a kind, one stands for all in its cell of a grid, and is deeper for more.
MOST_POINTS = 1500
# The grid's side: its cells are a little smaller than a mark.
GRID = 130
# Shape tells the kinds apart as well as colour.
_KINDS = (
    ("regular", "o", BLUE, BLUES),
    ("outlier", "D", VERMILION, REDS),
    ("separate group", "s", GREEN, GREENS),
)


def scatter_rows(
    ax: Axes,
    rows: pd.DataFrame,
    x: Floats,
    y: Floats,
    names: int,
    also_x: Sequence[float] = (),
    also_y: Sequence[float] = (),
) -> tuple[Ruler, Ruler]:
    """Set both axes, draw the rows, and name the worst. `also_*` are values to keep in view."""
    kinds, x, y = kinds_of(rows), drawable(x), drawable(y)
    across, up = Ruler(x, kinds == 0, also_x), Ruler(y, kinds == 0, also_y)
    across.apply(ax, "x")
    up.apply(ax, "y")
    points = np.column_stack([x, y])
    worst, cells = worst_rows(rows, names), grid_cells(across.share(x), up.share(y), GRID)
    marks = draw_points(ax, points, cells, kinds, worst)
    name_points(ax, points[worst], spelled(rows.index[worst]), marks)
    return across, up


def kinds_of(rows: pd.DataFrame) -> Indices:
    return rows["outlier"].to_numpy(np.intp) + (rows["group"].to_numpy() > 0)


def grid_cells(across: Floats, up: Floats, side: int) -> Indices:
    """The cell of each point, from its shares of the frame; -1 if it has no place."""
    cells = np.floor(across * side) * side + np.floor(up * side)
    return np.nan_to_num(cells, copy=False, nan=-1).astype(np.intp)


def draw_points(
    ax: Axes, points: Floats, cells: Indices, kinds: Indices, worst: Indices, size: float = 14
) -> Floats:
    """Draw regular rows and outliers, and return the points that were drawn."""
    # So many outliers would hide the regular rows, so all but the worst go behind them.
    drawn, crowded = [], np.count_nonzero(kinds) > MOST_POINTS / 10
    for outlying, (_, marker, colour, shades) in enumerate(_KINDS):
        chosen = np.flatnonzero((kinds == outlying) & (cells >= 0))
        style: dict[str, Any] = {"color": colour, "s": size, "alpha": 0.9 if outlying else 0.6}
        if len(chosen) > MOST_POINTS:
            counts = np.bincount(cells[chosen])
            delegates = np.zeros(len(counts), np.intp)
            delegates[cells[chosen]] = chosen
            filled = np.argsort(counts, kind="stable")[-np.count_nonzero(counts) :]
            chosen, depth = delegates[filled], np.log(counts[filled])
            ramp = LinearSegmentedColormap.from_list("", shades)
            style = {"color": ramp(0.1 + 0.55 * depth / max(depth[-1], 3)), "s": size / 2.5}
        elif len(cells) > MOST_POINTS:
            style["s"] = size / 2
        style["rasterized"] = len(chosen) > MOST_POINTS / 3
        style["zorder"] = 2.5 if outlying and crowded else 3
        ax.scatter(*points[chosen].T, marker=marker, linewidths=0, **style)
        drawn.append(points[chosen])
        if outlying and crowded:
            x, y = points[worst[kinds[worst] == outlying]].T
            ax.scatter(
                x, y, s=size, color=colour, marker=marker, edgecolors="white", lw=0.5, zorder=3
            )
    return np.concatenate(drawn)


def row_keys(rows: pd.DataFrame) -> list[Line2D]:
    """Legend entries for the kinds of row that occur."""
    return [
        Line2D([], [], linestyle="", marker=marker, color=colour, markersize=4.5, label=name)
        for outlying, (name, marker, colour, _) in enumerate(_KINDS)
        if outlying in kinds_of(rows)
    ]
