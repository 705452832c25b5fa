"""Plots of single cells: which are off, which way, and which are missing."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from robustpca.api.decomposition import Decomposition
from robustpca.api.sources import labels_or_positions
from robustpca.base.blocks import read_cells
from robustpca.base.errors import InputError
from robustpca.base.types import Floats, Indices
from robustpca.findings.chance import blamed_cells, expected_values
from robustpca.findings.labels import evenly, spelled
from robustpca.plots import canvas
from robustpca.plots.canvas import PLAIN, SMALL, axes, legend, positions
from robustpca.plots.colours import BLUE, BLUES, INK, MUTED, REDS, RULE, VERMILION, WASH
from robustpca.plots.excerpt import ROWS, Excerpt, excerpt_of, worst_lines
from robustpca.plots.judged import check_fitted, column_labels, flags_rows, judge, worst_rows
from robustpca.plots.ruler import drawable
from robustpca.stats.robust import largest

# The worst cells that choose what a cell map shows.
WORST_CELLS = 500
# The most cells of a map, and the most rows that get a name.
MOST_CELLS, MOST_NAMED = 4_000_000, 35


def cell_map(
    result: Any, X: Any = None, ax: Axes | None = None, *, rows: Any = None, columns: Any = None
) -> Axes:
    """Which cells are too high, too low or missing.

    Parameters
    ----------
    result : Decomposition, or fitted RobustPCA or R2PCA
    X : array or DataFrame
        Only with a model.
    ax : Axes or None
    rows, columns : list or slice of labels, or None
        By default all or, of a large matrix, the worst.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, robustpca as rp
    >>> X = np.random.default_rng(0).normal(size=(60, 3))
    >>> ax = rp.plots.cell_map(rp.RobustPCA().fit(X), X)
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


def draw_cells(excerpt: Excerpt, ax: Axes | None = None) -> Axes:
    errors, (height, width) = excerpt.errors, excerpt.errors.shape
    named_rows = _named(np.abs(errors).max(axis=1), MOST_NAMED)
    down = spelled(excerpt.rows[named_rows], among=excerpt.rows)
    named_columns = _named(np.abs(errors).max(axis=0), 26 - 2 * max(map(len, down)) // 3)
    across = spelled(excerpt.columns[named_columns], 16, excerpt.columns)
    longest = max(map(len, across))
    upright = (longest + 1) * width > 42 - max(map(len, down))
    tall = 1 + 0.15 * np.clip(height, 6, MOST_NAMED) + 0.07 * longest * upright
    ax = axes(ax, (canvas.SIZE[0], float(tall)))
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
    ax.tick_params(length=0)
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


def _named(sizes: Floats, most: int) -> Indices:
    """The lines to name: all or, of many, the worst that leave room for one another."""
    if len(sizes) <= most:
        return np.arange(len(sizes))
    chosen: list[int] = []
    worst = largest(sizes, min(WORST_CELLS, int(np.sum(sizes > 0))))
    for at in [*worst, *evenly(len(sizes), 6)]:
        if all(abs(at - other) >= len(sizes) / min(most, ROWS) for other in chosen):
            chosen.append(at)
    return np.sort(chosen)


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
    labels = labels_or_positions(parts.sparse)
    usual = worst_lines(parts.data, *parts.worst_cells(WORST_CELLS)[:2])
    return excerpt_of(parts, *_lines(labels, usual, rows, columns), *labels)


def _of_blame(model: Any, X: Any, rows: Any, columns: Any) -> Excerpt:
    """The blamed cells of outlying rows, against what the rest of each row suggests."""
    judged, names = judge(model, X), column_labels(model, X)

    def errors_in(chosen: Indices) -> Floats:
        values = read_cells(X, chosen, np.arange(len(names)))
        expected = expected_values(model, values, blamed_cells(judged["blame"].iloc[chosen], names))
        return np.nan_to_num((values - expected) / model.column_spread_)

    worst = worst_rows(judged, ROWS)
    in_rows, in_columns = np.nonzero(errors_in(worst))
    labels = judged.index, names
    down, across = _lines(labels, worst_lines(X, worst[in_rows], in_columns), rows, columns)
    errors, missing = errors_in(down)[:, across], np.isnan(read_cells(X, down, across))
    return Excerpt(errors, missing, labels[0][down], labels[1][across], np.shape(X), "not blamed")
