"""One column of a decomposition, along its rows or in time."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes

from robustpca.api.decomposition import Decomposition
from robustpca.api.sources import labels_or_positions
from robustpca.base.blocks import read_cells
from robustpca.base.errors import InputError
from robustpca.base.types import Floats, Indices
from robustpca.findings.cells import _NAMES, TRACE_ROWS, around
from robustpca.findings.labels import NO_YEAR, spelled
from robustpca.plots import canvas
from robustpca.plots.canvas import PLAIN, SMALL, axes, extremes, legend, positions
from robustpca.plots.colours import BLUE, INK, MUTED, ORANGE, VERMILION
from robustpca.plots.naming import name_points
from robustpca.plots.ruler import Ruler, drawable
from robustpca.stats.robust import largest

# For ticks that are years, months, days, hours, minutes or seconds apart: a tick's format, that
# of the axis' corner, and that of a tick which starts a larger unit.
_DATE_FORMATS = (
    ["%Y", "%b", "%b %d", "%H:%M", "%H:%M", "%S.%f"],
    ["", "%Y", "%Y", "%Y-%m-%d", "%Y-%m-%d", "%Y-%m-%d %H:%M"],
    ["", "%Y", "%b %d", "%b %d", "%H:%M", "%H:%M"],
)


def trace(parts: Any, column: Any = None, ax: Axes | None = None, *, rows: Any = None) -> Axes:
    """One column's values beside those expected.

    Parameters
    ----------
    parts : Decomposition
    column : label or None
        By default that of the worst cell.
    ax : Axes or None
    rows : list or slice of labels, or None
        By default 240 rows around the column's worst cell.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, robustpca as rp
    >>> series = np.random.default_rng(0).normal(np.sin(np.arange(200) / 4), 0.1)
    >>> ax = rp.plots.trace(rp.decompose(series), rows=slice(50, 100))
    """
    if not isinstance(parts, Decomposition):
        raise InputError(f"trace needs the result of decompose, not a {type(parts).__name__}")
    labels, names = labels_or_positions(parts.sparse)
    at = np.append(parts.worst_cells(1).columns, 0)
    at = (at if column is None else positions(names, column, "column"))[:1]
    if rows is None:
        dated = parts.in_time and isinstance(labels, pd.DatetimeIndex)
        order = labels.argsort() if dated else np.arange(len(labels))
        worst = np.nan_to_num(np.abs(read_cells(parts.sparse, slice(None), at)))[order].argmax()
        shown = order[around(worst, worst, len(labels))]
    else:
        shown = positions(labels, rows, "rows")
    return draw_trace(parts, shown, at[0], labels[shown], names[at], ax)


def draw_trace(
    parts: Decomposition,
    rows: Indices,
    column: int,
    labels: pd.Index,
    name: pd.Index,
    ax: Axes | None = None,
    shaded: Any = None,
) -> Axes:
    """`shaded` holds the first and the last of `rows` in an episode. Else the worst are named."""
    fit = parts.expected if parts.in_time else parts.low_rank
    values, low_rank, errors, best = (
        drawable(read_cells(part, rows, np.array([column]))[:, 0])
        for part in (parts.data, parts.low_rank, parts.sparse, fit)
    )
    flagged, gaps = np.abs(errors) > 0, np.isnan(values)
    unusual = ~flagged & ~gaps & (values != best) & parts.in_time
    expected = np.where(flagged | gaps | unusual, best, low_rank)
    filled = (
        gaps & ~np.isnan(read_cells(parts.repaired, rows, np.array([column]))[:, 0])
        if parts.in_time
        else gaps
    )
    ax = axes(ax, (canvas.SIZE[0], 2.7))
    x, usual = _along(ax, labels), np.append(~flagged, np.ones_like(flagged))
    Ruler(np.append(values, expected), usual).apply(ax, "y")
    some = np.union1d(extremes(values - expected), extremes(expected))
    # The line breaks where rows are absent.
    pauses = np.abs(np.diff(x[some])) > np.ptp(x) / 8 + 4 * np.ptp(x) / len(some)
    line = (np.insert(part[some], np.flatnonzero(pauses) + 1, np.nan) for part in (x, expected))
    size, width = (3.5, 1.0) if len(rows) <= 5 * TRACE_ROWS else (2.5, 0.2)
    ax.plot(*line, color=BLUE, linewidth=width, label="expected")
    for cells, y, marker, colour, label in (
        (~flagged & ~gaps & ~unusual, values, ".", INK, "value"),
        (unusual, values, "o", ORANGE, "unusual"),
        (flagged, values, "D", VERMILION, "outlier"),
        (filled, expected, "X", MUTED, "filled in"),
    ):
        if len(at := some[cells[some]]):
            ax.plot(x[at], y[at], marker, color=colour, ms=size, markeredgewidth=0, label=label)
    at = some[flagged[some]]
    ax.vlines(x[at], expected[at], values[at], color=VERMILION, linewidth=0.5, alpha=0.4)
    if shaded is not None:
        ax.axvspan(*x[np.isin(rows, shaded)][[0, -1]], color=ORANGE, alpha=0.15, lw=3, zorder=0)
    else:
        order = largest(np.abs(errors), int(flagged.sum()))
        worst = order[np.sort(np.unique(np.cumsum(~flagged)[order], return_index=True)[1])][:_NAMES]
        points = np.column_stack([x, values])
        name_points(ax, points[worst], spelled(labels[worst]), points[some])
    ax.set_ylabel(canvas.axis_titles(name, 24)[0], **PLAIN)
    legend(ax)
    return ax


def _along(ax: Axes, labels: pd.Index) -> Floats:
    """Set the x axis, and return the rows' places on it: their times or numbers, if in order."""
    ordered = labels.is_monotonic_increasing or labels.is_monotonic_decreasing
    if ordered and isinstance(labels, pd.DatetimeIndex):
        ax.xaxis.set_major_locator(ticks := dates.AutoDateLocator(minticks=2, maxticks=5))
        dated = labels[0].year != NO_YEAR
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ticks, None, *_DATE_FORMATS, dated))
        ax.xaxis.get_offset_text().set_fontsize(SMALL)
        return dates.date2num(labels.tz_localize(None))
    ax.set_xlabel("Row" if labels.name is None else spelled(pd.Index([labels.name]))[0], **PLAIN)
    if ordered and labels.dtype.kind in "iuf":
        ax.locator_params("x", nbins=3, integer=labels.dtype.kind != "f")
        ax.ticklabel_format(axis="x", style="plain", useOffset=False)
        return labels.to_numpy(float)
    canvas.label_some(ax, labels)
    return np.arange(len(labels), dtype=float)
