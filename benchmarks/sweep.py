"""Can the verdict be trusted? Generated matrices over shape, rank, noise, errors and seed.

python -m benchmarks.sweep [CASES FOR EACH KIND OF NOISE AND OF ERROR]
"""

import sys
import warnings
from itertools import product

import numpy as np

import robustpca as rp
from benchmarks.measure import table

SHAPES = ((30, 12), (200, 6), (100, 40), (1000, 12), (40, 300), (300, 100))
NOISES = (
    "none",
    "faint",
    "strong",
    "by column",
    "bright rows",
    "proportional",
    "counts",
    "rounded",
)
ERRORS = (
    "none",
    "5% spikes",
    "20% spikes",
    "gaps and spikes",
    "rows",
    "block",
    "stuck 25%",
    "stuck 70%",
)


def case(noise, errors, seed):
    """(X, truth, deviation, wrong): the noise's deviation in each cell, and the damaged cells."""
    rng = np.random.default_rng([seed, NOISES.index(noise), ERRORS.index(errors)])
    height, width = shape = SHAPES[seed % len(SHAPES)]
    rank = rng.integers(1, min(min(shape) // 4, 8) + 1)
    if noise in ("bright rows", "proportional", "counts") or rng.random() < 0.3:
        truth = rng.uniform(0.2, 2, (height, rank)) @ rng.uniform(0.2, 2, (rank, width))
    else:
        truth = rng.normal(size=(height, rank)) @ rng.normal(size=(rank, width))
        truth += rng.choice([0, 20, 1000]) * rng.uniform(0.8, 1.2, width)
    X, truth, deviation = _with_noise(noise, truth, rng)
    size, wrong = truth.std(axis=0) + deviation, np.zeros(shape, bool)
    spikes = rng.choice([-1, 1], shape) * rng.uniform(4, 10, shape) * size
    start = rng.integers(height // 4)
    if errors.endswith("spikes"):
        wrong = rng.random(shape) < (0.2 if errors[0] == "2" else 0.05)
    elif errors == "rows":
        wrong[rng.permutation(height)[: height // 10]] = True
        spikes = rng.normal(size=shape) * 5 * size
    elif errors == "block":
        wrong[start : start + height // 4, : width // 4] = True
        spikes = np.full(shape, rng.uniform(2, 6) * size.mean())
    elif errors.startswith("stuck"):
        wrong[start : start + height * int(errors[-3:-1]) // 100, 0] = True
        spikes = rng.choice([0, X[start, 0]]) - X
    X = np.where(wrong, X + spikes, X)
    if errors.startswith("stuck"):
        X[wrong] = X[start, 0]
    if errors.startswith("gaps"):
        X[rng.random(shape) < 0.2] = np.nan
    return X, truth, deviation, wrong


def _with_noise(kind, truth, rng):
    size = np.full(truth.shape, truth.std(axis=0).mean())
    if kind in ("counts", "bright rows"):
        truth = truth / truth.mean() * (rng.choice([1, 5, 50]) if kind == "counts" else 300)
        truth *= rng.lognormal(0, 0.8, (len(truth), 1)) if kind == "bright rows" else 1
        return rng.poisson(truth).astype(float), truth, np.sqrt(truth)
    if kind == "rounded":
        truth = truth / size * rng.choice([1, 3, 30])
        return np.round(truth + rng.normal(0, 0.1, truth.shape)), truth, np.full(truth.shape, 0.3)
    deviation = {
        "none": 0 * size,
        "faint": 1e-3 * size,
        "strong": 0.3 * size,
        "by column": size * 10 ** rng.uniform(-2.5, -0.5, truth.shape[1]),
        "proportional": 0.03 * truth,
    }[kind]
    return truth + deviation * rng.normal(size=truth.shape), truth, deviation


def outcome(noise, errors, seed):
    """Unreliable; wrongly exact; a wild repair; over 5% of the clean cells flagged; the recall."""
    X, truth, deviation, wrong = case(noise, errors, seed)
    parts, trusted = rp.decompose(X), ~wrong.all(axis=1)
    sure, gross = parts.verdict != "unreliable", np.abs(X - truth) > 8 * deviation + 1e-6
    gross &= wrong & trusted[:, None]
    mended = (parts.outliers | np.isnan(X)) & trusted[:, None]
    off = np.abs(parts.repaired - truth) / (np.ptp(truth, axis=0) + 5 * deviation)
    exact = parts.verdict == "exact"
    return (
        not sure,
        exact and np.abs(parts.low_rank - truth)[trusted].max() > 1e-6 * np.abs(truth).max(),
        sure and bool((off[mended] > 1.5).any()),
        sure and parts.outliers[~wrong].mean() > 0.05,
        parts.outliers[gross].mean() if sure and gross.any() else np.nan,
    )


def main(cases=48):
    warnings.simplefilter("ignore")
    seeds = range(int(cases))
    found = np.array([outcome(*key) for key in product(NOISES, ERRORS, seeds)], float)
    found = found.reshape(len(NOISES), len(ERRORS), len(seeds), -1)
    groups = {f"noise: {name}": part for name, part in zip(NOISES, found, strict=True)}
    groups |= {f"errors: {name}": found[:, at] for at, name in enumerate(ERRORS)}
    groups[f"all {found[..., 0].size:,}"] = found
    columns = (
        "unreliable",
        'wrongly "exact"',
        "a wild repair",
        "over 5% false flags",
        "errors found",
    )
    rates = (
        [name, *(f"{rate:.1%}" for rate in np.nanmean(part.reshape(-1, 5), axis=0))]
        for name, part in groups.items()
    )
    table("Verdicts on generated matrices", ["cases", *columns], rates)


if __name__ == "__main__":
    main(*sys.argv[1:2])
