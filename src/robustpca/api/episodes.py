"""A reviewed log's episodes as a table, and the repair of those that the user picks."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from robustpca.api.sources import labels_of
from robustpca.api.times import Times
from robustpca.base.errors import InputError
from robustpca.base.types import Floats
from robustpca.series.episodes import Episodes, Marks, episodes_of, outages
from robustpca.series.review import Review
from robustpca.series.runs import covered

if TYPE_CHECKING:
    from robustpca.api.decomposition import Decomposition

COLUMNS = ["column", "start", "end", "kind", "score", "value", "expected", "replaced"]
_IDENTITY = COLUMNS[:4]


def episode_table(X: Any, times: Times, found: Review) -> pd.DataFrame:
    """Worst first. Beside `COLUMNS` it has the places in the review: `line`, `first` and `last`."""
    labels, width = labels_of(X), len(found.log)
    rows = labels.rows[times.order] if labels else pd.Index(times.order)
    names = list(labels.columns) if labels else list(range(width))
    groups = [(-1, outages(times.steps))]
    for line in range(width):
        series = found.log[line], found.repaired[line], found.expected[line], found.units[line]
        marks = Marks(*(mark[line] for mark in found.marks))
        groups += [(line, episodes) for episodes in episodes_of(*series, marks)]
    every = Episodes(*map(np.concatenate, zip(*(group for _, group in groups), strict=True)))
    lines = np.concatenate([np.full(len(group.first), line) for line, group in groups])
    names = pd.Series([*names, names[0] if width == 1 else None], dtype=object).to_numpy()
    table = pd.DataFrame(every._asdict()).assign(
        line=lines,
        column=pd.Series(names[lines], dtype=object),
        start=rows[every.first],
        end=rows[every.last],
    )
    table = table.astype({"kind": str})
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)


def usual_errors(parts: "Decomposition") -> Floats:
    """The units of each column's scores: an estimate's usual error at a spike, and in a stretch."""
    return parts._log[1].units


def repaired_in(found: Review, table: pd.DataFrame, chosen: Any) -> Floats:
    """The log with the `chosen` rows of its `table` of episodes replaced."""
    log = found.log.copy()
    for (line, gap), some in _matched(table, chosen).groupby(["line", table["kind"] == "gap"]):
        if line < 0:  # Absent rows have no cells.
            continue
        for replaced, source in (False, found.expected), (True, found.repaired):
            first, last = some.loc[some["replaced"] == replaced, ["first", "last"]].to_numpy().T
            cells = covered(first, last + 1, log.shape[1]) & (np.isnan(found.log[line]) == gap)
            log[line, cells] = source[line, cells]
    return log


def _matched(table: pd.DataFrame, chosen: Any) -> pd.DataFrame:
    if isinstance(chosen, pd.Series):
        chosen = chosen.to_frame().T
    if not isinstance(chosen, pd.DataFrame) or not set(_IDENTITY) <= set(chosen.columns):
        raise InputError(
            "repair takes rows of episodes(), with their columns column, start, end and kind, "
            "as in parts.repair(parts.episodes().head(3))"
        )
    known, wanted = _identities(table), dict.fromkeys(_identities(chosen))
    if unknown := wanted.keys() - set(known):
        column, start, end, kind = next(each for each in wanted if each in unknown)
        raise InputError(f"episodes() has no {kind} in column {column!r} from {start} to {end}")
    return table[np.array([each in wanted for each in known], bool)]


def _identities(episodes: pd.DataFrame) -> list[tuple[Any, ...]]:
    named = episodes[_IDENTITY].astype(object)
    return list(named.where(named.notna(), None).itertuples(index=False, name=None))
