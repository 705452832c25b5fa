"""Read the zones in which the time of objects is counted."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Indices
from robustpca.io.recordings.recording import Shape
from robustpca.io.recordings.region import read_picture
from robustpca.tracking.tracks import checked_zones


def read_zones(path: Path, shape: Shape, shrink: int) -> Indices:
    """A label picture's values are the zones' numbers. Colours are numbered in reading order."""
    if path.suffix.lower() in (".jpg", ".jpeg"):
        raise InputError(f"JPEG blurs the values of the zones picture {path}; save it as PNG")
    picture, (height, width) = read_picture(path, "zones picture", opaque=1), shape[:2]
    small = height // shrink, width // shrink
    if picture.shape[:2] not in [(height, width), small]:
        raise InputError(
            f"the zones picture {path} has {picture.shape[1]}×{picture.shape[0]} pixels, "
            f"but the frames have {width}×{height}"
        )
    picture = _without_blends(picture)
    zones = picture[..., 0] if (picture == picture[..., :1]).all() else _numbered(path, picture)
    if not zones.any():
        raise InputError(f"the zones picture {path} is all black, and so has no zone")
    step = 1 if zones.shape == small else shrink
    return checked_zones(zones[step // 2 :: step, step // 2 :: step][: small[0], : small[1]], small)


def _without_blends(picture: Array) -> Array:
    """A value that fills no patch is a smoothed edge, and goes to the nearest that does."""
    kinds = np.unique(picture.reshape(-1, picture.shape[2]), return_inverse=True, axis=0)[1]
    kinds = kinds.reshape(picture.shape[:2])
    solid = kinds[ndimage.minimum_filter(kinds, 3) == ndimage.maximum_filter(kinds, 3)]
    if not len(solid):
        return picture
    places = ndimage.distance_transform_edt(~np.isin(kinds, solid), None, False, True)
    return picture[*places]


def _numbered(path: Path, picture: Array) -> Array:
    """Black lies outside the zones, or else white. Labels under a palette keep their numbers."""
    flat = picture.reshape(-1, picture.shape[2])
    colours, firsts, kinds = np.unique(flat, True, True, axis=0)
    outside = ~colours.any(axis=1)
    with Image.open(path) as image:
        labels = np.array(image).ravel()[firsts] if image.mode == "P" else np.array([np.inf])
    if labels.max() >= len(colours) or (outside & (labels > 0)).any():
        outside = outside if outside.any() else (colours == colours.max()).all(axis=1)
        labels = np.argsort(np.argsort(np.where(outside, -1, firsts))) + (not outside.any())
    return labels[kinds].reshape(picture.shape[:2])
