import tracemalloc

import numpy as np
import pytest
from recording_files import LOSSLESS, LOSSY, SAVERS, clip, read, saved, write_layers

from robustpca import InputError
from robustpca.io.recordings import npy, open_recording, recording


@pytest.mark.parametrize("name", LOSSLESS)
def test_lossless_files_give_their_frames_exactly(tmp_path, name):
    path = saved(tmp_path, name, clip())
    np.testing.assert_array_equal(read(path), clip(), strict=True)
    np.testing.assert_array_equal(read(path, start=2, stop=9, step=3), clip()[2:9:3])


@pytest.mark.parametrize("name", LOSSY)
def test_gray_video_stored_as_colour_is_gray(tmp_path, name):
    frames = read(saved(tmp_path, name, clip()))
    assert frames.shape == clip().shape
    assert np.abs(frames - clip().astype(int)).mean() < 3


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("kept", [0.55, 0.83])
def test_a_truncated_file_is_refused(tmp_path, name, kept):
    path = saved(tmp_path, name, clip(40))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match="truncated"):
        read(path)


@pytest.mark.parametrize("name", SAVERS)
def test_a_single_frame_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="single frame"):
        open_recording(saved(tmp_path, name, clip(1)))


@pytest.mark.parametrize("name", SAVERS)
def test_frames_past_the_limit_are_refused_on_opening(tmp_path, name, monkeypatch):
    monkeypatch.setattr(recording, "MAX_PIXELS", 32 * 48 - 1)
    with pytest.raises(InputError, match="48×32 pixels, but the limit is 1,535"):
        open_recording(saved(tmp_path, name, clip()))


@pytest.mark.parametrize("name", ["a.mp4", "a.tif", "a.fits", "a.npy", "a.png", "a.csv"])
@pytest.mark.parametrize(("content", "cause"), [("", "is empty"), ("x,y\n1,2\n" * 50, "is not")])
def test_a_file_with_no_picture_is_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=f"{name} .*{cause}"):
        open_recording(tmp_path / name)


@pytest.mark.parametrize("name", ["zipped.tif", "huge.tif", "cube.fits.gz", "array.npy", "raw.avi"])
def test_reading_holds_only_a_few_frames(tmp_path, name):
    frames = clip(200, 100, 100)
    opened = open_recording(saved(tmp_path, name, frames))
    tracemalloc.start()
    count = sum(1 for _ in opened)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 200
    assert peak < frames.nbytes / 4


def test_shrinking_averages_whole_blocks(tmp_path):
    frames = clip(colour=True)
    means = frames[:, :30, :45].reshape(12, 6, 5, 9, 5, 3).mean(axis=(2, 4))
    np.testing.assert_allclose(read(saved(tmp_path, "array.npy", frames), shrink=5), means, 1e-6)


@pytest.mark.parametrize(
    ("selection", "cause"), [({"start": 11}, "selects 1 of the 12"), ({"shrink": 33}, "no pixel")]
)
def test_a_selection_must_leave_something(tmp_path, selection, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(tmp_path, "array.npy", clip()), **selection)


def test_fortran_order_is_read_in_several_sweeps(tmp_path, monkeypatch):
    monkeypatch.setattr(npy, "_GATHERED_BYTES", 25_000)
    monkeypatch.setattr(npy, "_READ_BYTES", 1000)
    frames = clip(colour=True)
    np.testing.assert_array_equal(read(saved(tmp_path, "fortran.npy", frames)), frames)


@pytest.mark.parametrize("depth", [">f8", "f2", "i8", "?"])
def test_npy_layers_are_the_exact_floats(tmp_path, depth):
    frames = clip().astype(depth)
    write_layers(saved(tmp_path, "array.npy", frames), tmp_path / "out")
    np.testing.assert_array_equal(np.load(tmp_path / "out/foreground.npy"), frames - 100.0)
    np.testing.assert_array_equal(np.load(tmp_path / "out/mask.npy"), frames > 100, strict=True)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros(5), r"shape \(5,\)"),
        (np.zeros((20, 30, 3)), "single frame"),
        (np.zeros((0, 5, 5)), "no frames"),
        (np.zeros((4, 3, 20, 30)), "30 values a pixel"),
        (np.zeros((4, 5, 5), complex), "real numbers"),
        (np.zeros((4, 5, 5), object), "real numbers"),
    ],
)
def test_an_array_that_is_no_recording_is_refused(tmp_path, array, cause):
    with pytest.raises(InputError, match=cause):
        open_recording(saved(tmp_path, "array.npy", array))
