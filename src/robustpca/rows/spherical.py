"""Spherical PCA (Locantore and others, 1999): every row pulls on the axes equally hard."""

import numpy as np

from robustpca.base.types import Floats
from robustpca.stats.linalg import unit_rows
from robustpca.stats.robust import spatial_median, spread

# The spatial median has settled once a step is this share of the typical distance to it.
SETTLED = 1e-10


def spherical(Z: Floats) -> tuple[Floats, Floats, Floats]:
    """The centre, the axes as rows, and the scaled MAD along each, largest first."""
    center, axes, _ = sphere_axes(Z, SETTLED)
    scores = axes @ (Z - center).T
    spreads = spread(scores, 1)
    order = np.argsort(-spreads, kind="stable")
    return center, axes[order], spreads[order]


def sphere_axes(Z: Floats, settled: float) -> tuple[Floats, Floats, Floats]:
    """The spatial median, and the axes and singular values of the rows on a sphere about it."""
    center = spatial_median(Z, settled)
    _, sizes, axes = np.linalg.svd(unit_rows(Z - center), full_matrices=False)
    return center, axes, sizes
