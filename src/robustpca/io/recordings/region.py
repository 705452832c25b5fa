"""Read the region in which objects are sought, and the zones in which their time is counted."""

import re
from pathlib import Path

import numpy as np
from PIL import Image

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Flags, Indices
from robustpca.io.recordings.kinds import open_file
from robustpca.io.recordings.recording import Shape
from robustpca.io.recordings.shrinking import block_means

_MOST_LABELS = 64


def read_region(text: str, shape: Shape, shrink: int) -> Flags:
    """Flags for the shrunk frames of an input whose own have `shape`."""
    height, width = shape[:2]
    if rectangle := re.fullmatch(r",".join([r"\s*([0-9]{1,9})\s*"] * 4), text):
        left, top, across, down = map(int, rectangle.groups())
        if left + across > width or top + down > height:
            raise InputError(
                f"--region {text} (X,Y,WIDTH,HEIGHT) reaches past the frames of {width}×{height}"
            )
        inside = np.zeros((height, width), bool)
        inside[top : top + down, left : left + across] = True
    elif Path(text).is_file():
        inside = _light_pixels(Path(text))
    else:
        raise InputError(f"--region {text} is neither X,Y,WIDTH,HEIGHT nor a picture that exists")
    if inside.shape == (height, width):
        inside = block_means(inside, shrink) >= 0.5
    elif inside.shape != (height // shrink, width // shrink):  # as if drawn on the result's picture
        raise InputError(
            f"the region {text} has {inside.shape[1]}×{inside.shape[0]} pixels, "
            f"but the frames have {width}×{height}"
        )
    if not inside.any():
        raise InputError(f"--region {text} holds no pixel")
    return inside


def read_zones(path: Path, shape: Shape, shrink: int) -> Indices:
    """A grey picture's values are the zones' numbers. Colours are numbered in reading order."""
    picture, (height, width) = _picture(path, "zones picture"), shape[:2]
    if (picture == picture[..., :1]).all():
        zones = picture[..., 0]
    else:
        colours = picture.reshape(-1, picture.shape[2])
        _, firsts, kinds = np.unique(colours, True, True, axis=0)
        ranks = np.argsort(np.argsort(np.where(colours[firsts].any(axis=1), firsts, -1)))
        zones = (ranks + colours[firsts[0]].any())[kinds].reshape(picture.shape[:2])
    if (count := len(np.unique(zones))) > _MOST_LABELS or ((zones < 0) | (zones % 1 > 0)).any():
        raise InputError(
            f"the zones picture {path} has {count:,} values, but may have up to {_MOST_LABELS} "
            "whole numbers or colours; draw it without smoothing, and save it as PNG or TIFF"
        )
    small = height // shrink, width // shrink
    if zones.shape not in [(height, width), small]:
        raise InputError(
            f"the zones picture {path} has {zones.shape[1]}×{zones.shape[0]} pixels, "
            f"but the frames have {width}×{height}"
        )
    step = 1 if zones.shape == small else shrink
    return zones[step // 2 :: step, step // 2 :: step][: small[0], : small[1]].astype(int)


def _picture(path: Path, role: str) -> Array:
    """(height, width, channels), and black where it is transparent."""
    picture = open_file(path)
    if picture.count != 1:
        raise InputError(f"the {role} {path} has {picture.count} frames, but must be one picture")
    values = np.nan_to_num(np.atleast_3d(next(iter(picture))))
    if path.suffix.lower() == ".png":
        with Image.open(path) as image:
            return values * (np.array(image.convert("RGBA").getchannel("A")) > 127)[..., None]
    return values


def _light_pixels(path: Path) -> Flags:
    values = _picture(path, "region").max(axis=2)
    # Every label of a few counts, but not the ringing of a JPEG.
    labelled = len(np.unique(values)) <= _MOST_LABELS and values.min() == 0
    return values > (0 if labelled and values.max() < 255 else values.max() / 2)
