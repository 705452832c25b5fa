"""`read_recording`: any recording that the command reads, for use in Python."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from operator import index
from pathlib import Path
from typing import Any

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.types import Array
from robustpca.io.failures import decoding
from robustpca.io.recordings.opening import open_recording, select
from robustpca.io.recordings.recording import Recording, Selection, describe


class RecordingFile:
    """Frames that stay on disk until they are used, as `read_recording` returns them.

    It has a length, and can be iterated over any number of times. A number as its index gives a
    frame, a slice gives a shorter recording, `[:, y, x]` gives pixels, and `np.asarray` loads all.

    Attributes
    ----------
    times : array or None
        Each frame's time in seconds from the file's first frame, if the file tells it.
    pixel_size, pixel_unit : float and str, or None
        The side of a pixel and its unit, such as "µm" or "arcsec", if the file tells them and the
        pixels are square.
    shape, dtype
        Of the array of all frames: (T, H, W) or (T, H, W, 3).

    Examples
    --------
    >>> import numpy as np, robustpca as rp
    >>> np.save("clip.npy", np.zeros((50, 8, 6), np.uint16))
    >>> rp.read_recording("clip.npy")[10::2]
    <RecordingFile clip.npy: 20 frames of 6×8 gray, uint16>
    """

    def __init__(self, source: Recording, numbers: range) -> None:
        self._source, self._numbers = source, numbers
        self.path, self.dtype = source.path, source.depth
        self.shape = (len(numbers), *source.shape)
        self.ndim = len(self.shape)
        self.times = None if source.times is None else source.times[numbers]
        self.pixel_size, self.pixel_unit = source.pixel_size, source.pixel_unit

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Iterator[Array]:
        if self._numbers:
            with _for_python(), decoding(self.path):
                yield from self._source.read(self._numbers)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            return self._pixels(*key)
        if not isinstance(key, slice):
            number = self._numbers[index(key)]
            (frame,) = RecordingFile(self._source, range(number, number + 1))
            return frame
        if (numbers := self._numbers[key]).step < 0:
            raise IndexError("a recording is read forwards; reverse np.asarray(recording)")
        return RecordingFile(self._source, numbers)

    def _pixels(self, frames: int | slice, *within: Any) -> Array:
        if isinstance(frames, slice):
            # Copies, so that the rest of each frame is let go.
            return np.array([frame[within].copy() for frame in self[frames]], self.dtype)
        return self[frames][within]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        frames = np.empty(self.shape, dtype or self.dtype)
        for number, frame in enumerate(self):
            frames[number] = frame
        return frames

    def __repr__(self) -> str:
        frames = f"{len(self):,} frames of {describe(self.shape[1:])}"
        return f"<RecordingFile {self.path.name}: {frames}, {self.dtype}>"


def read_recording(
    path: str | os.PathLike[str],
    channel: int | str | None = None,
    plane: int | None = None,
    *,
    position: int | str | None = None,
) -> RecordingFile:
    """Open a video, a stack or a folder of pictures, as `robustpca video` does.

    Parameters
    ----------
    path : str or path
        A video; a TIFF, FITS, ND2, CZI, LIF or .npy stack; or a folder of pictures, stacks or
        videos.
    channel, plane, position : int, str or None
        The one to take where there are several: counted from 0, or by its name.

    Returns
    -------
    RecordingFile
        Lazy, with the file's `times` and `pixel_size`. A frame that cannot be decoded keeps its
        number and comes black, or as NaN if the values are floats, with a warning.

    Notes
    -----
    The values:

    - Video is turned upright and keeps its depth. YUV of a limited range is stretched to the full
      one. Alpha and sound are dropped. Video and 8-bit pictures with no colour in any frame are
      gray, so opening a video decodes it up to its first coloured frame.
    - TIFF's palettes, and 8-bit YCbCr, CMYK and Lab, become RGB. ImageJ's lookup tables are
      ignored.
    - Of FITS, the first cube is read, or else four or more equal extensions. `BSCALE` and `BZERO`
      are applied, and `BLANK` is missing.
    - In a folder, stacks and videos continue one another. Videos are ignored beside more pictures,
      and beside stacks that are as many or as large. So are hidden files and subfolders.

    The axes:

    - TIFF's come from the description of ImageJ, OME, tifffile or ScanImage. Those of no stated
      kind are time, plane and channel, in that order. Samples that are not colours are channels.
    - For an OME-TIFF in several files, give the folder, and keep its companion file there.
    - In FITS, spectral, Stokes and RGB axes are channels. So is a third axis of length 3 with no
      type, and so are files or extensions that differ in `FILTER`.
    - In a folder, numbers in the names after `c`, `ch`, `chan`, `channel` or `w` are channels, and
      after `z`, `slice` or `plane` are planes. They are chosen by those numbers.
    - An input with no time axis and only one other is read along that one, with a warning.

    The times and the pixel size:

    - Video has each frame's own time, and SER its trailer's. A bare stream has the rate it states.
    - OME-TIFF has `DeltaT` or `TimeIncrement`, and `PhysicalSizeX`. Other TIFF has ScanImage's or
      Micro-Manager's stamps or ImageJ's interval; and ImageJ's size, or a resolution that is finer
      than 1200 dots an inch.
    - FITS has a time axis, `DATE-OBS`, `MJD-OBS` or `JD`; and `CDELT` or `CD`.
    - ND2, CZI and LIF have the acquisition's stamps, and pictures EXIF's. Stamps are used only if
      every frame has one and they rise.

    Examples
    --------
    >>> import numpy as np, robustpca as rp, tifffile
    >>> scales = {"axes": "TYX", "TimeIncrement": 0.5, "PhysicalSizeX": 0.65}
    >>> tifffile.imwrite("cells.ome.tif", np.ones((5, 8, 6), np.uint16), metadata=scales)
    >>> recording = rp.read_recording("cells.ome.tif")
    >>> recording.times, recording.pixel_size, recording.pixel_unit
    (array([0. , 0.5, 1. , 1.5, 2. ]), 0.65, 'µm')
    >>> np.asarray(recording).shape
    (5, 8, 6)
    """
    path = Path(path).absolute()  # It is read later, perhaps from another folder.
    with _for_python():
        whole = open_recording(path, channel=channel, plane=plane, position=position)
        recording = select(whole, Selection())
    return RecordingFile(recording, range(recording.count))


@contextmanager
def _for_python() -> Iterator[None]:
    """The readers' messages name the command's options."""
    try:
        yield
    except InputError as error:
        message = re.sub(r"(?<= )--frames (:\d+)", r"the slice [\1]", str(error))
        raise InputError(re.sub(r"(?<= )--(channel|plane)\b", r"`\1`", message)) from None
