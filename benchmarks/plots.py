"""The time to draw and save each plot of a million rows, beside matplotlib's plain scatter plot."""

from functools import partial
from io import BytesIO

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import robustpca as rp
from benchmarks.measure import seconds, table

ROWS, COLUMNS = 1_000_000, 10


def main() -> None:
    rng = np.random.default_rng(0)
    values = rng.normal(size=(ROWS, 3)) @ rng.normal(size=(3, COLUMNS))
    values += rng.normal(0, 0.1, values.shape)
    wrong = rng.random(values.shape) < 0.005
    values[wrong] += rng.normal(0, 20, wrong.sum())
    X = pd.DataFrame(values, pd.date_range("2025-01-01", periods=ROWS, freq="s"), copy=False)
    model, parts = rp.RobustPCA().fit(X), rp.decompose(X)

    def plain():
        return Figure().add_subplot().scatter(values[:, 0], values[:, 1])

    def saving(draw) -> float:
        return seconds(lambda: draw().figure.savefig(BytesIO(), format="png"), 2, warm=False)

    of_rows = [
        "dd_plot",
        "outlier_map",
        "scores",
        "biplot",
        "scatter_matrix",
        "profiles",
        "cell_map",
    ]
    cases = {name: partial(getattr(rp.plots, name), model, X) for name in of_rows}
    cases["cell_map of a decomposition"] = partial(rp.plots.cell_map, parts)
    cases["trace"] = partial(rp.plots.trace, parts)
    cases["matplotlib's scatter of two columns"] = plain
    table(
        f"Plots of {ROWS:,} rows and {COLUMNS} columns, with the scoring and the saving",
        ["plot", "seconds"],
        ([name, f"{saving(draw):.2f}"] for name, draw in cases.items()),
    )


if __name__ == "__main__":
    main()
