"""The rules of thumb in the conclusions of Olive's paper."""

import numpy as np

from robustpca.rows.components import NO_VARIANCE
from robustpca.rows.scatter import Scatter

ROBUST_ROWS_PER_COLUMN, CLASSICAL_ROWS_PER_COLUMN = 20, 10
LARGEST_VARIANCE_RATIO = 2
# The paper asks for a straight DD plot. With this share of the rows flagged it is far from one.
MANY_FLAGGED = 0.25


def advise(scatter: Scatter, flagged: float, method: str, scale: bool) -> list[str]:
    count, width = len(scatter.support), len(scatter.spread.mean)
    advice = []
    needed = CLASSICAL_ROWS_PER_COLUMN if method == "classical" else ROBUST_ROWS_PER_COLUMN
    if count <= needed * width:
        advice.append(
            f"{count} rows are few for {width} column{'s' * (width > 1)}: the components are "
            f"steadier with more than {needed * width} rows ({needed} for each column)."
        )
    variances = scatter.spread.variances
    sd = (scatter.robust.columns.unit * np.sqrt(variances))[variances > NO_VARIANCE]
    ratio = float(sd.max() / sd.min()) if len(sd) else 1.0
    times = f"{ratio * ratio:,.0f}" if 10 < ratio < 1e4 else f"{ratio * ratio:.3g}"
    if not scale and ratio * ratio > LARGEST_VARIANCE_RATIO:
        advice.append(
            f"The largest variance of a column is {times} times the smallest, so the "
            "widest columns lead the components: the correlation matrix (the scale option) is the "
            "better choice."
        )
    if flagged > MANY_FLAGGED:
        advice.append(
            f"{flagged:.0%} of the rows are flagged. PCA assumes one elliptical cloud, so check in "
            "the DD plot whether they are errors, a second group or a long tail."
        )
    return advice
