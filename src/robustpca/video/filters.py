"""Filters on one picture, by OpenCV."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import cv2
import numpy as np

from robustpca.base.threads import limit_threads
from robustpca.base.types import Array, Flags, Floats

_callers: list[int] = []  # for each, OpenCV's number of threads before the first
_counting = threading.Lock()


@contextmanager
def own_threads() -> Iterator[None]:
    """Keep OpenCV and BLAS on their caller's thread, so that `n_jobs` bounds every thread."""
    with _counting:
        _callers.append(_callers[0] if _callers else cv2.getNumThreads())
        cv2.setNumThreads(1)
    try:
        with limit_threads():
            yield
    finally:
        with _counting:
            before = _callers.pop()
            if not _callers:
                cv2.setNumThreads(before)


def grey(pictures: Floats) -> Floats:
    """The mean of the channels, which lie along the last axis."""
    if pictures.shape[-1] == 1:
        return pictures[..., 0]
    return (pictures[..., 0] + pictures[..., 1] + pictures[..., 2]) / 3


def blur(picture: Array, width: float = 1.0) -> Array:
    """A Gaussian blur with this standard deviation, in pixels."""
    # GaussianBlur takes up to three times as long.
    return cv2.sepFilter2D(picture, -1, _taps(width), _taps(width)).reshape(picture.shape)


@cache
def _taps(width: float) -> Array:
    return cv2.getGaussianKernel(2 * int(2 * width + 0.5) + 1, width)


def dilate(picture: Array, radius: int) -> Array:
    """The largest value, or flag, in a square around each pixel."""
    values = picture.view(np.uint8) if picture.dtype == bool else picture
    return cv2.dilate(values, np.ones((2 * radius + 1,) * 2, np.uint8)).view(picture.dtype)


def erode(mask: Flags, radius: int) -> Flags:
    return ~dilate(~mask, radius)


def local_range(picture: Floats) -> Floats:
    """How much detail there is around each pixel."""
    smooth = blur(np.nan_to_num(picture), 0.7)
    return dilate(smooth, 1) + dilate(-smooth, 1)


def label(mask: Flags) -> tuple[int, Array]:
    """The number of labels, with 0 for what lies outside the mask, and each pixel's label."""
    return cv2.connectedComponents(mask.view(np.uint8), connectivity=8)


def holding(mask: Flags, seeds: Flags) -> Flags:
    """The regions of a mask that hold a seed. All seeds lie in it."""
    # Filling from the seeds is several times quicker than labelling every region.
    filled = mask.view(np.uint8).copy()
    outlines, _ = cv2.findContours(seeds.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for x, y in (outline[0, 0].tolist() for outline in outlines):
        if filled[y, x] == 1:
            cv2.floodFill(filled, None, (x, y), (2,), flags=8)
    return filled == 2


def close(mask: Flags, gap: int, hole: float) -> Flags:
    """Bridge gaps up to the radius `gap`, and fill holes of up to `hole` pixels."""
    closed = cv2.morphologyEx(
        mask.view(np.uint8), cv2.MORPH_CLOSE, np.ones((2 * gap + 1,) * 2, np.uint8)
    )
    outlines, family = cv2.findContours(closed, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for index in np.flatnonzero(family[0, :, 3] >= 0).tolist() if outlines else ():
        if cv2.contourArea(outlines[index]) <= hole:
            cv2.fillPoly(closed, [outlines[index]], (1,))
    return closed.view(bool)


def shrink_factor(shape: tuple[int, ...], pixels: int) -> int:
    """The least factor that brings a picture down to so many pixels."""
    return int(np.ceil((shape[0] * shape[1] / pixels) ** 0.5))


def shrink(picture: Array, factor: int) -> Floats:
    """The means of square blocks of a (height, width, channels) picture, skipping NaN."""
    if factor == 1:
        return picture
    height, width, channels = picture.shape
    if height % factor or width % factor:
        margins = 0, -height % factor, 0, -width % factor
        picture = cv2.copyMakeBorder(picture, *margins, cv2.BORDER_REPLICATE)
    size = picture.shape[1] // factor, picture.shape[0] // factor

    def means(values: Floats) -> Array:
        return cv2.resize(values, size, interpolation=cv2.INTER_AREA).reshape(*size[::-1], channels)

    if not np.isnan(small := means(picture)).any():
        return small
    known = means((picture == picture).astype(picture.dtype))
    return means(np.nan_to_num(picture)) / np.where(known > 0, known, np.nan)


def window(picture: Array, corner: Floats, shape: tuple[int, ...]) -> Floats:
    """The part of a picture from `corner` on, which may lie between pixels. NaN is beyond it."""
    sides, wanted = np.array(picture.shape[:2]), np.array(shape[:2])
    if not np.any(corner) and (sides == wanted).all():
        return picture
    # The rows and columns that the picture reaches, and one more before and two after them.
    first = np.ceil(-corner - 0.5).astype(int).clip(0, wanted)
    last = np.ceil(sides - corner - 0.5).astype(int).clip(first, wanted)
    whole = np.floor(corner).astype(int)
    part = picture
    for axis in (0, 1):
        part = part.take(
            whole[axis] + np.arange(first[axis] - 1, last[axis] + 2), axis, mode="clip"
        )
    if (corner != whole).any():
        down, across = (_cubic(fraction) for fraction in corner - whole)
        part = cv2.sepFilter2D(part, -1, across, down, anchor=(1, 1)).reshape(part.shape)
    seen = np.full((*wanted, *picture.shape[2:]), np.nan, picture.dtype)
    seen[first[0] : last[0], first[1] : last[1]] = part[1:-2, 1:-2]
    return seen


def smoothing(corners: Floats) -> float:
    """The share of white noise's deviation that windows at these corners keep."""
    kept = [[np.sum(_cubic(fraction) ** 2) for fraction in corner % 1] for corner in corners]
    return float(np.prod(kept, axis=1).mean() ** 0.5)


def _cubic(t: float) -> Floats:
    """The weights of cubic convolution (Keys 1981). OpenCV's own misplace by up to 0.05 pixels."""
    powers = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2
    return t ** np.arange(4) @ powers
