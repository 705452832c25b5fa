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
from robustpca.base.types import Flags, Floats, Indices
from robustpca.findings.cells import _NAMES, TRACE_ROWS, around
from robustpca.findings.labels import NO_YEAR, spelled, zone_name
from robustpca.plots import canvas
from robustpca.plots.band import pooled, readings_of
from robustpca.plots.canvas import PLAIN, SMALL, axes, extremes, legend, positions
from robustpca.plots.colours import BLUE, INK, MUTED, ORANGE, SKY, VERMILION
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
# About the pixels across a plot.
_STRETCHES = 600


def trace(parts: Any, column: Any = None, ax: Axes | None = None, *, rows: Any = None) -> Axes:
    """One column's values beside those expected.

    In a log, what was expected is a band, and the readings that were replaced stand apart from the
    unusual ones that were kept.

    Parameters
    ----------
    parts : Decomposition
    column : label or None
        By default that of the worst cell or, in a log that has none, of the worst episode.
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
    if column is None and parts.in_time and not parts.n_outliers:
        episodes = parts.episodes().query("kind != 'gap'")
        at = np.append(names.get_indexer_for(episodes["column"][:1]), 0)
    at = (at if column is None else positions(names, column, "column"))[:1]
    dated = parts.in_time and isinstance(labels, pd.DatetimeIndex)
    order = labels.argsort() if dated else np.arange(len(labels))
    if rows is None:
        errors = read_cells(parts.sparse, slice(None), at)
        if parts.in_time and not np.nan_to_num(errors).any():
            errors = np.subtract(
                *(read_cells(part, slice(None), at) for part in (parts.data, parts.expected))
            )
        worst = np.nan_to_num(np.abs(errors))[order].argmax()
        shown = order[around(worst, worst, len(labels))]
    else:
        shown = positions(labels, rows, "rows")
        shown = shown[labels[shown].argsort()] if dated else shown
    return draw_trace(parts, shown, at[0], labels[shown], names, ax)


def draw_trace(
    parts: Decomposition,
    rows: Indices,
    column: int,
    labels: pd.Index,
    names: pd.Index,
    ax: Axes | None = None,
    shaded: Any = None,
    written: Floats | None = None,
) -> Axes:
    """`shaded` holds the first and the last of `rows` in an episode. Else the worst are named.

    `names` are those of all the columns. `written` is a log's repair, if that is not `repaired`.
    """
    ax = axes(ax, (canvas.SIZE[0], 2.7))
    x, draw = _along(ax, labels), _draw_in_time if parts.in_time else _draw_cases
    values, errors, some = draw(ax, x, parts, rows, column, written)
    if shaded is not None:
        ax.axvspan(*x[np.isin(rows, shaded)][[0, -1]], color=ORANGE, alpha=0.15, lw=3, zorder=0)
    else:
        order = largest(errors, int(np.count_nonzero(errors)))
        worst = order[np.sort(np.unique(np.cumsum(errors == 0)[order], return_index=True)[1])][
            :_NAMES
        ]
        points = np.column_stack([x, values])
        name_points(ax, points[worst], spelled(labels[worst], among=labels), points[some])
    ax.set_ylabel(canvas.axis_titles(pd.Index(spelled(names[[column]], 24, names)), 24)[0], **PLAIN)
    legend(ax)
    return ax


def _draw_in_time(
    ax: Axes, x: Floats, parts: Decomposition, rows: Indices, column: int, written: Floats | None
) -> tuple[Floats, Floats, Indices]:
    """Returns the values, the sizes of the errors that may be named, and the places drawn."""
    values, after, low, high, replaced, unusual = readings_of(parts, rows, column, written)
    every, middle = np.concatenate([values, low, high]), low / 2 + high / 2
    Ruler(every, np.append(~replaced, np.ones(2 * len(x), bool))).apply(ax, "y")
    starts, *band = pooled(low, high, _STRETCHES)
    along, low, high = _broken(x[starts], *band)
    ax.fill_between(along, low, high, color=SKY, alpha=0.5, lw=0.8, label="expected")
    some = np.union1d(
        extremes(values - middle), extremes(np.where(values == values, values, after))
    )
    _mark(ax, x, values, some, (values == values) & ~replaced & ~unusual, ".", INK, "_value")
    _mark(ax, x, values, some, unusual, "o", ORANGE, "kept")
    _mark(ax, x, values, some, replaced, "D", VERMILION, "replaced")
    _mark(ax, x, after, some, (after == after) & (replaced | np.isnan(values)), "X", BLUE, "put in")
    at = some[replaced[some]]
    ax.vlines(x[at], after[at], values[at], color=VERMILION, linewidth=0.5, alpha=0.4)
    return values, np.where(replaced | unusual, np.nan_to_num(np.abs(values - middle)), 0), some


def _draw_cases(
    ax: Axes, x: Floats, parts: Decomposition, rows: Indices, column: int, written: Floats | None
) -> tuple[Floats, Floats, Indices]:
    values, expected, errors = (
        drawable(read_cells(part, rows, np.array([column]))[:, 0])
        for part in (parts.data, parts.low_rank, parts.sparse)
    )
    flagged, gaps = np.abs(errors) > 0, np.isnan(values)
    Ruler(np.append(values, expected), np.append(~flagged, np.ones_like(flagged))).apply(ax, "y")
    some = np.union1d(extremes(values - expected), extremes(expected))
    width = 1.0 if len(x) <= 5 * TRACE_ROWS else 0.2
    ax.plot(*_broken(x[some], expected[some]), color=BLUE, linewidth=width, label="expected")
    _mark(ax, x, values, some, ~flagged & ~gaps, ".", INK, "value")
    _mark(ax, x, values, some, flagged, "D", VERMILION, "outlier")
    _mark(ax, x, expected, some, gaps, "X", MUTED, "filled in")
    at = some[flagged[some]]
    ax.vlines(x[at], expected[at], values[at], color=VERMILION, linewidth=0.5, alpha=0.4)
    return values, np.where(flagged, np.abs(errors), 0), some


def _mark(
    ax: Axes,
    x: Floats,
    y: Floats,
    some: Indices,
    cells: Flags,
    marker: str,
    colour: str,
    label: str,
) -> None:
    size = 3.5 if len(x) <= 5 * TRACE_ROWS else 2.5
    if len(at := some[cells[some]]):
        ax.plot(x[at], y[at], marker, color=colour, ms=size, markeredgewidth=0, label=label)


def _broken(x: Floats, *curves: Floats) -> list[Floats]:
    """With a break where rows are absent."""
    pauses = np.flatnonzero(np.abs(np.diff(x)) > np.ptp(x) / 8 + 4 * np.ptp(x) / len(x))
    return [np.insert(part, pauses + 1, np.nan) for part in (x, *curves)]


def _along(ax: Axes, labels: pd.Index, most_ticks: int = 5) -> Floats:
    """Set the x axis, and return the rows' places on it: their times or numbers, if in order."""
    ordered = labels.is_monotonic_increasing or labels.is_monotonic_decreasing
    if ordered and isinstance(labels, pd.DatetimeIndex):
        ticks = dates.AutoDateLocator(labels.tz, minticks=2, maxticks=most_ticks)
        ax.xaxis.set_major_locator(ticks)
        dated = labels[0].year != NO_YEAR
        ax.xaxis.set_major_formatter(
            dates.ConciseDateFormatter(ticks, labels.tz, *_DATE_FORMATS, dated)
        )
        ax.xaxis.get_offset_text().set_fontsize(SMALL)
        ax.set_xlabel(zone_name(labels), fontsize=SMALL, loc="left", **PLAIN)
        # In UTC, so that time does not run back when the clocks do.
        return dates.date2num(labels.tz_convert(None) if labels.tz else labels)
    ax.set_xlabel("Row" if labels.name is None else spelled(pd.Index([labels.name]))[0], **PLAIN)
    if ordered and labels.dtype.kind in "iuf":
        ax.locator_params("x", nbins=3, integer=labels.dtype.kind != "f")
        ax.ticklabel_format(axis="x", style="plain", useOffset=False)
        return labels.to_numpy(float)
    canvas.label_some(ax, labels)
    return np.arange(len(labels), dtype=float)
