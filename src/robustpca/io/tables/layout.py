"""Find the table among a grid's rows: titles above it, its header, and notes or totals below."""

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Floats, Indices
from robustpca.io.tables.footer import footer_length
from robustpca.io.tables.header import find_header
from robustpca.io.tables.spelling import Kind, read_numbers
from robustpca.io.tables.table import Body, Grid, ReadOptions, shortened, some


def find_body(grid: Grid, options: ReadOptions) -> Body:
    kinds, values = _read_cells(grid, options)
    rows = np.flatnonzero(kinds.any(axis=1))
    if not rows.size:
        raise InputError("it is empty")
    if not (kinds >= Kind.PLAIN).any():
        raise InputError(f"it holds no rows of numbers; it starts with {some(grid.row(rows[0]))!r}")
    header_row, start = find_header(grid, kinds, values, rows, options)
    end = len(rows) - footer_length(grid, kinds, values, rows[start:])
    data = rows[start:end]
    if not data.size:
        raise InputError("it has no rows below the header")
    header = None if header_row is None else _names(grid, kinds, header_row, data)
    _check_lengths(grid, kinds, data, header)

    used = kinds[data].any(axis=0) | (np.array(header) != "" if header else False)
    columns = np.flatnonzero(used)
    if header is None:  # An empty column inside a bare matrix keeps its place.
        columns = np.arange(columns[0], columns[-1] + 1)
    notes = grid.notes + _skipped(grid, rows[:start][rows[:start] != header_row], "above")
    notes += _skipped(grid, rows[end:], "below")
    if header_row is not None and options.header is None and _is_numeric(kinds[header_row]):
        notes.append(
            f"Took the numbers on line {grid.lines[header_row]} for column names; "
            "--no-header reads them as data."
        )
    return Body(
        header and [header[column] for column in columns],
        kinds[np.ix_(data, columns)],
        values[np.ix_(data, columns)],
        lambda column: grid.column(columns[column], data),
        lines=grid.lines[data],
        separator=grid.separator,
        sheet=grid.sheet,
        notes=notes,
    )


def _read_cells(grid: Grid, options: ReadOptions) -> tuple[Array, Floats]:
    shape = len(grid.lines), grid.width
    kinds, values = (cells.reshape(shape) for cells in read_numbers(grid.text, options.missing))
    if grid.typed is not None and kinds.size:
        stored = np.frompyfunc(lambda cell: type(cell) is float, 1, 1)(grid.typed).astype(bool)
        kinds[stored & (kinds > Kind.PLAIN)] = Kind.PLAIN
    return kinds, values


def _names(grid: Grid, kinds: Array, row: int, data: Indices) -> list[str]:
    names = grid.row(row)
    names[0] = names[0].removeprefix("# ")  # as numpy.savetxt writes a header
    length = grid.lengths[row]
    if (grid.lengths[data] == length + 1).all() and kinds[data, length].any():
        # R's write.table gives the row names no header cell, and puts them in quotes.
        first = grid.column(0, data)
        counted = (kinds[data, 0] == Kind.WORD).all() or first.iloc[0] == "1"
        if counted and first.is_unique and length > 1:
            return ["", *names[:-1]]
        raise InputError(
            f"the header on line {grid.lines[row]} has one cell fewer than the rows; name every "
            "column or, if the commas are decimal marks, add --decimal comma"
        )
    return names


def _check_lengths(grid: Grid, kinds: Array, data: Indices, header: list[str] | None) -> None:
    """A row with a cell too many or too few would put its numbers in the wrong columns."""
    lengths = grid.lengths[data]
    usual = int(np.bincount(lengths).argmax())
    named = max((place for place, name in enumerate(header or [], 1) if name), default=0)
    filled = np.flatnonzero(kinds[data[lengths == usual]].any(axis=0))[-1] + 1
    width = max(named, filled)
    wrong = (lengths < width) | kinds[data, width:].any(axis=1)
    if wrong.any():
        row = data[wrong.argmax()]
        raise InputError(
            f"line {grid.lines[row]} has {grid.lengths[row]} cells, but the table has {width} "
            f"columns; correct it, or leave it out with --skip-lines {grid.lines[row]}"
        )


def _is_numeric(kinds: Array) -> bool:
    return bool((kinds >= Kind.PLAIN).sum() > (kinds == Kind.WORD).sum())


def _skipped(grid: Grid, rows: Indices, side: str) -> list[str]:
    if not rows.size:
        return []
    lines = ("lines " if len(rows) > 1 else "line ") + some(list(map(str, grid.lines[rows])))
    text = shortened(" ".join(filter(None, grid.row(rows[0]))))
    return [f"Skipped {lines} {side} the data: {text!r}."]
