"""`robustpca demo`: the video command on a generated clip, scored against its known truth."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from robustpca.cli import options

_INPUT = "input.mp4"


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
    from robustpca.cli.console import collected_warnings, echo, progress
    from robustpca.cli.demo_clip import Score, write_clip
    from robustpca.cli.output import result_folder
    from robustpca.cli.recording_job import Settings, prepare, result_names
    from robustpca.cli.separating import separate_into, summarise, write_account
    from robustpca.io.recordings import open_recording

    with limit_threads(n_jobs), TemporaryDirectory() as temporary:
        # The results' names follow from the clip, and are checked before anything is written.
        score = Score(write_clip(Path(temporary, _INPUT)))
        recording = open_recording(Path(temporary, _INPUT))
        names = [_INPUT, *result_names(recording, Settings())]
        with result_folder(output, names, force=force, inputs=[]) as scratch:
            shutil.copyfile(recording.path, scratch / _INPUT)
            with collected_warnings() as warnings, progress() as report:
                job = prepare(recording, Settings(), report)
                watched = separate_into(scratch, job, report, [score])
            truth = {"background_error": score.background_error, "mask_f": score.mask_f}
            summary = {"command": "demo", **summarise(job, watched), "warnings": warnings}
            summary |= {"input": click.format_filename(output / _INPUT), "against_truth": truth}
            lines = write_account(scratch, summary, watched, output, names)
    echo(lines)
