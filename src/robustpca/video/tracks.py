"""Link objects from frame to frame, using nothing that comes later."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from robustpca.base.errors import InputError
from robustpca.base.types import Array, Flags, Floats, Indices
from robustpca.video import settings
from robustpca.video.filters import own_threads
from robustpca.video.objects import SHAPE, Pixels, find_objects, measure
from robustpca.video.overlaps import fit_overlap

# `bottom` and `right` lie one past the box, as in a slice.
BOX = ("top", "left", "bottom", "right")
# One for each object in each frame.
ROW = np.dtype(
    [("frame", int), ("particle", int), ("y", float), ("x", float), ("area", int), ("mass", float)]
    + [(side, int) for side in BOX]
)
_TRACK = np.dtype(
    [
        ("particle", int),
        ("centre", float, 2),
        ("velocity", float, 2),
        ("shape", SHAPE),  # when it was last seen by itself
        ("sightings", int),
        ("missed", int),
        ("hidden", int),  # frames for which it has lain behind another, or -1 if it shares nothing
        ("misfitting", int),  # frames for which it has shared a region that it doesn't explain
        ("distinct", bool),  # whether it was ever well apart from the rest, and so is no fragment
    ]
)
_SIGNS = {None: 0, "bright": 1, "dark": -1}
# The number of nearest objects that are looked at.
_NEIGHBOURS = 4


class Tracker:
    """Give it each frame's layers in turn. It keeps only the tracks that are still open."""

    def __init__(self, noise: float, min_area: float = 1, only: str | None = None) -> None:
        if not isinstance(only, str | None) or only not in _SIGNS:
            raise InputError(f'only must be "bright", "dark" or None, not {only!r}')
        if not (isinstance(min_area, int | float | np.number) and min_area >= 0):
            raise InputError(f"min_area must be a number of pixels, not {min_area!r}")
        self.frames: int = 0
        self.particles: int = 0
        self._search: tuple[float, float, int] = float(np.nan_to_num(noise)), min_area, _SIGNS[only]
        self._tracks: Array = np.zeros(0, _TRACK)
        self._shift: Floats = np.zeros(2)
        self._motion: _Motion = _Motion()

    @own_threads()
    def link(self, foreground: Floats, mask: Flags, shift: Floats, bad: bool = False) -> Array:
        """The next frame's objects, as records of type `ROW`. A bad frame has none."""
        mask = np.zeros_like(mask) if bad else mask
        tracks, pixels = self._tracks, find_objects(foreground, mask, *self._search)
        tracks["centre"] += shift - self._shift
        expected, reach = self._motion.predict(tracks)
        pixels = _rejoin(tracks, expected, pixels)
        self._shift, shapes = np.array(shift), measure(pixels)
        found = _share(tracks, expected, _match(tracks, expected, reach, shapes), pixels, shapes)
        fresh, apart = _newcomers(found, shapes)
        born = np.zeros(len(fresh), _TRACK)
        born["particle"], born["hidden"] = self.particles + np.arange(len(fresh)), -1
        born["centre"] = shapes["centre"][fresh]
        tracks, found = np.concatenate([tracks, born]), np.concatenate([found, fresh])
        expected = np.concatenate([expected, born["centre"]])
        rows = _rows(tracks, expected, found, pixels, shapes)
        rows["frame"] = self.frames
        self._motion.follow(tracks, expected, np.column_stack([rows["y"], rows["x"]]), found >= 0)
        _remember(tracks, found, shapes, apart)
        self._tracks = tracks[tracks["missed"] <= settings.MISSED_FRAMES]
        self.frames, self.particles = self.frames + 1, self.particles + len(born)
        return rows[found >= 0]


