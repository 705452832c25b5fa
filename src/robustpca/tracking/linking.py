"""Decide which object each track goes on as. `found` holds that object's number, or -1."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from robustpca.base.types import Array, Flags, Floats, Indices
from robustpca.tracking import settings
from robustpca.tracking.motion import is_distinct
from robustpca.tracking.neighbours import nearest
from robustpca.tracking.objects import MaskedPixels

# The number of nearest objects that are looked at.
_NEIGHBOURS = 4
# A shape's centre, and eight places on its body, in radii. A ring has nothing at its centre.
_PROBES = 0.7 * np.array([(0, 0), *((np.sin(at), np.cos(at)) for at in np.arange(8) * np.pi / 4)])


def match(
    tracks: Array, expected: Floats, reach: Floats, shapes: Array, mass_change: float = np.inf
) -> Indices:
    """The assignment of least total cost, with no log mass changed by over `mass_change`."""
    if not len(shapes) or not len(tracks):
        return np.full(len(tracks), -1)
    distances, near = _nearest(shapes, expected)
    unlike = np.abs(np.log(shapes["mass"][near] / tracks["shape"]["mass"][:, None]))
    usual, waited = np.median(reach), settings.WAITING_COST * tracks["missed"][:, None]
    costs = (distances / usual) ** 2 + (unlike / settings.MASS_CHANGE) ** 2 + waited
    possible = (distances < reach[:, None]) & (unlike < mass_change)
    # Else a track would pass from a speck or a cosmic ray to an animal.
    growth = shapes["area"][near] / tracks["shape"]["area"][:, None]
    possible &= np.maximum(growth, 1 / growth) < settings.GROWTH
    # Each track also has an object of its own, which stands for being missed.
    near = np.column_stack([near, len(shapes) + np.arange(len(tracks))])
    costs = np.column_stack([costs, (reach / usual).clip(1) ** 2 + settings.MISSING_COST])
    possible = np.column_stack([possible, np.ones(len(tracks), bool)])
    edges = np.array([np.nonzero(possible)[0], near[possible]], np.int32)
    # A cost of 0 would be no edge.
    chosen = min_weight_full_bipartite_matching(sparse.csr_array((1 + costs[possible], edges)))[1]
    return np.where(chosen < len(shapes), chosen, -1)


def share(
    tracks: Array, expected: Floats, found: Indices, pixels: MaskedPixels, shapes: Array
) -> None:
    """Let a track without an object join the one that lies in its way, if that has room for it."""
    shared, hidden_for = tracks["sharing"].copy(), tracks["hidden"].copy()
    tracks["sharing"], tracks["hidden"], distinct = False, 0, is_distinct(tracks)
    lost = np.flatnonzero((found < 0) & distinct)
    if not len(lost) or not len(shapes):
        return
    found[lost] = hosts = _hosts(pixels, tracks[lost], expected[lost])
    members = np.flatnonzero(np.isin(found, hosts[hosts >= 0]))
    hosts, found[members] = found[members], -1
    members, hosts = members[distinct[members]], hosts[distinct[members]]
    masses, whole = tracks["shape"]["mass"][members], shapes["mass"][hosts]
    misplaced = np.hypot(*(expected[members] - shapes["centre"][hosts]).T) / shapes["radius"][hosts]
    costs = misplaced + np.abs(np.log(masses / whole)) + settings.WAITING_COST * hidden_for[members]
    # Region by region, and in each the likeliest first.
    order = np.lexsort((costs, hosts))
    members, hosts, masses, whole = members[order], hosts[order], masses[order], whole[order]
    _, firsts, regions = np.unique(hosts, return_index=True, return_inverse=True)
    lead, sums = firsts[regions], np.cumsum(masses)
    leads = lead == np.arange(len(lead))
    shows = leads | (masses[lead] + settings.SHOWING * (sums - sums[lead]) < whole)
    hidden = np.where(shows, 0, np.maximum.reduceat(hidden_for[members], firsts)[regions] + 1)
    stays = shows | (shared[members] & (hidden <= settings.HIDDEN_FRAMES))
    room = np.where(leads, settings.GROWTH, settings.ROOM)
    stays &= room * np.bincount(regions, masses)[regions] > whole
    found[members[stays]] = hosts[stays]
    stays &= np.bincount(regions, stays)[regions] > 1
    tracks["sharing"][members[stays]], tracks["hidden"][members[stays]] = True, hidden[stays]


def follow_dashes(tracks: Array, found: Indices, shapes: Array, area: int) -> None:
    """Among few objects, one that vanishes just as its like appears has dashed there."""
    gone = np.flatnonzero((found < 0) & (tracks["missed"] == tracks["excused"]))
    new = np.flatnonzero(_unclaimed(found, len(shapes)))
    reach = settings.DASH_RADII * tracks["shape"]["radius"][gone]
    reach = reach.clip(max=area**0.5 / (len(shapes) + 1))
    chosen = match(tracks[gone], tracks["centre"][gone], reach, shapes[new], settings.DASH_MASS)
    found[gone[chosen >= 0]] = new[chosen[chosen >= 0]]


def newcomers(found: Indices, shapes: Array) -> tuple[Indices, Floats]:
    """The objects that start a track, which a fragment doesn't; and each object's clearance."""
    if len(shapes) < 2:
        return np.flatnonzero(_unclaimed(found, len(shapes))), np.full(len(shapes), np.inf)
    distances, near = (part[:, 1:] for part in _nearest(shapes, shapes["centre"]))
    radii, masses = shapes["radius"], shapes["mass"]
    fragment = masses[near] > settings.FRAGMENT * masses[:, None]
    fragment &= distances < settings.FRAGMENT_RADII * radii[near]
    clearance = (distances / (radii[:, None] + radii[near])).min(axis=1)
    return np.flatnonzero(_unclaimed(found, len(shapes)) & ~fragment.any(axis=1)), clearance


def _unclaimed(found: Indices, count: int) -> Flags:
    return np.bincount(found + 1, minlength=count + 1)[1:] == 0


def _nearest(shapes: Array, places: Floats) -> tuple[Array, Array]:
    return nearest(shapes["centre"], places, range(1, min(_NEIGHBOURS, len(shapes)) + 1))


def _hosts(pixels: MaskedPixels, tracks: Array, centres: Floats) -> Indices:
    """The object at each track's expected centre, or else under most of its body, or -1."""
    places = centres[:, None] + tracks["shape"]["radius"][:, None, None] * _PROBES
    # With twice the width, a row doesn't run into the next.
    strides = np.array([2 * pixels.shape[1], 1])
    flat, wanted = strides @ pixels.places, np.rint(places) @ strides
    at = np.searchsorted(flat, wanted).clip(max=len(flat) - 1)
    owners = np.where(flat[at] == wanted, pixels.owners[at], -1)
    body = np.sort(owners[:, 1:])[:, 4]
    return np.where(owners[:, 0] >= 0, owners[:, 0], body)
