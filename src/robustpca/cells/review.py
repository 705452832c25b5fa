"""Check the factors from one of the paper's methods against X, to give the usual result."""

from dataclasses import replace

import numpy as np

from robustpca.base.types import Floats
from robustpca.cells.core import rounding_of
from robustpca.cells.fit import Factors, Search
from robustpca.cells.linalg import (
    MEDIAN_SIZE,
    has_values,
    middle,
    quantile,
    singular_form,
    sized_basis,
)
from robustpca.cells.line_kernels import CUT
from robustpca.cells.model import Model, Parts
from robustpca.cells.passes import Tally, tally_of
from robustpca.cells.regression import Style

# A fit that this share of the cells agrees with to rounding is an exact one, where it is pinned.
_EXACT_SHARE = 0.3


def review(
    X: Floats, search: Search, noise: float | None, parts: Parts, precision: float = 0.0
) -> tuple[Model, Tally]:
    """Write the parts that `search` implies, and count the cells that agree with it.

    `precision` is that of an iterative method, relative to the data: it counts as noise.
    """
    factors = sized_basis(search.factors)
    scores, rank = factors.scores, factors.rank
    present = ~np.isnan(X)
    seen, empty = has_values(X, axis=0), ~has_values(X, axis=1)
    style = Style(rounding_of(X))
    model = Model(factors.basis, np.zeros(len(seen)), seen, seen, exact=True, style=style)
    agreeing, outliers = model.split(X, scores, empty, parts)
    if noise or agreeing < _EXACT_SHARE * present.sum():
        # These methods' own error can exceed a given noise, and is no reason to flag a cell.
        floor = np.maximum(precision * model.sizes, noise or 0.0)
        levels = np.maximum(_column_noise(X - scores @ factors.basis.T), floor)
        model = replace(model, column_noise=levels, exact=False)
        agreeing, outliers = model.split(X, scores, empty, parts)
    clean = present & ~parts.outliers
    # Any `rank` cells of a line can be fitted, so it takes more to confirm the fit.
    rows, columns = (clean.sum(axis) > rank for axis in (1, 0))
    tally = tally_of(X[:, :0], 0, scores, rows, empty, (agreeing, outliers))
    return replace(model, pinned=columns), tally


def _column_noise(residuals: Floats) -> Floats:
    """The common noise, except in the columns that clearly have their own."""
    sizes = np.abs(residuals)
    own = np.nan_to_num(quantile(sizes, 0.5, 0)) / MEDIAN_SIZE
    common = middle(own[own > 0])
    levels = np.where((own > common / 2) & (own < 2 * common), common, own)
    ratios = sizes[:, levels > 0] / levels[levels > 0]
    within = ratios[ratios < CUT]
    # Errors raise a median, but most of them lie beyond the cut.
    return levels * (np.sqrt(np.mean(within**2)) if within.size else 1.0)


def truncated(search: Search, rank: int | None) -> Search:
    """The search with only its `rank` largest components, for a method that finds its own rank."""
    if rank is None or rank >= search.factors.rank:
        return search
    left, values, right = singular_form(search.factors)
    return replace(search, factors=Factors(left[:, :rank], right[:, :rank] * values[:rank]))
