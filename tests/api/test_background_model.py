import pickle
import tracemalloc
from itertools import islice

import numpy as np
import pandas as pd
import pytest

import robustpca as rp
from benchmarks.recording_cases import NOISE, texture

SHAPE = (48, 64)
BOX = np.s_[10:20, 30:42]


def empty(seed, count=40, shape=SHAPE, colour=False):
    rng = np.random.default_rng(seed)
    room = np.dstack([texture(rng, shape) for _ in range(3)]) if colour else texture(rng, shape)
    return (room + rng.normal(0, NOISE, (count, *room.shape))).clip(0, 255).astype(np.uint8)


def crossed(seed, count=60, **options):
    frames = empty(seed, count, **options)
    for time, frame in enumerate(frames):
        frame[20:28, time % 56 : time % 56 + 8] = 250
    return frames


@pytest.mark.parametrize(("seed", "colour"), [(0, False), (1, True)])
def test_separate_the_model_and_its_stream_agree(seed, colour):
    frames = crossed(seed, colour=colour)
    layers, model = rp.separate(frames), rp.BackgroundModel().fit(iter(frames))
    again = model.separate(frames)
    _, backgrounds, _, masks = map(np.array, zip(*model.stream(iter(frames)), strict=True))
    for background, mask in [(again.background, again.mask), (backgrounds, masks)]:
        np.testing.assert_array_equal(background, layers.background)
        np.testing.assert_array_equal(mask, layers.mask)
    # The square's return in the last four frames is too brief to stand in the review.
    live, whole = pd.concat(model.objects(frames), ignore_index=True), layers.objects()
    pd.testing.assert_frame_equal(live[:56], whole[:56])


@pytest.mark.parametrize("seed", range(3))
def test_a_clip_of_the_empty_scene_finds_what_comes_later(seed):
    frames = empty(seed, 60)
    frames[50:, *BOX] = 250
    layers = rp.BackgroundModel().fit(frames[:40]).separate(frames[40:])
    assert np.mean(layers.mask != (frames[40:] == 250)) < 0.002
    assert layers.objects()["frame"].tolist() == list(range(10, 20))


@pytest.mark.parametrize("method", ["stream", "objects"])
def test_a_feed_is_never_read_ahead(method):
    frames, read = empty(0), []
    model = rp.BackgroundModel().fit(frames[:30])
    results = getattr(model, method)(read.append(frame) or frame for frame in frames[30:])
    assert not read
    assert [len(read) for _ in results] == list(range(1, 11))


@pytest.mark.parametrize(("seed", "patience"), [(0, 30), (1, 120)])
def test_what_stays_joins_the_background_after_the_patience(seed, patience):
    frames = empty(seed, 60 + patience)
    frames[30:, *BOX] = 250
    model = rp.BackgroundModel(patience=patience).fit(frames[:30])
    covered = model.separate(frames[30:]).mask[:, *BOX].mean(axis=(1, 2))
    assert covered[:patience].min() > 0.95 and covered[-5:].max() == 0
    assert next(model.stream(frames[-1:])).mask[BOX].mean() > 0.95


def test_a_long_feed_needs_no_more_memory():
    frames = crossed(0, 56)
    found = rp.BackgroundModel().fit(frames).objects(frames[time % 56] for time in range(1, 10**9))
    tracemalloc.start()
    sizes = []
    for count in (400, 400):  # The reservoir is full after the first.
        assert sum(map(len, islice(found, count))) == count
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 100_000


