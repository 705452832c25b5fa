"""`robustpca video`: split a recording into background, foreground and mask."""

import math
import re
from contextlib import ExitStack
from pathlib import Path

import click

from robustpca.cli import options


def _frame_range(
    context: click.Context, option: click.Parameter, text: str
) -> tuple[int, int | None, int]:
    parts = re.fullmatch(r"([0-9]{0,12}):([0-9]{0,12})(?::([1-9][0-9]{0,11})?)?", text.strip())
    if not parts:
        raise click.BadParameter(
            f"{text!r} is not START:STOP or START:STOP:STEP, such as 100:400 or ::2"
        )
    return int(parts[1] or 0), int(parts[2]) if parts[2] else None, int(parts[3] or 1)


def _positive(context: click.Context, option: click.Parameter, value: float) -> float:
    if not 0 < value < math.inf:
        raise click.BadParameter(f"{value:g} is not a positive number")
    return value


@click.command()
@options.source
@options.output
@click.option(
    "--sensitivity",
    default=1.0,
    show_default=True,
    callback=_positive,
    help="Above 1 the mask finds fainter objects; below 1 it has fewer false alarms.",
)
@options.rank
@click.option(
    "--frames",
    metavar="START:STOP[:STEP]",
    default=":",
    callback=_frame_range,
    help="The frames to use, counted from 0 and without STOP.  [default: all]",
)
@click.option(
    "--channel",
    metavar="N|NAME",
    help="The channel to use, where there are several: counted from 0, or by its name.",
)
@click.option(
    "--plane",
    metavar="N",
    type=click.IntRange(min=0),
    help="The plane of a z-stack to use, counted from 0.",
)
@click.option(
    "--shrink",
    metavar="N",
    type=click.IntRange(min=1),
    default=1,
    help="Make the picture N times smaller, by averaging blocks of N by N pixels.",
)
@click.option(
    "--format",
    "kind",
    type=click.Choice(["tiff", "npy"], case_sensitive=False),
    help="Write the layers as exact numbers in this format.  [default: the input's kind]",
)
@options.random_state
@options.n_jobs
@options.force
def video(
    source: Path,
    output: Path,
    sensitivity: float,
    rank: int | None,
    frames: tuple[int, int | None, int],
    channel: str | None,
    plane: int | None,
    shrink: int,
    kind: str | None,
    random_state: int,
    n_jobs: int | None,
    force: bool,
) -> None:
    """Split a recording into background, foreground and mask.

    IN is a video, a TIFF stack, a FITS cube, a .npy array, or a folder of numbered pictures,
    stacks or videos.
    """
    from robustpca.base.threads import limit_threads
    from robustpca.cli.console import collected_warnings, progress
    from robustpca.cli.output import result_folder
    from robustpca.cli.separating import (
        Settings,
        open_source,
        preview_for,
        print_summary,
        separate_into,
        write_account,
    )
    from robustpca.io.recordings import Selection, layer_names

    settings = Settings(
        sensitivity, rank, Selection(*frames, shrink), kind, random_state, channel, plane
    )
    with ExitStack() as unfinished:
        with limit_threads(n_jobs), collected_warnings() as warnings, progress() as report:
            recording = open_source(source, settings, report)
            scratch = unfinished.enter_context(
                result_folder(output, layer_names(recording), force=force, inputs=[source])
            )
            preview = preview_for(recording, settings)
            summary = separate_into(scratch, recording, settings, report, [preview])
        write_account(scratch, {"command": "video", **summary, "warnings": warnings}, preview)
    print_summary(summary, output, layer_names(recording))
