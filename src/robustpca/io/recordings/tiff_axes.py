"""Take the axes of a TIFF file's pages from its description."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import TiffFile

from robustpca.base.errors import InputError
from robustpca.io.recordings import ome
from robustpca.io.recordings.axes import CHANNEL, PLANE, POSITION, SLICE, TIME, grid, joined
from robustpca.io.recordings.recording import Axes, Axis, Shape, truncated, whole_number
from robustpca.io.recordings.scanimage import scanimage_axes

# tifffile's codes. Wavelengths, lifetimes and phases are channels; all the rest are places.
_KINDS = {"T": TIME, "Z": PLANE, "I": None, "Q": None} | dict.fromkeys("CSEHP", CHANNEL)


def page_axes(
    path: Path, tiff: TiffFile, pages: list[int], part: ome.Part | None
) -> tuple[list[int], Axes]:
    """The pages' numbers in the description's order, and where each lies.

    There are more than `pages` if only the first has a header, and the others' pixels follow it.
    """
    samples = tiff.pages.first.samplesperpixel
    if (axes := scanimage_axes(tiff, len(pages))) is not None:
        return pages, axes
    if part and not (part.is_whole(len(pages), samples) and tiff.series[0].kind == "ome"):
        return pages, part.axes(len(pages), samples)
    if tiff.is_ome and not part and not tiff.is_imagej and len(pages) > 1:
        raise InputError(
            f"{path} leaves its axes to another OME file, which is missing; put that beside it"
        )
    if tiff.is_shaped and not part:
        leading = list(_appended(path, tiff, pages))
    elif tiff.flags - {"uniform", "bigtiff"}:
        kept = set(pages)
        series = [one for one in tiff.series if one.keyframe.index in kept]
        leading = [_leading(path, tiff, one.axes, one.shape) for one in series]
    else:
        return pages, {}
    counts = [math.prod(sizes) for _, sizes in leading]
    described = tiff.imagej_metadata or {}
    if whole_number(path, "images", described.get("images", 0)) > max(sum(counts), len(pages)):
        raise truncated(path)
    plain = described and not {"hyperstack", "frames", "channels"} & set(described)
    kinds: dict[str, Any] = _KINDS | ({"Z": SLICE} if plain else {})
    names = part.channel_names if part else []
    pieces = [
        grid([kinds.get(code, POSITION) for code in codes], sizes, names)
        for codes, sizes in leading
    ]
    axes = joined(pieces, counts)
    if sum(counts) > len(pages):
        return list(range(sum(counts))), axes
    if part:
        if max(counts) > 1:
            axes[POSITION] = Axis(np.repeat(np.arange(len(counts)), counts), {})
        return [page.index if page else _missing(path) for one in series for page in one], axes
    # Pages past those that the description knows cannot be placed, unless it knows only time.
    return pages[: sum(counts)] if axes else pages, axes


def shaped(page: Any) -> dict[str, Any]:
    """What tifffile wrote about the array that starts at this page."""
    text = page.shaped_description or ""
    return json.loads(text) if text.startswith("{") else {}


def _appended(path: Path, tiff: TiffFile, pages: list[int]) -> Iterator[tuple[str, Shape]]:
    """The leading axes of each array that was written to the file.

    `TiffFile.series` compares every array with every other: 6 s for 5,000 single frames.
    """
    done = 0
    while done < len(pages):
        described = shaped(tiff.pages.get(pages[done]).aspage())
        shape, codes = described.get("shape"), str(described.get("axes", ""))
        shape = [whole_number(path, "shape", n) for n in shape] if isinstance(shape, list) else []
        leading = _leading(
            path, tiff, codes if len(codes) == len(shape) else "Q" * len(shape), shape
        )
        yield leading
        done += max(math.prod(leading[1]), 1)


def _leading(path: Path, tiff: TiffFile, codes: str, shape: Sequence[int]) -> tuple[str, Shape]:
    """An array's axes and their sizes, without those of one page."""
    first = tiff.pages.first
    count = next((at for at in range(len(shape), 0, -1) if math.prod(shape[at:]) >= first.size), 0)
    if math.prod(shape[:count]) > max(len(tiff.pages), path.stat().st_size // first.nbytes):
        raise truncated(path)
    return codes[:count], tuple(shape[:count])


def _missing(path: Path) -> int:
    raise truncated(path)
