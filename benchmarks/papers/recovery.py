"""Success against coherence and the share of errors, as heat maps."""

import numpy as np
from matplotlib.figure import Figure

from benchmarks.papers.page import table
from benchmarks.papers.trials import EXACT, errors

METHODS = ("exact", "consensus", "pcp")
COHERENCES = (1, 5, 10, 15, 19.5)
FRACTIONS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)
# Few, as a search that fails runs to the end of its budget.
TRIALS = 6
# The two corners of the first column get a closer look.
CLOSER_TRIALS = 100


def successes(method, trials, mu, fraction):
    return int((errors(method, trials, mu=mu, fraction=fraction) < EXACT).sum())


def heat_maps(counts):
    figure = Figure((9, 2.9), layout="constrained")
    panels = figure.subplots(1, len(counts), sharey=True)
    for axes, (method, found) in zip(panels, counts.items(), strict=True):
        axes.imshow(found, cmap="Blues", vmin=0, vmax=TRIALS, origin="lower", aspect="auto")
        for (row, column), count in np.ndenumerate(found):
            colour = "white" if count > TRIALS / 2 else "black"
            axes.text(column, row, count, ha="center", va="center", color=colour)
        axes.set_xticks(range(len(FRACTIONS)), [f"{100 * share:.0f}" for share in FRACTIONS])
        axes.set_yticks(range(len(COHERENCES)), map(str, COHERENCES))
        axes.set(title=f'"{method}"', xlabel="errors, % of cells")
    panels[0].set_ylabel("coherence asked for")
    return figure


def write(page):
    counts = {
        method: np.array(
            [[successes(method, TRIALS, mu, share) for share in FRACTIONS] for mu in COHERENCES]
        )
        for method in METHODS
    }
    corners = (COHERENCES[0], COHERENCES[-1])
    page.fill(
        "recovery",
        page.figure("recovery", heat_maps(counts), "Heat maps of recovery for three methods"),
        f"Each cell counts the matrices recovered, of {TRIALS}. In all, and at 5% errors:",
        table(
            ["method", "whole map", *(f"5% errors, coherence {mu}" for mu in corners)],
            [
                [f'`"{method}"`', f"{found.sum()} of {found.size * TRIALS}"]
                + [
                    f"{successes(method, CLOSER_TRIALS, mu, 0.05)} of {CLOSER_TRIALS}"
                    for mu in corners
                ]
                for method, found in counts.items()
            ],
        ),
    )
