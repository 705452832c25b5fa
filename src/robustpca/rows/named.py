"""The estimators that Olive's paper names, as published. They need all rows at once."""

from collections.abc import Callable

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.types import Floats
from robustpca.rows import olive
from robustpca.rows.cutoffs import chi2_cutoff
from robustpca.rows.detector import Detector
from robustpca.rows.ellipsoid import Ellipsoid
from robustpca.rows.mcd import mcd
from robustpca.rows.moments import THINNEST, Estimate, Moments, SingularError, invert_root
from robustpca.rows.ogk import ogk
from robustpca.rows.scaling import Scaling, scaling_of
from robustpca.rows.scatter import MOST_COLUMNS, Scatter, Spread
from robustpca.rows.spherical import spherical
from robustpca.rows.subspace import Subspace
from robustpca.rows.transposed import Transposed
from robustpca.rows.wide import calibrate, count_axes, fit_subspace, is_wide
from robustpca.stats.linalg import row_squares
from robustpca.stats.robust import median

# Each takes the table and a seed.
ESTIMATORS: dict[str, Callable[[Transposed, int], Estimate]] = {
    "rmvn": lambda table, seed: olive.fch(table, olive.REWEIGHTING_STEPS, mvn=True),
    "rfch": lambda table, seed: olive.fch(table, olive.REWEIGHTING_STEPS),
    "fch": lambda table, seed: olive.fch(table),
    "dgk": lambda table, seed: olive.dgk(table),
    "mb": lambda table, seed: olive.mb(table),
    "ogk": lambda table, seed: ogk(table.cells.T),
    "mcd": lambda table, seed: mcd(table.cells.T, seed),
}
# Their covariance is that of half the rows, with nothing to make up for the rest.
UNSCALED = ("dgk", "mb")


def by_subset(X: Floats, method: str, level: float, seed: int) -> Scatter:
    """Classical moments of the subset that one of the `ESTIMATORS` chooses."""
    _check_size(len(X), X.shape[1], method)
    table = Transposed(X)
    columns = table.columns
    try:
        found = ESTIMATORS[method](table, seed)
        invert_root(found.moments.covariance)
        factor = found.factor
        if method in UNSCALED:
            factor = median(table.distances(found.moments)) / chi2_cutoff(table.width, 0.5)
    except SingularError:
        raise InputError(
            f"method {method!r} met a singular covariance matrix: a column is constant, heavily "
            "tied or a combination of others, or a few rows dwarf the rest; use method 'auto'"
        ) from None
    everything = table.everything.moments
    return Scatter(
        columns,
        Detector.by_chi2(columns, Ellipsoid.around(found.moments, columns.ridge, factor), level),
        Detector.by_chi2(columns, Ellipsoid.around(everything, columns.ridge), level),
        found.support,
        Spread.of_moments(found.moments),
        Spread.of_moments(everything),
        X,
        found.factor,
        factor,
    )


def by_sphere(X: Floats, scale: bool, level: float) -> Scatter:
    """Spherical PCA, of the columns as they are or, with `scale`, in their robust units."""
    measured = scaling_of(X)
    unit = measured.unit if scale else np.full(X.shape[1], measured.unit.max())
    columns = Scaling(measured.center, unit, np.zeros(len(unit)))
    Z = columns.standardize(X)
    center, axes, spreads = spherical(Z)
    root = spreads[:, None] * axes
    everything = np.ones(len(X), bool)
    floored = np.sqrt(spreads**2 + THINNEST * row_squares(axes * (measured.unit / unit)))
    if is_wide(*X.shape):
        rank = count_axes(spreads, X.shape[1])
        noise = float(np.sqrt((floored[rank:] ** 2).sum() / X.shape[1]))
        robust = by_own_rows(
            columns, Subspace(center, axes[:rank], floored[:rank], noise, 1), Z, level
        )
        classical = by_own_rows(columns, fit_subspace(Z, rank), Z, level)
        classical_spread = Spread.of_rows(Z, everything)
    else:
        dimensions = max(round(float(((spreads / floored) ** 2).sum())), 1)
        robust = Detector.by_chi2(columns, Ellipsoid(center, axes.T / floored, dimensions), level)
        moments = Moments.of(measured.standardize(X))
        classical = Detector.by_chi2(measured, Ellipsoid.around(moments, columns.ridge), level)
        classical_spread = Spread.of_moments(Moments.of(Z))
    spread = Spread(center, root, row_squares(root.T))
    return Scatter(columns, robust, classical, everything, spread, classical_spread, X)


def by_own_rows(columns: Scaling, shape: Subspace, Z: Floats, level: float) -> Detector:
    """A detector whose cut-off comes from the rows that the subspace was fitted to."""
    tail, shape = calibrate(shape, shape.parts(Z)[1], level)
    return Detector.at(level, columns, shape, tail)


def _check_size(count: int, width: int, method: str) -> None:
    if width > MOST_COLUMNS:
        raise InputError(
            f"method {method!r} takes at most {MOST_COLUMNS} columns, but X has {width}; "
            "use method 'auto'"
        )
    if count <= 2 * (width + 1):
        raise InputError(
            f"method {method!r} needs more than {2 * (width + 1)} rows for {width} column(s), "
            f"but X has {count}; use method 'auto'"
        )
