"""Settle the analysed columns' numbers: limits, decimal marks, codes and what is no number."""

import numpy as np
import pandas as pd

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Flags
from robustpca.io.tables.delimited import trimmed
from robustpca.io.tables.spelling import Kind, read_limits
from robustpca.io.tables.table import Body, ReadOptions, shortened, some


def settle_numbers(body: Body, analysed: Flags, names: list[str], options: ReadOptions) -> None:
    """Leave a number or NaN in each of their cells, or refuse the first that holds neither."""
    _refuse_words(body, analysed, names)
    _take_limits(body, analysed, names)
    _settle_decimals(body, analysed, names, options.decimal)
    body.values[is_code(body.values, options.missing)] = np.nan
    _refuse_infinity(body, analysed, names)


def _settle_decimals(body: Body, analysed: Flags, names: list[str], decimal: str | None) -> None:
    """Give each analysed column one decimal mark, and rescale its thousands in place.

    The mark is the user's, else the one that the column's other cells show, else the file's.
    """
    points = (body.kinds == Kind.POINT).sum(axis=0) * analysed
    commas = (body.kinds == Kind.COMMA).sum(axis=0) * analysed
    of_file = _mark(points.sum(), commas.sum()) if not (points.any() and commas.any()) else None
    marked = analysed & (body.kinds > Kind.PLAIN).any(axis=0)
    if decimal != ",":  # Where points are the only marks and one is sure, nothing is left to do.
        marked &= (points == 0) | (commas > 0) | (body.kinds == Kind.COMMA_OR_THOUSANDS).any(axis=0)
    for column in np.flatnonzero(marked).tolist():
        kinds, name = body.kinds[:, column], names[column]
        mark = decimal or _mark(points[column], commas[column]) or of_file
        mark = mark or _customary_mark(body, column, name)
        foreign = kinds == (Kind.COMMA if mark == "." else Kind.POINT)
        if foreign.any():
            raise InputError(
                f"{body.cell(int(foreign.argmax()), column, name)}, but the column's decimal "
                f"mark is {mark!r}; correct the cell"
            )
        grouped = kinds == (Kind.COMMA_OR_THOUSANDS if mark == "." else Kind.POINT_OR_THOUSANDS)
        # Whole numbers, or hundredths if they are percentages.
        body.values[grouped, column] = np.round(body.values[grouped, column] * 1000, 2)


def _mark(points: int, commas: int) -> str | None:
    return "," if commas > points else "." if points else None


def _customary_mark(body: Body, column: int, name: str) -> str:
    """A point, unless something hints at thousands: then only the user knows."""
    kinds = body.kinds[:, column]
    beside_whole_numbers = body.separator != "," and (kinds == Kind.PLAIN).any()
    if body.separator == ";" or beside_whole_numbers or (kinds == Kind.COMMA_OR_THOUSANDS).any():
        row = int((kinds > Kind.PLAIN).argmax())
        raise InputError(
            f"{body.cell(row, column, name)}, which may be a fraction or thousands; "
            "name the decimal mark with --decimal point or --decimal comma"
        )
    return "."


def _take_limits(body: Body, analysed: Flags, names: list[str]) -> None:
    """Read <1.6 as 1.6, and say so."""
    limits = (body.kinds == Kind.LIMIT) & analysed
    columns = np.flatnonzero(limits.any(axis=0)).tolist()
    for column in columns:
        rows = limits[:, column]
        text = trimmed(body.column(column)[rows].tolist())
        body.kinds[rows, column], body.values[rows, column] = read_limits(text)
    if columns:
        count, example = limits.sum(), shortened(text[0].as_py())
        body.notes.append(
            f"Read {count:,} {'cells' if count > 1 else 'cell'} beyond a detection limit, such as "
            f"{example!r}, as the value at that limit: in {some([names[at] for at in columns])}."
        )


def is_code(values: Array, missing: tuple[str, ...]) -> Flags:
    """Where the values equal a number that the user calls missing, such as -999."""
    codes = pd.to_numeric(pd.Series(missing, dtype=object), errors="coerce")
    return np.isin(values, codes.to_numpy(values.dtype if values.dtype.kind == "f" else float))


def _refuse_words(body: Body, analysed: Flags, names: list[str]) -> None:
    words = (body.kinds == Kind.WORD) & analysed
    if words.any():
        row, column = map(int, np.unravel_index(words.argmax(), words.shape))
        count = words.sum()
        more = f" (the first of {count} such cells)" if count > 1 else ""
        top = ""
        if row == 0 and body.lines is not None:
            skip = f"leave out rows of units with --skip-lines {body.lines[0]}"
            top = f", or {skip if body.header else 'add --header'}"
        raise InputError(
            f"{body.cell(row, column, names[column])}, which is not a number{more}; correct it, "
            f"name it with --missing, or name its column with --labels{top}"
        )


def _refuse_infinity(body: Body, analysed: Flags, names: list[str]) -> None:
    infinite = np.isinf(body.values) & analysed
    if infinite.any():
        row, column = map(int, np.unravel_index(infinite.argmax(), infinite.shape))
        raise InputError(
            f"{body.cell(row, column, names[column])}, which is infinite; "
            "correct it, or add --missing inf"
        )
