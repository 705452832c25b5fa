"""Counts, lists and numbers in words. It loads no table or plotting library."""

from collections.abc import Sequence
from math import inf, log10

# The outliers that a page lists.
LISTED = 100
# Stands on both sides of a user's name in a sentence. No name holds it: see `canvas.spelled`.
MARK = "\x1f"


def joined(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def plain(sentence: str) -> str:
    return sentence.replace(MARK, "").replace("−", "-")


def number(value: float, digits: int = 3) -> str:
    """With `digits` significant figures, but with all of a whole part that is short enough."""
    text = f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:.{digits}g}"
    return text.replace("-", "−").replace("nan", "–").replace("inf", "∞")


def beside(value: float, other: float, digits: int = 4) -> str:
    """With the further digits that show how the two differ."""
    shared = log10(max(1, abs(value) / (abs(value - other) or inf)))
    return number(value, int(min(digits + shared, 15)))


def share(value: float) -> str:
    """A percentage that is 0% only for none."""
    return "under 0.01%" if 0 < value < 1e-4 else f"{100 * value:.{2 if value < 0.1 else 3}g}%"


def sentence(text: str) -> str:
    return text[0].upper() + text[1:] + "."
