"""The long tail of a skewed column, as a shifted lognormal through its inner quantiles."""

import numpy as np
from scipy import special

from robustpca.base.types import Floats

# Skew is the deviation of a lognormal's logarithm. From deciles, its error is this over √count.
SKEW_ERROR, FEWEST_FOR_SKEW = 1.6, 30
# A column is skewed from this many errors, if its quartiles agree within this many.
CLEAR_SKEW, QUARTILE_DOUBT = 2.0, 6.0
# Two modes have a gap this wide in the log distances from the median, and this over the count.
BODY_GAP, CHANCE_GAP = 0.2, 75
# A value is in the tail for sure up to this many times as far from the median as the decile is.
NEAR_TAIL = 2.0


def tail_end(column: Floats, chance: float) -> float:
    """The farthest value that continues a long tail; NaN if the column is not clearly skewed.

    The tail ends where more values lie further out than it gives with this `chance`.
    """
    ordered = np.sort(column[np.isfinite(column)]).astype(np.float64)
    count = len(ordered)
    if count < FEWEST_FOR_SKEW:
        return np.nan
    low, middle, high = np.quantile(ordered, [0.1, 0.5, 0.9])
    if high - middle < middle - low:
        return -tail_end(-ordered, chance) if middle < high else np.nan
    lower, upper = np.quantile(ordered, [0.25, 0.75])
    if not lower < middle < upper:
        return np.nan
    decile, error = special.ndtri(0.9), SKEW_ERROR / count**0.5
    skew = np.log((high - middle) / (middle - low)) / decile
    # A cluster of errors moves the deciles and the quartiles by different amounts.
    inner = np.log((upper - middle) / (middle - lower)) / special.ndtri(0.75)
    if skew < CLEAR_SKEW * error or abs(inner - skew) > QUARTILE_DOUBT * error:
        return np.nan
    body = np.unique(ordered[int(0.7 * count) : int(0.92 * count)])
    body = body[body > middle] - middle
    steps, leaps = np.diff(body), np.diff(np.log(body))
    wide = leaps > max(BODY_GAP, CHANCE_GAP / count)
    if wide.any() and (steps[wide] > 2 * np.median(steps)).any():  # Two modes, and no tail.
        return np.nan
    skew += error
    far = ordered[ordered > high][::-1]
    # The k-th largest value passes its limit with the given chance.
    shares = special.gammaincinv(np.arange(1, len(far) + 1), chance) / count
    limits = np.expm1(-skew * special.ndtri(shares)) / np.expm1(skew * decile)
    # Near the decile, the limits are no better known than the decile itself.
    limits = middle + (high - middle) * np.maximum(limits, NEAR_TAIL)
    while len(beyond := np.flatnonzero(far > limits[: len(far)])):
        # Errors, alone or in a cluster, end at the widest gap. The others move up in rank.
        logs = np.log(np.append(far[beyond[0] :], high) - middle)
        far = far[beyond[0] + np.diff(logs).argmin() + 1 :]
    return float(far[0]) if len(far) else np.nan
