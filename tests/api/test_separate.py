import numpy as np
import pytest
from scipy import ndimage

import robustpca as rp
from robustpca.datasets import dark_field, night_sky

COUNT, HEIGHT, WIDTH = 60, 60, 80
TIME = np.arange(COUNT)[:, None, None]
ROWS, COLUMNS = np.indices((HEIGHT, WIDTH))
ROOM = 130 + 120 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=ROWS.shape), 1.5)
NOTHING = np.zeros((COUNT, HEIGHT, WIDTH), bool)


def box(left, top=15, width=12, height=30):
    return (left <= COLUMNS) & (left + width > COLUMNS) & (top <= ROWS) & (top + height > ROWS)


WALKER = box(2 * TIME - 20)


def film(background, mask=WALKER, look=20.0, noise=2.0):
    picture = np.where(mask, look, background)
    return picture + noise * np.random.default_rng(1).normal(size=picture.shape)


def f_measure(found, truth):
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def rms(values):
    return np.sqrt(np.mean(values**2))


def test_a_walker_is_separated_from_a_still_room():
    frames = film(ROOM)
    before = frames.copy()
    layers = rp.separate(frames)
    assert layers.frames is frames
    assert np.array_equal(frames, before)
    np.testing.assert_allclose(layers.background + layers.foreground, frames, atol=1e-9)
    assert rms(layers.background - ROOM) < 0.5
    assert f_measure(layers.mask, WALKER) > 0.98
    assert (layers.rank, layers.noise) == (1, pytest.approx(2, rel=0.1))
    assert repr(layers).startswith("Layers(60 frames of 80×60, rank=1, noise=")


@pytest.mark.parametrize(
    ("seed", "stars", "objects"), [(1, 10, 30), (1, 1000, 100), (1, 100, 200), (4, 100, 200)]
)
def test_a_twinkling_sky_is_recovered_exactly(seed, stars, objects):
    scene = night_sky(seed, n_stars=stars, n_objects=objects)
    layers = rp.separate(scene.frames)
    assert rms(layers.background - scene.background) < 1e-6 * rms(scene.background)
    assert f_measure(layers.mask, scene.mask) > 0.97


def test_flickering_specks_stay_in_the_background_of_a_dark_field():
    scene = dark_field(count=80, shape=(90, 120), n_spots=9, n_swimmers=3)
    layers = rp.separate(scene.frames)
    assert layers.rank == 4
    assert rms(layers.background - scene.background) < 0.02 * rms(scene.background)
    assert f_measure(layers.mask, scene.mask) > 0.98


LAMP = 1 + 0.3 * np.sin(TIME / 6) + 0.6 * (TIME >= 30) * (1 - COLUMNS / WIDTH)


@pytest.mark.parametrize("light", [1, LAMP], ids=["steady", "relit"])
@pytest.mark.parametrize(("arrives", "leaves"), [(0, 20), (35, 55), (15, 60)])
@pytest.mark.parametrize("noise", [0, 2])
def test_someone_who_stands_still_leaves_no_ghost(light, arrives, leaves, noise, request):
    if light is LAMP and not (arrives or noise):
        reason = "a known fault: with some BLAS kernels the exact solver misses, and a ghost stays"
        request.applymarker(pytest.mark.xfail(reason=reason, strict=False))
    truth = box(30 + 6 * (TIME - TIME.clip(arrives, leaves)))
    layers = rp.separate(film(ROOM * light, truth, 20 * light, noise))
    assert rms((layers.background - ROOM * light)[truth]) < 3
    assert f_measure(layers.mask, truth) > 0.97


def test_someone_who_stands_in_patterned_flicker_leaves_no_ghost():
    room = ROOM + 25 * np.sin(TIME / 2) * np.sin(COLUMNS / 4)
    truth = box(30 + 6 * (TIME - TIME.clip(30, 52)))
    assert rms((rp.separate(film(room, truth)).background - room)[truth]) < 1


