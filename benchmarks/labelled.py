"""`RobustPCA` on real data: its flags on labelled tables, and its components on real matrices.

python -m benchmarks.labelled FOLDER, where FOLDER holds labelled/ (.npz files with the arrays X and
outlier) and matrices/.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from scipy.linalg import subspace_angles
from sklearn.covariance import MinCovDet
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from benchmarks.matrices import real_matrices
from benchmarks.measure import seconds, table
from robustpca import RobustPCA

COMPONENTS = 3


def labelled_tables(folder):
    for path in sorted(Path(folder).glob("*.npz")):
        with np.load(path) as arrays:
            yield path.stem, arrays["X"], arrays["outlier"].astype(bool)


def quality(X, outlier):
    """The ROC AUC, and the shares of the normal rows and of the outliers that are flagged."""
    model = RobustPCA().fit(X)
    flags = model.outliers_
    return (
        roc_auc_score(outlier, -model.score_samples(X)),
        flags[~outlier].mean(),
        flags[outlier].mean(),
    )


def beside_a_forest(X, outlier):
    forest = IsolationForest(random_state=0)
    times = [
        seconds(lambda m=model: m.fit(X).score_samples(X), 2) for model in (RobustPCA(), forest)
    ]
    theirs, flags = roc_auc_score(outlier, -forest.score_samples(X)), forest.predict(X) < 0
    return [*quality(X, outlier), theirs, flags[~outlier].mean(), flags[outlier].mean(), *times]


def with_gross_rows(X, kind, seed):
    """X and a tenth as many rows more: scattered by 4 deviations, or in a cluster that far off."""
    rng, count = np.random.default_rng(seed), len(X) // 10
    offsets = rng.normal(size=(count if kind == "scattered" else 1, X.shape[1]))
    rows = X[rng.choice(len(X), count)] + 4 * X.std(axis=0) * offsets
    return rng.permutation(np.vstack([X, rows]))


def angles(X, kind, seed=0):
    """The largest angle to X's own first components, in degrees: ours, PCA's and MinCovDet's."""
    damaged, truth = with_gross_rows(X, kind, seed), PCA(COMPONENTS, svd_solver="full").fit(X)
    found = [model(COMPONENTS).fit(damaged).components_.T for model in (RobustPCA, PCA)]
    # MinCovDet needs more rows than columns, so it gets the leading scores of a wide matrix.
    reduced = PCA(min(X.shape[1], len(X) // 3), svd_solver="full").fit(damaged)
    covariance = MinCovDet(random_state=0).fit(reduced.transform(damaged)).covariance_
    found.append(reduced.components_.T @ np.linalg.eigh(covariance)[1][:, -COMPONENTS:])
    return [np.degrees(subspace_angles(axes, truth.components_.T).max()) for axes in found]


def _rows(found, digits):
    found["mean"] = np.mean(list(found.values()), axis=0)
    return ([name, *(f"{value:.{digits}f}" for value in values)] for name, values in found.items())


def main(folder=None):
    if folder is None:
        return print("\nLabelled tables: skipped, as no folder was given")
    warnings.simplefilter("ignore")
    found = {
        name: beside_a_forest(*rest) for name, *rest in labelled_tables(Path(folder, "labelled"))
    }
    measures = ["ROC AUC", "normal rows flagged", "outliers flagged"]
    columns = [
        *measures,
        *(f"IsolationForest's {each}" for each in measures),
        "seconds",
        "its seconds",
    ]
    table("Labelled tables", ["table", *columns], _rows(found, 3))
    found = {
        name: [*angles(X, "scattered"), *angles(X, "cluster")]
        for name, X in real_matrices(Path(folder, "matrices")).items()
    }
    columns = [
        f"{kind}: {who}"
        for kind in ("scattered", "cluster")
        for who in ("ours", "PCA", "MinCovDet")
    ]
    return table("Angles to the untouched components", ["matrix", *columns], _rows(found, 1))


if __name__ == "__main__":
    main(*sys.argv[1:2])
