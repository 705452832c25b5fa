"""The work of `robustpca video`, which `robustpca demo` shares. Import it inside a command."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import click
import numpy as np

from robustpca.base.types import Progress
from robustpca.cli.output import REPORT, write_summary
from robustpca.io.recordings import Recording, Selection, layer_writer, open_recording, select
from robustpca.io.recordings.layers import deep_enough, write_scene
from robustpca.io.recordings.npy import NpyFormat
from robustpca.io.recordings.tiff_format import TiffFormat
from robustpca.io.recordings.video_format import VideoFormat
from robustpca.report.page import share
from robustpca.report.preview import Preview
from robustpca.report.recording import recording_page
from robustpca.video.passes import FrameLayers, separate_in_passes

Consumer = Callable[[FrameLayers], None]


@dataclass(frozen=True)
class Settings:
    """The options that decide the result."""

    sensitivity: float = 1.0
    rank: int | None = None
    selection: Selection = field(default_factory=Selection)
    kind: str | None = None
    random_state: int = 0
    channel: str | None = None
    plane: int | None = None

    def as_options(self) -> dict[str, Any]:
        """Named and spelled as the command takes them, to repeat the run."""
        chosen, axes = self.selection, {"channel": self.channel, "plane": self.plane}
        return {
            "sensitivity": self.sensitivity,
            "rank": self.rank,
            "frames": f"{chosen.start}:{'' if chosen.stop is None else chosen.stop}:{chosen.step}",
            **{name: value for name, value in axes.items() if value is not None},
            "shrink": chosen.shrink,
            "format": self.kind,
            "random_state": self.random_state,
        }


def open_source(source: Path, settings: Settings, progress: Progress) -> Recording:
    """The recording, with the format that its layers are to have."""
    recording = open_recording(source, progress, channel=settings.channel, plane=settings.plane)
    own = recording.format
    if settings.kind == "npy":
        return recording.written_as(NpyFormat())
    if settings.kind == "tiff" and isinstance(own, VideoFormat):
        return recording.written_as(TiffFormat.of_video(own.rate, own.aspect))
    if settings.kind == "tiff" and not isinstance(own, TiffFormat):
        return recording.written_as(TiffFormat())
    return recording


def separate_into(
    folder: Path,
    whole: Recording,
    settings: Settings,
    progress: Progress,
    watchers: Sequence[Consumer] = (),
) -> dict[str, Any]:
    """Write the layers into `folder`, show each frame's to `watchers`, and return the summary."""
    recording = select(whole, settings.selection, progress)
    separation = separate_in_passes(
        recording,
        sensitivity=settings.sensitivity,
        rank=settings.rank,
        random_state=settings.random_state,
        # The first pass doesn't know the number of frames, but the file's header does.
        progress=lambda stage, done, total: progress(stage, done, total or recording.count),
    )
    coverage, frames = _Coverage(), iter(separation)
    first = next(frames)
    # Averaging blocks lowers the noise that the stored levels had.
    noise = separation.noise * settings.selection.shrink
    written = deep_enough(recording, noise, first.background)
    frames = chain(iter([first]), frames)
    del first  # Or it would stay in memory to the end.
    with layer_writer(folder, written, separation.count) as write:
        consumers: list[Consumer] = [write, coverage, *watchers]
        for layers in frames:
            for consume in consumers:
                consume(layers)
    write_scene(folder, recording, separation, settings.selection)
    return {
        "input": click.format_filename(recording.path),
        "settings": settings.as_options(),
        "frames": separation.count,
        "height": recording.shape[0],
        "width": recording.shape[1],
        "colour": len(recording.shape) == 3,
        "depth": recording.depth.name,
        "frame_rate": float(recording.rate) if recording.rate else None,
        "rank": int(separation.rank),
        "noise": float(separation.noise) if math.isfinite(separation.noise) else None,
        "largest_shift": float(np.hypot(*separation.shifts.T).max() * settings.selection.shrink),
        "verdict": separation.verdict,
        "cause": separation.cause,
        "mask_fraction": coverage.masked / coverage.pixels,
    }


def preview_for(whole: Recording, settings: Settings) -> Preview:
    """The watcher that keeps what the report shows."""
    return Preview(len(settings.selection.among(whole.count)))


def write_account(folder: Path, summary: dict[str, Any], preview: Preview) -> None:
    """Write the report and the summary."""
    (folder / REPORT).write_text(recording_page(summary, preview), encoding="utf-8")
    write_summary(folder, summary)


def print_summary(summary: dict[str, Any], folder: Path, names: Sequence[str]) -> None:
    noise = "unknown" if summary["noise"] is None else f"{summary['noise']:.3g}"
    click.echo(
        f"{summary['frames']} frames of {summary['width']}×{summary['height']}, "
        f"{'colour' if summary['colour'] else 'gray'}: background of rank {summary['rank']}, "
        f"noise {noise}, {share(summary['mask_fraction'])} of pixels in the mask.\n"
        f"Wrote {', '.join(names)} and {REPORT} to {click.format_filename(folder)}"
    )


@dataclass
class _Coverage:
    masked: int = 0
    pixels: int = 0

    def __call__(self, layers: FrameLayers) -> None:
        self.masked += int(np.count_nonzero(layers.mask))
        self.pixels += layers.mask.size
