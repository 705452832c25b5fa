"""Read Parquet and .npy, whose columns come with their types."""

from base64 import b64decode
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from natsort import natsorted

from robustpca.base.errors import InputError
from robustpca.base.types import Array
from robustpca.io.tables.delimited import trimmed
from robustpca.io.tables.spelling import Kind, read_numbers
from robustpca.io.tables.table import Body, ReadOptions, check_size

_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(path: Path, options: ReadOptions) -> Body:
    """One file, or a folder's parts, whose subfolders such as site=A give one more label each."""
    parts = parquet_parts(path)
    described = [pq.read_metadata(part) for part in parts]
    rows = sum(
        file.row_group(at).num_rows for file in described for at in range(file.num_row_groups)
    )
    rows = max(rows, sum(file.num_rows for file in described))
    check_size(rows, max(1, *(file.num_columns for file in described)))
    unit = "ns" if all(map(_fits_nanoseconds, parts, described)) else "us"
    tables = [_read_part(part, path, unit) for part in parts]
    arrow = pa.concat_tables(tables, promote_options="permissive")
    # Columns may be added as time goes on, but then some part has them all.
    if arrow.num_columns > max(table.num_columns for table in tables):
        odd = next(
            at for at, table in enumerate(tables) if table.schema.names != tables[0].schema.names
        )
        raise InputError(
            f"{parts[0].name} and {parts[odd].name} have different columns, so they are not "
            "parts of one table; name one file"
        )
    arrow.validate(full=True)
    frame = arrow.to_pandas(use_threads=False, integer_object_nulls=True)
    body, declared = _typed_body(frame, options), set().union(*map(_categories, described))
    categories = tuple(at for at, name in enumerate(body.header or []) if name in declared)
    return replace(body, arrow=arrow, categories=categories)


def parquet_parts(path: Path) -> list[Path]:
    """In natural order. Writers hide their unfinished work, and a summary marks our own results."""
    if not path.is_dir():
        return [path]
    parts = [
        part
        for part in path.rglob("*")
        if part.suffix.lower() in (".parquet", ".pq")
        and part.is_file()
        and not any(name[0] in "._" for name in part.relative_to(path).parts)
        and (part.parent == path or not part.with_name("summary.json").exists())
    ]
    return natsorted(parts, key=str)


def _fits_nanoseconds(part: Path, described: pq.FileMetaData) -> bool:
    """Spark's INT96 times span more years than Arrow's nanoseconds, and would wrap around."""
    wide = [column.path for column in described.schema if column.physical_type == "INT96"]
    if not wide:
        return True
    with pq.ParquetFile(part, coerce_int96_timestamp_unit="us") as file:
        times = file.read(wide, use_threads=False)
    try:
        times.cast(
            described.schema.to_arrow_schema().empty_table().select(times.column_names).schema
        )
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return False
    return True


def _categories(described: pq.FileMetaData) -> set[str]:
    """Arrow reads categories that are numbers as plain ones, whatever the writer declared."""
    stored = (described.metadata or {}).get(b"ARROW:schema")
    schema = pa.ipc.read_schema(pa.py_buffer(b64decode(stored))) if stored else None
    by_pandas = (described.schema.to_arrow_schema().pandas_metadata or {}).get("columns", [])
    names = {str(one.get("name")) for one in by_pandas if one.get("pandas_type") == "categorical"}
    return names | {field.name for field in schema or [] if pa.types.is_dictionary(field.type)}


def _read_part(part: Path, folder: Path, unit: str) -> pa.Table:
    options = {"page_checksum_verification": True, "coerce_int96_timestamp_unit": unit}
    with pq.ParquetFile(part, **options) as file:
        arrow = file.read(use_threads=False)
    for name in part.relative_to(folder).parts[:-1]:
        key, found, value = map(unquote, name.partition("="))
        if found and key not in arrow.column_names:
            label = pa.scalar(None if value == _NO_PARTITION else value, pa.string())
            arrow = arrow.append_column(key, pa.repeat(label, len(arrow)).dictionary_encode())
    return arrow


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


def _of_bytes(categories: pd.Series) -> bool:
    return bool(categories.cat.categories.inferred_type == "bytes")


def _as_words(cell: object) -> str:
    """Of bytes, a list, a map or a record."""
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)


def _typed_body(frame: pd.DataFrame, options: ReadOptions) -> Body:
    plain = frame.index.names == [None] and frame.index.equals(pd.RangeIndex(len(frame)))
    levels = range(0 if plain else frame.index.nlevels)
    columns = [pd.Series(frame.index.get_level_values(level)) for level in levels]
    columns += [column.reset_index(drop=True) for _, column in frame.items()]
    shape = len(frame), len(columns)
    kinds, values = np.full(shape, Kind.WORD, np.uint8), np.full(shape, np.nan)
    for place, column in enumerate(columns):
        holds = pd.api.types.infer_dtype(column)
        if column.dtype.kind in "iuf" or holds in ("decimal", "integer"):
            values[:, place] = column.to_numpy(float, na_value=np.nan)
            kinds[:, place] = Kind.PLAIN
        elif holds == "string":
            text = trimmed(pa.array(column.astype("string").fillna("")))
            kinds[:, place], values[:, place] = read_numbers(text, options.missing)
        elif holds in ("mixed", "bytes") or (holds == "categorical" and _of_bytes(column)):
            columns[place] = column.astype(object).map(_as_words, na_action="ignore")
        kinds[column.isna().to_numpy(), place] = Kind.EMPTY
    header = ["" if column.name is None else str(column.name) for column in columns]
    return Body(header, kinds, values, columns.__getitem__, separator=",", index=tuple(levels))
