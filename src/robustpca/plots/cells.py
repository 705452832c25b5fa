"""Plots of single cells: which are off, which way, and which are missing."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from robustpca.api.decomposition import Decomposition
from robustpca.base.errors import InputError
from robustpca.base.types import Flags, Floats, Indices
from robustpca.plots import canvas
from robustpca.plots.canvas import PLAIN, SMALL, axes, evenly, legend, positions, spelled
from robustpca.plots.colours import BLUE, BLUES, INK, MUTED, REDS, RULE, VERMILION, WASH
from robustpca.plots.columns import column_spreads
from robustpca.plots.excerpt import ROWS, Excerpt, cell_errors, worst_lines
from robustpca.plots.judged import NAMES, check_fitted, column_labels, flags_rows, judge, read_cells
from robustpca.plots.naming import name_points
from robustpca.plots.ruler import Ruler, drawable

# The worst cells that choose what a cell map shows.
WORST_CELLS = 500
# The most cells of a map, the most lines that get a name, and the rows of a trace.
MOST_CELLS, MOST_NAMED, TRACE_ROWS = 4_000_000, 35, 240


def cell_map(
    result: Any, X: Any = None, ax: Axes | None = None, *, rows: Any = None, columns: Any = None
) -> Axes:
    """Which cells are too high, too low or missing.

    `result` is a decomposition, or a fitted model followed by X. Of a large matrix the worst rows
    and columns are shown, unless `rows` and `columns` give labels, or slices of labels.
    """
    if isinstance(X, Axes) and ax is None:
        X, ax = None, X
    if isinstance(result, Decomposition):
        return draw_cells(_of_parts(result, rows, columns), ax)
    check_fitted(result)
    if X is None:
        raise InputError("cell_map needs the table as well as the model: cell_map(model, X)")
    if flags_rows(result):
        return draw_cells(_of_blame(result, X, rows, columns), ax)
    return draw_cells(_of_parts(result.decompose(X), rows, columns), ax)


def trace(parts: Any, column: Any = None, ax: Axes | None = None, *, rows: Any = None) -> Axes:
    """One column's values beside its low-rank part: by default, around the worst cell."""
    if not isinstance(parts, Decomposition):
        raise InputError(f"trace needs the result of decompose, not a {type(parts).__name__}")
    row_labels, labels = canvas.labels_or_positions(parts.sparse)
    if column is None:
        at = np.append(_worst_cells(parts)[1], 0)[:1]
    else:
        at = positions(labels, column, "column")[:1]
    if rows is None:
        worst = np.nan_to_num(np.abs(read_cells(parts.sparse, slice(None), at))).argmax()
        shown = around(int(worst), len(row_labels))
    else:
        shown = positions(row_labels, rows, "rows")
    pieces = (
        read_cells(part, shown, at)[:, 0] for part in (parts.data, parts.low_rank, parts.outliers)
    )
    values, expected, flagged = pieces
    return draw_trace(values, expected, flagged > 0, row_labels[shown], labels[at], ax)


