"""The amounts in a column that is zero for most of the time, as rainfall is."""

import numpy as np

from robustpca.base.types import Floats
from robustpca.stats import tuning
from robustpca.stats.robust import quantile


def showers(series: Floats) -> Floats:
    """The ordinary amounts, and 0 elsewhere. Unlike errors, they are positive, and mostly small."""
    amounts, none = np.sort(series[series > 0]), np.zeros_like(series)
    dry = np.count_nonzero(series == 0) > tuning.DRY_SHARE * np.count_nonzero(series == series)
    # One or two negative values are codes; more are errors to both sides.
    if not dry or len(amounts) < tuning.FEWEST_SHOWERS or len(np.unique(series[series < 0])) > 2:
        return none
    leaps = np.flatnonzero(amounts[1:] / tuning.SHOWER_LEAP > amounts[:-1])
    leaps = leaps[leaps >= len(amounts) // 2]
    amounts = amounts[: leaps[0] + 1] if len(leaps) else amounts
    light, middle, heavy = (quantile(amounts, share) for share in (0.05, 0.5, 0.95))
    if heavy < tuning.SHOWER_RANGE * light or heavy - middle < tuning.SHOWER_SKEW * (
        middle - light
    ):
        return none
    most = min(amounts[-1], tuning.SHOWER_REACH * heavy)
    return np.where((series > 0) & (series <= most), series, none)
