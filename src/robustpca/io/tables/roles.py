"""Part a table's columns into variables, which are analysed, and labels, which are carried."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from robustpca.base.errors import InputError
from robustpca.base.types import Flags, Floats
from robustpca.io.tables.dates import runs_one_way
from robustpca.io.tables.names import loose, positions, select, words_of
from robustpca.io.tables.spelling import Kind
from robustpca.io.tables.table import SURE_RUN, Body, ReadOptions, is_whole, some
from robustpca.io.tables.time_axis import dates_from_parts, is_time_axis, spelled_dates

# Spreadsheets count days from 1900, so any date since 1927 is larger; 20240131 is too.
_EARLIEST_DATE = 10_000
# An article's or an account's number has at least this many digits, and a float holds 15.
_CODE_DIGITS, _FLOAT_DIGITS = 12, 15
# To see how a column is made.
_ENOUGH_ROWS = 1000
_ZEROS = "codes with leading zeros"
_INDEX_NAME = re.compile(r"|unnamed: \d+(\.\d+)?|\.\.\.1|__index_level_\d+__")
_ID_NAME = re.compile(r"(?i:(.*[ _.-])?id)|.*[a-z](Id|ID)")
_CODE_NAME = re.compile(
    r"(.* )?(zip|zipcode|postcode|postal|plz|postleitzahl|fips|(tele)?phone|fax|isbn|ean|upc|gtin"
    r"|barcode|sku|ssn|(?<!of )code|category|(?<!per )(class|label))( ?5)?"
    r"|(order|account|invoice|serial|customer|part|item|card|ticket|phone) ?(no|nr|num|number)"
    r"|site|station|group|batch|region|type"
)
_COUNTER_NAME = re.compile(
    r"(.*[ _.])?(#|no|nr|num|number|row|index|idx|obs|record|case|sample)\.?"
)
_DATE_NAME = re.compile(r"(.*[ _.-])?(date|datum|datetime|timestamp)([ _.-].*)?")


def find_labels(
    body: Body, names: list[str], options: ReadOptions, expected: Sequence[str] | None
) -> dict[int, str]:
    """The label columns, each with its reason. `expected` are the columns of a saved fit."""
    labels = dict.fromkeys(select(names, options.labels), "chosen as a label")
    chosen = select(names, options.columns)
    if expected is not None and body.header is not None and not chosen:
        chosen = find_expected(names, expected)
    if chosen:
        others = sorted(set(range(len(names))) - set(chosen))
        return dict.fromkeys(others, "not chosen") | labels
    for column in range(len(names)):
        if column not in labels and (reason := _why_label(body, column, names[column])):
            labels[column] = reason
    rest = [at for at in range(len(names)) if labels.get(at, _ZEROS) == _ZEROS]
    parts, _ = dates_from_parts({names[at]: body.values[:, at] for at in rest}) or ([], None)
    if len(parts) < len(rest):
        labels |= dict.fromkeys(map(names.index, parts), "part of a date")
    rest = [column for column in rest if column not in labels]
    counters = [column for column in rest if _is_counter(body, column, names[column], rest)]
    labels |= dict.fromkeys(counters, "row number")
    rest = [column for column in rest if column not in labels]
    clocks = [column for column in rest if is_time_axis(names[column], body.values[:, column])]
    if len(clocks) < len(rest):
        labels |= dict.fromkeys(clocks, "time axis")
    return dict(sorted(labels.items()))


def find_expected(names: list[str], expected: Sequence[str]) -> list[int]:
    known = positions(names)
    if absent := [name for name in expected if loose(name) not in known]:
        raise InputError(
            f"it lacks columns that the model needs: {some(absent)}; its columns are {some(names)}"
        )
    return [known.get(name, known[loose(name)]) for name in expected]


def _why_label(body: Body, column: int, name: str) -> str | None:
    kinds, values = body.kinds[:, column].copy(), body.values[:, column]
    numbers, words = kinds >= Kind.PLAIN, kinds == Kind.WORD
    if not numbers.any():
        if (kinds == Kind.LIMIT).any() and not words.any():
            return "only limits"
        return "text or dates" if words.any() else "empty"
    unnamed = body.header is not None and _INDEX_NAME.fullmatch(body.header[column].casefold())
    if column in body.index or (unnamed and (column == 0 or name.startswith("__index"))):
        return "index"
    if column in body.categories:
        return "categories"
    whole = is_whole(values)
    if whole and unnamed and unnamed[0] and len(np.unique(values)) == len(values):
        return "index"
    if whole and _ID_NAME.fullmatch(name):
        return "identifier"
    if _DATE_NAME.fullmatch(loose(name)) and values[numbers].min() >= _EARLIEST_DATE:
        return "dates"
    if whole and not words.any() and spelled_dates(values) is not None:
        return "dates"
    if words.sum() > numbers.sum():
        # A few words repeated, such as "trace" or "failed", stand in for measurements.
        text = body.column(column)[words].astype(str)
        if text.nunique() >= len(np.unique(values[numbers])):
            first = body.cell(int(words.argmax()), column, name)
            body.notes.append(f"Took a column of mostly text for a label: {first}.")
            return "mostly text"
    if whole and _has_leading_zeros(body.column(column)[numbers]):
        return _ZEROS
    if whole and not body.transposed and _CODE_NAME.fullmatch(" ".join(words_of(name)).casefold()):
        return "codes"
    if whole and not is_time_axis(name, values) and _are_long(body, column, numbers):
        return "long integers"
    return None


def _has_leading_zeros(cells: pd.Series) -> bool:
    if cells.dtype.kind != "O":
        return False
    text = cells.astype(str)
    return bool(text.str.len().nunique() == 1 and text.str.fullmatch(r"0\d+").any())


def _are_long(body: Body, column: int, numbers: Flags) -> bool:
    """Spelled out in more digits than a float holds, or in many and always in as many."""
    if np.median(body.values[numbers, column]) < 10 ** (_CODE_DIGITS - 1):
        return False
    text = body.column(column)[numbers].astype(str)
    digits = text.str.len()
    uniform = digits.nunique() == 1 and not runs_one_way(body.values[:, column])
    rounded = text.str.endswith("000").mean() > 1 / 2
    spelled = text.str.fullmatch(r"\d+").all()
    return bool(spelled and not rounded and (uniform or digits.median() > _FLOAT_DIGITS))


def _is_counter(body: Body, column: int, name: str, variables: list[int]) -> bool:
    values = body.values[:, column]
    if len(values) < 2 or len(variables) < 2 or not is_whole(values):
        return False
    if not ((steps := np.diff(values)) > 0).all():
        return False
    from_start = values[0] in (0, 1)
    if _COUNTER_NAME.fullmatch(loose(name)):
        return True
    if not (steps == 1).all() or len(values) < (3 if from_start else SURE_RUN):
        return False
    # In a table of x and y alone, x = 1, 2, 3 is half of the data.
    if len(variables) == 2:
        return False
    if body.header is None and column > 0:
        return False
    # Of thousands of genes in a few samples, some count 1, 2, 3 by chance.
    if body.transposed and len(values) < SURE_RUN:
        return False
    others = [other for other in variables if other != column]
    return not _is_multiplication_table(body.values[:_ENOUGH_ROWS, others], values[:_ENOUGH_ROWS])


def _is_multiplication_table(others: Floats, values: Floats) -> bool:
    """Whether most other columns are multiples of this one, in most rows."""
    ratios = others[1:] / values[1:, None]
    agree = np.isclose(ratios[1:], ratios[:-1]) & (ratios[1:] != 0)
    return bool((agree.mean(axis=0) > 0.5).mean() > 0.5)
