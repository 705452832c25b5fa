"""The arguments and options that several commands share.

Command modules import the numerical packages inside their functions, to keep `--help` quick.
"""

from pathlib import Path

import click

source = click.argument("source", metavar="IN", type=click.Path(exists=True, path_type=Path))
output = click.option(
    "-o",
    "--output",
    metavar="DIR",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the results.",
)
force = click.option("--force", is_flag=True, help="Replace an earlier result in the folder.")
rank = click.option(
    "--rank", type=int, help="The rank of the low-rank part.  [default: found from the data]"
)
random_state = click.option(
    "--random-state",
    type=click.IntRange(min=0),
    default=0,
    show_default=True,
    help="The seed of the random samples.",
)
n_jobs = click.option("--n-jobs", type=int, help="The most threads to use.  [default: all cores]")