@pytest.mark.parametrize(("seed", "colour", "patience"), [(0, False, 20), (1, True, np.inf)])
def test_a_saved_model_streams_as_it_did(tmp_path, seed, colour, patience):
    frames, region = crossed(seed, 80, colour=colour), np.indices(SHAPE)[1] < 40
    model = rp.BackgroundModel(1.5, region, patience=patience).fit(frames[:40])
    model.save(tmp_path / "camera.rpca")
    expected = model.separate(frames[40:])
    assert expected.mask.any() and not expected.mask[:, ~region].any()
    for copy in (rp.load(tmp_path / "camera.rpca"), pickle.loads(pickle.dumps(model))):
        assert (copy.sensitivity, copy.patience) == (1.5, patience)
        layers = copy.separate(frames[40:])
        np.testing.assert_array_equal(layers.background, expected.background)
        np.testing.assert_array_equal(layers.mask, expected.mask)
    with pytest.raises(rp.InputError, match="already exists"):
        model.save(tmp_path / "camera.rpca")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda frames: frames[:, :40], r"frame 0 has shape \(40, 64\).*\(48, 64\)"),
        (lambda frames: [frames[0], np.dstack([frames[1]] * 3)], "frame 1 has shape"),
        (lambda frames: frames / 255, "of type float64.*of type uint8"),
        (lambda frames: empty(9), "another camera"),
        (lambda frames: [0 * frames[0], *empty(9)], "another camera"),
        (lambda frames: frames[0], r"must have shape \(T, H, W\)"),
        (lambda frames: [None], "frame 0 is no picture"),
        (lambda frames: [(True, frames[0])], "must be arrays"),
        (lambda frames: "feed.mp4", "robustpca video"),
    ],
)
def test_frames_that_do_not_suit_the_model_are_refused(seed, spoil, cause):
    frames = empty(seed)
    model = rp.BackgroundModel().fit(frames[:30])
    with pytest.raises(rp.InputError, match=cause):
        list(model.stream(spoil(frames[30:])))


@pytest.mark.parametrize("seed", range(3))
def test_a_nudged_dimmed_or_half_covered_camera_is_the_same_camera(seed):
    frames = empty(seed)
    model, covered = rp.BackgroundModel().fit(frames[:30]), frames[35].copy()
    covered[:, :28] = 30
    for frame in (np.roll(frames[35], (3, 4), (0, 1)), frames[35] // 3, covered):
        assert not model.separate(frame[None]).bad_frames.any()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"region": np.ones((3, 3), bool)}, "region must have the frames' height and width"),
        ({"patience": 0}, "patience must be a positive number"),
        ({"sensitivity": np.nan}, "sensitivity must be a positive number"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(rp.InputError, match=cause):
        rp.BackgroundModel(**options).fit(empty(0))


def test_a_model_must_be_fitted_first():
    with pytest.raises(rp.InputError, match="not fitted"):
        rp.BackgroundModel().stream(empty(0))


@pytest.mark.parametrize("seed", range(3))
def test_black_blank_and_foreign_frames_are_bad_and_break_no_track(seed):
    frames, rng = crossed(seed, 50), np.random.default_rng(seed)
    frames[10], frames[20], frames[30] = 0, 255, rng.integers(0, 256, SHAPE)
    frames[35], frames[40] = rng.integers(0, 4, SHAPE), empty(9)[0]
    layers = rp.separate(frames)
    assert np.flatnonzero(layers.bad_frames).tolist() == [10, 20, 30, 35, 40]
    objects = layers.objects()
    assert objects["frame"].tolist() == np.flatnonzero(~layers.bad_frames).tolist()
    assert objects["particle"].nunique() == 1


@pytest.mark.parametrize(("seed", "shape"), [(0, (128, 128)), (1, (120, 160)), (2, (240, 320))])
def test_a_region_may_be_narrowed_after_the_fit_but_not_widened(seed, shape):
    frames, columns = crossed(seed, 56, shape=shape), np.indices(shape)[1]
    model = rp.BackgroundModel(region=columns < 50).fit(frames)
    model.region = columns < 30
    objects = model.separate(frames[1:]).objects()
    assert objects["right"].max() == 30 and objects["particle"].nunique() == 1
    model.region = columns > 30
    with pytest.raises(rp.InputError, match="reaches past"):
        model.separate(frames)


@pytest.mark.parametrize(("seed", "count"), [(0, 8), (1, 20)])
def test_a_track_passes_over_black_frames_that_have_the_cameras_noise(seed, count):
    frames = crossed(seed, 56)
    frames[15 : 15 + count] = np.random.default_rng(seed).normal(16, NOISE, (count, *SHAPE))
    layers = rp.BackgroundModel().fit(empty(seed)).separate(frames)
    assert np.flatnonzero(layers.bad_frames).tolist() == list(range(15, 15 + count))
    assert layers.objects()["particle"].tolist() == [0] * (56 - count)


def test_a_fit_that_opens_with_a_black_frame_still_knows_its_camera():
    model = rp.BackgroundModel().fit([0 * empty(0)[0], *empty(0)])
    with pytest.raises(rp.InputError, match="another camera"):
        model.separate(empty(1))


def test_frames_on_another_scale_are_unreliable():
    model = rp.BackgroundModel().fit(frames := empty(0).astype(float))
    with pytest.warns(rp.UnreliableWarning, match="every frame"):
        assert model.separate(frames / 255).verdict == "unreliable"
