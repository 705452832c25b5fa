"""Read a folder of numbered pictures, or of stacks that continue one another."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Progress
from robustpca.io.recordings.kinds import FITS, PICTURES, TIFF, open_file
from robustpca.io.recordings.recording import Format, Recording, Selection, Shape, reading, unequal
from robustpca.io.recordings.series import one_series

# A file and its number of frames. Its header is not kept: there may be very many.
Piece = tuple[Path, int]


def open_folder(folder: Path, progress: Progress) -> Recording:
    files = _numbered_files(folder)
    first = open_file(files[0])
    pieces: list[Piece] = []
    shape, may_be_gray = first.shape, True
    for done, file in enumerate(files, 1):
        piece = open_file(file)
        if piece.shape[:2] != first.shape[:2]:
            raise unequal(folder, file.name, piece.shape, files[0].name, first.shape)
        if piece.depth != first.depth:
            raise InputError(
                f"{folder} has frames of unequal depth: {file.name} is {piece.depth}, "
                f"but {files[0].name} is {first.depth}"
            )
        if piece.shape[2:]:
            shape, may_be_gray = piece.shape, may_be_gray and piece.read_gray is not None
        pieces.append((file, piece.count))
        progress("Checking files", done, len(files))
    if shape[2:] and files[0].name.lower().endswith(FITS):
        raise InputError(f"{folder} mixes FITS files with colour pictures; keep one kind in it")
    return replace(
        first,
        path=folder,
        count=sum(count for _, count in pieces),
        shape=shape,
        read=lambda wanted: _read(pieces, wanted, shape),
        read_gray=(lambda wanted: _read(pieces, wanted, shape[:2]))
        if shape[2:] and may_be_gray
        else None,
        own_format=lambda selection: _own_format(first, pieces, selection),
    )


def _own_format(first: Recording, pieces: list[Piece], selection: Selection) -> Format:
    """A FITS header tells when its frame was taken, so it comes from the first that is used."""
    start = selection.start
    for file, count in pieces:
        if start < count:
            if all(path.name.lower().endswith(FITS) for path in (first.path, file)):
                return open_file(file).format_of(replace(selection, start=start))
            break
        start -= count
    return first.format.selected(selection)


def _read(pieces: list[Piece], wanted: range, shape: Shape) -> Iterator[Array]:
    start = 0
    for file, count in pieces:
        inside = wanted[bisect_left(wanted, start) : bisect_left(wanted, start + count)]
        if inside:
            piece = open_file(file)
            read = piece.read if shape[2:] else piece.read_gray or piece.read
            with reading(file):
                for frame in read(range(inside.start - start, inside.stop - start, inside.step)):
                    # Some programs save a picture as gray whenever it happens to have no colour.
                    yield frame if frame.ndim == len(shape) else np.dstack([frame] * 3)
        start += count


def _numbered_files(folder: Path) -> list[Path]:
    files = [
        path
        for path in folder.iterdir()
        if path.name.lower().endswith((*PICTURES, *TIFF, *FITS, ".npy"))
        and not path.name.startswith(".")
        and not path.is_dir()
    ]
    if not files:
        raise InputError(f"{folder} holds no picture: no PNG, JPEG, TIFF, FITS or the like")
    return one_series(folder, files)
