"""The first pass: check every frame, and keep a bounded sample spread over the whole recording."""

from collections.abc import Iterable

import numpy as np
from numpy.random import Generator

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Flags, Progress
from robustpca.video import settings
from robustpca.video.settings import MAX_PIXELS


def float_type(dtype: np.dtype) -> np.dtype:
    """float32 where that holds every value of `dtype`, else float64."""
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


def take_sample(
    frames: Iterable[Array], rng: Generator, progress: Progress
) -> tuple[list[Array], int]:
    """Some frames in order, each as (height, width, channels), and the number of all.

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
            room = _room(frame)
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
    return _without_blackouts(kept), count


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


def measure_levels(frames: list[Array], region: Flags | None) -> tuple[float, float]:
    """The size of a bright value, and the gap between grey levels as a share of it, or 0."""
    inside = np.flatnonzero(np.ones(frames[0].shape[:2], bool) if region is None else region)
    chosen = np.random.default_rng(0).choice(inside, min(len(inside), 1500), replace=False)
    glance = np.array([frame.reshape(-1, frame.shape[2])[chosen] for frame in frames], float)
    values = glance[~np.isnan(glance)]
    unit = float(np.quantile(np.abs(values[values != 0]), 0.9)) if values.any() else 1.0
    levels = np.unique(values)
    # The few levels of a drawing are no rounding. Unlike with counts, some of it never changes.
    drawn = len(levels) < 32 and np.mean((glance != glance[0]).any(axis=0)) < 0.8
    step = 0.0 if drawn or len(levels) < 2 else float(np.diff(levels).min()) / unit
    return unit, step if step > 1e-4 else 0.0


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
