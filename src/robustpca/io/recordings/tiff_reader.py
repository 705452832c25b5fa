"""Read TIFF stacks: plain, ImageJ's, OME's and ScanImage's."""

import logging
import math
import re
import struct
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import TiffFile

from robustpca.base.errors import InputError
from robustpca.base.threads import thread_count
from robustpca.base.types import Array
from robustpca.io.recordings import ome
from robustpca.io.recordings.axes import TIME
from robustpca.io.recordings.raw import check_length, read_raw
from robustpca.io.recordings.recording import (
    Axes,
    Axis,
    Recording,
    Shape,
    as_frame,
    check_size,
    frame_shape,
    truncated,
    unequal,
    usable,
    whole_number,
)
from robustpca.io.recordings.tiff_axes import page_axes
from robustpca.io.recordings.tiff_format import TiffFormat
from robustpca.io.recordings.tiff_pixels import Pixels, pixels_of
from robustpca.io.recordings.units import in_seconds

# tifffile logs damage and reads on. The checks here refuse it, with one message.
logging.getLogger("tifffile").addHandler(logging.NullHandler())
# With these, tifffile would open other files, or infer pages that it has not seen.
_AS_THEY_ARE = dict.fromkeys(
    ["_multifile", "is_lsm", "is_mmstack", "is_ndpi", "is_scanimage"], False
)
_SCANIMAGE_TIME = re.compile(r'frameTimestamps_sec"?\s*[=:]\s*([-+.\deE]+)')


def open_tiff(path: Path) -> Recording:
    with _open(path) as tiff:
        _check_ends(path, tiff)
        first = tiff.pages.first
        stamps, offsets = _check_pages(path, tiff)
        present = list(stamps)
        pixels = pixels_of(path, tiff)
        part = ome.Part.of(path, tiff.ome_metadata) if tiff.ome_metadata else None
        pages, axes = page_axes(path, tiff, present, part)
        shape = frame_shape(
            path, _stored_shape(path, first)[:2] + (3,) * pixels.colour, pixels.depth
        )
        output = TiffFormat.of(tiff, part and part.pixels)
        times = np.array([stamps.get(page, np.nan) for page in pages])
        if part and np.isnan(times).any():
            stated = dict(
                zip(present, part.times(len(present), first.samplesperpixel), strict=True)
            )
            times = np.array([stated.get(page, np.nan) for page in pages])
        # Past 4 GB ImageJ describes only the first page, and the others' pixels follow it.
        if len(pages) > len(present):
            if len(present) > 1 or not first.is_final or first.dtype is None:
                raise truncated(path)
            check_length(path, first.dataoffsets[0], (len(pages), *first.shape), first.dtype)
            offsets = {page: first.dataoffsets[0] + page * first.nbytes for page in pages}

    def read(wanted: Sequence[int], colour: bool = pixels.colour) -> Iterator[Array]:
        with _open(path) as tiff:
            for index in wanted:
                number, sample = pages[index // pixels.channels], index % pixels.channels
                # Parsing a page's tags takes longer than reading its pixels, if they lie plainly.
                offset = None if pixels.coded and number in stamps else offsets.get(number)
                page = tiff.pages.get(0 if offset else number)
                values = pixels.decode(page, partial(_samples, path, page, offset))
                yield as_frame(values if colour else values[..., sample])

    return Recording(
        path,
        len(pages) * pixels.channels,
        shape,
        usable(pixels.depth),
        output,
        read,
        partial(read, colour=False) if pixels.coded else None,
        axes=_with_samples(axes, len(pages), pixels),
        siblings=part and part.siblings,
        times=times.repeat(pixels.channels),
        separable=True,
        **output.pixel,
    )


def _open(path: Path) -> TiffFile:
    options: dict[str, Any] = _AS_THEY_ARE
    return TiffFile(path, **options)


def _samples(path: Path, page: Any, offset: int | None) -> Array:
    """(H, W, samples) of a page, or of one like it whose pixels lie at `offset`."""
    if offset:
        file, depth = page.parent.filehandle, page.dtype.newbyteorder(page.parent.byteorder)
        (values,) = read_raw(path, file, offset, page.shape, depth, [0])
    else:
        values = page.asarray(maxworkers=thread_count())
        if values.size != page.size:
            raise truncated(path)
    values = values.reshape(page.shape)
    return np.moveaxis(values, 0, -1) if page.axes == "SYX" else np.atleast_3d(values)


def _with_samples(axes: Axes, pages: int, pixels: Pixels) -> Axes:
    """Each of a page's samples is a picture of its own."""
    count, along = pixels.channels, pixels.along
    axes = {kind: axis._replace(at=axis.at.repeat(count)) for kind, axis in axes.items()}
    if count == 1 or along == TIME:
        return axes
    outer = axes[along].at * count if along in axes else 0
    return axes | {along: Axis(outer + np.tile(np.arange(count), pages), {})}


def _check_ends(path: Path, tiff: TiffFile) -> None:
    """The last page that can be read must not point to another."""
    if not len(tiff.pages):
        raise truncated(path)
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    pointer = tiff.filehandle.read(tiff.tiff.offsetsize)
    if len(pointer) < tiff.tiff.offsetsize or struct.unpack(tiff.tiff.offsetformat, pointer)[0]:
        raise truncated(path)


def _stored_shape(path: Path, page: Any) -> Shape:
    if page.axes not in ("YX", "YXS", "SYX"):
        raise InputError(f"{path} holds a volume in one page; save it with one frame a page")
    sizes = page.imagelength, page.imagewidth, page.tiledepth, page.tilelength, page.tilewidth
    height, width, *_ = [whole_number(path, "size", size) for size in sizes]
    check_size(path, height, width)
    if page.is_tiled:
        check_size(path, page.tiledepth * page.tilelength, page.tilewidth)
    return (height, width) if page.axes == "YX" else (height, width, int(page.samplesperpixel))


def _check_pages(path: Path, tiff: TiffFile) -> tuple[dict[int, float], dict[int, int]]:
    """The pages that are frames, not thumbnails, must be whole and alike.

    Returns the time of each, and the offsets of those whose pixels need no decoding.
    """
    first = tiff.pages.first
    pages: dict[int, float] = {}
    offsets = {}
    expected = _stored_shape(path, first)
    for index in range(len(tiff.pages)):
        page = tiff.pages.get(index).aspage()
        if page.is_reduced and page.shape != first.shape:
            continue
        if (found := _stored_shape(path, page)) != expected:
            raise unequal(path, f"frame {len(pages)}", found, "the first", expected)
        if page.dtype != first.dtype:
            raise unequal(path, f"frame {len(pages)}", page.dtype, "the first", first.dtype)
        ends = [sum(part) for part in zip(page.dataoffsets, page.databytecounts, strict=False)]
        if len(ends) < math.prod(page.chunked) or max(ends) > tiff.filehandle.size:
            raise truncated(path)
        pages[index] = _time_stamp(page)
        if page.is_final and page.axes == first.axes:
            offsets[index] = page.dataoffsets[0]
    return pages, offsets


def _time_stamp(page: Any) -> float:
    """ScanImage's or Micro-Manager's. TIFF's own DateTime tells only when a file was written."""
    if stamp := _SCANIMAGE_TIME.search(page.description):
        return in_seconds(stamp[1], "s")
    described = page.tags.valueof("MicroManagerMetadata")
    return in_seconds(isinstance(described, dict) and described.get("ElapsedTime-ms"), "ms")
