"""Write the objects' numbers as a stack of label images, which Fiji and napari open."""

import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import tifffile

from robustpca.base.types import Array
from robustpca.io.recordings.recording import Recording
from robustpca.io.recordings.tiff_format import TiffFormat

LABELS = "labels.tif"
_STRIP_ROWS = 16


def label_type(tracks: int) -> np.dtype:
    return np.dtype(np.uint16 if tracks < 2**16 else np.uint32)


def write_labels(
    folder: Path, recording: Recording, pictures: Iterable[Array], count: int, depth: np.dtype
) -> None:
    height, width = recording.shape[:2]
    # Most strips hold nothing, and are compressed only once.
    empty = zlib.compress(np.zeros((_STRIP_ROWS, width), depth).data)

    def strips() -> Iterator[bytes]:
        for picture in pictures:
            for strip in np.split(picture, range(_STRIP_ROWS, height, _STRIP_ROWS)):
                plain = len(strip) == _STRIP_ROWS and not strip.max()
                yield empty if plain else zlib.compress(strip.data, 1)

    tiff = recording.format if isinstance(recording.format, TiffFormat) else TiffFormat()
    tifffile.imwrite(
        folder / LABELS,
        strips(),
        shape=(count, height, width),
        dtype=depth,
        bigtiff=count * height * width > 2**36,
        photometric="minisblack",
        compression="zlib",
        rowsperstrip=_STRIP_ROWS,
        resolution=tiff.resolution,
        resolutionunit=tiff.unit,
        metadata={"axes": "TYX"},
    )
