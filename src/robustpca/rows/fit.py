"""Robust PCA of a table: find its clean rows, take their components, and set the cut-offs."""

from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np

from robustpca.base.blocks import Blocks
from robustpca.base.errors import InputError
from robustpca.base.types import Flags, Floats
from robustpca.rows import cutoffs
from robustpca.rows.advice import advise
from robustpca.rows.components import Components, principal, variance_shares
from robustpca.rows.default import by_default, classically
from robustpca.rows.detector import Detector
from robustpca.rows.moments import THINNEST
from robustpca.rows.named import ESTIMATORS, by_sphere, by_subset
from robustpca.rows.passes import by_row, totals
from robustpca.rows.scatter import Scatter, complete
from robustpca.rows.sketch import USUAL_COMPONENTS, Sketch
from robustpca.stats.robust import median

METHODS = ("auto", *ESTIMATORS, "spherical", "classical")
# These never hold all rows at once.
IN_BLOCKS = ("auto", "classical")
# Leaving out more clean rows than this leaves too little room for outliers.
HIGHEST_LEVEL = 0.25


@dataclass(frozen=True)
class RowFit:
    robust: Detector
    classical: Detector
    components: Components
    column_spread: Floats
    variances: Floats
    shares: Floats
    classical_shares: Floats
    score_cutoff: float
    orthogonal_cutoff: float
    support: Flags
    outliers: Flags
    advice: list[str]


def fit_rows(
    table: Blocks, n_components: float | None, method: str, scale: bool, level: float, seed: int
) -> RowFit:
    wanted = _wanted(n_components, *table.shape)
    counted = isinstance(n_components, Integral)
    sketch = Sketch(int(wanted) if counted else USUAL_COMPONENTS, scale, seed)
    scatter = find_scatter(table, method, level, sketch)
    robust = scatter.robust.with_groups(scatter.sample[:: len(scatter.sample) // 8000 + 1])
    components, sizes, shares = principal(scatter.spread, scatter.scaling, scale, wanted)
    with np.errstate(over="ignore"):  # Past 1e308 a variance is inf; nothing else depends on it.
        variances = sizes**2
    outliers = by_row(table, lambda X: robust.distances(X) > robust.cutoff)
    return RowFit(
        robust,
        scatter.classical,
        components,
        scatter.scaling.unit,
        variances,
        shares,
        variance_shares(scatter.classical_spread, scatter.scaling, scale)[: len(shares)],
        (scatter.consistent_factor * cutoffs.chi2_cutoff(_varying(components, sizes), level))
        ** 0.5,
        _orthogonal_cutoff(scatter, components, level),
        scatter.support,
        outliers,
        advise(scatter, float(outliers.mean()), method, scale),
    )


def find_scatter(table: Blocks, method: str, level: float, sketch: Sketch) -> Scatter:
    if not (isinstance(level, Real) and 0 < float(level) <= HIGHEST_LEVEL):
        raise InputError(
            f"level is the share of clean rows to flag, above 0 and at most {HIGHEST_LEVEL}, "
            f"not {level!r}"
        )
    if table.shape[0] < 2:
        raise InputError(f"PCA needs at least 2 rows, but X has {table.shape[0]} sample(s)")
    if method == "classical":
        totals(table, lambda X: (len(complete(X, method)),))
        return classically(table, level, sketch)
    if method == "auto":
        return by_default(table, level, replace(sketch, robust=True))
    X = by_row(table, lambda X: complete(X, method)).astype(float, copy=False)
    if method == "spherical":
        return by_sphere(X, sketch.scale, level)
    return by_subset(X, method, level, sketch.seed)


def _wanted(n_components: float | None, count: int, width: int) -> int | float:
    """A count as an int, or a share as a float."""
    most = min(count, width)
    if n_components is None:
        return most
    if isinstance(n_components, Integral):
        if 1 <= int(n_components) <= most and n_components is not True:
            return int(n_components)
    elif isinstance(n_components, Real) and 0 < float(n_components) < 1:
        return float(n_components)
    raise InputError(
        f"n_components must be a count from 1 to {most} (X has {count} sample(s) and {width} "
        f"feature(s)) or a share of the variance between 0 and 1, not {n_components!r}"
    )


def _varying(components: Components, sizes: Floats) -> int:
    return max(int((sizes > components.spreads / 2).sum()), 1)


def _orthogonal_cutoff(scatter: Scatter, components: Components, level: float) -> float:
    """As in ROBPCA (Hubert, Rousseeuw and Vanden Branden, 2005), from the unflagged rows."""
    if len(components.axes) == len(components.mean):
        return 0.0
    robust, sample = scatter.robust, scatter.sample
    distances = robust.distances(sample)
    clean = sample[distances <= max(robust.cutoff, float(median(distances)))]
    size = components.spreads[0]
    away = components.distances(robust.fill(clean))[1] / size
    return float(size * np.sqrt(cutoffs.empirical_cutoff(away**2, level) + THINNEST**1.5))
