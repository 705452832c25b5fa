"""When each row was taken, if the rows are in time."""

import sys
from importlib import import_module
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from robustpca.base.containers import as_pandas, plain_index
from robustpca.base.errors import InputError
from robustpca.base.types import Floats, Indices
from robustpca.stats.robust import median


class Times(NamedTuple):
    order: Indices  # puts the rows in order of time
    steps: Floats  # the ordered rows' times, in units of the usual step
    step: Any  # that unit, as a duration; None if the rows are only counted
    clock: Any = None  # the times as they were given, in X's order

    def restored(self, ordered: Any) -> Any:
        """Rows in order of time, back in their own order."""
        return ordered if self._in_order else ordered[np.argsort(self.order)]

    def ordered(self, rows: Any) -> Any:
        return rows if self._in_order else rows[self.order]

    @property
    def _in_order(self) -> bool:
        return bool((np.diff(self.order) > 0).all())

    def gap_in_steps(self, gap: Any) -> float | None:
        if gap is None:
            return None
        gap = np.inf if gap == "inf" else gap
        counted = isinstance(gap, Real) and not isinstance(gap, np.timedelta64)
        steps = float(gap) if counted else self._steps_in(gap, "longest_gap")
        if not steps >= 0:
            raise InputError(
                f"longest_gap must be a number of rows from 0, or a duration, not {gap}"
            )
        return steps

    def period_in_rows(self, period: Any) -> int | None:
        if period is None:
            return None
        counted = isinstance(period, Integral) and not isinstance(period, np.timedelta64)
        rows = int(period) if counted else round(self._steps_in(period, "period"))
        most = int(self.steps[-1] + 1) // 2
        if not 2 <= rows <= most:
            raise InputError(
                f"a period must span at least 2 rows and fit twice into X, so at most {most} "
                f"rows, but {period!r} spans {rows}"
            )
        return rows

    def _steps_in(self, span: Any, name: str) -> float:
        import pandas as pd

        try:
            duration = pd.NaT if isinstance(span, float) else pd.Timedelta(span)
        except (TypeError, ValueError):
            duration = pd.NaT
        if duration is pd.NaT:
            raise InputError(
                f"{name} must be a whole number of rows, or a duration such as '7D', not {span!r}"
            )
        if self.step is None:
            raise InputError(
                f"{name} {span!r} is a duration, but the rows have no dates; give a number of rows"
            )
        return float(duration / self.step)


def _as_dates(index: Any) -> Any:
    """Python's dates become pandas', and a few that are blank lie between their neighbours."""
    import pandas as pd

    index = plain_index(index)
    if index.dtype == object and index.inferred_type in ("date", "datetime"):
        index = pd.to_datetime(index, utc=index.inferred_type == "datetime")
    if index.dtype.kind in "mM" and 0 < index.isna().mean() < 0.5:
        return pd.Index(pd.Series(index).interpolate(limit_direction="both"))
    return index


def times_of(X: Any, height: int, given: Any = None, counted: bool = False) -> Times | None:
    """The `given` times, or the dates in X's index; else, if rows are `counted`, their places."""
    if given is False:
        return None
    pd: Any = sys.modules.get("pandas") if given is None else import_module("pandas")
    index: Any = getattr(X, "index", None) if given is None else as_pandas(given)
    if pd and isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if pd and isinstance(index, pd.Index | pd.Series | list | np.ndarray):
        index = _as_dates(pd.Index(index)) if np.ndim(index) == 1 else index
    if given is not None:
        index = pd.Index(index) if np.shape(index) == (height,) else None
        if index is None or index.dtype.kind not in "iufmM" or index.hasnans:
            raise InputError(f"times must be {height} numbers or dates, one for each row of X")
    dated = pd and isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) and not index.hasnans
    if dated or given is not None:
        since = index - index.min()
        clock = np.asarray(since.total_seconds() if dated else since, float)
        order = np.argsort(clock, kind="stable")
        gaps = np.diff(clock[order])
        # Where most rows share their time with another, they are cases and not one log.
        if 2 * np.count_nonzero(gaps) > len(gaps):
            step = float(median(gaps[gaps > 0]))
            # Months differ in length, and clocks jitter: a gap is a whole number of steps.
            gaps = np.where(gaps > step / 2, np.rint(gaps / step), gaps / step)
            duration = pd.Timedelta(seconds=step) if dated else None
            return Times(order, np.cumsum(np.append(0, gaps)), duration, index)
    return Times(np.arange(height), np.arange(float(height)), None) if counted else None
