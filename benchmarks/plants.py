"""Alarms and blame of `Monitor`, beside classical PCA with T² and SPE.

python -m benchmarks.plants [FOLDER], where FOLDER holds a .npz file for each run: `good`, the rows
to fit; `later`, the rows that follow; and `faulty`, a flag for each of those. Runs whose names
start with the same word are pooled by row, as on SKAB's leaderboard.
"""

import sys
import tracemalloc
from collections import deque
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.metrics import f1_score

import robustpca as rp
from benchmarks import plant_cases
from benchmarks.logs import show
from benchmarks.measure import seconds, table

LEVEL, FEWEST_SOUND, SPOILED_SEEDS = 0.01, 100, 5


def real_plants(folder):
    plants = {}
    for path in sorted(Path(folder).glob("*.npz")):
        with np.load(path) as run:
            parts = run["good"].astype(float), run["later"].astype(float), run["faulty"]
        plants.setdefault(path.stem.split("_")[0], []).append(parts)
    return plants


def by_monitor(good, later):
    """Each later row's alarm, and the column that is blamed first."""
    found = rp.Monitor(LEVEL).fit(good).diagnose(later)
    return found["alarm"].to_numpy(), found["blame"].str[0].to_numpy()


def by_classical_pca(good, later):
    """90% of the variance, Box's limit for SPE, and the largest contribution to it."""
    mean, deviation = np.nanmean(good, axis=0), np.nanstd(good, axis=0)
    good, later = (np.nan_to_num((X - mean) / deviation) for X in (good, later))
    pca = PCA(0.9).fit(good)
    before, after = ((X - pca.inverse_transform(pca.transform(X))) ** 2 for X in (good, later))
    mean, variance = before.sum(axis=1).mean(), before.sum(axis=1).var()
    spe_limit = stats.chi2.isf(LEVEL, 2 * mean**2 / variance) * variance / (2 * mean)
    count, rank = len(good), pca.n_components_
    t2_limit = stats.f.isf(LEVEL, rank, count - rank) * rank * (count - 1) / (count - rank)
    t2 = (pca.transform(later) ** 2 / pca.explained_variance_).sum(axis=1)
    return (t2 > t2_limit) | (after.sum(axis=1) > spe_limit), after.argmax(axis=1)


def real_figures(runs, method=by_monitor, spoiler=None, seed=0):
    """`early` counts the alarms before a run's fault: after it, a plant may stay changed."""
    rng, alarms = np.random.default_rng(seed), []
    for good, later, faulty in runs:
        good = plant_cases.spoiled(good, later[faulty], spoiler, rng) if spoiler else good
        alarms.append(method(good, later)[0])
    alarm, faulty = np.concatenate(alarms), np.concatenate([run[2] for run in runs])
    early = np.concatenate([run[2].cumsum() == 0 for run in runs])
    return {
        "F": f1_score(faulty, alarm),
        "detected": alarm[faulty].mean(),
        "false": alarm[~faulty].mean(),
        "early": alarm[early].mean(),
    }


def bias_figures(good, later, column, method=by_monitor):
    """One sensor reads three of its deviations too high, in the second half of `later`."""
    later, half = later.copy(), len(later) // 2
    later[half:, column] += 3 * np.nanstd(good[:, column])
    alarm, blamed = method(good, later)
    right = blamed[half:][alarm[half:]] == column
    return {
        "false": alarm[:half].mean(),
        "bias detected": alarm[half:].mean(),
        "blamed first": right.mean() if len(right) else np.nan,
    }


def real_blame(runs, method=by_monitor):
    """`bias_figures` for each sensor in turn, on the rows before each run's fault."""
    found = pd.DataFrame(
        bias_figures(good, later[faulty.cumsum() == 0], column, method)
        for good, later, faulty in runs
        for column in range(good.shape[1])
        if not faulty[:FEWEST_SOUND].any()
    )
    detected = found["bias detected"]
    return detected.mean(), (detected * found["blamed first"]).sum() / detected.sum()


def generated(kind, seed, method=by_monitor):
    rng = np.random.default_rng(seed)
    count = (400, 1000, 3000)[seed % 3]
    X = kind(rng, count + 2000)
    return bias_figures(X[:count], X[count:], rng.integers(X.shape[1] - 2), method)


