"""The steps of `robustpca matrix`: solve, write, describe."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import robustpca as rp
from robustpca.api.decomposition import Decomposition
from robustpca.api.worst_cells import MOST_LISTED
from robustpca.base.blocks import working_dtype
from robustpca.base.types import Array, Flags, Indices, Progress
from robustpca.cli.console import told
from robustpca.cli.tabular import numbered_frame, with_labels
from robustpca.findings import cells, logs
from robustpca.io.tables import Table, output_suffix, write_csv, write_like
from robustpca.io.tables.on_disk import NpyRows
from robustpca.report.labels import row_names
from robustpca.report.zones import in_own_zone
from robustpca.series.episodes import outages

if TYPE_CHECKING:
    from robustpca.findings.cells import CellAccount

_WORDING = logs.Wording("episodes.csv", "--repair {kinds}", "--longest-gap")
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
    times: Any,
    settings: dict[str, Any],
    kinds: list[str],
    n_jobs: int | None,
    folder: Path,
    files: list[str],
    progress: Progress,
) -> Decomposition:
    """Write the parts. Those of a plain .npy file go to disk strip by strip, as they are made."""
    paths, mapped = dict(zip(PARTS, (folder / name for name in files), strict=False)), data.values
    if isinstance(mapped, np.memmap) and mapped.filename and mapped.shape[1] > 1 and not kinds:
        source = _NumberedRows(mapped, progress, data.variables)
        shape, dtype = mapped.shape, working_dtype(mapped.dtype)
        out = {
            part: _StoredRows.create(path, shape, dtype, data.transposed)
            for part, path in paths.items()
        }
        return rp.decompose(source, **settings, out=out, n_jobs=n_jobs)
    parts = rp.decompose(numbered_frame(data), **settings, times=times, n_jobs=n_jobs)
    if kinds and not parts.in_time:
        raise rp.InputError("--repair needs a log, but these rows are not in time")
    for part, path in paths.items():
        asked = part == "repaired" and kinds
        values = (
            parts.repair(_episodes(parts, kinds).query("replaced"))
            if asked
            else getattr(parts, part)
        )
        write_like(data, values.to_numpy(), path, verbatim=part == "repaired")
    return parts


def write_lists(
    data: Table, times: pd.Index | None, parts: Decomposition, kinds: list[str], folder: Path
) -> tuple[pd.DataFrame, "CellAccount"]:
    """Write the anomalies and the episodes. Return the first, by position from 0, and the words."""

    found = parts.worst_cells(MOST_LISTED).as_table()
    names = pd.Categorical.from_codes(found["column"], data.variables)
    findings = found.drop(columns="row").assign(column=names)
    rows = _rows_in_file(data, found["row"], found["column"])
    write_csv(with_labels(data.long or data, rows, findings), folder / "anomalies.csv")
    columns = pd.Index(data.variables)
    if not parts.in_time:
        return found, cells.account_of(parts, row_names(data), columns, found)
    times = in_own_zone(times, data.labels)
    episodes = listed_episodes(data, parts, times, kinds)
    lines = pd.Index(data.variables).get_indexer(episodes["column"])
    ends = {
        end: _rows_in_file(data, episodes[end] - 1, lines) + 1 for end in ("first_row", "last_row")
    }
    write_csv(episodes.assign(**ends), folder / "episodes.csv")
    clock = pd.RangeIndex(1, len(data.values) + 1) if times is None else times
    return found, logs.account_of(parts, clock, columns, found, episodes, _WORDING)


def listed_episodes(
    data: Table, parts: Decomposition, times: pd.Index | None, kinds: list[str]
) -> pd.DataFrame:
    """The episodes, from time to time if the file has a time axis, and from row to row."""
    episodes = _episodes(parts, kinds)
    episodes.insert(5, "first_row", episodes["start"])
    episodes.insert(6, "last_row", episodes["end"])
    if data.source_rows is not None:
        episodes = _without_waits(episodes, data.source_rows >= 0, data.variables)
    if times is None:
        return episodes
    return episodes.assign(start=times[episodes["start"] - 1], end=times[episodes["end"] - 1])


def _episodes(parts: Decomposition, kinds: list[str]) -> pd.DataFrame:
    """Those of the `kinds` that the user named are replaced too, unless their rows are absent."""
    episodes = parts.episodes()
    asked = episodes["kind"].isin(kinds) & episodes["column"].notna()
    return episodes.assign(replaced=episodes["replaced"] | asked)


def _without_waits(episodes: pd.DataFrame, read: Flags, variables: list[str]) -> pd.DataFrame:
    """A sensor that has no row at another's time has no gap, unless it is silent for long."""
    kept, replaced = episodes["kind"] != "gap", episodes["replaced"].copy()
    for name, gaps in episodes[~kept].groupby("column"):
        rows = np.flatnonzero(read[:, variables.index(name)]) + 1
        inside = rows.searchsorted(gaps["end"], "right") > rows.searchsorted(gaps["start"])
        silent = gaps["start"].isin(rows[outages(rows.astype(float)).first] + 1)
        kept[gaps.index], replaced[gaps.index] = inside | silent, gaps["replaced"] & inside
    return episodes.assign(replaced=replaced)[kept | episodes["column"].isna()].reset_index(
        drop=True
    )


def _rows_in_file(data: Table, rows: Any, columns: Any) -> Indices:
    """Of these cells, from 0. One that the file has no row for gets a row of the same time."""
    rows = np.asarray(rows, np.intp)
    if data.source_rows is None:
        return rows
    own = data.source_rows[rows, np.asarray(columns, np.intp)]
    return np.where(own < 0, data.source_rows.max(axis=1)[rows], own)


def describe(
    data: Table, parts: Decomposition, found: pd.DataFrame, account: "CellAccount"
) -> dict[str, Any]:
    """The findings, for summary.json."""
    worst = None
    for row, column, value, expected, _ in found.head(1).itertuples(index=False):
        name = data.variables[column]
        worst = {
            "row": int(_rows_in_file(data, row, column)) + 1,
            "column": name,
            "value": value,
            "expected": expected,
        }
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
