"""Find the objects of one frame: the regions of its mask, split between their peaks."""

from typing import NamedTuple

import cv2
import numpy as np

from robustpca.base.types import Array, Flags, Floats, Indices
from robustpca.tracking import settings
from robustpca.tracking.neighbours import nearest
from robustpca.video.filters import blur, dilate, erode, grey, label

# An object's moments. All but the area are weighted by the foreground.
SHAPE = np.dtype(
    [
        ("centre", float, 2),
        ("covariance", float, (2, 2)),
        ("radius", float),  # of a disc with that covariance
        ("area", float),
        ("mass", float),
        ("height", float),
        ("steepness", float),  # of its edge: 1 for a Gaussian spot, more for a disc
        ("textured", bool),  # then it is taken for a flat silhouette, but for its centre and mass
        ("touching", bool),  # whether it was split from another
    ]
)


class MaskedPixels(NamedTuple):
    """The masked pixels of a frame, in reading order."""

    places: Floats  # (2, pixels): rows, then columns
    weights: Floats  # the size of the foreground
    regions: Indices  # of the mask
    owners: Indices  # the objects, numbered from 0
    textured: Flags  # for each region
    shape: tuple[int, ...]  # of the frame


def find_objects(
    foreground: Floats, mask: Flags, noise: float, min_area: float = 1, sign: int = 0
) -> MaskedPixels:
    """The objects of at least `min_area` pixels. With a `sign`, only the bright or the dark."""
    channels = foreground.reshape(mask.size, -1)
    if sign and mask.any():
        mask = mask & (sign * blur(np.nan_to_num(grey(channels)).reshape(mask.shape)) > 0)
    flat = np.flatnonzero(mask)
    places = np.array(np.divmod(flat, mask.shape[1]), float)
    weights = np.nan_to_num(grey(np.abs(channels[flat]))).astype(float).clip(1e-300)
    if not len(flat):
        return MaskedPixels(places, weights, flat, flat, flat > 0, mask.shape)
    top, bottom = int(places[0, 0]), int(places[0, -1]) + 1
    labels = label(np.ascontiguousarray(mask[top:bottom]))[1]
    regions = labels.ravel()[flat - top * mask.shape[1]] - 1
    # The mean chord of a disc is π/2 of its radius, and hardly longer in a clump.
    radius = len(flat) / (np.count_nonzero(np.diff(flat) > 1) + 1) / (np.pi / 2)
    peaks, plain = _peaks(places, weights, regions, radius, noise)
    owners = _split(places, regions, peaks)
    areas = np.bincount(owners)
    large = areas >= max(min_area, 1)
    kept = large[owners]
    owners = (np.cumsum(large) - 1)[owners[kept]]
    places = places.compress(kept, axis=1)
    return MaskedPixels(places, weights[kept], regions[kept], owners, ~plain, mask.shape)


def measure(pixels: MaskedPixels) -> Array:
    """Each object's `SHAPE`."""
    owners, areas = pixels.owners, np.bincount(pixels.owners)
    shapes = np.zeros(len(areas), SHAPE)
    shapes["area"], shapes["mass"] = areas, np.bincount(owners, pixels.weights)
    shapes["textured"][owners] = textured = pixels.textured[pixels.regions]
    shares = pixels.weights / shapes["mass"][owners]
    say = shares**settings.CENTRE_POWER
    sums = [np.bincount(owners, say * values) for values in (1, *pixels.places)]
    shapes["centre"] = np.transpose(sums[1:] / sums[0])
    shares = np.where(textured, 1 / areas[owners], shares)

    def mean(values: Floats) -> Array:
        return np.bincount(owners, shares * values)

    down, across = pixels.places - shapes["centre"].T[:, owners]
    # A pixel's own variance is 1/12.
    tall, slant, wide = mean(down**2) + 1 / 12, mean(down * across), mean(across**2) + 1 / 12
    shapes["covariance"] = np.transpose([[tall, slant], [slant, wide]])
    shapes["radius"] = np.sqrt(2 * (tall + wide))
    # For exp(−q^β), the sum of the k-th powers is proportional to k^(−1/β).
    second, third = mean(shares), mean(shares**2)
    shapes["steepness"] = 1 / (np.log(third / second**2) / np.log(4 / 3)).clip(1 / 4, 1)
    shapes["height"] = 2 ** (1 / shapes["steepness"]) * second * shapes["mass"]
    shapes["touching"][owners] = np.bincount(pixels.regions)[pixels.regions] > areas[owners]
    return shapes


def _peaks(
    places: Floats, weights: Floats, regions: Indices, radius: float, noise: float
) -> tuple[Indices, Flags]:
    """A pixel at each peak that a valley parts from all higher ones; and the smooth regions."""
    factor, unit = max(int(radius / 4), 1), weights.max()
    cells = ((places - places.min(axis=1, keepdims=True)) // factor).astype(int) + 2
    shape = tuple(cells.max(axis=1) + 3)
    flat = np.ravel_multi_index(tuple(cells), shape)
    picture = np.bincount(flat, weights / unit / factor**2, np.prod(shape)).reshape(shape)
    inside, noise = picture > 0, noise / unit / factor
    width = max(round(settings.PEAK_BLUR * radius / factor, 1), 0.8)
    height = blur(picture.astype(np.float32), width) * inside
    # Spots and discs lie above their own blur, except at their foot. A person's clothes don't.
    inner = erode(inside, int(0.4 * radius / factor)).ravel()[flat]
    values, blurred = picture.ravel()[flat], height.ravel()[flat]
    highest = np.zeros(regions.max() + 1, np.float32)
    np.maximum.at(highest, regions, blurred)
    inner &= blurred > settings.FOOT * highest[regions]
    dents = np.bincount(regions, (blurred - values - noise).clip(0) * inner)
    plain = dents <= settings.TEXTURE * np.bincount(regions, values * inner)
    valleys = np.zeros(shape, np.float32)
    valleys.ravel()[flat] = np.where(plain, *settings.VALLEY)[regions]
    # Morphological reconstruction: each level spreads as far as the ground stays above it.
    level = start = (valleys * height - np.float32(noise / (2 * width))).clip(0)
    while cv2.norm(level, spread := np.minimum(dilate(level, 1), height), cv2.NORM_INF):
        level = spread
    domes = label((level < height) & (level > 0))[1].ravel()[flat]
    tops = np.flatnonzero(((level == start) & (start > 0)).ravel()[flat])
    return tops[np.unique(domes[tops], return_index=True)[1]], plain


def _split(places: Floats, regions: Indices, peaks: Indices) -> Indices:
    """Give each pixel to the nearest peak of its region."""
    owners, count = regions.copy(), regions.max() + 1
    if (several := np.bincount(regions[peaks], minlength=count)[regions] > 1).any():
        peaks = peaks[several[peaks]]
        # Moved so far apart, no region reaches another's peaks.
        points = [places[:, at].T + [1e5, 0] * regions[at, None] for at in (peaks, several)]
        owners[several] = count + nearest(points[0], points[1], [1])[1][:, 0]
    return owners