@pytest.mark.parametrize("look", [60.0, 130.0, 200.0])
def test_a_plain_object_that_stays_on_fine_detail_leaves_no_ghost(look):
    detail = 130 + 150 * ndimage.gaussian_filter(
        np.random.default_rng(8).normal(size=ROWS.shape), 0.7
    )
    truth = box(25, width=24) & (TIME >= 20) & (TIME < 40)
    ghost = (rp.separate(film(detail, truth, look)).background - detail)[truth]
    assert rms(ghost) < 0.1 * rms(look - detail)


def test_a_plain_object_passing_over_detail_is_not_taken_for_the_background():
    detail = np.where(np.random.default_rng(2).random(ROWS.shape) < 0.3, 220.0, 40.0)
    detail = ndimage.median_filter(detail, 3)
    layers = rp.separate(film(detail, box(5 * TIME - 100, width=24), 40.0))
    assert np.abs(layers.background - detail).max() < 12


def test_a_crowd_that_covers_half_of_every_frame_is_found():
    field = ndimage.gaussian_filter(np.random.default_rng(3).normal(size=NOTHING.shape), (1, 5, 5))
    crowd, look = field > 0, np.random.default_rng(4).uniform(0, 50, NOTHING.shape)
    assert f_measure(rp.separate(film(ROOM, crowd, look)).mask, crowd) > 0.9


def test_an_object_that_fills_most_of_the_frame_is_found():
    truth = box(5, 0, 60, 60) & (TIME > 45)
    layers = rp.separate(film(ROOM, truth, ROOM[::-1, ::-1] / 4))
    assert f_measure(layers.mask, truth) > 0.95


def test_a_lamp_that_lights_one_corner_is_background():
    room = ROOM * (1 + 0.8 * (TIME >= 30) * np.exp(-(ROWS**2 + COLUMNS**2) / 500))
    assert f_measure(rp.separate(film(room)).mask, WALKER) > 0.95


def spot(row, column, width):
    return np.exp(-((ROWS - row) ** 2 + (COLUMNS - column) ** 2) / (2 * width**2))


@pytest.mark.parametrize(
    ("width", "speed", "peak"),
    [(3, 0.4, 500), (6, 1.1, 500), (6, 1.1, -300), (1.7, 0.17, 1000), (4, 0.35, -300)],
)
def test_a_soft_object_that_moves_keeps_its_flux(width, speed, peak):
    glow = peak * spot(30, 12 + speed * TIME, width)
    sky = 400 + 3000 * spot(10, 60, 1.7) + 800 * spot(33, 20, 1.7)
    layers = rp.separate(np.random.default_rng(0).poisson(sky + glow).astype(np.uint16))
    core = glow / peak > 0.3
    assert layers.foreground[core].sum() == pytest.approx(glow[core].sum(), rel=0.1)
    assert layers.mask[core].mean() > 0.95


def test_soft_spots_that_wax_and_wane_in_place_are_background():
    wave = np.sin(TIME / 9)
    scene = 200 + 150 * ((1 + wave) * spot(30, 30, 3) + (1 - wave) * spot(30, 38, 3))
    layers = rp.separate(film(scene, NOTHING))
    assert np.abs(layers.background - scene).max() < 10
    assert layers.mask.mean() < 0.001


@pytest.mark.parametrize(("ground", "other"), [(500, 300), (500, -300), (4 * ROOM, 2000)])
def test_a_strong_object_does_not_hide_a_dim_one_above_a_bias_level(ground, other):
    strong, dim = box(TIME, 5, 10, 10), box(70 - TIME, 40, 10, 10)
    layers = rp.separate(film(ground + other * strong + 100 * dim, NOTHING, noise=3))
    assert f_measure(layers.mask, strong | dim) > 0.98


@pytest.mark.parametrize("length", [1, 3])
@pytest.mark.parametrize("rise", [100, -100])
def test_cosmic_rays_are_neither_noise_nor_the_measure_of_objects(length, rise):
    hits = np.random.default_rng(2).random(NOTHING.shape) < 0.0006
    hits = ndimage.maximum_filter1d(hits, length)
    layers = rp.separate(film(500 + rise * WALKER + 5000 * hits, NOTHING, noise=3))
    assert layers.noise == pytest.approx(3, rel=0.1)
    assert f_measure(layers.mask, WALKER | hits) > 0.97


