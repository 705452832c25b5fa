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
from robustpca.rows.cloud import Cloud, fit_cloud, normal_detector
from robustpca.rows.cutoffs import trimming_factor
from robustpca.rows.detector import Detector
from robustpca.rows.ellipsoid import Ellipsoid
from robustpca.rows.moments import Moments
from robustpca.rows.named import by_own_rows
from robustpca.rows.passes import has_cells, totals
from robustpca.rows.scaling import Scaling, scaling_of
from robustpca.rows.scatter import MOST_COLUMNS, ColumnError, Scatter, Spread
from robustpca.rows.sketch import Sketch, wide_spread
from robustpca.rows.wide import fit_subspace, is_wide
from robustpca.stats.columns import Columns, describe


def by_default(table: Blocks, level: float, sketch: Sketch) -> Scatter:
    X = draw_sample(table, False, sketch.seed)
    scaling = scaling_of(X, columns := describe(X))
    limits = cell_limits(X, scaling)
    if limits is None:
        return _from_sample(table, X, columns, level, sketch)
    cleaned = cast(Blocks, WithoutBadCells(table, scaling.center, limits))
    found = _from_sample(cleaned, draw_sample(cleaned, False, sketch.seed), columns, level, sketch)
    plain = classically(table, level, sketch)
    sample = X[:: max(len(X) // len(found.sample), 1)]
    return replace(found, classical=plain.robust, classical_spread=plain.spread, sample=sample)


def classically(table: Blocks, level: float, sketch: Sketch) -> Scatter:
    count, width = table.shape
    wide = count <= width + 1 or width > MOST_COLUMNS or (sketch.robust and is_wide(count, width))
    X = draw_sample(table, wide, sketch.seed)
    scaling = scaling_of(X)
    Z = np.nan_to_num(scaling.standardize(X))
    if wide:
        detector = by_own_rows(scaling, fit_subspace(Z), Z, level)
        spread = wide_spread(table, replace(detector, cutoff=np.inf), scaling, sketch)[1]
    else:
        (moments,) = totals(table, lambda X: (Moments.of(np.nan_to_num(scaling.standardize(X))),))
        detector, spread = _classical_detector(scaling, moments, level), Spread.of_moments(moments)
    return Scatter(scaling, detector, detector, np.ones(count, bool), spread, spread, X)


def draw_sample(table: Blocks, few: bool, seed: int) -> Floats:
    """Some rows that stand for all. None is empty."""
    count, width = table.shape
    most = max(tuning.MOST_CELLS // width, tuning.FEWEST_ROWS)
    wanted = (
        tuning.ROWS if is_wide(count, width) else max(tuning.ROWS, tuning.ROWS_PER_COLUMN * width)
    )
    size, picks = min(tuning.WIDE_ROWS if few else wanted, most), np.arange(count)
    if count > size:
        picks = np.sort(np.random.default_rng(seed).choice(count, size, replace=False))
    X = table.take(picks).astype(float, copy=False)
    empty = np.isnan(X).all(axis=0)
    if empty.any():
        raise ColumnError(int(np.argmax(empty)), "is empty, or nearly so; leave it out")
    return X[has_cells(X)]


def _from_sample(
    table: Blocks, X: Floats, columns: Columns, level: float, sketch: Sketch
) -> Scatter:
    scaling, cloud = scaling_of(X, columns), fit_cloud(X, columns, level, sketch.seed)
    if is_wide(*table.shape):
        return _wide(table, X, scaling, cloud, level, sketch)
    return _tall(table, X, scaling, cloud, level)


def _tall(table: Blocks, X: Floats, scaling: Scaling, cloud: Cloud, level: float) -> Scatter:
    detector, factor = cloud.detector, 1.0
    within = plain = replace(detector, cutoff=cloud.far)
    if cloud.normal:
        scaling, trimmed = detector.scaling, max(level, tuning.USUAL_LEVEL)
        dimensions, seen = detector.tail.dimensions, 1 - np.isnan(X).mean()
        for _ in range(tuning.REFITS if table.shape[0] > len(X) else 1):
            flags, inside, outside = totals(table, partial(_split_block, within, within))
            within = normal_detector(scaling, inside, dimensions, seen, trimmed, trimmed)
        detector = detector.refitted(level, within.shape, within.tail)
        factor = trimming_factor(dimensions, trimmed)
    else:
        if detector.idle:  # The components are those of both modes together.
            Z = scaling.standardize(detector.fill(X[detector.distances(X) <= cloud.far]))
            plain = Detector.by_chi2(scaling, Ellipsoid.around(Moments.of(Z), scaling.ridge), level)
        flags, inside, outside = totals(table, partial(_split_block, within, plain))
    everything = inside + outside
    classical = _classical_detector(scaling, everything, level)
    spreads = Spread.of_moments(inside, factor), Spread.of_moments(everything)
    return Scatter(scaling, detector, classical, np.concatenate(flags), *spreads, X)


def _split_block(
    within: Detector, plain: Detector, X: Floats
) -> tuple[list[Flags], Moments, Moments]:
    """Which rows of a block lie `within`; their moments under `plain`, and the others'."""
    assert isinstance(plain.shape, Ellipsoid)
    Z, ridge = plain.scaling.standardize(X), plain.scaling.ridge
    distances = np.sqrt(plain.shape.squared(Z)) if plain is within else within.distances(X)
    filled = has_cells(Z)
    kept = (distances <= within.cutoff) & filled
    inside, outside = Z.compress(kept, axis=0), Z[filled & ~kept]
    return [kept], plain.shape.moments(inside, ridge), plain.shape.moments(outside, ridge)


def _classical_detector(scaling: Scaling, moments: Moments, level: float) -> Detector:
    scaling = replace(scaling, ridge=np.zeros_like(scaling.ridge))
    return Detector.by_chi2(scaling, Ellipsoid.around(moments, scaling.ridge), level)


def _wide(
    table: Blocks, X: Floats, scaling: Scaling, cloud: Cloud, level: float, sketch: Sketch
) -> Scatter:
    detector, X = cloud.detector, X[:: -(-len(X) // tuning.WIDE_ROWS)]
    Z = scaling.standardize(detector.fill(X))
    classical = by_own_rows(scaling, fit_subspace(Z, round(detector.tail.dimensions)), Z, level)
    if len(X) == table.shape[0]:
        rows = detector.distances(X) <= cloud.far
        spreads = Spread.of_rows(Z, rows), Spread.of_rows(Z, np.ones(len(Z), bool))
        return Scatter(scaling, detector, classical, rows, *spreads, X)
    rows, spread = wide_spread(table, replace(detector, cutoff=cloud.far), scaling, sketch)
    everything = wide_spread(table, replace(detector, cutoff=np.inf), scaling, sketch)[1]
    return Scatter(scaling, detector, classical, rows, spread, everything, X)
