"""The result of splitting a matrix, and the list of its bad cells."""

from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from robustpca.api.sources import is_dask, labels_of, open_blocks
from robustpca.base.blocks import STRIP_CELLS, Blocks
from robustpca.base.errors import InputError
from robustpca.base.threads import spans
from robustpca.base.types import Array, Floats
from robustpca.cells.fit import Verdict
from robustpca.cells.worst import WorstCells, worst_cells

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition:
    """X = low_rank + sparse + small noise.

    The three matrices have X's shape and kind: arrays, DataFrames with its labels, or lazy Dask
    arrays.
    """

    low_rank: Any
    sparse: Any  # X − low_rank at the outliers, 0 elsewhere
    outliers: Any  # bool; a missing cell is filled in, never flagged
    rank: int
    noise: float  # the typical column's standard deviation; 0 for an exact fit
    column_noise: Floats
    verdict: Verdict
    cause: str | None  # why the verdict is "unreliable"
    data: Any  # X itself, not a copy
    draws: int | None = None  # random draws made by the methods "exact" and "blocks"

    def anomalies(self, top: int | None = 20) -> "pd.DataFrame":
        """The `top` worst cells, or all for None: row, column, value, expected, score.

        The score is the error's size in deviations of its column's noise or, for an exact fit, in
        the data's units.
        """
        if top is not None and (not isinstance(top, Integral) or top < 0):
            raise InputError(f"top must be a whole number from 0, or None for all, not {top!r}")
        units = self.column_noise if self.noise else None
        if is_dask(self.sparse):
            found = _worst_on_workers(self.low_rank, self.sparse, units, top)
        else:
            found = worst_cells(np.asarray(self.low_rank), np.asarray(self.sparse), units, top)
        with suppress(OSError, RuntimeError, ValueError):  # X's file may be closed by now.
            found = with_input_values(found, open_blocks(self.data))
        table = anomaly_table(found)
        if labels := labels_of(self.sparse):
            table["row"] = labels.rows.to_flat_index()[found.rows]
            table["column"] = labels.columns.to_flat_index()[found.columns]
        return table

    def __repr__(self) -> str:
        height, width = self.sparse.shape
        facts = [f"{height} × {width}", f"rank {self.rank}", self.verdict]
        if self.noise:
            facts.append(f"noise {self.noise:.3g}")
        if not is_dask(self.outliers):
            count = int(np.count_nonzero(self.outliers))
            facts.append(f"{count:,} outlier{'s' * (count != 1)} ({count / height / width:.2%})")
        return f"<Decomposition: {', '.join(facts)}{f'; {self.cause}' if self.cause else ''}>"


def with_input_values(found: WorstCells, blocks: Blocks) -> WorstCells:
    """Put X's own numbers in place of low rank + sparse, whose last digits are rounded."""
    order = np.argsort(found.rows)
    rows, starts = np.unique(found.rows[order], return_index=True)
    starts, values = np.append(starts, len(order)), found.values.copy()
    for span in spans(len(rows), 4 * STRIP_CELLS // blocks.shape[1]):
        cells = order[starts[span.start] : starts[span.stop]]
        inside = np.searchsorted(rows[span], found.rows[cells])
        values[cells] = blocks.take(rows[span])[inside, found.columns[cells]]
    # X is not a copy, and its owner may have mended it since.
    rounding = 4 * np.spacing(np.maximum(abs(found.values), abs(found.expected)))
    unchanged = abs(values - found.values) <= rounding
    return found._replace(values=np.where(unchanged, values, found.values))


def anomaly_table(found: WorstCells) -> "pd.DataFrame":
    import pandas as pd

    names = ("row", "column", "value", "expected", "score")
    return pd.DataFrame(dict(zip(names, found, strict=True)), copy=False)


def _worst_on_workers(
    low_rank: Any, sparse: Any, units: Array | None, top: int | None
) -> WorstCells:
    import dask

    starts = np.cumsum([0, *sparse.chunks[0]])[:-1]
    strips = zip(low_rank.to_delayed().ravel(), sparse.to_delayed().ravel(), starts, strict=True)
    tasks = (
        dask.delayed(worst_cells)(low, errors, units, top, start) for low, errors, start in strips
    )
    return WorstCells.join(dask.compute(*tasks)).worst(top)
