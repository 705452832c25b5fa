"""Read a folder of numbered pictures, or of stacks or videos that continue one another."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import groupby
from pathlib import Path

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Indices, Progress
from robustpca.io.failures import decoding
from robustpca.io.recordings.axes import (
    CHANNEL,
    DEFAULT,
    POSITION,
    TIME,
    joined,
    stands_in_for_time,
)
from robustpca.io.recordings.kinds import FITS, MICROSCOPES, PICTURES, TIFF, VIDEOS, open_file
from robustpca.io.recordings.recording import Axis, Format, Recording, Selection, Shape, unequal
from robustpca.io.recordings.series import named_axes, one_series
from robustpca.io.recordings.tiff_format import TiffFormat


def open_folder(folder: Path, progress: Progress) -> Recording:
    files = _candidates(folder)
    part = next((open_file(file) for file in files if ".ome." in file.name.lower()), None)
    if part and part.siblings and set(files) <= set(part.siblings()):
        return join_files(folder, files, progress, one_set=True)
    return join_files(folder, one_series(folder, files), progress)


def join_files(
    folder: Path, files: list[Path], progress: Progress, one_set: bool = False
) -> Recording:
    """All their pictures. The files of `one_set` know their places; others' names may tell."""
    first = open_file(files[0])
    # Of each file only these are kept, and no header: there may be very many.
    counts, declared, times, seconds = [], [], [], 0.0
    separable = True
    shape, may_be_gray, tint = first.shape, True, 0
    for done, file in enumerate(files, 1):
        piece = open_file(file)
        # A gray stack's short end of three frames may have been saved as one RGB picture.
        stacks = max(first.count, piece.count) > 1 and not (first.read_gray or piece.read_gray)
        if piece.shape[:2] != first.shape[:2] or (stacks and piece.shape != first.shape):
            raise unequal(folder, file.name, piece.shape, files[0].name, first.shape)
        if piece.depth != first.depth:
            raise unequal(folder, file.name, piece.depth, files[0].name, first.depth)
        if piece.shape[2:]:
            shape, may_be_gray = piece.shape, may_be_gray and piece.read_gray is not None
        counts.append(piece.count)
        declared.append(piece.axes)
        own = np.full(piece.count, np.nan) if piece.times is None else piece.times
        # A video's times start at 0, and it is taken to begin where the one before it ends.
        times.append(own + seconds)
        seconds += own[-1] + 1 / piece.rate if piece.rate else 0
        tint, separable = max(tint, piece.tint), separable and piece.separable
        progress("Checking files", done, len(files))
    if shape[2:] and files[0].name.lower().endswith(FITS):
        raise InputError(f"{folder} mixes FITS files with colour pictures; keep one kind in it")
    axes, starts = joined(declared, counts), np.cumsum([0, *counts])
    if not one_set:
        axes.pop(TIME, None)
        if files[0].name.lower().endswith(TIFF) and stands_in_for_time(first.axes):
            axes[DEFAULT] = axes.pop(CHANNEL)
        for kind, numbers in named_axes(files).items():
            named = Axis(np.repeat(numbers, counts), {})
            if kind not in axes or len(axes[kind].held) < 2:
                axes[kind] = named
            elif len(pairs := set(zip(named.at, axes[kind].at, strict=True))) > len(named.held):
                axes[POSITION] = named  # The names count something else than the files do.
            else:
                names = {int(number): axes[kind].names.get(at, "") for number, at in pairs}
                axes[kind] = named._replace(names=names)
    timed = not np.isnan(joined_times := np.concatenate(times)).any()
    if timed and first.rate and not np.isclose(seconds * first.rate, starts[-1], rtol=1e-4):
        rate = Fraction(starts[-1] / seconds).limit_denominator(1001)
        stack = isinstance(first.format, TiffFormat)
        output = first.format if stack else replace(first.format, rate=rate)  # type: ignore[type-var]
        first = replace(first, rate=rate, format=output)
    return replace(
        first,
        path=folder,
        count=sum(counts),
        shape=shape,
        read=lambda wanted: _read(files, starts, wanted, shape),
        read_gray=(lambda wanted: _read(files, starts, wanted, shape[:2]))
        if shape[2:] and may_be_gray
        else None,
        tint=tint,
        own_format=lambda selection: _own_format(first, files, starts, selection),
        axes=axes,
        siblings=None,
        times=joined_times if timed else None,
        separable=separable,
    )


def _own_format(first: Recording, files: list[Path], starts: Indices, chosen: Selection) -> Format:
    """A FITS header tells when its frame was taken, so it comes from the first that is used."""
    at = starts.searchsorted(chosen.start, "right") - 1
    if all(path.name.lower().endswith(FITS) for path in (first.path, files[at])):
        inside = replace(chosen, start=int(chosen.start - starts[at]), across_files=True)
        return open_file(files[at]).format_of(inside)
    return first.format.selected(chosen)


def _read(
    files: list[Path], starts: Indices, wanted: Sequence[int], shape: Shape
) -> Iterator[Array]:
    for at, inside in groupby(wanted, lambda index: starts.searchsorted(index, "right") - 1):
        piece = open_file(files[at])
        read = piece.read if shape[2:] else piece.read_gray or piece.read
        with decoding(files[at]):
            for frame in read([index - int(starts[at]) for index in inside]):
                # Some programs save a picture as gray whenever it happens to have no colour.
                yield frame if frame.ndim == len(shape) else np.dstack([frame] * 3)


def _candidates(folder: Path) -> list[Path]:
    """Videos may be previews of stacks or pictures, or have thumbnails and small arrays by them."""
    shown = sorted(p for p in folder.iterdir() if not p.name.startswith(".") and not p.is_dir())
    stacks, pictures, videos = (
        [path for path in shown if path.name.lower().endswith(kind)]
        for kind in ((*TIFF, *FITS, *MICROSCOPES, ".npy"), PICTURES, VIDEOS)
    )
    files = stacks + pictures
    if len(pictures) <= len(videos) > len(stacks) and (not stacks or _size(videos) > _size(stacks)):
        files = videos
    if not files:
        raise InputError(f"{folder} holds no picture: no PNG, JPEG, TIFF, FITS, video or the like")
    return files


def _size(files: list[Path]) -> int:
    return sum(file.stat().st_size for file in files)
