"""Decide which of a file's or a folder's pictures are the frames of one recording.

Readers give every picture, and say where it lies on each axis other than time. Only here does an
axis get chosen from, refused, or taken for time.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.types import Indices
from robustpca.io.recordings.recording import Axes, Axis, Recording, as_frame

TIME, CHANNEL, PLANE, POSITION = "time", "channel", "plane", "position"
# Axes that a format leaves in doubt. ImageJ calls the pictures of any plain stack slices, tifffile
# calls them channels unless it is told the axes, and a FITS cube of three is RGB unless it is the
# short end of a series of cubes.
SLICE, DEFAULT, COLOUR = "slice", "unnamed channel", "colour"
RGB = {0: "red", 1: "green", 2: "blue"}
# Fewer unnamed channels than these are true ones.
_MOST_CHANNELS = 8
_ONE_POSITION = (
    "save each position as its own file or folder, or choose one with read_recording's `position`"
)


def grid(kinds: Sequence[str | None], sizes: Sequence[int], names: Sequence[str] = ()) -> Axes:
    """Of pictures that are stored as an array of these `sizes`. `names` are the channels'.

    Axes of unknown kind, None, follow the usual order: time, plane, channel.
    """
    long = [(kind, size) for kind, size in zip(kinds, sizes, strict=True) if size > 1]
    known = [kind for kind, _ in long]
    free = [kind for kind in (TIME, PLANE, CHANNEL) if kind not in known]
    if len(free) == 3 and known.count(None) == 2:
        free.remove(PLANE)
    free = free if TIME in free else free[-known.count(None) :]
    axes: Axes = {}
    for (kind, size), at in zip(long, np.indices([size for _, size in long]), strict=True):
        kind = kind or (free.pop(0) if free else POSITION)
        outer = axes[kind].at * size if kind in axes else 0
        axes[kind] = Axis(outer + at.ravel(), dict(enumerate(names)) if kind == CHANNEL else {})
    axes.pop(TIME, None)
    return axes


def lone_channel(count: int, name: str) -> Axis:
    return Axis(np.zeros(count, int), {0: name})


def joined(pieces: Sequence[Axes], counts: Sequence[int]) -> Axes:
    """The axes of pieces that follow one another."""
    axes = {}
    for kind in {kind for piece in pieces for kind in piece}:
        if kind not in (SLICE, COLOUR) or all(kind in piece for piece in pieces):
            parts = [
                piece.get(kind) or Axis(np.zeros(count, int), {})
                for piece, count in zip(pieces, counts, strict=True)
            ]
            axes[kind] = _concatenated(parts)
    return axes


def stands_in_for_time(axes: Axes) -> bool:
    """Whether a file has only channels, and so many unnamed ones that they are likelier frames."""
    spread = [kind for kind, axis in axes.items() if len(axis.held) > 1]
    return spread == [CHANNEL] and _may_be_time(axes[CHANNEL])


def choose(whole: Recording, wanted: Mapping[str, str]) -> Recording:
    """The pictures of the wanted channel and plane, each a number or a name, in order of time."""
    axes, wanted = _settled(whole, wanted), dict(wanted)
    if whole.shape[2:] and CHANNEL in wanted and CHANNEL not in axes:
        colour = number_on(whole.path, CHANNEL, Axis(np.arange(3), RGB), wanted.pop(CHANNEL))
        whole = _one_colour(whole, colour)
    if not axes and not wanted:
        return whole
    times = axes.pop(TIME, Axis(np.arange(whole.count), {})).at
    kept = np.ones(whole.count, bool)
    for axis in axes.values():
        kept &= axis.at >= 0
    for kind, text in wanted.items():
        axis = axes.get(kind, Axis(np.zeros(whole.count, int), {}))
        kept &= axis.at == number_on(whole.path, kind, axis, text)
    left = {kind: axis._replace(at=axis.at[kept]) for kind, axis in sorted(axes.items())}
    _check_one_left(whole.path, {kind: axis for kind, axis in left.items() if len(axis.held) > 1})
    numbers = np.flatnonzero(kept)
    return _only(whole, numbers[np.argsort(times[numbers], kind="stable")])


def holds(whole: Recording, wanted: Mapping[str, str]) -> bool:
    """Whether the wanted channel and plane are among these pictures, as far as they have any."""
    axes = whole.axes
    return all(wanted[kind].casefold() in _numbers(axes[kind]) for kind in wanted.keys() & axes)


def _concatenated(parts: list[Axis]) -> Axis:
    """Where pieces give one number to channels of different names, the names tell them apart."""
    numbers = np.concatenate([part.at for part in parts])
    names = {at: name for part in parts for at, name in part.names.items()}
    each = [part.names.get(at, "") for part in parts for at in part.at.tolist()]
    if not all(each) or each == [names[at] for at in numbers.tolist()]:
        return Axis(numbers, names)
    known = {name: at for at, name in enumerate(dict.fromkeys(each))}
    return Axis(np.array([known[name] for name in each]), dict(enumerate(known)))


def _settled(whole: Recording, wanted: Mapping[str, str]) -> Axes:
    axes = dict(whole.axes)
    if colour := axes.pop(COLOUR, None):
        axes.setdefault(CHANNEL, colour._replace(names=RGB))
    for doubtful, kind in (SLICE, PLANE), (DEFAULT, CHANNEL):
        if axis := axes.pop(doubtful, None):
            if kind in wanted and kind not in axes:
                axes[kind] = axis
            else:
                _warn(whole.path, f"{doubtful}s", f"if they are {kind}s, choose one with --{kind}")
    return axes


def _may_be_time(channels: Axis) -> bool:
    named = len(set(channels.names.values())) > 1
    return len(channels.held) == len(channels.at) >= _MOST_CHANNELS and not named


def number_on(path: Path, kind: str, axis: Axis, text: str | None) -> int:
    """The one that a user means. With no `text`, there must be only one."""
    if (number := _numbers(axis).get(("0" if text is None else text).casefold())) is None:
        option = "position" if kind == POSITION else f"--{kind}"
        raise InputError(f"{path} has no {kind} {text!r}; {option} takes {_listed(axis)}")
    if text is None and len(axis.held) > 1:
        raise InputError(f"{path} has the {kind}s {_listed(axis)}; {_ONE_POSITION}")
    return number


def _numbers(axis: Axis) -> dict[str, int]:
    """By each way in which a user may call them."""
    named = {axis.names[at].casefold(): at for at in axis.held if axis.names.get(at)}
    return named | {str(at): at for at in axis.held}


def _check_one_left(path: Path, axes: Axes) -> None:
    """Time alone may be left, or else one axis that stands in for it."""
    if not axes:
        return None
    (kind, axis), *others = axes.items()
    if not others and (_may_be_time(axis) if kind == CHANNEL else len(axis.held) == len(axis.at)):
        return _warn(path, f"{len(axis.held)} {kind}s", "it declares no time axis")
    frames = np.unique([axis.at for axis in axes.values()], axis=1, return_counts=True)[1].max()
    sizes = " × ".join(f"{len(axis.held)} {kind}s" for kind, axis in axes.items())
    options = " and ".join(f"--{kind} {_listed(axis)}" for kind, axis in axes.items())
    way_out = f"choose {options}"
    if frames == 1 and not others:
        way_out = "give a folder with one such file for each time, and " + way_out
    if set(axes) - {CHANNEL, PLANE}:
        way_out = _ONE_POSITION
    raise InputError(
        f"{path} is a hyperstack of {frames} frame{'s' * int(frames > 1)} × {sizes}, "
        f"but a recording has one picture at each time; {way_out}"
    )


def _warn(path: Path, what: str, why: str) -> None:
    warnings.warn(f"took the {what} of {path} for frames: {why}", stacklevel=2)


def _listed(axis: Axis) -> str:
    if len(axis.held) > _MOST_CHANNELS:
        return f"{axis.held[0]} to {axis.held[-1]}"
    names = {at: "".join(filter(str.isprintable, name[:40])) for at, name in axis.names.items()}
    *most, last = [f"{at} ({names[at]})" if names.get(at) else str(at) for at in axis.held] or ["0"]
    return f"{', '.join(most)} or {last}" if most else f"only {last}"


def _one_colour(whole: Recording, colour: int) -> Recording:
    return replace(
        whole,
        shape=whole.shape[:2],
        read=lambda wanted: (as_frame(frame[..., colour]) for frame in whole.read(wanted)),
        read_gray=None,
    )


def _only(whole: Recording, numbers: Indices) -> Recording:
    read_gray = whole.read_gray
    return replace(
        whole,
        count=len(numbers),
        times=None if whole.times is None else whole.times[numbers],
        read=lambda wanted: whole.read(numbers[wanted].tolist()),
        read_gray=read_gray and (lambda wanted: read_gray(numbers[wanted].tolist())),
        own_format=lambda chosen: whole.format_of(
            replace(chosen, start=int(numbers[chosen.start]))
        ),
        axes={},
    )
