"""Where the parts of a split go: to memory, to the caller's stores, or nowhere until Dask asks."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from robustpca.api.sources import is_dask, labelled_like
from robustpca.api.worst_cells import MOST_LISTED, WorstSoFar
from robustpca.base.blocks import Blocks
from robustpca.base.errors import InputError
from robustpca.base.types import Floats
from robustpca.cells.models import Model, Parts, parts_of
from robustpca.cells.passes import Output, into, nowhere

_STORED = ("low_rank", "sparse", "repaired", "outliers")


class InMemory:
    def __init__(self, X: Any, blocks: Blocks) -> None:
        self.X, self.parts = X, Parts.empty(blocks.shape, blocks.dtype)
        self.output: Output = into(self.parts)

    def fields(self, model: Model | None) -> dict[str, Any]:
        """The result's fields that hold the parts."""
        return {name: labelled_like(self.X, part) for name, part in self.parts._asdict().items()}


class OnWorkers:
    def __init__(self, blocks: Any) -> None:
        self.blocks = blocks
        self.output: Output = nowhere

    def fields(self, model: Model) -> dict[str, Any]:
        width, dtype = self.blocks.shape[1], self.blocks.dtype
        kinds = [(width, dtype), (width, dtype), (width, bool), (None, bool)]
        lazy = self.blocks.lazy_rows(partial(parts_of, model), kinds)
        return dict(zip(Parts._fields, lazy, strict=True))


class InStores:
    def __init__(self, stores: Mapping[str, Any], blocks: Blocks) -> None:
        self.stores, self.lock = stores, threading.Lock()
        self.outlying_rows = np.empty(blocks.shape[0], bool)
        self.model: Model | None = None

    @contextmanager
    def output(self, model: Model, strip: Floats, rows: slice) -> Iterator[Parts]:
        parts = Parts.empty(strip.shape, strip.dtype)
        yield parts
        pieces = parts._asdict()
        if "repaired" in self.stores:
            pieces["repaired"] = model.repair(strip, parts.low_rank, parts.outliers)
        with self.lock:  # Two strips may share a chunk of the store.
            for name, store in self.stores.items():
                store[rows] = pieces[name]
            if model is not self.model:  # A new pass replaces all that an earlier one found.
                self.model = model
                self.worst = WorstSoFar(model.column_noise if model.noise else None, MOST_LISTED)
        self.outlying_rows[rows] = parts.outlying_rows
        self.worst.add(parts.low_rank, parts.sparse, rows.start, strip)

    def fields(self, model: Model) -> dict[str, Any]:
        kept = {"outlying_rows": self.outlying_rows, "_worst": self.worst.cells()}
        stored = {name: self.stores.get(name) for name in _STORED}
        return {"_repaired": stored.pop("repaired")} | stored | kept


def destination_for(X: Any, blocks: Blocks, out: Any = None) -> InMemory | OnWorkers | InStores:
    if out is not None:
        return InStores(out, blocks)
    return OnWorkers(blocks) if is_dask(X) else InMemory(X, blocks)


def check_stores(stores: Any, X: Any, shape: tuple[int, int]) -> None:
    names = set(stores) if isinstance(stores, Mapping) else set()
    if not {"low_rank", "sparse"} <= names <= set(_STORED):
        raise InputError(
            "out must be a dict with arrays for 'low_rank' and 'sparse', and may have them for "
            f"'repaired' and 'outliers', but it is {sorted(names) or type(stores).__name__}"
        )
    if is_dask(X):
        raise InputError("a Dask array's parts are lazy; leave `out` out, and use dask.array.store")
    arrays = [X]
    for name, store in stores.items():
        if getattr(store, "shape", None) != shape or (
            name != "outliers" and store.dtype.kind != "f"
        ):
            raise InputError(f"out[{name!r}] must be an array of floats of X's shape, {shape}")
        if any(_overlap(store, other) for other in arrays):
            raise InputError(f"out[{name!r}] must not be X itself, or another part's array")
        arrays.append(store)


def _overlap(one: Any, other: Any) -> bool:
    if hasattr(other, "to_numpy"):
        other = other.to_numpy()
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        file = getattr(one, "filename", None)
        return np.may_share_memory(one, other) or bool(
            file and file == getattr(other, "filename", None)
        )
    return one is other
