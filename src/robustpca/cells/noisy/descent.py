"""Good starts for many rows at once, by matrix products alone.

An exact step factors a matrix for each row, which at a high rank takes most of a fit's time.
These steps share one factorization, and converge where rows have several cells for each score.
"""

import numpy as np

from robustpca.base.types import Floats
from robustpca.cells.cell_kernels import clip_residuals
from robustpca.cells.noisy import tuning
from robustpca.stats.robust import median


def suits(rank: int, length: int) -> bool:
    return rank >= tuning.HIGH_RANK and length >= tuning.CELLS_A_SCORE * rank


def descend(Z: Floats, loadings: Floats, solver: Floats) -> Floats:
    """Regress each row of Z, whose noise is 1, on residuals that are clipped ever more closely."""
    seen = np.maximum(np.count_nonzero(Z == Z, axis=1), 1)
    scores, ones = np.zeros((len(Z), len(loadings))), np.ones(Z.shape[1])
    levels, moving = np.fmax(2 * median(np.abs(Z[:, ::4]), 1), 1), np.arange(len(Z))
    for step in range(tuning.MOST_DESCENTS):
        pulls, sums = scores[moving] @ loadings, np.empty((2, len(moving)))
        clip_residuals(Z, pulls, levels, ones, sums, np.zeros((2, len(ones))))
        scores[moving] += pulls @ solver / np.maximum(sums[1] / len(ones), 0.5)[:, None]
        # Twice the mean clipped size: for normal noise, the level settles at 1.4 deviations.
        falls = np.maximum(2 * sums[0] / seen[moving], 0.1)
        levels = levels * falls
        if not (going := ((falls < tuning.STALLED) | (step < 2)) & (levels > 2)).all():
            Z, levels, moving = Z[going], levels[going], moving[going]
        if not len(moving):
            break
    return scores
