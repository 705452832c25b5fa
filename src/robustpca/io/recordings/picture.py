"""Read one PNG, JPEG or the like, as a recording of one frame."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from robustpca.base.errors import InputError
from robustpca.base.types import Array
from robustpca.io.recordings.recording import Recording, as_frame, check_size, too_large
from robustpca.io.recordings.tiff_format import TiffFormat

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
        # Pillow would cut such a picture to 8 bits.
        deep = image.format == "PNG" and image.tile[0].args in ("RGB;16B", "RGBA;16B", "LA;16B")
        gray = image.mode in _GRAY_DEPTHS or (deep and image.tile[0].args == "LA;16B")
        depth = np.dtype("u2" if deep else _GRAY_DEPTHS.get(image.mode, "u1"))
        dpi = tuple(float(value) for value in image.info.get("dpi", ()))
    scaled = len(dpi) == 2 and all(0 < value < 2**31 for value in dpi)
    output = TiffFormat(resolution=(dpi[0], dpi[1]), unit=_INCH) if scaled else TiffFormat()

    def read(wanted: Sequence[int]) -> Iterator[Array]:
        for _ in wanted:
            pixels = imagecodecs.png_decode(path.read_bytes()) if deep else _decode(path, gray)
            yield as_frame(np.rot90(pixels[:, ::-1] if mirrored else pixels, turns))

    def read_gray(wanted: Sequence[int]) -> Iterator[Array]:
        return (as_frame(frame[..., 1]) for frame in read(wanted))

    if gray:
        return Recording(path, 1, size, depth, output, read)
    return Recording(path, 1, (*size, 3), depth, output, read, None if deep else read_gray)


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
