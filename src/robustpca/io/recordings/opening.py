"""Open a recording of any kind, and select its frames."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Floats, Progress, no_progress
from robustpca.io.failures import Undecodable, decoding
from robustpca.io.recordings.axes import CHANNEL, PLANE, POSITION, choose, holds
from robustpca.io.recordings.folder import join_files, open_folder
from robustpca.io.recordings.kinds import open_file
from robustpca.io.recordings.recording import (
    Read,
    Recording,
    Selection,
    blank,
    describe,
    warn_of_blanks,
)
from robustpca.io.recordings.shrinking import block_means
from robustpca.io.recordings.tiff_format import TiffFormat


def open_recording(
    path: Path,
    progress: Progress = no_progress,
    *,
    channel: int | str | None = None,
    plane: int | None = None,
    position: int | str | None = None,
) -> Recording:
    """Check the headers of a file, or of a folder's files. The frames stay on disk.

    Parameters
    ----------
    path
        A video, a stack, or a folder of pictures, stacks or videos.
    progress
        Told how the check of a folder goes.
    channel, plane
        The one to take where there are several, by its number. A channel may have a name.
    position
        Likewise, of a file's stage positions or series.

    Returns
    -------
    Recording
        With one picture at each time.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     np.save(Path(folder, "a.npy"), np.zeros((5, 8, 6, 3)))
    ...     open_recording(Path(folder, "a.npy"), channel="green").shape
    (8, 6)
    """
    given = {CHANNEL: channel, PLANE: plane, POSITION: position}
    wanted = {kind: str(value) for kind, value in given.items() if value is not None}
    whole = open_folder(path, progress) if path.is_dir() else open_file(path, wanted.get(POSITION))
    if whole.siblings and not holds(whole, wanted) and len(files := whole.siblings()) > 1:
        whole = join_files(path, files, progress, one_set=True)
    whole = choose(whole, wanted)
    if whole.count == 0:
        raise InputError(f"{path} holds no picture: it has no frames")
    if whole.count == 1 and whole.why_single:
        raise InputError(f"{path} {whole.why_single}")
    if whole.count == 1:
        raise InputError(
            f"{path} holds a single frame, but a background needs at least 2; "
            "give a video, a stack or a folder of numbered pictures"
        )
    if whole.separable:
        gray = whole.read_gray and partial(_past_damage, whole.path, whole.read_gray)
        whole = replace(whole, read=partial(_past_damage, whole.path, whole.read), read_gray=gray)
    return replace(whole, times=_from_the_first(whole))


def _from_the_first(whole: Recording) -> Floats | None:
    """The frames' own times if they rise, as those of a clock too coarse for them don't."""
    times = whole.times
    if times is not None and (whole.rate or (np.diff(times) > 0).all()):
        # A date in seconds is exact only to a microsecond.
        return np.round(times - times[0], 6 if abs(times[0]) > 1e6 else 9)
    interval = whole.format.interval if isinstance(whole.format, TiffFormat) else None
    return None if interval is None else np.round(np.arange(whole.count) * interval, 9)


def _past_damage(path: Path, read: Read, wanted: Sequence[int]) -> Iterator[Array]:
    """The first frame must be whole, or the fault may as well be a coding that is unknown."""
    done, blanks = 0, []
    while done < len(wanted):
        try:
            with decoding(path):
                for frame in read(wanted[done:]):
                    yield frame
                    done += 1
            break
        except Undecodable as error:
            (first,) = read([0])
            yield blank(first.shape, first.dtype)
            blanks.append(f"frame {wanted[done]}: {error}")
            done += 1
    warn_of_blanks(path, blanks)


def select(
    whole: Recording,
    selection: Selection,
    progress: Progress = no_progress,
    gray: bool | None = None,
) -> Recording:
    """The selected frames, shrunk. Unless `gray` decides, they are gray if they have no colour."""
    path, chosen = whole.path, selection.among(whole.count)
    if len(chosen) < 2:
        raise InputError(
            f"--frames selects {len(chosen)} of the {whole.count} frames of {path}, "
            "but a background needs at least 2"
        )
    shrink = selection.shrink
    if shrink > min(whole.shape[:2]):
        raise InputError(f"--shrink {shrink} leaves no pixel of frames of {describe(whole.shape)}")
    if whole.read_gray and (_is_gray(whole, chosen, progress) if gray is None else gray):
        whole = replace(whole, shape=whole.shape[:2], read=whole.read_gray)

    def read(wanted: Sequence[int]) -> Iterator[Array]:
        places = chosen if wanted == range(len(chosen)) else [chosen[index] for index in wanted]
        for frame in whole.read(places):
            yield frame if shrink == 1 else block_means(frame, shrink)

    shape = (whole.shape[0] // shrink, whole.shape[1] // shrink, *whole.shape[2:])
    output = whole.format_of(replace(selection, start=chosen.start))
    rate = whole.rate and whole.rate / selection.step
    return replace(
        Recording(path, len(chosen), shape, whole.depth, output, read, rate=rate),
        times=None if whole.times is None else whole.times[chosen],
        pixel_size=whole.pixel_size and whole.pixel_size * shrink,
        pixel_unit=whole.pixel_unit,
    )


def _is_gray(recording: Recording, chosen: range, progress: Progress) -> bool:
    """Whether no frame has colour. A coloured object may enter late, so all are looked at."""
    with decoding(recording.path):
        for done, frame in enumerate(recording.read(chosen), 1):
            green = frame[..., 1].copy()
            for other in (frame[..., 0].copy(), frame[..., 2].copy()):
                if (np.maximum(green, other) - np.minimum(green, other)).max() > recording.tint:
                    return False
            progress("Looking for colour", done, len(chosen))
    return True
