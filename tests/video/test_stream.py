"""The step from one frame to the next, on frames that the model was not fitted to."""

import numpy as np
import pytest
from scipy import ndimage

import robustpca as rp
from benchmarks.masks import load_clip
from benchmarks.recording_cases import NOISE, changing, f_measure, specimens, texture
from robustpca.video.passes import separate_in_passes


def streamed(first, frames, **options):
    """The arrays of frames, backgrounds, foregrounds and masks, under a fit to the `first`."""
    feed = rp.BackgroundModel(**options).fit(first).stream(frames)
    return map(np.array, zip(*feed, strict=True))


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("change", ["cut", "cut and back", "night", "sun", "nudge"])
def test_a_change_that_the_model_never_saw_is_followed(seed, change):
    scene, _ = changing(seed, change, 200, at=0.25)
    *_, masks = streamed(scene.frames[:40], scene.frames)
    assert np.sum(masks.mean(axis=(1, 2)) > 0.2) <= 4
    assert f_measure(masks[130:], scene.mask[130:]) > 0.93


@pytest.mark.parametrize("patience", [20, 60])
def test_what_stays_joins_the_background_after_the_patience(patience):
    frames = changing(0, "none", 150)[0].frames
    frames[50:, 5:15, 5:25] = 250
    *_, masks = streamed(frames[:40], frames, patience=patience)
    parked = masks[:, 5:15, 5:25].mean(axis=(1, 2))
    assert parked[50 : 50 + patience].min() > 0.9
    assert np.median(parked[70 + patience :]) == 0


def test_the_step_leaves_the_model_alone_and_its_background_ignores_the_sensitivity():
    frames = changing(0, "cut", 80)[0].frames
    model = rp.BackgroundModel().fit(frames[:25])
    usual = model.separate(frames)
    model.sensitivity = 3
    assert np.array_equal(usual.background, model.separate(frames).background)


@pytest.mark.parametrize("change", ["night", "pan"])
def test_both_ways_of_separating_agree(change):
    frames = changing(0, change, 40)[0].frames
    layers, separation = rp.separate(frames), separate_in_passes(frames)
    _, backgrounds, _, masks = map(np.array, zip(*separation, strict=True))
    assert np.array_equal(layers.background, backgrounds)
    assert np.array_equal(layers.mask, masks)
    assert np.array_equal(layers.shifts, separation.shifts)


def test_threads_change_nothing_in_frames_that_are_cut_into_bands():
    frames = changing(0, "none", 12, (560, 600))[0].frames.astype(np.float32)
    one, many = (rp.separate(frames, n_jobs=n_jobs) for n_jobs in (1, 3))
    assert np.array_equal(one.background, many.background)
    assert np.array_equal(one.mask, many.mask)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("shape", [(72, 96), (240, 300)])
def test_what_leaves_the_scene_leaves_no_lasting_ghost(seed, shape):
    rng = np.random.default_rng(seed)
    frames = texture(rng, shape, contrast=10) + rng.normal(0, 2, (90, *shape))
    left, arrived = np.s_[10:35, 10:30], np.s_[40:65, 50:80]
    frames[:40, *left] = frames[40:, *arrived] = 30
    *_, masks = streamed(frames[:30], frames, patience=500)
    assert not masks[65:, *left].any()
    assert masks[40:, *arrived].all()


@pytest.mark.parametrize("seed", [0, 1])
def test_bedding_that_was_moved_joins_the_background_after_the_patience(seed):
    rng = np.random.default_rng(seed)
    frames = texture(rng, (72, 96)) + rng.normal(0, 2, (120, 72, 96))
    frames[40:, 20:50, 20:60] = texture(rng, (30, 40)) + rng.normal(0, 2, (80, 30, 40))
    *_, masks = streamed(frames[:30], frames, patience=40)
    assert masks[40:80, 20:50, 20:60].mean() > 0.7
    assert not masks[100:].any()


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("contrast", [-6, 40])
def test_a_model_of_the_empty_scene_finds_what_comes_later(seed, contrast):
    scene = specimens(seed, contrast, 1, 10, 0.05)
    empty = scene.background[:40] + np.random.default_rng(9).normal(0, NOISE, (40, 72, 96))
    *_, masks = streamed(empty, scene.frames)
    assert f_measure(masks, scene.mask) > 0.9


@pytest.mark.parametrize("name", ["pedestrian", "office"])
def test_a_real_camera_is_followed_from_its_first_hundred_frames(shared, name):
    assert load_clip(shared / f"data/colour-clips/{name}.npz").live()[0] > 0.85


def aged(seed, count=160):
    """From frame 40 on, the noise is higher and a part of the scene is a little brighter."""
    rng = np.random.default_rng(seed)
    later = (np.arange(count) >= 40).reshape(-1, 1, 1)
    noise = (1 + 0.8 * later) * rng.normal(size=(count, 72, 96))
    return texture(rng, (72, 96)) + noise + 6 * later * (np.arange(96) % 48 < 8)


@pytest.mark.parametrize("seed", [0, 1])
def test_faint_lasting_change_is_refitted_alike_on_any_number_of_threads(seed):
    frames = aged(seed)
    models = (rp.BackgroundModel(n_jobs=n_jobs).fit(frames[:40]) for n_jobs in (1, 3))
    one, many = (model.separate(frames[40:]) for model in models)
    assert one.mask[:5].mean() > 0.05 and one.mask[-50:].mean() < 0.001
    assert np.array_equal(one.mask, many.mask) and np.array_equal(one.background, many.background)


def test_the_caller_says_whether_frames_are_the_fitted_ones():
    frames = aged(0)
    model, altered = rp.BackgroundModel().fit(frames), frames.copy()
    altered[0, 0, 0] += 1e-9
    for fitted in (False, True):
        own, other = (model.separate(one, fitted=fitted) for one in (frames, altered))
        assert np.allclose(own.background, other.background)
    assert np.array_equal(model.separate(frames, fitted=True).mask, rp.separate(frames).mask)


def test_the_layers_do_not_change_with_the_array_that_they_came_from():
    frames = aged(0, 30)
    layers, before = rp.separate(frames), frames.copy()
    frames[:] = 0
    assert np.allclose(layers.background + layers.foreground, before)
    assert np.abs(layers.foreground).max() < 6


@pytest.mark.parametrize("seed", [0, 1])
def test_a_feed_warns_once_when_waves_rise_and_is_clear_again_after_them(seed):
    rng = np.random.default_rng(seed)
    frames = texture(rng, (72, 96)) + rng.normal(size=(700, 72, 96))
    waves = ndimage.gaussian_filter(rng.normal(size=(250, 40, 96)), (0, 2, 2))
    frames[100:350, 32:] += waves * 15 / waves.std()
    feed = rp.BackgroundModel().fit(frames[:40]).stream(frames)
    with pytest.warns(rp.UnreliableWarning, match="from frame") as caught:
        verdicts = [feed.verdict for _ in feed]
    assert len(caught) == 1
    assert set(verdicts[:100]) == {"clear"} == set(verdicts[-20:])