def around(row: int, height: int) -> Indices:
    first = max(min(row - TRACE_ROWS // 2, height - TRACE_ROWS), 0)
    return np.arange(first, min(first + TRACE_ROWS, height))


def draw_trace(
    values: Floats, expected: Floats, flagged: Flags, rows: pd.Index, column: pd.Index, ax: Any
) -> Axes:
    ax, places = axes(ax), np.arange(len(values))
    values, expected = drawable(values), drawable(expected)
    usual = np.append(~flagged, np.ones_like(flagged))
    Ruler.of(np.append(values, expected), usual).apply(ax, "y")
    ax.plot(places, expected, color=BLUE, linewidth=1.1, label="expected")
    dots: dict[str, Any] = {"linestyle": "", "markeredgewidth": 0, "zorder": 3}
    ax.plot(places[~flagged], values[~flagged], ".", color=INK, ms=4, label="value", **dots)
    if flagged.any():
        ends = expected[flagged], values[flagged]
        ax.vlines(places[flagged], *ends, color=VERMILION, linewidth=0.6, alpha=0.6)
        ax.plot(places[flagged], ends[1], "D", color=VERMILION, ms=5, label="outlier", **dots)
    if (gaps := np.isnan(values)).any():
        ax.plot(places[gaps], expected[gaps], "x", color=MUTED, ms=4, label="filled in")
    errors = np.where(flagged, np.abs(values - expected), 0)
    worst = canvas.largest(errors, min(NAMES // 2, int(flagged.sum())))
    points = np.column_stack([places, values])
    name_points(ax, points[worst], spelled(rows[worst]), points)
    canvas.label_some(ax, rows)
    ax.set_xlabel("Row" if rows.name is None else spelled(pd.Index([rows.name]))[0], **PLAIN)
    ax.set_ylabel(canvas.axis_titles(column, 40)[0], **PLAIN)
    legend(ax)
    return ax


def draw_cells(excerpt: Excerpt, ax: Axes | None = None) -> Axes:
    errors, (height, width) = excerpt.errors, excerpt.errors.shape
    across = spelled(excerpt.columns[(named_columns := _named(np.abs(errors).max(axis=0)))], 16)
    down = spelled(excerpt.rows[(named_rows := _named(np.abs(errors).max(axis=1)))])
    longest = max(map(len, across))
    upright = (longest + 1) * width > 48 - max(map(len, down))
    tall = 1.1 + 0.16 * np.clip(height, 6, MOST_NAMED) + 0.07 * longest * upright
    ax = axes(ax, (4.8, float(tall)))
    ax.imshow(_colours(excerpt), aspect="auto", interpolation="none")
    if height <= 2 * MOST_NAMED and width <= 2 * MOST_NAMED:
        ax.hlines(np.arange(height) - 0.5, -0.5, width - 0.5, "white", linewidth=1)
        ax.vlines(np.arange(width) - 0.5, -0.5, height - 0.5, "white", linewidth=1)
        for marker, cells in (("+", errors > 0), ("_", errors < 0), ("x", excerpt.missing)):
            ink = INK if marker == "x" else "white"
            ax.plot(*np.nonzero(cells)[::-1], marker, color=ink, markersize=5 - (marker == "x"))
    ax.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
    ax.xaxis.tick_top()
    ax.set_xticks(named_columns, across, rotation=90 * upright, **PLAIN)
    ax.set_yticks(named_rows, down, **PLAIN)
    ax.tick_params(length=0, labelsize=SMALL - 0.5)
    ax.spines[:].set_visible(False)
    sizes = zip((height, width), excerpt.whole, ("rows", "columns"), strict=True)
    parts = [f"{shown:,} of {count:,} {what}" for shown, count, what in sizes if shown < count]
    ax.set_xlabel(", ".join(parts), fontsize=SMALL, color=MUTED)
    keys = {"too high": VERMILION, "too low": BLUE, "missing": RULE, excerpt.others: WASH}
    handles: list[Patch | Line2D] = [Patch(color=keys[name], label=name) for name in keys]
    legend(ax, handles, drop=16 if parts else 2)
    return ax


def _colours(excerpt: Excerpt) -> Floats:
    """Deeper for a larger error, by its logarithm, so that one wild cell leaves the rest clear."""
    errors = drawable(excerpt.errors)
    picture = np.tile(to_rgba(WASH), (*errors.shape, 1))
    picture[excerpt.missing] = to_rgba(RULE)
    if errors.any():
        low, high = np.quantile(np.log(np.abs(errors[errors != 0])), [0.05, 0.95])
        for cells, shades in ((errors > 0, REDS), (errors < 0, BLUES)):
            depth = (np.log(np.abs(errors[cells])) - (low + high) / 2) / max(high - low, 2)
            ramp = LinearSegmentedColormap.from_list("", shades)
            picture[cells] = ramp(0.5 + 0.55 * np.clip(depth, -0.5, 0.5))
    return picture


def _named(sizes: Floats) -> Indices:
    """The lines to name: all or, of many, the worst that leave room for one another."""
    if len(sizes) <= MOST_NAMED:
        return np.arange(len(sizes))
    chosen: list[int] = []
    worst = canvas.largest(sizes, min(WORST_CELLS, int(np.sum(sizes > 0))))
    for at in [*worst, *evenly(len(sizes), 6)]:
        if all(abs(at - other) >= len(sizes) / ROWS for other in chosen):
            chosen.append(at)
    return np.sort(chosen)


def _worst_cells(parts: Decomposition) -> tuple[Indices, Indices]:
    worst = parts.worst_cells(WORST_CELLS)
    return worst.rows, worst.columns


def _lines(
    labels: tuple[pd.Index, pd.Index], usual: tuple[Indices, Indices], rows: Any, columns: Any
) -> tuple[Indices, Indices]:
    down = usual[0] if rows is None else positions(labels[0], rows, "rows")
    across = usual[1] if columns is None else positions(labels[1], columns, "columns")
    if len(down) * len(across) > MOST_CELLS:
        raise InputError(
            f"a cell map takes {MOST_CELLS:,} cells, not {len(down):,} × {len(across):,}; "
            "choose fewer rows or columns"
        )
    return down, across


def _of_parts(parts: Decomposition, rows: Any, columns: Any) -> Excerpt:
    labels = canvas.labels_or_positions(parts.sparse)
    down, across = _lines(labels, worst_lines(parts.data, *_worst_cells(parts)), rows, columns)
    errors = cell_errors(parts.sparse, down, across, parts.column_noise if parts.noise else None)
    missing = np.isnan(read_cells(parts.data, down, across))
    return Excerpt(errors, missing, labels[0][down], labels[1][across], parts.sparse.shape)


def _of_blame(model: Any, X: Any, rows: Any, columns: Any) -> Excerpt:
    """The blamed cells of outlying rows, against what the rest of each row suggests."""
    judged, every = judge(model, X), np.arange(model.n_features_in_)

    def errors_in(chosen: Indices) -> Floats:
        values = read_cells(X, chosen, every)
        rest = values.copy()
        outlying = np.flatnonzero(judged.flagged[chosen])
        for row, blamed in zip(outlying, model._robust.blame(values[outlying]), strict=True):
            rest[row, list(blamed)] = np.nan
        return np.nan_to_num((values - model._robust.fill(rest)) / column_spreads(model))

    worst = judged.worst(ROWS)
    in_rows, in_columns = np.nonzero(errors_in(worst))
    labels = judged.labels, column_labels(model, X)
    down, across = _lines(labels, worst_lines(X, worst[in_rows], in_columns), rows, columns)
    errors, missing = errors_in(down)[:, across], np.isnan(read_cells(X, down, across))
    return Excerpt(errors, missing, labels[0][down], labels[1][across], np.shape(X), "not blamed")
