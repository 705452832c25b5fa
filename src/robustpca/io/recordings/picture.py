"""Read one PNG, JPEG or the like, as a recording of one frame."""

import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from robustpca.base.errors import InputError
from robustpca.base.types import Array
from robustpca.io.recordings.raw import read_raw
from robustpca.io.recordings.recording import (
    Recording,
    Shape,
    as_frame,
    check_size,
    damaged,
    too_large,
)
from robustpca.io.recordings.tiff_format import TiffFormat
from robustpca.io.recordings.units import date_in_seconds

# Only these: some of Pillow's other formats start outside programs.
_FORMATS = ["PNG", "JPEG", "BMP", "PPM", "WEBP", "JPEG2000"]
_GRAY_DEPTHS = {"1": "u1", "L": "u1", "LA": "u1", "I;16": "u2", "I": "i4", "F": "f4"}
# EXIF's orientations: mirror left to right first?, then quarter turns against the clock.
_ORIENTATIONS = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, 3), 7: (1, 3), 8: (0, 1)}
_INCH = 2  # TIFF's code for the unit.


def open_picture(path: Path) -> Recording:
    with warnings.catch_warnings(action="ignore"), _open(path) as image:
        check_size(path, image.height, image.width)
        if image.format in ("PNG", "WEBP") and getattr(image, "is_animated", False):
            raise InputError(f"{path} is an animated {image.format}; save it as a video or a TIFF")
        # The base class looks at the header alone; PNG's own method decodes the picture first.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        mirrored, turns = _ORIENTATIONS.get(orientation, (0, 0))
        size = image.size if turns % 2 else image.size[::-1]
        gray, depth, decode = _coding(path, image)
        taken = _taken(Image.Image.getexif(image).get_ifd(ExifTags.IFD.Exif))
        dpi = tuple(float(value) for value in image.info.get("dpi", ()))
    scaled = len(dpi) == 2 and all(0 < value < 2**31 for value in dpi)
    output = TiffFormat(resolution=(dpi[0], dpi[1]), unit=_INCH) if scaled else TiffFormat()

    def read(wanted: Sequence[int]) -> Iterator[Array]:
        for _ in wanted:
            pixels = decode()
            yield as_frame(np.rot90(pixels[:, ::-1] if mirrored else pixels, turns))

    def read_gray(wanted: Sequence[int]) -> Iterator[Array]:
        return (as_frame(frame[..., 1]) for frame in read(wanted))

    picture = Recording(path, 1, size, depth, output, read, times=np.array([taken]), separable=True)
    if gray:
        return replace(picture, **output.pixel)
    without_colour = read_gray if depth == np.uint8 else None
    return replace(picture, shape=(*size, 3), read_gray=without_colour, **output.pixel)


def _coding(path: Path, image: Any) -> tuple[bool, np.dtype, Callable[[], Array]]:
    """Whether it is gray, its type, and its decoder. Pillow's cuts or rescales deep values."""
    gray = image.mode in _GRAY_DEPTHS
    if image.format == "PNG" and image.tile[0].args in ("RGB;16B", "RGBA;16B", "LA;16B"):
        gray = image.tile[0].args == "LA;16B"
        return gray, np.dtype("u2"), lambda: imagecodecs.png_decode(path.read_bytes())
    if image.format == "JPEG2000" and (depth := _jpeg2000_depth(path)) != np.uint8:
        return gray, depth, lambda: imagecodecs.jpeg2k_decode(path.read_bytes())
    if image.format == "PPM" and image.mode in ("L", "I", "RGB"):
        coding, _, offset, stated = image.tile[0]
        deep = image.mode == "I" or (coding != "raw" and stated[-1] > 255)
        depth, shape = (
            np.dtype("u2" if deep else "u1"),
            (image.height, image.width, 1 if gray else 3),
        )
        return gray, depth, partial(_read_pnm, path, offset, shape, depth, coding == "ppm_plain")
    return gray, np.dtype(_GRAY_DEPTHS.get(image.mode, "u1")), partial(_decode, path, gray)


def _jpeg2000_depth(path: Path) -> np.dtype:
    """By the byte of the SIZ segment that holds the first component's sign and bits."""
    code = path.read_bytes().partition(b"\xff\x4f\xff\x51")[2][38:39] or b"\x07"
    signed, bits = code[0] >> 7, (code[0] & 0x7F) + 1
    return np.dtype(f"{'ui'[signed]}{1 if bits <= 8 else 2 if bits <= 16 else 4}")


def _read_pnm(path: Path, offset: int, shape: Shape, depth: np.dtype, plain: bool) -> Array:
    with path.open("rb") as file:
        if not plain:
            return next(read_raw(path, file, offset, shape, depth.newbyteorder(">"), [0]))
        words = re.sub(rb"#.*", b"", file.read()[offset:]).split()[: math.prod(shape)]
    if len(words) < math.prod(shape) or not all(w.isdigit() and len(w) < 6 for w in words):
        raise damaged(path, "its values are too few, or are not all numbers")
    return np.array(words).astype(int).astype(depth).reshape(shape)


def _taken(exif: dict[int, Any]) -> float:
    """When the camera took the picture, in seconds, or NaN."""
    date = str(exif.get(ExifTags.Base.DateTimeOriginal)).replace(":", "-", 2).strip(" \0")
    fraction = str(exif.get(ExifTags.Base.SubsecTimeOriginal, "")).strip(" \0") or "0"
    zone = str(exif.get(ExifTags.Base.OffsetTimeOriginal, "")).strip(" :\0")
    return date_in_seconds(f"{date}.{fraction}{zone}")


def _open(path: Path) -> ImageFile.ImageFile:
    try:
        return Image.open(path, formats=_FORMATS)
    except UnidentifiedImageError:
        raise InputError(f"{path} is damaged, or is not a picture") from None
    except Image.DecompressionBombError:
        raise too_large(path, f"more than {Image.MAX_IMAGE_PIXELS:,}") from None


def _decode(path: Path, gray: bool) -> Array:
    with warnings.catch_warnings(action="ignore"), _open(path) as image:
        if image.mode == "1" or not (gray or image.mode == "RGB"):
            return np.array(image.convert("L" if gray else "RGB"))
        return np.array(image)
