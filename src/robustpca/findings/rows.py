"""Say which rows of a table are wrong, and in which columns: the worst first, and chance apart."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from robustpca.base.types import Array, Flags, Floats, Indices
from robustpca.findings.categories import shared_kind
from robustpca.findings.chance import beyond_chance, blamed_cells, expected_values
from robustpca.findings.labels import name_lines
from robustpca.findings.words import LISTED, beside, counted, sentence
from robustpca.rows.detector import MOST_BLAMED
from robustpca.stats.robust import largest, median

# The faults that are sought, and of those the worst and the largest that get a sentence.
_SOUGHT, _WORST, _LARGEST = 30, 3, 2
# A count that chance gives is close to Poisson, and stays within this many of its deviations.
_DEVIATIONS = 3
# A stretch of columns ends where it has faded to this share of its usual height.
_FADED = 1 / 3
_ORDINALS = "second", "third", "fourth", "fifth", "sixth"
# What stays legible: points of a scree plot, columns as bars, and arrows of a biplot.
MOST_SHARES, MOST_BARS, MOST_ARROWS = 15, 20, 12


@dataclass(frozen=True)
class RowAccount:
    sentences: list[str]  # the headline, then the rest
    names: pd.Index  # of the rows
    clear: Indices  # the outliers that chance cannot explain, worst first
    listed: Indices  # the first of those, then of the other flagged rows
    faults: list[str]  # what is wrong in each listed row
    subtle: bool  # some of that shows only beside the rest of the row, and not in a column alone


@dataclass(frozen=True)
class Fault:
    """Rows that are wrong in the same way."""

    rows: Indices  # among the clear outliers, worst first
    signs: Array  # for each column: 1 if too high, -1 if too low, else 0
    sharing: int  # the rows that have most of these; a group may hold others too


def account_of(
    X: Array,
    names: pd.Index,
    columns: pd.Index,
    model: Any,
    diagnosis: pd.DataFrame,
    kinds: pd.DataFrame | None = None,
) -> RowAccount:
    """`kinds` holds the labels that sort the rows into a few kinds."""
    count = len(diagnosis)
    flagged = largest(diagnosis["robust_distance"], int(diagnosis["outlier"].sum()))
    is_clear = beyond_chance(diagnosis)[flagged]
    clear, others = flagged[is_clear], flagged[~is_clear]
    values, groups = np.asarray(X[clear], float), diagnosis["group"].to_numpy()[clear]
    signs, expected = _wrong_cells(model, values, diagnosis["blame"].iloc[clear], columns)
    faults = _faults(signs, groups)
    told = faults[:_WORST] + sorted(faults[_WORST:], key=lambda fault: -len(fault.rows))[:_LARGEST]
    sentences = [] if kinds is None else shared_kind(kinds, clear)
    for fault in told:
        how = _how(fault.signs, values[fault.rows], expected[fault.rows], columns)
        who = name_lines(names, clear[fault.rows], "row")
        most = f"in {fault.sharing:,} of them, " * (fault.sharing < len(fault.rows))
        text = f"{who}: {most}{how}" if how else f"{who}: no one column is to blame"
        sentences.append(sentence(text) + _groups(groups, fault.rows))
    if len(rest := np.delete(clear, [row for fault in told for row in fault.rows])):
        more = counted(len(rest), "more clear outlier")
        sentences.append(f"{more}: {name_lines(names, rest, 'row')}.")
    chance = model.level * (count - len(clear))
    explained = len(others) <= chance + _DEVIATIONS * chance**0.5
    if len(others):
        blame = blamed_cells(diagnosis["blame"].iloc[others], columns)
        sentences.append(
            _doubtful(others, names, len(clear) > 0, chance, explained, blame, columns)
        )
    if len(clear):
        verb = "is a clear outlier" if len(clear) == 1 else "are clear outliers"
        headline = f"{len(clear):,} of {counted(count, 'row')} {verb}"
        headline += _culprits(faults, len(clear), columns)
    elif explained:
        headline = f"No {'clear ' * (len(others) > 0)}outliers among {counted(count, 'row')}"
    else:
        headline = f"{len(others):,} of {counted(count, 'row')} are flagged, but none is far out"
    listed = flagged[np.argsort(~is_clear, kind="stable")][:LISTED]
    wrong = _wrong_cells(model, X[listed], diagnosis["blame"].iloc[listed], columns)[0]
    subtle = (wrong != 0) & (_sizes(model, X[listed]) < _DEVIATIONS)
    # Among many columns, some cell of any row looks off. That is no reason for a borderline flag.
    if len(columns) > MOST_BARS:
        wrong[len(clear) :] *= ~subtle[len(clear) :]
    blamed = [_how(row, None, None, columns) or "no one column stands out" for row in wrong]
    hidden = (subtle | (wrong == 0))[: len(clear)].all(axis=1).any()
    return RowAccount([headline + ".", *sentences], names, clear, listed, blamed, bool(hidden))


def _wrong_cells(
    model: Any, values: Floats, blame: pd.Series, columns: pd.Index
) -> tuple[Array, Floats]:
    """The signs of the rows' wrong cells, and their expected values."""
    values, blamed = np.asarray(values, float), blamed_cells(blame, columns)
    stretches = np.zeros_like(blamed)
    # Blame stops at five columns, but the fault of a spectrum may span a hundred.
    for row in np.flatnonzero(blamed.sum(axis=1) >= MOST_BLAMED):
        stretches[row] = _stretches(_sizes(model, values[row]), blamed[row])
    # A long stretch pulls its row's fit along, so blame may fall on the sound cells beside it.
    blamed[stretches.any(axis=1) & ~(stretches & blamed).any(axis=1)] = False
    blamed |= stretches
    expected = expected_values(model, values, blamed)
    # The rest of such a row may be off too, as under a raised baseline, and then predicts badly.
    high = np.where(stretches, values > model.mean_, values > expected)
    return np.where(blamed, np.where(high, 1, -1), 0).astype(np.int8), expected


