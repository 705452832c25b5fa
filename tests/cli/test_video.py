import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from click.testing import CliRunner
from PIL import Image
from recording_files import clip, load_video, read, saved

from benchmarks.recording_cases import changing, texture
from robustpca.cli.main import main
from robustpca.cli.measuring import Measurer
from robustpca.video.passes import separate_in_passes


def run(source, folder, *options):
    arguments = ["video", str(source), "-o", str(folder), *options]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", ["array.npy", "imagej.tif", "cube.fits", "ffv1.mkv"])
def test_every_kind_gives_the_mask_of_the_library(tmp_path, name):
    frames = clip(30)
    expected = np.array([layers.mask for layers in separate_in_passes(frames)])
    assert run(saved(tmp_path, name, frames), tmp_path / "out").exit_code == 0
    (mask,) = (tmp_path / "out").glob("mask.*")
    assert mask.suffix == (".mp4" if name == "ffv1.mkv" else name[name.index(".") :])
    np.testing.assert_array_equal(read(mask) > 0, expected)
    assert expected[frames == 230].mean() > 0.8
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["frames"], summary["height"], summary["width"]) == frames.shape
    assert summary["mask_fraction"] == pytest.approx(expected.mean())


@pytest.mark.parametrize(
    ("name", "picture", "noise_map"),
    [
        ("array.npy", "picture.npy", "noise_map.npy"),
        ("imagej.tif", "picture.tif", "noise_map.tif"),
        ("cube.fits", "picture.fits", "noise_map.fits"),
        ("ffv1.mkv", "picture.png", "noise_map.tif"),
    ],
)
def test_the_empty_scene_its_noise_and_the_shifts_are_written(tmp_path, name, picture, noise_map):
    scene, shifts = changing(0, "shake", 40, (96, 128))
    frames, folder = scene.frames.round().clip(0, 255).astype(np.uint8), tmp_path / "out"
    result = run(saved(tmp_path, name, frames), folder, "--frames", "4::2", "--shrink", "2")
    expected = separate_in_passes(frames[4::2].reshape(18, 48, 2, 64, 2).mean(axis=(2, 4)))
    opener = {".npy": np.load, ".tif": tifffile.imread, ".fits": fits.getdata, ".png": Image.open}
    stills = [np.squeeze(opener[Path(one).suffix](folder / one)) for one in (picture, noise_map)]
    assert np.abs(stills[0] - expected.picture).mean() < 1
    assert np.median(stills[1]) == pytest.approx(expected.noise, rel=0.2)
    table = np.genfromtxt(folder / "frames.csv", delimiter=",", names=True)
    assert table["frame"].tolist() == list(range(4, 40, 2))
    assert np.std(np.c_[table["shift_y"], table["shift_x"]] - shifts[4::2], axis=0).max() < 0.2
    assert picture in result.stdout


def test_an_unreliable_result_is_written_and_says_why(tmp_path):
    rng = np.random.default_rng(0)
    frames = np.array([texture(rng, (48, 64)) for _ in range(30)])
    result = run(saved(tmp_path, "array.npy", frames), tmp_path / "out")
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (result.exit_code, summary["verdict"]) == (0, "unreliable")
    assert summary["cause"] in result.stderr
    assert summary["cause"] in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_the_summary_repeats_the_run(tmp_path):
    source = saved(tmp_path, "h264.mp4", clip(40, colour=True))
    options = "--frames 2::2 --shrink 2 --sensitivity 1.5 --rank 1 --format tiff --random-state 3"
    assert run(source, tmp_path / "first", *options.split()).exit_code == 0
    summary = json.loads((tmp_path / "first/summary.json").read_text())
    again = [f"--{name.replace('_', '-')}={value}" for name, value in summary["settings"].items()]
    assert run(summary["input"], tmp_path / "second", *again).exit_code == 0
    for name in ("background.tif", "foreground.tif", "mask.tif"):
        assert contents(tmp_path / "first")[name] == contents(tmp_path / "second")[name]
    assert tifffile.imread(tmp_path / "first/foreground.tif").shape == (19, 16, 24, 3)


def test_the_number_of_threads_changes_no_frame(tmp_path):
    source = saved(tmp_path, "h264.mp4", clip(12, 200, 200))
    for n_jobs in "13":
        assert run(source, tmp_path / n_jobs, "--n-jobs", n_jobs).exit_code == 0
    for name in ("background.mp4", "foreground.mp4", "mask.mp4"):
        np.testing.assert_array_equal(*(load_video(tmp_path / jobs / name) for jobs in "13"))


def test_an_earlier_result_is_replaced_only_with_force(tmp_path):
    source, folder = saved(tmp_path, "array.npy", clip()), tmp_path / "out"
    run(source, folder)
    before = contents(folder)
    assert "--force" in run(source, folder, "--format", "tiff").stderr
    assert "replace the input" in run(folder / "foreground.npy", folder, "--force").stderr
    assert contents(folder) == before
    assert run(source, folder, "--format", "tiff", "--force").exit_code == 0
    assert [path.name for path in folder.glob("mask.*")] == ["mask.tif"]


@pytest.mark.parametrize(
    "option", ["--frames=5", "--frames=-3:", "--frames=::0", "--shrink=0", "--sensitivity=nan"]
)
def test_an_impossible_option_is_named(tmp_path, option):
    result = run(saved(tmp_path, "array.npy", clip()), tmp_path / "out", option)
    assert result.exit_code == 2
    assert option.split("=")[0] in result.stderr


