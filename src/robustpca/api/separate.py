"""Split a recording into its background and what moves."""

from dataclasses import dataclass
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from robustpca.base.errors import InputError
from robustpca.base.threads import limit_threads
from robustpca.base.types import Array, Flags, Floats
from robustpca.video.filters import own_threads
from robustpca.video.passes import fit_recording, warn_if_unreliable
from robustpca.video.sample import float_type


@dataclass(frozen=True, repr=False, eq=False)
class Layers:
    """A recording and its parts. `background + foreground` is `frames`.

    Attributes
    ----------
    frames
        The input, neither copied nor changed.
    background, foreground
        The scene without its objects, and the rest: signed, and with the noise.
    mask
        True on objects; (T, H, W).
    rank
        The number of pictures that the background mixes.
    noise, noise_map
        The standard deviation of the brightness: of a typical pixel, and of each; (H, W).
    picture
        The empty scene in its commonest light and place, shaped like a frame.
    shifts
        How far the scene lies from its place in `picture`, in pixels; (T, 2), rows first.
    verdict, cause
        "clear" and None, or "unreliable" and why.
    """

    frames: Array
    background: Floats
    foreground: Floats
    mask: Flags
    rank: int
    noise: float
    picture: Floats
    noise_map: Floats
    shifts: Floats
    verdict: str
    cause: str | None

    def __repr__(self) -> str:
        count, height, width = self.mask.shape
        return (
            f"Layers({count} frames of {width}×{height}, rank={self.rank}, "
            f"noise={self.noise:.3g}, {self.mask.mean():.2%} of pixels in the mask, {self.verdict})"
        )


def separate(
    frames: ArrayLike,
    sensitivity: float = 1.0,
    rank: int | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    region: ArrayLike | None = None,
) -> Layers:
    """Split a recording into background, foreground and a mask of the objects.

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
    region
        True where objects are sought; (H, W). The rest is ignored, and left in the background.

    Returns
    -------
    Layers
        The three layers, the empty scene, its noise and shifts, and a verdict.

    Warns
    -----
    UnreliableWarning
        If the verdict is "unreliable".

    Examples
    --------
    >>> frames = np.random.default_rng(0).normal(100, 1, (30, 20, 20))
    >>> frames[7, 5:10, 5:10] += 50
    >>> layers = separate(frames)
    >>> layers.verdict, int(layers.mask.sum())
    ('clear', 25)
    """
    stack = _as_stack(frames)
    with limit_threads(n_jobs), own_threads():
        fitted = fit_recording(stack, sensitivity, rank, random_state, region)
        background, foreground = (np.empty(stack.shape, fitted.picture.dtype) for _ in range(2))
        mask, separator = np.empty(stack.shape[:3], bool), fitted.separator()
        for index, frame in enumerate(stack):
            mask[index] = separator.separate(frame, (background[index], foreground[index])).mask
            fitted.shifts[index] = separator.shift
    warn_if_unreliable(fitted.model)
    scene = fitted.picture, fitted.noise_map, fitted.shifts, fitted.verdict, fitted.cause
    return Layers(stack, background, foreground, mask, fitted.rank, fitted.noise, *scene)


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
