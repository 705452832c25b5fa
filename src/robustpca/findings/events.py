"""Gather runs of bad cells that lie side by side into events, so that each is told once.

A table of runs has the columns `line`, `first`, `last`, `kind` and `score`, and the worst first.
"""

import numpy as np
import pandas as pd
from scipy import special

from robustpca.findings.chance import FALSE_ALARM

# The worst runs that an event may start from, besides the worst and the longest of each kind.
SEEDS = 40
# The kinds that mingle where every column is off.
_PASSING = ("spike", "shift", "drift")


def noise_bound(cells: int) -> float:
    """The score that normal noise seldom passes in any of so many cells."""
    return float(-special.ndtri(FALSE_ALARM / 2 / cells))


def runs_along(cells: pd.DataFrame, along: str, line: str) -> tuple[pd.DataFrame, pd.Series]:
    """The runs of neighbours that are off to one side, and the length of each cell's run."""
    cells = cells.sort_values([line, along])
    high = cells["value"] > cells["expected"]
    starts = (cells[line].diff() != 0) | (cells[along].diff() != 1) | (high != high.shift())
    first = np.flatnonzero(starts)
    lengths, heads = np.diff(first, append=len(cells)), cells.iloc[first]
    runs = {"line": heads[line], "first": heads[along], "last": heads[along] + lengths - 1}
    runs["kind"] = np.where(high.iloc[first], "high", "low")
    runs["score"] = np.hypot.reduceat(cells["score"].to_numpy(float), first)
    worst_first = pd.DataFrame(runs).sort_values("score", ascending=False, kind="stable")
    return worst_first, pd.Series(np.repeat(lengths, lengths), cells.index)


def events_of(runs: pd.DataFrame, lines: int) -> list[pd.DataFrame]:
    """Each event is a run, and those in other lines that cover about the same stretch."""
    runs = runs.reset_index(drop=True)
    first, last, kinds = runs["first"].to_numpy(), runs["last"].to_numpy(), runs["kind"]
    lengths, passing = last - first + 1, kinds.isin(_PASSING).to_numpy()
    seeds = {*runs.index[:SEEDS], *kinds.drop_duplicates().index}
    seeds |= set(pd.Series(lengths).groupby(kinds).idxmax())
    left, events, codes = np.ones(len(runs), bool), [], pd.factorize(kinds)[0]
    for seed in sorted(seeds):
        if not left[seed]:
            continue
        shared = (np.minimum(last, last[seed]) - np.maximum(first, first[seed]) + 1).clip(0) * left
        members = (2 * shared > lengths + lengths[seed] - shared) & (codes == codes[seed])
        within = passing & (2 * shared > lengths)
        if passing[seed] and 2 * shared[within].sum() > lengths[seed] * max(lines, 2):
            members = within
        events.append(runs[members])
        left &= ~members
    return sorted(events, key=lambda event: -score_of(event))


def score_of(event: pd.DataFrame) -> float:
    return float(np.hypot.reduce(event["score"].to_numpy()))
