"""Separate a recording that is read in passes and never held whole."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Flags, Floats, Progress, no_progress

# The largest frame, in pixels: 4096 × 4096, which also holds 4K video.
MAX_PIXELS = 4096 * 4096


class FrameLayers(NamedTuple):
    """One frame and its parts. `background + foreground` is the frame."""

    frame: Array
    background: Floats
    foreground: Floats
    mask: Flags


@dataclass(frozen=True)
class Separation:
    """A fitted recording. Iterating over it reads the frames once more and yields their layers."""

    frames: Iterable[Array]
    count: int
    rank: int
    noise: float
    _background: Floats
    _cut: float
    _progress: Progress

    def __iter__(self) -> Iterator[FrameLayers]:
        for done, frame in enumerate(self.frames, 1):
            foreground = frame - self._background
            size = np.abs(foreground).reshape(*frame.shape[:2], -1).max(axis=2)
            mask = ndimage.median_filter(size > self._cut, 3)
            yield FrameLayers(frame, self._background, foreground, mask)
            self._progress("Separating", done, self.count)


def separate_in_passes(
    frames: Iterable[Array],
    *,
    sensitivity: float = 1.0,
    rank: int | None = None,
    random_state: int = 0,
    progress: Progress = no_progress,
) -> Separation:
    """Fit the background of `frames`, which can be iterated over more than once."""
    sample: list[Array] = []
    step, count = 1, 0
    for frame in frames:
        if frame.ndim < 2 or frame.shape[2:] not in [(), (3,)]:
            raise InputError(f"a frame must be (H, W) or (H, W, 3), not {frame.shape}")
        if sample and frame.shape != sample[0].shape:
            raise InputError(f"frame {count} is {frame.shape}, but the first is {sample[0].shape}")
        if np.isinf(frame).any():
            raise InputError(f"frame {count} holds an infinite value")
        if count % step == 0:
            sample.append(np.array(frame))
            if len(sample) == 32:
                sample, step = sample[::2], 2 * step
        count += 1
        progress("Reading", count, None)
    if count < 2:
        raise InputError(f"a recording needs at least 2 frames, but this has {count}")
    stack = np.array(sample, dtype=np.result_type(sample[0].dtype, np.float32))
    background = np.median(stack, axis=0)
    noise = 1.48 * float(np.nanmedian(np.abs(stack - background)))
    return Separation(frames, count, 1, noise, background, 8 * noise / sensitivity, progress)
