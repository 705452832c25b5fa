"""The first pass: check every frame, and keep a bounded sample spread over the whole recording."""

from collections.abc import Iterable

import numpy as np
from numpy.random import Generator

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Floats, Progress
from robustpca.video import settings
from robustpca.video.settings import MAX_PIXELS


def float_type(dtype: np.dtype) -> np.dtype:
    """float32 where that holds every value of `dtype`, else float64."""
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


def take_sample(
    frames: Iterable[Array], rng: Generator, progress: Progress
) -> tuple[list[Array], Array, int]:
    """Some frames in order, each as (height, width, channels); the first; and the number of all.

    One frame of every stretch is kept, and the stretches double whenever the sample is full. The
    frame is drawn at random: a fixed stride would miss a flicker that keeps time with it.
    """
    kept: list[Array] = []
    count, stretch, room = 0, 1, 0
    reused = not isinstance(frames, np.ndarray)  # A reader may decode every frame into one buffer.
    for frame in map(np.asarray, frames):
        if not kept:
            check_layout(frame.shape, frame.dtype)
            shape, dtype = frame.shape, frame.dtype.newbyteorder("=")
            room, first = _room(frame), frame.astype(dtype)
        check_frame(frame, count, shape, dtype)
        if count == 2 * room * stretch:
            kept = [kept[2 * slot + rng.integers(2)] for slot in range(room)]
            stretch *= 2
        slot, earlier = divmod(count, stretch)
        if rng.integers(earlier + 1) == 0:
            kept[slot:] = [frame.astype(dtype, order="C", copy=reused).reshape(*shape[:2], -1)]
        count += 1
        progress("Reading", count, None)
    if count < 2:
        raise InputError(f"a recording needs at least 2 frames, but this one has {count}")
    return _without_blackouts(kept), first, count


class Reservoir:
    """Past frames of a feed, evenly spread over its last few thousand, with their shifts."""

    def __init__(self) -> None:
        self._kept: list[tuple[Array, Floats, int]] = []
        self._stride, self._wait, self._rng = 1, 0, np.random.default_rng(0)

    def __len__(self) -> int:
        return len(self._kept)

    def offer(self, frame: Array, shift: Floats, look: int) -> None:
        if self._wait:
            self._wait -= 1
            return
        if len(self._kept) == _room(frame):
            doubles = 2 * self._stride * len(self._kept) <= settings.RESERVOIR_SPAN
            self._kept = self._kept[::2] if doubles else self._kept[1:]
            self._stride *= 1 + doubles
        self._kept.append((frame.copy(), shift, look))
        # At random: a fixed stride would miss a flicker that keeps time with it.
        self._wait = int(self._rng.integers(self._stride // 2, self._stride + self._stride // 2))

    def of_look(self, look: int) -> tuple[list[Array], list[Floats]]:
        kept = [one for one in self._kept if one[2] == look]
        return [one[0] for one in kept], [one[1] for one in kept]


def thinned(sample: list[Array]) -> list[Array]:
    """The frames that are worth their time in the fit."""
    chosen = np.linspace(0, len(sample) - 1, _room(sample[0])).round().astype(int)
    return [sample[index] for index in np.unique(chosen)]


def _room(frame: Array) -> int:
    return int(np.clip(settings.SAMPLE_BYTES // frame.nbytes, 24, settings.SAMPLE_FRAMES))


def _without_blackouts(frames: list[Array]) -> list[Array]:
    """Without frames of one value or none, unless that value is the ground of the others too."""
    glances = [frame[:: len(frame) // 50 + 1, :: frame.shape[1] // 50 + 1] for frame in frames]
    flat = np.array([not ((one != one[0, 0]) & (one == one)).any() for one in glances])
    ground = glances[flat.argmax()][0, 0]
    if np.sum(~flat) < 2 or (flat.any() and np.mean(glances[flat.argmin()] == ground) > 0.5):
        return frames
    return [frames[index] for index in np.flatnonzero(~flat)]


def check_layout(shape: tuple[int, ...], dtype: np.dtype) -> None:
    """Refuse a frame that is not a grey or colour picture of real numbers within the limit."""
    if dtype.kind not in "buif":
        raise InputError(f"frames must hold real numbers, not {dtype}")
    if len(shape) < 2 or shape[2:] not in [(), (3,)] or 0 in shape:
        raise InputError(
            f"a frame must have shape (height, width) or (height, width, 3), not {shape}"
        )
    if shape[0] * shape[1] > MAX_PIXELS:
        raise InputError(
            f"frames of {shape[1]}×{shape[0]} pixels are past the limit of {MAX_PIXELS:,} pixels; "
            "shrink or crop them"
        )


def check_frame(frame: Array, index: int, shape: tuple[int, ...], dtype: np.dtype) -> None:
    """Refuse a frame that is unlike the first, or holds an infinity."""
    if frame.shape != shape:
        raise InputError(
            f"frames must be of one size, but frame {index} has shape {frame.shape} "
            f"and frame 0 has {shape}"
        )
    if not np.can_cast(frame.dtype, dtype):
        raise InputError(
            f"frames must be of one type, but frame {index} is {frame.dtype} and frame 0 is {dtype}"
        )
    if frame.dtype.kind == "f" and np.isinf(frame).any():
        raise InputError(f"frame {index} holds an infinite value; mark such pixels with NaN")
