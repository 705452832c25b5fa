"""Decide which pixels show an object, from what the background leaves unexplained."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.video.filters import blur, close, fill_holes, grow, holding
from robustpca.video.kernels import weigh_plane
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
# Where nothing darkens the scene, objects shine and cast nothing. So for a pixel that brightens,
# the contrast counts as at most this many times that of what darkens.
REFLECTION = 2.0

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
# A frame's own noise, as after a flash, is read from this many pixels. A tenth of normal noise lies
# within 0.126 deviations. Past 3 times the usual, an object more likely fills the frame.
UNREST_PIXELS, CALMEST_TENTH, HIGHEST_UNREST = 2000, 0.126, 3.0

# Brightness and two colour differences. Shadows, glitter and waves act mostly on the first.
OPPONENT_COLOURS = np.array([[1, 1, 1], [1, -1, 0], [1, 1, -2]]) / [[3], [2**0.5], [6**0.5]]


class Contrast(NamedTuple):
    """The typical size of the foreground."""

    overall: float
    darkening: float  # of the parts that are darker than the background


@dataclass(frozen=True)
class Detector:
    """What a recording's noise and objects look like."""

    noise: Floats  # (planes, height, width): a standard deviation
    contrast: Contrast
    pooled_noise: Floats | None = None  # (height, width): the deviation of `pooled`
    spike: float = np.inf  # deviations at which one pixel is an object on its own

    def cautious(self) -> "Detector":
        """The detector whose masks are left out when noise is measured."""
        return replace(self, contrast=Contrast(*(CAUTION * size for size in self.contrast)))

    def find(self, residual: Floats, brightness: Floats, sensitivity: float = 1.0) -> Flags:
        """The mask of `residual`, from `planes`, on a background of the given brightness."""
        shadow = self._shadow(residual[:, 0], brightness)
        unrest = self._unrest(residual[:, 0])
        votes, spikes, agrees = self._weigh(residual, shadow, unrest, sensitivity)
        spikes &= votes > SEED**2
        seeds = blur(np.minimum(votes, 4 * SEED, out=votes)) > SEED
        mask = blur(np.minimum(votes, LARGEST_VOTE, out=votes)) > WINNING_VOTE
        if self.pooled_noise is not None:
            noise = self.noise[0] * unrest[:, None, None]
            faint = (np.abs(pooled(residual[:, 0], noise)) - shadow / noise) / self.pooled_noise
            seeds |= faint > FAINT_TOLERANCE / sensitivity
            mask |= faint > FAINT_EXTENT / sensitivity
        mask = holding(mask | spikes, seeds | spikes)
        gap = round(GAP * (min(mask.shape[1:]) / 120) ** 0.5)
        mask = fill_holes(close(mask, gap), LARGEST_HOLE)
        # In a clean recording, a patch that matches the background is background.
        return mask & ~(agrees & grow(~grow(~agrees, 1), 2)) if agrees.any() else mask

    def _shadow(self, residual: Floats, brightness: Floats) -> Floats:
        """The change that each pixel may owe to a shadow or a reflection."""
        overall, darkening = self.contrast
        shadow = np.minimum(SHADOW_DEPTH * np.abs(brightness), SHADOW_CONTRAST * overall)
        # Light is reflected by the scene, whose range is free of the camera's bias level.
        scene = np.ptp(brightness, axis=(-2, -1), keepdims=True)
        reflection = np.minimum(scene, SHADOW_CONTRAST * REFLECTION * darkening)
        if reflection.min() < SHADOW_CONTRAST * overall:
            shadow = shadow - (shadow - reflection).clip(min=0) * (residual > 0)
        return np.broadcast_to(shadow, residual.shape)

    def _weigh(
        self, residual: Floats, shadow: Floats, unrest: Floats, sensitivity: float
    ) -> tuple[Floats, Flags, Flags]:
        """Each pixel's vote, whether it stands out alone, and whether it matches the background."""
        votes = np.zeros(shadow.shape, np.float32)
        spikes, agrees = np.zeros(shadow.shape, bool), np.ones(shadow.shape, bool)
        for frame, plane in np.ndindex(residual.shape[:2]):
            limits = np.array([NOISE_TOLERANCE, self.spike / sensitivity]) * unrest[frame]
            weigh_plane(
                *(residual[frame, plane].ravel(), self.noise[plane].ravel()),
                shadow[frame].flatten(),
                *np.array([*limits, CLEAN_NOISE * self.contrast.overall], np.float32),
                *(result[frame].ravel() for result in (votes, spikes, agrees)),
            )
        votes *= np.float32(sensitivity) ** 2
        return votes, spikes, agrees

    def _unrest(self, residual: Floats) -> Floats:
        """How much noisier than usual each frame is, judged by its calmest tenth."""
        stride = max(int((residual[0].size / UNREST_PIXELS) ** 0.5), 1)
        deviations = np.abs(residual[:, ::stride, ::stride]) / self.noise[0, ::stride, ::stride]
        calm = np.sort(deviations.reshape(len(residual), -1))[:, deviations[0].size // 10]
        return (calm / CALMEST_TENTH).clip(1, HIGHEST_UNREST)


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


def object_sizes(residual: Floats, mask: Flags, stride: int, least: Floats) -> Floats:
    """The residual at every `stride`th masked pixel, in its strongest plane; negative if darker.

    A pixel counts for no more than a neighbour in its row and one in its column. So specks and
    streaks one pixel wide, as from cosmic rays, say nothing of the objects. Sizes that don't pass
    the picture `least` are left out.
    """
    frames, rows, columns = np.unravel_index(np.flatnonzero(mask)[::stride], mask.shape)

    def size(down: int, across: int) -> Floats:
        places = (rows + down) % mask.shape[1], (columns + across) % mask.shape[2]
        return np.max([np.abs(plane[frames, *places]) for plane in residual.swapaxes(0, 1)], axis=0)

    beside = np.minimum(np.maximum(size(-1, 0), size(1, 0)), np.maximum(size(0, -1), size(0, 1)))
    sizes = np.minimum(size(0, 0), beside)
    return np.copysign(sizes, residual[frames, 0, rows, columns])[sizes > least[rows, columns]]


def typical_contrast(sizes: Floats) -> Contrast:
    """The contrast of some `object_sizes`."""
    return Contrast(_strong_size(np.abs(sizes)), _strong_size(-sizes[sizes < 0]))


def _strong_size(sizes: Floats) -> float:
    """The size of the foreground's strong parts. The top hundredth may be glitches: cap it."""
    if not len(sizes):
        return 0.0
    ordered = np.sort(sizes)
    weights = np.cumsum(np.minimum(ordered, ordered[int(0.99 * len(ordered))], dtype=float) ** 2)
    return float(ordered[np.searchsorted(weights, weights[-1] * CONTRAST_ENERGY)])


def brightness_of(pictures: Floats, unit: float = 1.0) -> Floats:
    """The first of `planes`."""
    if pictures.shape[-1] == 3:
        pictures, unit = pictures[..., :1] + pictures[..., 1:2] + pictures[..., 2:], 3 * unit
    return planes(pictures, unit)[:, 0]
