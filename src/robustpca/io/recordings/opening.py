"""Open a recording of any kind, and select its frames."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Progress, no_progress
from robustpca.io.failures import decoding
from robustpca.io.recordings.axes import CHANNEL, PLANE, choose, holds
from robustpca.io.recordings.folder import join_files, open_folder
from robustpca.io.recordings.kinds import open_file
from robustpca.io.recordings.recording import Recording, Selection, describe
from robustpca.io.recordings.shrinking import block_means


def open_recording(
    path: Path,
    progress: Progress = no_progress,
    *,
    channel: int | str | None = None,
    plane: int | None = None,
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
    given = {CHANNEL: channel, PLANE: plane}
    wanted = {kind: str(value) for kind, value in given.items() if value is not None}
    whole = open_folder(path, progress) if path.is_dir() else open_file(path)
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
    return whole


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
    return Recording(path, len(chosen), shape, whole.depth, output, read, rate=rate)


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
