"""Alarms as episodes, and what a blamed sensor should have read."""

from typing import NamedTuple

import numpy as np
from scipy import special

from robustpca.base.types import Floats, Indices
from robustpca.series.monitor.charts import MOST_BLAMED
from robustpca.series.monitor.fit import FORGOTTEN, Fit
from robustpca.stats.linalg import row_squares, standardized
from robustpca.stats.robust import largest, median

# An episode is over when this many rows pass with no alarm: the charts have then forgotten it.
QUIET = FORGOTTEN
# An episode names the sensors that have this share of the first one's votes.
_SHARE_OF_BLAME = 0.25


class Episode(NamedTuple):
    first: int
    last: int
    alarms: int
    score: float
    votes: Floats  # for each sensor, the scores of the rows that name it, each over its rank

    @property
    def blamed(self) -> Indices:
        most = largest(self.votes, MOST_BLAMED)
        return most[self.votes[most] >= _SHARE_OF_BLAME * self.votes.max()]

    def then(self, later: "Episode") -> "Episode":
        alarms, score = self.alarms + later.alarms, max(self.score, later.score)
        return Episode(self.first, later.last, alarms, score, self.votes + later.votes)


def episodes_of(scores: Floats, blamed: Indices, width: int, offset: int = 0) -> list[Episode]:
    """In order of time. The rows count from `offset`."""
    alarms, found = np.flatnonzero(blamed[:, 0] >= 0), []
    for rows in (
        np.split(alarms, np.flatnonzero(np.diff(alarms) > QUIET) + 1) if len(alarms) else ()
    ):
        named = blamed[rows] >= 0
        weights = scores[rows, None] / np.arange(1, MOST_BLAMED + 1)
        votes = np.bincount(blamed[rows][named], weights[named], width).astype(float)
        first, last = (offset + rows[[0, -1]]).tolist()
        found.append(Episode(first, last, len(rows), float(scores[rows].max()), votes))
    return found


def expected(fit: Fit, X: Floats, during: slice, blamed: Indices, level: float) -> Floats:
    """3 × rows × blamed sensors: the lowest, the likeliest and the highest reading of a good plant.

    The other sensors tell, if they are sound `during` the episode. Else only the good period can.
    """
    Z = standardized(X, fit.charts.center, fit.charts.unit)
    others = np.setdiff1d(np.flatnonzero(~np.isnan(Z).any(axis=0)), blamed)
    root = np.linalg.cholesky((fit.covariance + np.diag(fit.wander))[np.ix_(others, others)])
    whitened = np.linalg.solve(root, Z[:, others].T).T
    links = np.linalg.solve(root, fit.covariance[np.ix_(others, blamed)])
    if len(others) and median(row_squares(whitened[during])) > special.chdtri(len(others), level):
        links *= 0
    deviations = np.sqrt(np.maximum(fit.covariance.diagonal()[blamed] - row_squares(links.T), 0))
    band = np.multiply.outer([-1, 0, 1], -special.ndtri(level / 2) * deviations)[:, None]
    return fit.charts.center[blamed] + fit.charts.unit[blamed] * (whitened @ links + band)
