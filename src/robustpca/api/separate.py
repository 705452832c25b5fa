"""Split a recording into its background and what moves."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from robustpca.base.errors import InputError
from robustpca.base.threads import limit_threads
from robustpca.base.types import Array, Flags, Floats
from robustpca.video.passes import separate_in_passes


@dataclass(frozen=True, repr=False, eq=False)
class Layers:
    """A recording and its parts. `background + foreground` is `frames`."""

    frames: Array
    background: Floats
    foreground: Floats
    mask: Flags
    rank: int
    noise: float

    def __repr__(self) -> str:
        count, height, width = self.mask.shape
        return (
            f"Layers({count} frames of {width}×{height}, rank={self.rank}, "
            f"noise={self.noise:.3g}, {self.mask.mean():.2%} of pixels in the mask)"
        )


def separate(
    frames: ArrayLike,
    sensitivity: float = 1.0,
    rank: int | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Layers:
    """Split frames, (T, H, W) or (T, H, W, 3), into background, foreground and mask."""
    stack = np.asarray(frames)
    if stack.ndim < 3 or stack.shape[3:] not in [(), (3,)]:
        raise InputError(f"frames must have shape (T, H, W) or (T, H, W, 3), not {stack.shape}")
    with limit_threads(n_jobs):
        separation = separate_in_passes(
            stack, sensitivity=sensitivity, rank=rank, random_state=random_state
        )
        background = np.empty(stack.shape, np.result_type(stack.dtype, np.float32))
        foreground = np.empty_like(background)
        mask = np.empty(stack.shape[:3], bool)
        for index, layers in enumerate(separation):
            _, background[index], foreground[index], mask[index] = layers
    return Layers(stack, background, foreground, mask, separation.rank, separation.noise)
