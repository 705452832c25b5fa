"""The steps of `robustpca matrix`: solve, write, describe."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import robustpca as rp
from robustpca.api.decomposition import Decomposition
from robustpca.api.destinations import MOST_LISTED
from robustpca.base.blocks import working_dtype
from robustpca.base.types import Array, Progress
from robustpca.cli.phrases import told
from robustpca.cli.tabular import numbered_frame, with_labels
from robustpca.io.tables import Table, output_suffix, write_csv, write_like
from robustpca.io.tables.on_disk import NpyRows

if TYPE_CHECKING:
    from robustpca.report.matrix import CellAccount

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


def times_of(data: Table) -> pd.Index | None:
    """When each row was taken. One whose time is blank lies between its neighbours."""
    times = data.time_index()
    if times is None:
        return None
    filled = pd.Index(pd.Series(times).interpolate(limit_direction="both"))
    if isinstance(times, pd.DatetimeIndex):
        return filled.rename(None)
    numbers = data.labels.apply(pd.to_numeric, errors="coerce").astype(float)
    return filled.rename(numbers.eq(times.to_numpy(), axis=0).sum().idxmax())


def split_into(
    data: Table,
    times: pd.Index | None,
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
    parts = rp.decompose(numbered_frame(data), **settings, times=times, n_jobs=n_jobs)
    for part, path in paths.items():
        write_like(data, getattr(parts, part).to_numpy(), path)
    return parts


def write_lists(
    data: Table, times: pd.Index | None, parts: Decomposition, folder: Path
) -> tuple[pd.DataFrame, "CellAccount"]:
    """Write the anomalies and the episodes. Return the first, by position from 0, and the words."""
    # Imported late: a refusal need not wait for matplotlib.
    from robustpca.cli import cell_findings, log_findings

    found = pd.DataFrame(parts.worst_cells(MOST_LISTED)._asdict(), copy=False)
    found.columns = ["row", "column", "value", "expected", "score"]
    names = pd.Categorical.from_codes(found["column"], data.variables)
    findings = found.drop(columns="row").assign(column=names)
    write_csv(with_labels(data, found["row"].to_numpy(np.intp), findings), folder / "anomalies.csv")
    if not parts.in_time:
        return found, cell_findings.account_of(data, parts, found)
    write_csv(episodes := episodes_of(parts, times), folder / "episodes.csv")
    return found, log_findings.account_of(data, parts, found, episodes, times)


def episodes_of(parts: Decomposition, times: pd.Index | None) -> pd.DataFrame:
    """The episodes, from time to time if the file has a time axis, and from row to row."""
    episodes = parts.episodes()
    rows = {"first_row": episodes["start"], "last_row": episodes["end"]}
    if times is not None:
        episodes = episodes.assign(
            start=times[rows["first_row"] - 1], end=times[rows["last_row"] - 1]
        )
    return episodes.assign(**rows)


def describe(
    data: Table, parts: Decomposition, found: pd.DataFrame, account: "CellAccount"
) -> dict[str, Any]:
    """The findings, for summary.json."""
    worst = None
    for row, column, value, expected, _ in found.head(1).itertuples(index=False):
        name = data.variables[column]
        worst = {"row": row + 1, "column": name, "value": value, "expected": expected}
    return {
        **told(account.sentences),
        "verdict": parts.verdict,
        "cause": parts.cause,
        "rank": parts.rank,
        "noise": parts.noise,
        "period": parts.period,
        "outliers": parts.n_outliers,
        "listed_outliers": len(found),
        "outlying_rows": (np.flatnonzero(parts.outlying_rows)[:MOST_LISTED] + 1).tolist(),
        "episodes": account.episode_count,
        "worst": worst,
    }


def remarks(summary: dict[str, Any]) -> list[str]:
    listed = summary["listed_outliers"]
    cropped = f"anomalies.csv lists the worst {listed:,}; the sparse part holds all."
    return [cropped] if listed < summary["outliers"] else []
