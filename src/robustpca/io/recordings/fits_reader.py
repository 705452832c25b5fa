"""Read FITS cubes, or extensions of one frame each: plain, gzipped or tile-compressed."""

import gzip
import math
import re
import warnings
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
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
from robustpca.io.recordings.raw import check_length, read_raw
from robustpca.io.recordings.recording import (
    Recording,
    Selection,
    as_frame,
    damaged,
    frame_shape,
    truncated,
)

# Up to three unnamed pictures may well be one exposure with its errors and flags.
_FEWEST_FRAMES = 4
# The cards, and the extensions' names, by which mosaic cameras tell their detectors apart.
_DETECTOR_CARDS = ("DETSEC", "CCDCHIP", "CCDNAME", "CCDNUM", "CCDID", "AMPNAME", "ESO DET CHIP ID")
_DETECTOR_NAME = re.compile(r"CCD|CHIP|AMP|DET")
_KNOWN_UNITS = (fits.PrimaryHDU, fits.ImageHDU, fits.BinTableHDU, fits.TableHDU)
_MOST_COUNT = 999  # The standard's limit on axes and on a table's columns.
_WAY_OUT = "save the frames as one cube, or each as its own file in a folder"


class _Unit(NamedTuple):
    """Where a header-and-data unit's values lie, and how they are stored."""

    number: int
    header: fits.Header
    stored: np.dtype
    offset: int
    tiled: bool


def open_fits(path: Path) -> Recording:
    with _parts(path) as parts:
        numbers, why_single = _find_frames(path, parts)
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
                else:  # `section` seeks back after each read, which unpacks a gzipped file anew.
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
            _check_counts(path, file)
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


def _check_counts(path: Path, file: IO[bytes]) -> None:
    """astropy loops up to any count that a header claims, and reads only the tiles it claims."""
    # A header that cannot be parsed matters only if the frames need it, and is refused then.
    start, cause = 0, None
    with suppress(OSError, ValueError, LookupError, TypeError, ArithmeticError, fits.VerifyError):
        while not cause and file.read(8) in (b"SIMPLE  ", b"XTENSION"):
            file.seek(start)
            header = fits.Header.fromfile(file)
            if any(header.get(key, 0) > _MOST_COUNT for key in ("NAXIS", "ZNAXIS", "TFIELDS")):
                cause = f"a header claims more than {_MOST_COUNT} axes or columns"
            elif header.get("ZIMAGE") and header["NAXIS2"] > _tiles(header):
                cause = "a header counts fewer tiles than it holds"
            else:
                start = file.seek(max(header.data_size_padded, 0), 1)
    if cause:
        raise damaged(path, cause)
    file.seek(0)


def _tiles(header: fits.Header) -> int:
    """Unless it is stated, a tile is one row."""
    sizes = {axis: header[f"ZNAXIS{axis}"] for axis in range(1, header["ZNAXIS"] + 1)}
    return math.prod(
        math.ceil(size / header.get(f"ZTILE{axis}", size if axis == 1 else 1))
        for axis, size in sizes.items()
    )


def _find_frames(path: Path, parts: Any) -> tuple[list[int], str | None]:
    """The first cube, a series of pictures, or else the first picture and why it is alone."""
    pictures = []
    for index, part in enumerate(parts):
        if not _is_sound(part):
            raise damaged(path, f"the header of its extension {index} cannot be read")
        if part.is_image and len(part.shape) >= 2:
            if any(size > 1 for size in part.shape[:-2]):
                return [index], None
            pictures.append(index)
    if not pictures:
        raise InputError(f"{path} holds no picture, or is truncated before it")
    if len(pictures) > 1 and (doubt := _doubt([parts[index] for index in pictures])):
        return pictures[:1], f"holds {len(pictures)} separate pictures, {doubt}; {_WAY_OUT}"
    return pictures, None


def _is_sound(part: Any) -> bool:
    """False of a picture that one wrong card has turned into something else."""
    if not isinstance(part, _KNOWN_UNITS):
        return False
    if part.is_image:
        emptied = isinstance(part, fits.CompImageHDU) and not part.shape
        return len(part.shape) >= 2 or not (emptied or part.header.get("NAXIS2"))
    return "ZCMPTYPE" not in part.header


def _doubt(pictures: list[Any]) -> str | None:
    """What speaks against the pictures being one scene at successive times."""
    names = [part.name.upper() for part in pictures if part.name != "PRIMARY"]
    kinds = list(dict.fromkeys(re.sub(r"[\d\W_]", "", name) for name in names))
    if len(kinds) > 1:
        return f"which are planes of different kinds ({', '.join(kinds[:5])}) and not frames"
    if len({part.shape for part in pictures}) > 1:
        return "which are of unequal size"
    if _DETECTOR_NAME.search("".join(kinds)) or any(
        len({part.header.get(card) for part in pictures}) > 1 for card in _DETECTOR_CARDS
    ):
        return "which come from different detectors and are not frames"
    if len(pictures) < _FEWEST_FRAMES:
        return "too few to tell frames from the planes of one exposure"
    return None
