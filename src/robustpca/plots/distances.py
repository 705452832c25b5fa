"""Plots of how far each row lies from the rest."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from robustpca.base.errors import InputError
from robustpca.base.types import Floats
from robustpca.plots.canvas import axes, legend
from robustpca.plots.colours import INK, MUTED
from robustpca.plots.judged import NAMES, check_fitted, judge
from robustpca.plots.points import row_keys, scatter_rows
from robustpca.plots.ruler import drawable
from robustpca.rows import cutoffs
from robustpca.rows.components import Components

# ROBPCA's rule for the number of components (Hubert, Rousseeuw and Vanden Branden, 2005).
ENOUGH_VARIANCE, MOST_COMPONENTS = 0.9, 10
# The regular rows from which a cut-off can be taken.
_ENOUGH_ROWS = 15
_CUTOFF: dict[str, Any] = {"color": INK, "linewidth": 0.9, "linestyle": (0, (4, 3)), "zorder": 4}


def dd_plot(model: Any, X: Any, ax: Axes | None = None, *, names: int = NAMES) -> Axes:
    """Classical against robust distance. Clean normal rows follow the identity line.

    Parameters
    ----------
    model : fitted RobustPCA
    X : array or DataFrame
    ax : Axes or None
    names : int
        How many of the worst outliers to name.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, robustpca as rp
    >>> X = np.random.default_rng(0).normal(size=(60, 3))
    >>> ax = rp.plots.dd_plot(rp.RobustPCA().fit(X), X)
    """
    check_fitted(model, "dd_plot")
    rows, cutoff = judge(model, X), model.distance_cutoff_
    classical, robust = rows[["classical_distance", "robust_distance"]].to_numpy().T
    ax = axes(ax)
    in_view = [0, cutoff] if np.isfinite(cutoff) else [0]
    across, up = scatter_rows(ax, rows, classical, robust, names, in_view, in_view)
    # In many steps, as the line bends where an axis is squeezed.
    steps = np.ravel([on.inverse(np.linspace(on.ends[0], on.ends[1], 200)) for on in (across, up)])
    steps = np.sort(steps[steps >= 0])
    (identity,) = ax.plot(steps, steps, color=MUTED, linewidth=0.9, label="identity")
    limit = ax.axhline(cutoff, label=f"cut-off, {cutoff:.3g}", **_CUTOFF)
    ax.set(xlabel="Classical distance", ylabel="Robust distance")
    legend(ax, [*row_keys(rows), identity, limit])
    return ax


def outlier_map(
    model: Any,
    X: Any,
    ax: Axes | None = None,
    *,
    n_components: int | None = None,
    names: int = NAMES,
) -> Axes:
    """The distance along the first components against the distance away from them.

    Parameters
    ----------
    model : fitted RobustPCA
    X : array or DataFrame
    ax : Axes or None
    n_components : int or None
        By default the model's or, if it keeps all, the fewest that hold 90% of the variance.
    names : int
        How many of the worst outliers to name.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, robustpca as rp
    >>> X = np.random.default_rng(0).normal(size=(60, 3))
    >>> ax = rp.plots.outlier_map(rp.RobustPCA().fit(X), X)
    """
    check_fitted(model, "outlier_map")
    rows, count = judge(model, X), _count(model, n_components)
    first = Components(
        model.mean_, model.scale_, model.components_[:count], model.score_spread_[:count]
    )
    both = drawable(first.distances(np.asarray(model.impute(X))))
    along, away = np.where(rows["robust_distance"].isna(), np.nan, both)
    limits = _cutoffs(model, count, rows, away)
    ax = axes(ax)
    scatter_rows(ax, rows, along, away, names, [0, limits[0]], [0, limits[1]])
    ax.axvline(limits[0], **_CUTOFF)
    limit = ax.axhline(limits[1], label="cut-offs", **_CUTOFF)
    components = "PC1" if count == 1 else f"PC1 to PC{count}"
    ax.set(xlabel=f"Score distance, along {components}", ylabel="Orthogonal distance")
    legend(ax, [*row_keys(rows), limit])
    return ax


def _count(model: Any, asked: int | None) -> int:
    kept, width = model.n_components_, model.n_features_in_
    if asked is not None:
        if not isinstance(asked, Integral) or not 1 <= asked <= kept:
            raise InputError(f"n_components must be from 1 to the model's {kept}, not {asked!r}")
        return asked
    if model.n_components is not None and kept < width:
        return kept
    enough = np.searchsorted(np.cumsum(model.explained_variance_ratio_), ENOUGH_VARIANCE) + 1
    return max(min(max(int(enough), 2), MOST_COMPONENTS, kept, width - 1), 1)


def _cutoffs(model: Any, count: int, rows: pd.DataFrame, away: Floats) -> tuple[float, float]:
    """The model's own or, for fewer components than it keeps, the same rules applied to X."""
    if count == model.n_components_:
        return model.score_cutoff_, model.orthogonal_cutoff_
    spreads = model.score_spread_
    varying = max(int(np.sum(np.sqrt(model.explained_variance_) > spreads / 2)), 1)
    fewer, every = (cutoffs.chi2_cutoff(k, model.level) for k in (min(count, varying), varying))
    clean = away[rows["robust_distance"] <= model.distance_cutoff_] / spreads[0]
    # Without regular rows to go by, take the spread that the fit left to the other components.
    limit = (
        np.linalg.norm(spreads[count:] / spreads[0]) * cutoffs.chi2_cutoff(1, model.level) ** 0.5
    )
    if len(clean) >= min(len(model.support_) / 2, _ENOUGH_ROWS):
        limit = max(
            np.sqrt(cutoffs.empirical_cutoff(clean**2, model.level)), spreads[-1] / spreads[0]
        )
    return model.score_cutoff_ * (fewer / every) ** 0.5, float(limit * spreads[0])
