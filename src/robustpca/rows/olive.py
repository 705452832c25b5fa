"""The estimators of Olive and Hawkins (2010), to the digit: DGK, MB, FCH, RFCH and RMVN."""

import numpy as np

from robustpca.base.threads import parallel_map
from robustpca.base.types import Floats
from robustpca.rows.cutoffs import chi2_cutoff
from robustpca.rows.moments import Estimate, SingularError, invert_root
from robustpca.rows.transposed import Sums, Transposed
from robustpca.rows.tuning import USUAL_LEVEL
from robustpca.stats.robust import median

# The numbers of steps and the quantiles are the authors'.
CONCENTRATION_STEPS = 5
REWEIGHTING_STEPS = 2
HALF_OF_KEPT, HIGHEST_QUANTILE = 0.4875, 0.995
# Under this many cells, starting a thread costs more than it saves.
THREADED_CELLS = 1 << 17


def dgk(table: Transposed) -> Estimate:
    """Concentrate, starting from all rows."""
    found = _concentrate(table, table.everything)
    return Estimate(found.rows, found.moments)


def mb(table: Transposed) -> Estimate:
    """Concentrate, starting from the half of the rows nearest to the column medians."""
    found = _concentrate(table, _median_ball(table)[0])
    return Estimate(found.rows, found.moments)


def fch(table: Transposed, reweightings: int = 0, mvn: bool = False) -> Estimate:
    """The better of DGK and MB, scaled to be consistent.

    With reweightings it is RFCH or, with `mvn`, RMVN, whose scale allows for the rows left out.
    """
    found = _better_attractor(table)
    squared = table.distances(found.moments)
    factor = median(squared) / chi2_cutoff(table.width, 0.5)
    for _ in range(reweightings):
        found = table.sums(squared <= factor * chi2_cutoff(table.width, USUAL_LEVEL), found)
        squared = table.distances(found.moments)
        quantile = min(HALF_OF_KEPT * table.count / found.moments.count, HIGHEST_QUANTILE)
        factor = median(squared) / chi2_cutoff(table.width, 1 - quantile if mvn else 0.5)
    return Estimate(found.rows, found.moments, factor)


def _better_attractor(table: Transposed) -> Sums:
    def attract(start: Sums) -> tuple[float, Sums]:
        try:
            found = _concentrate(table, start)
            return invert_root(found.moments.covariance)[1], found
        except SingularError:  # One huge row is enough to do this to DGK's start.
            return np.inf, start

    ball, radius = _median_ball(table)
    starts = [table.everything, ball]
    threaded = table.cells.size > THREADED_CELLS
    (dgk_volume, by_dgk), (mb_volume, by_mb) = (
        parallel_map(attract, starts) if threaded else map(attract, starts)
    )
    if mb_volume == np.inf:
        raise SingularError
    inside = table.from_median(by_dgk.moments.mean) < radius
    return by_dgk if inside and dgk_volume < mb_volume else by_mb


def _median_ball(table: Transposed) -> tuple[Sums, float]:
    squared: Floats = table.from_median(table.cells)
    radius = median(squared)
    return table.sums(squared <= radius), radius


def _concentrate(table: Transposed, found: Sums) -> Sums:
    for _ in range(CONCENTRATION_STEPS):
        squared = table.distances(found.moments)
        nearer = squared <= median(squared)
        if (nearer == found.rows).all():
            break
        found = table.sums(nearer, found)
    return found
