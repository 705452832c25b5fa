"""Watch a plant: learn a period that was mostly good, and alarm on the rows that follow.

A row x of the watched columns has the components y = (x − `mean_`) / `scale_` @ `components_`.T. A
saved monitor, of version 3 or later, holds these fields beside its attributes:

- `memory`: Each component's AR(1) coefficient. The forecast's error has unit variance.
- `variances`: The variance that is allowed for each component's moving average.
- `limits`: The largest squared distances that do not alarm: of the error, and of the average.
- `covariance`, `wander`: The scaled rows' covariance, and each column's allowance for wandering.
  They give the expected values.
"""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral, Real
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from robustpca.api.sources import (
    as_columns,
    labels_of,
    labels_or_positions,
    naming_cells,
    open_blocks,
)
from robustpca.base.blocks import read_cells
from robustpca.base.containers import as_pandas
from robustpca.base.errors import InfiniteCell, InputError, UnreliableWarning
from robustpca.base.threads import limit_threads, spans
from robustpca.base.types import Flags, Floats, Indices
from robustpca.estimators.robust_pca import RobustPCA
from robustpca.estimators.saving import Saveable
from robustpca.findings.labels import name_lines
from robustpca.findings.words import counted, plain
from robustpca.series.monitor.alarms import Episode, episodes_of
from robustpca.series.monitor.charts import FAST, SLOW, Charts, Run
from robustpca.series.monitor.fit import HABITUAL, Fit, fit_charts

# With a quarter of the period held out and more distrusted, a covariance must still be found.
FEWEST_ROWS, ROWS_PER_COLUMN = 50, 3
# A column with fewer readings in the good period shows neither its noise nor its relations.
FEWEST_READINGS = 10
# Rows are converted in batches of this many cells, which stay in the processor's cache.
_BATCH_CELLS = 1 << 17


class Diagnosis(NamedTuple):
    """One row of `Monitor.diagnose`."""

    score: float
    limit: float
    alarm: bool
    blame: tuple[Any, ...]


