"""Theorem 1 of the R2PCA paper: the draws that "exact" makes, against their bound."""

import numpy as np
from matplotlib.figure import Figure

from benchmarks.cases import corrupt, error
from benchmarks.papers.page import COLOURS, table
from benchmarks.papers.trials import EXACT, decompose
from robustpca.base.threads import parallel_map

SIDE, TRIALS = 500, 10
RANKS = (1, 2, 3, 5, 8, 10)
ALPHAS = (1, 1.5, 2)


def bound(rank, alpha):
    return (SIDE + SIDE - rank) * 2 ** ((rank + 1) ** (2 - alpha))


def allowed_errors(rng, rank, alpha):
    """Where the errors go: in each feature as many as assumption A4 allows."""
    in_feature = int((SIDE - rank) / (2 * (rank + 1) ** alpha))
    in_sample = (SIDE - rank) / (2 * (rank + 1) ** (alpha - 1))
    while True:
        where = rng.permuted(np.tile(np.arange(SIDE)[:, None] < in_feature, SIDE), axis=0)
        if where.sum(axis=1).max() <= in_sample:
            return where


def measure(rank, alpha):
    """The means of the share of errors, of the draws and of success."""

    def trial(seed):
        rng = np.random.default_rng(seed)
        truth = rng.standard_normal((SIDE, rank)) @ rng.standard_normal((rank, SIDE))
        where = allowed_errors(rng, rank, alpha)
        parts = decompose(corrupt(rng, truth, where), "exact", rank)
        return where.mean(), parts.draws, error(parts.low_rank, truth) < EXACT

    return np.mean(parallel_map(trial, range(TRIALS)), axis=0)


def write(page):
    results = {(rank, alpha): measure(rank, alpha) for alpha in ALPHAS for rank in RANKS}
    figure = Figure((7, 3.4), layout="constrained")
    axes = figure.subplots()
    for alpha, colour in zip(ALPHAS, COLOURS, strict=False):
        draws = [results[rank, alpha][1] for rank in RANKS]
        bounds = [bound(rank, alpha) for rank in RANKS]
        axes.plot(RANKS, bounds, "--", color=colour, label=f"bound, α = {alpha}")
        axes.plot(RANKS, draws, "o-", color=colour, label=f"measured, α = {alpha}")
    axes.set(yscale="log", xlabel="rank", ylabel="draws", xticks=RANKS)
    figure.legend(loc="outside right center", frameon=False)

    def cell(rank, alpha):
        share, draws, _ = results[rank, alpha]
        return f"{draws:,.0f} of {bound(rank, alpha):,.0f} ({share:.1%})"

    ratios = np.array([draws / bound(*setting) for setting, (_, draws, _) in results.items()])
    recovered = round(sum(success for *_, success in results.values()) * TRIALS)
    page.fill(
        "theorem",
        page.figure("theorem", figure, "Draws against the rank, measured and bounded"),
        f"Mean draws on {TRIALS} matrices of {SIDE}×{SIDE}, their bound, and the share of errors:",
        table(
            ["rank", *(f"α = {alpha}" for alpha in ALPHAS)],
            [[rank, *(cell(rank, alpha) for alpha in ALPHAS)] for rank in RANKS],
        ),
        f"The bound held in {(ratios <= 1).sum()} of {len(ratios)} settings: the draws were "
        f"{ratios.min():.0%} to {ratios.max():.0%} of it. "
        f"{recovered} of {len(ratios) * TRIALS} matrices were recovered.",
    )
