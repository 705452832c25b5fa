"""Take the axes of a TIFF file's pages from its description."""

import json
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import TiffFile

from robustpca.base.errors import InputError
from robustpca.io.recordings import ome
from robustpca.io.recordings.axes import (
    CHANNEL,
    PLANE,
    POSITION,
    SLICE,
    TIME,
    grid,
    joined,
    lone_channel,
)
from robustpca.io.recordings.recording import Axes, Axis, Shape, truncated, whole_number
from robustpca.io.recordings.scanimage import scanimage_axes

# tifffile's codes. Wavelengths, lifetimes and phases are channels; all the rest are places.
KINDS = {"T": TIME, "Z": PLANE, "I": None, "Q": None} | dict.fromkeys("CSEHP", CHANNEL)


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
        axes = part.axes(len(pages), samples)
        _warn_of_unplaced(path, int((axes[POSITION].at < 0).sum()))
        return pages, axes
    if tiff.is_ome and not part and not tiff.is_imagej and len(pages) > 1:
        raise InputError(
            f"{path} leaves its axes to another OME file, which is missing; put that beside it"
        )
    if tiff.is_shaped and not part:
        leading = list(_appended(path, tiff, pages))
    elif tiff.flags - {"uniform", "bigtiff"}:
        kept = set(pages)
        series = [one for one in tiff.series if one.keyframe.index in kept]
        leading = [_leading(tiff, one.axes, one.shape) for one in series]
    else:
        return pages, {}
    counts = [math.prod(sizes) for _, sizes in leading]
    described = tiff.imagej_metadata or {}
    room = max(len(tiff.pages), path.stat().st_size // tiff.pages.first.nbytes)
    images = whole_number(path, "images", described.get("images", 0))
    if sum(counts) > room or images > max(sum(counts), len(pages)):
        raise truncated(path)
    if "slices" in described and not {"hyperstack", "frames", "channels"} & set(described):
        count = max(sum(counts), len(pages))
        return pages if count == len(pages) else [*range(count)], grid([SLICE], [count])
    names = part.channel_names if part else []
    pieces = [
        grid([KINDS.get(code, POSITION) for code in codes], sizes, names)
        for codes, sizes in leading
    ]
    axes = joined(pieces, counts)
    if sum(counts) > len(pages):
        return list(range(sum(counts))), axes
    if part:
        if len(names) == 1 and samples == 1:  # Other files of a folder may hold other channels.
            axes[CHANNEL] = lone_channel(sum(counts), names[0])
        if max(counts) > 1:
            axes[POSITION] = Axis(np.repeat(np.arange(len(counts)), counts), {})
        return [page.index if page else _missing(path) for one in series for page in one], axes
    # Pages past those that the description knows cannot be placed, unless it knows only time.
    placed = pages[: sum(counts)] if axes else pages
    _warn_of_unplaced(path, len(pages) - len(placed))
    return placed, axes


def shaped(page: Any) -> dict[str, Any]:
    """What tifffile wrote about the array that starts at this page."""
    text = page.shaped_description or ""
    if text.startswith("shape="):  # Its older form.
        return {"shape": re.findall(r"\d+", text)}
    return json.loads(text or "{}")


def _appended(path: Path, tiff: TiffFile, pages: list[int]) -> Iterator[tuple[str, Shape]]:
    """The leading axes of each array that was written to the file.

    `TiffFile.series` compares every array with every other: 6 s for 5,000 single frames.
    """
    done = 0
    while done < len(pages):
        described = shaped(tiff.pages.get(pages[done]).aspage())
        shape, codes = described.get("shape"), str(described.get("axes", "")).upper()
        shape = [whole_number(path, "shape", n) for n in shape] if isinstance(shape, list) else []
        outer, sizes = _leading(
            tiff, codes if len(codes) == len(shape) else "Q" * len(shape), shape
        )
        if any(code in "YX" and size > 1 for code, size in zip(outer, sizes, strict=True)):
            raise InputError(
                f"{path} has the axes {codes}, so its pages are not pictures; "
                "save it with Y and X last"
            )
        if len(sizes) == 1 and len(pages) > 1 and not described.get("truncated"):
            sizes = (min(sizes[0], len(pages) - done),)  # Pages copied out keep the description.
        yield outer, sizes
        done += max(math.prod(sizes), 1)


def _leading(tiff: TiffFile, codes: str, shape: Sequence[int]) -> tuple[str, Shape]:
    """An array's axes and their sizes, without those of one page."""
    size = tiff.pages.first.size
    count = next((at for at in range(len(shape), 0, -1) if math.prod(shape[at:]) >= size), 0)
    return codes[:count], tuple(shape[:count])


def _warn_of_unplaced(path: Path, count: int) -> None:
    if count:
        warnings.warn(f"left out {count} pages of {path} that it does not describe", stacklevel=2)


def _missing(path: Path) -> int:
    raise truncated(path)
