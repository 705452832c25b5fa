"""objects.csv, frames.csv, saved models and piped video."""

import json
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image, ImageDraw
from recording_files import clip, save_timed, save_video

import robustpca as rp
from benchmarks.recording_cases import NOISE, texture
from robustpca.cli.main import main
from robustpca.io.recordings.zones import read_zones
from robustpca.report.repeat import command_line

HEADER = b"YUV4MPEG2 W96 H64 F10:1 Cmono XCOLORRANGE=FULL\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def walkers(seed=0, count=40):
    """A large bright square along y = 17.5, and a small dark one along y = 46.5."""
    rng = np.random.default_rng(seed)
    frames = texture(rng, (64, 96), contrast=10) + rng.normal(0, NOISE, (count, 64, 96))
    for index, frame in enumerate(frames):
        left = 2 * (index % 42)
        frame[12:24, left : left + 12] += 70
        frame[44:50, left : left + 6] -= 60
    return frames.round().clip(0, 255).astype(np.uint8)


def y4m(frames):
    return b"".join(b"FRAME\n" + frame.tobytes() for frame in frames)


def run(line, frames=None):
    if frames is not None:
        np.save("in.npy", frames)
    return CliRunner().invoke(main, ["video", *shlex.split(line)], catch_exceptions=False)


def piped(line="-o out"):
    command = [sys.executable, "-m", "robustpca", "video", "-", *line.split()]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE)


def lanes(folder="out"):
    return sorted(pd.read_csv(f"{folder}/objects.csv").groupby("particle")["y"].mean().round(1))


def test_the_command_lists_the_objects_of_the_library():
    result = run("in.npy -o out", frames := walkers())
    expected = rp.separate(frames).objects()
    pd.testing.assert_frame_equal(pd.read_csv("out/objects.csv"), expected, atol=1e-3)
    assert result.stdout.startswith("2 objects are in view, in all 40 frames.")


@pytest.mark.parametrize(("start", "step", "shrink"), [(0, 1, 1), (3, 2, 2)])
def test_tables_count_the_inputs_frames_and_pixels(start, step, shrink):
    frames = walkers(shrink)
    frames[15] = 0
    tifffile.imwrite("in.tif", frames, imagej=True, metadata={"axes": "TYX", "finterval": 0.5})
    result = run(f"in.tif -o out --frames {start}::{step} --shrink {shrink}")
    table, used = pd.read_csv("out/frames.csv"), np.arange(start, 40, step)
    assert table["frame"].tolist() == used.tolist() == (2 * table["time"]).tolist()
    assert table["bad"].tolist() == (used == 15).tolist() == (table["count"] != 2).tolist()
    assert table["masked_share"].median() == pytest.approx(180 / 64 / 96, rel=0.2)
    assert "unlike the scene: frame 15 (7.5 s)" in result.stdout
    large = pd.read_csv("out/objects.csv").query("y < 30")
    np.testing.assert_allclose(large["x"], 2 * large["frame"] + 5.5, atol=0.3)
    assert large[["y", "top", "bottom", "area", "mass"]].median().tolist() == pytest.approx(
        [17.5, 12, 24, 144, 144 * 70], rel=0.05
    )


@pytest.mark.parametrize("shrink", [1, 2])
@pytest.mark.parametrize(
    ("option", "found"),
    [
        ("--region 0,32,96,32", 46.5),
        ("--region upper.png", 17.5),
        ("--region clear.png", 17.5),
        ("--region labels.png", 17.5),
        ("--min-area 100", 17.5),
        ("--only dark", 46.5),
    ],
)
def test_options_narrow_the_search_and_are_repeated(tmp_path, shrink, option, found):
    rows, columns = np.indices((64, 96), np.uint8)
    Image.fromarray(rows < 32).save("upper.png")
    Image.fromarray((rows < 32) * (1 + 2 * (columns > 90)).astype("u1")).save("labels.png")
    Image.fromarray(255 * np.dstack([rows < 99, rows < 32]).astype("u1")).save("clear.png")
    run(f"in.npy -o out --no-layers --shrink {shrink} {option}", walkers())
    assert lanes() == pytest.approx([found], abs=0.15)
    assert not list(tmp_path.glob("out/mask.*"))
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert f"{option} --no-layers" in command_line(summary, tmp_path)


def test_a_saved_model_serves_another_recording_of_its_camera():
    frames = walkers(count=60)
    run("in.npy -o first", frames[:40])
    run("in.npy -o out --model first/model.rpca", frames[40:])
    expected = rp.load("first/model.rpca").separate(frames[40:])
    np.testing.assert_array_equal(np.load("out/background.npy"), expected.background)
    assert set(lanes()) == {17.5, 46.5}


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--region 90,0,10,10", "reaches past the frames of 96×64"),
        ("--region 1,2,3", "neither X,Y,WIDTH,HEIGHT nor a picture"),
        ("--region 5,5,0,3", "holds no pixel"),
        ("--region small.png", "has 8×8 pixels, but the frames have 96×64"),
        ("--model other.rpca", "another camera"),
        ("--model own.rpca --shrink 2", "another size, 96×64 gray"),
        ("--model own.rpca --rank 2", "already fitted"),
        ("--model table.rpca", "the model of a table"),
        ("--model small.png", "not a saved robustpca model"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(tmp_path, option, cause):
    Image.new("L", (8, 8), 255).save("small.png")
    if "own" in option or "other" in option:
        rp.BackgroundModel().fit(walkers(int("other" in option))).save(option.split()[1])
    rp.RobustPCA(1).fit(np.random.default_rng(0).normal(size=(50, 2))).save("table.rpca")
    result = run(f"in.npy -o out {option}", walkers())
    assert result.exit_code == 1 and cause in result.stderr and result.stderr.count("\n") == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_a_pipe_is_measured_as_it_comes_and_ctrl_c_keeps_it_all(tmp_path):
    with piped() as process:
        process.stdin.write(HEADER + y4m(walkers(count=120)))
        process.stdin.flush()
        table, deadline = tmp_path / "out/frames.csv", time.monotonic() + 200
        while not (table.exists() and table.read_text().count("\n") == 121):
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.1)
        assert len(pd.read_csv("out/objects.csv")) == 240
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (0, b"")
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["frames"], summary["input"]) == (120, "-")
    assert summary["files"] == sorted(path.name for path in (tmp_path / "out").iterdir())
    assert pd.read_csv(table)["time"].iloc[-1] == 11.9
    with av.open("out/mask.mp4") as container:
        assert sum(1 for _ in container.decode(video=0)) == 120


