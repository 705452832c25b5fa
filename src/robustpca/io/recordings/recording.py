"""What every reader returns, and the checks that they share."""

import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from robustpca.base.errors import InputError, UnreliableWarning
from robustpca.base.types import Array, Floats, Indices
from robustpca.io.failures import decoding
from robustpca.video.passes import MAX_PIXELS

Shape = tuple[int, ...]
Read = Callable[[Sequence[int]], Iterator[Array]]
Write = Callable[[Array], None]


class Axis(NamedTuple):
    """Where each picture lies among the channels, say. At -1 it belongs to none."""

    at: Indices
    names: dict[int, str]

    @property
    def held(self) -> list[int]:
        return np.unique(self.at[self.at >= 0]).tolist()


Axes = dict[str, Axis]


@dataclass(frozen=True)
class Selection:
    """The frames to use, as in a slice, and the side of the blocks of pixels to average."""

    start: int = 0
    stop: int | None = None
    step: int = 1
    shrink: int = 1
    across_files: bool = False  # Whether time goes on from this file to others.

    def among(self, count: int) -> range:
        return range(count)[self.start : self.stop : self.step]


class Format(Protocol):
    """A kind of output file, with what it takes over from the input: a rate, a header, a scale."""

    @property
    def suffix(self) -> str: ...

    def selected(self, selection: Selection) -> "Format":
        """This format with its scales of space and time adjusted to `selection`."""

    def layer(
        self, path: Path, name: str, shape: Shape, depth: np.dtype
    ) -> AbstractContextManager[Write]:
        """Start the layer `name`, of `shape` (frames first), for an input of type `depth`."""


@dataclass(frozen=True)
class Recording:
    """Frames on disk. Each iteration reads them again, and holds only a few at a time."""

    path: Path
    count: int
    shape: Shape  # Of one frame: (H, W) or (H, W, 3).
    depth: np.dtype  # The type of the stored values.
    format: Format
    read: Read
    read_gray: Read | None = None  # For formats that often store gray pictures as colour.
    tint: int = 0  # The most by which such a format lets a gray pixel's channels differ.
    rate: Fraction | None = None  # Of a video, in frames a second.
    # Where frames have headers of their own: the selection's format, from its first frame's.
    own_format: Callable[[Selection], Format] | None = None
    why_single: str | None = None  # Why a file of several pictures gives only its first.
    axes: Axes = field(default_factory=dict)  # Until `choose` has left only time.
    siblings: Callable[[], list[Path]] | None = None  # Lists all the files of its data set.
    # In seconds: from any moment until `open_recording` is done, and then from the first frame.
    times: Floats | None = None
    clock: Callable[[int], float] | None = None  # A pipe's times, of the frames read so far.
    pixel_size: float | None = None  # The side of a pixel, in `pixel_unit`.
    pixel_unit: str | None = None
    separable: bool = False  # Whether each frame is stored on its own, and so damaged on its own.

    @property
    def time_of(self) -> Callable[[int], float] | None:
        """Gives a frame's time by its number, in a file and a pipe alike."""
        return self.clock if self.times is None else self.times.item

    def written_as(self, output: Format) -> "Recording":
        return replace(self, format=output, own_format=None)

    def format_of(self, selection: Selection) -> Format:
        return self.own_format(selection) if self.own_format else self.format.selected(selection)

    def __iter__(self) -> Iterator[Array]:
        with decoding(self.path):
            yield from self.read(range(self.count))


def blank(shape: Shape, depth: np.dtype) -> Array:
    """Stands for a frame that cannot be decoded, so that the later ones keep their numbers."""
    return np.full(shape, np.nan if depth.kind == "f" else 0, depth)


def warn_of_blanks(path: Path, causes: list[str]) -> None:
    if causes:
        warnings.warn(
            f"left {len(causes):,} of the frames of {path} blank, as they cannot be decoded; "
            f"the first is {causes[0]}",
            UnreliableWarning,
            stacklevel=2,
        )


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is damaged: {cause}")


def whole_number(path: Path, name: str, value: object) -> int:
    """A count that a header states."""
    if not re.fullmatch(r"[0-9]{1,12}", str(value)):
        raise damaged(path, f"its {name} is {str(value)[:20]!r}")
    return int(str(value))


def truncated(path: Path) -> InputError:
    return InputError(f"{path} is truncated: it ends in the middle of its data; copy it again")


def unequal(path: Path, odd: str, found: object, first: str, expected: object) -> InputError:
    """Of two frames' shapes, or of their types."""
    what = "depth"
    if isinstance(found, tuple) and isinstance(expected, tuple):
        what, found, expected = "size", describe(found), describe(expected)
    return InputError(
        f"{path} has frames of unequal {what}: {odd} is {found}, but {first} is {expected}"
    )


def describe(shape: Shape) -> str:
    return f"{shape[1]}×{shape[0]} {'colour' if shape[2:] else 'gray'}"


def check_size(path: Path, height: int, width: int) -> None:
    if height < 1 or width < 1:
        raise InputError(f"{path} holds no picture: its frames are {width}×{height} pixels")
    if height * width > MAX_PIXELS:
        raise too_large(path, f"{width}×{height}")


def too_large(path: Path, pixels: str) -> InputError:
    side = math.isqrt(MAX_PIXELS)
    return InputError(
        f"{path} has frames of {pixels} pixels, but the limit is {MAX_PIXELS:,} "
        f"pixels ({side}×{side}); crop or bin them first"
    )


def frame_shape(path: Path, stored: Shape, depth: np.dtype) -> Shape:
    """Check a header's (H, W) or (H, W, channels), and give the shape that `as_frame` makes."""
    check_size(path, *stored[:2])
    if depth.kind not in "buif":
        raise InputError(f"{path} holds values of type {depth}, but frames must be real numbers")
    if stored[2:] not in [(), (1,), (2,), (3,), (4,)]:
        raise InputError(
            f"{path} has {stored[2]} values a pixel, but a frame must be gray or RGB; "
            "save one channel as its own file"
        )
    return (*stored[:2], 3) if stored[2:] in [(3,), (4,)] else stored[:2]


def as_frame(stored: Array) -> Array:
    """Gray or RGB without alpha, contiguous and in this machine's byte order."""
    if stored.ndim == 3:
        stored = stored[..., :3] if stored.shape[2] >= 3 else stored[..., 0]
    return np.ascontiguousarray(stored, dtype=usable(stored.dtype))


def usable(depth: np.dtype) -> np.dtype:
    """The nearest type that compiled code and every output format can hold."""
    if depth.kind == "f":
        return np.dtype(np.float32 if depth.itemsize <= 4 else np.float64)
    return np.dtype(np.uint8) if depth.kind == "b" else depth.newbyteorder("=")
