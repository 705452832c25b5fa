"""Read the region in which objects are sought."""

import re
from pathlib import Path

import numpy as np
from PIL import Image

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Flags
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


def read_picture(path: Path, role: str, opaque: int = 128) -> Array:
    """(height, width, channels), and black where its alpha is under `opaque`."""
    picture = open_file(path)
    if picture.count != 1:
        raise InputError(f"the {role} {path} has {picture.count} frames, but must be one picture")
    values = np.nan_to_num(np.atleast_3d(next(iter(picture))))
    if path.suffix.lower() == ".png":
        with Image.open(path) as image:
            return values * (np.array(image.convert("RGBA").getchannel("A")) >= opaque)[..., None]
    return values


def _light_pixels(path: Path) -> Flags:
    values = read_picture(path, "region").max(axis=2)
    # Every label of a few counts, but not the ringing of a JPEG.
    labelled = len(np.unique(values)) <= _MOST_LABELS and values.min() == 0
    return values > (0 if labelled and values.max() < 255 else values.max() / 2)
