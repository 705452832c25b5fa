"""What `table` and `matrix` both do with a table, and say about it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import pandas as pd

from robustpca.base.compiled import sparing_the_compiler
from robustpca.base.types import Indices
from robustpca.cli.console import echo
from robustpca.findings.words import counted
from robustpca.io.tables import Table
from robustpca.io.tables.names import distinct
from robustpca.io.tables.table import some


def spare_the_compiler(data: Table) -> None:
    """Until the command ends, if the table is small."""
    spared = sparing_the_compiler(data.values.shape, data.values.dtype, once=True)
    click.get_current_context().with_resource(spared)


def numbered_frame(data: Table) -> pd.DataFrame:
    """The numbers, labelled so that the library's messages count rows as the results do."""
    rows = pd.RangeIndex(1, len(data.values) + 1)
    return pd.DataFrame(data.values, rows, data.variables, copy=False)


def with_labels(data: Table, rows: Indices, findings: pd.DataFrame) -> pd.DataFrame:
    """The numbers from 1 and the labels of `rows`, then the findings, whose names never change."""
    names = distinct(data.labels.columns, taken=["row", *findings.columns])
    labels = data.labels.iloc[rows].set_axis(names, axis=1).reset_index(drop=True)
    numbers = pd.DataFrame({"row": rows + 1})
    return pd.concat([numbers, labels, findings.reset_index(drop=True)], axis=1)


def missing_cells(data: Table) -> int:
    return int(pd.isna(data.values).sum())


def describe_input(source: Path, data: Table, missing: int) -> dict[str, Any]:
    """The part of summary.json that tells how the file was read."""
    missing = missing if data.long is None else missing_cells(data.long)
    return {
        "input": click.format_filename(source),
        "sheet": data.sheet,
        "header": data.header is not None,
        "rows": len((data.long or data).values),
        "columns": data.variables,
        "labels": data.why_label,
        "missing_cells": missing,
        "notes": data.notes,
    }


def input_lines(summary: dict[str, Any]) -> list[str]:
    columns, missing = summary["columns"], summary["missing_cells"]
    gaps = f" ({counted(missing, 'cell')} missing)" if missing else ""
    labels = [f"{name} ({reason})" for name, reason in summary["labels"].items()]
    return [
        f"Analysed {counted(len(columns), 'column')}: {some(columns)}{gaps}.",
        f"Labels: {some(labels, length=70) or 'none'}.",
        *summary["notes"],
    ]


def print_summary(
    summary: dict[str, Any], remarks: list[str], files: Sequence[str], folder: Path
) -> None:
    lines = [
        summary["finding"],
        *(f"  {text}" for text in summary["details"]),
        *input_lines(summary),
        *remarks,
        f"Wrote {', '.join(files)} and report.html to {click.format_filename(folder)}.",
    ]
    echo(lines)
