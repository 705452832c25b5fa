"""Kernels that visit every cell of a block once."""

from robustpca.base.compiled import kernel
from robustpca.base.types import Flags, Floats


@kernel
def clip_residuals(
    X: Floats, fit: Floats, row_levels: Floats, column_levels: Floats, rows: Floats, columns: Floats
) -> None:
    """Overwrite `fit` with X − fit, clipped at its level and fading to 0 at four levels.

    A cell's level is its row's times its column's. `rows` and `columns` are (2, lines): they
    receive each line's sum of min(|residual| / level, 1), and its count of cells within the level.
    """
    for i in range(X.shape[0]):
        size = within = 0.0
        for j in range(X.shape[1]):
            level = row_levels[i] * column_levels[j]
            residual = X[i, j] - fit[i, j]
            present = residual == residual
            ratio = abs(residual) / level if present else 0.0
            clipped = min(ratio, 1.0)
            inside = 1.0 if present and ratio < 1.0 else 0.0
            pull = level * max(min(clipped, 2.0 - 0.5 * ratio), 0.0)
            fit[i, j] = -pull if residual < 0.0 else pull
            size += clipped
            within += inside
            columns[0, j] += clipped
            columns[1, j] += inside
        rows[0, i], rows[1, i] = size, within


@kernel
def split_cells(
    X: Floats,
    fit: Floats,
    row_rounding: Floats,
    column_sizes: Floats,
    column_cuts: Floats,
    sparse: Floats,
    outliers: Flags,
) -> int:
    """Flag the cells beyond both rounding and their column's cut. Count the missing ones."""
    missing = 0
    for i in range(X.shape[0]):
        rounding = row_rounding[i]
        for j in range(X.shape[1]):
            residual = X[i, j] - fit[i, j]
            flagged = abs(residual) > max(rounding * column_sizes[j], column_cuts[j])
            sparse[i, j] = residual if flagged else 0.0
            outliers[i, j] = flagged
            missing += X[i, j] != X[i, j]
    return missing


@kernel
def split_judged(X: Floats, fit: Floats, clean: Flags, sparse: Floats, outliers: Flags) -> int:
    """Flag the cells that have a value and are not clean. Count the missing ones."""
    missing = 0
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            flagged = ~clean[i, j] & (X[i, j] == X[i, j])
            residual = X[i, j] - fit[i, j]
            sparse[i, j] = residual if flagged else 0.0
            outliers[i, j] = flagged
            missing += X[i, j] != X[i, j]
    return missing
