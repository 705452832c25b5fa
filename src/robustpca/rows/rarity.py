"""P-values past the cut-off, from the tail that the flagged rows themselves show.

The fit's own law is made for the bulk of the rows. Far out it would call the top of a skewed
column impossible. But that column's tail must not hide an error in another, so a row is also
judged without its cells in such tails.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from robustpca.base.types import Floats
from robustpca.rows import tuning
from robustpca.rows.cutoffs import Tail
from robustpca.stats.columns import Columns

Squared = Callable[[Floats], Floats]


class Rarity(NamedTuple):
    low: Floats  # a cell outside these two lies in its column's long tail
    high: Floats
    whole: Tail  # of squared distances
    rest: Tail  # of those without the cells in long tails
    reach: float  # a squared distance past this lies a leap beyond the tail

    def p_values(self, X: Floats, squared_of: Squared) -> Floats:
        """For flagged rows. The second test doubles its p-value, as Bonferroni's bound asks."""
        squared = squared_of(X)
        found = self.whole.p_values(squared)
        if np.isinf([self.low, self.high]).all():
            return found
        rest = np.where(squared > self.reach, squared, squared_of(self.without_tails(X)))
        return np.minimum(found, 2 * self.rest.p_values(rest))

    def without_tails(self, X: Floats) -> Floats:
        return np.where((self.low > X) | (self.high < X), np.nan, X)


def long_sides(columns: Columns) -> Floats:
    """1 for a column with a long tail upwards, −1 for one downwards, and else 0."""
    return np.sign(columns.rate) * (columns.skew > tuning.CLEAR_SKEW)


def rarity_of(X: Floats, columns: Columns, squared_of: Squared, tail: Tail, level: float) -> Rarity:
    """From ordinary rows X, with any errors that no gap has set apart."""
    skewed = long_sides(columns)
    start = tuning.TAIL_START * np.maximum(columns.spread, columns.jump * (columns.side != 0))
    low = np.where(skewed < 0, columns.center - start, -np.inf)
    high = np.where(skewed > 0, columns.center + start, np.inf)
    top = _top(squared := squared_of(X), len(X))
    whole = _far_tail(top, tail, level, bool(skewed.any()))
    found = Rarity(
        low, high, whole, whole, tuning.WIDEST_LEAP * top.max(initial=tail.cutoff(level))
    )
    if not skewed.any():
        return found
    outer = X[np.argsort(-squared)[: len(X) // 4 + tuning.FAR_ROWS]]
    top = _top(squared_of(found.without_tails(outer)), len(X))
    return found._replace(rest=_far_tail(top, tail, level, False))


def _top(squared: Floats, count: int) -> Floats:
    """The largest of `count` rows' squared distances, in falling order, but for any past a leap."""
    top = np.sort(squared)[::-1][: max(int(tuning.FAR_SHARE * count), tuning.FAR_ROWS) + 1]
    if 2 * len(top) > count or top[-1] <= 0:
        return top[:0]
    gaps = -np.diff(np.log(top))
    return top[np.flatnonzero(gaps > np.log(tuning.WIDEST_LEAP)).max(initial=-1) + 1 :]


def _far_tail(top: Floats, tail: Tail, level: float, skewed: bool) -> Tail:
    """`tail`, or one with its cut-off and fewer degrees of freedom.

    Of the laws that the `top` allows, it is the lightest; or the heaviest, if columns are `skewed`.
    """
    if len(top) < tuning.FAR_ROWS / 2:
        return tail
    freedoms = np.geomspace(min(tail.freedom, 100), min(tail.freedom, 0.5), 24)
    cutoff = tail.cutoff(level)
    laws = [tail, *(Tail(tail.dimensions, f).with_cutoff(cutoff, level) for f in freedoms)]
    likelihoods = np.array([_likelihood(law, top) for law in laws])
    allowed = np.flatnonzero(likelihoods >= likelihoods.max() - tuning.FAR_DOUBT[skewed])
    return laws[allowed[-1 if skewed else 0]]


def _likelihood(law: Tail, top: Floats) -> float:
    """Of values that pass the last one. The largest few may be errors: they only pass the next."""
    a, b, ratios = (
        law.dimensions / 2,
        law.freedom / 2,
        top[tuning.CENSORED : -1] / law.scale / law.freedom,
    )
    densities = a * np.log(ratios) - (a + b) * np.log1p(ratios) - special.betaln(a, b)
    censored, passed = np.log(law.p_values(top[[tuning.CENSORED, -1]]) + 1e-300)
    return float(densities.sum() + tuning.CENSORED * censored - (len(top) - 1) * passed)
