"""Times, pixel sizes and deep values are the file's own."""

import struct
from datetime import datetime, timedelta

import av
import imagecodecs
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from PIL import ExifTags, Image
from recording_files import clip, load_video, save_pictures, save_timed, save_video, write_layers

import robustpca as rp

TIMES = np.cumsum([0, *np.random.default_rng(0).uniform(1, 9, 11)]).round(2)
DATES = [datetime(2024, 2, 28, 23, 59, 40) + timedelta(seconds=time) for time in TIMES]


def test_a_recording_is_a_lazy_sequence(tmp_path):
    tifffile.imwrite(
        path := tmp_path / "a.ome.tif", clip(), metadata={"axes": "TYX", "TimeIncrement": 2}
    )
    recording = rp.read_recording(str(path))
    assert (len(recording), recording.shape, recording.dtype) == (12, clip().shape, np.uint8)
    for frames in list(recording), list(recording), np.asarray(recording):
        np.testing.assert_array_equal(frames, clip(), strict=True)
    np.testing.assert_array_equal(recording[-2], clip()[-2])
    np.testing.assert_array_equal(recording[3::2][1:], clip()[5::2])
    np.testing.assert_array_equal(recording[2:, 5, 3:9], clip()[2:, 5, 3:9], strict=True)
    assert recording[4, 5, 6] == clip()[4, 5, 6]
    assert recording[3::4].times.tolist() == [6, 14, 22]
    assert np.asarray(recording[5:5]).shape == (0, 32, 48)


def test_a_recording_is_still_read_after_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", clip())
    recording = rp.read_recording("a.npy")
    monkeypatch.chdir("..")
    np.testing.assert_array_equal(recording, clip())


def test_a_refusal_names_pythons_own_arguments(tmp_path):
    stack = np.zeros((5, 3, 2, 8, 8), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "TZCYX"})
    with pytest.raises(rp.InputError, match="choose `channel` 0 or 1 and `plane` 0, 1 or 2"):
        rp.read_recording(tmp_path / "a.tif")


@pytest.mark.parametrize("name", ["a.npy", "a.tif", "a.fits", "a.mjpeg", "pictures"])
def test_a_file_with_no_scales_gets_none(tmp_path, name):
    save = {
        "a.npy": np.save,
        "a.tif": lambda path, frames: tifffile.imwrite(path, frames, resolution=(300, 300)),
        "a.fits": fits.writeto,
        "a.mjpeg": lambda path, frames: save_video(path, frames, "mjpeg", "yuvj420p"),
        "pictures": lambda path, frames: save_pictures(path, frames, dpi=(96, 96)),
    }
    save[name](tmp_path / name, clip())
    recording = rp.read_recording(tmp_path / name)
    assert (recording.times, recording.pixel_size, recording.pixel_unit) == (None, None, None)


@pytest.mark.parametrize(("unit", "seconds"), [("s", 1), ("ms", 1e-3), ("min", 60)])
@pytest.mark.parametrize("axes", ["TCYX", "CTYX"])
def test_each_ome_plane_has_its_own_time(tmp_path, unit, seconds, axes):
    order = (0, 1) if axes == "TCYX" else (1, 0)
    stamps = np.stack([TIMES + 7, 2 * TIMES + 8], axis=1).transpose(order).ravel().tolist()
    planes = {"DeltaT": stamps, "DeltaTUnit": [unit] * 24}
    frames = np.stack([clip(), clip()], axis=1).transpose(*order, 2, 3)
    scales = {"axes": axes, "Plane": planes, "TimeIncrement": 1}
    tifffile.imwrite(tmp_path / "a.ome.tif", frames, metadata=scales)
    for channel in 0, 1:
        times = rp.read_recording(tmp_path / "a.ome.tif", channel).times
        np.testing.assert_allclose(times, (channel + 1) * TIMES * seconds)


@pytest.mark.parametrize(
    ("unit", "seconds"),
    [("hr", 3600), ("Hours", 3600), ("msec", 1e-3), ("us", 1e-6), ("days", 86400), ("frame", None)],
)
def test_imagej_units_of_time(tmp_path, unit, seconds):
    scales = {"axes": "TYX", "finterval": 2, "tunit": unit}
    tifffile.imwrite(tmp_path / "a.tif", clip(), imagej=True, metadata=scales)
    times = rp.read_recording(tmp_path / "a.tif").times
    assert (
        times is None
        if seconds is None
        else np.allclose(times, np.arange(12) * 2 * seconds, atol=0)
    )


@pytest.mark.parametrize("program", ["ScanImage", "Micro-Manager"])
def test_pages_that_a_microscope_stamped(tmp_path, program):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for time, frame in zip(TIMES + 3, clip(), strict=True):
            text = f"frameNumbers = 1\nframeTimestamps_sec = {time}\n"
            tag = (51123, "s", 0, f'{{"ElapsedTime-ms": {1000 * time}}}', False)
            stamp = {"description": text} if program == "ScanImage" else {"extratags": [tag]}
            tiff.write(frame, metadata=None, **stamp)
    np.testing.assert_allclose(rp.read_recording(tmp_path / "a.tif").times, TIMES)


