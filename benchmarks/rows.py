"""Bad rows: false alarms, clusters, public tables and speed, beside scikit-learn's MinCovDet.

python -m benchmarks.rows [FOLDER], where FOLDER holds buxton.csv, hbk.csv and the others.
"""

import sys
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import chi2
from sklearn.covariance import MinCovDet

from benchmarks import labelled, ordinary, tables
from benchmarks.measure import seconds, table
from robustpca import RobustPCA

# Olive's standard deviations for Buxton's data: RMVN on the correlation matrix.
BUXTON = [1.3323400, 1.1548879, 0.9988643, 0.8182741, 0.4730769]
# Each false-alarm rate is measured on at least this many rows.
ROWS_SCORED = 4000
WIDTHS = (2, 5, 10, 20)


def flags(X):
    return RobustPCA().fit(X).outliers_


def their_flags(X):
    distances = MinCovDet(random_state=0).fit(X).dist_
    return distances > chi2.isf(0.025, X.shape[1])


def public_tables(folder):
    for name, known in tables.KNOWN_OUTLIERS.items():
        X, counts = pd.read_csv(folder / f"{name}.csv").to_numpy(), []
        for found in (flags(X), their_flags(X)) if len(X) > X.shape[1] else (flags(X),):
            hits = found[np.array(known) - 1].sum()
            counts += [hits, found.sum() - hits]
        yield name, len(known), *counts, *["too wide"] * (4 - len(counts))


def against_olive(folder):
    model = RobustPCA(method="rmvn", scale=True).fit(pd.read_csv(folder / "buxton.csv"))
    found = model.explained_variance_**0.5
    for name, deviations in (("rmvn", found), ("Olive", BUXTON)):
        yield name, *(f"{each:.7f}" for each in deviations)


def false_alarms():
    for ratio in (5, 10, 20, 100, 1000):
        rates = []
        for columns in WIDTHS:
            rows = ratio * columns
            seeds = range(ROWS_SCORED // rows + 1)
            rates.append(np.mean([flags(tables.normal(seed, rows, columns)) for seed in seeds]))
        yield ratio, *(f"{rate:.1%}" for rate in rates)


def far_from_normal():
    for kind in ordinary.KINDS:
        made = [kind(np.random.default_rng(seed), 1000) for seed in range(4)]
        rates = (np.mean([judge(X) for X in made]) for judge in (flags, their_flags))
        yield kind.__name__.replace("_", " "), *(f"{rate:.1%}" for rate in rates)


def honesty(kind, seed, rows=800):
    """Clean rows flagged; whether one is past p = 0.01 / rows; planted rows flagged."""
    X = kind(rng := np.random.default_rng(seed), rows)
    report = RobustPCA().fit(X).diagnose(X)
    planted, (spoilt, _) = ordinary.with_planted(X, rng)
    return report.outlier.mean(), report.p_value.min() < 0.01 / rows, flags(planted)[spoilt].mean()


def skewed():
    found = {
        kind.__name__.replace("_", " "): np.mean([honesty(kind, seed) for seed in range(20)], 0)
        for kind in ordinary.SKEWED
    }
    found["mean"] = np.mean(list(found.values()), axis=0)
    return ([name, *(f"{rate:.1%}" for rate in rates)] for name, rates in found.items())


def suite(folder):
    """For the ablation. Flags of clean rows count three times, as their targets are finer."""

    def clean(kind, seed):
        flagged, certain, found = honesty(kind, seed, 500)
        return {"flagged": -3 * flagged, "false certainty": -float(certain), "found": found}

    def damaged(X, bad):
        found = flags(X)
        return {"flagged": -3 * found[~bad].mean(), "found": found[bad].mean()}

    def real(X, outlier):
        ranking, flagged, found = labelled.quality(X, outlier)
        return {"ROC AUC": ranking, "normal rows flagged": -flagged, "outliers flagged": found}

    cases = {}
    for name, *rest in labelled.labelled_tables(folder / "labelled") if folder else ():
        cases[name] = partial(real, *rest)
    for name, known in tables.KNOWN_OUTLIERS.items() if folder else ():
        X = pd.read_csv(folder / "tables" / f"{name}.csv").to_numpy()
        cases[name] = partial(damaged, X, np.isin(np.arange(len(X)) + 1, known))
    for kind, seed in product((*ordinary.SKEWED, *ordinary.KINDS), range(3)):
        cases[f"{kind.__name__} {seed}"] = partial(clean, kind, seed)
    for key in product((2, 5, 20), (0.2, 0.4), (1, 0), (0.05, 1)):
        cases[f"cluster {key}"] = partial(damaged, *tables.with_cluster(0, 40 * key[0], *key))
    for key in product((500, 2000), (0.08, 0.15), (5,)):
        cases[f"shifted {key}"] = partial(damaged, *tables.shifted(0, *key))
    for shape in ((30, 200), (60, 40), (100, 400)):
        cases[f"spectra {shape}"] = partial(damaged, *tables.spectra(0, *shape))
    return cases


def clusters():
    for share, ratio in ((0.2, 40), (0.4, 40), (0.4, 10)):
        hits, alarms = [], []
        for columns, thin, width, seed in product(WIDTHS, (1, 0), (0.05, 1), range(5)):
            X, cluster = tables.with_cluster(seed, ratio * columns, columns, share, thin, width)
            found = flags(X)
            hits.append(found[cluster].mean())
            alarms.append(found[~cluster].mean())
        yield f"{share:.0%}", ratio, f"{np.mean(hits):.1%}", f"{np.mean(alarms):.1%}"


def speed():
    large = tables.with_cluster(0, 400_000, 20, 0.1, thin=False, width=1)[0]
    X = large[:100_000]
    peer = seconds(lambda: MinCovDet(random_state=0).fit(X), repeats=1, warm=False)
    for method in ("auto", "rmvn"):
        model = RobustPCA(method=method)
        ours, longer = (seconds(lambda m=model, X=part: m.fit(X), 5) for part in (X, large))
        yield method, f"{ours:.3f}", f"{peer:.1f}", f"{peer / ours:.0f}", f"{longer:.3f}"


def main(folder=None):
    warnings.simplefilter("ignore")
    if folder is None:
        print("\nClassic tables: skipped, as no folder was given")
    else:
        counts = "found", "others flagged", "MinCovDet: found", "MinCovDet: others"
        table("Classic tables", ["table", "known outliers", *counts], public_tables(Path(folder)))
        title = "Buxton's data: the components' standard deviations"
        table(title, ["source", *"12345"], against_olive(Path(folder)))
    title = "Normal rows flagged at the level of 2.5%"
    table(title, ["rows a column", *(f"{width} columns" for width in WIDTHS)], false_alarms())
    title = "Rows flagged in clean tables that are far from normal"
    table(title, ["1000 rows of", "robustpca", "MinCovDet"], far_from_normal())
    columns = [
        "800 rows of",
        "flagged",
        "tables with a row past p = 0.01 / n",
        "planted rows found",
    ]
    table("Skewed tables with no fault", columns, skewed())
    table(
        "A far cluster, tight or wide, on the thinnest or longest axis; 2 to 20 columns",
        ["its share", "rows a column", "its rows flagged", "other rows flagged"],
        clusters(),
    )
    times = "seconds", "MinCovDet's", "times faster", "seconds for four times the rows"
    table("Speed at 100000×20", ["method", *times], speed())


if __name__ == "__main__":
    main(*sys.argv[1:2])
