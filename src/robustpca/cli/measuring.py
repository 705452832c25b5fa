"""Measure a recording's objects as its frames pass, and their tracks once it has ended."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np
import pandas as pd

from robustpca.base.types import Array, Indices
from robustpca.cli.recording_job import Job
from robustpca.findings.recordings import Units
from robustpca.findings.tally import Tally
from robustpca.io.recordings.labels import label_type, write_labels
from robustpca.io.recordings.measurements import measurement_writer, write_tracks
from robustpca.tracking.review import review
from robustpca.tracking.rows import ROW
from robustpca.tracking.tracker import Tracker
from robustpca.tracking.tracks import track_table
from robustpca.video.passes import Step

_FRAME = np.dtype(
    [("share", float), ("shift", float, 2), ("bad", bool), ("rows", int), ("pixels", int)]
)


class Measured(NamedTuple):
    tally: Tally
    rows: Array  # in the frames and pixels that were separated
    tracks: pd.DataFrame  # in the input's frames, and in `units`
    units: Units


def _scratch(folder: Path, files: ExitStack) -> IO[bytes]:
    return files.enter_context(TemporaryFile(dir=folder))


class Measurer:
    """Call it with each step, and then `finish`. Until then, what it has found waits on disk."""

    def __init__(self, folder: Path, job: Job, files: ExitStack) -> None:
        self._folder, self._job, settings = folder, job, job.settings
        least = settings.min_area / settings.selection.shrink**2
        self.tracker = Tracker(job.model.noise_map_, least, settings.only)
        self._frames, self._rows, self._pixels = (_scratch(folder, files) for _ in range(3))
        self._write = files.enter_context(
            measurement_writer(folder, settings.selection, job.time_of)
        )
        self._labelled = settings.layers and not job.live

    def __call__(self, step: Step) -> None:
        (_, _, foreground, mask), shift, bad = step
        rows, places, owners = self.tracker.link(foreground, mask, shift, bad)
        share = np.count_nonzero(mask) / mask.size
        self._frames.write(np.array((share, shift, bad, len(rows), len(places)), _FRAME).tobytes())
        self._rows.write(rows.tobytes())
        if self._labelled:
            self._pixels.write(np.array([places, owners], np.int32).tobytes())
        if self._job.live:
            self._write(share, shift, bad, rows)

    def finish(self) -> Measured:
        job, chosen = self._job, self._job.settings.selection
        for file in (self._frames, self._rows, self._pixels):
            file.seek(0)
        frames, rows = np.fromfile(self._frames, _FRAME), np.fromfile(self._rows, ROW)
        reviewed, particles = review(rows, frames["shift"], job.model.noise_, job.recording.shape)
        if job.live:  # Its rows are written already, so its tracks keep their numbers.
            rows = rows[particles >= 0]
        else:
            rows = reviewed
            each = np.split(rows, rows["frame"].searchsorted(range(1, len(frames))))
            for frame, found in zip(frames, each, strict=True):
                self._write(frame["share"], frame["shift"], frame["bad"], found)
        if self._labelled:
            depth = label_type(particles.max(initial=0) + 1)
            pictures = self._labels(frames, particles, depth)
            write_labels(self._folder, job.recording, pictures, len(frames), depth)
        numbers = chosen.start + chosen.step * np.arange(len(frames))
        times = np.array(list(map(job.time_of or float, numbers.tolist())))
        tracks = track_table(rows, frames["shift"], times, job.pixel_size, job.zones)
        for name in ("first_frame", "last_frame"):
            tracks[name] = numbers[tracks[name]]
        write_tracks(self._folder, tracks)
        counts = np.bincount(rows["frame"], minlength=len(frames))
        tally = Tally(frames["share"], frames["shift"], frames["bad"], counts)
        return Measured(tally, rows, tracks, Units(job.pixel_unit, job.time_of is not None))

    def _labels(self, frames: Array, particles: Indices, depth: np.dtype) -> Iterator[Array]:
        picture = np.empty(self._job.recording.shape[:2], depth)
        each = np.split(particles, frames["rows"].cumsum()[:-1])
        for pixels, own in zip(frames["pixels"], each, strict=True):
            stored = np.frombuffer(self._pixels.read(8 * pixels), np.int32)
            places, owners = stored.astype(np.intp).reshape(2, -1)
            picture[:] = 0
            picture.ravel()[places] = own[owners] + 1
            yield picture
