"""`read_table`: any table that the commands read, as a DataFrame."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robustpca.base.errors import InputError
from robustpca.io.tables import read
from robustpca.io.tables.long_form import as_log
from robustpca.io.tables.table import ReadOptions, Table

# The commands' options, as their messages spell them, and what Python has in their place.
_IN_PYTHON = {
    "--no-header": "header=False",
    "--header": "header=True",
    "--decimal point": 'decimal="."',
    "--decimal comma": 'decimal=","',
    r"--skip-lines (\d+)": r"skip_lines=[\1]",
    r"--(encoding|missing) (cp1252|utf-16|inf)": r'\1="\2"',
    "--skip-lines": "`skip_lines`",
    "--(columns|labels|missing|sheet)": r"`\1`",
    "`robustpca video`": "read_recording",
}


def read_table(
    path: str | os.PathLike[str],
    *,
    columns: Any = (),
    labels: Any = (),
    missing: Any = (),
    transpose: bool = False,
    sheet: str | int | None = None,
    header: bool | None = None,
    skip_lines: int | Iterable[int] = (),
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """Read a table's variables, as `robustpca matrix` does.

    Parameters
    ----------
    path : str or path
        A CSV, TSV, xlsx, Parquet or .npy file, or a folder of Parquet files.
    columns, labels : name, position from 1, or a list of them
        The columns to analyse, and those not to. By default they are told apart by what they hold.
    missing : text, number, or a list of them
        More spellings of a missing cell, such as -999.
    transpose : bool
        Each sample is a column of the file, and each variable a row.
    sheet : str, int or None
        A workbook's sheet, by its name or its position from 1; by default the first with data.
    header : bool or None
        Whether the first row names the columns.
    skip_lines : int or ints
        The numbers of the lines to leave out, counted from 1.
    separator, decimal, encoding : str
        Of a text file. The first two are found unless given.

    Returns
    -------
    DataFrame
        Of floats, with NaN for a missing cell. Its index is the time if the file is a log, and
        otherwise the labels. A log with a row for each time and sensor gets a column for each
        sensor. `attrs["labels"]` says why each label is one, and `attrs["notes"]` what was skipped.

    Notes
    -----
    Every column of a plain .npy array is a variable. In other files these columns are labels:

    - Text, dates, true/false values, Parquet's categories, and columns with no values or only
      limits such as `<0.1`.
    - The index that pandas or R wrote, and a running row number.
    - Whole numbers named `id`, `zip`, `order no`, `code`, `class`, `site` or the like; codes such
      as `01234`; and integers of over 15 digits, or of 12 or more and always as many.
    - Dates as one number, such as 202403131200, or in parts, such as `year`, `month` and `day`.
      Unix times named `timestamp`, `epoch` or `time`, and serial days named `date`.
    - A time axis: a rising column named `Time (s)`, `t`, `frame`, `year` or the like. With a name
      such as `reaction time`, or if it falls, it must also be evenly spaced.

    An empty cell, `NA`, `n/a`, `#N/A`, `NaN`, `null`, `None`, `.`, `-` and `?` are missing. A first
    row of numbers is data, unless they are years, evenly spaced like wavelengths, or pandas' 0, 1,
    2.

    In a log with a row for each time and sensor, the sensor is the label, the labels together or
    the column of whole numbers that parts the rows of each time.

    With `transpose`, the header becomes the label `sample`, and a row of words another label. The
    variables are named by the first column of labels, or by a first column of numbers that is named
    `gene`, `probe` or the like, or is in order. `columns` then chooses among the file's rows.

    The Parquet files of a folder are joined in natural order, and one must have every column.
    Subfolders such as `site=A` become labels. A name of several levels is spelled `T min`.

    Examples
    --------
    >>> import pathlib, robustpca as rp
    >>> _ = pathlib.Path("wells.csv").write_text("Survey 2024\\nsite;lead\\nA;<1,6\\nB;2,5\\n")
    >>> rp.read_table("wells.csv")["lead"].to_dict()
    {'A': 1.6, 'B': 2.5}
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}")
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"separator must be one character, such as ';', not {separator!r}")
    if not isinstance(header, bool | None):
        raise InputError(f"header must be True, False or None, not {header!r}; see skip_lines")
    lines = tuple((int(line), int(line)) for line in _texts(skip_lines))
    chosen = _texts(columns), _texts(labels), _texts(missing), next(iter(_texts(sheet)), None)
    options = ReadOptions(*chosen, header, lines, separator, decimal, encoding, transpose)
    if not Path(path).exists():
        raise InputError(f"{path} does not exist")
    try:
        table, times = as_log(read.read_table(Path(path), options))
    except InputError as error:
        raise InputError(_for_python(str(error))) from None
    values = np.asarray(table.values, table.values.dtype.newbyteorder("="))
    index = _label_index(table) if times is None else times.rename(times.name or "time")
    floats = np.float32 if values.dtype == np.float32 else float
    frame = pd.DataFrame(values, index, table.variables, floats, not values.flags.writeable)
    frame.attrs = {"labels": table.why_label, "notes": list(map(_for_python, table.notes))}
    return frame


def _texts(given: Any) -> tuple[str, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(map(str, given if several else [] if given is None else [given]))


def _for_python(message: str) -> str:
    for option, argument in _IN_PYTHON.items():
        message = re.sub(option, argument, message)
    return message


def _label_index(table: Table) -> pd.Index:
    levels = [
        _as_integers(label).rename(name)
        for name, label in table.labels.items()
        if table.why_label[name] != "empty"
    ]
    if len(levels) > 1:
        return pd.MultiIndex.from_arrays(levels)
    return pd.Index(levels[0]) if levels else pd.RangeIndex(len(table.values))


def _as_integers(label: pd.Series) -> pd.Series:
    """Only where that loses nothing, as it would of 01234."""
    text = pd.api.types.infer_dtype(label) == "string" and not label.hasnans
    return (
        label.astype(np.int64)
        if text and label.str.fullmatch(r"0|-?[1-9]\d{0,17}").all()
        else label
    )
