"""Check what the user calls X, and open it for reading in blocks."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np

from robustpca.base.blocks import ArrayBlocks, Blocks, working_dtype
from robustpca.base.containers import as_pandas
from robustpca.base.errors import InfiniteCell, InputError
from robustpca.base.types import Array


@dataclass(frozen=True)
class Labels:
    """A DataFrame's index and columns."""

    rows: Any
    columns: Any

    def name(self, axis: int, position: int) -> str:
        """A row's or a column's label, for a message."""
        label = (self.rows, self.columns)[axis][position]
        return repr(label) if isinstance(label, str) else str(label)


def is_dask(X: Any) -> bool:
    return "dask.array" in sys.modules and isinstance(X, sys.modules["dask.array"].Array)


def is_stored(X: Any) -> bool:
    """True of an array that must not be loaded whole: a memory map, Zarr, HDF5 or Dask."""
    return isinstance(X, np.memmap) or (
        hasattr(X, "chunks")
        and hasattr(X, "dtype")
        and (
            not hasattr(X, "dims")  # xarray has chunks too, but is not indexed as NumPy is
        )
    )


def labels_of(X: Any) -> Labels | None:
    X, pd = as_pandas(X), sys.modules.get("pandas")
    if pd and isinstance(X, pd.Series):
        X = X.to_frame()
    labelled = pd and isinstance(getattr(X, "columns", None), pd.Index)
    return Labels(X.index, X.columns) if labelled else None


def labelled_like(X: Any, values: Array) -> Any:
    """A matrix, or a value for each row, in the form that X has."""
    labels, single = labels_of(X), len(X.shape if hasattr(X, "shape") else np.shape(X)) == 1
    values = values[:, 0] if single and values.ndim == 2 else values
    if labels is None:
        return values
    pd = sys.modules["pandas"]
    if values.ndim == 1:
        return pd.Series(values, labels.rows, name=X.name if single else None, copy=False)
    return pd.DataFrame(values, labels.rows, labels.columns, copy=False)


def as_columns(X: Any) -> Any:
    """X, or a part of it, as a matrix. One that is stored stays where it is."""
    if is_stored(X):
        return X[:][:, None] if len(X.shape) == 1 else X
    values = _in_memory(X)
    return values[:, None] if values.ndim == 1 else values


def open_blocks(X: Any) -> Blocks:
    """X as blocks. Infinities are refused when they are read, which saves a pass."""
    data: Any = X if is_stored(X) else _in_memory(X)
    if data.dtype.kind not in "biuf":
        kind = {"c": "complex numbers", "M": "dates", "m": "durations"}.get(data.dtype.kind, "text")
        raise InputError(f"X must hold real numbers, but it holds {kind} ({data.dtype})")
    if len(data.shape) != 2:
        hint = "; use robustpca.separate for a recording" if len(data.shape) > 2 else ""
        raise InputError(
            f"X must have two dimensions, rows and columns, but its shape is {data.shape}{hint}"
        )
    if 0 in data.shape:
        raise InputError(f"X is empty: its shape is {data.shape}")
    if not is_dask(data):
        return ArrayBlocks(data)
    if np.isnan(data.shape).any():
        raise InputError("X has chunks of unknown size; call X.compute_chunk_sizes() first")
    from robustpca.base.dask_blocks import DaskBlocks

    if isinstance(data._meta, np.ma.MaskedArray):
        data = data.map_blocks(_unmasked, meta=np.empty((0, 0), working_dtype(data.dtype)))
    return DaskBlocks(data)


@contextmanager
def naming_cells(labels: Labels | None) -> Iterator[None]:
    """Say where an infinite cell is by its labels, if it has any."""
    try:
        yield
    except InfiniteCell as error:
        if labels is None:
            raise
        row, column = error.args
        raise InfiniteCell(labels.name(0, row), labels.name(1, column)) from None


def _in_memory(X: Any) -> Array:
    if labels_of(X := as_pandas(X)):
        return _frame_values(X.to_frame() if X.ndim == 1 else X)
    if isinstance(X, str | PathLike | Mapping):
        raise InputError(
            f"X must be the numbers themselves, not a {type(X).__name__}; "
            "read the file with robustpca.read_table, or pick one array of it"
        )
    if hasattr(X, "toarray"):
        raise InputError("X is a sparse matrix, but its low-rank part is dense; pass X.toarray()")
    if isinstance(X, np.ma.MaskedArray) and X.dtype.kind in "biuf":
        return _unmasked(X)
    try:
        values = np.asarray(X)
        return values.astype(np.float64) if values.dtype == object else values
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be a table of numbers with rows of one length: {error}") from None


def _unmasked(X: Array) -> Array:
    return np.ma.filled(X.astype(working_dtype(X.dtype)), np.nan)


def _frame_values(frame: Any) -> Array:
    for position, (name, dtype) in enumerate(frame.dtypes.items()):
        if dtype.kind in "biuf":
            continue
        for label, value in frame.iloc[:, position].dropna().items():
            if not isinstance(value, Real | Decimal):
                raise InputError(
                    f"column {name!r} holds {value!r} in row {label!r}, which is not a real "
                    "number; mend it, drop the column, or make it the index"
                )
    dense = [getattr(dtype, "subtype", dtype) for dtype in frame.dtypes]  # of sparse columns
    single = all(dtype.kind == "f" and dtype.itemsize <= 4 for dtype in dense)
    return frame.to_numpy(np.float32 if single else np.float64, na_value=np.nan)


def labels_or_positions(X: Any) -> tuple[Any, Any]:
    import pandas as pd

    height, width = (*np.shape(X := as_pandas(X)), 1)[:2]
    labels = labels_of(X)
    return (
        (labels.rows, labels.columns) if labels else (pd.RangeIndex(height), pd.RangeIndex(width))
    )