class _Motion:
    """How this recording's objects move, as fading sums over their steps."""

    def __init__(self) -> None:
        self.kept = self.offered = 1e-9  # Their ratio is 1 for swimmers, and 0 for diffusion.
        self.errors = self.predictions = 0.0

    def predict(self, tracks: Array) -> tuple[Floats, Floats]:
        """Where each track should be, and how far from there it may be."""
        frames, size = 1 + tracks["missed"], tracks["shape"]["radius"]
        persistence = np.clip(self.kept / self.offered, 0, 1)
        # Until steps have been seen, they may be as long as an object is wide.
        error = (self.errors + 2 * size) / (self.predictions + 1)
        speed = np.hypot(*tracks["velocity"].T)
        error = np.where(tracks["sightings"] > 1, error + speed / 4, np.maximum(error, size))
        # A long jump is an animal's dash where it is alone, and a false link in a crowd.
        spacing = KDTree(tracks["centre"]).query(tracks["centre"], [2])[0][:, 0]
        jump = np.clip(spacing / 4, *np.multiply.outer(settings.REACH_RADII, size))
        reach = jump + settings.REACH_ERRORS * error * frames**0.5
        return tracks["centre"] + persistence * frames[:, None] * tracks["velocity"], reach

    def follow(self, tracks: Array, expected: Floats, centres: Floats, seen: Flags) -> None:
        """Move the tracks that were seen, and learn from their steps."""
        steps = (centres - tracks["centre"]) / (1 + tracks["missed"][:, None])
        known = seen & (tracks["hidden"] < 0) & (tracks["sightings"] > 1)
        step, velocity = steps[known], tracks["velocity"][known]
        # Each track has the same say, so that one jump doesn't set the motion of all.
        say = velocity / ((step**2 + velocity**2).sum(axis=1, keepdims=True) + 1e-3)
        errors = np.hypot(*(centres - expected)[known].T)
        if len(errors):
            self.kept = 0.98 * self.kept + np.vdot(say, step)
            self.offered = 0.98 * self.offered + np.vdot(say, velocity)
            self.errors = 0.98 * self.errors + errors.sum()
            self.predictions = 0.98 * self.predictions + len(errors)
        gain = np.maximum(1 / tracks["sightings"].clip(1), settings.VELOCITY_GAIN) * seen
        tracks["velocity"] += gain[:, None] * (steps - tracks["velocity"])
        tracks["centre"][seen] = centres[seen]
        tracks["sightings"] += seen
        tracks["missed"] = np.where(seen, 0, tracks["missed"] + 1)


def _rejoin(tracks: Array, expected: Floats, pixels: Pixels) -> Pixels:
    """Undo the split of a region if a flat-topped track is expected in each of its pieces."""
    flat = tracks["distinct"] & (tracks["shape"]["steepness"] > settings.FLAT_TOP)
    if not flat.any() or not len(pixels.owners):
        return pixels
    region_of = np.zeros(pixels.owners.max() + 1, int)
    region_of[pixels.owners] = pixels.regions
    pieces = np.arange(len(region_of))
    unclaimed = np.setdiff1d(pieces, _owners_at(pixels, expected[flat]))
    names = np.where(np.isin(region_of, region_of[unclaimed]), -1 - pieces, region_of)
    return pixels._replace(owners=np.unique(names, return_inverse=True)[1][pixels.owners])


def _nearest(shapes: Array, places: Floats) -> tuple[Array, Array]:
    return KDTree(shapes["centre"]).query(places, np.arange(min(_NEIGHBOURS, len(shapes))) + 1)


def _match(tracks: Array, expected: Floats, reach: Floats, shapes: Array) -> Indices:
    """The object that each track goes on as, or -1: the assignment of least total cost."""
    if not len(shapes) or not len(tracks):
        return np.full(len(tracks), -1)
    distances, near = _nearest(shapes, expected)
    unlike = np.log(shapes["mass"][near] / tracks["shape"]["mass"][:, None])
    usual = np.median(reach)
    costs = (
        (distances / usual) ** 2
        + (unlike / settings.MASS_CHANGE) ** 2
        + 0.02 * tracks["missed"][:, None]
    )
    possible = distances < reach[:, None]
    # Each track also has an object of its own, which stands for being missed.
    near = np.column_stack([near, len(shapes) + np.arange(len(tracks))])
    costs = np.column_stack([costs, (reach / usual).clip(1) ** 2 + 0.2])
    possible = np.column_stack([possible, np.ones(len(tracks), bool)])
    edges = np.array([np.nonzero(possible)[0], near[possible]], np.int32)
    # A cost of 0 would be no edge.
    chosen = min_weight_full_bipartite_matching(sparse.csr_array((1 + costs[possible], edges)))[1]
    return np.where(chosen < len(shapes), chosen, -1)


