"""Generated recordings whose background and mask are known."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from robustpca.base.types import Flags, Floats


class Scene(NamedTuple):
    """A recording and its truth, each (frames, height, width)."""

    frames: Floats
    background: Floats
    mask: Flags


def dark_field(
    seed: int = 0,
    *,
    count: int = 120,
    shape: tuple[int, int] = (144, 192),
    n_spots: int = 14,
    n_swimmers: int = 7,
    noise: float = 0.5,
) -> Scene:
    """A dark-field microscope: bright specks that flicker, and slow, dimmer swimmers.

    The background has rank 4: a steady haze, and three groups of specks that each flicker together.
    A speck covers few pixels, so RPCA-ALM takes it for foreground. Values lie in about 0 to 255.
    """
    rng = np.random.default_rng(seed)
    rows, columns = np.indices(shape, dtype=float)
    from_centre = np.hypot(rows / shape[0] - 0.5, columns / shape[1] - 0.5)
    background = np.repeat((6 + 16 * np.exp(-6 * from_centre**2))[None], count, axis=0)
    flickers = [_flicker(rng, count) for _ in range(3)]
    for spot in range(n_spots):
        row, column = rng.uniform(0.06, 0.94, 2) * shape
        distance = np.hypot(rows - row, columns - column) / rng.uniform(1.3, 2.6)
        glow = rng.uniform(150, 190) * np.exp(-(distance**2) / 2) + 20 * np.exp(-distance / 2)
        background += flickers[spot % 3][:, None, None] * glow
    foreground = np.zeros_like(background)
    for _ in range(n_swimmers):
        np.maximum(foreground, _swimmer(rng, count, shape), out=foreground)
    frames = background + foreground + noise * rng.standard_normal(background.shape)
    return Scene(frames, background, foreground > 0)


def night_sky(
    seed: int = 0,
    *,
    n_stars: int = 100,
    n_objects: int = 30,
    count: int = 100,
    shape: tuple[int, int] = (90, 120),
    rank: int = 5,
    noise: float = 0.0,
) -> Scene:
    """A faint sky with one-pixel stars that twinkle, crossed by square objects 5 pixels wide.

    This is the experiment of the R2PCA paper: stars are 100 times brighter than the sky, and an
    object that leaves by one edge comes back by the opposite one.
    """
    rng = np.random.default_rng(seed)
    pixels = shape[0] * shape[1]
    brightness = np.where(rng.permutation(pixels) < n_stars, 100.0, 1.0)
    patterns = np.abs(rng.normal(size=(rank, pixels))) * brightness
    background = (np.abs(rng.normal(size=(count, rank))) @ patterns).reshape(count, *shape)
    foreground = np.zeros_like(background)
    times = np.arange(count)[:, None, None]
    down, across = np.indices((5, 5))
    for _ in range(n_objects):
        top, left = (
            np.floor(rng.uniform(0, side) + rng.uniform(-5, 5) * times).astype(int)
            for side in shape
        )
        covered = times, (top + down) % shape[0], (left + across) % shape[1]
        foreground[covered] += rng.uniform(10, 50, (5, 5))
    frames = background + foreground + noise * rng.standard_normal(background.shape)
    return Scene(frames, background, foreground > 0)


def _flicker(rng: Generator, count: int) -> Floats:
    """A brightness between 0.1 and 1 that wavers over 5 to 30 frames."""
    phases = np.arange(count)[:, None] / rng.uniform(5, 30, 4) + rng.random(4)
    wave = np.sin(2 * np.pi * phases).sum(axis=1)
    return 0.55 + 0.45 * wave / np.abs(wave).max()


def _swimmer(rng: Generator, count: int, shape: tuple[int, int]) -> Floats:
    """A slipper-shaped cell, with a bright rim and a nucleus, that glides along a curve."""
    time = np.arange(count)
    sway = 0.35 * np.sin(time / rng.uniform(6, 12) + rng.uniform(0, 2 * np.pi))
    heading = rng.uniform(0, 2 * np.pi) + rng.uniform(-0.012, 0.012) * time + sway
    steps = rng.uniform(0.8, 1.3) * np.stack([np.sin(heading), np.cos(heading)], axis=1)
    path = np.cumsum(steps, axis=0)
    path += rng.uniform(0.15, 0.85, 2) * shape - path[count // 2]
    length, width, glow = rng.uniform(8, 12), rng.uniform(3.5, 5), rng.uniform(70, 110)
    rows, columns = np.indices(shape)
    pictures = np.zeros((count, *shape))
    for picture, (row, column), angle in zip(pictures, path, heading, strict=True):
        near = np.s_[
            max(int(row - length), 0) : max(int(row + length) + 2, 0),
            max(int(column - length), 0) : max(int(column + length) + 2, 0),
        ]
        down, across = rows[near] - row, columns[near] - column
        along = (down * np.sin(angle) + across * np.cos(angle)) / length
        aside = (down * np.cos(angle) - across * np.sin(angle)) / width
        radius = np.hypot(along, aside * (1 + 0.2 * np.clip(along, -1, 1)))
        rim = np.exp(-(((radius - 0.78) / 0.2) ** 2))
        nucleus = np.exp(-((along + 0.2) ** 2 / 0.04 + aside**2 / 0.12))
        picture[near] = glow * (0.3 + 0.7 * rim + 0.6 * nucleus) * (radius < 1)
    return pictures
