"""Decide which pixels show an object, from what the background leaves unexplained."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from robustpca.base.threads import parallel_map, spans
from robustpca.base.types import Array, Flags, Floats
from robustpca.video import settings
from robustpca.video.filters import close, erode, grey, holding
from robustpca.video.kernels import (
    DEVIATION_LEVELS,
    VOTE_LEVELS,
    pool,
    weigh_rows,
)


class Tolerances(NamedTuple):
    """What is no object, beside the noise. It follows from the recording's objects."""

    darker: float = 0.0  # the deepest shadow
    brighter: float = 0.0  # the brightest reflection
    spike: float = np.inf  # deviations up to which one pixel alone is noise
    radius: float = 0.0  # of a typical object, in pixels

    def at_least(self, change: float) -> "Tolerances":
        return self._replace(darker=max(self.darker, change), brighter=max(self.brighter, change))


def mask_numbers(
    tolerances: Tolerances, inflation: float, gain: float, sensitivity: float
) -> Floats:
    """What the kernel weighs a frame's pixels by. More light brings stronger shadows and waves."""
    numbers = [
        max(inflation, min(gain, 3)),
        sensitivity,
        settings.NOISE_TOLERANCE,
        settings.SHADOW_DEPTH,
    ]
    numbers += [gain * tolerances.darker, gain * tolerances.brighter, tolerances.spike]
    return np.array(numbers, np.float32)


def weigh_pixels(foreground: Floats, background: Floats, noise: Floats, numbers: Floats) -> Array:
    """The evidence that `find_mask` takes."""
    height, width, _ = foreground.shape
    evidence, planes = np.empty((3, height, width), np.uint8), np.empty((3, width), np.float32)
    rest, seen = (np.ascontiguousarray(one).reshape(height, -1) for one in (foreground, background))
    weigh_rows(rest, seen, noise, numbers, evidence, planes)
    return evidence


def find_mask(evidence: Array, radius: float) -> Flags:
    """Neighbours vote, and the regions that hold a seed are kept and closed (hysteresis)."""
    mask, seeds = np.empty((2, *evidence.shape[1:]), bool)
    votes = VOTE_LEVELS * np.array([settings.VOTE, settings.SEED])
    deviations = DEVIATION_LEVELS * np.array([settings.FAINT_EXTENT, settings.FAINT_SEED])
    # With votes capped at twice the threshold, an outline lies on the object's edge.
    limits = np.array([2 * votes[0], *(256 * votes + 128), *(256 * deviations + 128)], np.uint16)

    def vote(rows: slice) -> None:
        sums = np.empty((3, mask.shape[1] + 4), np.uint16)
        pool(evidence, rows.start, limits, sums, mask[rows], seeds[rows])

    parallel_map(vote, spans(len(mask), 2 * settings.BAND_VALUES // mask.shape[1]))
    if not seeds.any():
        return seeds
    gap = round(min(settings.GAP * radius**0.5, (min(mask.shape) / 13) ** 0.5))
    return close(holding(mask, seeds), gap, min(8 * radius**2, mask.size / 50))


def noise_inflation(sizes: Floats, gain: float) -> float:
    """How much noisier than usual a frame is, from the sizes of some residuals in deviations."""
    sizes = np.sort(sizes[sizes == sizes])
    # A fifth of normal noise lies within 0.253 deviations. Objects widen that too, but not evenly.
    wider = sizes[len(sizes) // 5] / 0.253 if len(sizes) else np.inf
    # Past that it is covered, unless it is dim and normal: at night a camera amplifies noise.
    normal = len(sizes) and sizes[4 * len(sizes) // 5] < 1.8 * wider  # 1.28 if it is
    most = 3 * min(max(settings.DIM / gain * normal, 1), 4)
    if wider > most + 1:
        return 1.0
    return min(max(wider * (np.searchsorted(sizes, 3 * wider) / len(sizes)) ** 2, 1.0), most)


def polarity(changes: Floats, ratio: float = settings.ONE_SIDED) -> int:
    """1 if what brightens has `ratio` times the energy of what darkens, -1 if the reverse, or 0."""
    darker, brighter = (np.nansum(part**2) for part in (changes.clip(max=0), changes.clip(0)))
    return int(brighter > ratio * darker) - int(darker > ratio * brighter)


class Sighting(NamedTuple):
    """The objects of one frame."""

    sizes: Floats  # of some of their pixels, with their signs
    radius: float


def sight(residual: Floats, mask: Flags) -> Sighting:
    # The median drops specks and streaks, as from cosmic rays.
    found = cv2.medianBlur(np.where(mask, grey(residual), 0).astype(np.float32), 3)[mask]
    # The denser the objects, the more of a region is neighbours that merely touch.
    area, outline = int(mask.sum()), int(np.sum(mask & ~erode(mask, 1)))
    radius = 2 * area / max(outline, 1) * (1 - area / mask.size)
    return Sighting(found[np.abs(found) > 0][:: len(found) // 500 + 1].astype(float), radius)


def fit_tolerances(sightings: Sequence[Sighting], picture: Floats) -> Tolerances:
    """Every frame has an equal say, or a brief intruder would have it all."""
    size = np.concatenate([sizes for sizes, _ in sightings])
    weight = np.concatenate([np.full(len(one), 1 / (one @ one + 1e-60)) for one, _ in sightings])
    darker = settings.SHADOW_CONTRAST * _contrast(np.abs(size), weight)
    # Where nothing darkens the scene, objects shine. A flat scene has nothing to reflect either.
    darkening = settings.SHADOW_CONTRAST * _contrast(-size[size < 0], weight[size < 0])
    detail = np.ptp(np.nan_to_num(picture, nan=np.fmax.reduce(picture, axis=None, initial=0)))
    radius = float(np.quantile([radius for _, radius in sightings], 0.75))
    return Tolerances(darker, min(darker, 2 * darkening, float(detail)), np.inf, radius)


def _contrast(sizes: Floats, weights: Floats) -> float:
    """The size of the objects' strong parts. The top hundredth may be glitches, and is capped."""
    if not len(sizes):
        return 0.0
    energy = np.minimum(sizes, np.quantile(sizes, 0.99)) ** 2 * weights
    return float(
        np.quantile(sizes, settings.CONTRAST_ENERGY, weights=energy, method="inverted_cdf")
    )
