"""The result of splitting a matrix: its parts, its bad cells and its episodes."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from robustpca.api.sources import as_columns, is_dask, labelled_like, labels_of, open_blocks
from robustpca.api.times import Times
from robustpca.api.worst_cells import WorstCells, score_weights, with_input_values, worst_cells
from robustpca.base.errors import InputError
from robustpca.base.threads import limit_threads
from robustpca.base.types import Array, Floats
from robustpca.cells.episodes import episodes_of, outages
from robustpca.cells.models import Model, repaired_of
from robustpca.cells.verdict import Verdict

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition:
    """X = low_rank + sparse + small noise: what `decompose` returns.

    The matrices have X's shape and kind: arrays, pandas objects with its labels, or lazy Dask
    arrays.

    Attributes
    ----------
    low_rank
        The fit, with missing cells filled in. Of a single series, its trend and seasonal pattern.
    sparse
        X − low_rank at the outliers, and 0 elsewhere.
    outliers
        True at the bad cells. A missing cell is never one.
    outlying_rows
        True for the rows that are wrong as a whole. They don't shape the fit.
    repaired
        X, with the outliers and the missing cells replaced by their best estimates.
    rank : int
        A mean counts as a component.
    noise, column_noise
        The noise's standard deviation in the median column, and in each. 0 for an exact fit.
    verdict, cause
        "exact", "noisy" or "unreliable", and the reason for the last.
    n_outliers, n_missing : int
        The numbers of bad and of missing cells.
    period : int or None
        The period that was found or given, in rows.
    data
        X itself, not a copy.
    draws : int or None
        The random draws that the methods "exact" and "blocks" made.

    Examples
    --------
    >>> import numpy as np, robustpca as rp
    >>> X = np.outer(np.arange(11.0, 31), np.arange(11, 26))
    >>> X[2, 3], X[5, 5] = 999, np.nan
    >>> rp.decompose(X).repaired[[2, 5], [3, 5]].round(6)
    array([182., 256.])
    """

    low_rank: Any
    sparse: Any
    outliers: Any
    outlying_rows: Any
    rank: int
    noise: float
    column_noise: Floats
    verdict: Verdict
    cause: str | None
    n_outliers: int
    n_missing: int
    data: Any
    period: int | None = None
    draws: int | None = None
    _model: Model | None = None
    _times: Times | None = None
    _repaired: Any = None  # where it is not made on first use
    _units: Floats | None = None  # of scores, where neighbours in time predict better than the fit
    _worst: WorstCells | None = None  # kept as stored parts were written

    @property
    def in_time(self) -> bool:
        """Whether the rows are in time, and so have `episodes`."""
        return self._times is not None

    @cached_property
    def repaired(self) -> Any:
        """X, with the outliers and the missing cells replaced by their best estimates."""
        if self._repaired is not None or self._model is None:
            return self._repaired
        blocks, model = open_blocks(self.data), self._model
        if is_dask(self.data):
            kinds = [(blocks.shape[1], blocks.dtype)]
            return blocks.lazy_rows(lambda strip: (repaired_of(model, strip),), kinds)[0]  # type: ignore[attr-defined]
        repaired = np.empty(blocks.shape, blocks.dtype)
        low_rank, sparse = map(as_columns, (self.low_rank, self.sparse))

        def work(strip: Floats, rows: slice) -> None:
            repaired[rows] = model.repair(strip, low_rank[rows, :], sparse[rows, :] != 0)

        with limit_threads():
            blocks.map_rows(work)
        return labelled_like(self.data, repaired)

    def anomalies(self, top: int | None = 20) -> "pd.DataFrame":
        """List the bad cells, worst first.

        Parameters
        ----------
        top : int or None
            How many; None lists all.

        Returns
        -------
        DataFrame
            `row`, `column`, `value`, `expected` and `score`: the error's size in deviations of its
            column's noise or, for an exact fit, in the data's units.

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> X = np.outer(np.arange(11, 31), np.arange(11, 26))
        >>> X[2, 3] += 500
        >>> rp.decompose(X).anomalies().round()
           row  column  value  expected  score
        0    2       3  682.0     182.0  500.0
        """
        import pandas as pd

        if top is not None and (not isinstance(top, Integral) or top < 0):
            raise InputError(f"top must be a whole number from 0, or None for all, not {top!r}")
        found = self.worst_cells(top)
        names = ("row", "column", "value", "expected", "score")
        table = pd.DataFrame(dict(zip(names, found, strict=True)), copy=False)
        if labels := labels_of(self.data):
            table["row"] = labels.rows.to_flat_index()[found.rows]
            table["column"] = labels.columns.to_flat_index()[found.columns]
        return table

    def episodes(self) -> "pd.DataFrame":
        """List what went wrong in a log as stretches of time, worst first.

        Returns
        -------
        DataFrame
            `column`; `start` and `end`, inclusive labels of the index; `kind`, which is "spike",
            "shift", "stuck" or "gap"; and `score`, the root of the sum of its cells' squared
            scores, with 1 for a missing cell. Where whole rows are absent, the gap's `column` is
            None, and it runs from the row before them to the row after.

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> series = np.random.default_rng(0).normal(np.sin(np.arange(240) * np.pi / 12), 0.05)
        >>> series[100:110] += 1
        >>> rp.decompose(series).episodes().iloc[:1, :4]
          column  start  end   kind
        0      0    100  109  shift
        """
        import pandas as pd

        if self._times is None:
            raise InputError(
                "episodes need rows in time: give X an index of distinct dates, or pass `times`"
            )
        order, labels = self._times.order, labels_of(self.data)
        blocks = open_blocks(as_columns(self.data))
        X, flagged = blocks.take(np.arange(len(order)))[order], as_columns(self.outliers)[order] > 0
        errors = self._errors()[1][order] * score_weights(self._score_units())
        rows = labels.rows[order] if labels else pd.Index(order)
        names = list(labels.columns) if labels else range(X.shape[1])
        found = [(names[0] if len(names) == 1 else None, outages(self._times.steps))]
        for name, *column in zip(names, X.T, errors.T, flagged.T, strict=True):
            found += [(name, episodes) for episodes in episodes_of(*column)]
        columns, kinds, first, last, scores = zip(
            *((name, *rest) for name, rest in found), strict=True
        )
        which = np.repeat(np.arange(len(found)), list(map(len, first)))
        table = pd.DataFrame(
            {
                "column": pd.Series(columns, dtype=object).to_numpy()[which],
                "start": rows[np.concatenate(first)],
                "end": rows[np.concatenate(last)],
                "kind": np.array(kinds)[which],
                "score": np.concatenate(scores),
            }
        )
        return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)

    def worst_cells(self, top: int | None) -> WorstCells:
        """Give what `anomalies` lists as arrays, with positions in place of labels.

        Parameters
        ----------
        top : int or None
            How many; None gives all.

        Returns
        -------
        named tuple of arrays
            `rows`, `columns`, `values`, `expected` and `scores`.

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> X = np.outer(np.arange(11, 31), np.arange(11, 26))
        >>> X[2, 3] += 500
        >>> rp.decompose(X).worst_cells(5).columns
        array([3])
        """
        units = self._score_units()
        wanted = self.n_outliers if top is None else min(int(top), self.n_outliers)
        if self._worst is not None and wanted <= len(self._worst.rows):
            return self._worst.worst(wanted)
        if is_dask(self.sparse):
            found = _worst_on_workers(self.low_rank, self.sparse, units, top)
        else:
            found = worst_cells(*self._errors(), units, top)
        with suppress(OSError, RuntimeError, ValueError):  # X's file may be closed by now.
            found = with_input_values(found, open_blocks(as_columns(self.data)))
        return found

    def _errors(self) -> tuple[Array, Array]:
        """The outliers' expected values, and their errors. In time, the neighbours count too."""
        low_rank, sparse = as_columns(self.low_rank), as_columns(self.sparse)
        if self._times is None or self._repaired is None:
            return low_rank, sparse
        repaired = as_columns(self._repaired)[:, :]
        flagged = as_columns(self.outliers) > 0
        return repaired, np.where(flagged, sparse[:, :] + (low_rank[:, :] - repaired), 0)

    def _score_units(self) -> Floats | None:
        return None if not self.noise else self.column_noise if self._units is None else self._units

    def __repr__(self) -> str:
        shape, count = self.sparse.shape, self.n_outliers
        facts = [" × ".join(map(str, shape)), f"rank {self.rank}", self.verdict]
        facts += [f"period {self.period}"] if self.period else []
        facts += [f"noise {self.noise:.3g}"] if self.noise else []
        facts.append(f"{count:,} outlier{'s' * (count != 1)} ({count / np.prod(shape):.2%})")
        return f"<Decomposition: {', '.join(facts)}{f'; {self.cause}' if self.cause else ''}>"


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
