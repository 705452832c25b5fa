"""A .npy matrix that is read or written a few rows at a time.

Unlike a memory map, it keeps no page of the file in the process, and a full disk is an error to
report, not a signal that kills.
"""

from pathlib import Path
from typing import Any, Self

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Progress, no_progress


class NpyRows:
    """A C-ordered matrix in a file, indexed by a slice or list of rows and a slice of columns."""

    def __init__(self, mapped: np.memmap, progress: Progress = no_progress) -> None:
        self.path, self.offset = Path(str(mapped.filename)), mapped.offset
        self.shape, self.dtype = mapped.shape, mapped.dtype
        self.progress, self.passes = progress, 0

    @classmethod
    def create(cls, path: Path, shape: tuple[int, int], dtype: np.dtype, transposed: bool) -> Self:
        """With `transposed` the file holds the transpose: the same bytes, in Fortran order."""
        stored = shape[::-1] if transposed else shape
        mapped: Any = np.lib.format.open_memmap(path, "w+", dtype, stored, transposed)
        return cls(mapped.T if transposed else mapped)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: tuple[Any, slice]) -> Array:
        rows, columns = key
        height, width = self.shape
        if isinstance(rows, slice) and columns == slice(None):
            start, stop, _ = rows.indices(height)
            self.passes += start == 0
            self.progress(f"pass {self.passes}", start, height)
            return self._read([start * width], (stop - start) * width).reshape(-1, width)
        rows = np.arange(*rows.indices(height)) if isinstance(rows, slice) else rows
        start, stop, _ = columns.indices(width)
        return self._read(rows * width + start, stop - start)

    def __setitem__(self, rows: slice, values: Array) -> None:
        with self.path.open("r+b") as file:
            file.seek(self.offset + rows.start * self.shape[1] * self.dtype.itemsize)
            file.write(values.data)

    def _read(self, firsts: Any, count: int) -> Array:
        """`count` cells from each of these places in the file."""
        cells = np.empty((len(firsts), count), self.dtype)
        with self.path.open("rb") as file:
            for first, run in zip(firsts, cells, strict=True):
                file.seek(self.offset + int(first) * self.dtype.itemsize)
                if file.readinto(run.view(np.uint8)) < run.nbytes:
                    raise InputError(f"{self.path} was cut short while it was being read")
        return cells
