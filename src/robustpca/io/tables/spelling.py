"""Read cells of text as numbers, in the spellings that spreadsheets and people use."""

from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustpca.base.threads import spans
from robustpca.base.types import Array, Flags, Floats


class Kind(IntEnum):
    """What a cell holds. Every kind from PLAIN on is a number."""

    EMPTY = 0
    MISSING = 1
    WORD = 2
    LIMIT = 3  # <1.6: a number in a column of measurements, but a name in a header
    PLAIN = 4  # the same whatever the decimal mark: 12, or a number that a file stores as one
    POINT = 5  # 1.5 or 1,234.5
    COMMA = 6  # 1,5 or 1.234,5
    POINT_OR_THOUSANDS = 7  # 1.234, read as a fraction until its column says otherwise
    COMMA_OR_THOUSANDS = 8  # 1,234, likewise


# What R, pandas, SQL, SAS, spreadsheets and people write for no value, in lower case.
MISSING_WORDS = (
    *("na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "none", "\\n"),
    *(".", "-", "--", "–", "—", "?"),
)
# Bounds the temporary copies of the text.
_CELLS_AT_ONCE = 1 << 20

_SYMBOL = "[%$€£¥₹]"
_EXPONENT = r"([eE][+-]?\d+)?"
_SIMPLE = rf"^-?(\d+(\.\d*|,\d+)?|\.\d+){_EXPONENT}$"
_NO_LETTERS = r"^[^A-Za-z:/]*[0-9０-９][^A-Za-z:/]*([eE][+−-]?\d+)?$"
BOUND = r"^([<>]=?|[≤≥＜＞])\s*"
_UNSURE = r"^-?[1-9]\d{0,2}[.,]\d{3}$"
_RESPELLINGS = (
    (rf"^([-+−(]?) ?{_SYMBOL} ?(.*)$", r"\1\2"),
    (rf"^(.*\d) ?{_SYMBOL}(\)?)$", r"\1\2"),
    ("[−–]", "-"),
    (r"^\(([\d.,' ]+)\)$", r"-\1"),
    (r"^([\d.,' ]+)-$", r"-\1"),
    (r"^\+([\d.,])", r"\1"),
)


def read_numbers(text: pa.Array, missing: tuple[str, ...] = ()) -> tuple[Array, Floats]:
    """The `Kind` of each cell, and its value: NaN unless it is a number."""
    kinds, values = np.empty(len(text), np.uint8), np.empty(len(text))
    for span in spans(len(text), _CELLS_AT_ONCE):
        kinds[span], values[span] = _read_piece(text[span], missing)
    return kinds, values


def read_limits(text: pa.Array) -> tuple[Array, Floats]:
    """The kinds and values of the numbers in cells such as <1.6."""
    return read_numbers(pc.replace_substring_regex(text, BOUND, "", max_replacements=1))


def own_digits(text: pa.Array, values: Floats) -> pa.Array:
    """The cells that spell these values, with a decimal point and no other mark; else null."""
    text = text.cast(pa.string())
    spelled = pc.if_else(_spell(text, values), text, None)
    for thousands in ",", r"\.":
        left = _flags(pc.is_null(spelled))
        bare = pc.replace_substring_regex(text.filter(left), f"[{thousands}$€£¥₹'’\\pZ]", "")
        bare = pc.replace_substring(pc.replace_substring(bare, ",", "."), "−", "-")
        fitting = pc.if_else(_spell(bare, values[left]), bare, None)
        spelled = pc.replace_with_mask(spelled, left, fitting)
    return spelled


def _spell(text: pa.Array, values: Floats) -> Flags:
    numerals = pc.utf8_ltrim(text, "<>=≤≥＜＞ ")
    numerals = pc.if_else(
        matches(numerals, rf"^[+-]?(\d+\.?\d*|\.\d+){_EXPONENT}$"), numerals, None
    )
    return pc.cast(numerals, pa.float64()).to_numpy(zero_copy_only=False) == values


def matches(text: pa.Array, pattern: str) -> Flags:
    return _flags(pc.match_substring_regex(text, pattern))


def _read_piece(text: pa.Array, missing: tuple[str, ...]) -> tuple[Array, Floats]:
    kinds, values = np.full(len(text), Kind.WORD, np.uint8), np.full(len(text), np.nan)
    simple = matches(text, _SIMPLE)
    numbers = text.filter(simple)
    point, comma = (_flags(pc.match_substring(numbers, mark)) for mark in ".,")
    unsure = matches(numbers, _UNSURE)
    kinds[simple] = np.select(
        [unsure & comma, unsure, comma, point],
        [Kind.COMMA_OR_THOUSANDS, Kind.POINT_OR_THOUSANDS, Kind.COMMA, Kind.POINT],
        Kind.PLAIN,
    )
    numbers = pc.replace_substring(numbers, ",", ".") if comma.any() else numbers
    values[simple] = pc.cast(numbers, pa.float64())
    if not simple.all():
        kinds[~simple], values[~simple] = _read_unusual(text.filter(~simple))
    if missing:
        absent = _is_one_of(text, missing)
        kinds[absent], values[absent] = Kind.MISSING, np.nan
    return kinds, values


def _read_unusual(text: pa.Array) -> tuple[Array, Floats]:
    kinds, values = np.full(len(text), Kind.WORD, np.uint8), np.full(len(text), np.nan)
    kinds[_is_one_of(text, MISSING_WORDS)] = Kind.MISSING
    kinds[_flags(pc.equal(text, ""))] = Kind.EMPTY
    infinite = matches(text, r"^[+-]?((?i)inf|infinity|∞)$")
    kinds[infinite], values[infinite] = Kind.PLAIN, np.inf
    bounded = matches(text, BOUND + r"[^<>≤≥＜＞]*$")
    if bounded.any():
        numbers = read_limits(text.filter(bounded))[0] >= Kind.PLAIN
        kinds[bounded] = np.where(numbers, Kind.LIMIT, Kind.WORD)
    places = np.flatnonzero(matches(text, _NO_LETTERS) & ~bounded)
    if not places.size:
        return kinds, values
    # Full-width digits and no-break spaces; a superscript must not become a digit.
    places = places[~matches(text.take(places), "[²³¹⁰-₉¼-¾]")]
    spelled = pc.utf8_normalize(text.take(places), "NFKC")
    for pattern, replacement in _RESPELLINGS:
        spelled = pc.replace_substring_regex(spelled, pattern, replacement)
    by_point, by_comma = _read_with(spelled, ".", ","), _read_with(spelled, ",", ".")
    unsure = matches(spelled, _UNSURE)
    has_comma = _flags(pc.match_substring(spelled, ","))
    kinds[places] = np.select(
        [
            unsure & has_comma,
            unsure,
            by_point == by_comma,
            ~np.isnan(by_point),
            ~np.isnan(by_comma),
        ],
        [Kind.COMMA_OR_THOUSANDS, Kind.POINT_OR_THOUSANDS, Kind.PLAIN, Kind.POINT, Kind.COMMA],
        Kind.WORD,
    )
    values[places] = np.where(np.isnan(by_point) | (unsure & has_comma), by_comma, by_point)
    percent = places[matches(text.take(places), "[%％]")]
    # Through text, since 12.3 / 100 is not the float that is nearest to 0.123.
    values[percent] = [float(f"{value / 100:.15g}") for value in values[percent].tolist()]
    return kinds, values


def _read_with(text: pa.Array, decimal: str, thousands: str) -> Floats:
    """The values under one convention; NaN where it doesn't fit."""
    gap = f"[{thousands} '’]"
    lakhs = r"|[1-9]\d?(,\d\d)+,\d{3}" if thousands == "," else ""
    whole = rf"(\d+|[1-9]\d{{0,2}}({gap}\d{{3}})+{lakhs})"
    fits = matches(text, rf"^-?({whole}([{decimal}]\d*)?|[{decimal}]\d+){_EXPONENT}$")
    bare = pc.replace_substring(pc.replace_substring_regex(text.filter(fits), gap, ""), ",", ".")
    values = np.full(len(text), np.nan)
    values[fits] = pc.cast(bare, pa.float64())
    return values


def _is_one_of(text: pa.Array, words: tuple[str, ...]) -> Flags:
    known = pa.array([word.strip().lower() for word in words], text.type)
    return _flags(pc.is_in(pc.utf8_lower(text), known))


def _flags(answers: pa.Array) -> Flags:
    return answers.to_numpy(zero_copy_only=False)
