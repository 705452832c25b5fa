"""Separate a recording that is read in two passes and never held whole."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.threads import limit_threads, parallel_map, spans
from robustpca.base.types import Array, Flags, Floats, Progress, no_progress
from robustpca.video.drift import LONG_RECORDING, LONGEST_BLOCK, Drift
from robustpca.video.model import Model, fit_model
from robustpca.video.noise import BATCH_PIXELS, BLOCK_VALUES
from robustpca.video.sample import MAX_PIXELS, take_sample

__all__ = ["MAX_PIXELS", "FrameLayers", "Separation", "separate_in_passes"]

# The most frames that are separated side by side.
BLOCK_FRAMES = 64


class FrameLayers(NamedTuple):
    """One frame and its parts. `background + foreground` is the frame."""

    frame: Array
    background: Floats
    foreground: Floats
    mask: Flags


@dataclass(frozen=True, eq=False, repr=False)
class Separation:
    """A fitted recording. Iterating over it reads the frames once more and yields their layers."""

    frames: Iterable[Array]
    count: int
    shape: tuple[int, ...]  # height, width, channels
    model: Model
    sensitivity: float
    progress: Progress

    @property
    def rank(self) -> int:
        return self.model.background.rank

    @property
    def noise(self) -> float:
        """The standard deviation of a typical pixel's brightness, in the frames' units."""
        return self.model.noise

    def __iter__(self) -> Iterator[FrameLayers]:
        dtype = self.model.background.basis.dtype
        drift = Drift(self.shape, dtype) if self.count > LONG_RECORDING else None
        length = int(
            np.clip(
                BLOCK_VALUES // np.prod(self.shape), 1, LONGEST_BLOCK if drift else BLOCK_FRAMES
            )
        )
        frames, done = iter(self.frames), 0
        # Copied at once, as a reader may decode every frame into the same buffer.
        while block := [np.array(frame) for frame in islice(frames, length)]:
            if drift and not done:
                self._separate_block(block, drift)
                drift.begin()
            for layers in self._separate_block(block, drift):
                yield layers
                done += 1
                self.progress("Separating", done, self.count)
        if done != self.count:
            raise InputError(
                f"the recording had {self.count} frames when first read, and now has {done}; "
                "it must stay the same, and be readable twice (a generator is not)"
            )

    def _separate_block(self, block: list[Array], drift: Drift | None) -> list[FrameLayers]:
        batches = spans(len(block), BATCH_PIXELS // (self.shape[0] * self.shape[1]))
        with limit_threads():
            results = parallel_map(partial(self._separate_batch, block, drift), batches)
        if drift:
            drift.advance([lesson for _, lesson in results if lesson is not None], len(block))
        return [layers for batch, _ in results for layers in batch]

    def _separate_batch(
        self, block: list[Array], drift: Drift | None, batch: slice
    ) -> tuple[list[FrameLayers], Floats | None]:
        given = np.stack(block[batch])
        frames = given.reshape(-1, *self.shape)
        background = self.model.background.behind(frames, drift.offset if drift else None)
        if drift:
            drift.apply(background, batch.start)
        foreground = frames - background
        masks = self.model.mask(background, foreground, self.sensitivity)
        parts = given, background.reshape(given.shape), foreground.reshape(given.shape), masks
        if drift and self.sensitivity != 1:  # the background must not depend on the sensitivity
            masks = self.model.mask(background, foreground, 1.0)
        return list(map(FrameLayers, *parts)), drift.lesson(foreground, masks) if drift else None


def separate_in_passes(
    frames: Iterable[Array],
    *,
    sensitivity: float = 1.0,
    rank: int | None = None,
    random_state: int = 0,
    progress: Progress = no_progress,
) -> Separation:
    """Fit the background of `frames` in one pass. They must bear being iterated over again."""
    if not isinstance(sensitivity, Real) or not 0 < sensitivity < np.inf:
        raise InputError(f"sensitivity must be a positive number, not {sensitivity!r}")
    if rank is not None and (not isinstance(rank, Integral) or rank < 1):
        raise InputError(f"rank must be a whole number of at least 1, not {rank!r}")
    if not isinstance(random_state, Integral) or random_state < 0:
        raise InputError(f"random_state must be a whole number of at least 0, not {random_state!r}")
    rng = np.random.default_rng(random_state)
    with limit_threads():
        sample = take_sample(frames, rng, progress).thinned()
        model = fit_model(sample, rank, rng, progress)
    shape = sample.frames.shape[1:]
    return Separation(frames, sample.count, shape, model, float(sensitivity), progress)
