"""Repairs and episodes of `decompose` on logs: real ones, and generated ones with no fault.

python -m benchmarks.logs [FOLDER], where FOLDER holds .npz files with `values`, `times`, `columns`,
`job`, and the labels `rows` and `cells`: 1 for a fault, 0 for good, -1 for unknown.
"""

import sys
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage
from sklearn.metrics import average_precision_score

import robustpca as rp
from benchmarks import log_cases
from benchmarks.measure import seconds, table


def real_logs(folder):
    for path in sorted(Path(folder).glob("*.npz")):
        labels = dict(np.load(path))
        yield path.stem, pd.DataFrame(labels["values"], labels["times"], labels["columns"]), labels


def by_robustpca(log):
    """The rows' scores, the rows that are reported, and the repaired values."""
    parts, reported = rp.decompose(log), np.zeros(len(log), bool)
    for start, end in parts.episodes().query("kind != 'gap'")[["start", "end"]].to_numpy():
        reported |= (start <= log.index) & (log.index <= end)
    return parts.row_scores.to_numpy(), reported, parts.repaired.to_numpy()


def rolling_deviations(log, window=25):
    center = log.rolling(window, center=True, min_periods=1).median()
    distances = (log - center).abs()
    return (
        center,
        distances,
        1.4826 * distances.rolling(window, center=True, min_periods=1).median(),
    )


def by_hampel(log):
    center, distances, deviation = rolling_deviations(log)
    sizes = (distances / deviation.where(deviation > 0)).fillna(0)
    repaired = log.mask(sizes > 6, center)
    return sizes.max(axis=1).to_numpy(), (sizes > 6).any(axis=1).to_numpy(), repaired.to_numpy()


def _mean_over_runs(found, truth):
    runs, count = ndimage.label(truth)
    return list(ndimage.mean(found, runs, np.arange(count) + 1))


def figures(labels, scores, reported, repaired):
    """A cell that is made NaN counts as moved by one deviation of its column."""
    rows, values = labels["rows"], labels["values"]
    found = {"good rows reported": reported[rows == 0].mean()}
    if (rows == 1).any():
        found["recall"] = np.mean(_mean_over_runs(reported, rows == 1))
        known = rows >= 0
        found[f"AP, {labels['job']}"] = average_precision_score(rows[known], scores[known])
    if "cells" in labels:
        cells, changed = labels["cells"], repaired != values
        good = pd.DataFrame(np.where(cells == 0, values, np.nan))
        moved = ((repaired - good) / good.std(ddof=0)).mask(np.isnan(repaired) & good.notna(), 1)
        found["overwritten"] = changed[cells == 0].mean()
        found["harm"] = (moved**2).mean().max() ** 0.5
        if (cells == 1).any():
            found["mended"] = np.mean(np.hstack([*map(_mean_over_runs, changed.T, cells.T == 1)]))
    return found


def real_figures(folder, method=by_robustpca):
    found = {name: figures(labels, *method(log)) for name, log, labels in real_logs(folder)}
    return pd.DataFrame(found).T


def harm(kind, seed):
    rng = np.random.default_rng(seed)
    X = kind(rng, int(rng.choice([700, 2000, 5000])))
    damaged, cells = log_cases.with_faults(X, rng)
    kept, mended = (rp.decompose(log_cases.hourly(log)).repaired.to_numpy() for log in (X, damaged))
    return {
        "overwritten": np.mean(kept != X),
        "total moved": np.max(np.abs(np.nansum(kept, 0) - X.sum(0)) / np.abs(X).sum(0).clip(1e-9)),
        "mended": np.mean(np.abs(mended - X)[cells] < np.abs(damaged - X)[cells] / 4),
    }


def ordinary_figures(seeds=10):
    found = {
        kind.__name__: pd.DataFrame(harm(kind, seed) for seed in range(seeds)).mean()
        for kind in log_cases.KINDS
    }
    return pd.DataFrame(found).T


def suite(folder):
    """For the ablation. Shares of cells count ten times, as their targets are that much finer."""
    weights = {"good rows reported": -1, "harm": -1, "overwritten": -10, "total moved": -10}

    def signed(found, prefix=""):
        return {prefix + name: weights.get(name, 1) * value for name, value in found.items()}

    cases = {
        name: lambda log=log, labels=labels: signed(figures(labels, *by_robustpca(log)))
        for name, log, labels in (real_logs(folder / "logs") if folder else ())
    }
    for kind, seed in product(log_cases.KINDS, range(3)):
        cases[f"{kind.__name__} {seed}"] = lambda k=kind, s=seed: signed(harm(k, s), "ordinary: ")
    return cases


def times(rows):
    rng = np.random.default_rng(0)
    X = log_cases.wander(rng, rows, 3) @ rng.normal(size=(3, 20)) + rng.normal(0, 0.1, (rows, 20))
    X[rng.random(X.shape) < 0.001] += 5
    X[rows // 2 : rows // 2 + 500, 3] += 2
    log = pd.DataFrame(X, pd.date_range("2025-01-01", periods=rows, freq="s"))

    def review():
        parts = rp.decompose(log)
        return parts.repaired, parts.episodes()

    ours, peer = (
        seconds(job, 1, rows < 10**6) for job in (review, lambda: rolling_deviations(log))
    )
    return f"{rows:,}", f"{ours:.2f}", f"{peer:.2f}", f"{ours / peer:.2f}"


def show(title, found):
    rows = ([name, *(f"{x:.2g}" if x == x else "" for x in row)] for name, row in found.iterrows())
    table(title, ["", *found.columns], rows)


def main(folder=None):
    warnings.simplefilter("ignore", rp.UnreliableWarning)
    if folder is None:
        print("\nReal logs: skipped, as no folder was given")
    else:
        found = real_figures(folder)
        found.loc["mean"] = found.mean()
        found.loc["Hampel filter"] = real_figures(folder, by_hampel).mean()
        show("Real logs", found)
    found = ordinary_figures()
    found.loc["mean"] = found.mean()
    show("Logs with no fault, and with ten planted", found)
    columns = ["rows of 20 columns", "seconds", "rolling median and MAD", "ratio"]
    table("Time of a log", columns, map(times, (10**4, 10**5, 10**6)))


if __name__ == "__main__":
    main(*sys.argv[1:2])
