"""Olive's Example 1: Buxton's measurements of 87 men, five of them misrecorded."""

import numpy as np
import pandas as pd

import robustpca as rp
from benchmarks.papers.page import table
from benchmarks.papers.published import BUXTON

COLUMNS, MEN = ["height", "len", "nasal", "bigonal", "cephalic"], 87
MISRECORDED = np.s_[60:65]


def read(path):
    try:
        X = pd.read_csv(path, usecols=COLUMNS)[COLUMNS].to_numpy(float)
    except ValueError as error:
        raise rp.InputError(f"{path} is not Buxton's table: {error}") from None
    if len(X) != MEN:
        raise rp.InputError(f"{path} has {len(X)} rows, but Buxton's table has {MEN}")
    return X


def write(page, path):
    X = read(path)
    clean = np.delete(X, MISRECORDED, axis=0)
    rows = []
    for (method, whole), (deviations, *components) in BUXTON.items():
        fit = rp.RobustPCA(method=method, scale=True).fit(X if whole else clean)
        ours = np.sqrt(fit.explained_variance_)
        signs = np.sign((fit.components_ * components).sum(axis=1, keepdims=True))
        rows.append(
            [
                f'`"{method}"`, {"all rows" if whole else "without rows 61–65"}',
                f"{_listed(ours, '.7f')}<br>*{_listed(deviations, '.7f')}*",
                f"{np.abs(ours - deviations).max():.0e}",
                f"{np.abs(signs * fit.components_ - components).max():.0e}",
            ]
        )
    robust = rp.RobustPCA(method="rmvn").fit(X)
    deviations, second = np.sqrt(robust.explained_variance_), robust.components_[1]
    flagged = rp.RobustPCA().fit(X).outliers_
    page.fill(
        "buxton",
        table(["fit", "standard deviations", "largest gap", "largest gap in the loadings"], rows),
        f"RMVN leaves out rows {_listed(np.flatnonzero(~robust.support_) + 1, 'd')}, counted from "
        f"1. The default flags rows {_listed(np.flatnonzero(flagged) + 1, 'd')}.",
        "On the covariance matrix, RMVN's second component is "
        f"({_listed(second * np.sign(second[-1]), '.3f')}). The first two hold "
        f"{robust.explained_variance_ratio_[:2].sum():.1%} of the variance, and "
        f"{deviations[:2].sum() / deviations.sum():.1%} of the standard deviations' sum.",
    )


def _listed(values, form):
    return ", ".join(f"{value:{form}}" for value in values)
