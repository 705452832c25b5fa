"""Choose the index sets, and read the subspace off their null vectors.

Each index set is r *anchor* features and one more. Its null vector says which mix of the anchors
that feature is, so the kernel of Aᵀ is the identity on the anchors and those mixes elsewhere: d×r
numbers, and no d×d matrix. Anchors of nearly the largest volume keep every mix small.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.linalg import qr

from robustpca.base.types import Floats, Indices
from robustpca.cells.paper.search import SIZING_ROWS, Budget, LineSearch, Scaled

# Given anchors and other features: each of those as a mix of the anchors.
Relate = Callable[[Indices, Indices], LineSearch]

# Random anchors fail if one is ruined or repeats another. With a tenth of the features ruined, at
# rank 5, eight tries all fail once in a thousand.
TRIES = 8
# Features tried before some anchors are given up, in case the first is the ruined one.
PROBES = 2
# Candidates for each anchor: the best r of 4r random features are well conditioned.
CANDIDATES = 3
# A feature may lack clean samples only where these anchors are bad or missing, so others try too.
ROUNDS = 6


def find_basis(
    data: Scaled, rank: int, relate: Relate, budget: Budget, rng: Generator
) -> tuple[LineSearch, Indices]:
    """A (features, rank) basis of the subspace, and the anchors on which it is the identity."""
    features = data.X.shape[1]
    first = anchors = _choose_anchors(data, rank, relate, budget, rng)
    basis, found = np.zeros((features, rank)), np.zeros(features, dtype=bool)
    basis[anchors], found[anchors] = np.eye(rank), True
    for _ in range(ROUNDS):
        pending = np.flatnonzero(~found)
        mixes = relate(anchors, pending)
        basis[pending], found[pending] = mixes.coefficients @ basis[anchors], mixes.found
        if found.all() or budget.spent:
            break
        others = rng.permutation(np.flatnonzero(found & basis.any(axis=1)))[: CANDIDATES * rank]
        anchors = others[_widest(basis[others])]
    if found.sum() == rank:
        found[:] = False  # Nothing vouches for the anchors either.
    return LineSearch(basis, found), first


def _choose_anchors(
    data: Scaled, rank: int, relate: Relate, budget: Budget, rng: Generator
) -> Indices:
    """Relate a few features to random anchors, and keep the most independent of them all."""
    eligible = _fullest_features(data.X, rank, rng)
    for _ in range(TRIES):
        drawn = rng.permutation(eligible)[: (CANDIDATES + 1) * rank + PROBES]
        anchors, others = drawn[:rank], drawn[rank:]
        probes = relate(anchors, others[:PROBES])
        if probes.found.any():
            rest = relate(anchors, others[PROBES:])
            found = np.concatenate([np.ones(rank, dtype=bool), probes.found, rest.found])
            mixes = np.vstack([np.eye(rank), probes.coefficients, rest.coefficients])
            if found[rank:].mean() >= 0.5:
                return drawn[found][_widest(mixes[found])]
        if budget.spent:
            break
    budget.meter[1] = 0
    return anchors


def _fullest_features(X: Floats, rank: int, rng: Generator) -> Indices:
    """Features that are mostly zero or missing would anchor few samples."""
    rows = rng.choice(len(X), min(len(X), SIZING_ROWS), replace=False)
    counts = np.sum([np.abs(X[row]) > 0 for row in rows], axis=0)
    return np.flatnonzero(counts >= 0.75 * np.sort(counts)[-rank - 1])


def _widest(rows: Floats) -> Indices:
    """As many rows as there are columns, greedily of the largest volume."""
    return qr(rows.T, mode="r", pivoting=True)[1][: rows.shape[1]]