@pytest.mark.parametrize("rank", [8, 10])
@pytest.mark.parametrize("dtype", [np.uint8, float])
def test_a_high_rank_is_found_at_any_bit_depth(rank, dtype):
    rng = np.random.default_rng(3)
    patterns = ndimage.gaussian_filter(rng.normal(size=(rank - 1, HEIGHT, WIDTH)), (0, 2, 2))
    scene = ROOM + np.tensordot(rng.normal(0, 25, (COUNT, rank - 1)), patterns, axes=1)
    layers = rp.separate((film(scene, noise=1) + 0.5 * (dtype is np.uint8)).astype(dtype))
    assert layers.rank == rank
    assert rms(layers.background - scene) < 1


@pytest.mark.parametrize("arrives", [0, 15, 30])
def test_a_textured_visitor_who_stays_for_exactly_half_leaves_no_ghost(arrives):
    truth = box(30) & (arrives <= TIME) & (arrives + COUNT // 2 > TIME)
    layers = rp.separate(film(ROOM, truth, 2 * ROOM[::-1, ::-1] - 210))
    assert rms((layers.background - ROOM)[truth]) < 3
    assert f_measure(layers.mask, truth) > 0.95


def still_scenes():
    rng = np.random.default_rng(5)
    lamp = 150 * spot(20, 30, 3**0.5)
    return {
        "gain": film(ROOM * rng.normal(1, 0.1, TIME.shape), NOTHING),
        "offset": film(ROOM + rng.normal(0, 15, TIME.shape), NOTHING),
        "bands": film(ROOM * (1 + 0.1 * np.sin(ROWS / 4 + 1.3 * TIME)), NOTHING),
        "blinking": film(10 + lamp * (rng.random(TIME.shape) < 0.5), NOTHING),
        "photons": rng.poisson(1, NOTHING.shape),
        "rare photons": rng.poisson(0.05, NOTHING.shape),
        "under one level": np.rint(film(ROOM, NOTHING, noise=0.2)).astype(np.uint8),
        "heavy tails": ROOM + rng.standard_t(3, NOTHING.shape),
        "signed": rng.normal(size=NOTHING.shape),
        "zeros": np.zeros(NOTHING.shape),
    }


@pytest.mark.parametrize("name", still_scenes())
def test_noise_and_flicker_stay_out_of_the_mask(name):
    assert rp.separate(still_scenes()[name]).mask.mean() < 0.001


def test_the_background_of_photon_counts_is_their_mean():
    layers = rp.separate(np.random.default_rng(6).poisson(0.6, NOTHING.shape))
    assert layers.background.mean() == pytest.approx(0.6, rel=0.1)


@pytest.mark.parametrize(
    ("truth", "rise"), [(box(TIME, TIME // 2, 1, 1), 40), (WALKER, 5)], ids=["dot", "faint"]
)
def test_a_single_pixel_and_a_faint_object_are_found(truth, rise):
    assert f_measure(rp.separate(film(ROOM, truth, ROOM + rise)).mask, truth) > 0.85


@pytest.mark.parametrize(
    ("scale", "dtype"), [(257, np.uint16), (1 / 255, np.float32), (1e150, float), (1e-150, float)]
)
def test_bit_depth_and_scale_change_nothing(scale, dtype):
    frames = film(ROOM).clip(0, 255).astype(np.uint8)
    plain, scaled = rp.separate(frames), rp.separate((frames * float(scale)).astype(dtype))
    assert scaled.background.dtype == np.result_type(dtype, np.float32)
    assert np.mean(plain.mask != scaled.mask) < 1e-4
    assert rms(scaled.background / scale - plain.background) < 0.1 * plain.noise
    assert scaled.noise / scale == pytest.approx(plain.noise, rel=0.01)


def test_an_object_of_the_same_brightness_is_found_by_its_colour():
    room = np.repeat(ROOM[..., None], 3, axis=-1)
    frames = film(room, WALKER[..., None], room + np.array([20, -20, 0]))
    layers = rp.separate(frames)
    assert layers.background.shape == frames.shape
    assert f_measure(layers.mask, WALKER) > 0.95


def test_sensitivity_grows_the_mask_and_leaves_the_background():
    frames = film(ROOM, look=ROOM + COLUMNS / 4)
    low, usual, high = (rp.separate(frames, sensitivity=value) for value in (0.5, 1, 2))
    assert low.mask.sum() < usual.mask.sum() < high.mask.sum()
    assert np.array_equal(low.background, high.background)


def test_missing_pixels_are_filled_in_and_never_masked():
    frames = film(ROOM)
    frames[:, 0, 0] = frames[7, 50:] = frames[9] = np.nan
    layers = rp.separate(frames)
    assert np.array_equal(np.isnan(layers.background), NOTHING | box(0, 0, 1, 1))
    assert rms((layers.background - ROOM)[[7, 9], 50:]) < 1
    assert not layers.mask[np.isnan(frames)].any()
    masked = np.ma.array(np.nan_to_num(frames), mask=np.isnan(frames))
    assert np.array_equal(rp.separate(masked).mask, layers.mask)


def test_black_frames_and_a_corrupt_value_do_not_harm_the_rest():
    frames = film(ROOM)
    frames[:32], frames[40, 3, 3] = 0, 1e300
    layers = rp.separate(frames)
    assert rms(layers.background[32:] - ROOM) < 1
    assert f_measure(layers.mask[32:], WALKER[32:]) > 0.97


@pytest.mark.parametrize("shape", [(2, 1, 1), (2, 20, 30), (3, 1, 30), (9, 30, 1, 3)])
def test_the_smallest_recordings_run(shape):
    layers = rp.separate(np.random.default_rng(7).normal(100, 1, shape))
    assert np.abs(layers.background - 100).max() < 5


def test_a_given_rank_is_used():
    layers = rp.separate(film(ROOM), rank=3)
    assert layers.rank == np.linalg.matrix_rank(layers.background.reshape(COUNT, -1)) == 3


def test_threads_do_not_change_the_result():
    one, many = (rp.separate(film(ROOM * LAMP), n_jobs=n_jobs) for n_jobs in (1, 3))
    assert np.array_equal(one.background, many.background)
    assert np.array_equal(one.mask, many.mask)


@pytest.mark.parametrize(
    ("frames", "options", "cause"),
    [
        (np.zeros((5, 5)), {}, r"shape \(T, H, W\)"),
        (np.zeros((48, 64, 3)), {}, "single colour picture"),
        (np.zeros((1, 5, 5)), {}, "at least 2 frames"),
        (np.zeros((3, 0, 5)), {}, "must have shape"),
        ([np.zeros((4, 4)), np.zeros((4, 5))], {}, "one size"),
        ("clip.mp4", {}, "robustpca video"),
        (np.full((3, 4, 4), "a"), {}, "real numbers"),
        (np.full((3, 4, 4), np.inf), {}, "infinite"),
        (np.full((3, 4, 4), np.nan), {}, "missing"),
        (np.zeros((6, 4, 4)), {"rank": 5}, "at most 3"),
        (np.zeros((6, 4, 4)), {"rank": 0}, "at least 1"),
        (np.zeros((6, 4, 4)), {"sensitivity": 0}, "positive"),
    ],
)
def test_bad_input_is_refused_with_the_cause(frames, options, cause):
    with pytest.raises(rp.InputError, match=cause):
        rp.separate(frames, **options)


@pytest.mark.parametrize("name", ["office", "cavignal", "fall"])
def test_public_clips_with_lingering_people_and_swaying_trees(shared, name):
    with np.load(shared / "data" / "clips" / f"{name}.npz") as clip:
        mask, truth = rp.separate(clip["frames"]).mask, clip["truth"]
    assert f_measure(mask[truth != 255], truth[truth != 255] == 1) > 0.9
