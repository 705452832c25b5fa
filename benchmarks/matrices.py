"""Flags and repairs of `decompose` on real matrices with added spikes and gaps.

python -m benchmarks.matrices FOLDER [SEED], where FOLDER holds .npz files with an array X.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn.impute import KNNImputer

import robustpca as rp
from benchmarks.measure import seconds, table


def real_matrices(folder):
    return {path.stem: np.load(path)["X"] for path in sorted(Path(folder).glob("*.npz"))}


def damage(X, seed):
    """A copy with 5% of the cells 3 to 6 column deviations off and 10% hidden; those cells."""
    rng, deviation = np.random.default_rng(seed), np.nanstd(X, axis=0)
    fate = rng.choice(3, X.shape, p=[0.85, 0.05, 0.1]) * (np.isfinite(X) & (deviation > 0))
    spikes = rng.uniform(3, 6, X.shape) * np.where(rng.random(X.shape) < 0.5, -1, 1) * deviation
    return np.choose(fate, [X, X + spikes, np.nan]), fate == 1, fate == 2


def f_measure(flags, truth):
    return 2 * np.sum(flags & truth) / (np.sum(flags) + np.sum(truth))


def repair_error(repaired, X, cells):
    """The mean distance from the true values, in column deviations."""
    rows, columns = np.nonzero(cells)
    return np.mean(np.abs(repaired - X)[rows, columns] / np.nanstd(X, axis=0)[columns])


def by_median(X):
    """Flags past 3 scaled MADs of the column, and the column's median as their repair."""
    center = np.nanmedian(X, axis=0)
    flags = np.abs(X - center) > 3 * 1.4826 * np.nanmedian(np.abs(X - center), axis=0)
    return flags, np.where(flags | np.isnan(X), center, X)


def by_neighbours(X, spiked):
    """KNNImputer on scaled columns. It cannot find the spikes, so it is told where they are."""
    X = np.where(spiked, np.nan, X)
    center, unit = np.nanmean(X, axis=0), np.nanstd(X, axis=0) + 1e-300
    return KNNImputer().fit_transform((X - center) / unit) * unit + center


def scores(X, seed):
    damaged, spiked, hidden = damage(X, seed)
    parts, (flags, by_column) = rp.decompose(damaged), by_median(damaged)
    repairs = parts.repaired, by_column, by_neighbours(damaged, spiked)
    return [
        *(f_measure(found, spiked) for found in (parts.outliers, flags)),
        *(repair_error(repaired, X, spiked | hidden) for repaired in repairs),
        100 * rp.decompose(X).outliers.mean(),
        seconds(lambda: rp.decompose(damaged).repaired),
        seconds(lambda: by_neighbours(damaged, spiked)),
    ]


def main(folder=None, seed=0):
    if folder is None:
        return print("\nReal matrices: skipped, as no folder was given")
    warnings.simplefilter("ignore", rp.UnreliableWarning)
    found = {
        f"{name}, {len(X)}×{X.shape[1]}": scores(X, int(seed))
        for name, X in real_matrices(folder).items()
    }
    found["mean"] = np.mean(list(found.values()), axis=0)
    columns = "F", "median's F", "repair error", "median's", "KNN's", "% flagged untouched"
    rows = ([name, *(f"{value:.3f}" for value in values)] for name, values in found.items())
    return table("Real matrices", ["matrix", *columns, "seconds", "KNN's seconds"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:3])