def _sizes(model: Any, values: Array) -> Floats:
    """How far cells are from their columns' centres, in deviations."""
    with np.errstate(over="ignore"):
        return np.nan_to_num(np.abs(np.asarray(values, float) - model.mean_) / model.column_spread_)


def _stretches(sizes: Floats, blamed: Flags) -> Flags:
    """The runs of columns far from their centres that hold a blamed one; else the longest."""
    if len(sizes) > MOST_BARS:  # In a spectrum, noise must not break a stretch.
        sizes = np.maximum(sizes, ndimage.median_filter(sizes, 5))
    if not (far := sizes > _DEVIATIONS).any():
        return blamed
    runs = ndimage.label(far & (sizes > _FADED * median(sizes[far])))[0]
    if not runs[blamed].any() and (lengths := np.bincount(runs)[1:]).max() >= MOST_BLAMED:
        return runs == lengths.argmax() + 1
    return np.isin(runs, runs[blamed]) & (runs > 0)


def _faults(signs: Array, groups: Indices) -> list[Fault]:
    """Gather the rows that share most of their wrong cells with the worst row that is left."""
    left = np.ones(len(signs), bool)
    faults: list[Fault] = []
    while left.any() and len(faults) < _SOUGHT:
        worst = left.argmax() if len(faults) < _SOUGHT / 2 else _typical(signs, groups, left)
        shared = np.count_nonzero(signs * signs[worst] > 0, axis=1)
        alike = left & (2 * shared > np.count_nonzero(signs | signs[worst], axis=1))
        alike[worst] = True
        joining = 2 * np.bincount(groups, alike) > np.bincount(groups)
        joining[groups[worst]] = True
        rows = np.flatnonzero(np.where(groups > 0, left & joining[groups], alike))
        usual = signs[rows].mean(axis=0)
        usual = (np.sign(usual) * (np.abs(usual) > 0.5)).astype(np.int8)
        sharing = 2 * np.count_nonzero(signs[rows] * usual > 0, axis=1) >= np.abs(usual).sum()
        faults.append(Fault(rows, usual, int(sharing.sum()) * bool(usual.any())))
        left[rows] = False
    return faults


