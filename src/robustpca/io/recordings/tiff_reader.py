"""Read TIFF stacks: plain, ImageJ's and OME's."""

import logging
import math
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import TiffFile

from robustpca.base.errors import InputError
from robustpca.base.threads import thread_count
from robustpca.base.types import Array
from robustpca.io.recordings.raw import check_length, read_raw
from robustpca.io.recordings.recording import (
    Recording,
    Shape,
    as_frame,
    check_size,
    frame_shape,
    truncated,
    unequal,
    usable,
)
from robustpca.io.recordings.tiff_format import TiffFormat

# tifffile logs damage and reads on. The checks here refuse it, with one message.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

# ScanImage interleaves the pages of its channels, and lists the channels so.
_SCANIMAGE_CHANNELS = re.compile(r"hChannels\.channelSave = \[(\d[\d; ]*)\]")


def open_tiff(path: Path) -> Recording:
    with _open(path) as tiff:
        _check_ends(path, tiff)
        first = tiff.pages.first
        stored, depth = _stored_shape(path, first), first.dtype
        if depth is None:
            raise InputError(f"{path} stores its values in a form that cannot be read")
        shape = frame_shape(path, stored, depth)
        pages = _check_pages(path, tiff)
        output = TiffFormat.of(tiff)
        count = _declared_count(path, tiff, output, len(pages))
        # Past 4 GB ImageJ describes only the first page, and the others' pixels follow it.
        headless = count > len(pages)
        offset, raw_depth = first.dataoffsets[0], depth.newbyteorder(tiff.byteorder)
        if headless:
            if len(pages) > 1 or not first.is_final or first.axes == "SYX":
                raise truncated(path)
            check_length(path, offset, (count, *stored), depth)

    def read_headless(wanted: range) -> Iterator[Array]:
        with path.open("rb") as file:
            yield from map(as_frame, read_raw(path, file, offset, stored, raw_depth, wanted))

    def read_pages(wanted: range) -> Iterator[Array]:
        with _open(path) as tiff:
            for index in wanted:
                page = tiff.pages.get(pages[index])
                pixels = page.asarray(maxworkers=thread_count()).reshape(page.shape)
                yield as_frame(np.moveaxis(pixels, 0, -1) if page.axes == "SYX" else pixels)

    read = read_headless if headless else read_pages
    return Recording(path, count, shape, usable(depth), output, read)


def _open(path: Path) -> TiffFile:
    """Open this file alone, and take its pages as they are, whoever wrote them."""
    return TiffFile(path, _multifile=False, is_lsm=False, is_ndpi=False, is_scanimage=False)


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
    if page.is_tiled:
        check_size(path, page.tiledepth * page.tilelength, page.tilewidth)
    if page.axes == "YX":
        return int(page.imagelength), int(page.imagewidth)
    return int(page.imagelength), int(page.imagewidth), int(page.samplesperpixel)


def _check_pages(path: Path, tiff: TiffFile) -> list[int]:
    """The numbers of the pages that are frames, not thumbnails. They must be whole and alike."""
    first = tiff.pages.first
    pages: list[int] = []
    expected = _stored_shape(path, first)
    for index in range(len(tiff.pages)):
        page = tiff.pages.get(index).aspage()
        if page.is_reduced and page.shape != first.shape:
            continue
        if (found := _stored_shape(path, page)) != expected:
            raise unequal(path, f"frame {len(pages)}", found, "the first", expected)
        if page.dtype != first.dtype:
            raise InputError(
                f"{path} has frames of unequal depth: frame {len(pages)} is {page.dtype}, "
                f"but the first is {first.dtype}"
            )
        ends = [sum(part) for part in zip(page.dataoffsets, page.databytecounts, strict=False)]
        if len(ends) < math.prod(page.chunked) or max(ends) > tiff.filehandle.size:
            raise truncated(path)
        pages.append(index)
    return pages


def _declared_count(path: Path, tiff: TiffFile, output: TiffFormat, pages: int) -> int:
    """The number of frames by the file's description, which must have one axis of frames."""
    described, first = output.described, tiff.pages.first
    if output.flavour == "imagej":
        axes = {name: described.get(name, 1) for name in ("frames", "slices", "channels")}
    elif output.flavour == "ome":
        names = {"frames": "SizeT", "slices": "SizeZ", "channels": "SizeC"}
        axes = {name: int(described.get(key, 1)) for name, key in names.items()}
        axes["channels"] //= first.samplesperpixel
        if (each := math.prod(axes.values())) > 1:
            axes["positions"] = pages // each
    elif saved := _SCANIMAGE_CHANNELS.search(first.software + first.description):
        channels = len(re.findall(r"\d+", saved[1]))
        axes = {"frames": pages // channels, "channels": channels}
    else:
        leading = described.get("shape", [])[: -first.ndim]
        if described.get("shape", [])[-1:] == [1]:  # A trailing axis for the one gray channel.
            leading = leading[:-1]
        axes = {f"along axis {axis}": size for axis, size in enumerate(leading)}
    several = [f"{size} {name}" for name, size in axes.items() if size > 1]
    if len(several) > 1:
        raise InputError(
            f"{path} is a hyperstack of {' × '.join(several)}, but a recording has one picture "
            "at each time; save one channel and one slice as its own file"
        )
    if output.flavour == "imagej":
        return max(pages, int(described.get("images", 1)))
    return max(pages, int(math.prod(axes.values()))) if described.get("truncated") else pages
