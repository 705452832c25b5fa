"""Other looks, a moving camera, regions and the verdict."""

import io

import av
import numpy as np
import pytest
from scipy import ndimage

import robustpca as rp
from benchmarks.recording_cases import CHANGES, changing, f_measure, texture, travellers
from robustpca.datasets import dark_field

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(("seed", "at", "shape"), [(0, 0.3, (72, 96)), (1, 0.7, (90, 80))])
def test_a_change_of_the_scene_is_no_object(change, seed, at, shape):
    scene, shifts = changing(seed, change, 64, shape, at)
    layers = rp.separate(scene.frames)
    assert f_measure(layers.mask, scene.mask) > 0.9
    assert np.median(np.abs(layers.background - scene.background)) < 1
    assert np.std(layers.shifts - shifts, axis=0).max() < 0.1
    assert layers.shifts.any() == shifts.any()
    np.testing.assert_allclose(layers.background + layers.foreground, scene.frames, atol=1e-9)


def test_a_large_colour_recording_is_aligned_on_a_small_copy():
    scene, shifts = changing(2, "shake", 24, (200, 260))
    layers = rp.separate(scene.frames[..., None].astype(np.float32) * np.float32([1, 0.8, 0.5]))
    assert f_measure(layers.mask, scene.mask) > 0.95
    assert np.std(layers.shifts - shifts, axis=0).max() < 0.1


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("number", [1, 3])
def test_objects_on_a_plain_ground_do_not_move_the_camera(noise, number):
    rng = np.random.default_rng(number)
    discs = travellers(rng, 40, (72, 96), number, 16, 2)
    layers = rp.separate(200 - 100 * discs + rng.normal(0, noise, discs.shape))
    assert not layers.shifts.any()
    assert f_measure(layers.mask, discs > 0) > 0.97


@pytest.mark.parametrize("seed", [0, 1])
def test_an_empty_scene_has_no_objects_at_a_codecs_key_frames(seed):
    rng, file = np.random.default_rng(seed), io.BytesIO()
    scene = texture(rng, (96, 128), grain=(3, 1), contrast=15) - 70
    scene[30:70, 30:100] = 190
    with av.open(file, "w", format="avi") as container:
        stream = container.add_stream(
            "mpeg4", 30, width=128, height=96, bit_rate=80_000, gop_size=70
        )
        for _ in range(100):
            frame = (
                (scene + rng.normal(0, 0.3 * np.sqrt(scene.clip(1)))).clip(0, 255).astype(np.uint8)
            )
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        container.mux(stream.encode())
    file.seek(0)
    with av.open(file) as container:
        frames = np.array([frame.to_ndarray(format="gray") for frame in container.decode(video=0)])
    assert np.mean(rp.separate(frames).mask.sum(axis=(1, 2)) >= 20) <= 0.02


def test_the_picture_is_the_empty_scene_and_the_noise_map_follows_the_noise():
    rng, (scene, _) = np.random.default_rng(0), changing(0, "none", 64)
    noise = np.broadcast_to(np.linspace(1, 4, 96), (72, 96))
    layers = rp.separate(
        np.where(scene.mask, 10, scene.background) + rng.normal(0, noise, scene.mask.shape)
    )
    assert np.abs(layers.picture - scene.background[0]).mean() < 0.4
    assert np.abs(layers.noise_map / noise - 1).mean() < 0.08
    assert (layers.verdict, layers.cause, layers.shifts.shape) == ("clear", None, (64, 2))


def test_the_background_of_integers_stays_within_their_range():
    scene, _ = changing(0, "none", 40)
    frames = (scene.frames * np.linspace(1, 1.7, 40)[:, None, None]).clip(0, 255).astype(np.uint8)
    layers = rp.separate(frames)
    assert layers.background.max() == 255
    assert f_measure(layers.mask, scene.mask) > 0.95


@pytest.mark.parametrize("change", ["none", "shake"])
def test_what_lies_outside_the_region_changes_nothing(change):
    scene, _ = changing(3, change, 40)
    region = np.hypot(*(np.indices((72, 96)) - np.array([36, 40])[:, None, None])) < 32
    cluttered = np.where(
        region, scene.frames, np.random.default_rng(0).uniform(0, 999, scene.mask.shape)
    )
    layers, other = (rp.separate(frames, region=region) for frames in (scene.frames, cluttered))
    assert np.array_equal(layers.mask, other.mask)
    assert np.array_equal(layers.foreground, other.foreground)
    assert f_measure(layers.mask, scene.mask & region) > 0.93
    assert not layers.foreground[:, ~region].any()


@pytest.mark.parametrize(
    ("region", "cause"),
    [
        (np.ones((5, 4), bool), r"\(4, 5\), not \(5, 4\)"),
        (np.ones((4, 5)), "True and False"),
        (np.zeros((4, 5), bool), "empty"),
    ],
)
def test_a_bad_region_is_refused_with_the_cause(region, cause):
    with pytest.raises(rp.InputError, match=cause):
        rp.separate(np.ones((6, 4, 5)), region=region)


