"""Flags and repairs of `decompose` on skewed matrices, and on real ones with spikes and gaps.

python -m benchmarks.matrices FOLDER [SEED], where FOLDER holds .npz files with an array X.
"""

import sys
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.impute import KNNImputer

import robustpca as rp
from benchmarks import cases, ordinary, sweep
from benchmarks.measure import seconds, table
from robustpca.datasets import dark_field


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


def harm(kind, seed, rows=800):
    """What `repaired` does to a matrix with no fault, and to one with some that none could miss."""
    X = kind(rng := np.random.default_rng(seed), rows)
    moves = rp.decompose(X).repaired - X
    planted, cells = ordinary.with_planted(X, rng)
    left = np.abs(rp.decompose(planted).repaired - X)[cells] / np.abs(planted - X)[cells]
    return {
        "overwritten": np.mean(moves != 0),
        "total moved": np.max(np.abs(moves.sum(axis=0)) / np.abs(X).sum(axis=0)),
        "mended": np.mean(left < 0.25),
    }


def suite(folder):
    """For the ablation. Shares of cells count ten times, as their targets are that much finer."""

    def real(X):
        damaged, spiked, hidden = damage(X, 0)
        parts = rp.decompose(damaged)
        error = repair_error(parts.repaired, X, spiked | hidden)
        return {"F": f_measure(parts.outliers, spiked), "repair error": -error}

    def skewed(kind, seed):
        weights = {"overwritten": -10, "total moved": -1, "mended": 1}
        return {name: weights[name] * value for name, value in harm(kind, seed, 500).items()}

    def swept(*key):
        unreliable, _, wild, false_flags, found = sweep.outcome(*key)
        return {"sound": 1 - (unreliable or wild or false_flags), "errors found": found}

    def known(X, truth):
        return {"recovery": -min(cases.error(rp.decompose(X).low_rank, truth), 1)}

    found = (
        {name: partial(real, X) for name, X in real_matrices(folder / "matrices").items()}
        if folder
        else {}
    )
    for kind, seed in product((*ordinary.SKEWED, *ordinary.MIXED), range(2)):
        found[f"{kind.__name__} {seed}"] = partial(skewed, kind, seed)
    for seed, key in enumerate(product(sweep.NOISES[1:], sweep.ERRORS)):
        found[", ".join(key)] = partial(swept, *key, seed)
    for case in (
        (200, 200, 15, 0.3),
        (300, 150, 20, 0.25),
        (300, 300, 26, 0.1),
        (30, 4000, 3, 0.05),
    ):
        found[f"{case}"] = partial(known, *cases.scattered(0, *case, noise=0.01))
    scene = dark_field(0, count=80, shape=(60, 80))
    found["swimmers"] = partial(known, *(part.reshape(80, -1) for part in scene[:2]))
    return found


def main(folder=None, seed=0):
    warnings.simplefilter("ignore", rp.UnreliableWarning)
    found = {
        kind.__name__.replace("_", " "): np.mean(
            [list(harm(kind, s).values()) for s in range(10)], 0
        )
        for kind in (*ordinary.SKEWED, *ordinary.MIXED)
    }
    found["mean"] = np.mean(list(found.values()), axis=0)
    columns = [
        "800 rows of",
        "good cells overwritten",
        "the most that a total moves",
        "planted errors mended",
    ]
    rows = ([name, *(f"{value:.2%}" for value in values)] for name, values in found.items())
    table("Matrices with no fault", columns, rows)
    if folder is None:
        return print("\nReal matrices: skipped, as no folder was given")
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
