"""Generated swimmers that cross and touch, and the score of their tracks."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.recording_cases import NOISE, texture

KINDS = ("discs", "spots", "rods", "mixed")


class Swimmers(NamedTuple):
    frames: np.ndarray
    paths: np.ndarray  # (frames, swimmers, 2)
    width: float


def swimmers(seed, kind="discs", number=10, width=9.0, speed=1.5, count=150, shape=(140, 160)):
    """They glide on gentle curves, and steer away from the edges.

    Spots are soft, and add up where they overlap. The other kinds hide one another.
    """
    rng, sides = np.random.default_rng(seed), np.array(shape)
    place, heading = rng.uniform(0.15, 0.85, (number, 2)) * sides, rng.uniform(0, 7, number)
    speeds = speed * rng.uniform(0.7, 1.3, (number, 1))
    variety = 0.3 if kind == "mixed" else 0
    radii, glows = np.array([[width / 2], [50]]) * rng.uniform(
        1 - variety, 1 + variety, (2, number)
    )
    stretch, grid = 1.6 if kind == "rods" else 1, np.indices(shape)
    paths, pictures = np.zeros((count, number, 2)), np.zeros((count, *shape))
    for path, picture in zip(paths, pictures, strict=True):
        inward = np.arctan2(*(sides / 2 - place).T)
        near_edge = (np.minimum(place, sides - place) < 2 * width + 6 * speed).any(axis=1)
        turn = np.sign(np.sin(inward - heading)) * (np.cos(inward - heading) < 0.7)
        heading += rng.normal(0, 0.04, number) + 0.1 * speed * near_edge * turn
        place = path[:] = place + speeds * np.column_stack([np.sin(heading), np.cos(heading)])
        for centre, angle, radius, glow in zip(place, heading, radii, glows, strict=True):
            down, across = grid - centre[:, None, None]
            along = (down * np.sin(angle) + across * np.cos(angle)) / stretch
            aside = (down * np.cos(angle) - across * np.sin(angle)) * stretch
            distance = np.hypot(along, aside)
            if kind == "spots":
                picture += glow * 0.5 ** ((1.5 * distance / radius) ** 2)
            else:
                picture += (glow - picture) * np.clip(radius + 0.5 - distance, 0, 1)
    frames = texture(rng, shape, contrast=10) + pictures + rng.normal(0, NOISE, pictures.shape)
    return Swimmers(frames.astype(np.float32), paths, width)


def score_tracks(table, scene):
    """The mean error of the count as a share, the switches of identity, and the crossings.

    Identities are read where a swimmer is clear of the others. A swap of two is two switches.
    """
    count, number, _ = scene.paths.shape
    counts = np.bincount(table["frame"], minlength=count)
    gaps = np.array([cdist(path, path) + np.diag(np.full(number, np.inf)) for path in scene.paths])
    touching = gaps < scene.width
    crossings = np.count_nonzero(touching[1:] & ~touching[:-1]) // 2
    known, switches = {}, 0
    for frame, rows in table.groupby("frame"):
        distances = cdist(scene.paths[frame], rows[["y", "x"]])
        for swimmer, row in zip(*linear_sum_assignment(distances), strict=True):
            clear = gaps[frame, swimmer].min() > 1.5 * scene.width
            if clear and distances[swimmer, row] < scene.width / 2:
                particle = rows["particle"].iloc[row]
                switches += known.setdefault(swimmer, particle) != particle
                known[swimmer] = particle
    return np.abs(counts - number).mean() / number, switches, crossings
