"""Settle whether 1.234 and 1,234 are fractions or thousands."""

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.types import Flags
from robustpca.io.tables.spelling import Kind
from robustpca.io.tables.table import Body


def settle_decimals(body: Body, analysed: Flags, names: list[str], decimal: str | None) -> None:
    """Give each analysed column one decimal mark, and rescale its thousands in place.

    The mark is the user's, else the one that the column's other cells show, else the file's.
    """
    points = (body.kinds == Kind.POINT).sum(axis=0) * analysed
    commas = (body.kinds == Kind.COMMA).sum(axis=0) * analysed
    of_file = _mark(points.sum(), commas.sum()) if not (points.any() and commas.any()) else None
    for column in np.flatnonzero(analysed & (body.kinds > Kind.PLAIN).any(axis=0)).tolist():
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
