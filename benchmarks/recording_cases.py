"""Generated recordings with a known answer, for the benchmarks and the tests."""

import itertools

import cv2
import numpy as np
from scipy import ndimage

from robustpca.datasets import Scene

NOISE = 2.0


def texture(rng, shape, grain=2.0, contrast=25.0):
    field = ndimage.gaussian_filter(rng.normal(size=shape), grain)
    return 125 + contrast * field / field.std()


def f_measure(found, truth):
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def film(rng, background, objects):
    """`objects` added to `background`, with noise. The mask holds what passes half their peak."""
    background = np.broadcast_to(background, objects.shape)
    frames = background + objects + rng.normal(0, NOISE, objects.shape)
    return Scene(frames, background, np.abs(objects) > np.abs(objects).max() / 2)


def travellers(rng, count, shape, number, width, speed, soft=False, wander=0.05):
    """Discs, or Gaussian spots, of height 1 that glide about and turn back at the edges."""
    heading = rng.uniform(0, 2 * np.pi, number) + rng.normal(0, wander, (count, number)).cumsum(0)
    steps = speed * np.stack([np.sin(heading), np.cos(heading)], axis=-1)
    sides = np.array(shape) - 1
    places = rng.uniform(0, sides, (number, 2)) + steps.cumsum(axis=0)
    places = sides - np.abs(places % (2 * sides) - sides)
    down, across = (np.arange(shape[k]) - places[..., k, None] for k in (0, 1))
    pictures = np.zeros((count, *shape))
    for index in range(number):
        squares = (down[:, index, :, None] ** 2 + across[:, index, None] ** 2) / (width / 2) ** 2
        np.maximum(pictures, 0.5**squares if soft else squares < 1, out=pictures)
    return pictures


def specimens(seed, contrast=5, speed=0.5, width=8, cover=0.05, soft=False, count=100):
    """Objects of `contrast` deviations that cover about a share `cover` of a still scene."""
    rng, shape = np.random.default_rng(seed), (72, 96)
    number = max(round(cover * np.prod(shape) / (np.pi * width**2 / 4)), 1)
    shapes = travellers(rng, count, shape, number, width, speed, soft)
    return film(rng, texture(rng, shape, contrast=rng.uniform(0, 25)), contrast * NOISE * shapes)


def firing_cells(seed, rate=0.02, count=200):
    """Cells that each fire at `rate` a frame, and fade over 10 frames."""
    rng, shape = np.random.default_rng(seed), (80, 80)
    cells = np.array([travellers(rng, 1, shape, 1, 10, 0, soft=True)[0] for _ in range(6)])
    spikes = (rng.random((count, 6)) < rate) * rng.uniform(20, 50, (count, 6))
    time = np.arange(count)
    traces = np.tril(np.exp(-np.abs(time[:, None] - time) / 10)) @ spikes
    return film(rng, 40 + 30 * cells.sum(axis=0), np.tensordot(traces, cells, 1))


def kept(foreground, scene):
    """The share of the objects' contrast that a foreground holds."""
    objects = (scene.frames - scene.background)[scene.mask]
    return foreground[scene.mask].sum() / objects.sum()


CHANGES = (
    "cut",
    "cut and back",
    "night",
    "sun",
    "lamp",
    "shake",
    "drift",
    "nudge",
    "pan",
    "borders",
)


def changing(seed, change, count=120, shape=(72, 96), at=0.4):
    """Two dark discs in a scene that changes a share `at` of the way. Returns its shifts too."""
    rng, margin = np.random.default_rng(seed), 2 * shape[1]
    world = texture(rng, (shape[0] + 2 * margin, shape[1] + 2 * margin))
    time = np.linspace(0, 1, count)[:, None]
    moves = {
        "shake": rng.normal(0, 1.5, (count, 2)),
        "drift": time * rng.uniform(-8, 8, 2),
        "nudge": (time > at) * rng.uniform(2, 6, 2),
        "pan": time * [5, -1.5 * shape[1]],
    }
    shifts = moves.get(change, np.zeros((count, 2)))
    spline, grid = ndimage.spline_filter(world), np.indices(shape) + margin
    views = np.array(
        [ndimage.map_coordinates(spline, grid - s[:, None, None], prefilter=False) for s in shifts]
    )
    rows, columns = np.indices(shape) / np.reshape(shape, (2, 1, 1))
    others = {
        "cut": texture(rng, shape),
        "cut and back": texture(rng, shape, grain=3),
        "night": (0.3 * views[0] + 0.3 * texture(rng, shape)) * np.exp(-3 * (columns - 0.5) ** 2),
        "sun": views[0] * np.where(texture(rng, shape, grain=10) > 125, 1.5, 1.0),
        "lamp": views[0] * (1 + 0.8 * np.exp(-12 * (rows**2 + columns**2))),
    }
    if change in others:
        until = at + 0.2 if change == "cut and back" else 2
        views[(time[:, 0] > at) & (time[:, 0] < until)] = others[change]
    discs = travellers(rng, count, shape, 2, shape[0] / 6, shape[0] / 40) > 0
    frames = np.where(discs, 0.25 * views, views) + rng.normal(0, NOISE, views.shape)
    if change == "borders":
        for frame, truth, (down, across) in zip(
            frames, discs, rng.integers(-6, 7, (count, 2)), strict=True
        ):
            blank = ndimage.shift(np.ones(shape), (down, across), order=0) == 0
            frame[blank] = truth[blank] = 0
    return Scene(frames, views, discs), shifts


def endless(seed, shape=(48, 64)):
    """Frames and masks for ever: a disc wanders, the light swings, and the scene slowly ages."""
    rng = np.random.default_rng(seed)
    young, old = texture(rng, shape), texture(rng, shape)
    rows, columns = np.indices(shape)
    for time in itertools.count():
        age = 0.5 - 0.5 * np.cos(time / 60_000)
        scene = (1 + 0.2 * np.sin(time / 900)) * (young + age * (old - young))
        row, column = np.multiply(shape, 0.5 + 0.4 * np.sin([time / 23, time / 37.7]))
        disc = (rows - row) ** 2 + (columns - column) ** 2 < 25
        frame = np.where(disc, 30, scene) + rng.normal(0, NOISE, shape)
        yield frame.clip(0, 255).astype(np.uint8), disc


def colour_video(count, shape):
    """Four discs that cross a textured scene, in 8 bits."""
    rng, (height, width) = np.random.default_rng(0), shape
    scene = np.dstack([texture(rng, shape, grain=4) for _ in range(3)]).astype(np.float32)
    # Each frame takes another window of one noise field, which is far quicker than drawing anew.
    noise = NOISE * rng.standard_normal((height + 64, width + 64, 3), np.float32)
    frames = np.empty((count, *shape, 3), np.uint8)
    for time, (down, across) in enumerate(rng.integers(64, size=(count, 2))):
        frames[time] = (scene + noise[down : down + height, across : across + width]).clip(0, 255)
        for disc in range(4):
            centre = (disc * width // 4 + 6 * time) % width, (2 * disc + 1) * height // 8
            cv2.circle(frames[time], centre, height // 14, (30, 40 + 50 * disc, 60), -1)
    return frames
