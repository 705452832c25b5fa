"""A monitor's control chart, and the trace of a sensor that it blames."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from robustpca.base.errors import InputError
from robustpca.base.types import Floats
from robustpca.estimators.monitor import Monitor
from robustpca.plots.canvas import PLAIN, SIZE, axes, extremes, legend
from robustpca.plots.colours import BLUE, GREEN, INK, ORANGE, SKY, VERMILION
from robustpca.plots.ruler import Ruler, drawable
from robustpca.plots.traces import _along, _broken

WIDE, NARROW = (9.0, 2.8), (SIZE[0], 2.7)


def control_chart(monitor: Any, X: Any = None, ax: Axes | None = None) -> Axes:
    """Each row's score against the limit, with the alarms marked.

    Parameters
    ----------
    monitor : Monitor, or the DataFrame from its `diagnose`
    X : array or DataFrame
        The rows to judge, if a Monitor is given.
    ax : Axes or None

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, robustpca as rp
    >>> X = np.random.default_rng(0).normal(size=(800, 3))
    >>> X[650:700, 1] += 3
    >>> ax = rp.plots.control_chart(rp.Monitor().fit(X[:500]), X[500:])
    """
    found = monitor.diagnose(X) if isinstance(monitor, Monitor) and X is not None else monitor
    if not (isinstance(found, pd.DataFrame) and {"score", "limit"} <= set(found) and len(found)):
        raise InputError("control_chart needs a Monitor and some rows, or the result of diagnose")
    scores, limit = found["score"].to_numpy(), found["limit"].iloc[0]
    return draw_chart(scores, limit, found.index, axes(ax, (6.0, 2.8)))


def draw_chart(
    scores: Floats, limit: float, labels: pd.Index, ax: Axes, good: slice | None = None
) -> Axes:
    """Rows of the `good` period raise no alarm."""
    scores, x, some = drawable(scores), _in_time(ax, labels), extremes(scores)
    alarms = scores > limit
    Ruler(scores, ~alarms, [0, 2 * limit]).apply(ax, "y")
    ax.plot(*_broken(x[some], scores[some]), color=BLUE, linewidth=0.7, label="score")
    ax.axhline(limit, color=INK, linewidth=1, linestyle="--", label="limit")
    if good is not None:
        alarms[good] = False
        ax.axvspan(*x[good][[0, -1]], color=GREEN, alpha=0.13, linewidth=0, label="good period")
    if len(at := some[alarms[some]]):
        ax.plot(x[at], scores[at], "o", color=VERMILION, ms=2.5, markeredgewidth=0, label="alarm")
    if labels.dtype.kind in "iuf":
        ax.locator_params("x", nbins="auto")
    ax.set_ylabel("Score")
    legend(ax)
    return ax


def draw_sensor(values: Floats, band: Floats, labels: pd.Index, first: int, last: int) -> Axes:
    """`band` has the lowest, likeliest and highest of each row. The episode's rows are shaded."""
    ax, values, band = axes(None, NARROW), drawable(values), drawable(band)
    x, everything = _in_time(ax, labels), np.append(values, band)
    # The band of a sensor that never varied is only rounding, and no scale for the axis.
    steady = len(np.unique(values[(band[0] <= values) & (values <= band[2])])) == 1
    linear = [np.nanmin(everything), np.nanmax(everything)] if steady else []
    Ruler(everything, np.ones(len(everything), bool), linear).apply(ax, "y")
    # A missing cell takes neither the highest nor the lowest place of its stretch.
    some = extremes(np.where(values == values, values, band[1]))
    ax.plot(x[some], values[some], ".-", color=INK, linewidth=0.7, ms=1.5, label="value")
    some = extremes(band[1])
    ax.fill_between(x[some], *band[::2, some], color=SKY, alpha=0.6, lw=0.6, label="expected")
    ax.axvspan(x[first], x[last], color=ORANGE, alpha=0.15, lw=3, zorder=0, label="episode")
    ax.set_ylabel("Reading")
    legend(ax)
    return ax


def _in_time(ax: Axes, labels: pd.Index) -> Floats:
    x = _along(ax, labels)
    if zone := getattr(labels, "tz", None):
        ax.set_xlabel(str(zone), **PLAIN)
    return x
