"""Make a picture smaller."""

import numpy as np

from robustpca.base.types import Array, Floats


def block_means(picture: Array, side: int) -> Floats:
    """Average blocks of `side` × `side` pixels, or as many as a thin picture has.

    Incomplete blocks at the edges are left out.
    """
    real = np.result_type(picture.dtype, np.float32)
    down, across = (min(side, size) for size in picture.shape[:2])
    height, width = picture.shape[0] // down, picture.shape[1] // across
    # Whole rows first: NumPy adds those ten times faster than it sums small blocks.
    rows = picture[: height * down].reshape(height, down, *picture.shape[1:]).sum(1, dtype=real)
    total = sum(rows[:, start : width * across : across] for start in range(across))
    return np.asarray(total / (down * across), real)
