"""The work of `robustpca video`, which `robustpca demo` shares. Import it inside a command."""

import math
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from operator import call
from pathlib import Path
from threading import Event
from typing import Any

import click

from robustpca.base.errors import InputError
from robustpca.base.threads import parallel_map
from robustpca.base.types import Progress
from robustpca.cli.console import collected_warnings, echo, progress, told
from robustpca.cli.measuring import Measurer
from robustpca.cli.output import REPORT, live_folder, result_folder, write_summary
from robustpca.cli.recording_job import Job, Settings, open_source, prepare, result_names
from robustpca.findings.recordings import Timeline, busiest_frame, recording_findings
from robustpca.io.models import MODEL
from robustpca.io.recordings.layers import deep_enough, layer_writers, write_scene
from robustpca.io.recordings.piped import open_pipe
from robustpca.io.recordings.recording import Read, Recording
from robustpca.report.preview import Preview
from robustpca.report.recording import Watched, recording_page
from robustpca.video.passes import FrameLayers, Step

# Below this a frame is done in less time than a thread takes to start.
_THREADED_FROM_PIXELS = 200 * 200


def separate_file(source: Path, output: Path, settings: Settings, force: bool) -> None:
    """The result appears whole, or not at all."""
    with ExitStack() as unfinished:
        with collected_warnings() as warnings, progress() as report:
            recording = open_source(source, settings, report)
            names, inputs = result_names(recording, settings), [source, *settings.inputs()]
            scratch = unfinished.enter_context(
                result_folder(output, names, force=force, inputs=inputs)
            )
            job = prepare(recording, settings, report)
            watched = separate_into(scratch, job, report)
        summary = {"command": "video", **summarise(job, watched), "warnings": warnings}
        lines = write_account(scratch, summary, watched, output, names)
    echo(lines)


def separate_pipe(output: Path, settings: Settings, force: bool) -> None:
    """The result grows in place, and is kept however the feed ends."""
    if settings.kind or settings.channel or settings.plane is not None:
        raise InputError("--format, --channel and --plane need a file, not a pipe")
    failures: list[InputError] = []
    with ExitStack() as unfinished:
        stop = unfinished.enter_context(_stopped_by_signal())
        with collected_warnings() as warnings, progress() as report:
            recording = open_pipe(stop)
            names = result_names(recording, settings)
            make_room = unfinished.enter_context(
                live_folder(output, names, force=force, inputs=settings.inputs())
            )
            job = prepare(_ending_at_failure(recording, failures), settings, report)
            make_room()
            # So that --force knows the files, even if this run is killed.
            write_summary(output, {"command": "video", "finding": "Not finished."}, names)
            job = replace(job, steps=_until_failure(job.steps, failures))
            watched = separate_into(output, job, report)
        warnings += map(str, failures)
        summary = {"command": "video", **summarise(job, watched), "warnings": warnings}
        echo(write_account(output, summary, watched, output, names))
    if failures:
        raise InputError(f"{failures[0]}; what was measured until then is kept")


@contextmanager
def _stopped_by_signal() -> Iterator[Event]:
    """Ctrl-C sets the event, so that no frame is left half-written. A second one aborts."""
    stop = Event()
    numbers = [getattr(signal, name, signal.SIGINT) for name in ("SIGINT", "SIGTERM", "SIGHUP")]
    before = {number: signal.getsignal(number) for number in numbers}

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def end(*_: object) -> None:
        stop.set()
        restore()

    for number, handler in before.items():
        if handler != signal.SIG_IGN:  # as under nohup
            signal.signal(number, end)
    try:
        yield stop
    finally:
        restore()


def _ending_at_failure(recording: Recording, failures: list[InputError]) -> Recording:
    def guarded(read: Read) -> Read:
        return lambda wanted: _until_failure(read(wanted), failures)

    gray = recording.read_gray and guarded(recording.read_gray)
    return replace(recording, read=guarded(recording.read), read_gray=gray)