@pytest.mark.parametrize("name", ["h264.mp4", "array.npy"])
def test_ctrl_c_while_writing_leaves_nothing(tmp_path, monkeypatch, name):
    monkeypatch.setattr(Measurer, "__call__", lambda *_: os.kill(os.getpid(), signal.SIGINT))
    result = run(saved(tmp_path, name, clip()), tmp_path / "out")
    assert (result.exit_code, result.stderr.strip()) == (1, "Aborted!")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["h264.mp4", "imagej.tif", "cube.fits", "array.npy"])
def test_a_write_that_fails_gives_one_message_and_keeps_the_earlier_result(tmp_path, name):
    resource = pytest.importorskip("resource")
    source, folder = saved(tmp_path, name, clip(30)), tmp_path / "out"
    run(source, folder)
    before = contents(folder)
    # A cap on the size of files fails a write part-way, as a full disk does.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1500, limits[1]))
    try:
        result = run(source, folder, "--force")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.exit_code == 1
    assert result.stderr == f"Error: cannot write the result to {folder}: File too large\n"
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("escalator.avi", (198, 130, 160)),
        ("shop.avi", (157, 144, 192)),
        ("traffic.avi", (51, 48, 48)),
        ("calcium.tif", (100, 128, 128)),
        ("betapic.fits", (61, 101, 101)),
        ("pond", (150, 240, 321, 3)),
    ],
)
@pytest.mark.filterwarnings("ignore:took the slices")
def test_public_recordings_are_read_whole(shared, name, shape):
    assert read(shared / "data/recordings" / name).shape == shape


@pytest.mark.parametrize("shrink", "12")
@pytest.mark.parametrize("name", ["plain.TIFF", "imagej.tif", "cube.fits"])
def test_a_background_of_few_photons_is_not_rounded_away(tmp_path, name, shrink):
    frames = np.random.default_rng(0).poisson(0.3, (40, 32, 48)).astype(np.uint8)
    run(saved(tmp_path, name, frames), tmp_path / "out", "--shrink", shrink)
    background, foreground = (read(*tmp_path.glob(f"out/{p}ground.*")) for p in ("back", "fore"))
    assert background.dtype == foreground.dtype == np.float32
    assert background.mean() == pytest.approx(0.3, abs=0.05)
    assert (background + foreground).mean() == pytest.approx(frames.mean())


@pytest.mark.parametrize(("frames", "shrink"), [(clip(30), "1"), (clip(30), "2"), (None, "1")])
def test_an_ordinary_or_noiseless_stack_keeps_its_depth(tmp_path, frames, shrink):
    frames = np.where(clip(30) == 230, 230, clip(30)[0, ::-1] // 3) if frames is None else frames
    run(saved(tmp_path, "imagej.tif", frames), tmp_path / "out", "--shrink", shrink)
    assert read(tmp_path / "out/background.tif").dtype == np.uint8


@pytest.mark.parametrize("colour", [False, True])
def test_a_video_keeps_its_rate_as_tiff(tmp_path, colour):
    source = saved(tmp_path, "h264.mp4", clip(30, colour=colour))
    run(source, tmp_path / "out", "--format", "tiff", "--frames", "::3")
    assert json.loads((tmp_path / "out/summary.json").read_text())["frame_rate"] == 5
    for name in ("background", "foreground", "mask"):
        with tifffile.TiffFile(tmp_path / f"out/{name}.tif") as tiff:
            described = tiff.imagej_metadata or tiff.shaped_metadata[0]
        assert (described["fps"], described["finterval"]) == pytest.approx((5, 0.2))
    assert not colour or read(tmp_path / "out/background.tif").dtype == np.uint8


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="Windows has no SIGHUP")
@pytest.mark.parametrize("nohup", [False, True])
def test_a_hangup_leaves_nothing_unless_it_is_ignored(tmp_path, monkeypatch, nohup):
    count = Measurer.__call__

    def hang_up(*arguments):
        signal.raise_signal(signal.SIGHUP)
        count(*arguments)

    monkeypatch.setattr(Measurer, "__call__", hang_up)
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN if nohup else lambda *_: None)
    try:
        result = run(saved(tmp_path, "array.npy", clip()), tmp_path / "out")
    finally:
        signal.signal(signal.SIGHUP, before)
    assert (result.exit_code, (tmp_path / "out").exists()) == (0 if nohup else 129, nohup)


def test_a_small_mask_is_not_printed_as_none(tmp_path):
    frames = np.random.default_rng(0).normal(100, 1, (20, 200, 200))
    frames[7, 50:52, 50:55] += 60
    result = run(saved(tmp_path, "array.npy", frames), tmp_path / "out")
    assert "frame 7, with 0.025% in the mask" in result.stdout


@pytest.mark.parametrize(("seed", "level"), [(0, 0.01), (1, 30_000)])
def test_the_picture_and_noise_of_a_fits_cube_keep_their_scale(tmp_path, seed, level):
    fits.writeto(
        tmp_path / "in.fits", np.random.default_rng(seed).normal(level, level / 50, (30, 20, 24))
    )
    assert run(tmp_path / "in.fits", tmp_path / "out").exit_code == 0
    for name, value in {"picture": level, "noise_map": level / 50}.items():
        assert fits.getdata(tmp_path / f"out/{name}.fits").mean() == pytest.approx(value, rel=0.05)
