"""Tables with known outliers, for the benchmarks and the tests."""

import numpy as np
from scipy.stats import chi2, ortho_group

# The public tables' outliers, counted from 1, as their publishers give them.
KNOWN_OUTLIERS = {
    "buxton": range(61, 66),
    "hbk": range(1, 15),
    "wood": (4, 6, 8, 19),
    "stars": (11, 20, 30, 34),
    "octane": (25, 26, 36, 37, 38, 39),
}


def normal(seed, rows, columns):
    """Clean rows with correlated columns."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, columns)) @ rng.normal(size=(columns, columns))


def with_cluster(seed, rows, columns, share, thin, width, elongation=None):
    """A table, and which of its rows form a cluster at four times the 97.5% radius.

    The cluster lies on the thinnest or the longest axis, and is `width` times as wide as the
    rest. The longest axis is `elongation` times the thinnest; without it the variances are 1, 2, ….
    """
    rng = np.random.default_rng(seed)
    cluster = np.zeros(rows, bool)
    cluster[rng.choice(rows, round(share * rows), replace=False)] = True
    place = 4 * chi2.isf(0.025, columns) ** 0.5 * np.eye(columns)[0 if thin else -1]
    white = rng.normal(size=(rows, columns))
    white[cluster] = place + width * white[cluster]
    axes = np.geomspace(1, elongation, columns) if elongation else np.arange(1, columns + 1) ** 0.5
    return white * axes @ ortho_group.rvs(columns, random_state=rng), cluster


def shifted(seed, rows, share, shift):
    """Normal rows, and which of them are moved by `shift` deviations in one column."""
    X, moved = np.random.default_rng(seed).normal(size=(rows, 5)), np.arange(rows) < share * rows
    X[moved, 2] += shift
    return X, moved


def spectra(seed, rows, columns, noise=0.1):
    """Three factors and noise, and which rows (one in ten) have much more noise."""
    rng = np.random.default_rng(seed)
    bad = np.arange(rows) % 10 == 3
    factors = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, columns))
    return factors + np.where(bad, 1.0, noise)[:, None] * rng.normal(size=factors.shape), bad