class Monitor(Saveable):
    """Control charts for rows in time, with limits that allow for the plant's memory.

    Parameters
    ----------
    level : float
        The share of good rows that may alarm.
    random_state : int, generator or None
        Picks the sample that a long period's robust fit runs on.

    Attributes
    ----------
    limit_
        A row alarms if its score is greater.
    columns_
        The columns' labels, or None if they had none.
    watched_
        False for each column that had under 10 readings in the good period.
    support_
        For each row of the good period: False for its own faults.
    mean_, scale_
        What is subtracted from each watched column, and what it is then divided by.
    components_
        The slow features of the scaled columns, one a row.
    leeway_
        For each watched column, how many times as far it may wander as it was seen to.

    Examples
    --------
    >>> import numpy as np, robustpca as rp
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(rng.normal(size=(1100, 1)), 0.1, (1100, 4))
    >>> X[1050:, 2] += 1
    >>> monitor = rp.Monitor().fit(X[:1000])
    >>> monitor.episodes(X[1000:]).loc[0, ["start", "end", "blame"]].tolist()
    [np.int64(50), np.int64(99), (2,)]
    """

    _required = (*Saveable._required, "columns_", "watched_", "support_", "limit_", "leeway_")
    columns_: list[Any] | None
    watched_: Flags
    support_: Flags

    def __init__(self, level: float = 0.01, random_state: Any = 0) -> None:
        self.level = level
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn how the plant behaves, and leave out the period's own faults.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, columns)
            Rows in time order, from a period that was mostly good. NaN is a missing cell.
        y : ignored

        Returns
        -------
        Monitor
            This monitor, fitted.

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> good = np.random.default_rng(0).normal(size=(500, 3))
        >>> good[7] += 20
        >>> rp.Monitor().fit(good).support_[5:9]
        array([ True,  True, False,  True])
        """
        if not (isinstance(self.level, Real) and 0 < float(self.level) <= HABITUAL):
            raise InputError(
                f"level is the share of good rows that may alarm, above 0 and at most {HABITUAL}, "
                f"not {self.level!r}"
            )
        X = _in_time_order(X)
        values, labels = np.concatenate(list(_batches(X))), _column_labels(X)
        seen = ~np.isnan(values)
        watched = seen.sum(axis=0) >= FEWEST_READINGS
        rows = seen[:, watched].any(axis=1)
        width = int(watched.sum()) or len(watched)
        if rows.sum() < (needed := max(FEWEST_ROWS, ROWS_PER_COLUMN * width)):
            count = rows.sum() if watched.any() else seen.sum(axis=0).max()
            raise InputError(
                f"the good period is too short: for {counted(width, 'column')} it needs at least "
                f"{needed} rows with readings, but it has {count}; give a longer period"
                + ", or fewer columns"
                * (needed > FEWEST_ROWS)
            )
        if not watched.all():
            dead = name_lines(labels_or_positions(X)[1], np.flatnonzero(~watched), "column")
            text = f"not watched, for too few readings in the good period: {plain(dead)}"
            warnings.warn(text, UnreliableWarning, stacklevel=2)
        values = values[np.ix_(rows, watched)]
        with limit_threads():
            robust = RobustPCA(1, random_state=self.random_state).fit(values)
            filled, distances = robust.impute(values), -robust.score_samples(values)
            fit = fit_charts(values, filled, distances, self.level)
        rows[rows] = fit.support
        self.columns_, self.watched_, self.support_ = labels, watched, rows
        self._take(fit)
        return self

    def diagnose(self, X: Any) -> pd.DataFrame:
        """Judge each row by itself and the rows before it.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, columns)
            Rows in time order. A DataFrame's columns are matched by name, and others are ignored.

        Returns
        -------
        DataFrame
            With X's index. `score`; `limit`; `alarm`, where the score is over the limit; and
            `blame`, a tuple of up to three columns, worst first, that is empty with no alarm.

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> monitor = rp.Monitor().fit(np.random.default_rng(0).normal(size=(500, 3)))
        >>> monitor.diagnose([[0, 0, 0], [0, 20, np.nan]])[["alarm", "blame"]]
           alarm blame
        0  False    ()
        1   True  (1,)
        """
        scores, blamed, names = self._judged(X)
        alarms = blamed[:, 0] >= 0
        # One tuple for each distinct blame, as a million alarms have few.
        keys = np.ravel_multi_index(
            tuple(blamed[alarms].T + 1), (len(names) + 1,) * blamed.shape[1]
        )
        kinds, distinct = pd.factorize(keys)
        examples = np.empty((len(distinct), blamed.shape[1]), np.intp)
        examples[kinds] = blamed[alarms]
        tuples = [(), *(_named(each, names) for each in examples.tolist())]
        picks = np.zeros(len(scores), np.intp)
        picks[alarms] = kinds + 1
        found = scores, self.limit_, alarms, np.fromiter(tuples, object, len(tuples))[picks]
        return pd.DataFrame(dict(zip(Diagnosis._fields, found, strict=True)), _index(X), copy=False)

    def episodes(self, X: Any) -> pd.DataFrame:
        """The alarms as stretches. One ends when 20 rows pass with no alarm.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, columns)
            As for `diagnose`.

        Returns
        -------
        DataFrame
            Worst first. `start` and `end`, the labels of the first and the last alarm; `score`,
            the highest; and `blame`, the columns that its rows name most.

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> X = np.random.default_rng(0).normal(size=(600, 3))
        >>> X[560:, 1] += 8
        >>> rp.Monitor().fit(X[:550]).episodes(X[550:])[["start", "end", "blame"]]
           start  end blame
        0     10   49  (1,)
        """
        scores, blamed, names = self._judged(X)
        found = sorted(episodes_of(scores, blamed, len(names)), key=lambda each: -each.score)
        return episode_table(found, _index(X), names)

    def stream(self, rows: Iterable[Any]) -> Iterator[Diagnosis]:
        """Judge rows as they come, in constant memory, exactly as `diagnose` does.

        Parameters
        ----------
        rows : iterable, array or DataFrame
            Each row is a sequence in the fitted order; or a dict, Series or named tuple, which is
            matched by name. A column that such a row lacks is a missing cell.

        Returns
        -------
        iterator of named tuples
            `score`, `limit`, `alarm` and `blame`, each before the next row is asked for.

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> monitor = rp.Monitor().fit(np.random.default_rng(0).normal(size=(500, 3)))
        >>> [row.blame for row in monitor.stream(iter([[0, 0, 0], [0, 20, None]]))]
        [(), (1,)]
        """
        check_is_fitted(self)
        rows = as_pandas(rows)
        if isinstance(rows, str | PathLike | Mapping) or not isinstance(rows, Iterable):
            raise InputError(f"stream takes an iterable of rows, not a {type(rows).__name__}")
        if labels_of(rows):
            table, names = self._matched(rows)
            return self._stream((row for batch in table for row in batch), names)
        return self._stream(map(self._row, rows), self._names)

    def findings(self, X: Any) -> list[str]:
        """Say what happened, when, and in which sensors, as `robustpca monitor` does.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, columns)
            As for `diagnose`.

        Returns
        -------
        list of str
            The headline, and then the details.

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> X = np.random.default_rng(0).normal(size=(600, 3))
        >>> X[560:, 1] += 8
        >>> rp.Monitor().fit(X[:550]).findings(X[550:])[0]
        '1 upset: column 1 is too high (rows 10–49).'
        """
        from robustpca.findings.alarms import account_of

        table, names = self._matched(X)
        values = np.concatenate(list(table))
        found = episodes_of(*judge(Run(self._fit.charts), values), len(names))
        log = pd.DataFrame(values, _index(X), pd.Index(names, tupleize_cols=False), copy=False)
        return list(map(plain, account_of(self._fit, self.level, log, found).sentences))

    @property
    def _names(self) -> list[Any]:
        """Of the watched columns."""
        labels = self.columns_ or range(len(self.watched_))
        return [labels[at] for at in np.flatnonzero(self.watched_)]

    def _matched(self, X: Any) -> tuple[Iterator[Floats], list[Any]]:
        """Batches of X's watched columns, and their names."""
        check_is_fitted(self)
        X, names = _in_time_order(X), self._names
        given = _column_labels(X)
        if given and self.columns_:
            places = {str(label): at for at, label in enumerate(given)}
            if absent := [at for at, name in enumerate(names) if str(name) not in places]:
                lacking = plain(name_lines(pd.Index(names), np.array(absent), "column"))
                raise InputError(
                    f"X lacks {lacking}, which the monitor was fitted to; "
                    "for a sensor that has died, give a column of NaN"
                )
            X = X.iloc[:, [places[str(name)] for name in names]]
            return _batches(X, len(names)), list(X.columns)
        batches = _batches(X, len(self.watched_))
        if given:
            names = list(X.columns[self.watched_]) if len(given) == len(self.watched_) else names
        return batches if self.watched_.all() else (B[:, self.watched_] for B in batches), names

    def _judged(self, X: Any) -> tuple[Floats, Indices, list[Any]]:
        table, names = self._matched(X)
        run = Run(self._fit.charts)
        scores, blamed = zip(*(judge(run, batch) for batch in table), strict=True)
        return np.concatenate(scores), np.concatenate(blamed), names

    def _stream(self, rows: Iterator[Floats], names: list[Any]) -> Iterator[Diagnosis]:
        run = Run(self._fit.charts)
        for number, row in enumerate(rows):
            if np.isinf(row).any():
                raise InfiniteCell(number, repr(names[np.isinf(row).argmax()]))
            scores, blamed = judge(run, row[None])
            blame = _named(blamed[0].tolist(), names)
            yield Diagnosis(float(scores[0]), self.limit_, bool(blame), blame)

    def _row(self, row: Any) -> Floats:
        cells = row._asdict() if hasattr(row, "_asdict") else row
        named = isinstance(cells, Mapping | pd.Series)
        if named and self.columns_:
            given = {str(label): cell for label, cell in cells.items()}
            names = list(map(str, self._names))
            # pandas' itertuples renames the columns that are no identifiers.
            if cells is not row and not given.keys() >= set(names):
                raise InputError("a named tuple must have every fitted column; give dicts instead")
            if given and given.keys().isdisjoint(names):
                raise InputError(f"a row has none of the fitted columns, such as {names[0]!r}")
            return _numbers([given.get(name) for name in names], len(names))
        cells = [cell for _, cell in cells.items()] if named else cells
        return _numbers(cells, len(self.watched_))[self.watched_]

    def _take(self, fit: Fit) -> None:
        self._fit, charts = fit, fit.charts
        self.mean_, self.scale_, self.components_ = charts.center, charts.unit, charts.axes.T
        self.n_components_, self.n_features_in_ = self.components_.shape
        self.limit_, self.leeway_ = float(np.sqrt(charts.limits[FAST])), fit.leeway

    def _state(self) -> dict[str, Any]:
        fields = self._fit._asdict() | self._fit.charts._asdict()
        stored = ("memory", "variances", "limits", "covariance", "wander")
        return super()._state() | {name: fields[name] for name in stored}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        width, named = self.n_features_in_, len(self.columns_ or self.watched_)
        lines = [state[name] for name in ("mean_", "scale_", "memory", "variances", "wander")]
        shapes = [*map(np.shape, [*lines, self.leeway_]), (self.n_components_,)]
        # The kernel trusts these sizes.
        if {*shapes, (self.watched_.sum(),)} != {(width,)} or self.watched_.shape != (named,):
            raise ValueError("the fields differ in size")
        limits, covariance = state["limits"].reshape(2), state["covariance"].reshape(width, width)
        center, unit, memory, variances, wander = lines
        charts = Charts(center, unit, self.components_.T, memory, variances, limits)
        self._fit = Fit(charts, covariance, wander, self.leeway_, self.support_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def judge(run: Run, rows: Floats) -> tuple[Floats, Indices]:
    """Each row's score, and the columns to blame. The slow chart is scaled to the fast one."""
    squares, blamed = run.judge(rows)
    limits = run.charts.limits
    slow = squares[:, SLOW] * (limits[FAST] / limits[SLOW])
    return np.sqrt(np.maximum(squares[:, FAST], slow)), blamed


def episode_table(episodes: list[Episode], index: pd.Index, names: list[Any]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "start": index[[each.first for each in episodes]].to_flat_index(),
            "end": index[[each.last for each in episodes]].to_flat_index(),
            "score": np.array([each.score for each in episodes], float),
            "blame": pd.Series([_named(each.blamed, names) for each in episodes], dtype=object),
        }
    )


