import numpy as np
import pandas as pd
import pytest

import robustpca as rp
from benchmarks.objects import diffusion, mouse_errors, trackpy_tracks
from benchmarks.recording_cases import NOISE, texture
from benchmarks.swimmers import KINDS, score_tracks, swimmers
from robustpca.tracking.tracker import Tracker

SHAPE = (60, 90)


def spot(y, x, width=2.0):
    down, across = np.indices(SHAPE)
    return np.exp(-((down - y) ** 2 + (across - x) ** 2) / (2 * width**2))


def filmed(seed, pictures):
    rng = np.random.default_rng(seed)
    return texture(rng, SHAPE) + np.array(pictures) + rng.normal(0, NOISE, np.shape(pictures))


@pytest.mark.parametrize(("seed", "width"), [(0, 1.2), (1, 2), (2, 4)])
def test_positions_are_finer_than_a_pixel(seed, width):
    path = np.array([20.3, 12.7]) + np.arange(40)[:, None] * [0.41, 1.63]
    objects = rp.separate(filmed(seed, [80 * spot(*at, width) for at in path])).objects()
    assert objects[["frame", "particle"]].to_numpy().tolist() == [[at, 0] for at in range(40)]
    assert np.abs(objects[["y", "x"]] - path).to_numpy().mean() < 0.08
    assert objects["mass"].median() == pytest.approx(80 * 2 * np.pi * width**2, rel=0.15)


def test_area_mass_and_box_are_those_of_the_mask():
    mask = np.zeros(SHAPE, bool)
    mask[5:9, 10:16] = True
    (row,) = Tracker(np.full(SHAPE, 0.1)).link(-3.0 * mask, mask, np.zeros(2)).rows.tolist()
    assert row[:10] == pytest.approx((0, 0, 6.5, 12.5, 24, 72, 5, 10, 9, 16))


@pytest.mark.parametrize(("seed", "width"), [(0, 1.5), (1, 2), (2, 3)])
def test_spots_that_always_touch_are_split_at_their_peaks(seed, width):
    pairs = [80 * (spot(25, x, width) + spot(25 + 3.6 * width, x, width)) for x in range(8, 80, 2)]
    objects = rp.separate(filmed(seed, pairs)).objects()
    assert (objects.groupby("frame").size() == 2).all()
    heights = objects.groupby("particle")["y"].mean()
    np.testing.assert_allclose(sorted(heights), [25, 25 + 3.6 * width], atol=0.3)


@pytest.mark.parametrize("missed", [1, 4, 12])
def test_a_track_survives_a_few_missed_frames(missed):
    pictures = [80 * spot(30, 6 + 2 * time) * (not 15 <= time < 15 + missed) for time in range(40)]
    objects = rp.separate(filmed(missed, pictures)).objects()
    assert (len(objects), objects["particle"].nunique()) == (40 - missed, 1)


@pytest.mark.parametrize(("seed", "dash"), [(0, 15), (1, 25), (2, 30)])
def test_a_lone_animal_keeps_its_track_when_it_dashes(seed, dash):
    pictures = [-80 * spot(10 + time, 20 + dash * (time // 8 % 2), 2.5) for time in range(40)]
    assert rp.separate(filmed(seed, pictures)).objects()["particle"].tolist() == [0] * 40


@pytest.mark.parametrize("seed", range(3))
def test_rings_that_meet_and_part_stay_two(seed):
    def ring(y, x):
        return spot(y, x, 5) - spot(y, x, 3.5)

    gaps = 15 + np.abs(np.arange(60) - 30).clip(10) - 10
    pictures = [
        200 * (ring(30 - gap / 2, 15 + at) + ring(30 + gap / 2, 15 + at))
        for at, gap in enumerate(gaps)
    ]
    objects = rp.separate(filmed(seed, pictures)).objects()
    assert objects["particle"].tolist() == [0, 1] * 60
    assert np.abs(objects["y"].diff()[1::2] - gaps).mean() < 2


@pytest.mark.parametrize("seed", range(2))
def test_the_search_can_be_narrowed(seed):
    pictures = [
        80 * (spot(10, x, 1) + spot(28, x, 3) - spot(48, x, 3)) for x in np.arange(8, 80, 2)
    ]
    frames = filmed(seed, pictures)
    layers = rp.separate(frames)

    def lanes(objects):
        return sorted(objects.groupby("particle")["y"].mean().round())

    assert lanes(layers.objects()) == [10, 28, 48]
    assert lanes(layers.objects(min_area=50)) == [28, 48]
    assert lanes(layers.objects(only="bright")) == [10, 28]
    assert lanes(layers.objects(only="dark")) == [48]
    assert lanes(rp.separate(frames, region=np.indices(SHAPE)[0] < 18).objects()) == [10]


def test_no_objects_give_an_empty_table_with_its_columns():
    layers = rp.separate(filmed(0, np.zeros((20, *SHAPE))))
    objects = layers.objects()
    assert objects.empty and list(objects)[:6] == ["frame", "particle", "y", "x", "area", "mass"]
    for options in ({"only": "red"}, {"min_area": -1}, {"min_area": "3"}):
        with pytest.raises(rp.InputError, match=next(iter(options))):
            layers.objects(**options)


@pytest.mark.parametrize("kind", KINDS)
def test_swimmers_keep_their_identity_through_crossings(kind):
    scenes = [swimmers(seed, kind, number=7, width=10, speed=2, count=100) for seed in (10, 11, 12)]
    errors, switches, crossings = np.transpose(
        [score_tracks(rp.separate(scene.frames).objects(), scene) for scene in scenes]
    )
    assert errors.mean() < 0.05 and crossings.sum() > 20
    assert switches.sum() < crossings.sum() / 20


@pytest.mark.parametrize(("seed", "constant"), [(0, 0.3), (1, 1.0)])
def test_trackpy_gets_the_diffusion_constant_from_the_table(seed, constant):
    rng = np.random.default_rng(seed)
    steps = rng.normal(0, (2 * constant) ** 0.5, (60, 6, 2))
    paths = np.array([[y, x] for y in (18, 42) for x in (18, 45, 72)]) + steps.cumsum(axis=0)
    frames = filmed(seed, [80 * sum(spot(*at, 1.5) for at in places) for places in paths])
    frame, particle = np.indices(paths.shape[:2]).reshape(2, -1)
    truth = pd.DataFrame(paths.reshape(-1, 2), columns=["y", "x"])
    expected, _ = diffusion(truth.assign(frame=frame, particle=particle))
    assert diffusion(rp.separate(frames).objects())[0] == pytest.approx(expected, rel=0.15)


def test_real_colloids_diffuse_as_trackpy_finds(shared):
    frames = pytest.importorskip("tifffile").imread(shared / "data/recordings/colloids.tif")
    ours, theirs = diffusion(rp.separate(frames).objects()), diffusion(trackpy_tracks(frames))
    assert ours[0] == pytest.approx(theirs[0], rel=0.15) and ours[1] > 0.8 * theirs[1]


def test_a_real_mouse_has_one_track(shared):
    _, errors = mouse_errors(shared / "data/recordings")
    assert np.count_nonzero(~(errors <= 20)) <= 15 and np.nanmedian(errors) < 3
