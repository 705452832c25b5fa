"""Keep a small copy of a recording's layers as they pass, in memory that has a fixed bound."""

from collections.abc import Callable
from dataclasses import dataclass, field
from io import BytesIO
from typing import Self

import numpy as np
from PIL import Image

from robustpca.base.types import Array, Floats
from robustpca.plots import pictures
from robustpca.plots.pictures import Contrast
from robustpca.report.page import data_url
from robustpca.video.passes import FrameLayers

# A picture's longest side: four of them fill the page's width.
SIDE = 360
# The most frames to keep, their bytes in memory, and their bytes in the page.
MOST_FRAMES, MOST_BYTES, PAGE_BYTES = 240, 40_000_000, 8_000_000
# A frame takes over its stretch if its mask is this many times larger. So a brief event is shown,
# and steady motion keeps its even pace.
_BUSIER = 2


@dataclass(frozen=True)
class _Packed:
    """A picture in 8 bits, kept until the contrast is known. Its steps are finest near `zero`."""

    codes: Array
    levels: Floats  # the value of each code

    @classmethod
    def of(cls, picture: Floats, zero: float, reach: float, signed: bool = False) -> Self:
        steps = (np.arange(256) - 127 * signed) / (127 if signed else 255)
        shares = np.clip(np.nan_to_num((picture - zero) / (reach or 1)), -signed, 1)
        roots = np.copysign(np.sqrt(np.abs(shares)), shares)
        codes = np.rint(127 + 127 * roots if signed else 255 * roots).astype(np.uint8)
        return cls(codes, zero + reach * steps * np.abs(steps))

    def shown(self, tone: Callable[[Floats], Array]) -> Array:
        return np.take(tone(self.levels), self.codes, axis=0)


@dataclass(frozen=True)
class Still:
    """One frame's layers, shrunk."""

    index: int
    share: float  # of its pixels in the mask
    frame: _Packed
    background: _Packed
    foreground: _Packed
    mask: Array
    value_range: Floats
    reach: float

    @classmethod
    def of(cls, index: int, share: float, layers: FrameLayers) -> Self:
        frame, background, covered = (
            pictures.shrunk(layer, SIDE) for layer in (layers.frame, layers.background, layers.mask)
        )
        change, mask = pictures.signed(frame - background), covered > 0
        limits, reach = pictures.value_range(frame), pictures.reach(change, mask)
        # With room beyond this frame's own range, which the whole recording's may exceed.
        span = float(limits[2] - limits[0]) or abs(float(limits[0]))
        zero, span = float(limits[0]) - 0.05 * span, 1.5 * span
        packed = [_Packed.of(picture, zero, span) for picture in (frame, background)]
        changes = _Packed.of(change, 0, 4 * reach, signed=True)
        return cls(index, share, packed[0], packed[1], changes, mask, limits, reach)

    def urls(self, contrast: Contrast) -> list[str]:
        tones = contrast.brightness, contrast.brightness, contrast.difference
        layers = zip((self.frame, self.background, self.foreground), tones, strict=True)
        photos = [picture_url(layer.shown(tone), "jpeg", quality=88) for layer, tone in layers]
        return [*photos, picture_url(self.mask, "png")]


@dataclass
class Preview:
    """Call it with each frame's layers in turn. `expected` is their number, or 0 if unknown."""

    expected: int
    count: int = 0
    stills: list[Still] = field(default_factory=list)
    busiest: tuple[int, float, FrameLayers] | None = None  # shrunk only once it is sure
    stride: int = 1
    room: int = MOST_FRAMES

    def __call__(self, layers: FrameLayers, bad: bool = False) -> None:
        share = 0.0 if bad else int(np.count_nonzero(layers.mask)) / layers.mask.size
        if not self.count:
            small = pictures.shrunk(layers.frame, SIDE)
            size = 2 * (small.size + small.shape[0] * small.shape[1])
            self.room = min(MOST_FRAMES, MOST_BYTES // size) // 2 * 2
            self.stride = max(-(-self.expected // self.room), 1)
        if self.count == self.room * self.stride:
            self.stills, self.stride = _halved(self.stills), 2 * self.stride
        if self.count % self.stride == 0:
            self.stills.append(Still.of(self.count, share, layers))
        elif share > _BUSIER * self.stills[-1].share:
            self.stills[-1] = Still.of(self.count, share, layers)
        if share > (self.busiest[1] if self.busiest else 0):
            self.busiest = self.count, share, layers
        self.count += 1

    def encoded(self) -> list[tuple[Still, list[str]]]:
        """The stills that fit in the page, and the busiest, each with its four pictures."""
        stills, busiest = self.stills, [Still.of(*self.busiest)] if self.busiest else []
        contrast = Contrast.of(
            np.array([still.value_range for still in stills]),
            np.array([still.reach for still in stills]),
        )
        urls = {still.index: still.urls(contrast) for still in [*stills, *busiest]}
        while sum(len(url) for still in stills for url in urls[still.index]) > PAGE_BYTES:
            stills = _halved(stills)
        shown = {still.index: still for still in [*stills, *busiest]}
        return [(shown[index], urls[index]) for index in sorted(shown)]


def _halved(stills: list[Still]) -> list[Still]:
    pairs = (stills[at : at + 2] for at in range(0, len(stills), 2))
    return [pair[-1 if pair[-1].share > _BUSIER * pair[0].share else 0] for pair in pairs]


def picture_url(picture: Array, kind: str, **options: int) -> str:
    file = BytesIO()
    Image.fromarray(picture).save(file, kind, **options)
    return data_url(kind, file.getvalue())
