"""Bad rows: false alarms, clusters, public tables and speed, beside scikit-learn's MinCovDet.

python -m benchmarks.rows [FOLDER], where FOLDER holds buxton.csv, hbk.csv and the others.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.covariance import MinCovDet

from benchmarks import tables
from benchmarks.measure import heading, row, seconds
from robustpca import RobustPCA

# Olive's standard deviations for Buxton's data: RMVN on the correlation matrix.
BUXTON = [1.3323400, 1.1548879, 0.9988643, 0.8182741, 0.4730769]
# Each false-alarm rate is measured on at least this many rows.
ROWS_SCORED = 4000


def flags(X):
    return RobustPCA().fit(X).outliers_


def public_tables(folder):
    heading("Public tables")
    if folder is None:
        row("skipped", "no folder was given")
        return
    model = RobustPCA(method="rmvn", scale=True).fit(pd.read_csv(folder / "buxton.csv"))
    error = np.abs(model.explained_variance_**0.5 - BUXTON).max()
    row("Buxton, rmvn: error of the standard deviations", f"{error:.0e}", "1e-6", error < 1e-6)
    for name, known in tables.KNOWN_OUTLIERS.items():
        found = flags(pd.read_csv(folder / f"{name}.csv"))
        hits = found[np.array(known) - 1].sum()
        others, allowed = found.sum() - hits, max(3, (len(found) - len(known)) // 10)
        measured = f"{hits} of {len(known)} known, {others} others"
        row(name, measured, f"all, at most {allowed}", hits == len(known) and others <= allowed)


def false_alarms():
    heading("Clean rows flagged at the level of 2.5%")
    for ratio in (5, 10, 20, 100, 1000):
        rates = []
        for columns in (2, 5, 10, 20):
            seeds = range(ROWS_SCORED // (ratio * columns) + 1)
            rates.append(
                np.mean([flags(tables.normal(s, ratio * columns, columns)) for s in seeds])
            )
        low, high = min(rates), max(rates)
        case = f"normal, n = {ratio}p, p from 2 to 20"
        row(case, f"{low:.1%} to {high:.1%}", "1.5% to 4%", low >= 0.015 and high <= 0.04)
    for rows in (80, 1000):
        skewed = np.random.default_rng(0).lognormal(size=(ROWS_SCORED // rows, rows, 4))
        row(f"lognormal, {rows}×4", f"{np.mean([flags(X) for X in skewed]):.1%}")


def clusters():
    heading("A far cluster, tight or wide, on the thinnest or longest axis; p from 2 to 20")
    for share, ratio, target in ((0.2, 40, 0.99), (0.4, 40, 0.9), (0.4, 10, None)):
        hits, alarms = [], []
        for columns, thin, width, seed in product((2, 5, 10, 20), (1, 0), (0.05, 1), range(5)):
            X, cluster = tables.with_cluster(seed, ratio * columns, columns, share, thin, width)
            found = flags(X)
            hits.append(found[cluster].mean())
            alarms.append(found[~cluster].mean())
        hit, alarm = np.mean(hits), np.mean(alarms)
        case = f"{share:.0%} of n = {ratio}p rows"
        measured = f"{hit:.1%} of the cluster, {alarm:.1%} of the others"
        if target:
            row(case, measured, f"{target:.0%}, under 5%", hit >= target and alarm < 0.05)
        else:
            row(case, measured)


def speed():
    heading("Speed at 100000×20")
    large = tables.with_cluster(0, 400_000, 20, 0.1, thin=False, width=1)[0]
    X = large[:100_000]
    peer = seconds(lambda: MinCovDet(random_state=0).fit(X), repeats=1, warm=False)
    row("MinCovDet", f"{peer:.1f} s")
    for method, target in (("rmvn", 100), ("auto", 50)):
        model = RobustPCA(method=method)
        ours, longer = (seconds(lambda m=model, X=part: m.fit(X), 5) for part in (X, large))
        measured = f"{ours:.3f} s, {peer / ours:.0f} times faster"
        row(method, measured, f"{target} times", peer / ours >= target)
        row(f"{method}, four times the rows", f"{longer / ours:.1f} times as long", "about 4")


def main(folder=None):
    public_tables(Path(folder) if folder else None)
    false_alarms()
    clusters()
    speed()


if __name__ == "__main__":
    main(*sys.argv[1:2])
