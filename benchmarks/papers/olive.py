"""Olive's Tables 1 and 2, and what the default changes on clean data."""

import numpy as np

import robustpca as rp
from benchmarks.papers.page import table
from benchmarks.papers.published import TABLE_1, TABLE_1_DEVIATIONS, TABLE_2

RUNS = 1000
CLEAN_RUNS, CLEAN_SHAPES = 200, ((20, 4), (80, 4), (4000, 4), (100, 20))
# Table 1's groups of three figures, and how far from the paper's each may lie by chance.
GROUPS = {"classical shares": 0.02, "robust shares": 0.01, "a": 0.05, "p": 0.05}
TABLE_2_TOLERANCE = 0.03


def draw(rng, count, kind, mixing):
    """Rows Az, where z is normal (N), multivariate Cauchy (C) or lognormal (L)."""
    Z = rng.standard_normal((count, len(mixing)))
    if kind == "C":
        Z /= np.sqrt(rng.chisquare(1, (count, 1)))
    return (np.exp(Z) if kind == "L" else Z) @ mixing.T


def compare(X, components):
    """For each leading component: its classical and robust shares, a and p."""
    robust = rp.RobustPCA(components, method="rmvn").fit(X)
    variances, vectors = np.linalg.eigh(np.cov(X.T))
    shares, classical = variances[::-1] / variances.sum(), vectors.T[::-1]
    pairs = list(zip(classical, robust.components_, strict=False))
    return [
        shares[:components],
        robust.explained_variance_ratio_,
        [abs(np.corrcoef(one, other)[0, 1]) for one, other in pairs],
        [abs(np.corrcoef(X @ one, X @ other)[0, 1]) for one, other in pairs],
    ]


def simulate(count, kind, mixing, components):
    """The means and the standard deviations of `compare`."""
    rng = np.random.default_rng([count, ord(kind)])
    runs = [compare(draw(rng, count, kind, mixing), components) for _ in range(RUNS)]
    return np.mean(runs, axis=0), np.std(runs, axis=0, ddof=1)


def first_table():
    mean_rows, deviation_rows, gaps = [], [], []
    for setting, printed in TABLE_1.items():
        means, deviations = simulate(*setting, np.diag(np.sqrt([1, 2, 3, 4])), 3)
        gaps.append(np.abs(means - _groups(printed)).max(axis=1))
        mean_rows.append([*setting, *map(_beside, means, _groups(printed))])
        deviation_rows.append(
            [*setting, *map(_beside, deviations, _groups(TABLE_1_DEVIATIONS[setting]))]
        )
    worst = np.max(gaps, axis=0)
    return (
        table(["n", "data", *GROUPS], mean_rows),
        "The standard deviations over the runs:",
        table(["n", "data", *list(GROUPS)[:2]], deviation_rows),
        table(
            ["means of", "largest gap to the paper", "tolerance", "within it"],
            [
                [name, f"{gap:.4f}", allowed, "yes" if gap <= allowed else "no"]
                for (name, allowed), gap in zip(GROUPS.items(), worst, strict=True)
            ],
        ),
    )


def second_table():
    mixing = np.where(np.eye(50), 1, 0.99)
    rows, gaps, scores = [], [], []
    for setting, printed in TABLE_2.items():
        means, deviations = np.squeeze(simulate(*setting, mixing, 1))
        ours = means[0], 1e7 * deviations[0], means[1], 1e7 * deviations[1], means[2]
        figures = zip(ours, printed, (".6f", ".3f", ".6f", ".3f", ".3f"), strict=True)
        rows.append([*setting, *(f"{one:{form}} (*{its}*)" for one, its, form in figures)])
        gaps.append(abs(means[2] - printed[-1]))
        scores.append(means[3])
    within = "within" if max(gaps) <= TABLE_2_TOLERANCE else "outside"
    return (
        table(["n", "data", "classical share", "SD × 10⁷", "robust share", "SD × 10⁷", "a₁"], rows),
        f"The largest gap in a₁ is {max(gaps):.3f}, {within} the tolerance of {TABLE_2_TOLERANCE}. "
        f"The lowest mean p₁ is {min(scores):.6f}; the paper reports 1.0.",
    )


def on_clean_data(count, width, method):
    rng = np.random.default_rng([count, width])
    samples = (rng.standard_normal((count, width)) for _ in range(CLEAN_RUNS))
    fits = [rp.RobustPCA(method=method).fit(X) for X in samples]
    flagged = np.mean([fit.outliers_.mean() for fit in fits])
    return f"{flagged:.1%}", f"{np.mean([fit.explained_variance_.mean() for fit in fits]):.2f}"


def write(page):
    page.fill("table 1", *first_table())
    page.fill("table 2", *second_table())
    header = ["table", "flagged, RMVN", "variance, RMVN", "flagged, default", "variance, default"]
    rows = [
        [f"{n}×{p}", *on_clean_data(n, p, "rmvn"), *on_clean_data(n, p, "auto")]
        for n, p in CLEAN_SHAPES
    ]
    page.fill("clean data", table(header, rows))


def _groups(printed):
    return np.array(printed.split(), dtype=float).reshape(-1, 3)


def _beside(ours, printed):
    return "{}<br>*{}*".format(*(" ".join(f"{x:.3f}" for x in line) for line in (ours, printed)))
