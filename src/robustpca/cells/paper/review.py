"""Check the factors from one of the paper's methods against X, to give the usual result."""

from dataclasses import replace

import numpy as np

from robustpca.base.types import Floats
from robustpca.cells.exact.core import rounding_of
from robustpca.cells.exact.factors import Factors, Search, singular_form, sized_basis
from robustpca.cells.exact.line_kernels import CUT
from robustpca.cells.exact.regression import Assumptions
from robustpca.cells.models import ConsensusModel, Parts
from robustpca.cells.passes import tally_of
from robustpca.cells.solve import Solution
from robustpca.stats.robust import MAD_TO_SD, median

# A fit that this share of the cells agrees with to rounding is exact, where it is identified.
_EXACT_SHARE = 0.3


def review(
    X: Floats, search: Search, noise: float | None, parts: Parts, precision: float = 0.0
) -> Solution:
    """Write the parts that `search` implies, and count the cells that agree with it.

    `precision` is that of an iterative method, relative to the data: it counts as noise.
    """
    factors = sized_basis(search.factors)
    scores, rank = factors.scores, factors.rank
    present = ~np.isnan(X)
    seen, counts = present.sum(axis=0) > 0, present.sum(axis=1)
    assumed = Assumptions(rounding_of(X))
    model = ConsensusModel(factors.basis, np.zeros(len(seen)), seen, seen, True, assumed)
    found = model.split_at(X, scores, counts > 0, parts)
    if noise or parts.outliers.sum() > (1 - _EXACT_SHARE) * counts.sum():
        # These methods' own error can exceed a given noise, and is no reason to flag a cell.
        floor = np.maximum(precision * model.sizes, noise or 0.0)
        levels = np.maximum(_column_noise(X - scores @ factors.basis.T), floor)
        model = replace(model, column_noise=levels, exact=False)
        found = model.split_at(X, scores, counts > 0, parts)
    # Any `rank` cells of a line can be fitted, so it takes more to confirm the fit.
    rows, columns = ((present & ~parts.outliers).sum(axis) > rank for axis in (1, 0))
    parts.outlying_rows[:] = ~rows & (counts > 0)
    return Solution(replace(model, identified=columns), tally_of(model, found, parts, 0, rows[:0]))


def _column_noise(residuals: Floats) -> Floats:
    """The common noise, except in the columns that clearly have their own."""
    sizes = np.abs(residuals)
    own = np.nan_to_num(median(sizes, 0)) * MAD_TO_SD
    common = np.nan_to_num(median(own[own > 0]))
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
