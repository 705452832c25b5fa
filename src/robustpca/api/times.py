"""When each row was taken, if the rows are in time."""

import sys
from importlib import import_module
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.types import Floats, Indices
from robustpca.stats.robust import median


class Times(NamedTuple):
    order: Indices  # puts the rows in order of time
    steps: Floats  # the ordered rows' times, in units of the usual step
    step: Any  # that unit, as a duration; None if the rows are only counted

    def restored(self, ordered: Any) -> Any:
        """Rows in order of time, back in their own order."""
        return ordered[np.argsort(self.order)]

    def period_in_rows(self, period: Any) -> int | None:
        if period is None:
            return None
        counted = isinstance(period, Integral) and not isinstance(period, np.timedelta64)
        rows = int(period) if counted else self._rows_in(period)
        most = int(self.steps[-1] + 1) // 2
        if not 2 <= rows <= most:
            raise InputError(
                f"a period must span at least 2 rows and fit twice into X, so at most {most} "
                f"rows, but {period!r} spans {rows}"
            )
        return rows

    def _rows_in(self, period: Any) -> int:
        import pandas as pd

        try:
            if isinstance(period, float):
                raise ValueError
            duration = pd.Timedelta(period)
        except (TypeError, ValueError):
            raise InputError(
                f"period must be a whole number of rows, or a duration such as '7D', not {period!r}"
            ) from None
        if self.step is None:
            raise InputError(
                f"period {period!r} is a duration, but the rows have no dates; "
                "give a number of rows"
            )
        return round(duration / self.step)


def times_of(X: Any, height: int, given: Any = None, counted: bool = False) -> Times | None:
    """The `given` times, or the dates in X's index; else, if rows are `counted`, their places."""
    pd: Any = sys.modules.get("pandas") if given is None else import_module("pandas")
    index: Any = getattr(X, "index", None) if given is None else given
    if pd and isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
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
            return Times(order, np.cumsum(np.append(0, gaps)), duration)
    return Times(np.arange(height), np.arange(float(height)), None) if counted else None
