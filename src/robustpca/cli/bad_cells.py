"""The steps of `robustpca matrix`: solve, write, describe."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

import robustpca as rp
from robustpca.base.types import Floats
from robustpca.cli.tabular import counted, input_lines, missing_cells, numbered_frame, with_labels
from robustpca.io.tables import Table, output_suffix, write_csv, write_like

# As many lines as a spreadsheet opens. The sparse part holds every outlier.
MOST_LISTED = 1_000_000


@dataclass(frozen=True)
class Findings:
    """A split. The three matrices may be on disk."""

    data: Any
    low_rank: Any
    sparse: Any
    rank: int
    noise: float
    column_noise: Floats
    verdict: str
    cause: str | None
    outliers: int
    missing: int
    anomalies: pd.DataFrame  # the worst first; `row` and `column` are positions from 0


def file_names(source: Path) -> list[str]:
    suffix = output_suffix(source)
    return [f"low_rank{suffix}", f"sparse{suffix}", "anomalies.csv"]


def solve_into(
    data: Table, settings: dict[str, Any], n_jobs: int | None, paths: list[Path]
) -> Findings:
    """Split in memory, and write the low-rank and the sparse part to the two `paths`."""
    parts = rp.decompose(numbered_frame(data), **settings, n_jobs=n_jobs)
    low_rank, sparse = parts.low_rank.to_numpy(), parts.sparse.to_numpy()
    write_like(data, low_rank, paths[0])
    write_like(data, sparse, paths[1])
    return Findings(
        data.values,
        low_rank,
        sparse,
        rank=parts.rank,
        noise=parts.noise,
        column_noise=parts.column_noise,
        verdict=parts.verdict,
        cause=parts.cause,
        outliers=int(np.count_nonzero(parts.outliers)),
        missing=missing_cells(data),
        anomalies=replace(parts, sparse=sparse).anomalies(MOST_LISTED),
    )


def write_anomalies(data: Table, found: Findings, path: Path) -> None:
    cells = found.anomalies
    names = pd.Categorical.from_codes(cells["column"], data.variables)
    findings = cells.drop(columns="row").assign(column=names)
    write_csv(with_labels(data, cells["row"].to_numpy(np.intp), findings), path)


def describe(data: Table, found: Findings) -> dict[str, Any]:
    """The findings, for summary.json."""
    worst = None
    for row, column, value, expected, _ in found.anomalies.head(1).itertuples(index=False):
        name = data.variables[column]
        worst = {"row": row + 1, "column": name, "value": value, "expected": expected}
    return {
        "finding": _finding(found, data.values.size),
        "verdict": found.verdict,
        "cause": found.cause,
        "rank": found.rank,
        "noise": found.noise,
        "outliers": found.outliers,
        "listed_outliers": len(found.anomalies),
        "worst": worst,
    }


def report_page(data: Table, found: Findings, summary: dict[str, Any]) -> str:
    # Imported late: a refusal need not wait for matplotlib.
    from robustpca.report.matrix import Split, matrix_page

    noise = found.column_noise if found.noise else None
    split = Split(found.data, found.low_rank, found.sparse, found.anomalies, noise, data.labels)
    return matrix_page(summary, split)


def _finding(found: Findings, size: int) -> str:
    count, cells = found.outliers, counted(size, "cell")
    bad = f"{count:,} of {cells} {'is an outlier' if count == 1 else 'are outliers'}"
    bad = bad if count else f"No outliers among {cells}"
    if found.cause:
        return f"The split is unreliable: {found.cause.rstrip('.')}. {bad} at rank {found.rank}."
    fit = "exactly" if found.verdict == "exact" else f"with noise of {found.noise:.3g}"
    return f"{bad}; {'the rest' if count else 'the matrix'} has rank {found.rank}, {fit}."


def summary_lines(summary: dict[str, Any], files: list[str], folder: Path) -> list[str]:
    lines = [summary["finding"]]
    if worst := summary["worst"]:
        lines.append(
            f"The worst is row {worst['row']}, column {worst['column']}: "
            f"{worst['value']:.7g}, where {worst['expected']:.7g} was expected."
        )
    if (listed := summary["listed_outliers"]) < summary["outliers"]:
        lines.append(f"anomalies.csv lists the worst {listed:,}; the sparse part holds all.")
    return [
        *lines,
        *input_lines(summary),
        f"Wrote {', '.join(files)} and report.html to {click.format_filename(folder)}.",
    ]
