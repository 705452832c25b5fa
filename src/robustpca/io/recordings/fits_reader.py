"""Read FITS cubes, or extensions of one frame each: plain, gzipped or tile-compressed."""

import gzip
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from astropy.io import fits

from robustpca.base.errors import InputError
from robustpca.base.types import Array
from robustpca.io.recordings.fits_format import BITPIX, FitsFormat
from robustpca.io.recordings.fits_units import find_frames
from robustpca.io.recordings.raw import check_length, read_raw
from robustpca.io.recordings.recording import (
    Recording,
    Selection,
    as_frame,
    frame_shape,
    reading,
    truncated,
)


class _Unit(NamedTuple):
    """Where a header-and-data unit's values lie, and how they are stored."""

    number: int
    header: fits.Header
    stored: np.dtype
    offset: int
    tiled: bool


def open_fits(path: Path) -> Recording:
    with _parts(path) as parts:
        numbers, why_single = find_frames(path, parts)
        *leading, height, width = whole = parts[numbers[0]].shape
        if sum(size != 1 for size in leading) > 1 or min(leading, default=0) < 0:
            raise InputError(
                f"{path} holds an array of shape {whole}, but a recording has one picture "
                "at each time; save one plane or wavelength as its own cube"
            )
        shape = frame_shape(path, (height, width), _stored(parts[numbers[0]].header))
        units = [_unit(path, parts[number], number) for number in numbers]
        primary = parts[0].header.copy()
        if len(units) > 1:
            _check_no_more(path, parts[-1].fileinfo())
    each = int(np.prod(leading))
    depth = np.result_type(*{_physical(np.zeros(1, u.stored), u.header).dtype for u in units})

    def format_of(unit: _Unit) -> FitsFormat:
        with reading(path), warnings.catch_warnings(action="ignore"):
            return FitsFormat.of(unit.header, primary if unit.number else None)

    def own_format(selection: Selection) -> FitsFormat:
        first, start = divmod(selection.start, each)
        return format_of(units[first]).selected(replace(selection, start=start))

    def read(wanted: range) -> Iterator[Array]:
        with _bytes(path) as file:
            with warnings.catch_warnings(action="ignore"):
                parts = _read_headers(file) if any(unit.tiled for unit in units) else []
            for index in wanted:
                unit, time = units[index // each], index % each
                if unit.tiled:
                    where = tuple(time if size != 1 else 0 for size in leading)
                    with warnings.catch_warnings(action="ignore"):
                        frame = parts[unit.number].section[(*where, ...)]
                else:
                    one = range(time, time + 1)
                    (frame,) = read_raw(path, file, unit.offset, shape, unit.stored, one)
                yield _physical(frame, unit.header).astype(depth, copy=False)

    recording = Recording(path, each * len(units), shape, depth, format_of(units[0]), read)
    return replace(recording, own_format=own_format, why_single=why_single)


def _stored(header: fits.Header) -> np.dtype:
    return np.dtype(BITPIX[header["BITPIX"]])


def _unit(path: Path, part: Any, number: int) -> _Unit:
    header, place = part.header.copy(), part.fileinfo()
    tiled = isinstance(part, fits.CompImageHDU)
    if not _is_gzipped(path):
        if tiled:
            check_length(path, place["datLoc"], (place["datSpan"],), np.dtype(np.uint8))
        else:
            check_length(path, place["datLoc"], part.shape, _stored(header))
    return _Unit(number, header, _stored(header), place["datLoc"], tiled)


def _check_no_more(path: Path, last: dict[str, Any]) -> None:
    """astropy passes over a header that is cut short."""
    with _bytes(path) as file:
        file.seek(last["datLoc"] + last["datSpan"])
        if file.read(1) == b"X":  # Of XTENSION.
            raise truncated(path)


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
