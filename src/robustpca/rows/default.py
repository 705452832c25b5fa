"""The default method: search a bounded sample, then refit on all rows in a few passes.

A pass reads the table block by block, and keeps of each only sums and a flag for each row.
Classical PCA takes the same road, and keeps every row.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from robustpca.base.blocks import Blocks
from robustpca.base.types import Flags, Floats
from robustpca.rows import cutoffs
from robustpca.rows.columns import Columns, measure_columns
from robustpca.rows.detector import Detector
from robustpca.rows.ellipsoid import Ellipsoid
from robustpca.rows.moments import Moments
from robustpca.rows.named import by_own_rows
from robustpca.rows.passes import has_cells, totals
from robustpca.rows.rounding import is_misled, rounding_variance
from robustpca.rows.sample import Sample, draw_sample
from robustpca.rows.scatter import MOST_COLUMNS, Scatter, Spread
from robustpca.rows.search import Subset, search_skewed
from robustpca.rows.sketch import Sketch, wide_spread
from robustpca.rows.wide import fit_subspace, is_wide, search_wide

# Each pass removes about nine tenths of what the sample's chance did to the fit.
REFITS = 2
# A column with less slack than this has it from floating point, not from ties.
CONTINUOUS = 1e-6


def by_default(table: Blocks, robust: bool, level: float, sketch: Sketch) -> Scatter:
    count, width = table.shape
    wide = is_wide(count, width) if robust else count <= width + 1 or width > MOST_COLUMNS
    sample = draw_sample(table, wide, robust, sketch.seed)
    columns = measure_columns(sample.rows)
    if wide:
        return _wide(table, sample, columns, robust, level, sketch)
    return (_tall if robust else _classical)(table, sample, columns, level)


def _tall(table: Blocks, sample: Sample, plain: Columns, level: float) -> Scatter:
    trimmed = max(level, cutoffs.USUAL_LEVEL)
    found, columns = _search(sample.rows, plain, trimmed)
    moments = found.moments
    factor = cutoffs.trimming_factor(found.shape.dimensions, trimmed)
    # A covariance is only as well known as the rows that have both of its columns.
    paired = (1 - np.isnan(sample.rows).mean()) ** 2

    def detector(level: float) -> Detector:
        shape = Ellipsoid.around(moments, columns.slack, factor)
        cutoff = cutoffs.new_row_cutoff(max(paired * moments.count, 2), shape.dimensions, level)
        return Detector(columns, shape, cutoff**0.5)

    if sample.places is not None:
        support = _placed(found.rows, sample.places)
        Z = columns.standardize(sample.rows)
        _, inside, outside = _moments(columns, found.shape, Z, found.rows)
    else:
        for _ in range(1 if sample.thinned else REFITS):
            flags, refitted, inside, outside = totals(table, partial(_sort, detector(trimmed)))
            moments = moments if sample.thinned else refitted
        support = np.concatenate(flags)
    everything = inside + outside
    return Scatter(
        detector(level),
        _classical_detector(plain, everything, level),
        support,
        Spread.of_moments(inside, factor),
        Spread.of_moments(everything),
        sample.rows,
    )


def _search(X: Floats, plain: Columns, level: float) -> tuple[Subset, Columns]:
    """The clean rows, and the columns with the bend and the slack that they were found with."""
    Z, slack, continuous = plain.standardize(X), plain.slack, plain.slack < CONTINUOUS
    found, bend = search_skewed(Z, slack, continuous, level)
    rounding = rounding_variance(Z, plain.unit, continuous)
    # Only where it is needed, as it blunts a relation that is truly exact.
    if is_misled(found, bend.apply(Z) if bend else Z, slack, rounding):
        slack = slack + rounding
        found, bend = search_skewed(Z, slack, continuous, level)
    return found, replace(plain, slack=slack, bend=bend)


def _placed(flags: Flags, places: Flags) -> Flags:
    placed = places.copy()
    placed[places] = flags
    return placed


def _sort(detector: Detector, X: Floats) -> tuple[list[Flags], Moments, Moments, Moments]:
    """Which rows of a block fit, and their `_moments`."""
    assert isinstance(detector.shape, Ellipsoid)
    Z = detector.columns.standardize(X)
    kept = (detector.shape.squared(Z) <= detector.cutoff**2) & has_cells(Z)
    return [kept], *_moments(detector.columns, detector.shape, Z, kept)


def _moments(
    columns: Columns, shape: Ellipsoid, Z: Floats, kept: Flags
) -> tuple[Moments, Moments, Moments]:
    """Of the kept rows as the detector sees them; then, unbent, of those and of the others."""
    rows, others = Z.compress(kept, axis=0), Z[~kept]
    others = others[has_cells(others)]
    moments = shape.moments(rows, columns.slack)
    unbent = shape.moments(rows, columns.slack, columns.bend) if columns.bend else moments
    return moments, unbent, shape.moments(others, columns.slack, columns.bend)


def _classical(table: Blocks, sample: Sample, columns: Columns, level: float) -> Scatter:
    (moments,) = totals(table, lambda X: (Moments.of(columns.standardize(X)),))
    detector, spread = _classical_detector(columns, moments, level), Spread.of_moments(moments)
    return Scatter(detector, detector, np.ones(table.shape[0], bool), spread, spread, sample.rows)


def _classical_detector(columns: Columns, moments: Moments, level: float) -> Detector:
    columns = replace(columns, slack=np.zeros_like(columns.slack))
    shape = Ellipsoid.around(moments, columns.slack)
    return Detector(columns, shape, cutoffs.chi2_cutoff(shape.dimensions, level) ** 0.5)


def _wide(
    table: Blocks, sample: Sample, columns: Columns, robust: bool, level: float, sketch: Sketch
) -> Scatter:
    Z = columns.standardize(sample.rows)
    support = everything = np.ones(len(Z), bool)
    if robust:
        support, shape, cutoff = search_wide(Z, level)
        detector, Z = Detector(columns, shape, cutoff**0.5), shape.fill(Z)
        classical = by_own_rows(columns, fit_subspace(Z, len(shape.axes)), Z, level)
    else:
        detector = classical = by_own_rows(columns, fit_subspace(Z), Z, level)
    if sample.places is not None:
        spread = Spread.of_rows(Z, support)
        classical_spread = Spread.of_rows(Z, everything) if robust else spread
        support = _placed(support, sample.places)
    else:
        support, classical_spread = wide_spread(table, replace(detector, cutoff=np.inf), sketch)
        spread = classical_spread
        if robust:
            support, spread = wide_spread(table, detector, sketch)
    return Scatter(detector, classical, support, spread, classical_spread, sample.rows)
