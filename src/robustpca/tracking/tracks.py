"""A row for each track: how long it lasted, how far and fast it went, and where it stayed."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from robustpca.base.compiled import kernel
from robustpca.base.errors import InputError
from robustpca.base.types import Array, Floats, Indices
from robustpca.tracking import settings

MOST_ZONES = 255


def checked_zones(zones: ArrayLike, shape: tuple[int, ...]) -> Indices:
    values = np.asarray(zones)
    if values.shape != shape:
        raise InputError(
            f"zones must have the frames' height and width, {shape}, not {values.shape}"
        )
    if values.dtype.kind not in "buif" or not ((values >= 0) & (values % 1 == 0)).all():
        raise InputError("zones must hold whole numbers: one for each zone, and 0 outside them")
    if (count := np.count_nonzero(np.unique(values))) > MOST_ZONES:
        raise InputError(f"there are {count:,} zones, but the limit is {MOST_ZONES}")
    return values.astype(int)


def track_table(
    rows: Array, shifts: Floats, times: Floats, pixel_size: float, zones: Indices | None
) -> pd.DataFrame:
    """`shifts` and `times` are each frame's. Paths and zones lie in the scene, not in the frame."""
    rows = rows[np.argsort(rows["particle"], kind="stable")]
    places = np.column_stack([rows["y"], rows["x"]]) - shifts[rows["frame"]]
    names, first, owners, counts = np.unique(rows["particle"], True, True, True)
    last, when = first + counts - 1, times[rows["frame"]]
    usual = pd.DataFrame(rows[["area", "snr", "minor"]]).groupby(owners).median()
    width, distances = usual["minor"].to_numpy(), np.zeros(len(names))
    slack = (settings.JITTER * _jitter(places, owners)).clip(settings.WOBBLE * width, width)
    _walk(places, owners, slack, distances)
    durations = when[last] - when[first]
    table = {
        "particle": names,
        "parent": rows["parent"][first],
        "first_frame": rows["frame"][first],
        "last_frame": rows["frame"][last],
        "duration": durations,
        "distance": pixel_size * distances,
        "speed": pixel_size * distances / np.where(durations > 0, durations, np.nan),
        "displacement": pixel_size * np.hypot(*(places[last] - places[first]).T),
        "area": pixel_size**2 * usual["area"].to_numpy(),
        "snr": usual["snr"].to_numpy(),
    }
    if zones is not None:
        inside = zones.take(
            np.ravel_multi_index(tuple(np.rint(places).astype(int).T), zones.shape, "clip")
        )
        # Each sighting stands for half of the step before it, and half of the one after it.
        halves = np.r_[0, np.diff(when) * (np.diff(owners) == 0) / 2, 0]
        stays = (halves[1:] + halves[:-1])[: len(rows)]
        for zone in np.unique(zones[zones > 0]):
            table[f"time_in_{zone}"] = np.bincount(owners, stays * (inside == zone), len(names))
    return pd.DataFrame(table)


def _jitter(places: Floats, owners: Indices) -> Floats:
    """The deviation of each track's errors of place.

    They bend a path alike over one step and over two. Diffusion bends it twice as much over two,
    and a true turn more still.
    """

    def bend(lag: int) -> Floats:
        whole = owners[2 * lag :] == owners[: -2 * lag]
        squares = ((places[2 * lag :] - 2 * places[lag:-lag] + places[: -2 * lag]) ** 2).mean(
            axis=1
        )
        at, count = owners[2 * lag :][whole], owners.max(initial=-1) + 1
        return np.bincount(at, squares[whole], count) / np.bincount(at, minlength=count).clip(1)

    near, far = bend(1), bend(2)
    return np.sqrt((2 * near - np.maximum(near, far)).clip(0) / 6)


@kernel
def _walk(places: Floats, owners: Indices, slack: Floats, distances: Floats) -> None:
    """Sum the steps between places that lie over the slack apart, and the last one of a mover."""
    anchor = 0
    for at in range(1, len(owners)):
        track = owners[at]
        if track != owners[anchor]:
            anchor = at
        step = np.hypot(places[at, 0] - places[anchor, 0], places[at, 1] - places[anchor, 1])
        ends = at == len(owners) - 1 or owners[at + 1] != track
        if step > slack[track] or (ends and distances[track] > 0):
            distances[track] += step
            anchor = at
