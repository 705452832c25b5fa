"""The default's model of the ordinary rows in a sample: their shape and their tails."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.rows import tuning
from robustpca.rows.cutoffs import Tail, trimming_factor
from robustpca.rows.detector import Detector
from robustpca.rows.ellipsoid import Ellipsoid
from robustpca.rows.moments import Moments
from robustpca.rows.rarity import long_sides, rarity_of
from robustpca.rows.scaling import Scaling, rounding_variance, scaling_of
from robustpca.rows.search import Subset, search
from robustpca.rows.tails import has_long_tails, nearest, rows_apart, with_tails
from robustpca.rows.wide import is_wide, search_wide
from robustpca.stats.columns import Columns, describe
from robustpca.stats.idle import idle_rows
from robustpca.stats.robust import median, quantile


class Cloud(NamedTuple):
    detector: Detector
    far: float  # the components rest on the rows within this distance
    apart: Flags  # the sample's rows that a gap sets off
    normal: Moments | None = None  # of the rows that fit, if they are normal


def fit_cloud(X: Floats, columns: Columns, level: float, seed: int) -> Cloud:
    """Idle rows would take the fit over, so they get one of their own."""
    idle = idle_rows(X)
    modes = X[~idle], X[idle]
    if not idle.any() or not _are_both_ordinary(*modes):
        return _one_mode(X, columns, level, seed)
    working, resting = (_one_mode(M, describe(M), level, seed).detector for M in modes)
    far = working.tail.cutoff(tuning.BEYOND_TAILS) ** 0.5
    return Cloud(replace(working, idle=resting), far, np.zeros(len(X), bool))


def _are_both_ordinary(working: Floats, idle: Floats) -> bool:
    """A minority of idle rows may be a code or a cluster, unless the others lead up to it."""
    if any(np.isnan(rows).all(axis=0).any() for rows in (working, idle)):
        return False
    if len(idle) > tuning.LARGEST_GROUP * (len(idle) + len(working)):
        return True
    away = np.abs(working - median(idle, 0))
    return bool(np.mean(quantile(away, 0.05, 0) < tuning.ADJOINING * median(away, 0)) > 0.5)


def normal_detector(
    scaling: Scaling, moments: Moments, dimensions: float, seen: float, cut_at: float, level: float
) -> Detector:
    """From the moments of the rows that the cut-off at the level `cut_at` has left."""
    # A covariance is only as well known as the rows that have both of its columns.
    tail = Tail.of_new_rows(max(seen**2 * moments.count, 2), dimensions)
    shape = Ellipsoid.around(moments, scaling.ridge, trimming_factor(dimensions, cut_at))
    return Detector.at(level, scaling, shape, tail)


def _one_mode(X: Floats, columns: Columns, level: float, seed: int) -> Cloud:
    scaling = scaling_of(X, columns)
    if is_wide(*X.shape):
        X = X[np.sort(np.random.default_rng(seed).permutation(len(X))[: tuning.WIDE_ROWS])]
        skewed = bool(long_sides(columns).any())
        shape, tail, far, apart = search_wide(scaling.standardize(X), level, skewed)
        cloud = Cloud(Detector.at(level, scaling, shape, tail), far**0.5, apart)
    else:
        cloud = _tall(X, columns, scaling, level)
    detector = cloud.detector
    squared = detector.squared(X)
    grouped = (squared > detector.cutoff**2) & (detector.with_groups(X).group(X) > 0)
    # A group is no part of a tail, nor of the components, though no gap in distance sets it apart.
    far = min(cloud.far, max(nearest(squared[grouped]) ** 0.5, detector.cutoff))
    apart = cloud.apart | grouped
    rarity = rarity_of(X[~apart], columns, detector.squared, detector.tail, level)
    if apart.sum() >= 2 * tuning.SMALLEST_GROUP:
        rarity = rarity._replace(reach=min(rarity.reach, nearest(squared[apart])))
    return cloud._replace(detector=replace(detector, rarity=rarity), far=far)


def _tall(X: Floats, columns: Columns, scaling: Scaling, level: float) -> Cloud:
    # Rounded, so that the arithmetic of a change of units breaks no tie between distances.
    Z, usual = scaling.standardize(X).round(9), tuning.USUAL_LEVEL
    rounding = rounding_variance(Z)
    found, ridge = _search(Z, scaling.ridge, rounding)
    scaling, seen = replace(scaling, ridge=ridge), 1 - np.isnan(X).mean()
    normal = normal_detector(scaling, found.moments, found.shape.dimensions, seen, usual, level)
    shape, tail, cutoff = normal.shape, normal.tail, normal.tail.cutoff(usual)
    assert isinstance(shape, Ellipsoid)
    apart = rows_apart(Z, squared := shape.squared(Z), cutoff)
    # Rows apart can skew a column by themselves.
    if apart.any() and long_sides(columns).any():
        columns = describe(X[~apart])
    if not _is_skewed_by_faults(X[~apart], squared[~apart] <= cutoff, columns):
        skewed, floor = bool(long_sides(columns).any()), np.maximum(ridge, rounding)
        if long := with_tails(Z, shape, squared, apart, cutoff, floor, skewed):
            return Cloud(Detector.at(level, scaling, long.shape, long.tail), long.far**0.5, apart)
    return Cloud(normal, tail.cutoff(max(level, usual)) ** 0.5, apart, found.moments)


def _is_skewed_by_faults(X: Floats, fits: Flags, columns: Columns) -> bool:
    """Is this a normal cloud, but for rows that are shifted one way? They skew their columns too.

    But a long tail also skews the rows that fit, or leaves many out on the cloud's other side.
    """
    at = np.flatnonzero(sides := long_sides(columns))
    if len(X) < tuning.ROWS_FOR_SKEW or not len(at) or columns.side[at].any():
        return False
    other_side = np.nansum(columns.at(at).standardize(X[:, at]) * sides[at], axis=1) <= 0
    if not other_side.any() or has_long_tails(~fits[other_side], skewed=True):
        return False
    return bool((describe(X[np.ix_(fits, at)]).skew < tuning.NO_SKEW).all())


def _search(Z: Floats, ridge: Floats, rounding: Floats) -> tuple[Subset, Floats]:
    """The rows that fit a normal cloud, and the ridge that it needs."""
    level = tuning.USUAL_LEVEL
    found = search(Z, ridge, level)
    # Rows that miss a rounded total by its rounding are clean. An exact total stays exact.
    blurred = Ellipsoid.around(found.moments, ridge + rounding).squared(Z[~found.rows])
    explained = (blurred < 2 * Z.shape[1] + 4) & (found.shape.squared(Z[~found.rows]) > 2 * blurred)
    if explained.sum() < max(2, level * len(Z)):
        return found, ridge
    return search(Z, ridge + rounding, level), ridge + rounding
