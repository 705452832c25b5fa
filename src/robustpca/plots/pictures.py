"""Turn a recording's layers into small 8-bit pictures. This needs no matplotlib."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from robustpca.base.types import Array, Floats
from robustpca.io.recordings.shrinking import block_means

LAYERS = ("frame", "background", "foreground", "mask")
# The share of pixels at either end, such as hot ones, that may be clipped.
CLIPPED = 0.001
# Enough pixels to set the contrast by.
_SAMPLE = 20_000
# The foreground from darker than the background, through equal, to brighter.
_STOPS = (-1, -0.55, 0, 0.55, 1)
_COLOURS = np.array([(200, 232, 255), (40, 140, 215), (14, 16, 20), (230, 130, 0), (255, 232, 170)])


@dataclass(frozen=True)
class Contrast:
    """One for all frames, so that a change of brightness on show is one in the data."""

    black: float
    white: float
    gamma: float
    reach: float  # the foreground's value at full colour

    @classmethod
    def of(cls, ranges: Floats, reaches: Floats) -> Self:
        """From several frames' `value_range` and `reach`."""
        black, middle, white = np.diag(np.quantile(ranges, [0.1, 0.5, 0.9], axis=0))
        white = white if white > black else black + (abs(black) or 1)
        # A dark field is lifted until its median is a fifth of white, but by a square root at most.
        level = np.clip((middle - black) / (white - black), 0.04, 0.2)
        reach = np.quantile(reaches, 0.9) or np.max(reaches) or 1
        return cls(black, white, float(np.log(0.2) / np.log(level)), float(reach))

    def brightness(self, values: Array) -> Array:
        shares = np.nan_to_num((values - self.black) / (self.white - self.black))
        return np.rint(255 * np.clip(shares, 0, 1) ** self.gamma).astype(np.uint8)

    def difference(self, values: Floats) -> Array:
        """RGB: blue where the frame is darker than the background, orange where it is brighter."""
        shares = np.nan_to_num(values / self.reach)
        channels = [np.interp(shares, _STOPS, channel) for channel in _COLOURS.T]
        return np.stack(channels, axis=-1).astype(np.uint8)


def value_range(picture: Floats) -> Floats:
    """The darkest, the median and the brightest value, but for a few."""
    values = picture.ravel()[:: picture.size // _SAMPLE // 6 * 6 + 1]  # Steps through all colours.
    values = values[np.isfinite(values)]
    return np.quantile(values, [CLIPPED, 0.5, 1 - CLIPPED]) if len(values) else np.zeros(3)


def reach(foreground: Floats, mask: Array) -> float:
    """A value at which objects are clear, and noise stays dim."""
    sizes = np.nan_to_num(np.abs(foreground))
    objects = np.quantile(sizes[mask], 0.9) if mask.any() else 0
    return float(max(objects, 8 * sizes.mean()))


def signed(foreground: Floats) -> Floats:
    """One value a pixel: for colour, the channels' typical size with the sign of their sum."""
    if foreground.ndim == 2:
        return foreground
    third = np.full(3, 1 / 3, foreground.dtype)
    return np.copysign(np.abs(foreground) @ third, foreground @ third)


def shrunk(picture: Array, side: int) -> Floats:
    """Block means, with at most `side` of them along each edge. Missing pixels are left out."""
    factor = -(-max(picture.shape[:2]) // side)
    means = block_means(picture, factor)
    if factor > 1 and np.isnan(means).any():
        known = ~np.isnan(picture)
        with np.errstate(invalid="ignore"):
            return block_means(np.where(known, picture, 0), factor) / block_means(known, factor)
    return means