def hopeless(name, rng):
    if name == "pan":
        world = texture(rng, (48, 1200))
        return np.array([world[:, left : left + 64] for left in range(0, 640, 6)])
    if name == "turn":
        world = texture(rng, (72, 96))
        return np.array(
            [ndimage.rotate(world, angle, reshape=False, mode="reflect") for angle in range(60)]
        )
    if name == "unrelated":
        return np.array([texture(rng, (48, 64)) for _ in range(40)])
    return np.where(travellers(rng, 60, (72, 96), 110, 10, 2), 30, texture(rng, (72, 96)))


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("pan", "camera moves"),
        ("turn", "restless camera"),
        ("unrelated", "no background"),
        ("crowd", "cover most"),
    ],
)
def test_the_verdict_names_what_went_wrong(seed, name, cause):
    rng = np.random.default_rng(seed)
    frames = hopeless(name, rng)
    with pytest.warns(rp.UnreliableWarning, match=cause) as caught:
        layers = rp.separate(frames + rng.normal(0, 2, frames.shape))
    assert layers.verdict == "unreliable"
    assert cause in layers.cause
    assert [warning.filename for warning in caught] == [__file__]


def spots_at(places, heights, width):
    """Frames of 90×120 with a spot at each of `places`, (frames, spots, 2). They wrap sideways."""
    down = (np.arange(90) - places[..., :1]) ** 2
    across = ((np.arange(120) - places[..., 1:] + 10) % 140 - 10) ** 2
    down, across = (np.exp(-squares / (2 * width**2)) for squares in (down, across))
    return np.einsum("s,tsy,tsx->tyx", heights, down, across, optimize=True)


@pytest.mark.parametrize(("seed", "number", "speed"), [(0, 60, 1), (1, 40, 2), (2, 10, 0.2)])
def test_a_specimen_that_flows_is_no_pan(seed, number, speed):
    rng = np.random.default_rng(seed)
    places = rng.uniform(0, [90, 120], (number, 2)) + np.arange(70)[:, None, None] * [0, speed]
    beads = spots_at(places, np.full(number, 40), 2.5)
    layers = rp.separate(rng.normal(100 + beads, 2))
    assert not layers.shifts.any()
    assert layers.foreground[beads > 20].mean() > 0.8 * beads[beads > 20].mean()


@pytest.mark.parametrize(("seed", "shake", "drift"), [(0, 1, 0), (1, 0, 0.05), (2, 0.5, 0.03)])
def test_a_sparse_field_of_stars_is_aligned_and_keeps_its_noise(seed, shake, drift):
    rng = np.random.default_rng(seed)
    shifts = rng.normal(0, shake, (70, 2)) + drift * np.arange(70)[:, None]
    places = rng.uniform(5, [85, 110], (15, 2)) + shifts[:, None]
    layers = rp.separate(rng.poisson(100 + spots_at(places, np.geomspace(100, 5000, 15), 1.2)))
    assert np.std(layers.shifts - shifts, axis=0).max() < 0.05 and layers.mask.mean() < 0.001
    assert layers.noise == pytest.approx(10, rel=0.05)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "kind", ["five scenes", "noisy night", "night with lamps", "border and NaN"]
)
def test_further_changes_are_no_objects(seed, kind):
    rng, noise = np.random.default_rng(seed), np.ones((80, 1, 1))
    rooms = np.array([texture(rng, (90, 120)) for _ in range(5)])
    scene = rooms[np.arange(80) // 16 * (kind == "five scenes")]
    if "night" in kind:
        scene[45:] = 0.1 * scene[45:] + 8 * (rooms[1] > np.quantile(rooms[1], 0.9)) * (
            "lamps" in kind
        )
        noise[45:] = 5 if "noisy" in kind else 1
    frames = rng.normal(scene, noise)
    if "border" in kind:
        for frame, (top, right) in zip(frames, rng.integers(1, 8, (80, 2)), strict=True):
            frame[:top] = frame[:, -right:] = 0
        frames[rng.random(frames.shape) < 0.01] = np.nan
    layers = rp.separate(frames)
    assert layers.mask.mean() < 0.002 and not layers.shifts.any()


@pytest.mark.parametrize("seed", range(3))
def test_a_shaking_camera_is_followed_under_bright_swimmers(seed):
    rng, masks = np.random.default_rng(seed), dark_field(count=64, shape=(90, 120)).mask
    ground, shifts = texture(rng, (100, 130), contrast=15), rng.integers(-2, 3, (64, 2))
    frames = np.array([ground[5 - y : 95 - y, 5 - x : 125 - x] for y, x in shifts])
    layers = rp.separate(rng.normal(np.where(masks, 250, frames), 1))
    assert np.std(layers.shifts - shifts, axis=0).max() < 0.1
    assert f_measure(layers.mask, masks) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_a_lamp_in_a_long_clip_is_a_look_of_its_own(seed):
    scene = changing(seed, "lamp")[0]
    assert f_measure(rp.separate(scene.frames).mask, scene.mask) > 0.95
