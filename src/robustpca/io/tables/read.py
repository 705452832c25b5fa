"""Read a file of any kind into a `Table`, or refuse it with the cause.

Each kind's library is loaded only when it is needed.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from robustpca.base.errors import InputError
from robustpca.base.types import Array
from robustpca.io.failures import decoding
from robustpca.io.tables.dates import runs_one_way
from robustpca.io.tables.delimited import COMPRESSIONS, read_delimited
from robustpca.io.tables.layout import find_body
from robustpca.io.tables.names import column_names, select
from robustpca.io.tables.numbers import is_code, settle_numbers
from robustpca.io.tables.roles import find_expected, find_labels
from robustpca.io.tables.table import Body, ReadOptions, Table, some
from robustpca.io.tables.time_axis import as_clock, dates_from_parts, is_time_axis
from robustpca.io.tables.transposing import transpose

# Each ending that is read, and the ending of the results that take its kind.
_SUFFIXES = {
    ".csv": ".csv",
    ".tsv": ".tsv",
    ".tab": ".tsv",
    ".txt": ".tsv",
    ".dat": ".tsv",
    ".data": ".csv",
    ".log": ".tsv",
    ".xlsx": ".xlsx",
    ".xlsm": ".xlsx",
    ".parquet": ".parquet",
    ".pq": ".parquet",
    ".npy": ".npy",
}
_TEXT = (".csv", ".tsv")


def read_table(
    path: Path, options: ReadOptions | None = None, expected: Sequence[str] | None = None
) -> Table:
    """Read a table, and part its variables from its labels.

    Parameters
    ----------
    path
        A file of any kind that is read, or a folder of Parquet files.
    options
        The user's answers to what the file leaves open.
    expected
        If the columns have names, these pick the variables and their order.

    Returns
    -------
    Table
        With one row for each sample, whichever way the file has them.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "a.csv").write_text("site;lead\\nA;<1,6\\nB;2,5\\n")
    ...     read_table(Path(folder, "a.csv")).values.tolist()
    [[1.6], [2.5]]
    """
    options = options or ReadOptions()
    suffix = output_suffix(path)
    try:
        # Overflow in a cell is reported by its row and column, further on.
        with np.errstate(all="ignore"):
            contents = _contents(path, suffix, options)
            if not isinstance(contents, Body):
                return _table_of_matrix(contents, options)
            if not contents.kinds.size:
                raise InputError("it holds no data")
            if not options.transpose:
                return _table_of_body(contents, options, expected)
            turned, options, stored = transpose(contents, options)
            return replace(
                _table_of_body(turned, options, expected), stored=stored, sheet=stored.sheet
            )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def output_suffix(path: Path) -> str:
    """Tell which kind of file the results of a table take, or refuse a kind that is not read.

    Parameters
    ----------
    path
        The table's file, or its folder of Parquet files.

    Returns
    -------
    str
        The results' ending.

    Examples
    --------
    >>> output_suffix(Path("counts.txt.gz"))
    '.tsv'
    """
    if path.is_dir():
        from robustpca.io.tables.binary import parquet_parts

        suffix = ".parquet" if parquet_parts(path) else None
    elif path.suffix.lower() in COMPRESSIONS:
        suffix = _SUFFIXES.get(Path(path.stem).suffix.lower() or ".csv")
        suffix = suffix if suffix in _TEXT else None
    else:
        suffix = _SUFFIXES.get(path.suffix.lower())
    if suffix is None:
        raise InputError(
            f"{path} is not a kind of table that can be read; "
            "save it as a .csv, .tsv, .xlsx, .parquet or .npy file"
        )
    return suffix


def _contents(path: Path, suffix: str, options: ReadOptions) -> Body | Array:
    if path.is_file() and not path.stat().st_size:
        raise InputError("it is empty")
    if options.sheet is not None and suffix != ".xlsx":
        raise InputError("only a workbook has sheets; leave out --sheet")
    if suffix in _TEXT:
        return find_body(read_delimited(path, options), options)
    if suffix == ".xlsx":
        from robustpca.io.tables.workbook import read_workbook

        with decoding("it", "an xlsx workbook, or has a password"):
            grid = read_workbook(path, options)
        return find_body(grid, options)
    if options.skip_lines or options.header is not None:
        raise InputError("--skip-lines and --header apply to text files and workbooks only")
    from robustpca.io.tables.binary import read_npy, read_parquet

    with decoding("it", f"a {suffix} file of numbers"), warnings.catch_warnings(action="ignore"):
        return (read_npy if suffix == ".npy" else read_parquet)(path, options)


def _table_of_matrix(matrix: Array, options: ReadOptions) -> Table:
    if options.transpose:
        stored = _table_of_matrix(matrix, ReadOptions())
        return replace(_table_of_matrix(matrix.T, replace(options, transpose=False)), stored=stored)
    names = column_names(None, matrix.shape[1])
    chosen = set(select(names, options.columns) or range(len(names)))
    chosen -= set(select(names, options.labels))
    if not chosen:
        raise InputError("--labels leaves no column to analyse")
    others = {name: matrix[:, place] for place, name in enumerate(names) if place not in chosen}
    values = matrix[:, sorted(chosen)] if others else matrix
    if options.missing:
        values = np.where(is_code(values, options.missing), np.nan, values)
    native = {name: cells.astype(cells.dtype.newbyteorder("=")) for name, cells in others.items()}
    return Table(
        values,
        [name for name in names if name not in others],
        pd.DataFrame(native, index=pd.RangeIndex(len(matrix))),
        dict.fromkeys(others, "not chosen"),
        names,
        header=None,
    )


def _table_of_body(body: Body, options: ReadOptions, expected: Sequence[str] | None) -> Table:
    names = column_names(body.header, body.kinds.shape[1])
    labels = find_labels(body, names, options, expected)
    variables = [column for column in range(len(names)) if column not in labels]
    if not variables:
        reasons = some([f"{names[column]} ({reason})" for column, reason in labels.items()], 6)
        raise InputError(f"it has no column of numbers to analyse, only labels: {reasons}")
    if expected is not None and body.header is not None:
        order = find_expected([names[column] for column in variables], expected)
        labels |= dict.fromkeys(set(variables) - {variables[at] for at in order}, "not chosen")
        variables = [variables[place] for place in order]
    analysed = np.isin(np.arange(len(names)), variables)
    settle_numbers(body, analysed, names, options)
    carried = {names[column]: body.column(column) for column in sorted(labels)}
    # The solvers judge rounding by the type, so single precision must stay single.
    single = all(body.column(column).dtype == np.float32 for column in variables)
    clocks = (at for at in labels if _is_clock(body, at, names[at], labels[at]))
    parted = dates_from_parts({names[at]: body.values[:, at] for at in sorted(labels)})
    return Table(
        body.values.take(variables, axis=1).astype(np.float32 if single else float, copy=False),
        [names[column] for column in variables],
        pd.DataFrame(carried, index=pd.RangeIndex(len(body.values))),
        {names[column]: labels[column] for column in sorted(labels)},
        names,
        body.header,
        body.sheet,
        body.index,
        body.notes,
        body.arrow,
        cells=body.cells,
        clock=parted[1]
        if parted
        else next((as_clock(names[at], body.values[:, at]) for at in clocks), None),
    )


def _is_clock(body: Body, column: int, name: str, reason: str) -> bool:
    values = body.values[:, column]
    return (reason == "dates" or is_time_axis(name, values)) and runs_one_way(values)
