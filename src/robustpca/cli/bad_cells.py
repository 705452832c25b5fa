"""The steps of `robustpca matrix`: solve, write, describe."""

from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

import robustpca as rp
from robustpca.api.decomposition import Decomposition
from robustpca.api.destinations import MOST_LISTED
from robustpca.base.blocks import working_dtype
from robustpca.base.types import Array, Progress
from robustpca.cli.tabular import counted, input_lines, numbered_frame, with_labels
from robustpca.io.tables import Table, output_suffix, write_csv, write_like
from robustpca.io.tables.on_disk import NpyRows

PARTS = ("low_rank", "sparse", "repaired")


class _StoredRows(NpyRows):
    chunks = None  # With this, `decompose` takes it for a store and never reads it whole.


class _NumberedRows(_StoredRows):
    """The input, labelled so that the library's messages count rows as the results do."""

    def __init__(self, mapped: np.memmap, progress: Progress, variables: list[str]) -> None:
        super().__init__(mapped, progress)
        self.mapped = mapped
        self.index, self.columns = pd.RangeIndex(1, len(mapped) + 1), pd.Index(variables)

    def __getitem__(self, key: tuple[Any, slice]) -> Array:
        return super().__getitem__(key) if self.mapped.flags.c_contiguous else self.mapped[key]


def file_names(source: Path) -> list[str]:
    return [*(part + output_suffix(source) for part in PARTS), "anomalies.csv", "episodes.csv"]


def split_into(
    data: Table,
    settings: dict[str, Any],
    n_jobs: int | None,
    folder: Path,
    files: list[str],
    progress: Progress,
) -> Decomposition:
    """Write the parts. Those of a plain .npy file go to disk strip by strip, as they are made."""
    paths, mapped = dict(zip(PARTS, (folder / name for name in files), strict=False)), data.values
    if isinstance(mapped, np.memmap) and mapped.filename and mapped.shape[1] > 1:
        source = _NumberedRows(mapped, progress, data.variables)
        shape, dtype = mapped.shape, working_dtype(mapped.dtype)
        out = {
            part: _StoredRows.create(path, shape, dtype, data.transposed)
            for part, path in paths.items()
        }
        return rp.decompose(source, **settings, out=out, n_jobs=n_jobs)
    parts = rp.decompose(numbered_frame(data), **settings, times=data.time_index(), n_jobs=n_jobs)
    for part, path in paths.items():
        write_like(data, getattr(parts, part).to_numpy(), path)
    return parts


def write_lists(data: Table, parts: Decomposition, folder: Path) -> pd.DataFrame:
    """Write the anomalies and the episodes. Return the first, with positions from 0."""
    found = pd.DataFrame(parts.worst_cells(MOST_LISTED)._asdict(), copy=False)
    found.columns = ["row", "column", "value", "expected", "score"]
    names = pd.Categorical.from_codes(found["column"], data.variables)
    findings = found.drop(columns="row").assign(column=names)
    write_csv(with_labels(data, found["row"].to_numpy(np.intp), findings), folder / "anomalies.csv")
    if parts.in_time:
        write_csv(episodes_of(data, parts), folder / "episodes.csv")
    return found


def episodes_of(data: Table, parts: Decomposition) -> pd.DataFrame:
    """The episodes, from time to time if the file has a time axis, and from row to row."""
    episodes, times = parts.episodes(), data.time_index()
    rows = {"first_row": episodes["start"], "last_row": episodes["end"]}
    if times is not None:
        episodes = episodes.assign(
            start=times[rows["first_row"] - 1], end=times[rows["last_row"] - 1]
        )
    return episodes.assign(**rows)


def describe(data: Table, parts: Decomposition, found: pd.DataFrame) -> dict[str, Any]:
    """The findings, for summary.json."""
    worst = None
    for row, column, value, expected, _ in found.head(1).itertuples(index=False):
        name = data.variables[column]
        worst = {"row": row + 1, "column": name, "value": value, "expected": expected}
    return {
        "finding": _finding(parts, data.values.size),
        "verdict": parts.verdict,
        "cause": parts.cause,
        "rank": parts.rank,
        "noise": parts.noise,
        "period": parts.period,
        "outliers": parts.n_outliers,
        "listed_outliers": len(found),
        "outlying_rows": (np.flatnonzero(parts.outlying_rows)[:MOST_LISTED] + 1).tolist(),
        "worst": worst,
    }


def report_page(
    data: Table, parts: Decomposition, found: pd.DataFrame, summary: dict[str, Any]
) -> str:
    # Imported late: a refusal need not wait for matplotlib.
    from robustpca.report.matrix import matrix_page

    return matrix_page(summary, parts, found, data.labels)


def _finding(found: Decomposition, size: int) -> str:
    count, cells = found.n_outliers, counted(size, "cell")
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
