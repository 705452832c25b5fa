"""`robustpca table`: the principal components of a table, and the rows that don't belong."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from robustpca import InputError
from robustpca.cli import options, results
from robustpca.cli.reading import read_options

METHODS = ("auto", "rmvn", "rfch", "fch", "dgk", "mb", "ogk", "mcd", "spherical", "classical")
_OF_THE_FIT = ("n_components", "method", "scale", "level", "random_state")


def _count_or_share(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    """By the text, as in Python: 1 is one component, and 1.0 might mean all of the variance."""
    if text is None:
        return None
    with suppress(ValueError):
        if int(text) >= 1:
            return int(text)
    with suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise click.BadParameter(
        f"{text} is neither a count, such as 2, nor a share between 0 and 1, such as 0.9; "
        "leave the option out to keep all components"
    )


@click.command(epilog=results.TABLE)
@options.source
@options.output
@click.option(
    "--n-components",
    metavar="N",
    callback=_count_or_share,
    help="A count, or a share of the variance such as 0.9.  [default: all]",
)
@click.option(
    "--method",
    type=click.Choice(METHODS, case_sensitive=False),
    default="auto",
    show_default=True,
    help="The estimator of centre and covariance.",
)
@click.option("--scale", is_flag=True, help="Analyse the correlation matrix, not the covariance.")
@click.option(
    "--level", default=0.025, show_default=True, help="The share of clean rows that is flagged."
)
@click.option(
    "--model",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Score the rows against this saved fit, such as an earlier result's model.rpca.",
)
@click.option(
    "--color-by",
    metavar="COLUMN",
    help="Colour the report's score plot by this column.  [default: a label with a few values]",
)
@read_options
@options.random_state
@options.n_jobs
@options.force
def table(
    source: Path,
    output: Path,
    model: Path | None,
    color_by: str | None,
    n_jobs: int | None,
    force: bool,
    **given: Any,
) -> None:
    """Find a table's principal components, the rows that don't belong, and why.

    IN is a CSV, TSV, xlsx, Parquet or .npy file with one row for each case. Text and dates are
    carried through as labels.
    """
    import pandas as pd

    from robustpca.cli import bad_rows
    from robustpca.cli.console import collected_warnings, progress
    from robustpca.cli.output import REPORT, result_folder, write_summary
    from robustpca.cli.tabular import (
        describe_input,
        missing_cells,
        print_summary,
        spare_the_compiler,
    )
    from robustpca.findings.categories import categories
    from robustpca.io.models import model_file
    from robustpca.io.tables import ReadOptions, read_table

    settings = {name: given.pop(name) for name in _OF_THE_FIT}
    reading = ReadOptions(**given)
    if model:
        model = model_file(model)
        _refuse_settings()
    inputs = [source, model] if model else [source]
    with result_folder(output, bad_rows.FILES, force=force, inputs=inputs) as scratch:
        with collected_warnings() as warnings, progress() as report:
            report("reading", 0, None)
            saved = _with_names(bad_rows.load_fit(model)) if model else None
            data = read_table(source, reading, bad_rows.named_columns(saved))
            kinds = categories(data.labels)
            colours = kinds if color_by is None else bad_rows.column_named(data, color_by)
            spare_the_compiler(data)
            report("analysing", 0, None)
            found = bad_rows.solve(data, saved, settings, n_jobs)
            report("writing", 0, None)
            bad_rows.write(data, found, scratch)
            # Imported late: a refusal need not wait for matplotlib.
            from robustpca.findings.rows import account_of
            from robustpca.report.labels import row_names
            from robustpca.report.table import table_page

            columns = pd.Index(data.variables)
            account = account_of(
                data.values, row_names(data), columns, found.model, found.diagnosis, kinds
            )
        settings = {"model": click.format_filename(model)} if model else settings
        summary = {
            "command": "table",
            **describe_input(source, data, missing_cells(data)),
            **bad_rows.describe(found, account),
            "settings": settings | {"color_by": color_by} | asdict(reading),
            "warnings": warnings,
        }
        page = table_page(summary, data, found.model, found.diagnosis, account, colours, output)
        (scratch / REPORT).write_text(page, encoding="utf-8")
        write_summary(scratch, summary)
    print_summary(summary, bad_rows.remarks(summary), bad_rows.FILES, output)


def _with_names(fit: Any) -> Any:
    """A file's column names are text, so a fit's years or dates are matched as names."""
    import numpy as np

    if hasattr(fit, "column_labels_"):
        fit.feature_names_in_ = np.array(vars(fit).pop("column_labels_"), object)
    return fit


def _refuse_settings() -> None:
    for name in _OF_THE_FIT:
        if click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT:
            raise InputError(
                f"--{name.replace('_', '-')} belongs to a new fit, but --model uses a saved one; "
                "leave out either"
            )