@pytest.mark.parametrize(
    "cards",
    [
        lambda date, _: {"DATE-OBS": date.isoformat()},
        lambda date, _: {"DATE-OBS": f"{date:%Y-%m-%d}", "TIME-OBS": f"{date:%H:%M:%S.%f}"},
        lambda date, time: {"DATE-OBS": f"{date:%Y-%m-%d}", "MJD-OBS": 60368.9 + time / 86400},
        lambda _, time: {"JD": 2460369.4 + time / 86400},
    ],
)
@pytest.mark.parametrize("in_one_file", [False, True])
def test_fits_dates(tmp_path, cards, in_one_file):
    headers = [fits.Header(cards(*when)) for when in zip(DATES, TIMES, strict=True)]
    units = [fits.ImageHDU(*unit) for unit in zip(clip(), headers, strict=True)]
    for number, group in enumerate([units] if in_one_file else [[unit] for unit in units]):
        fits.HDUList([fits.PrimaryHDU(), *group]).writeto(tmp_path / f"{number}.fits")
    np.testing.assert_allclose(rp.read_recording(tmp_path).times, TIMES, atol=1e-4)


@pytest.mark.parametrize(
    ("cards", "step"),
    [
        ({"CTYPE3": "TIME", "CDELT3": 2.5}, 2.5),
        ({"CTYPE3": "UTC", "CD3_3": 2, "CUNIT3": "min"}, 120),
        ({"CTYPE3": "MJD", "CDELT3": 0.5}, 43200),
        ({"CDELT3": 20, "CUNIT3": "ms"}, 0.02),
        ({"CTYPE3": "FRAME", "CDELT3": 1}, None),
        ({"CDELT3": 1, "EXPTIME": 3, "DATE-OBS": "2024-01-01T10:00:00"}, None),
    ],
)
def test_a_cubes_time_axis(tmp_path, cards, step):
    fits.writeto(tmp_path / "a.fits", clip(), fits.Header(cards))
    times = rp.read_recording(tmp_path / "a.fits").times
    assert times is None if step is None else np.allclose(times, step * np.arange(12))


@pytest.mark.parametrize("coarse", [False, True])
def test_a_cameras_pictures_tell_their_times_unless_its_clock_is_too_coarse(tmp_path, coarse):
    for number, (frame, date) in enumerate(zip(clip(), DATES, strict=True)):
        exif = Image.Exif()
        exif[ExifTags.IFD.Exif] = tags = {}
        tags[ExifTags.Base.DateTimeOriginal] = (
            f"{DATES[number // 2] if coarse else date:%Y:%m:%d %H:%M:%S}"
        )
        tags[ExifTags.Base.SubsecTimeOriginal] = "" if coarse else f"{date:%f}"
        Image.fromarray(frame).save(tmp_path / f"{number}.jpg", exif=exif)
    times = rp.read_recording(tmp_path).times
    assert times is None if coarse else np.allclose(times, TIMES)


@pytest.mark.parametrize("stamped", [False, True])
@pytest.mark.parametrize("side", [4, 32])
def test_ser_has_the_times_of_its_trailer_or_none(tmp_path, stamped, side):
    frames = clip()[:, :side, :side]
    header = b"LUCAM-RECORDER" + struct.pack("<7i", 0, 0, 0, side, side, 8, 12) + bytes(136)
    ticks = 638_400_000_000_000_000 + np.rint(TIMES * 1e7).astype("<i8")
    (tmp_path / "a.ser").write_bytes(header + frames.tobytes() + ticks.tobytes() * stamped)
    recording = rp.read_recording(tmp_path / "a.ser")
    np.testing.assert_array_equal(recording, frames)
    assert np.allclose(recording.times, TIMES) if stamped else recording.times is None


def test_the_videos_of_a_folder_continue_one_another(tmp_path):
    save_timed(tmp_path / "1.mkv", 40 * np.arange(10))
    save_timed(tmp_path / "2.mkv", [0, 40, 500, 520])
    assert rp.read_recording(tmp_path).times[9:].tolist() == [0.36, 0.4, 0.44, 0.9, 0.92]


