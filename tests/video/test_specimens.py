"""What the user came for stays in the foreground."""

import numpy as np
import pytest

import robustpca as rp
from benchmarks.recording_cases import (
    NOISE,
    f_measure,
    film,
    firing_cells,
    kept,
    specimens,
    texture,
    travellers,
)
from robustpca.datasets import dark_field

pytestmark = pytest.mark.filterwarnings("error")
SEEDS = [0, 1]


def against_the_median(scene):
    layers = rp.separate(scene.frames)
    plain = scene.frames - np.median(scene.frames, axis=0)
    return layers, kept(layers.foreground, scene) / kept(plain, scene)


@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize(
    ("seed", "contrast", "speed", "width", "cover"),
    [(0, 5, 0.2, 8, 0.02), (1, -5, 2, 4, 0.15), (2, -20, 0.3, 16, 0.1), (3, 10, 0.5, 6, 0.1)],
)
def test_slow_faint_and_dense_objects_keep_their_contrast(
    seed, contrast, speed, width, cover, soft
):
    layers, share = against_the_median(specimens(seed, contrast, speed, width, cover, soft, 64))
    assert share > 0.9
    assert layers.rank == 1


@pytest.mark.parametrize(("seed", "contrast"), [(0, 5), (1, -5), (2, -5)])
@pytest.mark.parametrize("speed", [0.3, 4])
def test_a_faint_object_is_masked_at_any_speed(seed, contrast, speed):
    scene = specimens(seed, contrast, speed, 10, 0.01)
    assert f_measure(rp.separate(scene.frames).mask, scene.mask) > 0.85


def test_a_slow_soft_object_outlasts_a_long_recording():
    assert against_the_median(specimens(0, -5, 0.05, soft=True, count=700))[1] > 0.9


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("rate", [0.01, 0.04])
def test_cells_that_fire_again_and_again_keep_their_transients(seed, rate):
    layers, share = against_the_median(firing_cells(seed, rate))
    assert share > 0.95
    assert layers.rank == 1


@pytest.mark.parametrize("seed", SEEDS)
def test_diffusing_particles_keep_more_contrast_than_with_a_median(seed):
    rng = np.random.default_rng(seed)
    spots = travellers(rng, 100, (100, 100), 35, 5, 0.8, soft=True, wander=2)
    scene = film(rng, 130.0, -10 * NOISE * spots)
    layers, share = against_the_median(scene)
    assert share > 1.1
    assert layers.mask[scene.mask].mean() > 0.5


@pytest.mark.parametrize("seed", SEEDS)
def test_a_swarm_on_a_plain_ground_is_not_noise(seed):
    rng = np.random.default_rng(seed)
    bright, dark = (travellers(rng, 64, (90, 90), 70, 7, 2) for _ in range(2))
    scene = film(rng, 120.0, np.where(bright > 0, 40, -35 * dark))
    assert f_measure(rp.separate(scene.frames).mask, scene.mask) > 0.85


@pytest.mark.parametrize("seed", SEEDS)
def test_a_brief_intruder_does_not_hide_a_small_animal(seed):
    rng = np.random.default_rng(seed)
    scene = film(
        rng, texture(rng, (80, 100), contrast=5), -25 * travellers(rng, 60, (80, 100), 1, 5, 1)
    )
    scene.frames[30:33, :, :45] = 5
    found = rp.separate(scene.frames).mask
    assert f_measure(*(np.delete(mask, np.s_[30:33], axis=0) for mask in (found, scene.mask))) > 0.9


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_flickering_specks_are_background_whatever_the_swimmers_do(seed):
    scene = dark_field(seed)
    error = (
        rp.separate(scene.frames.clip(0, 255).round().astype(np.uint8)).background
        - scene.background
    )
    assert np.linalg.norm(error) < 0.015 * np.linalg.norm(scene.background)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_an_object_that_comes_back_the_same_way_is_not_the_scene(seed):
    rng, (rows, columns) = np.random.default_rng(seed), np.indices((48, 64))
    places = 30 + 0.5 * np.abs(np.arange(64) - 30)[:, None, None]
    disc = (rows - 20 - seed) ** 2 + (columns - places) ** 2 < 16
    assert against_the_median(film(rng, texture(rng, (48, 64)), -20.0 * disc))[1] > 0.95


@pytest.mark.parametrize(("start", "stop"), [(0, 240), (0, 120), (100, 240)])
def test_trees_in_the_wind_are_no_objects(shared, start, stop):
    frames = np.load(shared / "data/clips/wavingtrees.npz")["frames"][start:stop]
    assert rp.separate(frames).mask.mean() < 0.003
