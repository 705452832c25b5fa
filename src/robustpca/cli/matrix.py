"""`robustpca matrix`: split a matrix into a low-rank part and the cells that don't fit it."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from robustpca.cli import options, results
from robustpca.cli.reading import read_options

METHODS = ("consensus", "exact", "blocks", "pcp")
KINDS = ("spike", "shift", "drift", "stuck", "gap")
_OF_THE_SOLVER = ("rank", "noise", "method", "period", "longest_gap", "block_size", "random_state")


def _rows_or_span(text: str) -> int | str:
    return int(text) if str(text).isdecimal() else text


def _kinds(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[str]:
    kinds = [kind.strip().lower() for text in texts for kind in text.split(",")]
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(KINDS)}")
    return kinds


@click.command(epilog=results.MATRIX)
@options.source
@options.output
@options.rank
@click.option(
    "--noise",
    metavar="SD",
    type=float,
    help="The standard deviation of the small noise.  [default: found from the data]",
)
@click.option(
    "--method",
    type=click.Choice(METHODS, case_sensitive=False),
    default="consensus",
    show_default=True,
    help="The solver.",
)
@click.option(
    "--period",
    metavar="N|SPAN",
    type=_rows_or_span,
    help="The length of a seasonal cycle, in rows or as a span such as 7D.  "
    "[default: found for a single series]",
)
@click.option(
    "--repair",
    metavar="KINDS",
    multiple=True,
    callback=_kinds,
    help=f"In a log, also replace the episodes of these kinds that are only reported: "
    f"{', '.join(KINDS)}.",
)
@click.option(
    "--longest-gap",
    metavar="N|SPAN",
    type=_rows_or_span,
    help="In a log, fill the gaps up to this length: in rows, or a span such as 2h.  "
    "[default: those that are short, or that the rest of the log predicts]",
)
@click.option("--no-times", is_flag=True, help="The rows are cases, although they have dates.")
@click.option(
    "--block-size",
    metavar="K",
    type=int,
    help="The side of the blocks that --method blocks draws.  [default: rank + 2]",
)
@read_options
@options.random_state
@options.n_jobs
@options.force
def matrix(
    source: Path,
    output: Path,
    n_jobs: int | None,
    force: bool,
    repair: list[str],
    no_times: bool,
    **given: Any,
) -> None:
    """Split a matrix into a low-rank part and its bad cells.

    IN is a CSV, TSV, xlsx, Parquet or .npy file. Text and dates are carried through as labels, and
    missing cells are filled in. Rows with dates or a time axis are a log: only its sure faults are
    replaced, and whatever else is unusual is listed as episodes.
    """
    from robustpca.cli import bad_cells
    from robustpca.cli.console import collected_warnings, progress
    from robustpca.cli.output import REPORT, result_folder, write_summary
    from robustpca.cli.tabular import describe_input, print_summary, spare_the_compiler
    from robustpca.io.tables import ReadOptions, read_table
    from robustpca.io.tables.long_form import as_log

    settings = {name: given.pop(name) for name in _OF_THE_SOLVER}
    reading = ReadOptions(**given)
    files = bad_cells.file_names(source)
    with result_folder(output, files, force=force, inputs=[source]) as scratch:
        with collected_warnings() as warnings, progress() as report:
            report("reading", 0, None)
            data = read_table(source, reading)
            spare_the_compiler(data)
            report("analysing", 0, None)
            data, times = (data, None) if no_times else as_log(data)
            parts = bad_cells.split_into(
                data, False if no_times else times, settings, repair, n_jobs, scratch, files, report
            )
            report("writing", 0, None)
            found, account = bad_cells.write_lists(data, times, parts, repair, scratch)
        summary = {
            "command": "matrix",
            **describe_input(source, data, parts.n_missing),
            **bad_cells.describe(data, parts, found, account),
            "settings": settings | {"repair": repair, "no_times": no_times} | asdict(reading),
            "warnings": warnings,
        }
        from robustpca.report.matrix import matrix_page

        page = matrix_page(summary, data, parts, found, account, output)
        (scratch / REPORT).write_text(page, encoding="utf-8")
        write_summary(scratch, summary)
    print_summary(summary, bad_cells.remarks(summary), files[: 4 + parts.in_time], output)