def _until_failure(items: Iterator[Any], failures: list[InputError]) -> Iterator[Any]:
    try:
        yield from items
    except InputError as error:
        failures.append(error)


def separate_into(
    folder: Path,
    job: Job,
    progress: Progress,
    watchers: Sequence[Callable[[FrameLayers], None]] = (),
) -> Watched:
    """Write the model, and then each frame's layers and measurements as they are found."""
    settings, model = job.settings, job.model
    model.save(folder / MODEL)
    write_scene(folder, job.recording, model.picture_, model.noise_map_)
    with ExitStack() as files:
        measurer, preview = Measurer(folder, job, files), Preview(job.count or 0)

        def measure(step: Step) -> None:
            measurer(step)
            preview(step.layers, step.bad)

        step = next(job.steps, None)
        if step and settings.layers:
            # Averaging blocks lowers the noise that the stored levels had.
            noise = model.noise_ * settings.selection.shrink
            written = deep_enough(job.recording, noise, step.layers.background)
            watchers = [*files.enter_context(layer_writers(folder, written, job.count)), *watchers]
        while step:
            # The next frame is separated while this one is measured and written.
            tasks: list[Callable[[], Any]] = [
                partial(measure, step),
                partial(next, job.steps, None),
            ]
            tasks += [partial(watcher, step.layers) for watcher in watchers]
            threaded = step.layers.mask.size >= _THREADED_FROM_PIXELS
            _, step, *_ = parallel_map(call, tasks) if threaded else map(call, tasks)
            progress("Separating", preview.count, job.count)
        measured = measurer.finish()
    chosen = settings.selection
    timeline = Timeline(chosen.start, chosen.step, job.time_of)
    return Watched(timeline, *measured, preview, model.picture_, job.zones)


def summarise(job: Job, watched: Watched) -> dict[str, Any]:
    recording, model, tally = job.recording, job.model, watched.tally
    return {
        "input": "-" if job.live else click.format_filename(recording.path),
        "settings": job.settings.as_options(),
        "frames": tally.frames,
        "height": recording.shape[0],
        "width": recording.shape[1],
        "colour": len(recording.shape) == 3,
        "depth": recording.depth.name,
        "frame_rate": float(recording.rate) if recording.rate else None,
        "rank": int(model.rank_),
        "noise": float(model.noise_) if math.isfinite(model.noise_) else None,
        "largest_shift": tally.largest_shift * job.settings.selection.shrink,
        "verdict": "unreliable" if job.feed.overall_cause else "clear",
        "cause": job.feed.overall_cause,
        "mask_fraction": float(tally.shares.mean()),
        "tracks": len(watched.tracks),
        "length_unit": watched.units.length,
        "time_unit": watched.units.time,
        "bad_frames": int(tally.bad.sum()),
    }


def write_account(
    folder: Path, summary: dict[str, Any], watched: Watched, output: Path, names: Sequence[str]
) -> list[str]:
    """Write the report and the summary into `folder`, and return the lines for the terminal."""
    sentences = recording_findings(
        summary, watched.tally, watched.timeline, watched.tracks, watched.units
    )
    page = recording_page(summary, watched, sentences, output)
    (folder / REPORT).write_text(page, encoding="utf-8")
    summary = summary | told(sentences + busiest_frame(watched.tally, watched.timeline))
    write_summary(folder, summary, [*names, REPORT])
    noise = "unknown" if summary["noise"] is None else f"{summary['noise']:.3g}"
    return [
        summary["finding"],
        *(f"  {text}" for text in summary["details"]),
        f"{summary['frames']} frames of {summary['width']}×{summary['height']}, "
        f"{'colour' if summary['colour'] else 'gray'}: background of rank {summary['rank']}, "
        f"noise {noise}.",
        f"Wrote {', '.join(names)} and {REPORT} to {click.format_filename(output)}",
    ]
