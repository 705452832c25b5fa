"""Tell from their names which of a folder's files are one recording, and in what order."""

import re
import warnings
from collections import defaultdict
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from robustpca.base.errors import InputError
from robustpca.io.recordings.axes import CHANNEL, PLANE
from robustpca.io.recordings.kinds import VIDEOS

_WHOLE = re.compile(r"([0-9]+)")
# A chain such as 12.30.05 holds no decimal.
_DECIMAL = re.compile(r"((?<![0-9]\.)[0-9]+\.[0-9]+(?!\.?[0-9])|[0-9]+)")
# Dates and times of day, whose numbers are parts of one. Each may end in parts of a second.
_TIMESTAMP = re.compile(
    r"""(?<!\d)(
        \d{4}y\d\dm\d\dd(_\d\dh\d\d)?
      | ( (19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d | (19|20)\d\d[-_.]\d\d?[-_.]\d\d?
        | [0-3]\d[-_.][0-3]\d[-_.](19|20)\d\d )
        ( ([-_.t ]|[ ]at[ ])? [0-2]?\d([-_.:h]?[0-5]\d){0,2} )?
      | [0-2]?\d[-_.:h][0-5]\d[-_.:m][0-5]\d | [0-2]\d[0-5]\d[0-5]\d[-_][0-2]\d[0-5]\d[0-5]\d
      | (\d+d_?)?\d+h_?[0-5]?\d(m(in)?_?[0-5]?\d)? | \d+m(in)?_?[0-5]?\d | \d+d_?[0-2]?\d
      | \d+(?=s_?\d+ms) | 1\d{9}
    )(s?[-_.,]?\d{2,9})?(?!\d)""",
    re.VERBOSE,
)
_YEAR_LAST = re.compile(r"(?<!\d)(\d\d?)[-_.](\d\d?)[-_.]((?:19|20)\d\d)(?!\d)")
# What acquisition programs write before the number of a channel, a slice or a position.
_OTHER_AXIS = re.compile(
    r"(?<![a-z])(c|ch|chan|channel|w|z|slice|plane|p|pos|position|s|site|xy|tile|well|cam|camera)"
    r"[-_ =]?$"
)
# Those of them that can be chosen from. A camera's clip C0001 has more digits than any.
_NAMED = {
    CHANNEL: re.compile(r"(?<![a-z])(c|ch|chan|channel|w)[-_ =]?\d{1,3}$"),
    PLANE: re.compile(r"(?<![a-z])(z|slice|plane)([-_ =]\d{1,3}|\d{1,5})$"),
}
# The last values of counters that are full, besides 9, 99, …: a clock's, a byte's and a word's.
_FULL = (59, 255, 65535)
# A counter that starts again after fewer values more likely counts channels.
_SHORTEST_TURN = 10


class _Name(NamedTuple):
    path: Path
    words: tuple[str, ...]  # Before each number, and after the last.
    digits: tuple[str, ...]
    numbers: tuple[Decimal, ...]


def one_series(folder: Path, files: list[Path]) -> list[Path]:
    """The files that are frames, in the order of their numbers: 2 before 10, 0.25 before 0.5."""
    names = _split(files, _DECIMAL)
    if _counts_after_a_point(names):
        names = _split(files, _WHOLE)
    by_words = defaultdict(list)
    for name in names:
        by_words[name.words].append(name)
    series, *others = sorted(by_words.values(), key=len, reverse=True)
    if len(series) == 1:  # No names differ by their numbers alone: take them alphabetically.
        if len({re.sub(r"[\W_]", "", "".join(name.words)) for name in names}) > 1:
            listed = ", ".join(name.path.name for name in names[:3]) + ", …" * (len(names) > 3)
            warnings.warn(f"joined files in the order of their names: {listed}", stacklevel=2)
        return [name.path for name in names]
    example = series[0].path.name
    if any(len(other) > 1 for other in others) or 2 * len(series) <= len(files):
        raise InputError(
            f"{folder} holds more than one series of files, such as {example} and "
            f"{others[0][0].path.name}; give each series its own folder"
        )
    for one, other in pairwise(series):
        if one.numbers == other.numbers:
            raise InputError(
                f"{folder} holds one frame twice: {one.path.name} and {other.path.name}"
            )
    _check_dates(folder, series)
    named = _named_places(series).values()
    first = series[0].numbers
    _check_one_axis(folder, [n for n in series if all(n.numbers[at] == first[at] for at in named)])
    # Recorders number the parts of a video from the second on: run.avi, run_1.avi.
    videos = [lone.path for (lone,) in others if lone.path.suffix.lower() in VIDEOS]
    opening = [path for path in videos if example.startswith(path.stem)]
    if strays := [lone.path.name for (lone,) in others if lone.path not in opening]:
        warnings.warn(f"left out, as not named like {example}: {', '.join(strays)}", stacklevel=2)
    return opening + [name.path for name in _unwrapped(series)]


