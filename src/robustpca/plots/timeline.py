"""A whole log: a lane for each column, with its episodes marked."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from robustpca.base.types import Floats, Indices
from robustpca.findings.labels import spelled
from robustpca.plots.band import pooled
from robustpca.plots.canvas import PLAIN, SMALL, axes, legend
from robustpca.plots.colours import INK, MUTED, SKY, VERMILION, WASH
from robustpca.plots.ruler import Ruler, drawable
from robustpca.plots.traces import _along

# Later ones are drawn over earlier ones. The orange is pale, to stand apart from the vermilion.
_FATES = {"missing": SKY, "kept": "#f3cf7a", "replaced": VERMILION}
# A lane's height, the share of it that is left by its name, and the stretches and letters an inch.
_LANE, _DRAWN, _STRETCHES, _LETTERS = 0.55, 0.62, 70, 12


def draw_timeline(
    values: Floats,
    times: pd.Index,
    columns: pd.Index,
    shown: Indices,
    runs: pd.DataFrame,
    width: float,
) -> Axes:
    """`values` are in order of time. `runs` have the columns line, first, last and fate."""
    ax = axes(None, (width, 1 + _LANE * max(len(shown), 2)))
    x, count = _along(ax, times, int(width) + 1), int(_STRETCHES * width)
    edges = np.linspace(x[0], x[-1], count + 1)
    names = spelled(columns[shown], int(_LETTERS * width), columns)
    for lane, (column, name) in enumerate(zip(shown, names, strict=True)):
        series, own = drawable(values[:, column]), runs[runs["line"].isin([column, -1])]
        heights = 0.04 + (_DRAWN - 0.08) * Ruler(series, series == series).share(series) - lane
        ax.axhspan(-lane, _DRAWN - lane, color=WASH, linewidth=0, zorder=0)
        for fate, colour in _FATES.items():
            ends = x[own.loc[own["fate"] == fate, ["first", "last"]].to_numpy(np.intp)]
            # On a grid, so that a million episodes take no more room than a few.
            cells = np.unique(
                edges.searchsorted(ends, "right").clip(1, count) + np.array([-1, 0]), axis=0
            )
            bars = [(first, last - first) for first, last in edges[cells]]
            ax.broken_barh(bars, (-lane, _DRAWN), color=colour, linewidth=0.6, zorder=1)
        starts, low, high = pooled(heights, heights, count)
        ax.plot(x[starts].repeat(2), np.c_[low, high].ravel(), color=INK, linewidth=0.4)
        ax.text(x[0], _DRAWN + 0.04 - lane, name, va="bottom", size=SMALL, color=INK, **PLAIN)
    ax.set(ylim=(0.9 - len(shown), 1), yticks=[])
    ax.margins(x=0.01)
    ax.spines["left"].set_visible(False)
    ax.xaxis.label.set(color=MUTED, size=SMALL)
    legend(ax, [Patch(color=_FATES[fate], label=fate) for fate in reversed(_FATES)])
    return ax
