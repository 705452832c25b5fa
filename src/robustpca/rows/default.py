"""The default method: search a bounded sample, then refit on all rows in a few passes.

A pass reads the table block by block, and keeps of each only sums and a flag for each row.
Classical PCA takes the same road, and keeps every row.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from robustpca.base.blocks import Blocks
from robustpca.base.types import Flags, Floats, Indices
from robustpca.rows import cutoffs
from robustpca.rows.columns import Columns, measure_columns
from robustpca.rows.detector import Detector
from robustpca.rows.ellipsoid import Ellipsoid
from robustpca.rows.moments import Moments
from robustpca.rows.named import by_own_rows
from robustpca.rows.passes import totals
from robustpca.rows.scatter import MOST_COLUMNS, ColumnError, Scatter, Spread, complete
from robustpca.rows.search import search_skewed
from robustpca.rows.sketch import Sketch, wide_spread
from robustpca.rows.wide import fit_subspace, is_wide, search_wide

# The sample has this many rows, or this many for each column: a cluster of 1% is then well seen.
SAMPLE_ROWS, SAMPLE_ROWS_PER_COLUMN = 4000, 20
# The wide search is cubic in its rows; and the sample stays under 400 MB, unless that leaves
# too few rows to search.
WIDE_SAMPLE_ROWS, SAMPLE_CELLS, FEWEST_SAMPLE_ROWS = 500, 50_000_000, 100
# Each pass removes about nine tenths of what the sample's chance did to the fit.
REFITS = 2


def by_default(table: Blocks, robust: bool, level: float, sketch: Sketch) -> Scatter:
    count, width = table.shape
    wide = is_wide(count, width) if robust else count <= width + 1 or width > MOST_COLUMNS
    sample = table.take(_sample_rows(count, width, wide, sketch.seed)).astype(float, copy=False)
    if not robust:
        complete(sample, "classical")
    empty = np.isnan(sample).all(axis=0)
    if empty.any():
        raise ColumnError(int(empty.argmax()), "is empty, or nearly so; leave it out")
    columns = measure_columns(sample)
    if wide:
        return _wide(table, sample, columns, robust, level, sketch)
    return (_tall if robust else _classical)(table, sample, columns, level)


def _sample_rows(count: int, width: int, wide: bool, seed: int) -> Indices:
    size = max(SAMPLE_ROWS, SAMPLE_ROWS_PER_COLUMN * width)
    if wide:
        size = min(WIDE_SAMPLE_ROWS, max(SAMPLE_CELLS // width, FEWEST_SAMPLE_ROWS))
    if count <= size:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, size, replace=False))


def _tall(table: Blocks, sample: Floats, plain: Columns, level: float) -> Scatter:
    trimmed = max(level, cutoffs.USUAL_LEVEL)
    Z = plain.standardize(sample)
    seen = ~np.isnan(Z).all(axis=1)
    found, bend = search_skewed(Z[seen], plain.slack, trimmed)
    columns, moments = replace(plain, bend=bend), found.moments
    factor = cutoffs.trimming_factor(found.shape.dimensions, trimmed)
    # A covariance is only as well known as the rows that have both of its columns.
    paired = (1 - np.isnan(Z[seen]).mean()) ** 2

    def detector(level: float) -> Detector:
        shape = Ellipsoid.around(moments, columns.slack, factor)
        cutoff = cutoffs.new_row_cutoff(max(paired * moments.count, 2), shape.dimensions, level)
        return Detector(columns, shape, cutoff**0.5)

    if len(sample) == table.shape[0]:
        support = seen.copy()
        support[seen] = found.rows
        _, inside, outside = _moments(columns, found.shape, columns.standardize(sample), support)
    else:
        for _ in range(REFITS):
            flags, moments, inside, outside = totals(table, partial(_sort, detector(trimmed)))
        support = np.concatenate(flags)
    everything = inside + outside
    return Scatter(
        detector(level),
        _classical_detector(plain, everything, level),
        support,
        Spread.of_moments(inside, factor),
        Spread.of_moments(everything),
        sample,
    )


def _sort(detector: Detector, X: Floats) -> tuple[list[Flags], Moments, Moments, Moments]:
    """Which rows of a block fit, and their `_moments`."""
    assert isinstance(detector.shape, Ellipsoid)
    Z = detector.columns.standardize(X)
    kept = (detector.shape.squared(Z) <= detector.cutoff**2) & ~np.isnan(Z).all(axis=1)
    return [kept], *_moments(detector.columns, detector.shape, Z, kept)


def _moments(
    columns: Columns, shape: Ellipsoid, Z: Floats, kept: Flags
) -> tuple[Moments, Moments, Moments]:
    """Of the kept rows as the detector sees them; then, unbent, of those and of the others."""
    rows, others = Z.compress(kept, axis=0), Z[~kept]
    others = others[~np.isnan(others).all(axis=1)]
    moments = shape.moments(rows, columns.slack)
    unbent = shape.moments(rows, columns.slack, columns.bend) if columns.bend else moments
    return moments, unbent, shape.moments(others, columns.slack, columns.bend)


def _classical(table: Blocks, sample: Floats, columns: Columns, level: float) -> Scatter:
    (moments,) = totals(
        table, lambda X: (Moments.of(columns.standardize(complete(X, "classical"))),)
    )
    detector, spread = _classical_detector(columns, moments, level), Spread.of_moments(moments)
    return Scatter(detector, detector, np.ones(table.shape[0], bool), spread, spread, sample)


def _classical_detector(columns: Columns, moments: Moments, level: float) -> Detector:
    columns = replace(columns, slack=np.zeros_like(columns.slack))
    shape = Ellipsoid.around(moments, columns.slack)
    return Detector(columns, shape, cutoffs.chi2_cutoff(shape.dimensions, level) ** 0.5)


def _wide(
    table: Blocks, sample: Floats, columns: Columns, robust: bool, level: float, sketch: Sketch
) -> Scatter:
    Z = columns.standardize(sample)
    support = np.ones(len(Z), bool)
    if robust:
        support, shape, cutoff = search_wide(Z, level)
        detector, Z = Detector(columns, shape, cutoff**0.5), shape.fill(Z)
        classical = by_own_rows(columns, fit_subspace(Z, len(shape.axes)), Z, level)
    else:
        detector = classical = by_own_rows(columns, fit_subspace(Z), Z, level)
    if len(sample) == table.shape[0]:
        spread = Spread.of_rows(Z, support)
        classical_spread = Spread.of_rows(Z, np.ones(len(Z), bool)) if robust else spread
    else:
        support, classical_spread = wide_spread(table, replace(detector, cutoff=np.inf), sketch)
        spread = classical_spread
        if robust:
            support, spread = wide_spread(table, detector, sketch)
    return Scatter(detector, classical, support, spread, classical_spread, sample)
