"""Split a recording into its background and what moves."""

from dataclasses import dataclass
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from robustpca.base.errors import InputError
from robustpca.base.threads import limit_threads
from robustpca.base.types import Array, Flags, Floats
from robustpca.video.passes import separate_in_passes
from robustpca.video.sample import float_type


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
    """Split a fixed camera's recording into background, foreground and a mask of the objects.

    Parameters
    ----------
    frames
        (T, H, W) or (T, H, W, 3), of any real type. NaN, or a masked entry, is a missing pixel.
    sensitivity
        Above 1 the mask misses less and has more false alarms; below 1, the reverse. It changes
        nothing but the mask.
    rank
        The number of pictures that the background mixes. By default it is found from the frames.
    random_state
        The seed for the choice of sampled frames and pixels.
    n_jobs
        The most threads to use. The result doesn't depend on it.
    """
    stack = _as_stack(frames)
    with limit_threads(n_jobs):
        separation = separate_in_passes(
            stack, sensitivity=sensitivity, rank=rank, random_state=random_state
        )
        background = np.empty(stack.shape, float_type(stack.dtype))
        foreground = np.empty_like(background)
        mask = np.empty(stack.shape[:3], bool)
        for index, layers in enumerate(separation):
            _, background[index], foreground[index], mask[index] = layers
    return Layers(stack, background, foreground, mask, separation.rank, separation.noise)


def _as_stack(frames: ArrayLike) -> Array:
    if isinstance(frames, str | PathLike):
        raise InputError("separate takes an array of frames; for a file, run `robustpca video`")
    if isinstance(frames, np.ma.MaskedArray) and frames.dtype.kind in "buif":
        frames = np.ma.filled(frames.astype(float_type(frames.dtype)), np.nan)
    try:
        stack = np.asarray(frames)
    except ValueError:
        raise InputError("frames must be of one size, but their shapes differ") from None
    if stack.ndim < 3 or stack.shape[3:] not in [(), (3,)]:
        raise InputError(f"frames must have shape (T, H, W) or (T, H, W, 3), not {stack.shape}")
    if stack.ndim == 3 and stack.shape[2] == 3:
        raise InputError(
            f"an array of shape {stack.shape} is a single colour picture, but a recording needs "
            "at least 2 frames, as (T, H, W) or (T, H, W, 3)"
        )
    return stack
