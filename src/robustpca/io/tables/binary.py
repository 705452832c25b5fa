"""Read Parquet and .npy, whose columns come with their types."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from robustpca.base.errors import InputError
from robustpca.base.types import Array
from robustpca.io.tables.delimited import trimmed
from robustpca.io.tables.spelling import Kind, read_numbers
from robustpca.io.tables.table import Body, ReadOptions, check_size


def read_parquet(path: Path, options: ReadOptions) -> Body:
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        rows = max(file.metadata.num_rows, sum(group.num_rows for group in groups))
        check_size(rows, max(file.metadata.num_columns, 1))
        columns = file.read(use_threads=False)
    columns.validate(full=True)
    return _typed_body(columns.to_pandas(use_threads=False), options)


def read_npy(path: Path, options: ReadOptions) -> Array | Body:
    """A matrix that stays on disk until it is used, or the fields of a structured array."""
    array = np.lib.format.open_memmap(path, mode="r")
    if array.dtype.names and array.ndim == 1 and array.size:
        return _typed_body(pd.DataFrame(array.astype(array.dtype.newbyteorder("="))), options)
    if array.dtype.kind not in "biuf":
        raise InputError(f"it holds {array.dtype.name} values, where real numbers are needed")
    if array.ndim not in (1, 2):
        raise InputError(
            f"it has shape {array.shape}, but a table has rows and columns only; "
            "for a stack of frames use `robustpca video`"
        )
    if not array.size:
        raise InputError(f"it has shape {array.shape}, so it holds no data")
    return array.reshape(len(array), -1)


def _typed_body(frame: pd.DataFrame, options: ReadOptions) -> Body:
    plain = frame.index.names == [None] and frame.index.equals(pd.RangeIndex(len(frame)))
    levels = range(0 if plain else frame.index.nlevels)
    columns = [pd.Series(frame.index.get_level_values(level)) for level in levels]
    columns += [column.reset_index(drop=True) for _, column in frame.items()]
    shape = len(frame), len(columns)
    kinds, values = np.full(shape, Kind.WORD, np.uint8), np.full(shape, np.nan)
    for place, column in enumerate(columns):
        holds = pd.api.types.infer_dtype(column)
        if column.dtype.kind in "iuf" or holds == "decimal":
            values[:, place] = column.to_numpy(float, na_value=np.nan)
            kinds[:, place] = Kind.PLAIN
        elif holds == "string":
            text = trimmed(pa.array(column.astype("string").fillna("")))
            kinds[:, place], values[:, place] = read_numbers(text, options.missing)
        kinds[column.isna().to_numpy(), place] = Kind.EMPTY
    header = ["" if column.name is None else str(column.name) for column in columns]
    return Body(header, kinds, values, columns.__getitem__, separator=",", index=tuple(levels))
