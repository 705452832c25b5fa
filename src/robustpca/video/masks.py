"""Decide which pixels show an object, from what the background leaves unexplained."""

from dataclasses import dataclass, replace

import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.video.filters import blur, close, fill_holes, grow, holding
from robustpca.video.sample import LARGEST_VALUE

# The first five settings were chosen on labelled clips; benchmarks/masks.py checks them by leaving
# clips out.
# A pixel's tolerance, in standard deviations of its own noise.
NOISE_TOLERANCE = 2.25
# Shadows and reflections: changes under this share of the objects' contrast are tolerated ...
SHADOW_CONTRAST = 0.2
# ... up to this share of the pixel's brightness, since nothing casts a shadow on a dark field.
SHADOW_DEPTH = 0.3
# A region must hold a patch whose mean square is this many squared tolerances.
SEED = 3.0
# Gaps bridged, as a radius in pixels at a frame height of 120. It grows as the height's root.
GAP = 2.0

# Noise is measured outside masks that tolerate this much more shadow. Were every doubtful wave left
# out, the noise would shrink, and the next mask would hold more waves.
CAUTION = 1.25

# The objects' contrast is the size below which this share of the foreground's energy lies. A plain
# median would be that of wide, faint shadows and waves.
CONTRAST_ENERGY = 0.8

# A pixel's vote is its squared size in tolerances, up to 2. A mean vote of 0.8 puts an object's
# outline within a quarter of a pixel of its edge.
LARGEST_VOTE, WINNING_VOTE = 2.0, 0.8
# Faint objects: the signed mean of some 14 pixels, each clipped at 3 deviations so that a bright
# object gets no halo, must pass 6 of its own deviations, as normal noise does once in 500 million.
# The object then reaches as far as the mean passes 4.
FAINT_CLIP, FAINT_TOLERANCE, FAINT_EXTENT = 3.0, 6.0, 4.0
# An enclosed gap over this share of the frame is taken for a view of the background.
LARGEST_HOLE = 0.02
# With noise under this share of the contrast, an object hardly ever matches the background.
CLEAN_NOISE = 0.01

# Brightness and two colour differences. Shadows, glitter and waves act mostly on the first.
OPPONENT_COLOURS = np.array([[1, 1, 1], [1, -1, 0], [1, 1, -2]]) / [[3], [2**0.5], [6**0.5]]


@dataclass(frozen=True)
class Detector:
    """What a recording's noise and objects look like."""

    noise: Floats  # (planes, height, width): a standard deviation
    contrast: float  # the typical size of the foreground
    pooled_noise: Floats | None = None  # (height, width): the deviation of `pooled`
    spike: float = np.inf  # deviations at which one pixel is an object on its own

    def cautious(self) -> "Detector":
        """The detector whose masks are left out when noise is measured."""
        return replace(self, contrast=CAUTION * self.contrast)

    def find(self, residual: Floats, brightness: Floats, sensitivity: float = 1.0) -> Flags:
        """The mask of `residual`, from `planes`, on a background of the given brightness."""
        size = np.abs(residual)
        noise = self.noise * self._unrest(size[:, 0])
        shadow = np.minimum(SHADOW_DEPTH * np.abs(brightness), SHADOW_CONTRAST * self.contrast)
        tolerance = np.sqrt(NOISE_TOLERANCE**2 * noise**2 + shadow[:, None] ** 2)
        evidence = (size / tolerance).max(axis=1) * sensitivity
        votes = np.minimum(evidence, 2 * SEED**0.5) ** 2
        mask = blur(np.minimum(votes, LARGEST_VOTE)) > WINNING_VOTE
        seeds = blur(votes) > SEED
        spikes = (evidence > SEED) & (size > noise * (self.spike / sensitivity)).any(axis=1)
        if self.pooled_noise is not None:
            faint = np.abs(pooled(residual[:, 0], noise[:, 0])) * sensitivity - shadow / noise[:, 0]
            seeds |= faint > FAINT_TOLERANCE * self.pooled_noise
            mask |= faint > FAINT_EXTENT * self.pooled_noise
        mask = holding(mask | spikes, seeds | spikes)
        gap = round(GAP * (min(mask.shape[1:]) / 120) ** 0.5)
        return fill_holes(close(mask, gap), LARGEST_HOLE) & ~self._plainly_background(size, noise)

    def _unrest(self, size: Floats) -> Floats:
        """How much noisier than usual each frame is, judged by its calmest tenth."""
        stride = max(int((size[0].size / 2000) ** 0.5), 1)
        deviations = size[:, ::stride, ::stride] / self.noise[0, ::stride, ::stride]
        calm = np.sort(deviations.reshape(len(size), -1))[:, deviations[0].size // 10]
        return (calm / 0.126).clip(1, 3)[:, None, None, None]  # 0.126: that of normal noise

    def _plainly_background(self, size: Floats, noise: Floats) -> Flags:
        """Patches of a clean recording that match the background, which pooling must not cover."""
        agrees = np.logical_and.reduce(
            (size < 3 * noise) & (noise < CLEAN_NOISE * self.contrast), 1
        )
        return agrees & grow(~grow(~agrees, 1), 2)


def planes(pictures: Floats, unit: float = 1.0) -> Floats:
    """(frames, height, width, channels) as float32 (frames, planes, height, width); NaN is 0."""
    count, height, width, channels = pictures.shape
    if channels == 1:
        mixed = pictures / unit
    else:
        mixing = (OPPONENT_COLOURS / unit).astype(pictures.dtype)
        mixed = mixing @ pictures.reshape(count, -1, 3).transpose(0, 2, 1)
    mixed = mixed.clip(-LARGEST_VALUE, LARGEST_VALUE, out=mixed).astype(np.float32, copy=False)
    mixed[np.isnan(mixed)] = 0
    return mixed.reshape(count, channels, height, width)


def pooled(residual: Floats, noise: Floats) -> Floats:
    """The local mean of the residual, in deviations."""
    return blur((residual / noise).clip(-FAINT_CLIP, FAINT_CLIP))


def typical_contrast(sizes: Floats) -> float:
    """The size of the foreground's strong parts. The top hundredth may be glitches: cap it."""
    if not len(sizes):
        return 0.0
    ordered = np.sort(sizes)
    weights = np.cumsum(np.minimum(ordered, ordered[int(0.99 * len(ordered))], dtype=float) ** 2)
    return float(ordered[np.searchsorted(weights, weights[-1] * CONTRAST_ENERGY)])


def brightness_of(pictures: Floats, unit: float = 1.0) -> Floats:
    """The first of `planes`."""
    if pictures.shape[-1] == 3:
        pictures = np.dot(pictures.reshape(-1, 3), np.full(3, 1 / 3, pictures.dtype)).reshape(
            *pictures.shape[:-1], 1
        )
    return planes(pictures, unit)[:, 0]
