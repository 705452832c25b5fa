"""The result of splitting a matrix: its parts, its bad cells and its episodes."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from robustpca.api.sources import (
    as_columns,
    is_dask,
    labelled_like,
    labels_of,
    labels_or_positions,
    open_blocks,
)
from robustpca.api.times import Times
from robustpca.api.worst_cells import (
    MOST_LISTED,
    WorstCells,
    score_weights,
    with_input_values,
    worst_cells,
)
from robustpca.base.errors import InputError
from robustpca.base.threads import limit_threads
from robustpca.base.types import Array, Floats
from robustpca.cells.models import Model, parts_of, repaired_of
from robustpca.cells.verdict import Verdict

if TYPE_CHECKING:
    import pandas as pd

    from robustpca.series.review import Review


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition:
    """X = low_rank + sparse + small noise: what `decompose` returns.

    The matrices have X's shape and kind: arrays, pandas objects with its labels, or lazy Dask
    arrays. float32 stays float32, and every other type gives float64.

    Attributes
    ----------
    low_rank
        The fit, with missing cells filled in. Of a single series, its trend and seasonal pattern.
        A row or column with no values stays missing.
    sparse
        X − low_rank at the outliers, and 0 elsewhere.
    outliers
        True at the bad cells: those that `repaired` replaces. A missing cell is never one.
    outlying_rows
        True for the rows that are wrong as a whole. They don't shape the fit.
    repaired
        X, with the outliers and the missing cells replaced by their best estimates. In a log, those
        that nothing supports are NaN. It is made on first use, so take it before you change X.
    expected
        Of a log: X, with what was expected in place of every episode.
    row_scores
        One number a row; higher is more unusual.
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
    _review: "Review | None" = None  # of a log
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

    @cached_property
    def expected(self) -> Any:
        """X, with what was expected in place of every episode."""
        times, review = self._log
        return labelled_like(self.data, times.restored(review.expected.T).copy())

    @cached_property
    def row_scores(self) -> Any:
        """One number a row; higher is more unusual."""
        if self._review is not None and self._times is not None:
            return labelled_like(self.data, self._times.restored(self._review.row_scores))
        weights, model = score_weights(self._score_units()), self._model
        blocks = open_blocks(as_columns(self.data))

        def misfit(strip: Floats, low_rank: Floats) -> Floats:
            errors = np.nan_to_num(np.abs(strip - low_rank) * weights)
            return np.hypot.reduce(errors, 1) / np.sqrt((strip == strip).sum(axis=1).clip(1))

        if model is not None and is_dask(self.data):
            return blocks.lazy_rows(  # type: ignore[attr-defined]
                lambda strip: (misfit(strip, parts_of(model, strip).low_rank),), [(None, float)]
            )[0]
        low_rank = as_columns(self.low_rank)
        with limit_threads():
            scores = blocks.map_rows(lambda strip, rows: misfit(strip, low_rank[rows, :]))
        return labelled_like(self.data, np.concatenate(scores))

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
        if top is not None and (not isinstance(top, Integral) or top < 0):
            raise InputError(f"top must be a whole number from 0, or None for all, not {top!r}")
        found = self.worst_cells(top)
        table = found.as_table()
        if labels := labels_of(self.data):
            table["row"] = labels.rows.to_flat_index()[found.rows]
            table["column"] = labels.columns.to_flat_index()[found.columns]
        return table

    def episodes(self) -> "pd.DataFrame":
        """List what is wrong or unusual in a log as stretches of time, worst first.

        Returns
        -------
        DataFrame
            `column`; `start` and `end`, inclusive labels of the index; `kind`, which is "spike",
            "shift", "drift", "stuck" or "gap"; `score`, the root of the sum of its cells' squared
            scores, with 1 for a missing cell; `value` and `expected`, which are those of a spike's
            worst cell, and otherwise means; and `replaced`, whether `repaired` differs from X
            there. Where whole rows are absent, the gap's `column` is None, and it runs from the
            row before them to the row after.

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> series = np.random.default_rng(0).normal(np.sin(np.arange(240) * np.pi / 12), 0.05)
        >>> series[100:110] += 1
        >>> rp.decompose(series).episodes()[["start", "end", "kind", "replaced"]]
           start  end   kind  replaced
        0    100  109  shift     False
        """
        from robustpca.api.episodes import COLUMNS

        return self._episodes[COLUMNS].copy()

    def repair(self, episodes: "pd.DataFrame") -> Any:
        """Replace just these episodes, whether or not `repaired` does.

        Parameters
        ----------
        episodes : DataFrame
            Some rows of `episodes()`.

        Returns
        -------
        array or pandas object
            A copy of X, in which their cells hold the values that were expected; or what `repaired`
            has, if it replaces them.

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> truth = np.sin(np.arange(240) * np.pi / 12)
        >>> series = np.random.default_rng(0).normal(truth, 0.05)
        >>> series[100:110] += 1
        >>> parts = rp.decompose(series)
        >>> mended = parts.repair(parts.episodes().query("replaced or kind == 'shift'"))
        >>> bool(abs(mended - truth).max() < 0.2)
        True
        """
        from robustpca.api.episodes import repaired_in

        times, review = self._log
        log = repaired_in(review, self._episodes, episodes)
        dtype = as_columns(self.low_rank).dtype
        return labelled_like(self.data, times.restored(log.T).astype(dtype, copy=False))

    @cached_property
    def _episodes(self) -> "pd.DataFrame":
        from robustpca.api.episodes import episode_table

        return episode_table(self.data, *self._log)

    @cached_property
    def _log(self) -> "tuple[Times, Review]":
        from robustpca.series.review import review_of_split

        if self._times is None:
            raise InputError(
                "episodes need rows in time: give X an index of distinct dates, or pass `times`"
            )
        if self._review is not None:
            return self._times, self._review
        order = self._times.order
        X, repaired, outliers = (
            open_blocks(as_columns(part)).take(np.arange(len(order)))[order].T.astype(float)
            for part in (self.data, self.repaired, self.outliers)
        )
        units = np.ones(len(X)) / score_weights(self._score_units())
        return self._times, review_of_split(X, repaired, outliers > 0, units)

    def findings(self) -> list[str]:
        """Say what is wrong and where, as `robustpca matrix` does.

        Returns
        -------
        list of str
            The headline, and then the details. Rows and columns go by X's labels or positions.

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> X = np.outer(np.arange(11, 31), np.arange(11, 26))
        >>> X[2, 3] += 500
        >>> rp.decompose(X).findings()[1]
        'Row 2: column 3 is 682, where 182 was expected.'
        """
        import pandas as pd

        from robustpca.findings import cells, logs
        from robustpca.findings.words import plain

        found = self.worst_cells(MOST_LISTED).as_table()
        names, columns = labels_or_positions(self.sparse)
        if self._times is None:
            return list(map(plain, cells.account_of(self, names, columns, found).sentences))
        order, episodes = self._times.order, self._episodes
        episodes = episodes.assign(
            first_row=order[episodes["first"]] + 1, last_row=order[episodes["last"]] + 1
        )
        clock = pd.RangeIndex(len(names)) if self._times.clock is None else self._times.clock
        account = logs.account_of(self, clock, columns, found, episodes, logs.Wording())
        return list(map(plain, account.sentences))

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
        if self._review is None or self._times is None:
            return as_columns(self.low_rank), as_columns(self.sparse)
        log, marks, _, expected, *_ = self._review
        # A stuck reading is an outlier even where it is as expected.
        errors = np.where(marks.replaced, np.where(log == expected, 1e-300, log - expected), 0)
        return self._times.restored(expected.T), self._times.restored(errors.T)

    def _score_units(self) -> Floats | None:
        if self._review is not None:
            return self._review.units[:, 0]
        return self.column_noise if self.noise else None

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
