"""The default method: search a bounded sample, then refit on all rows in a few passes.

A pass reads the table block by block, and keeps of each only sums and a flag for each row.
Classical PCA takes the same road, and keeps every row.
"""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from robustpca.base.blocks import Blocks
from robustpca.base.types import Flags, Floats
from robustpca.rows import tuning
from robustpca.rows.bad_cells import WithoutBadCells, cell_limits
from robustpca.rows.columns import Columns, measure_columns, rounding_variance
from robustpca.rows.cutoffs import Tail, trimming_factor
from robustpca.rows.detector import Detector
from robustpca.rows.ellipsoid import Ellipsoid
from robustpca.rows.moments import Moments
from robustpca.rows.named import by_own_rows
from robustpca.rows.passes import has_cells, totals
from robustpca.rows.scatter import MOST_COLUMNS, ColumnError, Scatter, Spread
from robustpca.rows.search import Subset, search
from robustpca.rows.sketch import Sketch, wide_spread
from robustpca.rows.tails import with_tails
from robustpca.rows.wide import fit_subspace, is_wide, search_wide


def by_default(table: Blocks, level: float, sketch: Sketch) -> Scatter:
    wide = is_wide(*table.shape)
    X = draw_sample(table, wide, sketch.seed)
    # The wide sample would take a rare category for a constant.
    more = wide and len(X) < table.shape[0]
    columns = measure_columns(draw_sample(table, False, sketch.seed) if more else X)
    limits = cell_limits(X, columns)
    if limits is None:
        return (_wide if wide else _tall)(table, X, columns, level, sketch)
    cleaned = cast(Blocks, WithoutBadCells(table, columns.center, limits))
    rows = draw_sample(cleaned, wide, sketch.seed)
    found = (_wide if wide else _tall)(cleaned, rows, columns, level, sketch)
    plain = classically(table, level, sketch)
    return replace(found, classical=plain.robust, classical_spread=plain.spread, sample=X)


def classically(table: Blocks, level: float, sketch: Sketch) -> Scatter:
    count, width = table.shape
    wide = count <= width + 1 or width > MOST_COLUMNS or (sketch.robust and is_wide(count, width))
    X = draw_sample(table, wide, sketch.seed)
    columns = measure_columns(X)
    Z = np.nan_to_num(columns.standardize(X))
    if wide:
        detector = by_own_rows(columns, fit_subspace(Z), Z, level)
        spread = wide_spread(table, replace(detector, cutoff=np.inf), sketch)[1]
    else:
        (moments,) = totals(table, lambda X: (Moments.of(np.nan_to_num(columns.standardize(X))),))
        detector, spread = _classical_detector(columns, moments, level), Spread.of_moments(moments)
    return Scatter(detector, detector, np.ones(count, bool), spread, spread, X)


def draw_sample(table: Blocks, wide: bool, seed: int) -> Floats:
    """Some rows that stand for all. None is empty."""
    count, width = table.shape
    most = max(tuning.MOST_CELLS // width, tuning.FEWEST_ROWS)
    size = min(tuning.WIDE_ROWS if wide else max(tuning.ROWS, tuning.ROWS_PER_COLUMN * width), most)
    picks = np.arange(count)
    if count > size:
        picks = np.sort(np.random.default_rng(seed).choice(count, size, replace=False))
    X = table.take(picks).astype(float, copy=False)
    empty = np.isnan(X).all(axis=0)
    if empty.any():
        raise ColumnError(int(np.argmax(empty)), "is empty, or nearly so; leave it out")
    return X[has_cells(X)]


def _tall(table: Blocks, X: Floats, columns: Columns, level: float, _: Sketch) -> Scatter:
    # Rounded, so that the arithmetic of a change of units breaks no tie between distances.
    trimmed, Z = max(level, tuning.USUAL_LEVEL), columns.standardize(X).round(9)
    rounding = rounding_variance(Z)
    found, ridge = _search(Z, columns.ridge, rounding)
    columns, dimensions = replace(columns, ridge=ridge), found.shape.dimensions
    # A covariance is only as well known as the rows that have both of its columns.
    paired = (1 - np.isnan(X).mean()) ** 2

    def normal(moments: Moments, cut_at: float, level: float) -> Detector:
        """From the moments of the rows that were left by the cut-off at the level `cut_at`."""
        tail = Tail.of_new_rows(max(paired * moments.count, 2), dimensions)
        shape = Ellipsoid.around(moments, ridge, trimming_factor(dimensions, cut_at))
        return Detector.at(level, columns, shape, tail)

    detector = normal(found.moments, tuning.USUAL_LEVEL, tuning.USUAL_LEVEL)
    wider = np.maximum(ridge, rounding)
    assert isinstance(detector.shape, Ellipsoid)
    if long := with_tails(Z, detector.shape, detector.cutoff**2, wider):
        shape, tail, far = long
        flags, inside, outside = totals(
            table, partial(_split_block, Detector(columns, shape, tail, far**0.5))
        )
        detector, factor = Detector.at(level, columns, shape, tail), 1.0
    else:
        detector = normal(found.moments, tuning.USUAL_LEVEL, trimmed)
        for _turn in range(tuning.REFITS if table.shape[0] > len(X) else 1):
            flags, inside, outside = totals(table, partial(_split_block, detector))
            detector = normal(inside, trimmed, trimmed)
        detector, factor = normal(inside, trimmed, level), trimming_factor(dimensions, trimmed)
    everything = inside + outside
    classical = _classical_detector(columns, everything, level)
    spreads = Spread.of_moments(inside, factor), Spread.of_moments(everything)
    return Scatter(detector, classical, np.concatenate(flags), *spreads, X)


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


def _split_block(detector: Detector, X: Floats) -> tuple[list[Flags], Moments, Moments]:
    """Which rows of a block fit; their moments, and those of the others."""
    assert isinstance(detector.shape, Ellipsoid)
    Z, ridge = detector.columns.standardize(X), detector.columns.ridge
    filled = has_cells(Z)
    kept = (detector.shape.squared(Z) <= detector.cutoff**2) & filled
    inside, outside = Z.compress(kept, axis=0), Z[filled & ~kept]
    return [kept], detector.shape.moments(inside, ridge), detector.shape.moments(outside, ridge)


def _classical_detector(columns: Columns, moments: Moments, level: float) -> Detector:
    columns = replace(columns, ridge=np.zeros_like(columns.ridge))
    return Detector.by_chi2(columns, Ellipsoid.around(moments, columns.ridge), level)


def _wide(table: Blocks, X: Floats, columns: Columns, level: float, sketch: Sketch) -> Scatter:
    Z = columns.standardize(X)
    rows, shape, tail, far = search_wide(Z, level)
    detector, Z = Detector.at(level, columns, shape, tail), shape.fill(Z)
    classical = by_own_rows(columns, fit_subspace(Z, len(shape.axes)), Z, level)
    if len(X) == table.shape[0]:
        spreads = Spread.of_rows(Z, rows), Spread.of_rows(Z, np.ones(len(Z), bool))
        return Scatter(detector, classical, rows, *spreads, X)
    rows, spread = wide_spread(table, replace(detector, cutoff=far**0.5), sketch)
    everything = wide_spread(table, replace(detector, cutoff=np.inf), sketch)[1]
    return Scatter(detector, classical, rows, spread, everything, X)
