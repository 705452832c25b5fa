"""The orthogonalized Gnanadesikan-Kettenring estimator (Maronna and Zamar, 2002).

It is the reweighted estimate of R's `robustbase::covOGK` with `sigmamu = scaleTau2`.
"""

import numpy as np
from scipy.special import chdtr, ndtri

from robustpca.base.threads import parallel_map
from robustpca.base.types import Floats
from robustpca.rows.cutoffs import chi2_cutoff
from robustpca.rows.moments import Estimate, Moments, SingularError
from robustpca.stats.robust import median

# The paper's settings: the rounds, the tau scale's two limits in MADs, and the share rejected.
ROUNDS = 2
LOCATION_LIMIT, SCALE_LIMIT = 4.5, 3.0
REJECTED = 0.1


def ogk(Z: Floats) -> Estimate:
    lines = np.array(Z.T, order="C")
    for _ in range(ROUNDS):
        lines = lines / _tau(lines)[1]
        lines = np.linalg.eigh(_pairwise(lines))[1].T @ lines
    location, scale = _tau(lines)
    squared = (((lines - location) / scale) ** 2).sum(axis=0)
    reach = chi2_cutoff(len(lines), REJECTED) / chi2_cutoff(len(lines), 0.5)
    support = squared <= median(squared) * reach
    moments = Moments.of(Z[support])
    return Estimate(support, moments, (moments.count - 1) / moments.count)


def _pairwise(lines: Floats) -> Floats:
    """The lower triangle of correlations, from the scales of sums and differences."""
    correlations = np.eye(len(lines))

    def fill_row(row: int) -> None:
        sums, differences = (_tau(lines[row] + sign * lines[:row])[1] for sign in (1, -1))
        correlations[row, :row] = (sums**2 - differences**2).ravel() / 4

    parallel_map(fill_row, range(1, len(lines)))
    return correlations


def _tau(lines: Floats) -> tuple[Floats, Floats]:
    """Each line's tau location and scale (Yohai and Zamar, 1988), as columns."""
    deviations = np.abs(lines - median(lines, 1)[:, None])
    mad = median(deviations, 1)[:, None]
    if not mad.all():
        raise SingularError
    weights = (1 - np.minimum(deviations / (LOCATION_LIMIT * mad), 1) ** 2) ** 2
    location = np.average(lines, axis=1, weights=weights, keepdims=True)
    clipped = np.minimum(np.abs(lines - location) / mad, SCALE_LIMIT)
    limit = (SCALE_LIMIT * ndtri(0.75)) ** 2
    if_normal = chdtr(3, limit) + limit * (1 - chdtr(1, limit))
    return location, mad * np.sqrt((clipped**2).mean(axis=1, keepdims=True) / if_normal)