@pytest.mark.parametrize("name", ["a.mkv", "a.h264"])
@pytest.mark.parametrize("through_a_pipe", [False, True])
def test_frames_have_the_files_own_times(tmp_path, name, through_a_pipe):
    steps = np.random.default_rng(0).integers(20, 300, 29) if name == "a.mkv" else [100] * 29
    times = np.cumsum([0, *steps])
    if name == "a.mkv":
        save_timed(tmp_path / name, times)
    else:
        save_video(tmp_path / name, clip(30), rate=10)
    if through_a_pipe:
        piped("-o out --no-layers --frames 2::3").communicate((tmp_path / name).read_bytes())
    else:
        run(f"{name} -o out --no-layers --frames 2::3")
    np.testing.assert_allclose(pd.read_csv("out/frames.csv")["time"], times[2::3] / 1000)


def test_a_pipe_that_ends_in_the_middle_of_a_frame_keeps_those_before():
    frames = walkers(count=50)
    rp.BackgroundModel().fit(frames[:40]).save("camera.rpca")
    process = piped("-o out --model camera.rpca --no-layers")
    process.communicate(HEADER + y4m(frames[40:])[:-100])
    assert pd.read_csv("out/frames.csv")["count"].tolist() == [2] * 9


def test_a_pipe_of_no_video_or_of_a_playlist_is_refused_and_replaces_nothing(tmp_path):
    run("in.npy -o out", walkers())
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    (tmp_path / "clip.y4m").write_bytes(HEADER + y4m(walkers()))
    process = piped("-o out --force")
    _, message = process.communicate(b"ffconcat version 1.0\nfile clip.y4m\n")
    assert process.returncode == 1 and message.startswith(b"Error: no frame came through the pipe")
    assert before == {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}


@pytest.mark.parametrize("shrink", [1, 2])
def test_tracks_are_in_the_users_units_and_zones(shrink):
    zones = np.zeros((64, 96), np.uint8)
    zones[:32, :44], zones[32:] = 3, 200
    Image.fromarray(zones).save("zones.png")
    options = f"--pixel-size 0.5 --frame-interval 0.1 --zones zones.png --shrink {shrink}"
    run(f"in.npy -o out {options}", walkers())
    tracks = pd.read_csv("out/tracks.csv").sort_values("area", ascending=False)
    assert tracks["duration"].tolist() == [3.9, 3.9]
    np.testing.assert_allclose(tracks[["distance", "speed"]], [[39, 10]] * 2, rtol=0.02)
    np.testing.assert_allclose(
        tracks[["time_in_3", "time_in_200"]], [[1.9, 0], [0, 3.9]], atol=0.06
    )


def test_the_label_images_are_those_of_the_library():
    run("in.npy -o out", frames := walkers())
    labels = tifffile.imread("out/labels.tif")
    assert np.array_equal(labels, rp.separate(frames).labels) and labels.max() == 2


def drawn_zones(mode, ground, upper, lower, fine=1):
    picture = Image.new(mode, (96 * fine, 64 * fine), ground)
    ImageDraw.Draw(picture).ellipse(np.multiply([10, 2, 60, 28], fine).tolist(), upper)
    ImageDraw.Draw(picture).ellipse(np.multiply([30, 35, 80, 60], fine).tolist(), lower)
    if mode == "P":
        picture.putpalette([0, 0, 0, 255, 0, 0, 0, 0, 255])
    picture.resize((96, 64), Image.BOX).save("zones.png")
    return read_zones(Path("zones.png"), (64, 96), 1)


@pytest.mark.parametrize(
    ("drawing", "numbers"),
    [
        (("RGB", "black", "red", "blue", 4), [1, 2]),
        (("RGB", "white", "red", "blue"), [1, 2]),
        (("RGBA", (0, 0, 0, 0), (255, 0, 0, 100), (0, 0, 255, 100)), [1, 2]),
        (("L", 0, 200, 90, 3), [200, 90]),
        (("P", 0, 2, 1), [2, 1]),
    ],
)
def test_zones_as_people_draw_them(drawing, numbers):
    zones = drawn_zones(*drawing)
    assert [zones[15, 35], zones[47, 55], zones[0, 0]] == [*numbers, 0]
    assert len(np.unique(zones)) == 3


def test_a_picture_with_no_zone_is_refused():
    with pytest.raises(rp.InputError, match="no zone"):
        drawn_zones("L", 0, 0, 0)
