"""Point to a setting that would suit the table better, if there is one."""

import numpy as np

from robustpca.base.types import Floats
from robustpca.rows.components import NO_VARIANCE
from robustpca.rows.scatter import Scatter

# Olive's rule of thumb: with fewer, the published methods' χ² cut-offs flag too many clean rows.
ROWS_PER_COLUMN = 20
# Olive asks for a straight DD plot. With this share of the rows flagged it is far from one.
MANY_FLAGGED = 0.25
# A column that is this many times wider than another has nine tenths of their variance.
FAR_WIDER = 3


def advise(scatter: Scatter, flagged: float, method: str, scale: bool) -> list[str]:
    count, variances = len(scatter.support), scatter.spread.variances
    advice = []
    if method not in ("auto", "classical"):
        if count <= ROWS_PER_COLUMN * len(variances):
            advice.append(
                f"With only {count} rows, this method tends to flag too many; "
                'method "auto" allows for few rows.'
            )
        elif flagged > MANY_FLAGGED:
            advice.append(
                f"This method flags {flagged:.0%} of the rows, as it also does where columns are "
                'skewed or have long tails; method "auto" allows for those.'
            )
    spreads = (scatter.scaling.unit * np.sqrt(variances))[variances > NO_VARIANCE]
    if not scale and (leading := _far_wider(spreads)):
        which = "One column varies" if leading == 1 else f"{leading} columns vary"
        advice.append(
            f"{which} far more than the others, which hardly count in the components. If the "
            "columns have different units, the scale option gives each the same weight."
        )
    return advice


def _far_wider(spreads: Floats) -> int:
    """How many columns, up to half, are far wider than all the rest.

    Such a leap is the mark of another unit. The spreads of a spectrum differ as much, but by small
    steps, and scaling those would only magnify its noise.
    """
    widest = np.sort(spreads)[::-1][: len(spreads) // 2 + 1]
    leaps = np.flatnonzero(widest[:-1] / FAR_WIDER > widest[1:])
    return int(leaps[0]) + 1 if len(leaps) else 0
