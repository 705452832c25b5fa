"""The error of Algorithm 1 against the noise."""

import numpy as np
from matplotlib.figure import Figure

from benchmarks.papers.page import COLOUR_OF, table
from benchmarks.papers.trials import errors

RANK, TRIALS = 2, 10
NOISES = (1e-10, 1e-8, 1e-6, 1e-4, 1e-3, 1e-2, 1e-1)
COHERENCES = (1, 19.5)
# One noise level gets a closer look, at several block sizes.
CLOSER_NOISE, CLOSER_TRIALS, BLOCK_SIZES = 1e-4, 100, (3, 4, 6)


def curves():
    figure = Figure((9, 3.2), layout="constrained")
    panels = figure.subplots(1, len(COHERENCES), sharey=True)
    for axes, mu in zip(panels, COHERENCES, strict=True):
        for method in ("blocks", "consensus", "pcp"):
            colour = COLOUR_OF[method]
            found = np.array([errors(method, TRIALS, RANK, noise, mu=mu) for noise in NOISES])
            axes.loglog(NOISES, np.median(found, axis=1), "o-", color=colour, label=f'"{method}"')
            axes.fill_between(NOISES, found.min(1), found.max(1), color=colour, alpha=0.2, lw=0)
        axes.loglog(NOISES, NOISES, ":", color="gray", label="the noise")
        axes.set(title=f"coherence {mu}", xlabel="noise, standard deviation")
    panels[0].set_ylabel("relative error")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def closer_look(block_size, mu):
    options = {"block_size": block_size}
    found = errors("blocks", CLOSER_TRIALS, RANK, CLOSER_NOISE, options, mu=mu) / CLOSER_NOISE
    return f"{np.median(found):,.1f} / {found.max():,.1f}"


def write(page):
    page.fill(
        "noise",
        page.figure("noise", curves(), "Error against noise for three methods"),
        f"Lines are medians of {TRIALS} matrices, bands their range. At noise {CLOSER_NOISE:g}, "
        f'the error of `"blocks"` in multiples of the noise (median / worst of {CLOSER_TRIALS}):',
        table(
            ["`block_size`", *(f"coherence {mu}" for mu in COHERENCES)],
            [[size, *(closer_look(size, mu) for mu in COHERENCES)] for size in BLOCK_SIZES],
        ),
    )
