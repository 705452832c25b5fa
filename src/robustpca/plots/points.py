"""Draw rows as points, however many there are."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D

from robustpca.base.types import Floats, Indices
from robustpca.findings.chance import beyond_chance
from robustpca.findings.labels import spelled
from robustpca.plots.colours import BLUE, BLUES, ORANGE, ORANGES, REDS, VERMILION
from robustpca.plots.judged import worst_rows
from robustpca.plots.naming import name_points
from robustpca.plots.ruler import Ruler, drawable

# Past this many points of a kind, one stands for all in its cell of a grid, and is deeper for more.
MOST_POINTS = 1500
# The grid's side: its cells are a little smaller than a mark.
GRID = 130


class Kind(IntEnum):
    REGULAR = 0
    BORDERLINE = 1  # flagged, but chance can explain it
    CLEAR = 2
    GROUPED = 3


# Name, shape, colour, shades and area. A worse row is deeper and larger, and shape tells the kinds
# apart as well as colour.
_LOOKS = {
    Kind.REGULAR: ("regular", "o", BLUE, BLUES, 1.0),
    Kind.BORDERLINE: ("borderline", "^", ORANGE, ORANGES, 1.3),
    Kind.CLEAR: ("clear outlier", "D", VERMILION, REDS, 2.2),
    Kind.GROUPED: ("separate group", "s", REDS[2], REDS, 2.2),
}


def scatter_rows(
    ax: Axes,
    rows: pd.DataFrame,
    x: Floats,
    y: Floats,
    names: int,
    also_x: Sequence[float] = (),
    also_y: Sequence[float] = (),
    draw: Callable[[Floats, Indices], Floats] | None = None,
) -> tuple[Ruler, Ruler]:
    """Set both axes, draw the rows, and name the worst. `also_*` are values to keep in view.

    Another way to `draw` takes the points and their cells of the grid, and returns those it drew.
    """
    kinds, x, y = kinds_of(rows), drawable(x), drawable(y)
    usual = ~rows["outlier"].to_numpy()
    across, up = Ruler(x, usual, also_x), Ruler(y, usual, also_y)
    across.apply(ax, "x")
    up.apply(ax, "y")
    points = np.column_stack([x, y])
    worst, cells = worst_rows(rows, names), grid_cells(across.share(x), up.share(y), GRID)
    marks = draw(points, cells) if draw else draw_points(ax, points, cells, kinds, worst)
    name_points(ax, points[worst], spelled(rows.index[worst]), marks)
    return across, up


def kinds_of(rows: pd.DataFrame) -> Indices:
    return rows["outlier"].to_numpy(np.intp) + beyond_chance(rows) + (rows["group"].to_numpy() > 0)


def mark_size(count: int, size: float = 14) -> float:
    return size / 2 if count > MOST_POINTS else size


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
    for outlying, (_, marker, colour, shades, area) in _LOOKS.items():
        chosen = np.flatnonzero((kinds == outlying) & (cells >= 0))
        style: dict[str, Any] = {"color": colour, "alpha": 0.9 if outlying else 0.6}
        style["s"] = mark_size(len(cells), size) * (1 if crowded else area)
        if len(chosen) > MOST_POINTS:
            counts = np.bincount(cells[chosen])
            delegates = np.zeros(len(counts), np.intp)
            delegates[cells[chosen]] = chosen
            filled = np.argsort(counts, kind="stable")[-np.count_nonzero(counts) :]
            chosen, depth = delegates[filled], np.log(counts[filled])
            ramp = LinearSegmentedColormap.from_list("", shades)
            style = {"color": ramp(0.1 + 0.55 * depth / max(depth[-1], 3)), "s": size / 2.5}
        style["rasterized"] = len(chosen) > MOST_POINTS / 3
        style["zorder"] = 2.5 if outlying and crowded else 3
        ax.scatter(*points[chosen].T, marker=marker, linewidths=0, **style)
        drawn.append(points[chosen])
        if outlying and crowded:
            x, y = points[worst[kinds[worst] == outlying]].T
            edge: dict[str, Any] = {"edgecolors": "white", "lw": 0.5}
            ax.scatter(x, y, s=size * area, color=colour, marker=marker, zorder=3, **edge)
    return np.concatenate(drawn)


def row_keys(rows: pd.DataFrame) -> list[Line2D]:
    """Legend entries for the kinds of row that occur."""
    return [
        Line2D([], [], linestyle="", marker=marker, color=colour, ms=4 * area**0.5, label=name)
        for name, marker, colour, _, area in map(_LOOKS.__getitem__, np.unique(kinds_of(rows)))
    ]
