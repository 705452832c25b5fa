"""The one seam through which solvers read a matrix: in memory, on disk or on other machines.

Every block handed out is a C-ordered float32 or float64 array with no infinities. It may be a view
of the user's data, so it must not be written to.
"""

import operator
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from robustpca.base.containers import as_pandas
from robustpca.base.errors import InfiniteCell
from robustpca.base.threads import parallel_map, spans
from robustpca.base.types import Array, Floats, Indices

Result = TypeVar("Result")
Work = Callable[[Floats, slice], Result]

# A strip of this many cells stays in the cache between the steps that work on it.
STRIP_CELLS = 2**18
# What a strip returns is often some rows long, so it has this many rows if they fit in 16 MB.
_STRIP_ROWS, _LARGEST_STRIP_CELLS = 32, 2**21
# Column strips are copied and transposed, so they are smaller.
_COLUMN_STRIP_CELLS = 2**16
# The most that is read from a Zarr or HDF5 array at once: 160 MB of float64.
_SLAB_CELLS = 20_000_000


class Blocks(ABC):
    """A matrix that is read in pieces. Indices passed in are sorted and distinct."""

    shape: tuple[int, int]
    dtype: np.dtype[Any]

    @abstractmethod
    def take(self, rows: Indices, columns: Indices | None = None) -> Floats:
        """A small part of the matrix, brought to the caller."""

    @abstractmethod
    def sample(self, rows: Indices) -> "Blocks":
        """Some rows that will be read several times."""

    @abstractmethod
    def fold_rows(self, work: Work[Result], merge: Callable[[Result, Result], Result]) -> Result:
        """One pass: `work(strip, rows)` on strips of whole rows, with results merged in order."""

    @abstractmethod
    def map_columns(self, work: Work[Result]) -> list[Result]:
        """`work(strip, columns)` on strips of whole columns, in order. Meant for a sample."""

    def map_rows(self, work: Work[Result]) -> list[Result]:
        """One pass that keeps every strip's result."""
        return self.fold_rows(lambda strip, rows: [work(strip, rows)], operator.iadd)


