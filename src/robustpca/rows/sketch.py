"""The spread of a table with many rows and many columns, in passes over its blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from robustpca.base.blocks import Blocks
from robustpca.base.types import Flags, Floats
from robustpca.rows.detector import Detector
from robustpca.rows.moments import THINNEST, Moments
from robustpca.rows.passes import has_cells, totals
from robustpca.rows.scaling import Scaling
from robustpca.rows.scatter import MOST_COLUMNS, Spread
from robustpca.stats.linalg import row_squares

# Spare directions and passes of the subspace iteration (Halko, Martinsson and Tropp, 2011).
SPARE, PASSES = 20, 4
# The components that are found past `MOST_COLUMNS` when no count is given.
USUAL_COMPONENTS = 100
# From a block to its rows that are kept, and to those rows standardized.
Reader = Callable[[Floats], tuple[Flags, Floats]]


@dataclass(frozen=True)
class Sketch:
    """What the leading components are wanted for."""

    count: int
    scale: bool
    seed: int
    robust: bool = False


def wide_spread(
    table: Blocks, detector: Detector, scaling: Scaling, sketch: Sketch
) -> tuple[Flags, Spread]:
    """The rows within the detector's cut-off, and their spread."""
    width, read = table.shape[1], partial(_kept, detector, scaling)
    if width <= MOST_COLUMNS:
        flags, moments = totals(table, partial(_moments, read))
        return np.concatenate(flags), Spread.of_moments(moments)
    flags, sums, squares = totals(table, partial(_sums, read))
    support = np.concatenate(flags)
    count = support.sum()
    mean = sums / count
    variances = np.maximum(squares - count * mean**2, 0) / (count - 1)
    unit = scaling.unit
    weights = np.maximum(variances, THINNEST) ** -0.5 if sketch.scale else unit / unit.max()
    size = min(sketch.count + SPARE, *table.shape)
    image = np.random.default_rng(sketch.seed).standard_normal((width, size))
    for _ in range(PASSES):
        basis = np.linalg.qr(image)[0]
        work = partial(_times_scatter, read, mean, basis * weights[:, None])
        image = weights[:, None] * totals(table, work)[0] / (count - 1)
    # Nyström's approximation, from the last product.
    values, vectors = np.linalg.eigh(basis.T @ image)
    real = values > THINNEST / 100 * values[-1]
    root = (image @ vectors * (real / np.sqrt(np.where(real, values, 1)))).T / weights
    return support, Spread(mean, root, variances)


def _kept(detector: Detector, scaling: Scaling, X: Floats) -> tuple[Flags, Floats]:
    kept = has_cells(X)
    if np.isfinite(detector.cutoff):
        kept &= detector.distances(X) <= detector.cutoff
    return kept, scaling.standardize(detector.fill(X if kept.all() else X[kept]))


def _moments(read: Reader, X: Floats) -> tuple[list[Flags], Moments]:
    kept, Z = read(X)
    return [kept], Moments.of(Z)


def _sums(read: Reader, X: Floats) -> tuple[list[Flags], Floats, Floats]:
    kept, Z = read(X)
    return [kept], Z.sum(axis=0), row_squares(Z.T)


def _times_scatter(read: Reader, mean: Floats, basis: Floats, X: Floats) -> tuple[Floats]:
    centred = read(X)[1] - mean
    return (centred.T @ (centred @ basis),)
