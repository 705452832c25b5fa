"""Take a user's frames: as one array, or one by one."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from robustpca.base.containers import in_frame_order
from robustpca.base.errors import InputError
from robustpca.base.types import Array
from robustpca.video.model import SceneModel
from robustpca.video.sample import float_type


def is_file(frames: Any) -> bool:
    """True of a recording from `read_recording`."""
    return hasattr(frames, "pixel_unit")


def as_stack(frames: Any) -> Array:
    """A recording's frames stay in its file."""
    if is_file(frames):
        return frames
    if isinstance(frames, str | os.PathLike):
        raise InputError(
            "separate takes frames; for a file, use `read_recording` or `robustpca video`"
        )
    stack = _unmasked(in_frame_order(frames))
    if stack.ndim < 3 or stack.shape[3:] not in [(), (3,)]:
        raise InputError(f"frames must have shape (T, H, W) or (T, H, W, 3), not {stack.shape}")
    if stack.ndim == 3 and stack.shape[2] == 3:
        raise InputError(
            f"an array of shape {stack.shape} is a single colour picture, but a recording needs "
            "at least 2 frames, as (T, H, W) or (T, H, W, 3)"
        )
    return stack


def _unmasked(values: Any) -> Array:
    if isinstance(values, np.ma.MaskedArray) and values.dtype.kind in "buif":
        return np.ma.filled(values.astype(float_type(values.dtype)), np.nan)
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError("frames must be arrays of one size, but their shapes differ") from None


def each_frame(frames: Any) -> Iterator[Array]:
    if isinstance(frames, str | os.PathLike):
        raise InputError(
            "a model takes frames; for a file, use `read_recording` or `robustpca video`"
        )
    if isinstance(frames := in_frame_order(frames), np.ndarray):
        as_stack(np.ma.getdata(frames))
    if not isinstance(frames, Iterable):
        raise InputError(f"frames must be an array or an iterable, not {type(frames).__name__}")
    return map(_unmasked, frames)


def like_the_fitted(frame: Array, index: int, scene: SceneModel) -> Array:
    if frame.ndim < 2:
        raise InputError(f"frame {index} is no picture, but {frame!s:.40}")
    if frame.shape != scene.picture.shape:
        raise InputError(
            f"frame {index} has shape {frame.shape}, but the model was fitted on frames of "
            f"another size, {scene.picture.shape}; it may be of another camera"
        )
    # Another type mostly comes with another scale, such as 0 to 1 for 0 to 255.
    floats = frame.dtype.kind == scene.dtype.kind == "f"
    if not floats and frame.dtype.name != scene.dtype.name:
        raise InputError(
            f"frame {index} is of type {frame.dtype.name}, but the model was fitted on frames of "
            f"type {scene.dtype.name}"
        )
    return frame.astype(scene.dtype, copy=False)
