"""The arguments and options that several commands share.

Command modules import the numerical packages inside their functions, to keep `--help` quick.
"""

import math
import re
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


def length(text: str) -> tuple[float, str]:
    """A positive number and its unit, from such as "0.65", "0.65um" or "2 mm"."""
    parts = re.fullmatch(
        r"([0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]{1,2})?)\s*([^\W\d_]{0,12})", text.strip()
    )
    if not parts or not 0 < float(parts[1]) < math.inf:
        raise click.BadParameter(f"{text!r} is not a length such as 0.65 or 0.65um")
    return float(parts[1]), {"": "units", "um": "µm"}.get(parts[2], parts[2])
