"""Give columns distinct names, and find the columns that a user names."""

import re
import unicodedata
from collections.abc import Iterable

from robustpca.base.errors import InputError
from robustpca.io.tables.table import some

# pandas spells a name of several levels as a tuple, which becomes "T min".
_LEVEL = r"'[^']*'|-?[\d.]+"
_LEVELS = re.compile(rf"\((({_LEVEL}), )+({_LEVEL})\)")


def column_names(header: list[str] | None, count: int) -> list[str]:
    """A name for each column: the header's, or else its position from 1."""
    if header is None:
        return [str(place) for place in range(1, count + 1)]
    blank = ["index", *(f"column {place}" for place in range(2, count + 1))]
    return distinct(_tidy(name) or stand_in for name, stand_in in zip(header, blank, strict=False))


def distinct(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """The names, with (2), (3) and so on after those already in use."""
    uses = dict.fromkeys(taken, 1)
    result = []
    for name in names:
        free = name
        while free in uses:
            uses[name] += 1
            free = f"{name} ({uses[name]})"
        uses[free] = 1
        result.append(free)
    return result


def positions(names: list[str]) -> dict[str, int]:
    """Each column's position, under its name and under its `loose` name."""
    loosely = {loose(name): place for place, name in reversed(list(enumerate(names)))}
    return loosely | {name: place for place, name in enumerate(names)}


def loose(name: str) -> str:
    return _tidy(name).casefold()


def words_of(name: str) -> list[str]:
    """Without what stands in brackets: "startTime (s)" has the words start and Time."""
    return re.findall(r"[^\W_]+", re.sub(r"\(.*?\)|\[.*?\]|(?<=[a-z])(?=[A-Z])", " ", name))


def select(names: list[str], requests: tuple[str, ...]) -> list[int]:
    """The columns meant by lists such as "height,len" or "2-5": names first, else positions."""
    known = positions(names) if requests else {}
    chosen: list[int] = []
    for request in requests:
        for part in [request] if loose(request) in known else request.split(","):
            span = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", part.strip())
            if loose(part) in known:
                chosen.append(known.get(part, known[loose(part)]))
            elif span and 1 <= int(span[1]) <= int(span[2] or span[1]) <= len(names):
                chosen += range(int(span[1]) - 1, int(span[2] or span[1]))
            else:
                raise InputError(f"there is no column {part!r}; the columns are {some(names)}")
    return sorted(set(chosen))


def _tidy(name: str) -> str:
    """On one line, with accents stored one way, and with nothing that a terminal would obey."""
    if _LEVELS.fullmatch(name) and "'" in name:
        name = " ".join(level.strip("'") for level in re.findall(_LEVEL, name))
    return " ".join(
        re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", unicodedata.normalize("NFC", name)).split()
    )
