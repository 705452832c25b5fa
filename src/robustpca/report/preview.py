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
# The steps of the activity curve.
MOST_STEPS = 600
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
        photos = [_url(layer.shown(tone), "jpeg", quality=88) for layer, tone in layers]
        return [*photos, _url(self.mask, "png")]


@dataclass
class Preview:
    """Call it with each frame's layers in turn. `expected` is their number, or more."""

    expected: int
    count: int = 0
    busy: int = 0  # frames with anything in the mask
    peak: tuple[float, int] = (0.0, 0)  # the largest share of a frame in the mask, and that frame
    stills: list[Still] = field(default_factory=list)
    activity: list[float] = field(default_factory=list)  # the largest share in each step
    stride: int = 1

    def __call__(self, layers: FrameLayers) -> None:
        share = int(np.count_nonzero(layers.mask)) / layers.mask.size
        if not self.count:
            small = pictures.shrunk(layers.frame, SIDE)
            size = 2 * (small.size + small.shape[0] * small.shape[1])
            self.stride = -(-self.expected // min(MOST_FRAMES, MOST_BYTES // size))
        if self.count % self.stride == 0:
            self.stills.append(Still.of(self.count, share, layers))
        elif share > _BUSIER * self.stills[-1].share:
            self.stills[-1] = Still.of(self.count, share, layers)
        if self.count % self.step == 0:
            self.activity.append(share)
        self.activity[-1] = max(self.activity[-1], share)
        self.peak = (share, self.count) if share > self.peak[0] else self.peak
        self.busy += share > 0
        self.count += 1

    @property
    def step(self) -> int:
        return -(-self.expected // MOST_STEPS)

    def encoded(self) -> list[tuple[Still, list[str]]]:
        """The stills that fit in the page, each with its four pictures."""
        contrast = Contrast.of(
            np.array([still.value_range for still in self.stills]),
            np.array([still.reach for still in self.stills]),
        )
        shown = [(still, still.urls(contrast)) for still in self.stills]
        while sum(len(url) for _, urls in shown for url in urls) > PAGE_BYTES:
            pairs = (shown[at : at + 2] for at in range(0, len(shown), 2))
            shown = [
                pair[-1 if pair[-1][0].share > _BUSIER * pair[0][0].share else 0] for pair in pairs
            ]
        return shown


def _url(picture: Array, kind: str, **options: int) -> str:
    file = BytesIO()
    Image.fromarray(picture).save(file, kind, **options)
    return data_url(kind, file.getvalue())
