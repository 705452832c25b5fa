"""Shorten long names, and keep the words in which they differ from one another."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain

# A word, with the numbers and the marks that follow it: "Depth_2.5/". Long ones come in pieces.
_WORD = re.compile(
    r"(?:[A-Z]?[a-z]{1,12}|[^\W\d_]{1,12}|.)(?:[ _-]?\d{1,8})?(?:\.\d{1,4})?[^\w(\[]{0,2}_?", re.S
)
_MARKS = " _-/.:,;|"
# No more of a name is searched.
_SEARCHED = 500


def shortened(names: list[str], longest: int, others: Iterable[str] = ()) -> list[str]:
    """A name that begins and ends unlike all the others just loses its middle."""
    if all(len(name) <= longest for name in names):
        return names
    every, half = {*names, *others}, longest // 2
    heads, tails = Counter(name[:half] for name in every), Counter(name[-half:] for name in every)
    words = {name: set(map(_bare, _WORD.findall(name[:_SEARCHED]))) for name in every}
    counts = Counter(chain.from_iterable(words.values()))

    def short(name: str) -> str:
        if len(name) <= longest:
            return name
        if heads[name[:half]] == tails[name[-half:]] == 1:
            return f"{name[:half]}…{name[1 - half :]}"
        return _telling(name, longest, [words[other] for other in every - {name}], counts)

    found = {name: short(name) for name in set(names)}
    return [found[name] for name in names]


def _telling(name: str, longest: int, alike: list[set[str]], counts: Counter[str]) -> str:
    """First the words that rule out the most names that are still `alike`; then those beside."""
    words, kept = _WORD.findall(name[:_SEARCHED]), set[int]()
    bare, everywhere = list(map(_bare, words)), len(alike) + 1

    def rank(at: int) -> tuple[int, int, int]:
        nearest = min((abs(at - other) for other in kept), default=0)
        return sum(bare[at] in other for other in alike), counts[bare[at]], nearest

    def fits(at: int) -> bool:
        # Once the name stands alone, scraps and what all names share would only be in the way.
        needed = alike or not kept or (rank(at)[2] == 1 and counts[bare[at]] < everywhere)
        return at not in kept and bool(needed) and len(_joined(words, kept | {at})) <= longest

    while left := list(filter(fits, range(len(words)))):
        kept.add(at := min(left, key=rank))
        alike = [other for other in alike if bare[at] in other]
    return _joined(words, kept)


def _joined(words: list[str], kept: set[int]) -> str:
    text = "".join(word if at in kept else "…" for at, word in enumerate(words))
    return re.sub(f"[{re.escape(_MARKS)}]*…+", "…", text)


def _bare(word: str) -> str:
    return word.strip(_MARKS)
