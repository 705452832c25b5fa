"""The block seam for a Dask array: work goes to the blocks, and only its results come back."""

import operator
from collections.abc import Callable
from copy import deepcopy
from functools import reduce
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np

from robustpca.base.blocks import ArrayBlocks, Blocks, Result, Work, working_dtype
from robustpca.base.threads import limit_threads, spans
from robustpca.base.types import Array, Floats, Indices

# Results are merged on the workers, this many at a time.
_FAN_IN = 8


class DaskBlocks(Blocks):
    def __init__(self, data: Any) -> None:
        self.data = data
        self.shape = data.shape
        self.dtype = working_dtype(data.dtype)

    def take(self, rows: Indices, columns: Indices | None = None) -> Floats:
        part = _picked(self.data, rows, 0)
        if columns is not None:
            part = _picked(part, columns, 1)
        values = np.ascontiguousarray(part.compute(), self.dtype)
        self._refuse_infinity(values)
        return values

    def sample(self, rows: Indices) -> Blocks:
        if len(rows) == self.shape[0]:
            return self
        picked = _picked(self.data, rows, 0).rechunk({0: -1}).persist()
        self._refuse_infinity(picked)
        return DaskBlocks(picked)

    def fold_rows(self, work: Work[Result], merge: Callable[[Result, Result], Result]) -> Result:
        job = dask.delayed((work, merge), traverse=False)  # sent once, not with every task
        results = [dask.delayed(_fold)(job, *strip) for strip in self._strips(0)]
        while len(results) > 1:
            groups = spans(len(results), _FAN_IN)
            results = [dask.delayed(_merge)(job, *results[group]) for group in groups]
        return results[0].compute()

    def map_columns(self, work: Work[Result]) -> list[Result]:
        job = dask.delayed(work, traverse=False)
        results = dask.compute(*(dask.delayed(_map)(job, *strip) for strip in self._strips(1)))
        return [result for group in results for result in group]

    def lazy_rows(
        self, work: Callable[[Floats], tuple[Array, ...]], outputs: list[tuple[int | None, Any]]
    ) -> list[Any]:
        """Lazy arrays of what `work` makes of strips of rows.

        `outputs` gives each result's width (None for one value a row) and dtype.
        """
        job = dask.delayed(work, traverse=False)
        pieces: list[list[Any]] = [[] for _ in outputs]
        for strip, span in self._strips(0):
            results = dask.delayed(_apply, nout=len(outputs))(job, strip, span)
            for found, result, (width, dtype) in zip(pieces, results, outputs, strict=True):
                shape = (span.stop - span.start, *(() if width is None else (width,)))
                found.append(da.from_delayed(result, shape, dtype))
        return [da.concatenate(found) for found in pieces]

    def _strips(self, axis: int) -> list[tuple[Any, slice]]:
        """Delayed strips along `axis` that span the other one, each with its place."""
        data = self.data
        if data.numblocks[1 - axis] > 1:
            # Joining chunks makes them larger, so cut them until they are of Dask's usual size.
            most = da.core.normalize_chunks(
                {axis: "auto", 1 - axis: -1}, data.shape, dtype=data.dtype
            )[axis][0]
            cuts = [cut.stop - cut.start for size in data.chunks[axis] for cut in spans(size, most)]
            data = data.rechunk({axis: tuple(cuts), 1 - axis: -1}, method="tasks")
        edges = np.cumsum([0, *data.chunks[axis]]).tolist()
        places = [slice(*edge) for edge in pairwise(edges)]
        strips = zip(data.to_delayed().ravel(), places, strict=True)
        return [(strip, span) for strip, span in strips if span.stop > span.start]

    def _refuse_infinity(self, part: Any) -> None:
        if np.isinf(part).any():
            self.map_rows(lambda strip, rows: None)  # The pass's own check names the cell.


def _picked(data: Any, index: Indices, axis: int) -> Any:
    """`data` at sorted `index`, cut out of each chunk where that chunk lies."""
    edges = np.cumsum([0, *data.chunks[axis]])
    local = np.split(index, np.searchsorted(index, edges[1:-1]))
    chunks = list(data.chunks)
    chunks[axis] = tuple(len(picks) for picks in local)

    def pick(chunk: Array, block_id: tuple[int, int]) -> Array:
        return np.take(chunk, local[block_id[axis]] - edges[block_id[axis]], axis)

    cut = data.map_blocks(pick, chunks=tuple(chunks), meta=np.empty((0, 0), data.dtype))
    used = [number for number, picks in enumerate(local) if len(picks)]
    return cut.blocks[used] if axis == 0 else cut.blocks[:, used]


def _shifted(work: Work[Result], by: int) -> Work[Result]:
    return lambda strip, span: work(strip, slice(span.start + by, span.stop + by))


def _fold(job: Any, chunk: Array, rows: slice) -> Any:
    work, merge = job
    with limit_threads(1):  # Dask's own threads fill the cores.
        blocks = ArrayBlocks(np.asarray(chunk), corner=(rows.start, 0))
        return blocks.fold_rows(_shifted(work, rows.start), merge)


def _merge(job: Any, *results: Any) -> Any:
    # A task may be run again, so a merge that works in place must not get Dask's own copy.
    return reduce(job[1], results[1:], deepcopy(results[0]))


def _map(work: Work[Result], chunk: Array, columns: slice) -> list[Result]:
    with limit_threads(1):
        blocks = ArrayBlocks(np.asarray(chunk), corner=(0, columns.start))
        return blocks.map_columns(_shifted(work, columns.start))


def _apply(work: Any, chunk: Array, rows: slice) -> tuple[Array, ...]:
    strips = _fold((lambda strip, _: [work(strip)], operator.iadd), chunk, rows)
    return tuple(np.concatenate(parts) for parts in zip(*strips, strict=True))
