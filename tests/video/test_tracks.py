"""What is reported of objects and tracks: their evidence, light, shape, distance and zones."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

import robustpca as rp
from benchmarks.objects import crowd, load_specimens, score_specimen
from benchmarks.recording_cases import texture

ROWS, COLUMNS = np.indices((72, 100))
TIME = np.arange(60)
seeds = pytest.mark.parametrize("seed", [0, 1, 2])


def glow(rows, columns, width=1.5):
    """A spot of height 1 at one place in each frame."""
    rows, columns = (np.broadcast_to(one, 60).reshape(-1, 1, 1) for one in (rows, columns))
    return np.exp(-((ROWS - rows) ** 2 + (COLUMNS - columns) ** 2) / (2 * width**2))


def separated(seed, light, noise=2):
    return rp.separate(np.random.default_rng(seed).normal(100 + light, noise))


@seeds
@pytest.mark.parametrize(("height", "width"), [(9, 3), (-15, 2), (80, 1.5)])
def test_the_mass_is_the_whole_flux(seed, height, width):
    mass = separated(seed, height * glow(30, 15 + TIME, width)).objects()["mass"].median()
    assert mass == pytest.approx(abs(height) * 2 * np.pi * width**2, rel=0.1)


@pytest.mark.parametrize("angle", [0, 30, 120])
def test_the_shape_and_the_signal_of_an_ellipse(angle):
    light = np.zeros((60, *ROWS.shape))
    for time, picture in enumerate(light):
        cv2.ellipse(picture, (20 + time, 36), (12, 4), -angle, 0, 360, 40, -1)
    found = separated(0, light).objects().median()
    assert [found["major"], found["minor"]] == pytest.approx([25, 9], abs=1)
    assert abs((found["angle"] - angle + 90) % 180 - 90) < 3
    assert found["snr"] == pytest.approx(20 * found["area"] ** 0.5, rel=0.15)


@seeds
def test_cosmic_rays_stay_in_the_mask_and_make_no_track(seed):
    rng, light = np.random.default_rng(seed), 40 * glow(20, 15 + TIME)
    rays = TIME.repeat(4), rng.integers(72, size=240), rng.integers(100, size=240)
    light[rays] += rng.uniform(200, 2000, 240)
    layers = separated(seed, light)
    assert layers.mask[rays].all()
    assert layers.tracks()["duration"].tolist() == [59]


@seeds
def test_a_faint_traveller_stands_beside_a_large_one(seed):
    light = 150 * glow(50, 80 - TIME, 6) + 14 * glow(12, 15 + TIME)
    assert separated(seed, light).tracks()["duration"].tolist() == [59, 59]


@seeds
def test_hot_pixels_are_no_objects_in_a_field_that_drifts(seed):
    rng = np.random.default_rng(seed)
    field = texture(rng, ROWS.shape, 3)
    light = np.array([ndimage.shift(field, time / 12, mode="mirror") for time in TIME])
    light[:, rng.integers(72, size=12), rng.integers(100, size=12)] += 500
    assert separated(seed, light).objects().empty


@seeds
def test_a_torn_frame_is_bad_and_a_flash_is_not(seed):
    light = np.array([texture(np.random.default_rng(seed), ROWS.shape)] * 60)
    light[20, 20:50] = np.roll(light[20, 20:50], 40, axis=1)
    light[40, 20:50, 20:90] += 100
    layers = separated(seed, light)
    assert np.flatnonzero(layers.bad_frames).tolist() == [20]
    assert layers.mask[40, 20:50, 20:90].all()


@pytest.mark.parametrize("side", [8, 14])
def test_objects_four_pixels_apart_stay_apart(side):
    light = np.zeros((60, *ROWS.shape))
    for time, picture in enumerate(light):
        picture[30 - side : 30, time : time + 18] = picture[34 : 34 + side, time : time + 18] = 80
    layers = separated(0, light)
    assert not layers.mask[:, 31:33].any() and len(layers.tracks()) == 2


@seeds
def test_a_track_is_joined_across_a_pillar(seed):
    light = 60 * glow(30, 10 + 1.3 * TIME, 2)
    light[:, :, 40:60] = 0
    assert separated(seed, light).tracks()["duration"].tolist() == [59]


@seeds
def test_rest_adds_no_distance_and_zones_share_the_time(seed):
    columns = 20 + 2 * np.minimum(TIME, 20) + 2 * (TIME - 39).clip(0)
    zones = np.where(COLUMNS < 30, 1, np.where(COLUMNS > 65, 7, 0))
    layers = separated(seed, 25 * glow(30, columns - 5, 2))
    (track,) = layers.tracks(0.5, 0.1, zones).itertuples()
    assert [track.duration, track.distance] == pytest.approx([5.9, 40], rel=0.03)
    assert track.speed == pytest.approx(40 / 5.9, rel=0.03)
    assert [track.time_in_1, track.time_in_7] == pytest.approx([0.75, 1.45], abs=0.11)


@seeds
@pytest.mark.parametrize("flow", [2, 5])
def test_the_speed_of_a_steady_flow(seed, flow):
    tracks = rp.separate(crowd(60, flow=flow, seed=seed)).tracks()
    assert tracks["distance"].sum() / tracks["duration"].sum() == pytest.approx(flow, rel=0.05)


@seeds
def test_daughters_name_their_parent_and_have_their_own_labels(seed):
    apart = 0.9 * (TIME - 25).clip(0)
    layers = separated(seed, sum(40 * glow(36 + way * apart, 15 + TIME, 3) for way in (-1, 1)))
    tracks, objects = layers.tracks(), layers.objects()
    assert tracks["parent"].tolist() == [-1, 0, 0]
    assert tracks["first_frame"].tolist()[1:] == [tracks["last_frame"][0] + 1] * 2
    centres = objects[["frame", "y", "x"]].round().astype(int).to_numpy().T
    assert np.array_equal(layers.labels[*centres], objects["particle"] + 1)
    assert not layers.labels[~layers.mask].any()


def test_a_place_behind_another_is_marked_as_inferred():
    light = 60 * np.maximum(glow(36, 15 + TIME, 3), glow(37, 75 - TIME, 3))
    objects = separated(0, light).objects()
    inferred = objects.loc[objects["inferred"], "frame"]
    assert 30 in inferred.to_numpy() and inferred.between(22, 38).all()


def test_an_empty_scene_has_the_same_columns():
    empty, one = separated(0, np.zeros((60, *ROWS.shape))), separated(0, 50 * glow(30, 15 + TIME))
    zones = COLUMNS // 50
    assert empty.tracks(zones=zones).empty and not empty.labels.any()
    assert list(empty.tracks(zones=zones)) == list(one.tracks(zones=zones))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"pixel_size": 0}, "pixel_size must be a positive"),
        ({"frame_interval": "1"}, "frame_interval must be a positive"),
        ({"zones": np.zeros((3, 3))}, "height and width"),
        ({"zones": ROWS / 7}, "whole numbers"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(rp.InputError, match=cause):
        separated(0, np.zeros((5, *ROWS.shape))).tracks(**options)


@pytest.mark.parametrize("name", ["mouse", "stemcells_a", "zebrafish"])
def test_real_specimens_have_about_one_track_each(shared, name):
    truth = load_specimens(shared / "data/specimens")[name]
    figures = score_specimen(rp.separate(truth["frames"]).objects(), truth)
    assert figures["F"] > 0.78 and figures["IDF1"] > 0.7 and figures["tracks"] < 1.6


@seeds
def test_one_that_leaves_is_not_joined_to_one_that_comes_the_other_way(seed):
    light = 60 * (glow(30, 50 + 2.5 * TIME, 2.5) + glow(46, 178 - 2.5 * TIME, 2.5))
    assert len(separated(seed, light).tracks()) == 2


@seeds
def test_a_track_does_not_pass_from_a_speck_to_an_animal(seed):
    speck = (TIME < 20)[:, None, None] * glow(30, 40, 0.8)
    animal = (TIME >= 20)[:, None, None] * glow(30, 20 + TIME, 4)
    tracks = separated(seed, 60 * (speck + animal)).tracks()
    assert tracks[["first_frame", "last_frame"]].to_numpy().tolist() == [[20, 59]]
