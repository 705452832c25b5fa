"""The estimators of Olive and Hawkins (2010), to the digit: DGK, MB, FCH, RFCH and RMVN."""

from dataclasses import replace

import numpy as np

from robustpca.base.threads import parallel_map, spans
from robustpca.base.types import Flags, Floats
from robustpca.rows.cutoffs import USUAL_LEVEL, chi2_cutoff
from robustpca.rows.ellipsoid import invert_root
from robustpca.rows.moments import Estimate, Moments, SingularError

# The numbers of steps and the quantiles are the authors'.
CONCENTRATION_STEPS = 5
REWEIGHTING_STEPS = 2
HALF_OF_KEPT, HIGHEST_QUANTILE = 0.4875, 0.995
# Distances are taken in blocks of this many cells, which stay in the processor's cache.
BLOCK_CELLS = 1 << 15
# Under this many cells, starting a thread costs more than it saves.
THREADED_CELLS = 1 << 17


def dgk(Z: Floats) -> Estimate:
    """Concentrate, starting from all rows."""
    return _concentrate(Z, np.ones(len(Z), bool))


def mb(Z: Floats, unit: Floats) -> Estimate:
    """Concentrate, starting from the median ball. Z is in `unit`s about the column medians."""
    squared = _from_median(Z, unit)
    return _concentrate(Z, squared <= median(squared))


def fch(Z: Floats, unit: Floats) -> Estimate:
    """The better of DGK and MB, scaled to be consistent."""
    return _fch(Z, unit)[0]


def reweighted(Z: Floats, unit: Floats, mvn: bool) -> Estimate:
    """RFCH, or RMVN if `mvn`: its scale allows for the share of rows that were left out."""
    estimate, squared = _fch(Z, unit)
    count, width = Z.shape
    for _ in range(REWEIGHTING_STEPS):
        support = squared <= estimate.factor * chi2_cutoff(width, USUAL_LEVEL)
        moments = _moments(Z, support)
        squared = distances(Z, moments)
        quantile = min(HALF_OF_KEPT * count / moments.count, HIGHEST_QUANTILE) if mvn else 0.5
        estimate = Estimate(support, moments, median(squared) / chi2_cutoff(width, 1 - quantile))
    return estimate


def distances(Z: Floats, moments: Moments) -> Floats:
    """Squared Mahalanobis distances."""
    whitener = invert_root(moments.covariance)[0]
    shift = (whitener @ moments.mean)[:, None]
    squared = np.empty(len(Z))
    for span in spans(len(Z), max(BLOCK_CELLS // Z.shape[1], 256)):
        white = whitener @ Z[span].T
        white -= shift
        np.einsum("ij,ij->j", white, white, out=squared[span])
    return squared


def median(values: Floats) -> float:
    """As np.median, in a fraction of its time."""
    half = len(values) // 2
    parted = np.partition(values, half)
    return float(parted[half] if len(values) % 2 else (parted[:half].max() + parted[half]) / 2)


def _fch(Z: Floats, unit: Floats) -> tuple[Estimate, Floats]:
    from_median = _from_median(Z, unit)
    radius = median(from_median)

    def attractor(start: Flags) -> tuple[float, Estimate | None]:
        try:
            found = _concentrate(Z, start)
            return invert_root(found.moments.covariance)[1], found
        except SingularError:  # One huge row is enough to do this to DGK's start.
            return np.inf, None

    starts = [np.ones(len(Z), bool), from_median <= radius]
    found = parallel_map(attractor, starts) if Z.size > THREADED_CELLS else map(attractor, starts)
    (dgk_volume, by_dgk), (mb_volume, best) = found
    if best is None:
        raise SingularError
    if by_dgk and dgk_volume < mb_volume and _from_median(by_dgk.moments.mean, unit) < radius:
        best = by_dgk
    squared = distances(Z, best.moments)
    return replace(best, factor=median(squared) / chi2_cutoff(Z.shape[1], 0.5)), squared


def _concentrate(Z: Floats, support: Flags) -> Estimate:
    moments = _moments(Z, support)
    for _ in range(CONCENTRATION_STEPS):
        squared = distances(Z, moments)
        nearer = squared <= median(squared)
        if np.array_equal(nearer, support):
            break
        support, moments = nearer, _moments(Z, nearer)
    return Estimate(support, moments)


def _moments(Z: Floats, support: Flags) -> Moments:
    return Moments.of(Z.compress(support, axis=0))


def _from_median(Z: Floats, unit: Floats) -> Floats:
    """Squared Euclidean distances to the column medians, up to one factor."""
    return np.einsum("...j,...j,j->...", Z, Z, (unit / unit.max()) ** 2)
