"""`robustpca demo`: the video command on a generated clip, scored against its known truth."""

from pathlib import Path

import click

from robustpca.cli import options

_INPUT = "input.mp4"
_NAMES = (
    _INPUT,
    "background.mp4",
    "foreground.mp4",
    "mask.mp4",
    "picture.png",
    "noise_map.tif",
    "frames.csv",
)


@click.command()
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    default="robustpca-demo",
    show_default=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the clip and the results.",
)
@options.n_jobs
@options.force
def demo(output: Path, n_jobs: int | None, force: bool) -> None:
    """Split a generated microscope clip, and compare the result with the truth.

    The clip is a dark field with bright, flickering specks, which belong to the background, and
    slow swimmers, which don't.
    """
    from robustpca.base.threads import limit_threads
    from robustpca.cli.console import collected_warnings, progress
    from robustpca.cli.demo_clip import Score, write_clip
    from robustpca.cli.output import result_folder
    from robustpca.cli.separating import (
        Settings,
        preview_for,
        print_summary,
        separate_into,
        write_account,
    )
    from robustpca.io.recordings import open_recording

    with (
        limit_threads(n_jobs),
        result_folder(output, _NAMES, force=force, inputs=[]) as scratch,
    ):
        with collected_warnings() as warnings, progress() as report:
            score = Score(write_clip(scratch / _INPUT))
            recording = open_recording(scratch / _INPUT)
            preview = preview_for(recording, Settings())
            summary = separate_into(scratch, recording, Settings(), report, [score, preview])
        truth = {"background_error": score.background_error, "mask_f": score.mask_f}
        summary |= {"input": click.format_filename(output / _INPUT), "against_truth": truth}
        write_account(scratch, {"command": "demo", **summary, "warnings": warnings}, preview)
    print_summary(summary, output, _NAMES)
    click.echo(
        f"Against the known truth: the background is off by {score.background_error:.2%}, "
        f"and the mask has an F-measure of {score.mask_f:.3f} (1 is perfect)."
    )
