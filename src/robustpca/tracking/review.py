"""Review the tracks of a whole recording: merge parts, join breaks, and keep what has evidence."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from robustpca.base.types import Array, Flags, Floats, Indices
from robustpca.tracking import settings
from robustpca.tracking.neighbours import nearest
from robustpca.tracking.rows import BOX

# As a coordinate, frames lie so far apart that no search reaches another.
_FRAME = 1e6


def review(
    rows: Array, shifts: Floats, noise: float, shape: tuple[int, ...]
) -> tuple[Array, Indices]:
    """The rows that stand, with their tracks numbered anew; and each old row's track, or -1."""
    if not len(rows):
        return rows, rows["particle"]
    table = pd.DataFrame(rows)
    table[["down", "across"]] = table[["y", "x"]] - shifts[rows["frame"]]
    table["host"] = _wholes(table)
    whole = _with_parts(table)
    whole["at_edge"] = (whole[list(BOX)] == [0, 0, *shape[:2]]).any(axis=1)
    whole["particle"] = _joined(whole)
    whole = whole.sort_values(["frame", "particle", "mass"]).drop_duplicates(
        ["frame", "particle"], keep="last"
    )
    whole = _with_divisions(whole[_has_evidence(whole, noise)])
    # Tracks are numbered in the order of their first frames.
    numbers, names = pd.factorize(whole["particle"])
    whole = whole.assign(particle=numbers, parent=names.get_indexer(whole["parent"]))
    kept = whole.sort_values(["frame", "particle"])[list(rows.dtype.names or ())]
    tracks = whole["particle"].reindex(table["host"], fill_value=-1).to_numpy()
    return np.array(kept.to_records(index=False), rows.dtype), tracks


def _points(table: pd.DataFrame) -> Floats:
    return table[["frame", "y", "x"]].to_numpy() * [_FRAME, 1, 1]


def _wholes(table: pd.DataFrame) -> Indices:
    """Each row's own number; or, in a track that hardly ever leaves a greater one, that one's."""
    own, points = np.arange(len(table)), _points(table)
    areas, sizes = table["area"].to_numpy(), table["major"].to_numpy()
    distances, near = nearest(points, points, [2, 3])
    near = near.clip(max=len(table) - 1)
    beside = distances < settings.PART_REACH * (sizes[:, None] + sizes[near])
    beside &= settings.PART_AREA * areas[near] > areas[:, None]
    hosts = np.where(beside.any(axis=1), near[own, beside.argmax(axis=1)], own)
    attached = pd.Series(hosts != own).groupby(table["particle"]).transform("mean")
    hosts = np.where(attached > settings.ATTACHED, hosts, own)
    while (hosts != hosts[hosts]).any():
        hosts = hosts[hosts]
    return hosts


def _with_parts(table: pd.DataFrame) -> pd.DataFrame:
    sums = dict.fromkeys(("area", "mass"), "sum") | dict(
        zip(BOX, 2 * ["min"] + 2 * ["max"], strict=True)
    )
    merged = table.groupby("host").agg(sums)
    return table.loc[merged.index].assign(**merged)


def _joined(table: pd.DataFrame) -> Indices:
    """Each row's track, once one that ends has been joined to its like that starts in its way."""
    numbers, tracks = pd.factorize(table["particle"])[0], table.groupby("particle", sort=False)
    columns, span = ["frame", "down", "across"], settings.STEADY_FRAMES
    first, last = tracks[columns].first().to_numpy(), tracks[columns].last().to_numpy()
    tails = tracks.tail(span).groupby("particle")[columns].first().loc[tracks.size().index]
    heads = tracks.head(span).groupby("particle")[columns].last().loc[tails.index]
    leaving, coming = last - tails.to_numpy(), heads.to_numpy() - first
    size, mass = tracks["major"].median().to_numpy(), np.log(tracks["mass"].median().to_numpy())
    lasting = np.flatnonzero(tracks.size() >= settings.FEWEST_SIGHTINGS)
    if len(lasting) < 2:
        return numbers
    scale = [np.median(size) / 5, 1, 1]
    near = nearest(first[lasting] * scale, last[lasting] * scale, range(1, 9)[: len(lasting)])[1]
    ends, starts = lasting.repeat(near.shape[1]), lasting[near.ravel()]
    steps = first[starts] - last[ends]
    # How far each, going on as it does, would miss the other.
    paces = np.array([leaving[ends], coming[starts]])
    missed = steps[:, 1:] - steps[:, :1] * paces[..., 1:] / paces[..., :1]
    costs = np.hypot(*missed.T).sum(axis=1) / (size[ends] + size[starts])
    costs += np.abs(mass[ends] - mass[starts]) / 2 + np.abs(steps[:, 0]) / settings.HIDDEN_FRAMES
    possible = (costs < settings.JOIN_COST) & (steps[:, 0] > -settings.FEWEST_SIGHTINGS)
    possible &= np.abs(mass[ends] - mass[starts]) < np.log(settings.GROWTH)
    possible &= (first[starts, 0] > first[ends, 0]) & (last[starts, 0] > last[ends, 0])
    # What comes in at the edge need not be what went out there.
    left, entered = tracks["at_edge"].last().to_numpy(), tracks["at_edge"].first().to_numpy()
    possible &= ~(left[ends] & entered[starts] & (np.prod(paces[..., 1:], 0).sum(axis=1) < 0))
    # A pair is joined if each is the other's best.
    pairs = pd.DataFrame({"end": ends, "start": starts, "cost": costs})[possible].sort_values(
        "cost"
    )
    pairs = pairs[~pairs.duplicated("end") & ~pairs.duplicated("start")]
    links = sparse.coo_array(
        (np.ones(len(pairs)), (pairs["end"], pairs["start"])), (len(size),) * 2
    )
    return connected_components(links, directed=False)[1][numbers]


