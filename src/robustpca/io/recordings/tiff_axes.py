"""Take the axes of a TIFF file's pages from its description."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import TiffFile

from robustpca.base.errors import InputError
from robustpca.io.recordings import ome
from robustpca.io.recordings.axes import CHANNEL, PLANE, POSITION, SLICE, TIME, grid, joined
from robustpca.io.recordings.recording import Axes, Axis, truncated, whole_number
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
    kept = set(pages)
    series = [one for one in tiff.series if one.keyframe.index in kept]
    leading = [_leading(path, one, len(pages)) for one in series]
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


def _leading(path: Path, series: Any, pages: int) -> tuple[str, tuple[int, ...]]:
    """A series' axes and their sizes, without those of one page."""
    shape, size = series.shape, series.keyframe.size
    count = next(at for at in range(len(shape), -1, -1) if math.prod(shape[at:]) >= size or not at)
    if math.prod(shape[:count]) > max(pages, path.stat().st_size // series.keyframe.nbytes):
        raise truncated(path)
    return series.axes[:count], shape[:count]


def _missing(path: Path) -> int:
    raise truncated(path)