@pytest.mark.parametrize(
    ("options", "pixel"),
    [
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.65, "PhysicalSizeY": 0.65}}, (0.65, "µm")),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.65, "PhysicalSizeY": 2}}, (None, None)),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "micron"}}, (0.25, "µm")),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "\\u00B5m"}}, (0.25, "µm")),
        ({"imagej": True, "resolution": (2, 2), "metadata": {"unit": "mm"}}, (0.5, "mm")),
        ({"imagej": True, "resolution": (1, 1), "metadata": {"unit": "pixel"}}, (None, None)),
        ({"resolution": (5000, 5000), "resolutionunit": "CENTIMETER"}, (2, "µm")),
    ],
)
def test_a_stacks_pixel_size(tmp_path, options, pixel):
    options = options | {"metadata": {"axes": "TYX"} | options.get("metadata", {})}
    tifffile.imwrite(tmp_path / "a.tif", clip(), **options)
    recording = rp.read_recording(tmp_path / "a.tif")
    assert (recording.pixel_size, recording.pixel_unit) == pytest.approx(pixel)


@pytest.mark.parametrize(
    "cards",
    [
        {"CDELT1": -1e-4, "CDELT2": 1e-4},
        {"CD1_1": 6e-5, "CD1_2": 8e-5, "CD2_1": -8e-5, "CD2_2": 6e-5},
        {"CDELT1": 0.36, "CDELT2": 0.36, "CUNIT1": "arcsec", "CUNIT2": "arcsec"},
    ],
)
def test_a_pixel_on_the_sky_is_in_arcseconds(tmp_path, cards):
    fits.writeto(tmp_path / "a.fits", clip(), fits.Header({"CTYPE1": "RA---TAN"} | cards))
    recording = rp.read_recording(tmp_path / "a.fits")
    assert (recording.pixel_size, recording.pixel_unit) == pytest.approx((0.36, "arcsec"))


def pnm(frame, top, plain):
    kind = 2 + (frame.ndim == 3) + 3 * (not plain)
    values = (
        " ".join(map(str, frame.flat)).encode()
        if plain
        else frame.astype(">" + frame.dtype.char).tobytes()
    )
    return f"P{kind}\n# a remark\n48 32\n{top}\n".encode() + values


@pytest.mark.parametrize("top", [100, 255, 1023, 4095, 65535])
@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("kind", ["pnm", "plain.pnm", "jp2", "png"])
def test_pictures_keep_their_stored_values(tmp_path, top, colour, kind):
    shape = (3, 32, 48) + (3,) * colour
    frames = np.random.default_rng(top).integers(0, top + 1, shape, np.min_scalar_type(top))
    for number, frame in enumerate(frames):
        if kind == "jp2":
            data = imagecodecs.jpeg2k_encode(frame, bitspersample=max(top.bit_length(), 8))
        else:
            data = (
                imagecodecs.png_encode(frame) if kind == "png" else pnm(frame, top, "plain" in kind)
            )
        (tmp_path / f"{number}.{kind}").write_bytes(data)
    np.testing.assert_array_equal(np.asarray(rp.read_recording(tmp_path)), frames, strict=True)


@pytest.mark.parametrize("bits", [9, 10, 12, 14, 16])
@pytest.mark.parametrize("colour", [False, True])
def test_deep_ffv1_keeps_its_values_in_and_out(tmp_path, bits, colour):
    frames = np.random.default_rng(bits).integers(0, 2**bits, (4, 32, 48) + (3,) * colour, "u2")
    layout = f"{'gbrp' if colour else 'gray'}{bits}le"
    source = save_video(tmp_path / "a.mkv", frames, "ffv1", layout)
    np.testing.assert_array_equal(write_layers(source, tmp_path / "out"), frames)
    np.testing.assert_array_equal(rp.read_recording(tmp_path / "out/background.mkv"), frames)


def test_video_of_floats_keeps_its_values(tmp_path):
    frames = np.random.default_rng(0).normal(0, 500, (4, 32, 48)).astype("f4")
    with av.open(tmp_path / "a.mov", "w") as container:
        stream = container.add_stream("exr", 10, width=48, height=32, pix_fmt="grayf32le")
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="grayf32le")))
        container.mux(stream.encode())
    np.testing.assert_array_equal(write_layers(tmp_path / "a.mov", tmp_path / "out"), frames)


def test_ten_bit_h264_is_read_in_ten_bits_and_its_layers_still_play(tmp_path):
    frames = clip().astype("u2") * 4 + np.random.default_rng(0).integers(0, 4, (12, 32, 48), "u2")
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", 10, {"qp": "0"}, width=48, height=32)
        stream.pix_fmt, stream.codec_context.color_range = "yuv420p10le", 2
        for luma in frames:
            frame = av.VideoFrame(48, 32, "yuv420p10le")
            for plane, values in zip(frame.planes, [luma, 512, 512], strict=True):
                rows = np.frombuffer(plane, "<u2").reshape(plane.height, -1)
                rows[:, : plane.width] = values
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    np.testing.assert_array_equal(write_layers(tmp_path / "a.mp4", tmp_path / "out"), frames)
    assert np.abs(load_video(tmp_path / "out/background.mp4") - frames / 4).mean() < 3
