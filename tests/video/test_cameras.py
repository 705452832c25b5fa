"""What real cameras and scenes do is no object."""

import av
import numpy as np
import pytest

import robustpca as rp
from benchmarks import empty_scenes
from benchmarks.masks import empty_figures
from benchmarks.recording_cases import f_measure, texture
from robustpca.datasets import dark_field, night_sky


@pytest.mark.parametrize("kind", empty_scenes.KINDS)
def test_an_empty_scene_has_no_objects_and_still_shows_one_that_comes(kind):
    invented, found = np.transpose([empty_figures(kind, seed) for seed in range(3)])
    assert invented.mean() <= 0.05 and found.min() >= 0.95


def test_a_real_street_stays_empty_as_the_sun_comes_out(shared):
    with av.open(shared / "data/recordings/sun.avi") as video:
        frames = np.array([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])
    assert rp.separate(frames).mask.mean(axis=(1, 2)).max() < 0.01


@pytest.mark.parametrize(("seed", "shape"), [(1, (144, 192)), (3, (90, 120)), (5, (90, 120))])
def test_flicker_is_learnt_from_forty_frames(seed, shape):
    scene = dark_field(seed, count=40, shape=shape)
    assert f_measure(rp.separate(scene.frames).mask, scene.mask) > 0.93


@pytest.mark.parametrize("seed", [0, 1])
def test_few_stars_are_recovered_behind_many_objects(seed):
    scene = night_sky(seed, n_stars=10, n_objects=200)
    exact = np.isclose(rp.separate(scene.frames).background, scene.background)
    assert exact.mean() > 0.999


@pytest.mark.parametrize("seed", [0, 1])
def test_what_keeps_coming_back_beside_restless_ground_is_an_object(seed):
    rng = np.random.default_rng(seed)
    restless = np.where(np.arange(48)[:, None] < 24, 8, 1)
    frames = texture(rng, (48, 64)) + restless * rng.normal(size=(200, 48, 64))
    truth = np.zeros(frames.shape, bool)
    for time in range(200):
        truth[time, 8:16, (5 * time + np.arange(6)) % 64] = True
    assert f_measure(rp.separate(np.where(truth, 250, frames)).mask, truth) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_someone_who_bends_the_cameras_exposure_stays_an_object(seed):
    rng = np.random.default_rng(seed)
    frames = np.array([texture(rng, (72, 96), 3, 50).clip(20, 235)] * 260)
    frames[100:200] = 255 * (frames[100:200] / 255) ** 0.8 + 4 * np.sin(np.arange(96) / 6)
    frames[100:200, 15:60, 40:55] = 5
    frames = rng.normal(frames, 0.3)
    live = np.array([one.mask for one in rp.BackgroundModel().fit(frames[:60]).stream(frames)])
    for masks in (live, rp.separate(frames).mask):
        assert masks[100:200, 15:60, 40:55].mean() > 0.95
