"""Split a .npy file of any size: the parts go to disk strip by strip, as they are made."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robustpca.api.decomposition import anomaly_table, with_input_values
from robustpca.api.sources import Labels
from robustpca.api.splitting import check_request, solve_and_judge, warn_of
from robustpca.base.blocks import ArrayBlocks, Blocks
from robustpca.base.threads import limit_threads
from robustpca.base.types import Floats, Progress
from robustpca.cells.model import Model, Parts
from robustpca.cells.worst import WorstSoFar
from robustpca.cli.bad_cells import MOST_LISTED, Findings
from robustpca.io.tables import Table
from robustpca.io.tables.on_disk import NpyRows


def can_stream(data: Table, settings: dict[str, Any]) -> bool:
    """Only the consensus solver reads in blocks, and only a plain .npy is still on disk."""
    on_disk = isinstance(data.values, np.memmap) and data.values.filename is not None
    return on_disk and settings["method"] == "consensus" and settings["block_size"] is None


def solve_into(
    data: Table, settings: dict[str, Any], n_jobs: int | None, paths: list[Path], progress: Progress
) -> Findings:
    """Write the low-rank and the sparse part to the two `paths`."""
    mapped: Any = data.values
    source = NpyRows(mapped, progress) if mapped.flags.c_contiguous else mapped
    blocks = ArrayBlocks(source)
    rank, noise = settings["rank"], settings["noise"]
    check_request(blocks.shape, rank, noise)
    labels = Labels(pd.RangeIndex(1, len(mapped) + 1), pd.Index(data.variables))
    writer, seed = _Writer(blocks, paths, data.transposed), settings["random_state"]
    with limit_threads(n_jobs):
        solved = solve_and_judge(blocks, labels, rank, noise, seed, writer.output)
    warn_of(solved, labels)
    model, tally, judgement = solved
    return Findings(
        source,
        writer.low_rank,
        writer.sparse,
        rank=model.rank if rank is None else rank,
        noise=model.noise,
        column_noise=model.column_noise,
        verdict=judgement.verdict,
        cause=judgement.cause,
        outliers=tally.outliers,
        missing=mapped.size - tally.agreeing - tally.outliers,
        anomalies=anomaly_table(with_input_values(writer.worst.cells(), blocks)),
    )


class _Writer:
    def __init__(self, blocks: Blocks, paths: list[Path], transposed: bool) -> None:
        self.low_rank, self.sparse = (
            NpyRows.create(path, blocks.shape, blocks.dtype, transposed) for path in paths
        )
        self.model: Model | None = None
        self.lock = threading.Lock()

    @contextmanager
    def output(self, model: Model, rows: slice, scores: Floats) -> Iterator[Parts]:
        parts = Parts.empty((len(scores), self.sparse.shape[1]), self.sparse.dtype)
        yield parts
        self.low_rank[rows], self.sparse[rows] = parts.low_rank, parts.sparse
        with self.lock:
            if model is not self.model:  # A new pass replaces all that an earlier one found.
                self.model = model
                self.worst = WorstSoFar(model.column_noise if model.noise else None, MOST_LISTED)
        self.worst.add(parts.low_rank, parts.sparse, rows.start)
