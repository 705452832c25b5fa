"""Straighten skewed columns with a shifted logarithm, so that a long tail is not flagged whole."""

from dataclasses import dataclass

import numpy as np

from robustpca.base.types import Flags, Floats

# A column is skewed if one of its outer deciles is this many times as far from the median as the
# other. Normal rows with a few near outliers among them stay under 1.15.
LOPSIDED = 1.3
# And the logarithm must raise the log-likelihood by this: one normal column in 2,000 does.
EVIDENCE = 6.0
# Once one column has shown that, the others need only this much (one normal column in 20).
SOME_EVIDENCE = 2.0
# The values of 1 + rate·z that are tried at the column's short end.
KNEES = 2.0 ** -np.arange(0.5, 8, 0.5)
# A sharp bend would make a far cluster of this share of cells piled at the short end (zeros).
PILED, MILD_KNEES = 0.03, 3
# Keeps the way back finite.
LARGEST_EXPONENT = 200


@dataclass(frozen=True)
class Bend:
    """log(1 + rate·z) / rate for each column, continued in a line where 1 + rate·z < knee."""

    rate: Floats  # 0 leaves a column as it is.
    knee: Floats

    def apply(self, Z: Floats) -> Floats:
        at = np.flatnonzero(self.rate)
        rate, knee, Z = self.rate[at], self.knee[at], Z.copy()
        inner = 1 + rate * Z[:, at]
        Z[:, at] = (np.log(np.maximum(inner, knee)) + np.minimum(inner / knee - 1, 0)) / rate
        return Z

    def undo(self, Z: Floats) -> Floats:
        at = np.flatnonzero(self.rate)
        rate, knee, Z = self.rate[at], self.knee[at], Z.copy()
        past = rate * Z[:, at] - np.log(knee)
        inner = knee * (np.exp(np.clip(past, 0, LARGEST_EXPONENT)) + np.minimum(past, 0))
        Z[:, at] = (inner - 1) / rate
        return Z

    def log_slope(self, Z: Floats) -> float:
        """The mean log Jacobian of a row, which makes likelihoods before and after comparable."""
        return -float(np.nanmean(np.log(np.maximum(1 + self.rate * Z, self.knee)), axis=0).sum())


def find_bend(Z: Floats, continuous: Flags) -> Bend | None:
    """The likeliest bend of the clean rows Z, in the `continuous` columns that need one."""
    rate, knee = np.zeros(Z.shape[1]), np.ones(Z.shape[1])
    ordered = np.sort(Z.T, axis=1)
    counts = len(Z) - np.isnan(Z).sum(axis=0)
    if not counts.all():
        return None
    deciles = np.rint(np.outer([0.1, 0.5, 0.9], counts - 1)).astype(int)
    below, above = np.diff(ordered[np.arange(len(rate)), deciles], axis=0)
    lopsided = np.maximum(below, above) > LOPSIDED * np.minimum(below, above)
    evidence = 0.0
    for column in np.flatnonzero(lopsided & continuous):
        cells = ordered[column, : counts[column]]
        if not cells[0] < 0 < cells[-1]:
            continue
        end = cells[0 if above[column] > below[column] else -1]
        piled = np.count_nonzero(cells == end) > max(PILED * len(cells), 2)
        knees = KNEES[:MILD_KNEES] if piled else KNEES
        rates = (knees - 1) / end
        logs = np.log1p(rates[:, None] * cells)
        narrowing = np.log(cells.std() * np.abs(rates) / logs.std(axis=1))
        gains = len(cells) * narrowing - logs.sum(axis=1)
        best = gains.argmax()
        if gains[best] > SOME_EVIDENCE:
            rate[column], knee[column] = rates[best], knees[best]
            evidence = max(evidence, gains[best])
    return Bend(rate, knee) if evidence > EVIDENCE else None
