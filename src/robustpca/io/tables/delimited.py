"""Cut a text file into cells."""

import bz2
import csv
import gzip
import io
import lzma
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustpca.base.errors import InputError
from robustpca.io.failures import decoding
from robustpca.io.tables.spelling import Kind, matches, read_numbers
from robustpca.io.tables.table import Grid, ReadOptions, check_size

# MAX_CELLS numbers of full precision.
MAX_BYTES = 2_000_000_000
# Of two that explain a file equally well, the first is taken: commas also occur inside numbers.
SEPARATORS = "\t;|, "
# The separator is chosen on this many lines, cut to this many characters: past any title block.
_SAMPLE_LINES, _SAMPLE_LENGTH = 200, 2000
# Python's strings take four times the memory of Arrow's, so only this many exist at once.
_CELLS_AT_ONCE = 1 << 18
_BLANKS = " \t\r\n\0\xa0\u200b\u202f\u3000\ufeff\x1a"


def _unzip(path: Path, mode: str) -> IO[bytes]:
    with ZipFile(path) as archive:  # Its member stays open. macOS adds a hidden twin of each.
        names = [name for name in archive.namelist() if not re.search(r"(^|/)(\.|$)", name)]
        if len(names) != 1:
            raise InputError(f"it holds {len(names)} files, not one; unpack the one to read")
        return archive.open(names[0])


COMPRESSIONS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _unzip,
}


def read_delimited(path: Path, options: ReadOptions) -> Grid:
    # Unpacks a compressed file once, which tells its size and shows any damage.
    with decoding("it"), _open(path) as file:
        file.seek(MAX_BYTES)
        if file.read(1):
            raise InputError(f"text files are limited to {MAX_BYTES / 1e9:g} GB; save it as .npy")
    try:
        separator = options.separator or _find_separator(_lines(path, options), options.decimal)
        return _cut(_lines(path, options), separator)
    except UnicodeError:
        raise InputError(
            f"it is not {options.encoding} text; name its encoding, as in --encoding cp1252 "
            "(Excel's CSV on Windows) or --encoding utf-16 (Excel's Unicode text)"
        ) from None


def trimmed(cells: Iterable[str]) -> pa.Array:
    return pc.utf8_trim(pa.array(cells, pa.large_string()), _BLANKS)


def _open(path: Path) -> Any:
    return COMPRESSIONS.get(path.suffix.lower(), open)(path, "rb")


def _lines(path: Path, options: ReadOptions) -> Iterator[str]:
    """The file's lines. A skipped one is left blank, so that the others keep their numbers."""
    try:
        file = io.TextIOWrapper(stored := _open(path), options.encoding)
    except LookupError:
        stored.close()
        raise InputError(f"{options.encoding!r} is not a known text encoding") from None
    with file:
        for number, line in enumerate(file, 1):
            skipped = options.skip_lines and any(a <= number <= b for a, b in options.skip_lines)
            yield "\n" if skipped else line.removeprefix("\ufeff")


def _find_separator(lines: Iterator[str], decimal: str | None) -> str:
    sample = [line[:_SAMPLE_LENGTH] for line in islice(lines, _SAMPLE_LINES)]
    if sample and (declared := re.fullmatch(r'"?sep=([^"\w\n])"?\n', sample[0])):
        return declared[1]
    return max(SEPARATORS, key=lambda separator: _merit(sample, separator, decimal))


def _merit(sample: list[str], separator: str, decimal: str | None) -> tuple[int, bool]:
    """How many digits end up in cells that are numbers, and whether there are several columns."""
    # Line by line: one that was cut inside a quotation would swallow the rest.
    rows = [row for line in sample for row in _rows([line], separator, strict=False) if row]
    if not rows:
        return 0, False
    width = Counter(map(len, rows)).most_common(1)[0][0]
    text = trimmed([cell for row in rows for cell in row])
    numbers = read_numbers(text)[0] >= Kind.PLAIN
    # Spaces also part the words of a label from its digits: "Plot 12,3" is not Plot and 12.3.
    rivals = matches(text, f"[{SEPARATORS[:-1]}]")
    if separator == " " and 2 * rivals.sum() > len(rows):
        per_row = numbers.sum() / sum(len(row) == width for row in rows)
        if per_row <= 1 or (rivals & ~numbers).any():
            return 0, False
    digits = pc.sum(pc.count_substring_regex(text.filter(numbers), r"\d")).as_py() or 0
    return digits, width > 1 and separator != decimal


def _rows(lines: Iterable[str], separator: str, *, strict: bool) -> Any:
    if separator == " ":
        lines = (line.strip().removeprefix("# ") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _cut(text: Iterator[str], separator: str) -> Grid:
    pieces, lines, lengths = [trimmed([])], [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
    done = rows = 0
    # The batches start small, since often only the header has quotation marks.
    batch = list(islice(text, 1))
    while batch:
        if separator == " " or any('"' in line for line in batch):
            cells, starts, counts, used = _cut_quoted(batch, text, separator, done)
        else:  # Arrow is several times quicker.
            starts, used = np.flatnonzero([line != "\n" for line in batch]), len(batch)
            parts = pc.split_pattern(pa.array(batch, pa.large_string()).take(starts), separator)
            cells, counts = parts.flatten(), parts.value_lengths().to_numpy()
        pieces.append(trimmed(cells))
        lines.append(np.asarray(starts, np.intp) + done + 1)
        lengths.append(np.asarray(counts, np.intp))
        done, rows, width = done + used, rows + len(counts), int(np.max(counts, initial=1))
        check_size(rows, int(min(counts[-2:], default=1)))
        batch = list(islice(text, min(_CELLS_AT_ONCE // width + 1, 4 * done)))
    grid = Grid(pa.concat_arrays(pieces), np.concatenate(lines), np.concatenate(lengths), separator)
    return _padded(grid)


def _cut_quoted(
    batch: list[str], rest: Iterator[str], separator: str, done: int
) -> tuple[Any, Any, Any, int]:
    """The cells, each row's first line and length, and the lines used: a cell may run on."""
    reader = _rows(chain(batch, rest), separator, strict=True)
    cells, starts, counts, end = [], [], [], 0
    try:
        while end < len(batch):
            if row := next(reader):
                cells += row
                starts.append(end)
                counts.append(len(row))
            end = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"line {done + end + 1} cannot be cut into cells ({error}); check its quotation marks"
        ) from None
    return cells, starts, counts, end


def _padded(grid: Grid) -> Grid:
    """Fill the short rows with empty cells."""
    width, cells = int(grid.lengths.max(initial=0)), len(grid.text)
    size = width * len(grid.lines)
    if size > 4 * cells + _CELLS_AT_ONCE:
        raise InputError(
            f"line {grid.lines[grid.lengths.argmax()]} has {width} cells, far more than the "
            "others; correct it, or leave it out with --skip-lines"
        )
    if size > cells:
        places = np.full(size, cells)
        places[(np.arange(width) < grid.lengths[:, None]).ravel()] = np.arange(cells)
        grid.text = pa.concat_arrays([grid.text, trimmed([""])]).take(places)
    return grid
