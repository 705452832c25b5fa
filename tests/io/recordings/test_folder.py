import imagecodecs
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from PIL import Image, ImageOps
from recording_files import clip, read, save_pictures, save_video, write_layers

from robustpca import InputError, UnreliableWarning
from robustpca.io.recordings import open_recording


@pytest.mark.parametrize("name", ["f_{}.png", "{:04}.BMP", "Scan 7 ({}).tif", "t{}_c1.pgm"])
def test_pictures_are_read_in_natural_order(tmp_path, name):
    save_pictures(tmp_path, clip(), name)
    for clutter in ("Thumbs.db", "._f_1.png", "notes.txt"):
        (tmp_path / clutter).write_text("not a picture")
    np.testing.assert_array_equal(read(tmp_path), clip())


@pytest.mark.parametrize("colour", [False, True])
def test_16_bit_pictures_keep_their_depth(tmp_path, colour):
    frames = clip(colour=colour).astype(np.uint16) * 201
    for time, frame in enumerate(frames):
        (tmp_path / f"{time}.png").write_bytes(imagecodecs.png_encode(frame))
    write_layers(tmp_path, tmp_path / "out")
    background = tifffile.imread(tmp_path / "out/background.tif")
    np.testing.assert_array_equal(background, frames, strict=True)


def test_gray_palette_and_alpha_pictures_mix_with_colour(tmp_path):
    save_pictures(tmp_path, clip())
    for time, mode in enumerate(["RGB", "RGBA", "P", "LA"]):
        Image.fromarray(clip()[time]).convert(mode).save(tmp_path / f"frame_{time}.png")
    np.testing.assert_array_equal(read(tmp_path), clip())
    Image.fromarray(clip(colour=True)[11]).save(tmp_path / "frame_11.png")
    np.testing.assert_array_equal(read(tmp_path)[:11, ..., 2], clip()[:11])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_photographs_are_read_upright(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    save_pictures(tmp_path, clip(2), "{}.jpg", exif=exif)
    with Image.open(tmp_path / "0.jpg") as image:
        upright = np.array(ImageOps.exif_transpose(image))
    assert open_recording(tmp_path).shape == upright.shape
    np.testing.assert_array_equal(read(tmp_path)[0], upright)


def test_stacks_in_a_folder_continue_one_another(tmp_path):
    for part, frames in enumerate(np.split(clip(), [5, 10])):
        tifffile.imwrite(tmp_path / f"run_{part}.tif", frames)
    np.testing.assert_array_equal(read(tmp_path, start=1, step=3), clip()[1::3])


def test_a_folder_of_fits_pictures_gives_a_cube_with_the_first_header(tmp_path):
    for time, frame in enumerate(clip()):
        fits.writeto(tmp_path / f"{time}.fit", frame, fits.Header({"EXPOSURE": time + 1}))
    write_layers(tmp_path, tmp_path / "out")
    background, header = fits.getdata(tmp_path / "out/background.fits", header=True)
    np.testing.assert_array_equal(background, clip())
    assert header["EXPOSURE"] == 1


def test_a_stray_picture_is_left_out_with_a_warning(tmp_path):
    save_pictures(save_pictures(tmp_path, clip()), clip(1, 20), "preview.png")
    with pytest.warns(UserWarning, match="preview.png"):
        np.testing.assert_array_equal(read(tmp_path), clip())


@pytest.mark.parametrize(
    ("frames", "name", "cause"),
    [
        (clip(1, 20), "frame_5.png", "unequal size: frame_5.png is 48×20"),
        (clip(1).astype(np.uint16), "frame_5.png", "unequal depth: frame_5.png is uint16"),
        (clip(), "truth_{}.png", "more than one series"),
        (clip(1), "frame_05.jpg", "one frame twice"),
    ],
)
def test_a_folder_that_is_not_one_recording_is_refused(tmp_path, frames, name, cause):
    save_pictures(save_pictures(tmp_path, clip()), frames, name)
    with pytest.raises(InputError, match=cause):
        open_recording(tmp_path)


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_a_truncated_picture_is_named(tmp_path, suffix):
    path = save_pictures(tmp_path, clip(), "{}." + suffix) / f"7.{suffix}"
    path.write_bytes(path.read_bytes()[:-80])
    with pytest.warns(UnreliableWarning, match=rf"7\.{suffix} .*truncated"):
        assert read(tmp_path).any(axis=(1, 2)).tolist() == [at != 7 for at in range(12)]


def test_a_folder_without_pictures_is_refused(tmp_path):
    with pytest.raises(InputError, match="no picture"):
        open_recording(tmp_path)


@pytest.mark.parametrize("name", ["part{}.avi", "C{:04}.AVI"])
@pytest.mark.parametrize("colour", [False, True])
def test_videos_in_a_folder_are_one_recording(tmp_path, name, colour):
    frames = clip(colour=colour)
    for number, part in zip([2, 9, 10], np.split(frames, [5, 9]), strict=True):
        save_video(tmp_path / name.format(number), part, "rawvideo", "bgr24")
    save_pictures(tmp_path, clip(1, 20), "thumbnail.jpg")
    np.testing.assert_array_equal(write_layers(tmp_path, tmp_path / "out", step=2), frames[::2])
    assert open_recording(tmp_path / "out/background.mp4").rate == 7.5


def test_videos_of_unequal_rate_keep_their_whole_duration(tmp_path):
    for number, rate in enumerate([10, 30]):
        save_video(tmp_path / f"{number}.mp4", clip(), rate=rate)
    assert open_recording(tmp_path).format.rate == 15


def test_a_video_beside_many_pictures_is_their_preview(tmp_path):
    save_video(save_pictures(tmp_path, clip()) / "preview.mp4", clip(5))
    np.testing.assert_array_equal(read(tmp_path), clip())


def test_the_first_part_of_a_video_needs_no_number(tmp_path):
    for name, part in zip(["run", "run_1", "run_2"], np.split(clip(), 3), strict=True):
        save_video(tmp_path / f"{name}.avi", part, "rawvideo", "bgr24")
    np.testing.assert_array_equal(read(tmp_path), clip())


def test_a_small_array_beside_videos_does_not_hide_them(tmp_path):
    for number, part in enumerate(np.split(clip(), 2)):
        save_video(tmp_path / f"{number}.avi", part, "rawvideo", "bgr24")
    np.save(tmp_path / "times.npy", np.arange(12))
    np.testing.assert_array_equal(read(tmp_path), clip())


def test_files_that_no_number_orders_are_joined_with_a_warning(tmp_path):
    for name, frame in zip(["dapi", "gfp", "rfp"], clip(3), strict=True):
        save_pictures(tmp_path, [frame], f"{name}.png")
    with pytest.warns(UserWarning, match="dapi.png, gfp.png, rfp.png"):
        np.testing.assert_array_equal(read(tmp_path), clip(3))


def test_three_last_frames_that_were_saved_as_rgb_do_not_colour_the_rest(tmp_path):
    tifffile.imwrite(tmp_path / "1.tif", clip()[:9])
    tifffile.imwrite(tmp_path / "2.tif", clip()[9:], photometric="rgb", planarconfig="separate")
    with pytest.raises(InputError, match=r"2\.tif is 48×32 colour"):
        open_recording(tmp_path)
