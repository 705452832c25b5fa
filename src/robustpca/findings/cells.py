"""Say which cells of a matrix are wrong: whole rows, runs and single cells, the worst first."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from robustpca.base.types import Flags, Indices
from robustpca.findings.events import SEEDS, events_of, noise_bound, runs_along, score_of
from robustpca.findings.labels import name_lines
from robustpca.findings.words import beside, counted, number, sentence

# The worst events that get a sentence, and the largest of the others.
_WORST, _LARGEST = 3, 2
# Fewer bad cells than this often lie side by side by chance.
_SHORTEST_RUN = 4
# Columns whose noise differs by this factor get no common figure.
_UNLIKE = 3
# The caption of a trace where there is no fault to show.
FIRST_COLUMN = "The start of the first column, beside the values expected."
# A trace reads few rows, as the matrix may be on disk.
_LONGEST_TRACE = 1000
# The rows of a trace by default, and the runs of outliers that it names.
TRACE_ROWS, _NAMES = 240, 3


@dataclass(frozen=True)
class Trace:
    sentence: str
    column: int
    rows: Indices
    shaded: Indices | None = None  # the first and the last row of an episode


@dataclass(frozen=True)
class CellAccount:
    sentences: list[str]  # the headline, then the rest
    traces: list[Trace]
    names: pd.Index  # of the rows
    episode_count: int | None = None  # of a log


def account_of(parts: Any, names: pd.Index, columns: pd.Index, found: pd.DataFrame) -> CellAccount:
    """`parts` is a Decomposition. `found` has the worst cells first, by position from 0."""
    size = len(names) * len(columns)
    whole = np.flatnonzero(parts.outlying_rows)
    bound = noise_bound(size) if parts.noise else 0
    apart = ~found["row"].isin(whole).to_numpy()
    blocks = _blocks(found[_may_be_told(found, apart, len(columns), bound)], bound)
    others = [block for block in blocks[_WORST:] if len(block) >= _SHORTEST_RUN]
    told = blocks[:_WORST] + sorted(others, key=len, reverse=True)[:_LARGEST]
    sentences = [_describe(block, names, columns) for block in told]
    traces = [_trace(*pair, len(names)) for pair in zip(sentences, told, strict=True)]
    headline = outlier_count(parts, size)
    if len(whole):
        verb = "is" if len(whole) == 1 else "are"
        sentences.insert(0, sentence(f"{name_lines(names, whole, 'row')} {verb} wrong as a whole"))
        headline += f", and {counted(len(whole), 'row')} {verb} wrong as a whole"
    elif told:
        where = _where(found, parts.n_outliers, names, columns)
        if not where and 2 * len(told[0]) > parts.n_outliers:
            where = f", mostly in {name_lines(columns, told[0]['column'].unique(), 'column', 4)}"
        headline += where
    elif parts.n_outliers:
        headline = f"No clear outliers among {counted(size, 'cell')}"
    untold = found["score"][apart].drop([at for block in told for at in block.index])
    faint = int((untold <= bound).sum())
    if rest := len(untold) - faint + parts.n_outliers - len(found):
        sentences.append(
            f"Elsewhere, {counted(rest, 'more cell')} {'is' if rest == 1 else 'are'} off."
        )
    if faint:
        verb = "is" if faint == 1 else "are"
        sentences.append(f"{counted(faint, 'flagged cell')} {verb} off by little more than noise.")
    sentences = with_verdict(parts, [headline + ".", *sentences])
    if not parts.cause:
        sentences.append(
            f"{'The rest' if parts.n_outliers else 'The matrix'} {_fit(parts, columns)}."
        )
    return CellAccount(
        sentences, traces or [Trace(FIRST_COLUMN, 0, around(0, 0, len(names)))], names
    )


def outlier_count(parts: Any, size: int) -> str:
    count, cells = parts.n_outliers, counted(size, "cell")
    bad = f"{count:,} of {cells} {'is an outlier' if count == 1 else 'are outliers'}"
    return bad if count else f"No outliers among {cells}"


def _fit(parts: Any, columns: pd.Index) -> str:
    """No one figure serves for the noise of columns in different units."""
    if parts.verdict == "exact":
        return f"has rank {parts.rank}, exactly"
    noise, amount = np.asarray(parts.column_noise), f"of {number(parts.noise)}"
    noisy = np.flatnonzero(noise > 0)
    if len(noisy) and noise[noisy].max() > _UNLIKE * noise[noisy].min():
        ends = noisy[np.argsort(noise[noisy])[[0, -1]]]
        low, high = (
            f"{number(noise[at])} in {name_lines(columns, at[None], 'column')}" for at in ends
        )
        amount = f"from {low} to {high}"
    return f"has rank {parts.rank}, with noise {amount}"


def with_verdict(parts: Any, sentences: list[str]) -> list[str]:
    """An unreliable split is the first thing to know."""
    if not parts.cause:
        return sentences
    verdict = f"The split is unreliable: {parts.cause.rstrip('.')}."
    return [verdict, "The findings below rest on that fit, so check them.", *sentences]


def _may_be_told(found: pd.DataFrame, apart: Flags, width: int, bound: float) -> Flags:
    """The cells beside another, and the rows of the worst lone ones. Grouping all takes 350 MB."""
    rows = found["row"].to_numpy(np.int64)
    places = rows * width + found["column"].to_numpy(np.int64)
    order, paired = places.argsort(), np.zeros(len(found), bool)
    places = places[order]
    for step in (-width, -1, 1, width):
        paired[order] |= (
            places.take(places.searchsorted(places + step), mode="clip") == places + step
        )
    lone = apart & ~paired & (found["score"].to_numpy() > bound)
    return apart & paired | lone & np.isin(rows, rows[lone][:SEEDS])


def _blocks(cells: pd.DataFrame, bound: float) -> list[pd.DataFrame]:
    """The cells of each event that noise cannot explain, worst first."""
    down, across = (runs_along(cells, *axes)[1] for axes in (("row", "column"), ("column", "row")))
    flat = (across.sort_index() >= _SHORTEST_RUN) & (across.sort_index() > down.sort_index())
    blocks = []
    for some, along, line in (cells[~flat], "row", "column"), (cells[flat], "column", "row"):
        for event in events_of(runs_along(some, along, line)[0], 0):
            near = some[some[line].isin(event["line"])].reset_index()
            pairs = near.merge(event[["line", "first", "last"]], left_on=line, right_on="line")
            inside = pairs["index"][pairs[along].between(pairs["first"], pairs["last"])]
            blocks.append(some.loc[inside.sort_values()])
    return sorted((b for b in blocks if score_of(b) > bound), key=score_of, reverse=True)


def _describe(block: pd.DataFrame, names: pd.Index, columns: pd.Index) -> str:
    rows, wrong = block["row"].unique(), block["column"].unique()
    value, expected = block[["value", "expected"]].iloc[0]
    values = f"{beside(value, expected)}, where {beside(expected, value)} was expected"
    place = f"{name_lines(names, rows, 'row')}: {name_lines(columns, wrong, 'column', 4)}"
    if len(block) == 1:
        return sentence(f"{place} is {values}")
    side = f"{'is' if len(wrong) == 1 else 'are'} too {'high' if value > expected else 'low'}"
    return sentence(f"{place} {side}; at worst {values}")


def _trace(text: str, block: pd.DataFrame, height: int) -> Trace:
    """Of the worst cell's column. A run of rows is shaded."""
    row, column = block["row"].iloc[0], block["column"].iloc[0]
    rows = block["row"][block["column"] == column]
    ends = np.array([rows.min(), rows.max()])
    if len(rows) >= _SHORTEST_RUN and np.ptp(ends) < min(len(rows), _LONGEST_TRACE):
        return Trace(text, column, around(ends[0], ends[1], height), ends)
    return Trace(text, column, around(row, row, height))


def _where(found: pd.DataFrame, count: int, names: pd.Index, columns: pd.Index) -> str:
    """The few columns or rows that hold most of the outliers, if there are such."""
    for noun, labels in ("column", columns), ("row", names):
        tally = found[noun].value_counts()
        few = tally.index[tally > count / 4]
        if 2 * (held := tally[few].sum()) > count and 2 * len(few) <= len(labels):
            share = "" if count == 1 else "all " if held == count else "most "
            return f", {share}in {name_lines(labels, few, noun)}"
    return ""


def around(first: Any, last: Any, height: int, least: int = TRACE_ROWS) -> Indices:
    """These rows, with as many again on each side, and `least` in all."""
    count = max(3 * (last - first + 1), least)
    start = max(min((first + last + 1 - count) // 2, height - count), 0)
    return np.arange(start, min(start + count, height))