def _has_evidence(table: pd.DataFrame, noise: float) -> Flags:
    """A track stands if it travels, or if its evidence is like that of the recording's others."""
    tracks = table.groupby("particle")
    usual = tracks[["snr", "mass", "major", "area"]].median()
    columns = ["frame", "y", "x", "down", "across"]
    spans, sightings = tracks[columns].max() - tracks[columns].min(), tracks.size()
    # What stays on the sensor while the scene drifts is a fault of the sensor.
    way = np.minimum(np.hypot(spans["y"], spans["x"]), np.hypot(spans["down"], spans["across"]))
    travels = (way > settings.TRAVEL * usual["major"]) & (sightings > settings.FEWEST_SIGHTINGS + 1)
    travels &= sightings > settings.SEEN_SHARE * spans["frame"]
    # Cosmic rays that happen to follow one another make no path.
    steps = tracks[["y", "x"]].diff()
    turns = steps.groupby(table["particle"]).diff()
    jumps = pd.concat([np.hypot(one["y"], one["x"]) for one in (steps, turns)], axis=1)
    steady = jumps.groupby(table["particle"]).median().min(axis=1) < settings.SPECK_STEP
    travels &= steady | (usual["area"] > settings.SPECK)
    # The flicker of a bright star is no object.
    calm = usual["mass"] / usual["area"] ** 0.5 < settings.FLICKERING * noise * usual["snr"]
    possible = travels | (calm & (usual["area"] > settings.SPECK))
    flash = usual["snr"] > settings.FLASH * usual["area"] ** 0.5
    possible &= flash | (sightings >= settings.FEWEST_SIGHTINGS)
    evidence = usual["snr"] * sightings * possible
    if not evidence.any():
        return np.zeros(len(table), bool)
    typical = usual.assign(sightings=sightings)
    shares = typical / np.quantile(typical, 0.5, 0, weights=evidence, method="inverted_cdf")
    strong = (shares[["area", "mass"]] > settings.SMALLEST).any(axis=1)
    strong &= (shares["sightings"] > settings.BRIEFEST) | (sightings > settings.LASTING)
    return (travels | (possible & strong)).loc[table["particle"]].to_numpy()


def _with_divisions(table: pd.DataFrame) -> pd.DataFrame:
    """Where a track is born beside another that halves, both go on as that one's daughters."""
    table, span = table.copy(), settings.STEADY_FRAMES
    frames, masses = table["frame"].to_numpy(), table["mass"].to_numpy()
    particles, parents = table["particle"].to_numpy().copy(), np.full(len(table), -1)
    members, points = table.groupby("particle").indices, _points(table)
    born = np.array([own[0] for own in members.values() if len(own) >= span], int)

    def beside(rows: Indices) -> tuple[Indices, Indices]:
        distances, others = nearest(points, points[rows], [2])
        close = distances[:, 0] < settings.DAUGHTERS_APART * table["major"].to_numpy()[rows]
        return rows[close], others[close, 0]

    # Where a track has ended beside another, they may have merged, and will only part again.
    merged = np.zeros(len(table), bool)
    merged[beside(np.array([own[-1] for own in members.values()], int))[1]] = True
    for birth, other in sorted(zip(*beside(born), strict=True)):
        name = particles[other]
        new, old = members[particles[birth]], members[name]
        before, after = old[frames[old] < frames[birth]], old[frames[old] >= frames[birth]]
        if len(before) < settings.LASTING or len(after) < span or merged[before].any():
            continue
        mother, *daughters = (
            np.median(masses[one]) for one in (before[-span:], after[:span], new[:span])
        )
        if all(abs(one / mother - 0.5) < settings.HALVING for one in daughters):
            sister = max(members) + 1
            members[name], members[sister], particles[after] = before, after, sister
            parents[after] = parents[new] = name
    return table.assign(particle=particles, parent=parents)
