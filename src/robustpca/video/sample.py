"""The first pass: check every frame, and keep a bounded sample spread over the whole recording."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Flags, Floats, Progress

# The largest frame, in pixels: 4096 × 4096, which also holds 4K video.
MAX_PIXELS = 4096 * 4096
# The sample's memory: 48 frames of 1080p colour.
SAMPLE_BYTES = 300_000_000
# Room in the sample. A long recording fills at least half, and a median needs about 8 frames.
FEWEST_FRAMES, MOST_FRAMES = 16, 128
# Values that `unit` and `step` look at: enough to meet every common level of 8-bit video.
GLANCED_VALUES = 100_000
# With fewer grey levels, the gap between them may be that between an object and its ground.
FEWEST_LEVELS = 32
# Grain changes more than this share of the pixels between frames; a few moving dots don't.
GRAINY_SHARE = 0.02
# Footage with noise gains little from more than 48 frames, and fitting them costs as much as
# separating 8 times as many. So it keeps more only if it is long enough to pay for them.
ENOUGH_FRAMES, FRAMES_A_SAMPLE = 48, 8
# Values are capped at this many units, which keeps the square of a corrupt one finite.
LARGEST_VALUE = 1e9
# Finer than this, about 13 bits, the levels are far below any camera's noise.
FINEST_STEP = 1e-4


@dataclass(frozen=True)
class Sample:
    """Frames in order of time, as stored: (frames, height, width, channels)."""

    frames: Array
    count: int  # frames in the whole recording

    @property
    def dtype(self) -> np.dtype:
        return float_type(self.frames.dtype)

    @cached_property
    def unit(self) -> float:
        """The size of a bright value. Dividing by it frees the fit from the brightness scale."""
        sizes = np.abs(self._glance)
        return float(np.quantile(sizes[sizes > 0], 0.9)) if sizes.any() else 1.0

    @cached_property
    def step(self) -> float:
        """The gap between neighbouring grey levels, in units; 0 for a drawing with few levels."""
        levels = np.unique(self._glance)
        if len(levels) < FEWEST_LEVELS and not self._is_grainy():
            return 0.0
        step = float(np.diff(levels).min()) / self.unit if len(levels) > 1 else 0.0
        return step if step > FINEST_STEP else 0.0

    def _is_grainy(self) -> bool:
        """Whether pixels change often and each on its own, as counts do and drawn shapes don't."""
        before, after = self.frames[len(self.frames) // 2 - 1 :][:2, ..., 0].astype(float)
        change = np.nan_to_num(after - before).ravel()
        changed = change[1:] != 0
        if changed.sum() <= GRAINY_SHARE * len(change):
            return False
        return bool((change[1:] == change[:-1])[changed].mean() < 0.5)

    def thinned(self) -> "Sample":
        """The frames worth fitting, moved up in place: this sample is used up."""
        chosen = np.flatnonzero(~self._blackouts())
        # How full the sample is depends on the length. One cap for all makes the memory the same.
        cap = min(MOST_FRAMES // 2, _room(self.frames[0]) * 3 // 4)
        enough = min(max(self.count // FRAMES_A_SAMPLE, ENOUGH_FRAMES), cap)
        # Only unquantised frames can be exact, and there every one helps.
        if (self.step or self.count > FRAMES_A_SAMPLE * MOST_FRAMES // 2) and len(chosen) > enough:
            chosen = chosen[np.linspace(0, len(chosen) - 1, enough).round().astype(int)]
        for slot, index in enumerate(chosen):
            self.frames[slot] = self.frames[index]
        return Sample(self.frames[: len(chosen)], self.count)

    def _blackouts(self) -> Flags:
        """The frames of one flat value, unless that value is the ground of the others too."""
        flat = np.array([not (frame != frame[0, 0]).any() for frame in self.frames])
        if not flat.any() or np.count_nonzero(~flat) < 2:
            return np.zeros_like(flat)
        ground = self.frames[flat.argmax(), 0, 0]
        return flat & (np.mean(self.frames[flat.argmin()] == ground) < 0.5)

    def read(self, where: Any) -> Floats:
        """`frames[where]` as floats, in units."""
        with np.errstate(over="ignore"):
            values = np.divide(self.frames[where], self.unit, dtype=self.dtype)
        return values.clip(-LARGEST_VALUE, LARGEST_VALUE, out=values)

    @cached_property
    def _glance(self) -> Floats:
        values = self.frames.reshape(-1)
        if len(values) > GLANCED_VALUES:
            values = values[np.random.default_rng(0).integers(len(values), size=GLANCED_VALUES)]
        return values[np.isfinite(values)].astype(float)


def float_type(dtype: np.dtype) -> np.dtype:
    """float32 where that holds every value of `dtype`, else float64."""
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


def take_sample(frames: Iterable[Array], rng: Generator, progress: Progress) -> Sample:
    """Keep one frame of every stretch, and double the stretches whenever the sample is full.

    The frame is drawn at random: a fixed stride would miss a flicker that keeps time with it.
    """
    kept = first = np.empty(0)
    count, stretch = 0, 1
    for frame in map(np.asarray, frames):
        if count == 0:
            check_layout(frame.shape, frame.dtype)
            first = frame
            kept = np.empty((_room(frame), *frame.shape), frame.dtype.newbyteorder("="))
        _check_frame(frame, count, first)
        if count == len(kept) * stretch:
            for slot in range(len(kept) // 2):
                kept[slot] = kept[2 * slot + rng.integers(2)]
            stretch *= 2
        slot, earlier = divmod(count, stretch)
        if rng.integers(earlier + 1) == 0:
            kept[slot] = frame
        count += 1
        progress("Reading", count, None)
    if count < 2:
        raise InputError(f"a recording needs at least 2 frames, but this one has {count}")
    kept = kept[: -(-count // stretch)]
    if kept.dtype.kind == "f" and all(np.isnan(frame).all() for frame in kept):
        raise InputError("the frames hold no picture: every value is missing (NaN)")
    return Sample(kept.reshape(*kept.shape[:3], -1), count)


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


def _room(frame: Array) -> int:
    """How many such frames the sample holds: an even number."""
    return int(np.clip(SAMPLE_BYTES // frame.nbytes, FEWEST_FRAMES, MOST_FRAMES)) // 2 * 2


def _check_frame(frame: Array, index: int, first: Array) -> None:
    if frame.shape != first.shape:
        raise InputError(
            f"frames must be of one size, but frame {index} has shape {frame.shape} "
            f"and frame 0 has {first.shape}"
        )
    if not np.can_cast(frame.dtype, first.dtype):
        raise InputError(
            f"frames must be of one type, but frame {index} is {frame.dtype} "
            f"and frame 0 is {first.dtype}"
        )
    if frame.dtype.kind == "f" and np.isinf(frame).any():
        raise InputError(f"frame {index} holds an infinite value; mark such pixels with NaN")
