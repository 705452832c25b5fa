"""Read FITS cubes: plain, gzipped or tile-compressed."""

import gzip
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from astropy.io import fits

from robustpca.base.errors import InputError
from robustpca.base.types import Array
from robustpca.io.recordings.fits_format import BITPIX, FitsFormat
from robustpca.io.recordings.raw import check_length, read_raw
from robustpca.io.recordings.recording import Recording, as_frame, frame_shape, truncated


def open_fits(path: Path) -> Recording:
    with _parts(path) as parts:
        index = _find_frames(path, parts)
        part = parts[index]
        *leading, height, width = part.shape
        if sum(size != 1 for size in leading) > 1 or min(leading, default=0) < 0:
            raise InputError(
                f"{path} holds an array of shape {part.shape}, but a recording has one picture "
                "at each time; save one plane or wavelength as its own cube"
            )
        count, header = int(np.prod(leading)), part.header.copy()
        stored = np.dtype(BITPIX[header["BITPIX"]])
        shape = frame_shape(path, (height, width), stored)
        tiled, place = isinstance(part, fits.CompImageHDU), part.fileinfo()
        if not _is_gzipped(path):
            if tiled:
                check_length(path, place["datLoc"], (place["datSpan"],), np.dtype(np.uint8))
            else:
                check_length(path, place["datLoc"], part.shape, stored)
        output = FitsFormat.of(header, parts[0].header if index else None)
    depth = _physical(np.zeros(1, stored), header).dtype

    def read_plain(wanted: range) -> Iterator[Array]:
        with _bytes(path) as file:
            for frame in read_raw(path, file, place["datLoc"], shape, stored, wanted):
                yield _physical(frame, header)

    def read_tiled(wanted: range) -> Iterator[Array]:
        with _bytes(path) as file:
            with warnings.catch_warnings(action="ignore"):
                section = _read_headers(file)[index].section
            for time in wanted:
                where = tuple(time if size != 1 else 0 for size in leading)
                with warnings.catch_warnings(action="ignore"):
                    frame = section[(*where, ...)]
                yield _physical(frame, header)

    return Recording(path, count, shape, depth, output, read_tiled if tiled else read_plain)


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _bytes(path: Path) -> IO[bytes]:
    return gzip.open(path) if _is_gzipped(path) else path.open("rb")  # type: ignore[return-value]


def _read_headers(file: IO[bytes]) -> Any:
    return fits.open(file, memmap=False, do_not_scale_image_data=True)


@contextmanager
def _parts(path: Path) -> Iterator[Any]:
    """The file's header-and-data units. astropy warns of every departure from the standard."""
    with warnings.catch_warnings(action="ignore"), _bytes(path) as file:
        try:
            yield _read_headers(file)
        except EOFError:
            raise truncated(path) from None


def _find_frames(path: Path, parts: Any) -> int:
    """The first unit that holds a cube, or else the first that holds a picture."""
    pictures = []
    for index, part in enumerate(parts):
        if part.is_image and len(part.shape) >= 2:
            if any(size > 1 for size in part.shape[:-2]):
                return index
            pictures.append(index)
    if not pictures:
        raise InputError(f"{path} holds no picture, or is truncated before it")
    return pictures[0]


def _physical(stored: Array, header: fits.Header) -> Array:
    """Apply BSCALE, BZERO and BLANK. Unsigned integers, which FITS stores shifted, stay so."""
    values = as_frame(stored)
    scale, zero = header.get("BSCALE", 1), header.get("BZERO", 0)
    blank = header.get("BLANK") if values.dtype.kind != "f" else None
    if scale == 1 and blank is None:
        if zero == 0:
            return values
        if values.dtype.kind == "i" and zero == -np.iinfo(values.dtype).min:
            unsigned = np.dtype(f"u{values.itemsize}")
            return values.view(unsigned) + unsigned.type(zero)
    real = values.astype(np.result_type(values.dtype, np.float32)) * float(scale) + float(zero)
    real[values == blank] = np.nan
    return real
