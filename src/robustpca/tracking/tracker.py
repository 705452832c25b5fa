"""Link objects from frame to frame, using nothing that comes later."""

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Flags, Floats, Indices
from robustpca.stats.robust import median
from robustpca.tracking import linking, settings
from robustpca.tracking.motion import TRACK, Motion, flow, is_distinct
from robustpca.tracking.objects import MaskedPixels, find_objects, measure
from robustpca.tracking.overlaps import fit_overlaps
from robustpca.tracking.rows import BOX, ROW, Found, fill_in
from robustpca.video.filters import own_threads

_SIGNS = {None: 0, "bright": 1, "dark": -1}


class Tracker:
    """Give it each frame's layers in turn. It keeps only the tracks that are still open."""

    def __init__(self, noise_map: Floats, min_area: float = 1, only: str | None = None) -> None:
        if not isinstance(only, str | None) or only not in _SIGNS:
            raise InputError(f'only must be "bright", "dark" or None, not {only!r}')
        if not (isinstance(min_area, int | float | np.number) and min_area >= 0):
            raise InputError(f"min_area must be a number of pixels, not {min_area!r}")
        self.frames: int = 0
        self.particles: int = 0
        usual = max(float(np.nan_to_num(median(noise_map))), 1e-30)
        self._noise: Floats = np.where(noise_map > 0, noise_map, usual)
        self._search: tuple[float, float, int] = usual, min_area, _SIGNS[only]
        self._tracks: Array = np.zeros(0, TRACK)
        self._shift: Floats = np.zeros(2)
        self._motion: Motion = Motion()

    @own_threads()
    def link(self, foreground: Floats, mask: Flags, shift: Floats, bad: bool = False) -> Found:
        """The next frame's objects. A bad frame has none."""
        mask = np.zeros_like(mask) if bad else mask
        tracks, pixels = self._tracks, find_objects(foreground, mask, *self._search)
        tracks["centre"] += shift - self._shift
        expected, reach = self._motion.predict(tracks)
        self._shift, shapes = np.array(shift), measure(pixels)
        found = linking.match(tracks, expected, reach, shapes)
        linking.follow_dashes(tracks, found, shapes, mask.size)
        linking.share(tracks, expected, found, pixels, shapes)
        fresh, clearance = linking.newcomers(found, shapes)
        born = np.zeros(len(fresh), TRACK)
        born["particle"] = self.particles + np.arange(len(fresh))
        born["centre"] = shapes["centre"][fresh]
        born["velocity"] = flow(tracks, born["centre"])
        tracks, found = np.concatenate([tracks, born]), np.concatenate([found, fresh])
        expected = np.concatenate([expected, born["centre"]])
        rows, owners = _rows(tracks, expected, found, pixels, shapes)
        rows["frame"], rows["parent"], rows["inferred"] = self.frames, -1, tracks["sharing"]
        self._motion.follow(tracks, expected, np.column_stack([rows["y"], rows["x"]]), found >= 0)
        _remember(tracks, found, shapes, clearance)
        tracks["excused"] = np.minimum(tracks["excused"] + bad, settings.HIDDEN_FRAMES)
        self._tracks = tracks[tracks["missed"] - tracks["excused"] <= settings.MISSED_FRAMES]
        self.frames, self.particles = self.frames + 1, self.particles + len(born)
        places = pixels.places[:, owners >= 0].astype(int)
        flat, owners = np.ravel_multi_index(tuple(places), mask.shape), owners[owners >= 0]
        result = Found(rows[found >= 0], flat, (np.cumsum(found >= 0) - 1)[owners])
        # The noise belongs to the scene, which may have moved.
        in_scene = places - np.rint(shift).astype(int)[:, None]
        noise = self._noise.take(np.ravel_multi_index(tuple(in_scene), mask.shape, "clip"))
        fill_in(result, foreground, mask, noise)
        return result


def _remember(tracks: Array, found: Indices, shapes: Array, clearance: Floats) -> None:
    """Keep the shapes of those that were seen by themselves."""
    alone = np.flatnonzero((found >= 0) & ~tracks["sharing"])
    shapes = shapes[found[alone]]
    whole = ~(shapes["touching"] & is_distinct(tracks)[alone])
    tracks["shape"][alone[whole]] = shapes[whole]
    known = alone[tracks["sightings"][alone] > 1]
    tracks["clearance"][known] = np.maximum(tracks["clearance"][known], clearance[found[known]])


def _rows(
    tracks: Array, expected: Floats, found: Indices, pixels: MaskedPixels, shapes: Array
) -> tuple[Array, Indices]:
    """A row for each track, which holds nothing for a missed one; and each pixel's track, or -1."""
    boxes = np.repeat([[np.inf], [np.inf], [0], [0]], len(shapes), axis=1)
    for axis, place in enumerate(pixels.places):
        np.minimum.at(boxes[axis], pixels.owners, place)
        np.maximum.at(boxes[axis + 2], pixels.owners, place + 1)
    measures = np.vstack([shapes["centre"].T, shapes["area"], shapes["mass"], boxes]).T
    table = np.zeros((len(tracks), measures.shape[1]))
    table[found >= 0] = measures[found[found >= 0]]
    holders = np.full(len(shapes), -1)
    holders[found[found >= 0]] = np.flatnonzero(found >= 0)
    owners = holders[pixels.owners]
    if len(members := np.flatnonzero(tracks["sharing"])):
        members = members[np.argsort(found[members], kind="stable")]
        hosts = found[members]
        fit = fit_overlaps(pixels, hosts, boxes, expected[members], tracks["shape"][members])
        table[members], tracks["shape"]["covariance"][members] = fit.measures, fit.covariances
        owners = np.where(fit.owners < 0, owners, members[fit.owners])
    rows = np.zeros(len(tracks), ROW)
    rows["particle"] = tracks["particle"]
    for name, column in zip(("y", "x", "area", "mass", *BOX), table.T, strict=True):
        rows[name] = column
    return rows, owners
