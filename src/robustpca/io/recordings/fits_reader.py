"""Read FITS cubes, or extensions of one frame each: plain, gzipped or tile-compressed."""

import gzip
import math
import warnings
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from astropy.io import fits

from robustpca.base.errors import InputError
from robustpca.base.types import Array
from robustpca.io.failures import decoding
from robustpca.io.recordings.axes import CHANNEL, PLANE, TIME, grid, joined, lone_channel
from robustpca.io.recordings.fits_format import BITPIX, BLOCK_BYTES, FitsFormat
from robustpca.io.recordings.fits_header import axis_kind, pixel_in, times_in
from robustpca.io.recordings.fits_units import check_counts, find_frames
from robustpca.io.recordings.raw import check_length, read_raw
from robustpca.io.recordings.recording import (
    Recording,
    Selection,
    as_frame,
    damaged,
    frame_shape,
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
        if min(leading, default=0) < 0:
            raise damaged(path, f"it claims an array of shape {whole}")
        shape = frame_shape(path, (height, width), _stored(path, parts[numbers[0]].header))
        units = [_unit(path, parts[number], number) for number in numbers]
        primary = parts[0].header.copy()
        if (each := math.prod(leading)) == 1:
            _check_none_lost(path, parts)
    kinds = [axis_kind(units[0].header, len(whole) - place) for place in range(len(leading))]
    long = [place for place, size in enumerate(leading) if size > 1]
    timed = [place for kind in (TIME, None) for place in long if kinds[place] == kind]
    # Where no axis is time, a lone one stands in for it.
    time_axis = len(whole) - (timed or long)[0] if long else 3
    axes = grid(kinds, leading) if len(long) > len(timed[:1]) else {}
    if not axes:
        filters = (str(unit.header.get("FILTER", primary.get("FILTER", ""))) for unit in units)
        pieces = [{CHANNEL: lone_channel(each, name)} for name in filters]
        axes = joined(pieces, [each] * len(units))
    depth = np.result_type(*{_physical(np.zeros(1, u.stored), u.header).dtype for u in units})

    def format_of(unit: _Unit, time_axis: int = time_axis) -> FitsFormat:
        with decoding(path), warnings.catch_warnings(action="ignore"):
            return FitsFormat.of(unit.header, primary if unit.number else None, time_axis)

    def own_format(selection: Selection) -> FitsFormat:
        first, start = divmod(selection.start, each)
        # The picture's place on each of the axes 3, 4 and so on.
        place = dict(enumerate(map(int, np.unravel_index(start, leading or [1])[::-1]), 3))
        # Where each file is one time of several channels, time needs an axis of its own.
        added = selection.across_files and not timed and bool({CHANNEL, PLANE} & set(kinds))
        axis = len(whole) + 1 if added else time_axis
        start = place.pop(axis, 0)
        return format_of(units[first], axis).at(place).selected(replace(selection, start=start))

    def read(wanted: Sequence[int]) -> Iterator[Array]:
        with _bytes(path) as file:
            with warnings.catch_warnings(action="ignore"):
                parts = _read_headers(file) if any(unit.tiled for unit in units) else []
            for index in wanted:
                unit, time = units[index // each], index % each
                if unit.tiled:
                    where = tuple(map(int, np.unravel_index(time, leading))) if leading else ()
                    with warnings.catch_warnings(action="ignore"):
                        frame = parts[unit.number].section[(*where, ...)]
                else:
                    (frame,) = read_raw(path, file, unit.offset, shape, unit.stored, [time])
                yield _physical(frame, unit.header).astype(depth, copy=False)

    recording = Recording(path, each * len(units), shape, depth, format_of(units[0]), read)
    with warnings.catch_warnings(action="ignore"):
        headers = [ChainMap(unit.header, primary) for unit in units]
        times = np.concatenate([times_in(header, leading) for header in headers])
        recording = replace(recording, times=times, **pixel_in(headers[0]))
    return replace(recording, own_format=own_format, why_single=why_single, axes=axes)


def _stored(path: Path, header: fits.Header) -> np.dtype:
    scales = [header.get(key, 0) for key in ("BSCALE", "BZERO")]
    if header.get("BITPIX") not in BITPIX or not all(isinstance(n, int | float) for n in scales):
        raise damaged(path, "its header does not say how its values are stored")
    return np.dtype(BITPIX[header["BITPIX"]])


def _unit(path: Path, part: Any, number: int) -> _Unit:
    header, place = part.header.copy(), part.fileinfo()
    tiled = isinstance(part, fits.CompImageHDU)
    if not _is_gzipped(path):
        if tiled:
            check_length(path, place["datLoc"], (place["datSpan"],), np.dtype(np.uint8))
        else:
            check_length(path, place["datLoc"], part.shape, _stored(path, header))
    return _Unit(number, header, _stored(path, header), place["datLoc"], tiled)


def _check_none_lost(path: Path, parts: Any) -> None:
    """Without a word, astropy stops at a damaged header, or steps over the ones after it."""
    end = parts[-1].fileinfo()["datLoc"] + parts[-1].fileinfo()["datSpan"]
    found = 0
    with _bytes(path) as file:
        for number, block in enumerate(iter(lambda: file.read(BLOCK_BYTES), b"")):
            after = number * BLOCK_BYTES == end and (block[:1] == b"X" or b"NAXIS" in block)
            found += after or block.startswith(b"XTENSION=")
    if found != len(parts) - 1:
        raise InputError(f"{path} is damaged or truncated: not all its extensions can be read")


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
            check_counts(path, file)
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
