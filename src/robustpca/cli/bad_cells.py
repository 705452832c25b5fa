"""The steps of `robustpca matrix`: solve, write, describe."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

import robustpca as rp
from robustpca.cli.tabular import counted, input_lines, numbered_frame, with_labels
from robustpca.io.tables import Table, output_suffix, write_csv, write_like


@dataclass(frozen=True)
class Findings:
    parts: Any  # what `decompose` returns
    anomalies: pd.DataFrame  # all of them, worst first, with rows counted from 1


def file_names(source: Path) -> list[str]:
    suffix = output_suffix(source)
    return [f"low_rank{suffix}", f"sparse{suffix}", "anomalies.csv"]


def solve(data: Table, settings: dict[str, Any], n_jobs: int | None) -> Findings:
    parts = rp.decompose(numbered_frame(data), **settings, n_jobs=n_jobs)
    return Findings(parts, parts.anomalies(top=None))


def write(data: Table, found: Findings, paths: list[Path]) -> None:
    low_rank, sparse, anomalies = paths
    write_like(data, np.asarray(found.parts.low_rank), low_rank)
    write_like(data, np.asarray(found.parts.sparse), sparse)
    rows = found.anomalies["row"].to_numpy(np.intp) - 1
    write_csv(with_labels(data, rows, found.anomalies.drop(columns="row")), anomalies)


def describe(data: Table, found: Findings) -> dict[str, Any]:
    """The findings, for summary.json."""
    parts, count = found.parts, len(found.anomalies)
    worst = found.anomalies.head(1)[["row", "column", "value", "expected"]].to_dict("records")
    return {
        "finding": _finding(parts, count, data.values.size),
        "verdict": parts.verdict,
        "cause": parts.cause,
        "rank": int(parts.rank),
        "noise": float(parts.noise),
        "outliers": count,
        "worst": worst[0] if worst else None,
    }


def report_page(data: Table, found: Findings, summary: dict[str, Any]) -> str:
    # Imported late: a refusal need not wait for matplotlib.
    from robustpca.plots.cells import WORST_CELLS
    from robustpca.report.matrix import Split, matrix_page

    parts, worst = found.parts, found.anomalies.head(WORST_CELLS)
    columns = pd.Index(data.variables).get_indexer(worst["column"])
    worst = worst.assign(row=worst["row"] - 1, column=columns)
    noise = parts.column_noise if parts.noise else None
    split = Split(data.values, parts.low_rank, parts.sparse, worst, noise, data.labels)
    return matrix_page(summary, split)


def _finding(parts: Any, count: int, size: int) -> str:
    cells = counted(size, "cell")
    found = f"{count:,} of {cells} {'is an outlier' if count == 1 else 'are outliers'}"
    found = found if count else f"No outliers among {cells}"
    if parts.verdict == "unreliable":
        return f"The split is unreliable: {parts.cause.rstrip('.')}. {found} at rank {parts.rank}."
    fit = "exactly" if parts.verdict == "exact" else f"with noise of {parts.noise:.3g}"
    return f"{found}; {'the rest' if count else 'the matrix'} has rank {parts.rank}, {fit}."


def summary_lines(summary: dict[str, Any], files: list[str], folder: Path) -> list[str]:
    lines = [summary["finding"]]
    if worst := summary["worst"]:
        lines.append(
            f"The worst is row {worst['row']}, column {worst['column']}: "
            f"{worst['value']:.7g}, where {worst['expected']:.7g} was expected."
        )
    return [
        *lines,
        *input_lines(summary),
        f"Wrote {', '.join(files)} and report.html to {click.format_filename(folder)}.",
    ]
