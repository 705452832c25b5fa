"""What is reported of each object in each frame, and how its outline and light are measured."""

from typing import NamedTuple

import numpy as np

from robustpca.base.compiled import kernel
from robustpca.base.types import Array, Flags, Floats, Indices
from robustpca.tracking import settings
from robustpca.video.filters import grey

# `bottom` and `right` lie one past the box, as in a slice.
BOX = ("top", "left", "bottom", "right")
ROW = np.dtype(
    [("frame", int), ("particle", int), ("y", float), ("x", float), ("area", int), ("mass", float)]
    + [(side, int) for side in BOX]
    + [(name, float) for name in ("snr", "major", "minor", "angle")]
    + [("inferred", bool), ("parent", int)]
)


class Found(NamedTuple):
    """The objects of one frame."""

    rows: Array  # of type `ROW`
    places: Indices  # of their pixels, in the flat frame
    owners: Indices  # each pixel's row


def fill_in(found: Found, foreground: Floats, mask: Flags, noise: Floats) -> None:
    """Add to the rows what their own pixels tell. `noise` is that of each of those."""
    rows, places, owners = found
    channels = foreground.reshape(mask.size, -1)
    values = np.nan_to_num(channels[places])

    def total(weights: Floats | None) -> Array:
        return np.bincount(owners, weights, len(rows))

    areas = total(None).clip(1)
    rows["snr"] = total(grey(np.abs(values)) / noise) / areas**0.5
    down, across = (one - (total(one) / areas)[owners] for one in np.divmod(places, mask.shape[1]))
    # A pixel's own variance is 1/12.
    tall, wide = total(down**2) / areas + 1 / 12, total(across**2) / areas + 1 / 12
    slant = total(down * across) / areas
    spread = np.hypot(wide - tall, 2 * slant)
    rows["major"], rows["minor"] = np.sqrt(8 * (tall + wide + [spread, -spread]))
    rows["angle"] = np.degrees(np.arctan2(-2 * slant, wide - tall) / 2).round(6) % 180
    boxes, skirts = np.array([rows[side] for side in BOX]), np.zeros(len(rows))
    reach = (settings.SKIRT * rows["minor"]).clip(1, settings.WIDEST_SKIRT)
    _sum_skirts(channels.reshape(*mask.shape, -1), mask.copy(), boxes, reach, skirts)
    rows["mass"] += (np.sign(total(grey(values))) * skirts).clip(-rows["mass"] / 2)


@kernel
def _sum_skirts(
    foreground: Floats, taken: Flags, boxes: Indices, reach: Floats, sums: Floats
) -> None:
    """The light around each box that is too faint for the mask. No pixel is counted twice."""
    height, width, channels = foreground.shape
    for index in range(len(sums)):
        top, left, bottom, right = (
            boxes[0, index],
            boxes[1, index],
            boxes[2, index],
            boxes[3, index],
        )
        half_height, half_width = (
            (bottom - top) / 2 + reach[index],
            (right - left) / 2 + reach[index],
        )
        row, column = (top + bottom - 1) / 2, (left + right - 1) / 2
        for y in range(max(int(row - half_height) + 1, 0), min(int(row + half_height) + 1, height)):
            half = half_width * max(1 - ((y - row) / half_height) ** 2, 0.0) ** 0.5
            for x in range(max(int(column - half) + 1, 0), min(int(column + half) + 1, width)):
                for channel in range(0 if taken[y, x] else channels):
                    value = foreground[y, x, channel]
                    sums[index] += value / channels if value == value else 0.0
                taken[y, x] = True
