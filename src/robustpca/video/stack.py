"""The sampled frames on one canvas, at full size."""

from dataclasses import dataclass, replace

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.threads import parallel_map
from robustpca.base.types import Array, Flags, Floats, Indices
from robustpca.video import settings
from robustpca.video.align import track_shifts
from robustpca.video.filters import shrink, smoothing, window
from robustpca.video.model import (
    coarse_factor,
    ignored_pixels,
    in_units,
)
from robustpca.video.pictures import Background, fit_pictures


@dataclass(frozen=True)
class Stack:
    """The sample on a common canvas. Only a few rows at a time are ever floats."""

    stored: list[Array]
    ignored: list[Flags | None]
    unit: float
    factor: int  # by which the coarse fit is smaller
    shifts: Floats
    origin: Floats
    shape: tuple[int, ...]  # of the canvas

    def read(self, index: int, rows: slice) -> Floats:
        if self.stored[index].shape == self.shape and not self.shifts.any():
            ignored = self.ignored[index]
            return in_units(
                self.stored[index][rows], self.unit, None if ignored is None else ignored[rows]
            )
        corner = self.shifts[index] - self.origin + [rows.start, 0]
        height, margin = rows.stop - rows.start, 3 * bool(self.shifts.any())
        top = int(np.clip(corner[0] - margin, 0, len(self.stored[index]) - 1))
        part, ignored = (
            np.s_[top : max(int(corner[0]) + height + margin, top + 1)],
            self.ignored[index],
        )
        values = in_units(
            self.stored[index][part], self.unit, None if ignored is None else ignored[part]
        )
        return window(values, corner - [top, 0], (height, self.shape[1]))


def align_sample(sample: list[Array], unit: float, region: Flags | None) -> tuple[Stack, Floats]:
    """The frames that fit on one canvas around the region, and their small copies on it."""
    ignored, shape = [ignored_pixels(frame, region) for frame in sample], sample[0].shape
    corner = np.zeros(2)
    if region is not None:
        inside = np.argwhere(region)
        corner, shape = inside.min(axis=0).astype(float), (*np.ptp(inside, axis=0) + 1, shape[2])
    factor = coarse_factor(shape)
    stack = Stack(sample, ignored, unit, factor, np.zeros((len(sample), 2)), -corner, shape)
    small = np.array(
        parallel_map(
            lambda index: shrink(stack.read(index, slice(0, shape[0])), factor), range(len(sample))
        )
    )
    if np.isnan(small).all():
        raise InputError("the frames hold no picture: every value is missing (NaN)")
    shifts = track_shifts(small)
    if not shifts.any():
        return stack, small
    most = min(settings.PANORAMA * small[0, ..., 0].size, 1.2 * settings.MAX_PIXELS / factor**2)
    nearest = np.argsort(np.abs(shifts).sum(axis=1))
    before, after = (np.ceil(np.maximum.accumulate(way * shifts[nearest]) - 0.5) for way in (1, -1))
    last = max(np.sum(np.prod(small.shape[1:3] + before + after, axis=1) <= most) - 1, 1)
    kept, grown = np.sort(nearest[: last + 1]), (before[last] + after[last]).astype(int)
    small = np.array(
        [window(small[i], shifts[i] - before[last], small.shape[1:3] + grown) for i in kept]
    )
    return replace(
        stack,
        stored=[sample[index] for index in kept],
        ignored=[ignored[index] for index in kept],
        shifts=factor * shifts[kept],
        origin=factor * before[last] - corner,
        shape=(*(shape[:2] + factor * grown), shape[2]),
    ), small


def fit_stack(
    stack: Stack, group: Indices, hidden: Flags, scores: Floats, floor: float
) -> Background:
    def read(rows: slice) -> tuple[Floats, Flags]:
        frames = [stack.read(index, rows).transpose(2, 0, 1) for index in group]
        planes = np.empty((stack.shape[2], len(group), *frames[0].shape[1:]), frames[0].dtype)
        covered = hidden[:, np.arange(rows.start, rows.stop) // stack.factor].repeat(
            stack.factor, 2
        )
        return np.stack(frames, axis=1, out=planes), covered[..., : stack.shape[1]]

    found = fit_pictures(read, stack.shape, scores, floor)
    found.noise[::2] /= smoothing(stack.shifts[group])  # The frames to come are not resampled.
    return found
