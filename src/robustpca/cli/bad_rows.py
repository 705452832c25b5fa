"""The steps of `robustpca table`: solve, write, describe."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import numpy as np
import pandas as pd

import robustpca as rp
from robustpca.base.types import Floats
from robustpca.cli.tabular import counted, input_lines, numbered_frame, with_labels
from robustpca.io.tables import Table, write_csv
from robustpca.io.tables.table import some
from robustpca.plots.far_out import FAR_OUT

if TYPE_CHECKING:
    from robustpca.estimators.robust_pca import RobustPCA

ROWS, LOADINGS, MODEL = FILES = "rows.csv", "loadings.csv", "model.npz"
_DISTANCES = ["robust_distance", "classical_distance", "score_distance", "orthogonal_distance"]
_ORDINALS = "second", "third", "fourth", "fifth", "sixth"
# What fits on a line of the printed summary.
_MOST_BLAMED, _MOST_SHARES = 4, 5
# The number that chance flags is close to Poisson, and stays within this many of its deviations.
_CHANCE_DEVIATIONS = 3


@dataclass(frozen=True)
class Findings:
    model: "RobustPCA"
    diagnosis: pd.DataFrame  # `blame` holds the file's column names
    scores: Floats
    fitted: bool  # to this table, not loaded


def load_fit(path: Path) -> "RobustPCA":
    model = rp.load(path)
    if not isinstance(model, rp.RobustPCA):
        raise rp.InputError(f"{path} holds an R2PCA model, but --model needs a RobustPCA")
    return model


def named_columns(model: "RobustPCA | None") -> list[str] | None:
    """A saved fit's columns, unless it has none or they are the positions in a bare matrix."""
    names = list(getattr(model, "feature_names_in_", []))
    positions = set(map(str, range(2 * len(names) + 2)))
    return None if positions.issuperset(names) else names


def solve(
    data: Table, saved: "RobustPCA | None", settings: dict[str, Any], n_jobs: int | None
) -> Findings:
    X = numbered_frame(data)
    if saved is None:
        model = rp.RobustPCA(**settings, n_jobs=n_jobs).fit(X)
    else:
        model, X = saved.set_params(n_jobs=n_jobs), _as_trained(X, saved)
    diagnosis = model.diagnose(X)
    names = dict(zip(X.columns, data.variables, strict=True))
    diagnosis["blame"] = [tuple(names[key] for key in keys) for keys in diagnosis["blame"]]
    return Findings(model, diagnosis, model.transform(X), fitted=saved is None)


def _as_trained(X: pd.DataFrame, model: "RobustPCA") -> pd.DataFrame:
    if X.shape[1] != model.n_features_in_:
        raise rp.InputError(
            f"the model needs {counted(model.n_features_in_, 'column')}, but the file has "
            f"{X.shape[1]} to analyse ({some(list(X.columns))}); choose them with --columns"
        )
    return X.set_axis(getattr(model, "feature_names_in_", range(X.shape[1])), axis=1)


def write(data: Table, found: Findings, folder: Path) -> None:
    components = [f"PC{number}" for number in range(1, found.model.n_components_ + 1)]
    rows = found.diagnosis[["outlier", *_DISTANCES]].reset_index(drop=True)
    rows["blame"] = [", ".join(names) for names in found.diagnosis["blame"]]
    rows[["p_value", "group"]] = found.diagnosis[["p_value", "group"]].reset_index(drop=True)
    rows = pd.concat([rows, pd.DataFrame(found.scores, columns=components)], axis=1)
    write_csv(with_labels(data, np.arange(len(rows)), rows), folder / ROWS)
    loadings = pd.DataFrame(found.model.components_.T, data.variables, components)
    write_csv(loadings.rename_axis("column").reset_index(), folder / LOADINGS)
    found.model.save(folder / MODEL)


def describe(data: Table, found: Findings) -> dict[str, Any]:
    """The findings, for summary.json."""
    model, flags = found.model, found.diagnosis["outlier"].to_numpy()
    return {
        "finding": _finding(data, found),
        "method": model.method,
        "scale": bool(model.scale),
        "level": model.level,
        "outliers": int(flags.sum()),
        "outlier_rows": (np.flatnonzero(flags) + 1).tolist(),
        "groups": np.bincount(found.diagnosis["group"])[1:].tolist(),
        "blame": dict(_tally(found.diagnosis["blame"]).most_common()),
        "n_components": model.n_components_,
        "explained_variance": _finite(model.explained_variance_),
        "explained_variance_ratio": _finite(model.explained_variance_ratio_),
        "distance_cutoff": _finite(model.distance_cutoff_),
        "advice": list(model.advice_) if found.fitted else [],
    }