def episode_figures(kind, seed):
    """A faint bias, which flickers about the limit, and later a gross one in two sensors."""
    X = kind(np.random.default_rng(seed), 3000)
    good, later = X[:1000], X[1000:]
    later[200:700, 1] += 0.35 * np.nanstd(good[:, 1])
    later[1200:1400, [2, 3]] += 50 * np.nanstd(good[:, [2, 3]], axis=0)
    monitor = rp.Monitor(LEVEL).fit(good)
    episodes = monitor.episodes(later)
    return {
        "one line for a faint fault": 1 / max(len(episodes.query("200 <= end and start < 700")), 1),
        "a line of its own for the next": episodes["start"][0] > 1100,
        "named, and no other": set(episodes["blame"][0]) == {2, 3},
        "quiet after a gross fault": 1 - monitor.diagnose(later)["alarm"][1400:1450].mean(),
    }


def generated_figures(method=by_monitor, seeds=12):
    found = {
        kind.__name__: pd.DataFrame(generated(kind, seed, method) for seed in range(seeds))
        for kind in plant_cases.KINDS
    }
    return pd.DataFrame(
        {name: {**each.mean(), "false, worst": each["false"].max()} for name, each in found.items()}
    ).T


def suite(folder):
    """For the ablation."""

    def signed(job, prefix):
        return {
            f"{prefix}: {name}": -value if name in ("false", "early") else value
            for name, value in job().items()
        }

    cases = {}
    for name, runs in real_plants(folder / "plants").items() if folder else ():
        for how in (None, *plant_cases.SPOILERS):
            job = partial(real_figures, runs, spoiler=how)
            cases[f"{name}, {how}"] = partial(signed, job, f"{name}{', spoiled' * bool(how)}")
    for kind, seed in product(plant_cases.KINDS, range(3)):
        cases[f"{kind.__name__} {seed}"] = partial(signed, partial(generated, kind, seed), "made")
    for kind in plant_cases.KINDS:
        cases[f"{kind.__name__}, episodes"] = partial(episode_figures, kind, 0)
    return cases


def times():
    X = plant_cases.sluggish(np.random.default_rng(0), 1_005_000, 50)
    good, later = X[:5000], X[5000:]
    monitor = rp.Monitor().fit(good)
    for (state, bias), rank in product({"good": 0, "alarming": 3}.items(), (5, 50)):
        rows, pca = later + bias * (np.arange(50) == 7), PCA(rank).fit(good)
        ours = seconds(partial(monitor.diagnose, rows), 5)
        peer = seconds(lambda pca=pca, rows=rows: pca.inverse_transform(pca.transform(rows)), 5)
        yield state, rank, f"{ours:.2f}", f"{peer:.2f}", f"{ours / peer:.2f}"


def stream_costs():
    X = plant_cases.sluggish(np.random.default_rng(0), 55_000, 50)
    monitor = rp.Monitor().fit(X[:5000])
    for count in (5000, 50_000):

        def run(count=count):
            deque(monitor.stream(iter(X[-count:])), 0)

        took = seconds(run, 1)
        tracemalloc.start()
        run()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield f"{count:,}", f"{1e6 * took / count:.0f}", f"{peak / 1e3:.0f}"


def main(folder=None):
    methods = {"Monitor": by_monitor, "classical PCA": by_classical_pca}
    if folder is None:
        print("\nReal plants: skipped, as no folder was given")
    for name, runs in real_plants(folder).items() if folder else ():
        found = {label: real_figures(runs, method) for label, method in methods.items()}
        for how in plant_cases.SPOILERS:
            each = (real_figures(runs, spoiler=how, seed=seed) for seed in range(SPOILED_SEEDS))
            found[f"Monitor, a tenth spoiled: {how}"] = pd.DataFrame(each).mean().to_dict()
        rows = ([label, *(f"{x:.3f}" for x in each.values())] for label, each in found.items())
        table(f"{name}, {len(runs)} runs", ["", *found["Monitor"]], rows)
        # Runs that share their good period would only repeat the first.
        distinct = {run[0].tobytes(): run for run in runs[::-1]}.values()
        blame = {label: real_blame(distinct, method) for label, method in methods.items()}
        rows = ([label, *(f"{x:.3f}" for x in each)] for label, each in blame.items())
        table(f"{name}, a biased sensor", ["", "detected", "blamed first, of the alarms"], rows)
    for label, method in methods.items():
        show(f"Generated plants: {label}", generated_figures(method))
    columns = ["rows", "PCA's components", "diagnose, s", "transform and inverse, s", "ratio"]
    table("A million rows of 50 columns", columns, times())
    table("A stream of 50 columns", ["rows", "µs a row", "peak kB"], stream_costs())


if __name__ == "__main__":
    main(*sys.argv[1:2])
