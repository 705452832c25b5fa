"""NumPy's .npy files, read and written."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from robustpca.base.errors import InputError
from robustpca.base.threads import spans
from robustpca.base.types import Array
from robustpca.io.recordings.raw import check_length, read_raw, write_raw
from robustpca.io.recordings.recording import (
    Recording,
    Selection,
    Shape,
    Write,
    as_frame,
    frame_shape,
    truncated,
    usable,
)

# In Fortran order every frame is spread over the whole file, so each sweep gathers this many bytes
# of frames: a sixth of the command's memory budget.
_GATHERED_BYTES = 256 * 2**20
# Large enough that a read's overhead vanishes, small enough to stay in the cache.
_READ_BYTES = 2**20


def open_npy(path: Path) -> Recording:
    with path.open("rb") as file:
        old = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
        stored, fortran, depth = read_header(file)
        offset = file.tell()
    if len(stored) == 2 or stored[2:] == (3,):  # One gray or RGB picture.
        stored = (1, *stored)
    if len(stored) not in (3, 4) or stored[3:] == (2,) or stored[0] < 0:
        raise InputError(
            f"{path} holds an array of shape {stored}, but a recording is "
            "(frames, height, width) or (frames, height, width, 3)"
        )
    shape = frame_shape(path, stored[1:], depth)
    check_length(path, offset, stored, depth)

    def read(wanted: Sequence[int]) -> Iterator[Array]:
        with path.open("rb") as file:
            if fortran:
                yield from map(as_frame, _gather(path, file, offset, stored, depth, wanted))
            else:
                yield from map(as_frame, read_raw(path, file, offset, stored[1:], depth, wanted))

    return Recording(path, stored[0], shape, usable(depth), NpyFormat(), read)


def _gather(
    path: Path, file: IO[bytes], offset: int, stored: Shape, depth: np.dtype, wanted: Sequence[int]
) -> Iterator[Array]:
    """Frames of an array in Fortran order, where each pixel's values lie together."""
    count, pixels = stored[0], math.prod(stored[1:])
    for batch in spans(len(wanted), _GATHERED_BYTES // (pixels * depth.itemsize)):
        times = wanted[batch]
        frames = np.empty((len(times), pixels), depth)
        file.seek(offset)
        for span in spans(pixels, _READ_BYTES // (count * depth.itemsize)):
            series = np.empty((span.stop - span.start, count), depth)
            if file.readinto(series.data) < series.nbytes:  # type: ignore[attr-defined]
                raise truncated(path)
            frames[:, span] = series[:, times].T
        # Copies, so that a frame which the caller keeps doesn't keep its whole batch.
        yield from (frame.reshape(stored[1:], order="F").copy() for frame in frames)
        del frames


class NpyFormat:
    """The arrays that `robustpca.separate` returns: floats, and a mask of bools."""

    suffix = ".npy"

    def selected(self, selection: Selection) -> "NpyFormat":
        return self

    def layer(
        self, path: Path, name: str, shape: Shape, depth: np.dtype
    ) -> AbstractContextManager[Write]:
        stored = np.dtype(bool) if name == "mask" else np.result_type(depth, np.float32)
        header = {"descr": npy.dtype_to_descr(stored), "fortran_order": False, "shape": shape}
        with path.open("wb") as file:
            npy.write_array_header_1_0(file, header)
            return write_raw(path, file.tell(), stored)