def report_page(data: Table, found: Findings, summary: dict[str, Any]) -> str:
    from robustpca.report.table import table_page  # A refusal need not wait for matplotlib.

    return table_page(summary, found.model, data.values, data.labels, found.diagnosis)


def _finite(numbers: Any) -> Any:
    """JSON has no infinity."""
    return np.where(np.isfinite(numbers), numbers, np.array(None)).tolist()


def _tally(blame: Iterable[tuple[str, ...]]) -> Counter[str]:
    return Counter(name for names in blame for name in names)


def _culprits(found: Findings) -> tuple[list[str], bool]:
    """The columns to name, and whether they account for most of the rows that count.

    Rows near the cut-off, unless too many for chance, have no vote beside those far out.
    """
    outliers = found.diagnosis[found.diagnosis["outlier"]]
    far = outliers[outliers["robust_distance"] >= FAR_OUT * found.model.distance_cutoff_]
    chance = found.model.level * len(found.diagnosis)
    by_chance = len(outliers) - len(far) <= chance + _CHANCE_DEVIATIONS * chance**0.5
    juries = [far] if by_chance and len(far) else [far, outliers]
    usual = [
        name
        for rows in juries
        for name, times in _tally(rows["blame"]).most_common()
        if 2 * times > len(rows)
    ]
    if usual or (by_chance and not len(far)):
        return list(dict.fromkeys(usual)), True
    worst_first = juries[-1].sort_values("robust_distance", ascending=False)
    blamed = [name for name, _ in _tally(worst_first["blame"]).most_common()]
    return (blamed, True) if len(blamed) <= _MOST_BLAMED else (blamed[:2], False)


def _finding(data: Table, found: Findings) -> str:
    flagged, rows = int(found.diagnosis["outlier"].sum()), len(found.diagnosis)
    if not flagged:
        return f"No outliers among {counted(rows, 'row')}."
    count = f"{flagged:,} of {counted(rows, 'row')} "
    count += "is an outlier" if flagged == 1 else "are outliers"
    culprits, certain = _culprits(found)
    names = [name for name in data.variables if name in culprits[:_MOST_BLAMED]]
    if not names:
        return count + "."
    if len(culprits) > len(names):
        names.append(counted(len(culprits) - len(names), "other"))
    listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
    if names[0].isdigit():
        listed = f"column{'s' * (len(names) > 1)} {listed}"
    verb = "are" if len(names) > 1 else "is"
    return f"{count}; {listed} {verb} {'to blame' if certain else 'blamed most often'}."


def summary_lines(summary: dict[str, Any], folder: Path) -> list[str]:
    lines = [summary["finding"]]
    if summary["outliers"]:
        chance = summary["level"] * summary["rows"]
        lines.append(
            f"Outlying rows: {some(_runs(summary['outlier_rows']))}. At the level of "
            f"{summary['level'] * 100:g}%, chance alone flags "
            + (f"about {chance:,.0f}." if chance > 0.5 else "less than one.")
        )
    for ordinal, size in zip(_ORDINALS, filter(None, summary["groups"]), strict=False):
        mode = ", which may be another mode of operation" * (ordinal == "second")
        lines.append(
            f"{counted(size, 'row')} {'forms' if size == 1 else 'form'} a {ordinal} group{mode}."
        )
    shares = [f"{share or 0:.1%}" for share in summary["explained_variance_ratio"]]
    matrix = "correlation" if summary["scale"] else "covariance"
    return [
        *lines,
        *input_lines(summary),
        f"Variance by component ({matrix} matrix): {some(shares, _MOST_SHARES)}.",
        *(f"Advice: {text.replace('the scale option', '--scale')}" for text in summary["advice"]),
        f"Wrote {', '.join(FILES)} and report.html to {click.format_filename(folder)}.",
    ]


def _runs(rows: list[int]) -> list[str]:
    """3, 4, 5, 9 as 3-5, 9."""
    runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
    return [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
