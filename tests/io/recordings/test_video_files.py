import io
import struct
import wave
from fractions import Fraction

import av
import numpy as np
import pytest
from recording_files import clip, load_video, read, save_timed, save_video, saved, write_layers

from robustpca import InputError
from robustpca.io.recordings import open_recording


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_rotated_clip_is_read_upright(tmp_path, degrees, mirrored):
    def rotate(stream):
        stream.set_display_rotation(degrees, hflip=mirrored)

    path = save_video(tmp_path / "phone.mov", clip(), "png", "gray", prepare=rotate)
    upright = np.rot90(clip(), degrees // 90, axes=(1, 2))
    np.testing.assert_array_equal(read(path), upright[:, :, ::-1] if mirrored else upright)


def test_colour_that_enters_late_is_kept(tmp_path):
    frames = np.stack([clip()] * 3, axis=-1)
    frames[-1, 3, 4, 0] += 1
    np.testing.assert_array_equal(read(saved(tmp_path, "raw.avi", frames)), frames)


@pytest.mark.parametrize(("height", "width", "codec"), [(32, 48, "h264"), (33, 47, "vp9")])
@pytest.mark.parametrize("colour", [False, True])
def test_layers_keep_size_and_rate_in_a_form_that_browsers_play(
    tmp_path, height, width, codec, colour
):
    rate = Fraction(30000, 1001)
    frames = clip(12, height, width, colour)
    source = save_video(tmp_path / "a.mov", frames, "png", "rgb24", rate)
    write_layers(source, tmp_path / "out")
    for name, expected in [("background", codec), ("foreground", codec), ("mask", "vp9")]:
        with av.open(tmp_path / f"out/{name}.mp4") as container:
            stream = container.streams.video[0]
            coder = stream.codec_context
            assert (coder.name, coder.pix_fmt) == (expected, "yuv420p")
            assert (coder.height, coder.width, stream.average_rate) == (height, width, rate)
    layout = "rgb24" if colour else "gray"
    background = load_video(tmp_path / "out/background.mp4", layout)
    assert np.abs(background - frames.astype(float)).mean() < 3
    foreground = 2 * (load_video(tmp_path / "out/foreground.mp4", layout) - 128.0)
    assert np.abs(foreground - (frames - 100.0)).mean() < 5


@pytest.mark.parametrize("shape", [(32, 48), (33, 47), (1, 5)])
def test_a_mask_of_pure_noise_is_read_back_exactly(tmp_path, shape):
    frames = np.random.default_rng(0).integers(0, 200, (8, *shape), np.uint8)
    write_layers(saved(tmp_path, "ffv1.mkv", frames), tmp_path / "out")
    np.testing.assert_array_equal(load_video(tmp_path / "out/mask.mp4"), 255 * (frames > 100))


@pytest.mark.parametrize("layout", ["gray16le", "gray12le", "gbrp16le"])
def test_deep_video_keeps_its_values(tmp_path, layout):
    frames = clip(colour="gbr" in layout).astype(np.uint16) * 14
    source = save_video(tmp_path / "a.mkv", frames, "ffv1", layout)
    np.testing.assert_array_equal(write_layers(source, tmp_path / "out"), frames)
    np.testing.assert_array_equal(load_video(tmp_path / "out/background.mkv", layout), frames)
    middle = 2048 if "12" in layout else 32768
    foreground = 2.0 * load_video(tmp_path / "out/foreground.mkv", layout) - 2 * middle
    np.testing.assert_array_equal(foreground, frames - 100.0)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.flv", "a.ts", "a.h264", "a.gif"])
def test_the_frame_rate_is_found_in_every_container(tmp_path, name):
    coding = ("gif", "gray") if name == "a.gif" else ("libx264", "yuv420p")
    path = save_video(tmp_path / name, clip(), *coding, rate=20)
    assert open_recording(path).format.rate == 20


@pytest.mark.parametrize(("last", "rate"), [(12, 10), (22, 5)])
def test_a_dropped_frame_keeps_the_rate_but_a_varying_one_is_averaged(tmp_path, last, rate):
    with av.open(tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("ffv1", 10, width=48, height=32)
        for time, pixels in zip([*range(11), last], clip(), strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, format="gray")
            frame.pts = time
            container.mux(stream.encode(frame))
    assert open_recording(tmp_path / "a.mkv").format.rate == rate


def test_skipping_frames_keeps_the_duration(tmp_path):
    write_layers(saved(tmp_path, "h264.mp4", clip()), tmp_path / "out", step=3)
    assert open_recording(tmp_path / "out/mask.mp4").format.rate == 5


def test_pixels_that_are_not_square_stay_so(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    write_layers(save_video(tmp_path / "a.mp4", clip(), prepare=widen), tmp_path / "out")
    for name in ("background", "mask"):
        assert open_recording(tmp_path / f"out/{name}.mp4").format.aspect == Fraction(4, 3)


def test_a_header_that_counts_too_many_frames_is_no_truncation(tmp_path):
    path = saved(tmp_path, "raw.avi", clip())
    data = bytearray(path.read_bytes())
    data[data.index(b"avih") + 24] = data[data.index(b"strh") + 40] = 20
    path.write_bytes(data)
    np.testing.assert_array_equal(read(path), clip())


@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "h264.flv", "mpeg4.avi", "pages.gif"])
def test_data_after_the_end_is_ignored(tmp_path, name):
    path = saved(tmp_path, name, clip())
    expected = read(path)
    path.write_bytes(path.read_bytes() + b"\x00\x00\x01\x0aImage_UTC_Data1700000000SEFT")
    np.testing.assert_array_equal(read(path), expected)


def test_a_size_that_changes_midway_is_refused(tmp_path):
    parts = [save_video(tmp_path / "a.h264", clip(6, side)).read_bytes() for side in (32, 64)]
    (tmp_path / "joined.h264").write_bytes(b"".join(parts))
    with pytest.raises(InputError, match="unequal size: frame 6 is 48×64"):
        read(tmp_path / "joined.h264")


def test_damage_is_not_blamed_on_permissions(tmp_path):
    path = saved(tmp_path, "wmv2.wmv", clip())
    data = path.read_bytes()
    video_type = bytes.fromhex("c0ef19bc4d5bcf11")
    path.write_bytes(data.replace(video_type, bytes(8)))
    with pytest.raises(InputError, match="damaged"):
        open_recording(path)


def test_sound_alone_is_refused(tmp_path):
    sound = io.BytesIO()
    with wave.open(sound, "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(1600))
    sound.seek(0)
    with av.open(sound) as source, av.open(tmp_path / "a.mkv", "w") as target:
        stream = target.add_stream("flac", 8000, layout="mono")
        for frame in [*source.decode(audio=0), None]:
            target.mux(stream.encode(frame))
    with pytest.raises(InputError, match="no picture"):
        open_recording(tmp_path / "a.mkv")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.mp4", "ffconcat version 1.0\nfile h264.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nh264.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_is_not_followed(tmp_path, name, text):
    saved(tmp_path, "h264.ts", clip())
    (tmp_path / name).write_text(text)
    assert len(load_video(tmp_path / name)) == 12  # FFmpeg would follow it if allowed to.
    with pytest.raises(InputError, match="not a recording"):
        open_recording(tmp_path / name)


def test_a_name_with_a_colon_is_a_file(tmp_path, monkeypatch):
    save_video(tmp_path / "take:1 é%d.mp4", clip())
    monkeypatch.chdir(tmp_path)
    here = tmp_path.relative_to(tmp_path)
    assert len(write_layers(here / "take:1 é%d.mp4", here / "out:1")) == 12


def test_a_title_that_is_not_utf_8_does_no_harm(tmp_path):
    def name(stream):
        stream.container.metadata["title"] = "caf_"

    path = save_video(tmp_path / "a.avi", clip(), "rawvideo", "bgr24", prepare=name)
    path.write_bytes(path.read_bytes().replace(b"caf_", "café".encode("cp1252")))
    np.testing.assert_array_equal(read(path), clip())


@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize("pattern", [8, 11])
def test_a_deep_bayer_recording_keeps_its_values(tmp_path, bits, pattern):
    header = b"LUCAM-RECORDER" + struct.pack("<7i", 0, pattern, 0, 48, 32, bits, 4) + bytes(136)
    (tmp_path / "a.ser").write_bytes(header + np.full((4, 32, 48), 1000, "<u2").tobytes())
    np.testing.assert_array_equal(read(tmp_path / "a.ser"), np.full((4, 32, 48), 1000))


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.ts", "libx264"), ("a.avi", "libx264"), ("a.mkv", "libx264"), ("a.mpg", "mpeg2video")],
)
def test_a_pixel_shape_that_only_the_stream_states_is_kept(tmp_path, name, codec):
    def widen(stream):
        if codec == "libx264":
            stream.codec_context.options = {"x264-params": "sar=32/27"}
        else:
            stream.codec_context.sample_aspect_ratio = Fraction(32, 27)

    path = save_video(tmp_path / name, clip(), codec, rate=25, prepare=widen)
    assert open_recording(path).format.aspect == Fraction(32, 27)


@pytest.mark.parametrize("name", ["a.mkv", "a.webm", "a.ts", "a.mp4"])
@pytest.mark.parametrize("stated", [5, 30, 60])
def test_a_variable_rate_becomes_its_mean_whatever_is_stated(tmp_path, name, stated):
    times = np.cumsum([0, *[200] * 2, *[33] * 58])
    found = open_recording(save_timed(tmp_path / name, times, stated)).rate
    assert float(found) == pytest.approx(60_000 / times[-1], rel=0.02)


def test_a_clock_that_jumps_does_not_change_the_rate(tmp_path):
    parts = [
        save_timed(tmp_path / "a.ts", start + 40 * np.arange(20), 25).read_bytes()
        for start in (0, 90_000, 0)
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    assert open_recording(tmp_path / "joined.ts").rate == 25
    steps = np.diff(open_recording(tmp_path / "joined.ts").times)
    assert steps[19] > 80 and np.delete(steps, 19) == pytest.approx([0.04] * 58)


@pytest.mark.parametrize("full_range", [False, True])
def test_ycgco_is_read_as_rgb(tmp_path, full_range):
    frames = clip(colour=True)
    matrix = np.array([[1, 2, 1], [-1, 2, -1], [2, 0, -2]]) / 4
    gains, zeros = ([255] * 3, [0, 128, 128]) if full_range else ([219, 224, 224], [16, 128, 128])
    with av.open(tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("ffv1", 10, width=48, height=32, pix_fmt="yuv444p")
        stream.codec_context.colorspace, stream.codec_context.color_range = 8, 1 + full_range
        for planes in (frames @ matrix.T * gains / 255 + zeros).round().astype(np.uint8):
            frame = av.VideoFrame.from_ndarray(np.moveaxis(planes, -1, 0).copy(), format="yuv444p")
            container.mux(stream.encode(frame))
    assert np.abs(write_layers(tmp_path / "a.mkv", tmp_path / "out") - frames).max() <= 2


@pytest.mark.parametrize("frame", [3, 7, 11])
@pytest.mark.parametrize(("offset", "damage"), [(0, b"U"), (3, b"\1"), (0, bytes(20))])
def test_a_broken_tag_inside_an_flv_is_refused(tmp_path, frame, offset, damage):
    path = saved(tmp_path, "h264.flv", clip())
    with av.open(path) as container:
        at = [packet.pos for packet in container.demux()][frame] + offset
    data = path.read_bytes()
    path.write_bytes(data[:at] + damage + data[at + len(damage) :])
    with pytest.raises(InputError, match=r"damaged|truncated"):
        read(path)
