"""`robustpca monitor`: fit a plant's good period, and alarm on the other rows."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from robustpca.cli import options, results
from robustpca.cli.reading import read_options

_OF_THE_FIT = ("good", "level", "random_state")


@click.command(epilog=results.MONITOR)
@click.argument(
    "source", metavar="IN", type=click.Path(exists=True, allow_dash=True, path_type=Path)
)
@options.output
@click.option(
    "--good",
    metavar="FIRST..LAST",
    help="The good period: rows from 1, as in 1..400, or times, as in 2024-03-01..2024-03-07. "
    "An end that is left out is the file's.",
)
@click.option(
    "--model",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Use this saved monitor, such as an earlier result's model.rpca.",
)
@click.option(
    "--level",
    type=float,
    default=0.01,
    show_default=True,
    help="The share of good rows that may alarm.",
)
@read_options
@options.random_state
@options.force
def monitor(source: Path, output: Path, model: Path | None, force: bool, **given: Any) -> None:
    """Learn a plant's good period, alarm on the other rows, and name the sensors to blame.

    IN is a CSV, TSV, xlsx, Parquet or .npy file with rows in time. With - it is delimited text from
    a pipe, and each alarm is printed as it starts. Give either --good or --model.
    """
    settings = {name: given.pop(name) for name in _OF_THE_FIT}
    if model is None and settings["good"] is None:
        raise click.UsageError("name the good period, as in --good 1..400, or a saved --model")
    for name in _OF_THE_FIT if model else ():
        if click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT:
            raise click.UsageError(
                f"--{name.replace('_', '-')} belongs to a new fit, but --model uses a saved one; "
                "leave out either"
            )

    from robustpca.cli.watching import Job, watch_file
    from robustpca.cli.watching_live import watch_pipe
    from robustpca.io.models import model_file
    from robustpca.io.tables import ReadOptions

    reading, model = ReadOptions(**given), model and model_file(model)
    shown = {"model": click.format_filename(model)} if model else settings
    job = Job(source, output, force, model, reading, shown | asdict(reading), **settings)
    (watch_pipe if str(source) == "-" else watch_file)(job)
