"""Frames as a file stores them: in its own levels, and one after another as in .npy or FITS."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from robustpca.base.compiled import kernel
from robustpca.base.types import Array
from robustpca.io.recordings.recording import Shape, Write, truncated


def read_raw(
    path: Path, file: IO[bytes], offset: int, shape: Shape, depth: np.dtype, wanted: Iterable[int]
) -> Iterator[Array]:
    """The wanted frames, each of `shape`. A memory map would keep all that it touched resident."""
    size = math.prod(shape) * depth.itemsize
    for index in wanted:
        file.seek(offset + index * size)
        data = bytearray(file.read(size))
        if len(data) < size:
            raise truncated(path)
        yield np.frombuffer(data, depth).reshape(shape)


def check_length(path: Path, offset: int, shape: Shape, depth: np.dtype) -> None:
    if offset + math.prod(shape) * depth.itemsize > path.stat().st_size:
        raise truncated(path)


@contextmanager
def write_raw(path: Path, offset: int, depth: np.dtype, gain: float = 1) -> Iterator[Write]:
    """Write frames, times `gain`, from `offset` on in a file that has its header already."""
    with path.open("r+b") as file:
        file.seek(offset)

        def write(frame: Array) -> None:
            file.write(to_levels(frame, depth, gain=gain).data)

        yield write


def layer_depth(name: str, depth: np.dtype) -> np.dtype:
    """The background keeps the input's type; the foreground needs one with a sign."""
    if name == "foreground":
        return np.dtype(np.int16) if depth.itemsize == 1 else np.result_type(depth, np.float32)
    return np.dtype(np.uint8) if name == "mask" else depth


def to_levels(
    values: Array, depth: np.dtype, *, gain: float = 1, zero: float = 0, top: int | None = None
) -> Array:
    """`values` as `depth`. Integers are `zero + gain * values`, rounded and clipped to fit."""
    if depth.kind not in "iu":
        return np.ascontiguousarray(values, dtype=depth)
    if values.dtype == bool:
        return np.multiply(values, int(gain), dtype=np.uint8, order="C").astype(depth, copy=False)
    limits = np.iinfo(depth)
    real = np.result_type(values.dtype, depth, np.float32).type
    highest = real(limits.max if top is None else top)
    if int(highest) > limits.max:  # The largest 64-bit integers round up as floats.
        highest = np.nextafter(highest, real(0))
    levels = np.empty(values.shape, depth.newbyteorder("="))
    flat = np.ascontiguousarray(values, dtype=real).reshape(-1)
    _round_into(levels.reshape(-1), flat, real(gain), real(zero), real(limits.min), highest)
    return levels.astype(depth, copy=False)


@kernel
def _round_into(
    levels: Array, values: Array, gain: float, zero: float, lowest: float, highest: float
) -> None:
    for i in range(values.size):
        level = np.rint(zero + gain * values[i])
        levels[i] = min(max(level, lowest), highest) if level == level else zero
