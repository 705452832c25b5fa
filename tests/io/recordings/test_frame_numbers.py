"""Frames keep their numbers and their times, whatever happened to the frames before them."""

import warnings

import av
import numpy as np
import pytest
import tifffile
from recording_files import clip, load_video, save_timed, save_video

import robustpca as rp
from robustpca.base.threads import limit_threads

H264, MPEG2 = ("libx264", "yuv420p"), ("mpeg2video", "yuv420p")
CODINGS = {
    "mjpeg.avi": ("mjpeg", "yuvj420p"),
    "mpeg4.avi": ("mpeg4", "yuv420p"),
    "h264.avi": H264,
    "ffv1.mkv": ("ffv1", "gray"),
    "h264.mkv": H264,
    "vp9.webm": ("libvpx-vp9", "yuv420p"),
    "vp8.webm": ("libvpx", "yuv420p"),
    "h264.mp4": H264,
    "h264.ts": H264,
    "mpeg2.ts": MPEG2,
    "mpeg2.mpg": MPEG2,
    "wmv2.wmv": ("wmv2", "yuv420p"),
    "ffv1.nut": ("ffv1", "gray"),
}
STEADY = 40 * np.arange(120)


def frames_and_blanks(path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        recording = rp.read_recording(path)
        frames = np.asarray(recording)
    blanks = ~frames.reshape(len(frames), -1).any(axis=1)
    assert blanks.any() == any("cannot be decoded" in str(one.message) for one in caught)
    return recording, frames, blanks


def save_busy(path):
    """Frames of some hundred bytes each, with a key frame in every 12."""
    fine = {"crf": "10", "qmax": "10", "g": "12"}
    return save_timed(path, STEADY, coding=CODINGS[path.name], noise=25, **fine)


def overwrite(path, share, length):
    data = path.read_bytes()
    start, length = int(share * len(data)), int(length * len(data))
    path.write_bytes(data[:start] + bytes(length) + data[start + length :])


@pytest.mark.parametrize("name", CODINGS)
@pytest.mark.parametrize("kept", [1, 0.95, 0.5])
def test_frames_that_the_camera_dropped_show_in_the_times_alone(tmp_path, name, kept):
    times = STEADY[(np.random.default_rng(0).random(120) < kept) | (STEADY < 200)]
    if name in ("mpeg2.mpg", "h264.avi"):  # These do not store each frame's time of showing.
        times = STEADY[: len(times)]
    sound = name.endswith((".mkv", ".ts"))
    path = save_timed(tmp_path / name, times, coding=CODINGS[name], sound=sound, g="12")
    recording = rp.read_recording(path)
    np.testing.assert_allclose(recording.times, times / 1000, atol=1e-9)
    np.testing.assert_allclose(np.asarray(recording), load_video(path), atol=1)


@pytest.mark.parametrize("name", ["a.mkv", "a.webm", "a.mp4", "a.ts", "a.flv"])
@pytest.mark.parametrize("seed", range(3))
def test_a_variable_rate_keeps_each_time(tmp_path, name, seed):
    times = np.cumsum([0, *np.random.default_rng(seed).integers(10, 400, 50)])
    recording, _, blanks = frames_and_blanks(save_timed(tmp_path / name, times))
    np.testing.assert_allclose(recording.times, times / 1000, atol=1e-9)
    assert not blanks.any()


# In WMV and MPEG-PS, the loss of a few small frames leaves no trace.
@pytest.mark.parametrize("name", sorted(CODINGS.keys() - {"wmv2.wmv", "mpeg2.mpg"}))
def test_damage_leaves_the_other_frames_at_their_numbers(tmp_path, name):
    path = save_busy(tmp_path / name)
    whole, sound = path.read_bytes(), np.asarray(rp.read_recording(path))
    read = 0
    for share in np.linspace(0.5, 0.75, 8):
        path.write_bytes(whole)
        overwrite(path, share, 0.03)
        try:
            recording, frames, blanks = frames_and_blanks(path)
        except rp.InputError as error:
            assert "damaged" in str(error)
            continue
        read += 1
        np.testing.assert_allclose(recording.times, STEADY / 1000, atol=1e-9)
        gray = frames.reshape(120, 32, 48, -1).mean(axis=3)  # Damage may bring in colour.
        same = np.abs(gray - sound).max(axis=(1, 2)) < 5
        # Not every decoder notices zeros, and then they spoil the rest of the group.
        assert (~same & ~blanks).sum() <= 12 and same[0]
    assert read >= 4


@pytest.mark.parametrize("name", ["h264.mkv", "mjpeg.avi", "mpeg2.ts"])
def test_the_number_of_threads_does_not_change_what_is_lost(tmp_path, name):
    path = save_busy(tmp_path / name)
    overwrite(path, 0.5, 0.03)
    with limit_threads(1):
        _, alone, blanks = frames_and_blanks(path)
    assert blanks.any()
    np.testing.assert_array_equal(frames_and_blanks(path)[1], alone)


def test_damage_in_the_last_group_of_a_matroska_file_keeps_its_length(tmp_path):
    path = save_timed(tmp_path / "a.webm", STEADY)
    overwrite(path, 0.7, 0.05)
    _, _, blanks = frames_and_blanks(path)
    assert len(blanks) == 120 and blanks[-1] and not blanks[0]


@pytest.mark.parametrize("name", ["ffv1.mkv", "h264.mkv"])
@pytest.mark.parametrize("number", [30, 64, 113])
@pytest.mark.parametrize("spared", [1, 2])
def test_damage_that_begins_in_a_frames_time_moves_no_other(tmp_path, name, number, spared):
    with av.open(path := save_busy(tmp_path / name)) as container:
        start = [packet.pos for packet in container.demux()][number]
    with path.open("r+b") as file:
        file.seek(start + spared)
        file.write(bytes(2000))
    np.testing.assert_allclose(frames_and_blanks(path)[0].times, STEADY / 1000)


def test_a_loss_that_cannot_be_counted_is_refused_with_a_way_out(tmp_path):
    times = np.cumsum([0, *np.random.default_rng(0).integers(30, 50, 119)])
    path = save_timed(tmp_path / "a.mkv", times, coding=("ffv1", "gray"))
    overwrite(path, 0.5, 0.05)
    with pytest.raises(rp.InputError, match=r"how many frames are lost there; the slice \[:\d\d"):
        np.asarray(rp.read_recording(path))
    np.testing.assert_array_equal(rp.read_recording(path)[:50], clip(120)[:50])


@pytest.mark.parametrize("name", ["h264.mkv", "mpeg2.ts", "mpeg4.avi", "vp9.webm"])
def test_frames_before_a_late_key_frame_keep_their_numbers(tmp_path, name):
    whole = save_timed(tmp_path / name, STEADY, coding=CODINGS[name], g="12", bf="0")
    with av.open(whole) as source, av.open(path := tmp_path / f"late-{name}", "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux() if packet.size][5:]
        first_key = [packet.is_keyframe for packet in packets].index(True)
        for packet in packets:
            packet.stream = stream
            target.mux(packet)
    _, frames, blanks = frames_and_blanks(path)
    assert blanks.tolist() == [number < first_key for number in range(115)]
    np.testing.assert_array_equal(frames[first_key:], rp.read_recording(whole)[5 + first_key :])


def test_b_frames_that_a_muxer_numbered_in_turn_come_in_their_true_order(tmp_path):
    whole = save_video(tmp_path / "a.mp4", clip(40))
    with av.open(whole) as source, av.open(tmp_path / "b.mp4", "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for number, packet in enumerate(packet for packet in source.demux() if packet.size):
            packet.stream, packet.pts, packet.dts = stream, 1024 * number, 1024 * number
            target.mux(packet)
    np.testing.assert_array_equal(rp.read_recording(tmp_path / "b.mp4"), rp.read_recording(whole))


@pytest.mark.parametrize("depth", ["u2", "f4"])
def test_a_damaged_page_of_a_stack_is_blank(tmp_path, depth):
    tifffile.imwrite(path := tmp_path / "a.tif", clip().astype(depth), compression="zlib")
    with tifffile.TiffFile(path) as tiff, path.open("r+b") as file:
        file.seek(tiff.pages[5].dataoffsets[0])
        file.write(bytes(50))
    expected = clip().astype(depth)
    expected[5] = np.nan if depth == "f4" else 0
    with pytest.warns(rp.UnreliableWarning, match="the first is frame 5"):
        np.testing.assert_array_equal(rp.read_recording(path), expected)
        np.testing.assert_array_equal(rp.read_recording(path)[5], expected[5])