def _named(columns: Iterable[int], names: list[Any]) -> tuple[Any, ...]:
    return tuple(names[at] for at in columns if at >= 0)


def _index(X: Any) -> pd.Index:
    X = as_pandas(X)
    return X.index if labels_of(X) else pd.RangeIndex(len(X))


def _in_time_order(X: Any) -> Any:
    X = as_pandas(X)
    if not labels_of(X):
        return X
    if X.index.dtype.kind in "mM" and len(X) > 1 and (np.diff(X.index.asi8) < 0).mean() > 0.25:
        raise InputError("the rows must be in time order, but they run back; use sort_index()")
    return X.to_frame() if X.ndim == 1 else X


def _column_labels(X: Any) -> list[Any] | None:
    """As they can be saved. pandas' own 0, 1, 2 are no names."""
    labels = labels_of(X)
    if labels is None or labels.columns.equals(pd.RangeIndex(len(labels.columns))):
        return None
    if labels.columns.has_duplicates:
        twice = labels.columns[labels.columns.duplicated()][0]
        raise InputError(f"columns are matched by name, but two are named {twice!r}")
    return [int(name) if isinstance(name, Integral) else str(name) for name in labels.columns]


def _batches(X: Any, width: int | None = None) -> Iterator[Floats]:
    if width and getattr(X, "shape", None) == (0, width):  # Nothing has happened yet.
        yield np.empty((0, width))
        return
    matrix = as_columns(X)
    height, given = open_blocks(matrix).shape
    if width not in (None, given):
        raise InputError(f"X has {given} columns, but the monitor was fitted to {width}")
    plain_array = type(matrix) is np.ndarray and matrix.dtype == float
    for rows in spans(height, _BATCH_CELLS // given):
        # Plain doubles need no copy.
        batch = matrix[rows] if plain_array else read_cells(matrix, rows, slice(None))
        if np.isinf(batch).any():
            with naming_cells(labels_of(X)):
                raise InfiniteCell(*(np.argwhere(np.isinf(batch))[0] + [rows.start, 0]).tolist())
        yield batch


def _numbers(cells: Any, width: int) -> Floats:
    try:
        if not isinstance(cells, np.ndarray) or cells.dtype == object:
            cells = np.where(pd.isna(objects := np.array(cells, object)), np.nan, objects)
        row = np.ma.filled(cells.astype(float), np.nan).ravel()
    except (TypeError, ValueError) as error:
        raise InputError(f"a row must hold numbers: {error}") from None
    if len(row) != width:
        raise InputError(f"a row has {len(row)} cells, but the monitor was fitted to {width}")
    return row
