"""Time against dimension."""

import os
import platform
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from benchmarks.cases import scattered
from benchmarks.measure import seconds
from benchmarks.papers.page import COLOUR_OF, table
from benchmarks.papers.trials import decompose

RANK = 5
METHODS = ("exact", "blocks", "consensus", "pcp")
SHAPES = {
    "100 samples": [(100, d) for d in (100, 400, 1600, 6400, 25600)],
    "as many samples as features": [(d, d) for d in (100, 200, 400, 800, 1600)],
}


def times(shape):
    X, _ = scattered(0, *shape, rank=RANK)
    # "pcp" takes long enough for one run to time it.
    return [
        seconds(partial(decompose, X, method, RANK), 1 if method == "pcp" else 3, warm=False)
        for method in METHODS
    ]


def write(page):
    times((100, 100))  # Loads the compiled code.
    figure = Figure((9, 3.2), layout="constrained")
    panels = figure.subplots(1, len(SHAPES), sharey=True)
    header, columns = ["method"], []
    for axes, (title, shapes) in zip(panels, SHAPES.items(), strict=True):
        widths = [d for _, d in shapes]
        found = np.array([times(shape) for shape in shapes]).T
        for method, line in zip(METHODS, found, strict=True):
            axes.loglog(widths, line, "o-", color=COLOUR_OF[method], label=f'"{method}"')
        axes.set(title=title, xlabel="features")
        axes.set_xticks(widths, map(str, widths))
        axes.set_xticks([], minor=True)
        powers = np.polyfit(np.log(widths[-3:]), np.log(found[:, -3:].T), 1)[0]
        header += ["{}×{}".format(*shapes[-1]), "power of d"]
        columns += [[f"{last:.2f} s" for last in found[:, -1]], [f"{p:.1f}" for p in powers]]
    panels[0].set_ylabel("seconds")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    page.fill(
        "timing",
        page.figure("timing", figure, "Time against the number of features"),
        table(header, zip([f'`"{method}"`' for method in METHODS], *columns, strict=True)),
        "The power is the slope over the three largest sizes. "
        f"Measured on {os.cpu_count()} {platform.machine()} cores.",
    )