class ArrayBlocks(Blocks):
    """A NumPy array, a memory map, or anything sliced like one: Zarr, HDF5."""

    def __init__(self, data: Any, rows: Indices | None = None, corner: tuple[int, int] = (0, 0)):
        self.data, self.rows = data, rows
        self.corner = corner  # where this array lies in the user's, for messages
        self.shape = (data.shape[0] if rows is None else len(rows), data.shape[1])
        self.dtype = working_dtype(data.dtype)

    def take(self, rows: Indices, columns: Indices | None = None) -> Floats:
        wanted = np.arange(self.shape[1]) if columns is None else columns
        rows = rows if self.rows is None else self.rows[rows]
        if isinstance(self.data, np.ndarray):
            return self._checked(self.data[np.ix_(rows, wanted)], rows, wanted)
        part = np.empty((len(rows), len(wanted)), self.dtype)
        for piece in spans(len(rows), _SLAB_CELLS // 4 // self.shape[1]):
            part[piece] = self.data[rows[piece], :][:, wanted]
        return self._checked(part, rows, wanted)

    def sample(self, rows: Indices) -> Blocks:
        if len(rows) == self.shape[0]:
            return self
        if isinstance(self.data, np.ndarray) or len(rows) * self.shape[1] > _SLAB_CELLS:
            return ArrayBlocks(self.data, rows if self.rows is None else self.rows[rows])
        return ArrayBlocks(self.take(rows))

    def fold_rows(self, work: Work[Result], merge: Callable[[Result, Result], Result]) -> Result:
        total = _OrderedFold(merge)
        for slab in spans(self.shape[0], self._slab_lines(0)):
            self._fold_slab(slab, work, total)
        return total.value

    def map_columns(self, work: Work[Result]) -> list[Result]:
        slabs = spans(self.shape[1], self._slab_lines(1))
        return [result for slab in slabs for result in self._map_slab(slab, work)]

    def _fold_slab(self, slab: slice, work: Work[Result], total: "_OrderedFold") -> None:
        width = self.shape[1]
        source = slab if self.rows is None else self.rows[slab]
        numbers = range(slab.start, slab.stop) if self.rows is None else self.rows[slab]
        lazy = self.rows is not None and isinstance(self.data, np.ndarray)
        loaded = self.data if lazy else self.data[source, :]

        def run(part: slice) -> None:
            strip = self._checked(loaded[numbers[part] if lazy else part], numbers[part])
            rows = slice(slab.start + part.start, slab.start + part.stop)
            total.add(rows, work(strip, rows))

        # A large matrix gets larger strips, so that its threads wait less on each other.
        cells = min(max(len(numbers) * width // 64, STRIP_CELLS), 4 * STRIP_CELLS)
        height = max(cells // width, min(_STRIP_ROWS, _LARGEST_STRIP_CELLS // width))
        parallel_map(run, spans(len(numbers), min(height, -(-self.shape[0] // 4))))

    def _map_slab(self, slab: slice, work: Work[Result]) -> list[Result]:
        rows: Any = slice(None) if self.rows is None else self.rows
        numbers = range(self.shape[0]) if self.rows is None else self.rows
        lazy = isinstance(self.data, np.ndarray)
        loaded = self.data[:, slab] if lazy else self.data[rows, slab]

        def run(part: slice) -> Result:
            columns = slice(slab.start + part.start, slab.start + part.stop)
            strip = loaded[rows, part] if lazy else loaded[:, part]
            return work(self._checked(strip, numbers, range(columns.start, columns.stop)), columns)

        width = min(_COLUMN_STRIP_CELLS // self.shape[0], -(-self.shape[1] // 4))
        return parallel_map(run, spans(slab.stop - slab.start, width))

    def _slab_lines(self, axis: int) -> int:
        """Lines to load at once: whole chunks of a chunked store, so that each is decoded once."""
        if isinstance(self.data, np.ndarray):
            return self.shape[axis]
        most = max(_SLAB_CELLS // self.shape[1 - axis], 1)
        chunk = (getattr(self.data, "chunks", None) or (1, 1))[axis]
        return min(most, chunk * max(most // 4 // chunk, 1))

    def _checked(self, block: Array, rows: Any, columns: Any = None) -> Floats:
        block = np.ascontiguousarray(block, self.dtype)
        if np.isinf(block).any():
            i, j = np.argwhere(np.isinf(block))[0]
            row, column = rows[i], j if columns is None else columns[j]
            raise InfiniteCell(int(self.corner[0] + row), int(self.corner[1] + column))
        return block


def working_dtype(dtype: Any) -> np.dtype[Any]:
    """float32 stays float32, in either byte order; every other number becomes float64."""
    dtype = np.dtype(dtype)
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64)


class _OrderedFold:
    """Merges strips' results in row order as they arrive, so that few are held at once."""

    def __init__(self, merge: Callable[[Any, Any], Any]) -> None:
        self.merge, self.lock = merge, threading.Lock()
        self.waiting: dict[int, tuple[int, Any]] = {}
        self.reached = 0
        self.value: Any = None

    def add(self, rows: slice, result: Any) -> None:
        with self.lock:
            self.waiting[rows.start] = rows.stop, result
            while self.reached in self.waiting:
                stop, result = self.waiting.pop(self.reached)
                self.value = self.merge(self.value, result) if self.reached else result
                self.reached = stop


def read_cells(matrix: Any, rows: Indices | slice, columns: Indices | slice) -> Floats:
    """Some cells as floats, with NaN for missing ones. Of a stored matrix, no others are read."""
    if len(np.shape(matrix := as_pandas(matrix))) == 1:
        matrix = matrix.to_frame() if hasattr(matrix, "iloc") else np.asanyarray(matrix[:])[:, None]
    if hasattr(matrix, "iloc"):
        return matrix.iloc[rows].iloc[:, columns].to_numpy(float, na_value=np.nan)
    if not hasattr(matrix, "dtype"):
        matrix = np.asarray(matrix, float)
    if isinstance(rows, slice) or isinstance(columns, slice):
        piece = matrix[rows, columns]
    elif isinstance(matrix, np.ndarray):
        piece = matrix[np.ix_(rows, columns)]
    else:  # HDF5 takes one list of positions, and only in order.
        ordered, back = np.unique(rows, return_inverse=True)
        if len(columns) == 1:
            piece = np.asanyarray(matrix[ordered, columns[0] : columns[0] + 1])[back]
        else:
            piece = ArrayBlocks(matrix).take(ordered, columns)[back]
    return np.asarray(np.ma.filled(np.asanyarray(piece).astype(float), np.nan))
