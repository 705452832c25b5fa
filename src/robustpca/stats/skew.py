"""The long tail of a skewed column, as a shifted lognormal through its inner quantiles."""

import numpy as np
from scipy import special

from robustpca.base.types import Floats
from robustpca.stats import tuning


def tail_end(column: Floats, chance: float) -> float:
    """The farthest value that continues a long tail; NaN if the column is not clearly skewed.

    The tail ends where more values lie further out than it gives with this `chance`.
    """
    ordered = np.sort(column[np.isfinite(column)]).astype(np.float64)
    count = len(ordered)
    if count < tuning.FEWEST_FOR_SKEW:
        return np.nan
    low, middle, high = np.quantile(ordered, [0.1, 0.5, 0.9])
    if high - middle < middle - low:
        return -tail_end(-ordered, chance) if middle < high else np.nan
    lower, upper = np.quantile(ordered, [0.25, 0.75])
    if not lower < middle < upper:
        return np.nan
    decile, error = special.ndtri(0.9), tuning.SKEW_ERROR / count**0.5
    skew = np.log((high - middle) / (middle - low)) / decile
    # A cluster of errors moves the deciles and the quartiles by different amounts.
    inner = np.log((upper - middle) / (middle - lower)) / special.ndtri(0.75)
    if skew < tuning.CLEAR_SKEW * error or abs(inner - skew) > tuning.QUARTILE_DOUBT * error:
        return np.nan
    body = np.unique(ordered[int(0.7 * count) : int(0.92 * count)])
    body = body[body > middle] - middle
    steps, leaps = np.diff(body), np.diff(np.log(body))
    wide = leaps > max(tuning.BODY_GAP, tuning.CHANCE_GAP / count)
    if wide.any() and (steps[wide] > 2 * np.median(steps)).any():  # Two modes, and no tail.
        return np.nan
    skew += error
    far = ordered[ordered > high][::-1]
    # The k-th largest value passes its limit with the given chance.
    shares = special.gammaincinv(np.arange(1, len(far) + 1), chance) / count
    limits = np.expm1(-skew * special.ndtri(shares)) / np.expm1(skew * decile)
    # Near the decile, the limits are no better known than the decile itself.
    limits = middle + (high - middle) * np.maximum(limits, tuning.NEAR_TAIL)
    while len(beyond := np.flatnonzero(far > limits[: len(far)])):
        # Errors, alone or in a cluster, end at the widest gap. The others move up in rank.
        logs = np.log(np.append(far[beyond[0] :], high) - middle)
        far = far[beyond[0] + np.diff(logs).argmin() + 1 :]
    return float(far[0]) if len(far) else np.nan
