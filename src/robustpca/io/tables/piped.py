"""Rows of delimited text that come through a pipe, in batches of whatever has arrived."""

import codecs
import csv
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from robustpca.base.errors import InputError
from robustpca.base.types import Floats
from robustpca.io.tables.delimited import SEPARATORS, _find_separator, _rows, trimmed
from robustpca.io.tables.names import column_names
from robustpca.io.tables.numbers import is_code
from robustpca.io.tables.spelling import Kind, read_numbers
from robustpca.io.tables.table import ReadOptions, shortened

_BYTES_AT_ONCE, _LONGEST_LINE = 1 << 16, 1 << 22


class Batch(NamedTuple):
    values: Floats
    labels: pd.DataFrame
    complaint: str | None  # about its first cell or line that could not be read


class PipedTable:
    """Reads as far as the first row. A feed must go on, so what is unreadable becomes missing."""

    def __init__(self, pipe: Any, options: ReadOptions) -> None:
        self.options, self.batches, self.count = options, _lines(pipe, options), 0
        self.waiting: list[str] = []
        self._wait_for(2)
        if not self.waiting:
            raise InputError("the pipe is empty")
        sample = (line + "\n" for line in self.waiting[:2])
        self.separator = options.separator or _find_separator(sample, options.decimal)
        self.decimal = options.decimal  # Else the first cells that show their mark settle it.
        first = self._cells(self.waiting[0])
        # A date is a word too, but then so is the cell below it.
        named = (
            len(self.words(0)) > len(self.words(1)) if options.header is None else options.header
        )
        self.header = [self.waiting.pop(0)] if named else []
        below = self._cells(self.waiting[0]) if named and self.waiting else []
        # R's write.table gives the row names no header cell.
        if len(below) == len(first) + 1 and below[-1] and self.waiting[0].startswith('"'):
            first = ["", *first]
        self.names = column_names(first if named else None, len(first))

    def words(self, line: int) -> set[int]:
        """The columns in which a waiting line has text or a date."""
        cells = self._cells(self.waiting[line]) if line < len(self.waiting) else []
        kinds = read_numbers(trimmed(cells), self.options.missing)[0]
        return set(np.flatnonzero(kinds == Kind.WORD).tolist())

    def first_lines(self, count: int) -> list[str]:
        """The header and up to `count` rows, which `read` then passes over."""
        self._wait_for(count)
        taken, self.waiting = self.waiting[:count], self.waiting[count:]
        self.count += len(taken)
        return self.header + taken

    def read(self, columns: list[int]) -> Iterator[Batch]:
        for lines in chain([self.waiting], self.batches):
            # A logger that restarts writes its header again.
            if lines := [line for line in lines if line not in self.header]:
                yield self.batch(lines, columns)
                self.count += len(lines)

    def batch(self, lines: list[str], columns: list[int]) -> Batch:
        width, complaint = len(self.names), None
        cells = np.full((len(lines), width), "", object)
        for at, row in enumerate(map(self._cells, lines)):
            if len(row) >= width and not any(row[width:]):
                cells[at] = row[:width]
            elif not complaint:
                complaint = f"row {self.count + at + 1} has {len(row)} cells, and not {width}"
        text = cells[:, columns].ravel()
        kinds, values = read_numbers(trimmed(text), self.options.missing)
        points, commas = (np.count_nonzero(kinds == kind) for kind in (Kind.POINT, Kind.COMMA))
        self.decimal = self.decimal or ("," if commas > points else "." if points else None)
        if self.decimal:
            grouped = Kind.COMMA_OR_THOUSANDS if self.decimal == "." else Kind.POINT_OR_THOUSANDS
            values[kinds == grouped] *= 1000
        foreign = Kind.COMMA if self.decimal == "." else Kind.POINT
        unreadable = np.isin(kinds, [Kind.WORD, Kind.LIMIT, foreign]) | np.isinf(values)
        values[unreadable | is_code(values, self.options.missing)] = np.nan
        if unreadable.any() and not complaint:
            at, column = divmod(int(unreadable.argmax()), len(columns))
            complaint = (
                f"row {self.count + at + 1}, column {self.names[columns[column]]!r} holds "
                f"{shortened(text[unreadable.argmax()])!r}, which is not a number"
            )
        labels = {name: cells[:, at] for at, name in enumerate(self.names) if at not in columns}
        frame = pd.DataFrame(labels, pd.RangeIndex(len(lines)), dtype=object)
        return Batch(values.reshape(-1, len(columns)), frame, complaint)

    def _cells(self, line: str) -> list[str]:
        try:
            return next(_rows([line], self.separator, strict=False), [])
        except csv.Error:
            return []

    def _wait_for(self, count: int) -> None:
        while len(self.waiting) < count and (lines := next(self.batches, None)) is not None:
            self.waiting += lines


def _lines(pipe: Any, options: ReadOptions) -> Iterator[list[str]]:
    """Lists of the whole lines that have arrived, but for blank and skipped ones."""
    try:
        decoder = codecs.getincrementaldecoder(options.encoding)("replace")
    except LookupError:
        raise InputError(f"{options.encoding!r} is not a known text encoding") from None
    rest, count, ended = "", 0, False
    while not ended:
        ended = not (arrived := pipe.read1(_BYTES_AT_ONCE))
        *lines, rest = re.split("\r\n?|\n", rest + decoder.decode(arrived, ended) + "\n" * ended)
        if len(rest) > _LONGEST_LINE:
            raise InputError("the pipe must hold lines of text, such as CSV")
        yield [
            line.removeprefix("\ufeff")
            for number, line in enumerate(lines, count + 1)
            if line.strip(SEPARATORS) and not any(a <= number <= b for a, b in options.skip_lines)
        ]
        count += len(lines)
