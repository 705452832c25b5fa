"""What a reader is told, what it passes along, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Floats, Indices
from robustpca.io.tables.dates import find_dates

# A cell of text takes some 50 bytes while it is read, so this many need about 5 GB.
MAX_CELLS = 100_000_000
# Measurements are in order by chance in one run of this length in 20,000.
SURE_RUN = 8

# Gives the text at some rows of data and some columns, row after row.
Cells = Callable[[slice, list[int]], pa.Array]


@dataclass(frozen=True)
class ReadOptions:
    """The user's answers to what a file leaves open. None means: find it from the file."""

    columns: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    sheet: str | None = None
    header: bool | None = None
    skip_lines: tuple[tuple[int, int], ...] = ()  # first and last, counted from 1
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    transpose: bool = False


@dataclass
class Grid:
    """Every cell of a text file or a sheet, titles and all."""

    text: pa.Array  # row after row, each padded to the same width
    lines: Indices  # where each row starts in the file, from 1
    lengths: Indices  # each row's cells before padding
    separator: str | None = None
    typed: Array | None = None  # a workbook's own numbers, dates and text
    sheet: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def width(self) -> int:
        return len(self.text) // max(len(self.lines), 1)

    def row(self, row: int) -> list[str]:
        return self.text.slice(row * self.width, self.width).to_pylist()

    def cells(self, rows: Indices, columns: Indices) -> pa.Array:
        return self.text.take((rows[:, None] * self.width + columns).ravel())

    def column(self, column: int, rows: Indices) -> pd.Series:
        if self.typed is None:
            return self.text.take(rows * self.width + column).to_pandas()
        return pd.Series(self.typed[rows, column], dtype=object)


@dataclass
class Body:
    """The rows of data, before their columns are parted into variables and labels."""

    header: list[str] | None
    kinds: Array  # a `Kind` for each cell
    values: Floats  # NaN where a cell holds no number
    column: Callable[[int], pd.Series]  # a column as the file has it
    lines: Indices | None = None
    separator: str | None = None
    sheet: str | None = None
    index: tuple[int, ...] = ()  # the columns that the file declares to be its index
    notes: list[str] = field(default_factory=list)
    arrow: pa.Table | None = None  # all that a Parquet file holds
    transposed: bool = False
    categories: tuple[int, ...] = ()  # the columns that the file declares to hold categories
    cells: Cells | None = None  # of a text file or a workbook

    def cell(self, row: int, column: int, name: str) -> str:
        """For a message: where a cell is, and what it holds."""
        line = "" if self.lines is None else f" (line {self.lines[row]})"
        text = shortened(str(self.column(column).iloc[row]))
        across, down = ("sample", "variable") if self.transposed else ("row", "column")
        return f"{across} {row + 1}{line}, {down} {name!r} holds {text!r}"


@dataclass
class Table:
    """A file's numbers, and the labels that go with them."""

    values: Array  # rows × variables; NaN where a cell is missing
    variables: list[str]
    labels: pd.DataFrame
    why_label: dict[str, str]
    names: list[str]  # of all columns, in the file's order: distinct, and never blank
    header: list[str] | None  # the same columns as the file spells them
    sheet: str | None = None
    index: tuple[int, ...] = ()
    notes: list[str] = field(default_factory=list)  # what was skipped or inferred
    arrow: pa.Table | None = None  # a Parquet file, whose labels and types results take over
    stored: "Table | None" = None  # of a transposed table: the file's own labels and columns
    clock: pd.Index | None = None  # the numbers or dates of a label that is a time axis
    long: "Table | None" = None  # the file's own table, if that has a row for each time and sensor
    source_rows: Indices | None = None  # then each cell's row in it; -1 for none
    cells: Cells | None = None  # of a text file or a workbook, by the places in `names`

    @property
    def transposed(self) -> bool:
        """Whether the file has these rows as its columns."""
        return self.stored is not None

    def time_index(self) -> pd.Index | None:
        """Find when each row was taken, from the labels.

        Returns
        -------
        pandas.Index or None
            A DatetimeIndex or numbers, one a row in the file's order. They run one way, but for
            ties and a rare step back, as when summer time ends. None if no label is a time axis.

        Examples
        --------
        >>> days = pd.DataFrame({"day": ["30.01.2024", "31.01.2024", "01.02.2024"]})
        >>> Table(np.ones((3, 1)), ["a"], days, {}, ["day", "a"], None).time_index()[-1]
        Timestamp('2024-02-01 00:00:00')
        """
        clocks = [name for name in self.labels if self.why_label.get(name) != "time axis"]
        dates = find_dates(self.labels[clocks])
        if dates is not None and (self.clock is None or dates.is_unique):
            return dates
        return dates if self.clock is None else self.clock


def check_size(rows: int, columns: int, limit: int = MAX_CELLS) -> None:
    if rows * columns > limit:
        raise InputError(
            f"{rows:,} rows of {columns:,} columns are past the limit of {limit:,} cells for "
            "this kind of file; save the numbers as .npy"
        )


def shortened(text: str, length: int = 40) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def some(names: list[str], most: int = 12, length: int = 40) -> str:
    """A list for one line of a message."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(shortened(name, length) for name in names[:most]) + more


def in_order(numbers: Floats) -> bool:
    steps = np.diff(numbers)
    return bool((steps > 0).all() or (steps < 0).all())


def is_whole(values: Floats) -> bool:
    # The first few mostly settle it.
    return not any((np.abs(part - np.round(part)) > 0).any() for part in (values[:16], values))
