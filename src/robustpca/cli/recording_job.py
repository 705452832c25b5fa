"""Get a recording ready to be separated: its frames, and a model that is fitted or loaded."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from operator import mul
from pathlib import Path
from typing import Any

import click

from robustpca.api.background_model import BackgroundModel
from robustpca.api.feed import Feed
from robustpca.base.errors import InputError
from robustpca.base.types import Array, Indices, Progress
from robustpca.cli import options
from robustpca.io.models import MODEL, load, model_file
from robustpca.io.recordings import Recording, Selection, open_recording, select
from robustpca.io.recordings.labels import LABELS
from robustpca.io.recordings.layers import layer_names, still_names
from robustpca.io.recordings.measurements import FRAMES, OBJECTS, TRACKS
from robustpca.io.recordings.npy import NpyFormat
from robustpca.io.recordings.piped import ENDLESS
from robustpca.io.recordings.recording import describe
from robustpca.io.recordings.region import read_region
from robustpca.io.recordings.tiff_format import TiffFormat
from robustpca.io.recordings.video_format import VideoFormat
from robustpca.io.recordings.zones import read_zones
from robustpca.video.passes import Step, read_again

PIPE = Path("-")
# The first frames of a pipe are held for the fit: so many, in these bytes, but at least 24.
_FIRST_FRAMES, _FIRST_BYTES = 100, 320 * 2**20


@dataclass(frozen=True)
class Settings:
    """The options that decide the result."""

    sensitivity: float | None = None
    rank: int | None = None
    selection: Selection = field(default_factory=Selection)
    kind: str | None = None
    random_state: int = 0
    channel: str | None = None
    plane: int | None = None
    region: str | None = None
    min_area: int = 1
    only: str | None = None
    model: Path | None = None
    patience: int | None = None
    layers: bool = True
    pixel_size: str | None = None  # with its unit, if that is known
    frame_interval: float | None = None
    zones: Path | None = None

    def as_options(self) -> dict[str, Any]:
        """Named and spelled as the command takes them, to repeat the run."""
        chosen = self.selection
        rare = {
            "channel": self.channel,
            "plane": self.plane,
            "region": self.region,
            "min_area": self.min_area if self.min_area > 1 else None,
            "only": self.only,
            "model": self.model and click.format_filename(self.model),
            "patience": self.patience,
            "pixel_size": self.pixel_size,
            "frame_interval": self.frame_interval,
            "zones": self.zones and click.format_filename(self.zones),
            "no_layers": None if self.layers else True,
        }
        return {
            "sensitivity": self.sensitivity,
            "rank": self.rank,
            "frames": f"{chosen.start}:{'' if chosen.stop is None else chosen.stop}:{chosen.step}",
            **{name: value for name, value in rare.items() if value is not None},
            "shrink": chosen.shrink,
            "format": self.kind,
            "random_state": self.random_state,
        }

    def inputs(self) -> list[Path]:
        """The files that the options name."""
        names = self.region, self.zones, self.model and model_file(self.model)
        return [Path(name) for name in names if name]


@dataclass(frozen=True)
class Job:
    """A recording whose first frame has been separated without fault."""

    settings: Settings
    recording: Recording  # the selected frames
    model: BackgroundModel
    steps: Iterator[Step]
    feed: Feed[Step]  # for its verdict
    count: int | None  # of the frames, if it is known
    time_of: Callable[[int], float] | None  # an input's frame, in seconds
    live: bool
    pixel_size: float  # of the selected frames
    pixel_unit: str
    zones: Indices | None


def open_source(source: Path, settings: Settings, progress: Progress) -> Recording:
    """The recording, with the format that its layers are to have."""
    recording = open_recording(source, progress, channel=settings.channel, plane=settings.plane)
    own = recording.format
    if settings.kind == "npy":
        return recording.written_as(NpyFormat())
    if settings.kind == "tiff" and isinstance(own, VideoFormat):
        return recording.written_as(TiffFormat.of_video(recording.rate, own.aspect))
    if settings.kind == "tiff" and not isinstance(own, TiffFormat):
        return recording.written_as(TiffFormat())
    return recording


def result_names(recording: Recording, settings: Settings) -> list[str]:
    layers = layer_names(recording) if settings.layers else []
    layers += [LABELS] * (settings.layers and recording.count != ENDLESS)
    return [TRACKS, OBJECTS, FRAMES, *layers, *still_names(recording), MODEL]


def prepare(whole: Recording, settings: Settings, progress: Progress) -> Job:
    """Whatever is wrong with the options or the model is refused here."""
    live, shrink = whole.count == ENDLESS, settings.selection.shrink
    model = (
        _loaded(settings)
        if settings.model
        else BackgroundModel(rank=settings.rank, random_state=settings.random_state)
    )
    model.sensitivity = settings.sensitivity or model.sensitivity
    model.patience = settings.patience or model.patience
    # A pipe cannot be searched for colour, and a model has made the choice.
    gray = model.picture_.ndim == 2 if settings.model else False if live else None
    recording = select(whole, settings.selection, progress, gray)
    if settings.region is not None:
        model.region = read_region(settings.region, whole.shape, shrink)
    zones = read_zones(settings.zones, whole.shape, shrink) if settings.zones else None
    frames: Iterable[Array] = recording
    count, patience = None, model.patience
    if settings.model:
        _check_size(model, recording, settings)
        if not isinstance(recording.format, VideoFormat):  # A stack's header holds its length.
            count = recording.count
    elif live:
        frames = _fit_to_first(model, iter(recording), progress)
    else:
        # The first pass doesn't know the number of frames, but the file's header does.
        model.fit(recording, lambda stage, done, _: progress(stage, done, recording.count))
        count, frames = model.n_frames_, read_again(recording, model.n_frames_)
        patience = settings.patience or math.inf  # as in `separate`
    running = copy(model)  # The saved model keeps a patience that suits a feed.
    running.patience = patience
    feed = running.steps(frames, fitted=not settings.model)
    if not (first := deque(islice(feed, 1))):
        raise InputError(f"{whole.path} ended before the first frame that --frames selects")
    settings = replace(settings, sensitivity=model.sensitivity)
    steps = chain(_drained(first), feed)
    time_of = partial(mul, settings.frame_interval) if settings.frame_interval else whole.time_of
    size, unit = whole.pixel_size or 1, whole.pixel_unit or "pixels"
    if settings.pixel_size:
        size, unit = options.length(settings.pixel_size)
    return Job(
        settings, recording, model, steps, feed, count, time_of, live, size * shrink, unit, zones
    )


def _loaded(settings: Settings) -> BackgroundModel:
    if settings.rank is not None:
        raise InputError("--rank cannot change a model that is already fitted; leave one out")
    model = load(str(settings.model))
    if not isinstance(model, BackgroundModel):
        raise InputError(f"{settings.model} is the model of a table, not of a recording")
    return model


def _check_size(model: BackgroundModel, recording: Recording, settings: Settings) -> None:
    if model.picture_.shape != recording.shape:
        raise InputError(
            f"the model {settings.model} is for frames of another size, "
            f"{describe(model.picture_.shape)}, than those of {recording.path}, "
            f"{describe(recording.shape)}: it is of another camera, or had another --shrink"
        )


def _fit_to_first(
    model: BackgroundModel, frames: Iterator[Array], progress: Progress
) -> Iterator[Array]:
    """Fit the model to the first frames, and give all, from the first on."""
    held = deque(islice(frames, 1))
    wanted = max(min(_FIRST_FRAMES, _FIRST_BYTES // sum([1, *(one.nbytes for one in held)])), 24)
    for frame in islice(frames, wanted - 1):
        held.append(frame)
        progress("Reading the first frames", len(held), wanted)
    model.fit(held)
    return chain(_drained(held), frames)


def _drained(held: deque[Any]) -> Iterator[Any]:
    """Each item leaves memory once it is used."""
    while held:
        yield held.popleft()
