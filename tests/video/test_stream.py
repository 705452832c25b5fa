"""The step from one frame to the next, on frames that the model was not fitted to."""

import numpy as np
import pytest

import robustpca as rp
from benchmarks.recording_cases import changing, f_measure
from robustpca.video.passes import separate_in_passes
from robustpca.video.stream import Separator

pytestmark = pytest.mark.filterwarnings("error")


def streamed(model, frames, **options):
    separator = Separator(model, **options)
    return map(np.array, zip(*map(separator.separate, frames), strict=True))


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("change", ["cut", "cut and back", "night", "sun", "nudge"])
def test_a_change_that_the_model_never_saw_is_followed(seed, change):
    scene, _ = changing(seed, change, 200, at=0.25)
    *_, masks = streamed(separate_in_passes(scene.frames[:40]).model, scene.frames)
    assert np.sum(masks.mean(axis=(1, 2)) > 0.2) <= 4
    assert f_measure(masks[130:], scene.mask[130:]) > 0.93


@pytest.mark.parametrize("patience", [20, 60])
def test_what_stays_joins_the_background_after_the_patience(patience):
    frames = changing(0, "none", 150)[0].frames
    frames[50:, 5:15, 5:25] = 250
    *_, masks = streamed(separate_in_passes(frames[:40]).model, frames, patience=patience)
    parked = masks[:, 5:15, 5:25].mean(axis=(1, 2))
    assert parked[50 : 50 + patience].min() > 0.9
    assert np.median(parked[70 + patience :]) == 0


def test_the_step_leaves_the_model_alone_and_its_background_ignores_the_sensitivity():
    frames = changing(0, "cut", 80)[0].frames
    model = separate_in_passes(frames[:25]).model
    before = model.looks[0].pictures.copy()
    usual, keen = (list(streamed(model, frames, sensitivity=value))[1] for value in (1, 3))
    assert np.array_equal(usual, keen)
    assert np.array_equal(model.looks[0].pictures, before)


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
