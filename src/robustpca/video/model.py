"""What is kept of a recording once it is fitted: arrays and numbers, whatever its length."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from robustpca.base.types import Array, Flags, Floats, Indices
from robustpca.stats.robust import median
from robustpca.video import settings
from robustpca.video.align import detail
from robustpca.video.filters import erode, shrink, shrink_factor, window
from robustpca.video.mask import Tolerances
from robustpca.video.sample import float_type


@dataclass(frozen=True, eq=False)
class Look:
    """One state of the scene, such as day or night. A pan makes its pictures wider than a frame."""

    pictures: Floats  # (rank, height, width, channels): the still picture, then the components
    noise: Floats  # (2 or 3, height, width): of the brightness, its local mean, and the colour
    probes: Indices  # (2, probes): the pixels that a frame's scores are fitted to
    origin: Floats  # where a frame with no shift has its top left corner in the pictures
    tolerances: Tolerances
    _details: dict[int, Floats] = field(default_factory=dict, init=False)

    def detail_at(self, factor: int) -> Floats:
        """What frames that are so many times smaller are aligned by."""
        if factor not in self._details:
            self._details[factor] = detail(shrink(self.pictures[0], factor))
        return self._details[factor]

    @cached_property
    def fresh_noise(self) -> Floats:
        """The usual noise, (planes, 1), against a picture that is taken from a single frame."""
        return 2**0.5 * median(self.noise[:, *self.probes], 1)[:, None]


@dataclass(frozen=True, eq=False)
class SceneModel:
    """A fitted scene. Its looks are in multiples of `unit`, and NaN where they were never seen."""

    looks: tuple[Look, ...]  # the commonest first
    picture: Floats  # the first look as a frame, in the frames' units
    dtype: np.dtype  # of the frames
    unit: float
    floor: float  # the least noise: that of rounding
    lit: bool  # whether the gain may vary across the picture
    moving: bool  # whether every frame is aligned, or only one that fits badly
    first_shift: Floats
    explained: float  # a frame of which less agrees with the background may show a new scene
    region: Flags | None
    cause: str  # why the model is unreliable, or ""

    @property
    def shape(self) -> tuple[int, ...]:
        """A frame's height, width and channels."""
        return np.atleast_3d(self.picture).shape

    @property
    def rank(self) -> int:
        return len(self.looks[0].pictures)

    @property
    def verdict(self) -> str:
        return "unreliable" if self.cause else "clear"

    @property
    def noise_map(self) -> Floats:
        look = self.looks[0]
        noise = np.where(np.isnan(look.pictures[0, ..., 0]), np.nan, look.noise[0])
        return window(noise, look.origin, self.shape).astype(self.picture.dtype) * self.unit

    @cached_property
    def noise(self) -> float:
        return float(median(self.noise_map))


def value_range(dtype: np.dtype) -> tuple[float, float]:
    if dtype.kind in "ui":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (0, 1) if dtype.kind == "b" else (-np.inf, np.inf)


def coarse_factor(shape: tuple[int, ...]) -> int:
    return shrink_factor(shape, settings.COARSE_PIXELS // min(shape[2], 2))


def in_units(stored: Array, unit: float, ignored: Flags | None = None) -> Floats:
    """Values as floats in multiples of `unit`, capped so that a corrupt one can be squared."""
    dtype = float_type(stored.dtype)
    with np.errstate(over="ignore"):
        values = np.multiply(stored, dtype.type(1 / unit), dtype=dtype)
    if stored.dtype.kind == "f":
        values.clip(-1e9, 1e9, out=values)
    if ignored is not None:
        values[ignored] = np.nan
    return values


def ignored_pixels(frame: Array, region: Flags | None) -> Flags | None:
    """What lies outside the region, or in the blank border that registration leaves."""
    outside = None if region is None else ~region
    if frame[[0, 0, -1, -1], [0, -1, 0, -1]].any(axis=-1).all():
        return outside
    # The frame itself is convex, and has hardly any zeros.
    black = (frame[..., 0] == 0) & (frame[..., -1] == 0)
    filled = (~black & (frame[..., 0] == frame[..., 0])).view(np.uint8)
    if np.count_nonzero(filled) < filled.size / 2:
        return outside
    outlines, _ = cv2.findContours(filled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.fillConvexPoly(np.zeros_like(filled), cv2.convexHull(np.concatenate(outlines)), (1,))
    if np.count_nonzero(black & hull.view(bool)) > 0.01 * np.count_nonzero(hull):
        return outside
    blank = ~erode(hull.view(bool), 1)
    return blank if outside is None else blank | outside
