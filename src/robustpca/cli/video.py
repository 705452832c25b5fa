"""`robustpca video`: split a recording into background, foreground and mask."""

import math
import re
from pathlib import Path
from typing import Any

import click

from robustpca.cli import options, results


def _frame_range(
    context: click.Context, option: click.Parameter, text: str
) -> tuple[int, int | None, int]:
    parts = re.fullmatch(r"([0-9]{0,12}):([0-9]{0,12})(?::([1-9][0-9]{0,11})?)?", text.strip())
    if not parts:
        raise click.BadParameter(
            f"{text!r} is not START:STOP or START:STOP:STEP, such as 100:400 or ::2"
        )
    return int(parts[1] or 0), int(parts[2]) if parts[2] else None, int(parts[3] or 1)


def _positive(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter(f"{value:g} is not a positive number")
    return value


@click.command(epilog=results.VIDEO)
@click.argument(
    "source", metavar="IN", type=click.Path(exists=True, allow_dash=True, path_type=Path)
)
@options.output
@click.option(
    "--sensitivity",
    type=float,
    callback=_positive,
    help="Above 1 the mask finds fainter objects; below 1 it has fewer false alarms.  [default: 1]",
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
@click.option(
    "--region",
    metavar="X,Y,WIDTH,HEIGHT|PICTURE",
    help="Seek objects only in this rectangle, or where this picture is white.",
)
@click.option(
    "--min-area",
    metavar="PIXELS",
    type=click.IntRange(min=0),
    default=1,
    help="List only objects of at least this area, in the input's pixels.",
)
@click.option(
    "--only",
    type=click.Choice(["bright", "dark"], case_sensitive=False),
    help="List only objects that are brighter, or darker, than the background.",
)
@click.option(
    "--pixel-size",
    metavar="LENGTH",
    callback=lambda context, option, text: text and options.length(text) and text,
    help="The side of an input's pixel, such as 0.65um, for tracks.csv.  [default: the file's]",
)
@click.option(
    "--frame-interval",
    metavar="SECONDS",
    type=float,
    callback=_positive,
    help="The time between the input's frames.  [default: the file's own times]",
)
@click.option(
    "--zones",
    metavar="PICTURE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Count each track's time in the zones of this picture: a value or a colour for each, "
    "and black outside them.",
)
@click.option(
    "--model",
    metavar="FILE",
    type=click.Path(exists=True, path_type=Path),
    help="Use the model.rpca of an earlier run with this camera, and fit none.",
)
@click.option(
    "--patience",
    metavar="FRAMES",
    type=click.IntRange(min=1),
    help="What stays still for so long joins the background.  "
    "[default: 600 with --model or a pipe, else never]",
)
@click.option(
    "--no-layers", "layers", flag_value=False, default=True, help="Measure, but write no layers."
)
@options.random_state
@options.n_jobs
@options.force
def video(
    source: Path,
    output: Path,
    frames: tuple[int, int | None, int],
    shrink: int,
    n_jobs: int | None,
    force: bool,
    **choices: Any,
) -> None:
    """Split a recording into background, foreground and mask, and track its objects.

    IN is a video, a TIFF stack, a FITS cube, a .npy array, or a folder of numbered pictures,
    stacks or videos. With -, a piped video is measured as it comes, until it ends or Ctrl-C.
    """
    from robustpca.base.threads import limit_threads
    from robustpca.cli.recording_job import PIPE, Settings
    from robustpca.cli.separating import separate_file, separate_pipe
    from robustpca.io.recordings import Selection

    settings = Settings(selection=Selection(*frames, shrink), **choices)
    with limit_threads(n_jobs):
        if source == PIPE:
            separate_pipe(output, settings, force)
        else:
            separate_file(source, output, settings, force)
