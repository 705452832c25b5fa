"""The spread of a table with many rows and many columns, in passes over its blocks."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from robustpca.base.blocks import Blocks
from robustpca.base.types import Flags, Floats
from robustpca.rows.detector import Detector
from robustpca.rows.moments import THINNEST, Moments
from robustpca.rows.passes import has_cells, totals
from robustpca.rows.scatter import MOST_COLUMNS, Spread
from robustpca.stats.linalg import row_squares

# Spare directions and passes of the subspace iteration (Halko, Martinsson and Tropp, 2011).
SPARE, PASSES = 20, 4
# The components that are found past `MOST_COLUMNS` when no count is given.
USUAL_COMPONENTS = 100


@dataclass(frozen=True)
class Sketch:
    """What the leading components are wanted for."""

    count: int
    scale: bool
    seed: int
    robust: bool = False


def wide_spread(table: Blocks, detector: Detector, sketch: Sketch) -> tuple[Flags, Spread]:
    """The rows within the detector's cut-off, and their spread."""
    width = table.shape[1]
    if width <= MOST_COLUMNS:
        flags, moments = totals(table, partial(_moments, detector))
        return np.concatenate(flags), Spread.of_moments(moments)
    flags, sums, squares = totals(table, partial(_sums, detector))
    support = np.concatenate(flags)
    count = support.sum()
    mean = sums / count
    variances = np.maximum(squares - count * mean**2, 0) / (count - 1)
    unit = detector.columns.unit
    weights = np.maximum(variances, THINNEST) ** -0.5 if sketch.scale else unit / unit.max()
    size = min(sketch.count + SPARE, *table.shape)
    image = np.random.default_rng(sketch.seed).standard_normal((width, size))
    for _ in range(PASSES):
        basis = np.linalg.qr(image)[0]
        work = partial(_times_scatter, detector, mean, basis * weights[:, None])
        image = weights[:, None] * totals(table, work)[0] / (count - 1)
    # Nyström's approximation, from the last product.
    values, vectors = np.linalg.eigh(basis.T @ image)
    real = values > THINNEST / 100 * values[-1]
    root = (image @ vectors * (real / np.sqrt(np.where(real, values, 1)))).T / weights
    return support, Spread(mean, root, variances)


def _kept(detector: Detector, X: Floats) -> tuple[Flags, Floats]:
    Z = detector.columns.standardize(X)
    complete = not np.isnan(Z.sum())
    kept = np.ones(len(Z), bool) if complete else has_cells(Z)
    if np.isfinite(detector.cutoff):
        kept &= detector.shape.squared(Z) <= detector.cutoff**2
    Z = Z if kept.all() else Z[kept]
    return kept, Z if complete else detector.shape.fill(Z)


def _moments(detector: Detector, X: Floats) -> tuple[list[Flags], Moments]:
    kept, Z = _kept(detector, X)
    return [kept], Moments.of(Z)


def _sums(detector: Detector, X: Floats) -> tuple[list[Flags], Floats, Floats]:
    kept, Z = _kept(detector, X)
    return [kept], Z.sum(axis=0), row_squares(Z.T)


def _times_scatter(detector: Detector, mean: Floats, basis: Floats, X: Floats) -> tuple[Floats]:
    centred = _kept(detector, X)[1] - mean
    return (centred.T @ (centred @ basis),)