def _typical(signs: Array, groups: Indices, left: Flags) -> Any:
    """A row of a group, or of the commonest fault: many single errors must not crowd those out."""
    if (left & (groups > 0)).any():
        return np.argmax(left & (groups > 0))
    rows = np.flatnonzero(left)
    lacking = signs[rows, np.count_nonzero(signs[rows], axis=0).argmax()] == 0
    return rows[np.lexsort((np.count_nonzero(signs[rows], axis=1), lacking))[0]]


def _how(signs: Array, values: Any, expected: Any, columns: pd.Index) -> str:
    """Such as "height is too low (about 18; expected 1,700)"."""
    wrong, clauses = np.flatnonzero(signs), []
    with_values = values is not None and len(wrong) <= 2
    for at in wrong[:, None] if with_values else (wrong[signs[wrong] == s] for s in (1, -1)):
        if len(at):
            text = f"{name_lines(columns, at, 'column', 4)} {'is' if len(at) == 1 else 'are'}"
            text += " too high" if signs[at[0]] > 0 else " too low"
            if with_values:
                value, usual = (float(median(part[:, at[0]])) for part in (values, expected))
                about = "about " * bool((np.nan_to_num(values[:, at[0]], nan=value) != value).any())
                shown = beside(value, usual, 3 if about else 4)
                text += f" ({about}{shown}; expected {beside(usual, value, 3)})"
            clauses.append(text)
    return ", and ".join(clauses)


def _groups(groups: Indices, rows: Indices) -> str:
    sizes, text = np.bincount(groups[rows]), ""
    for group in np.flatnonzero(sizes[1:])[:2]:
        size, ordinal = sizes[group + 1], _ORDINALS[group] if group < len(_ORDINALS) else "further"
        if size == 1:  # New rows, against a saved fit.
            text += f" {'It' if len(rows) == 1 else 'One'} belongs to a {ordinal} group."
        else:
            which = "These" if size == len(rows) else "Another" if text else "Of these,"
            text += f" {which} {size:,} rows form a {ordinal} group."
    return text


def _culprits(faults: list[Fault], count: int, columns: pd.Index) -> str:
    """The columns of a fault that most of the rows have, or else of all faults if they are few."""
    main = max(faults, key=lambda fault: fault.sharing)
    at = np.flatnonzero(np.any([fault.signs for fault in faults], axis=0))
    rows = sum(fault.sharing for fault in faults)
    if 2 * main.sharing > count:
        at, rows = np.flatnonzero(main.signs), main.sharing
    elif len(at) > 4:
        return ""
    if not len(at):
        return ""
    blame = f"; {name_lines(columns, at, 'column', 4)} {'is' if len(at) == 1 else 'are'} to blame"
    return blame + f" for {rows:,} of them" * (rows < count)


def _doubtful(
    rows: Indices,
    names: pd.Index,
    more: bool,
    chance: float,
    explained: bool,
    blame: Flags,
    columns: pd.Index,
) -> str:
    """The flagged rows that could each be a clean one."""
    flags = counted(len(rows), "more row" if more else "row")
    flags += f" {'is' if len(rows) == 1 else 'are'} flagged"
    expected = f"about {chance:,.0f}" if chance > 0.5 else "less than one"
    if explained:
        which = f": {name_lines(names, rows, 'row')}" if len(rows) <= 6 else ""
        return f"{flags}, which chance can explain (it flags {expected}){which}."
    usual = np.flatnonzero(blame.mean(axis=0) > 0.5)
    why = f", and most are off in {name_lines(columns, usual, 'column')}" if len(usual) else ""
    return f"{flags}, where chance would flag {expected}. Some are probably real{why}."