def _share(
    tracks: Array, expected: Floats, found: Indices, pixels: Pixels, shapes: Array
) -> Indices:
    """Let a track without an object join the one that lies in its way, if that has room for it."""
    before, tracks["hidden"] = tracks["hidden"].copy(), -1
    lost = np.flatnonzero((found < 0) & tracks["distinct"])
    if not len(lost) or not len(shapes):
        return found
    hosts = _owners_at(pixels, expected[lost])
    found[lost] = hosts
    for host in np.unique(hosts[hosts >= 0]):
        members = np.flatnonzero(found == host)
        found[members] = -1
        members = members[tracks["distinct"][members]]
        masses = tracks["shape"]["mass"][members]
        misfits = np.hypot(*(expected[members] - shapes["centre"][host]).T) / shapes["radius"][host]
        order = np.argsort(misfits + np.abs(np.log(masses / shapes["mass"][host])))
        members, masses = members[order], masses[order]
        needed = masses[0] + settings.SHOWING * np.cumsum(masses[1:])
        shows = np.r_[True, needed < shapes["mass"][host]]
        shows[1:] &= masses[1:] * settings.FRAGMENT > masses[0]
        hidden = np.where(shows, 0, before[members] + 1)
        stays = shows | ((hidden > 0) & (hidden <= settings.HIDDEN_FRAMES))
        stays[1:] &= settings.ROOM * masses.sum() > shapes["mass"][host]
        found[members[stays]] = host
        if np.count_nonzero(stays) > 1:
            tracks["hidden"][members[stays]] = hidden[stays]
    return found


def _owners_at(pixels: Pixels, places: Floats) -> Indices:
    """The object at each place, or -1."""
    strides = np.array(
        [2 * pixels.shape[1], 1]
    )  # Twice the width: a row doesn't run into the next.
    flat, wanted = strides @ pixels.places, np.rint(places) @ strides
    at = np.searchsorted(flat, wanted).clip(max=len(flat) - 1)
    return np.where(flat[at] == wanted, pixels.owners[at], -1)


def _newcomers(found: Indices, shapes: Array) -> tuple[Indices, Flags]:
    """The objects that start a track, which a fragment doesn't; and which objects stand apart."""
    if len(shapes) < 2:
        return np.setdiff1d(np.arange(len(shapes)), found), np.ones(len(shapes), bool)
    distances, near = (part[:, 1:] for part in _nearest(shapes, shapes["centre"]))
    radii, masses = shapes["radius"], shapes["mass"]
    fragment = (masses[near] > settings.FRAGMENT * masses[:, None]) & (distances < 3 * radii[near])
    apart = distances > settings.APART * (radii[:, None] + radii[near])
    return np.setdiff1d(np.flatnonzero(~fragment.any(axis=1)), found), apart.all(axis=1)


def _remember(tracks: Array, found: Indices, shapes: Array, apart: Flags) -> None:
    alone = np.flatnonzero((found >= 0) & (tracks["hidden"] < 0))
    shapes, tracks["misfitting"][alone] = shapes[found[alone]], 0
    whole = ~(shapes["touching"] & tracks["distinct"][alone])
    tracks["shape"][alone[whole]] = shapes[whole]
    tracks["distinct"][alone] |= apart[found[alone]] & (tracks["sightings"][alone] > 1)


def _rows(tracks: Array, expected: Floats, found: Indices, pixels: Pixels, shapes: Array) -> Array:
    """A row for each track. That of a missed one holds nothing."""
    boxes = np.repeat([[np.inf], [np.inf], [0], [0]], len(shapes), axis=1)
    for axis, place in enumerate(pixels.places):
        np.minimum.at(boxes[axis], pixels.owners, place)
        np.maximum.at(boxes[axis + 2], pixels.owners, place + 1)
    measures = np.vstack([shapes["centre"].T, shapes["area"], shapes["mass"], boxes]).T
    table = np.zeros((len(tracks), measures.shape[1]))
    table[found >= 0] = measures[found[found >= 0]]
    for host in np.unique(found[tracks["hidden"] >= 0]):
        members = np.flatnonzero(found == host)
        overlap = fit_overlap(
            pixels, host, boxes[:, host], expected[members], tracks["shape"][members]
        )
        table[members] = overlap.measures
        tracks["shape"]["covariance"][members] = overlap.covariances
        _doubt(tracks, members, overlap.misfit)
    rows = np.zeros(len(tracks), ROW)
    rows["particle"] = tracks["particle"]
    for name, column in zip(("y", "x", "area", "mass", *BOX), table.T, strict=True):
        rows[name] = column
    return rows


def _doubt(tracks: Array, members: Indices, misfit: float) -> None:
    """The parts of one person may once have lain apart, but their shapes never fit the whole."""
    lesser = np.delete(members, tracks["shape"]["mass"][members].argmax())
    tracks["misfitting"][lesser] = (tracks["misfitting"][lesser] + 1) * (misfit > settings.MISFIT)
    tracks["distinct"][lesser] &= tracks["misfitting"][lesser] <= settings.MISFITTING_FRAMES
