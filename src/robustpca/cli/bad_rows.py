"""The steps of `robustpca table`: solve, write, describe."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import robustpca as rp
from robustpca.base.types import Floats
from robustpca.cli.console import told
from robustpca.cli.tabular import numbered_frame, with_labels
from robustpca.findings.words import counted
from robustpca.io.models import MODEL
from robustpca.io.tables import Table, write_csv
from robustpca.io.tables.table import some
from robustpca.report.repeat import as_options

if TYPE_CHECKING:
    from robustpca.estimators.robust_pca import RobustPCA
    from robustpca.findings.rows import RowAccount

ROWS, LOADINGS, _ = FILES = "rows.csv", "loadings.csv", MODEL
_DISTANCES = ["robust_distance", "classical_distance", "score_distance", "orthogonal_distance"]
# What fits on a line of the printed summary.
_MOST_SHARES = 5


@dataclass(frozen=True)
class FittedTable:
    model: "RobustPCA"
    diagnosis: pd.DataFrame  # `blame` holds the file's column names
    scores: Floats
    fitted: bool  # to this table, not loaded


def load_fit(path: Path) -> "RobustPCA":
    model = rp.load(path)
    if not isinstance(model, rp.RobustPCA):
        held = "an R2PCA model" if isinstance(model, rp.R2PCA) else "a recording's background"
        held = "a Monitor" if isinstance(model, rp.Monitor) else held
        raise rp.InputError(f"{path} holds {held}, but --model needs a RobustPCA")
    return model


def named_columns(model: "RobustPCA | None") -> list[str] | None:
    """A saved fit's columns, unless it has none or they are the positions in a bare matrix."""
    names = list(getattr(model, "feature_names_in_", []))
    positions = set(map(str, range(2 * len(names) + 2)))
    return None if positions.issuperset(names) else names


def column_named(data: Table, name: str) -> pd.DataFrame:
    """A label or a variable, to colour the rows by."""
    if name in data.variables:
        return pd.DataFrame({name: np.asarray(data.values[:, data.variables.index(name)])})
    if name not in data.labels:
        known = some([*data.labels, *data.variables])
        raise rp.InputError(f"--color-by needs one of the file's columns ({known}), not {name!r}")
    label = data.labels[name].mask(data.labels[name].astype(str).str.strip() == "")
    numbers = pd.to_numeric(label.astype(object), errors="coerce")
    return (numbers if numbers.count() == label.count() else label).to_frame()


def solve(
    data: Table, saved: "RobustPCA | None", settings: dict[str, Any], n_jobs: int | None
) -> FittedTable:
    X = numbered_frame(data)
    if saved is None:
        model = rp.RobustPCA(**settings, n_jobs=n_jobs).fit(X)
    else:
        model, X = saved.set_params(n_jobs=n_jobs), _as_trained(X, saved)
    diagnosis = model.diagnose(X)
    names = dict(zip(X.columns, data.variables, strict=True))
    diagnosis["blame"] = [tuple(names[key] for key in keys) for keys in diagnosis["blame"]]
    return FittedTable(model, diagnosis, model.transform(X), fitted=saved is None)


def _as_trained(X: pd.DataFrame, model: "RobustPCA") -> pd.DataFrame:
    if X.shape[1] != model.n_features_in_:
        raise rp.InputError(
            f"the model needs {counted(model.n_features_in_, 'column')}, but the file has "
            f"{X.shape[1]} to analyse ({some(list(X.columns))}); choose them with --columns"
        )
    return X.set_axis(getattr(model, "feature_names_in_", range(X.shape[1])), axis=1)


def write(data: Table, found: FittedTable, folder: Path) -> None:
    components = [f"PC{number}" for number in range(1, found.model.n_components_ + 1)]
    rows = found.diagnosis[["outlier", *_DISTANCES]].reset_index(drop=True)
    rows["blame"] = [", ".join(names) for names in found.diagnosis["blame"]]
    rows[["p_value", "group"]] = found.diagnosis[["p_value", "group"]].reset_index(drop=True)
    rows = pd.concat([rows, pd.DataFrame(found.scores, columns=components)], axis=1)
    write_csv(with_labels(data, np.arange(len(rows)), rows), folder / ROWS)
    loadings = pd.DataFrame(found.model.components_.T, data.variables, components)
    write_csv(loadings.rename_axis("column").reset_index(), folder / LOADINGS)
    found.model.save(folder / MODEL)


def describe(found: FittedTable, account: "RowAccount") -> dict[str, Any]:
    """The findings, for summary.json."""
    model, flags = found.model, found.diagnosis["outlier"].to_numpy()
    return {
        **told(account.sentences),
        "method": model.method,
        "scale": bool(model.scale),
        "level": model.level,
        "outliers": int(flags.sum()),
        "outlier_rows": (np.flatnonzero(flags) + 1).tolist(),
        "clear_outlier_rows": (account.clear + 1).tolist(),
        "groups": np.bincount(found.diagnosis["group"])[1:].tolist(),
        "blame": dict(Counter(chain.from_iterable(found.diagnosis["blame"])).most_common()),
        "n_components": model.n_components_,
        "explained_variance": _finite(model.explained_variance_),
        "explained_variance_ratio": _finite(model.explained_variance_ratio_),
        "distance_cutoff": _finite(model.distance_cutoff_),
        "advice": list(model.advice_) if found.fitted else [],
    }


def _finite(numbers: Any) -> Any:
    """JSON has no infinity."""
    return np.where(np.isfinite(numbers), numbers, np.array(None)).tolist()


def remarks(summary: dict[str, Any]) -> list[str]:
    shares = [f"{share or 0:.1%}" for share in summary["explained_variance_ratio"]]
    matrix = "correlation" if summary["scale"] else "covariance"
    return [
        f"Variance by component ({matrix} matrix): {some(shares, _MOST_SHARES)}.",
        *(f"Advice: {as_options(text)}" for text in summary["advice"]),
    ]
