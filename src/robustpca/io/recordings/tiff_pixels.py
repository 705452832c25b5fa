"""Turn a TIFF page's samples into pictures, as its Photometric and ExtraSamples tags say."""

import mmap
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile

from robustpca.base.errors import InputError
from robustpca.base.types import Array
from robustpca.io.recordings.axes import CHANNEL
from robustpca.io.recordings.tiff_axes import KINDS, shaped

_CODED = (PHOTOMETRIC.YCBCR, PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB)
_ALPHA = [(EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,)]
# A display's ramp has no step this large, of 255, but where it marks its two ends.
_LEAP, _MARKED_ENDS = 32, 2


class Pixels(NamedTuple):
    """A page is one colour picture, or a gray one for each of `channels` samples."""

    colour: bool
    channels: int
    depth: np.dtype
    decode: Callable[[Any, Callable[[], Array]], Array]  # of a page, and a reader of its samples
    coded: bool = False  # Whether the colours are stored as something else than RGB.
    along: str = CHANNEL  # The axis on which the gray pictures lie.


def pixels_of(path: Path, tiff: TiffFile) -> Pixels:
    first = tiff.pages.first
    if (depth := first.dtype) is None or not first.samplesperpixel:
        raise InputError(f"{path} stores its values in a form that cannot be read")
    samples, kind = first.samplesperpixel, first.photometric
    if kind == PHOTOMETRIC.PALETTE and samples == 1 and not _is_for_display(tiff):
        return Pixels(True, 1, np.dtype("u1"), _through_palette, coded=True)
    # tifffile gives JPEG's YCbCr as RGB.
    jpeg = first.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG) and first.axes == "YXS"
    if kind in _CODED and samples > 2 and not (jpeg and kind == PHOTOMETRIC.YCBCR):
        if depth != np.uint8:
            raise InputError(
                f"{path} holds {PHOTOMETRIC(kind).name} colours of more than 8 bits; save it as RGB"
            )
        return Pixels(True, 1, depth, _through_libtiff, coded=True)
    axis = _sample_axis(first)
    if samples > 1 and axis == "S" and first.extrasamples[-1:] in _ALPHA:
        samples -= 1
    colour = samples == 3 and axis in "SC" and kind in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    along = KINDS.get(axis) or CHANNEL
    return Pixels(colour, 1 if colour else samples, depth, lambda _, stored: stored(), along=along)


def _sample_axis(page: Any) -> str:
    """tifffile stores any axis of three or four as RGB or RGBA, and describes what it is."""
    described, planar = shaped(page), page.axes == "SYX"
    if stated := re.search("([A-Z])YX$" if planar else "YX([A-Z])$", str(described.get("axes"))):
        return stated[1]
    return "C" if described and planar else "S"


def _is_for_display(tiff: TiffFile) -> bool:
    """ImageJ saves a gray picture's lookup table as a palette: the indices are the data."""
    if (palette := tiff.pages.first.colormap) is None or palette.ndim != 2:
        return True
    leaps = (np.abs(np.diff(_in_8_bits(palette).astype(int))) > _LEAP).any(axis=0)
    return bool(tiff.is_imagej and leaps.sum() <= _MARKED_ENDS)


def _in_8_bits(palette: Array) -> Array:
    """The standard asks for 16, but some writers store 8."""
    return (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)


def _through_palette(page: Any, stored: Callable[[], Array]) -> Array:
    palette = page.parent.pages.first.colormap if page.colormap is None else page.colormap
    return _in_8_bits(palette).T.take(stored()[..., 0].astype(np.intp), axis=0, mode="clip")


def _through_libtiff(page: Any, stored: Callable[[], Array]) -> Array:
    """It knows the subsampling, the reference levels and the inks."""
    with mmap.mmap(page.parent.filehandle.fileno(), 0, access=mmap.ACCESS_READ) as file:
        return imagecodecs.tiff_decode(file, index=page.index, asrgb=True)
