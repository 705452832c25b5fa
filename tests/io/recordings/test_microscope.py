import sys

import numpy as np
import pytest
import tifffile
from recording_files import clip

import robustpca as rp


@pytest.mark.parametrize("kind", ["nd2", "czi", "lif"])
def test_without_the_extra_the_message_names_it(tmp_path, monkeypatch, kind):
    monkeypatch.setitem(sys.modules, f"bioio_{kind}", None)
    (tmp_path / f"a.{kind}").write_bytes(bytes(100))
    with pytest.raises(rp.InputError, match=r"pip install 'robustpca\[bioio\]'"):
        rp.read_recording(tmp_path / f"a.{kind}")


@pytest.mark.parametrize("kind", ["nd2", "czi", "lif"])
def test_another_kind_of_file_gets_one_message(tmp_path, kind):
    pytest.importorskip(f"bioio_{kind}")
    (tmp_path / f"a.{kind}").write_text("text\n" * 100)
    with pytest.raises(rp.InputError, match=r"damaged|cannot be read"):
        rp.read_recording(tmp_path / f"a.{kind}")


def save_czi(path, frames):
    """`frames` has the axes time, channel, y, x and sample."""
    pytest.importorskip("bioio_czi")
    from pylibCZIrw.czi import create_czi

    with create_czi(str(path)) as file:
        for time, channel in np.ndindex(frames.shape[:2]):
            file.write(frames[time, channel].copy(), plane={"T": time, "C": channel})
        file.write_metadata(channel_names={0: "DAPI", 1: "GFP"}, scale_x=6.5e-7, scale_y=6.5e-7)
    return path


def test_a_czi_file_gives_the_chosen_channel(tmp_path):
    frames = np.random.default_rng(0).integers(0, 4096, (5, 2, 8, 6, 1), np.uint16)
    path = save_czi(tmp_path / "a.czi", frames)
    with pytest.raises(rp.InputError, match=r"`channel` 0 \(DAPI\) or 1 \(GFP\)"):
        rp.read_recording(path)
    recording = rp.read_recording(path, "gfp")
    np.testing.assert_array_equal(np.asarray(recording), frames[:, 1, ..., 0], strict=True)
    assert (recording.pixel_size, recording.pixel_unit) == pytest.approx((0.65, "µm"))


def test_a_czi_files_colours_come_as_rgb(tmp_path):
    path = save_czi(tmp_path / "a.czi", clip(colour=True)[:, None, ..., ::-1])
    np.testing.assert_array_equal(rp.read_recording(path), clip(colour=True))


def test_a_position_of_an_ome_file_can_be_chosen(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        for frames in np.split(clip(), 2):
            tiff.write(frames, metadata={"axes": "TYX"})
    np.testing.assert_array_equal(rp.read_recording(tmp_path / "a.ome.tif", position=1), clip()[6:])
