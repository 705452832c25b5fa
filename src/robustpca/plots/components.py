"""Plots of the components: their sizes, their make-up, and the rows' places on them."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from robustpca.base.errors import InputError
from robustpca.base.types import Floats, Indices
from robustpca.findings.chance import beyond_chance
from robustpca.findings.labels import spelled
from robustpca.findings.rows import MOST_ARROWS, MOST_BARS, MOST_SHARES
from robustpca.plots.canvas import PLAIN, SIZE, axes, extremes, label_some, legend
from robustpca.plots.colours import BLUE, GREEN, INK, MUTED, ORANGE, RULE, SKY
from robustpca.plots.judged import NAMES, check_fitted, column_labels, flags_rows, judge
from robustpca.plots.labelled import as_labels, scatter_labelled
from robustpca.plots.naming import name_points
from robustpca.plots.points import row_keys, scatter_rows
from robustpca.plots.ruler import drawable
from robustpca.stats.robust import largest

_STYLES = ((BLUE, "-"), (ORANGE, "--"), (GREEN, "-."), (INK, ":"), (SKY, "-"))


def scree(model: Any, ax: Axes | None = None) -> Axes:
    """Each component's share of the variance, robust beside classical; or its singular value.

    Parameters
    ----------
    model : fitted RobustPCA or R2PCA
    ax : Axes or None

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, robustpca as rp
    >>> X = np.random.default_rng(0).normal(size=(60, 3))
    >>> ax = rp.plots.scree(rp.RobustPCA().fit(X))
    """
    check_fitted(model)
    ax = axes(ax)
    if flags_rows(model):
        robust = model.explained_variance_ratio_[:MOST_SHARES]
        classical = model.classical_explained_variance_ratio_[:MOST_SHARES]
        ax.plot(np.arange(len(robust)) + 1, robust, "o-", color=BLUE, label="robust", zorder=3)
        style: dict[str, Any] = {"color": ORANGE, "markerfacecolor": "white", "label": "classical"}
        ax.plot(np.arange(len(classical)) + 1, classical, "s--", **style)
        ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=None))
        ax.set(ylabel="Share of the variance", xlim=(0.6, len(robust) + 0.4))
        legend(ax)
    else:
        values = model.singular_values_
        ax.plot(np.arange(len(values)) + 1, values, "o-", color=BLUE, label="robust")
        ax.set(ylabel="Singular value", xlim=(0.6, len(values) + 0.7))
        if len(values) and 0 < 30 * values[-1] < values[0]:  # The first is often the mean.
            ax.set_yscale("log")
    if ax.get_yscale() == "linear":
        ax.set_ylim(bottom=-0.03 * ax.get_ylim()[1])
    cropped = flags_rows(model) and model.n_components_ > MOST_SHARES
    ax.set_xlabel("Component" + f" (the first {MOST_SHARES} of {model.n_components_})" * cropped)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return ax


def scores(
    model: Any,
    X: Any,
    ax: Axes | None = None,
    *,
    labels: Any = None,
    components: Sequence[int] | None = None,
    outliers: bool = True,
    names: int = NAMES,
) -> Axes:
    """The rows on two components; on one, against their position in X.

    Parameters
    ----------
    model : fitted RobustPCA or R2PCA
    X : array or DataFrame
    ax : Axes or None
    labels : array, Series or None
        One for each row, to colour it by: a kind, such as its species, or a number. The worst clear
        outliers then get a ring. The twelve commonest kinds are told apart.
    components : pair of int or None
        Counted from 1, as in PC1.
    outliers : bool
        False leaves the flagged rows out.
    names : int
        How many of the worst outliers to name.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, robustpca as rp
    >>> X = np.random.default_rng(0).normal(size=(60, 3))
    >>> ax = rp.plots.scores(rp.RobustPCA().fit(X), X, components=(1, 3))
    >>> ax = rp.plots.scores(rp.RobustPCA().fit(X), X, labels=["treated", "control"] * 30)
    """
    rows, chosen = judge(model, X), _chosen(model, components, 2, 2)
    return _draw_scores(model, X, ax, rows, labels, chosen, outliers, names)


def _draw_scores(
    model: Any,
    X: Any,
    ax: Axes | None,
    rows: pd.DataFrame,
    labels: Any,
    chosen: list[int],
    outliers: bool,
    names: int,
) -> Axes:
    found = drawable(
        model.transform(X)[:, chosen]
        * (model.score_spread_[chosen] if getattr(model, "whiten", False) else 1)
    )
    found[rows["robust_distance"].isna()] = np.nan
    titles = [_title(model, at) for at in chosen]
    if len(chosen) == 1:
        found, titles = (
            np.column_stack([np.arange(len(found)), found]),
            ["Position, from 0", *titles],
        )
    labels = None if labels is None else as_labels(labels, rows.index)
    if not outliers:
        kept = ~rows["outlier"].to_numpy()
        found, rows, labels = found[kept], rows[kept], None if labels is None else labels[kept]
    ax = axes(ax)
    # A component with no variance must not magnify rounding errors.
    in_view = [[0.0], [0.0]]
    if flags_rows(model):
        in_view[-len(chosen) :] = [[-size, size] for size in model.score_spread_[chosen]]
    if labels is None:
        scatter_rows(ax, rows, found[:, 0], found[:, 1], names, in_view[0], in_view[1])
        if rows["outlier"].any():
            legend(ax, row_keys(rows))
    else:
        scatter_labelled(ax, rows, labels, found, names, in_view)
    ax.axhline(0, color=RULE, linewidth=0.7, zorder=1)
    ax.axvline(0, color=RULE, linewidth=0.7, zorder=1)
    ax.set(xlabel=titles[0], ylabel=titles[1])
    return ax


def loadings(
    model: Any, ax: Axes | None = None, *, components: Sequence[int] | None = None
) -> Axes:
    """Each column's weight in the components: bars or, for many columns, curves.

    Parameters
    ----------
    model : fitted RobustPCA or R2PCA
    ax : Axes or None
    components : list of int or None
        Up to five, counted from 1. By default the first three.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, robustpca as rp
    >>> X = np.random.default_rng(0).normal(size=(60, 3))
    >>> ax = rp.plots.loadings(rp.RobustPCA().fit(X))
    """
    check_fitted(model)
    # The direction of a component with no variance is arbitrary.
    varying = int(np.sum(model.explained_variance_ratio_ > 1e-12)) if flags_rows(model) else 3
    chosen = _chosen(model, components, min(max(varying, 1), 3), len(_STYLES))
    labels = column_labels(model)
    places, as_bars = np.arange(len(labels)), len(labels) <= MOST_BARS
    ax = axes(ax, (SIZE[0], max(SIZE[1], 1 + 0.2 * len(labels) * as_bars)))
    thickness = 0.8 / len(chosen)
    for turn, (at, (colour, dashes)) in enumerate(zip(chosen, _STYLES, strict=False)):
        weights = model.components_[at]
        style: dict[str, Any] = {"color": colour, "label": _title(model, at)}
        if as_bars:
            ax.barh(places - 0.4 + (turn + 0.5) * thickness, weights, 0.9 * thickness, **style)
        else:
            ax.plot(
                some := extremes(weights), weights[some], linestyle=dashes, linewidth=1.4, **style
            )
    if as_bars:
        ax.axvline(0, color=MUTED, linewidth=0.8)
        ax.set_yticks(places, spelled(labels, 16), **PLAIN)
        ax.set(xlabel="Loading", ylim=(len(labels) - 0.4, -0.6))
    else:
        ax.axhline(0, color=RULE, linewidth=0.7, zorder=1)
        label_some(ax, labels)
        ax.set(xlabel="Column", ylabel="Loading")
    legend(ax)
    return ax


def biplot(
    model: Any,
    X: Any,
    ax: Axes | None = None,
    *,
    labels: Any = None,
    components: Sequence[int] | None = None,
    outliers: bool = True,
    names: int = NAMES,
) -> Axes:
    """The scores, with an arrow for each of the columns that load most on the two components.

    Parameters
    ----------
    model : fitted RobustPCA or R2PCA
    X : array or DataFrame
    ax : Axes or None
    labels, components, outliers, names
        As for `scores`, but outliers that chance explains get no name.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, robustpca as rp
    >>> X = np.random.default_rng(0).normal(size=(60, 3))
    >>> ax = rp.plots.biplot(rp.RobustPCA().fit(X), X)
    """
    check_fitted(model)
    chosen = _chosen(model, components, 2, 2)
    if len(chosen) < 2:
        raise InputError("a biplot needs two components; for one, use scores and loadings")
    rows = judge(model, X)
    # Rows near the cut-off lie in the cloud, where the arrows and their names need the room.
    names = min(names, beyond_chance(rows).sum())
    ax = _draw_scores(model, X, ax, rows, labels, chosen, outliers, names)
    weights = model.components_[chosen].T
    shown = _arrows(weights)
    # As in Gabriel's biplot, each axis stretches its loadings by the spread of its scores.
    if flags_rows(model):
        tips = weights[shown] * model.score_spread_[chosen]
        tips *= 3 / np.hypot(*weights[shown[0]])
    else:
        tips = weights[shown] * np.abs([ax.get_xlim(), ax.get_ylim()]).max(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        room = np.where(tips < 0, *np.transpose([ax.get_xlim(), ax.get_ylim()])) / tips
    tips *= min(1, 0.8 * room[tips != 0].min(initial=np.inf))
    for tip in tips:
        arrow = {"arrowstyle": "-|>", "color": INK, "linewidth": 0.9, "shrinkA": 0, "shrinkB": 0}
        ax.annotate("", tip, (0, 0), arrowprops=arrow, zorder=5).set_in_layout(False)
    name_points(ax, tips, spelled(column_labels(model, X)[shown], 14), weight="bold")
    return ax


def _arrows(weights: Floats) -> Indices:
    """The columns to show, longest first: of many, the longest in each of eight directions."""
    order = largest(np.hypot(*weights.T), len(weights))
    if len(order) <= MOST_ARROWS:
        return order
    sectors = np.rint(np.arctan2(*weights[order].T) * 4 / np.pi) % 8
    return order[np.sort(np.unique(sectors, return_index=True)[1])]


def _chosen(model: Any, components: Sequence[int] | None, usual: int, most: int) -> list[int]:
    count = model.n_components_
    if not count:
        raise InputError("the model has no components to draw")
    if components is None:
        return list(range(min(usual, count)))
    numbers = np.atleast_1d(components).tolist()
    valid = all(isinstance(number, Integral) and 1 <= int(number) <= count for number in numbers)
    if not valid or not 1 <= len(numbers) <= most:
        raise InputError(
            f"components must be up to {most} numbers from 1 to {count}, not {components!r}"
        )
    return [number - 1 for number in numbers]


def _title(model: Any, at: int) -> str:
    if not flags_rows(model):
        return f"PC{at + 1}"
    share = model.explained_variance_ratio_[at]
    return f"PC{at + 1} ({share:.{0 if 0.1 <= share < 0.99 else 1}%})"
