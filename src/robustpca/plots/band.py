"""One column of a log as it is drawn: its readings, and the band in which they were expected."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from robustpca.api.decomposition import Decomposition
from robustpca.api.episodes import usual_errors
from robustpca.base.blocks import read_cells
from robustpca.base.types import Flags, Floats, Indices
from robustpca.plots.ruler import drawable
from robustpca.series.runs import LONGEST_SPIKE, run_lengths

# The band reaches at least this many usual errors to each side.
BAND_ERRORS = 2
# Savitzky and Golay's quadratic over seven rows: it takes out noise, and keeps the peaks of a day.
_SMOOTHING = np.array([-2, 3, 6, 7, 6, 3, -2]) / 21


class Readings(NamedTuple):
    values: Floats
    written: Floats  # what the repaired log has
    low: Floats  # the band; NaN in a gap that was left empty
    high: Floats
    replaced: Flags
    unusual: Flags  # but kept


def readings_of(
    parts: Decomposition, rows: Indices, column: int, written: Floats | None = None
) -> Readings:
    """`rows` are in order of time. `written` is the repaired log, if the user asked for more."""
    written = parts.repaired if written is None else written
    values, after, expected, outliers = (
        drawable(read_cells(part, rows, np.array([column]))[:, 0])
        for part in (parts.data, written, parts.expected, parts.outliers)
    )
    read = values == values
    replaced = read & ((after != values) | (outliers > 0))
    brief, lasting = usual_errors(parts)[column] * (parts.verdict != "exact")
    errors = np.where(run_lengths(expected != values) > LONGEST_SPIKE, lasting, brief)
    band = _band(expected, errors) if (expected == expected).any() else np.array([expected] * 2)
    band[:, ~read & np.isnan(after)] = np.nan
    unusual = read & ~replaced & (expected != values)
    return Readings(values, after, band[0], band[1], replaced, unusual)


def _band(expected: Floats, errors: Floats) -> Floats:
    """Its middle is smooth, and it widens to hold whatever was taken as ordinary."""
    known, width = np.flatnonzero(expected == expected), len(_SMOOTHING)
    expected = np.interp(np.arange(len(expected)), known, expected[known])
    middle = ndimage.correlate1d(expected, _SMOOTHING, mode="nearest")
    reach = np.maximum(np.abs(expected - middle), BAND_ERRORS * errors)
    reach = ndimage.correlate1d(ndimage.maximum_filter1d(reach, width), np.ones(width) / width)
    # Rain and power are not expected to be negative.
    return np.array([middle - reach, middle + reach]).clip(0 if expected.min() >= 0 else -np.inf)


def pooled(low: Floats, high: Floats, most: int) -> tuple[Indices, Floats, Floats]:
    """The first row, the lowest `low` and the highest `high` of at most `most` stretches."""
    starts = np.arange(0, len(low), -(-len(low) // most))
    return starts, np.fmin.reduceat(low, starts), np.fmax.reduceat(high, starts)