def named_axes(files: list[Path]) -> dict[str, list[int]]:
    """The channel and the plane of each file of a series, where names such as t5_c2 tell them."""
    by_path = {name.path: name for name in _split(files, _WHOLE)}
    names = [by_path[file] for file in files]
    if len({name.words for name in names}) > 1:
        return {}
    places = _named_places(names)
    return {kind: [int(name.numbers[at]) for name in names] for kind, at in places.items()}


def _named_places(series: list[_Name]) -> dict[str, int]:
    return {
        kind: place
        for kind, label in _NAMED.items()
        for place, word in enumerate(series[0].words[:-1])
        if len({name.numbers[place] for name in series}) > 1
        and all(label.search(word + name.digits[place]) for name in series)
    }


def _split(files: list[Path], number: re.Pattern[str]) -> list[_Name]:
    """In natural order."""
    names = []
    for path in sorted(files):
        parts = tuple(number.split(path.stem.casefold()))
        names.append(_Name(path, parts[::2], parts[1::2], tuple(map(Decimal, parts[1::2]))))
    return sorted(names, key=lambda name: list(zip(name.words, (*name.numbers, -1), strict=True)))


def _counts_after_a_point(names: list[_Name]) -> bool:
    """As in 7.9, 7.10: decimals either all have one length, or have no zero to spare."""
    fractions = defaultdict(set)
    for name in names:
        for place, digits in enumerate(name.digits):
            if "." in digits:
                fractions[name.words, place].add(digits.partition(".")[2])
    return any(
        max((len(digits) for digits in found if digits.endswith("0")), default=0)
        > min(map(len, found))
        for found in fractions.values()
    )


def _check_dates(folder: Path, series: list[_Name]) -> None:
    """Dates that end in the year sort rightly only within a month, or month first in a year."""
    dates = [match for name in series if (match := _YEAR_LAST.search(name.path.stem))]
    firsts, seconds, years = ({int(date[part]) for date in dates} for part in (1, 2, 3))
    if len(years) > 1 or (len(firsts) > 1 and len(seconds) > 1 and max(seconds) <= 12):
        raise InputError(
            f"{folder} has dates that end in the year, such as {dates[0][0]}, so the frames' "
            "order is unclear; name the files year first, or number them"
        )


def _check_one_axis(folder: Path, series: list[_Name]) -> None:
    """Refuse a number that runs through the same values for each value of those before it."""
    first, stamped = series[0], _later_parts_of_timestamps(series[0])
    labelled = False
    for place in range(len(first.numbers)):
        values = {name.numbers[place] for name in series}
        labelled |= len(values) > 1 and bool(_OTHER_AXIS.search(first.words[place]))
        runs: dict[tuple[Decimal, ...], set[Decimal]] = defaultdict(set)
        for name in series:
            runs[name.numbers[:place]].add(name.numbers[place])
        turns = list(runs.values())
        # In a grid most values come again, and most runs have several. But a named channel may
        # have been taken only once.
        cells, side = sum(map(len, turns)), max(len(values), len(turns))
        if cells == side or (2 * cells < 3 * side and not labelled):
            continue
        width = max(len(name.digits[place]) for name in series)
        if place in stamped or (not labelled and _rolls_over(turns, width)):
            continue
        outer = next(name for name in series if name.numbers[:place] != first.numbers[:place])
        inner = next(name for name in series if name.numbers[place] != first.numbers[place])
        raise InputError(
            f"{folder} has names with two numbers that form a grid of {len(turns)} × {len(values)} "
            f"({first.path.name}, {inner.path.name}, {outer.path.name}), as of times and channels, "
            "slices or positions, but a recording has one picture at each time; "
            "name channels as in t5_c1 and planes as in t5_z1, give each its own folder, "
            "or number the frames with one counter"
        )


def _later_parts_of_timestamps(name: _Name) -> set[int]:
    spans = [match.span() for match in _TIMESTAMP.finditer(name.path.stem.casefold())]
    places, at = set(), 0
    for place, (word, digits) in enumerate(zip(name.words, name.digits, strict=False)):
        at += len(word)
        if any(start < at < stop for start, stop in spans):
            places.add(place)
        at += len(digits)
    return places


def _rolls_over(turns: list[set[Decimal]], width: int) -> bool:
    """A counter starts again when it is full, and a recording begins and ends at any count."""
    values = set().union(*turns)
    full = max(values) in (10**width - 1, *_FULL)
    ragged = min(turns[0]) > min(values) or max(turns[-1]) < max(values)
    return len(values) >= _SHORTEST_TURN and (full or ragged)


def _unwrapped(series: list[_Name]) -> list[_Name]:
    """A camera's counter goes on from 9999 to 0001, which sorting puts first."""
    columns = zip(*(name.numbers for name in series), strict=True)
    varying = [column for column in columns if len(set(column)) > 1]
    counts = varying[0]
    jumps = [at for at in range(1, len(counts)) if counts[at] - counts[at - 1] != 1]
    wraps = counts[0] <= 1 and counts[-1] in (999, 9999, 99999) and 2 * len(counts) < counts[-1]
    if wraps and len(varying) == len(jumps) == 1:
        return series[jumps[0] :] + series[: jumps[0]]
    return series
