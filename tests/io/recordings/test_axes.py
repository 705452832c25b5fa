import json
import re
import warnings
from itertools import product

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from astropy.wcs import WCS
from click.testing import CliRunner
from recording_files import clip, read, save_pictures, saved, write_layers

from robustpca import InputError
from robustpca.cli.main import main
from robustpca.io.recordings import open_recording

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

# Times, planes and channels.
STACK = np.random.default_rng(0).integers(0, 4000, (6, 5, 2, 8, 10), np.uint16)
FLAVOURS = [{}, {"imagej": True}, {"ome": True}]


def save(path, stack, axes, names=None, **options):
    metadata = {"axes": axes} | ({"Channel": {"Name": names}} if names else {})
    options = {"photometric": "minisblack"} | options
    tifffile.imwrite(path, stack, metadata=metadata, **options)
    return path


def assert_every_choice(path, stack=STACK):
    _, planes, channels = stack.shape[:3]
    with pytest.raises(InputError, match=f"hyperstack of {len(stack)} frames × "):
        open_recording(path)
    for plane, channel in product(range(planes), range(channels)):
        found = read(path, plane=plane, channel=channel)
        np.testing.assert_array_equal(found, stack[:, plane, channel])


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        *(("TZC", options) for options in FLAVOURS),
        ("TZC", {"imagej": True, "truncate": True}),
        ("TZC", {"compression": "zlib"}),
        *((axes, {"ome": ome}) for axes in ("CTZ", "ZCT") for ome in (False, True)),
    ],
)
def test_a_hyperstack_gives_the_chosen_channel_and_plane(tmp_path, axes, options):
    stored = STACK.transpose(*map("TZC".index, axes), 3, 4)
    assert_every_choice(save(tmp_path / "a.tif", stored, axes + "YX", **options))


def test_axes_of_no_stated_kind_are_in_the_usual_order(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK)
    assert_every_choice(tmp_path / "a.tif")
    tifffile.imwrite(tmp_path / "a.tif", STACK[:, 0])
    assert_every_choice(tmp_path / "a.tif", STACK[:, :1])


@pytest.mark.parametrize("contiguous", [False, True])
def test_a_file_that_was_written_time_by_time_keeps_its_axes(tmp_path, contiguous):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for pictures in STACK:
            tiff.write(pictures, metadata={"axes": "ZCYX"}, contiguous=contiguous)
    assert_every_choice(tmp_path / "a.tif")


def test_the_message_lists_what_the_file_holds(tmp_path):
    path = save(tmp_path / "a.ome.tif", STACK, "TZCYX", ["DAPI", "GFP"])
    listed = "--channel 0 (DAPI) or 1 (GFP) and --plane 0, 1, 2, 3 or 4"
    with pytest.raises(InputError, match=re.escape(listed)):
        open_recording(path)
    with pytest.raises(InputError, match=r"6 frames × 5 planes, .* choose --plane"):
        open_recording(path, channel=1)
    with pytest.raises(InputError, match=r"no channel '2'; --channel takes 0 \(DAPI\) or 1"):
        open_recording(path, channel=2, plane=0)
    np.testing.assert_array_equal(read(path, channel="gfp", plane=3), STACK[:, 3, 1])


@pytest.mark.parametrize("options", FLAVOURS)
@pytest.mark.parametrize("axes", ["ZC", "C", "Z"])
def test_a_folders_files_keep_their_axes(tmp_path, axes, options):
    stack = STACK[:, : 5 if "Z" in axes else 1, : 2 if "C" in axes else 1]
    for time, pictures in enumerate(stack):
        save(tmp_path / f"t{time}.tif", pictures.squeeze(), axes + "YX", **options)
    assert_every_choice(tmp_path, stack)


@pytest.mark.parametrize("options", FLAVOURS)
def test_a_lone_axis_is_never_silently_time(tmp_path, options):
    with pytest.raises(InputError, match="1 frame × 5 channels"):
        open_recording(save(tmp_path / "a.tif", STACK[0, :, 0], "CYX", **options))
    for axes, kind in ("ZYX", "planes"), ("CYX", "channels"):
        with pytest.warns(UserWarning, match=f"took the 12 {kind}"):
            np.testing.assert_array_equal(
                read(save(tmp_path / "a.tif", clip(), axes, **options)), clip()
            )


def test_many_named_channels_are_channels(tmp_path):
    with pytest.raises(InputError, match="12 channels"):
        open_recording(save(tmp_path / "a.ome.tif", clip(), "CYX", [*"abcdefghijkl"]))


def test_imagejs_plain_stacks_are_time_unless_a_plane_is_chosen(tmp_path):
    for time, pictures in enumerate(STACK[:, :, 0]):
        description = "ImageJ=1.54\nimages=5\nslices=5\nloop=false\n"
        tifffile.imwrite(tmp_path / f"{time}.tif", pictures, description=description, metadata=None)
    with pytest.warns(UserWarning, match="took the slices"):
        np.testing.assert_array_equal(read(tmp_path / "0.tif"), STACK[0, :, 0])
    np.testing.assert_array_equal(read(tmp_path, plane=2), STACK[:, 2, 0])
    with pytest.warns(UserWarning, match="--plane"):
        assert len(read(tmp_path)) == 30


@pytest.mark.parametrize(
    ("axes", "channels", "options"),
    [
        ("TCYX", 4, {"photometric": "rgb", "planarconfig": "separate"}),
        ("TQYX", 4, {"photometric": "rgb", "planarconfig": "separate"}),
        ("TYXC", 4, {"photometric": "rgb"}),
        ("TYXS", 4, {"photometric": "rgb", "extrasamples": ["unspecified"]}),
        ("TYXS", 2, {"planarconfig": "contig"}),
        ("TYXS", 3, {"planarconfig": "contig"}),
        ("TSYX", 2, {"planarconfig": "separate"}),
    ],
)
def test_samples_that_are_no_colours_are_channels(tmp_path, axes, channels, options):
    stack = STACK[:, None, :channels, 0]
    stored = np.moveaxis(stack[:, 0], 1, -1) if axes[1] == "Y" else stack[:, 0]
    assert_every_choice(save(tmp_path / "a.tif", stored, axes, **options), stack)


@pytest.mark.parametrize("name", ["raw.avi", "array.npy", "plain.TIFF"])
def test_a_colour_is_a_channel_too(tmp_path, name):
    path = saved(tmp_path, name, clip(colour=True))
    np.testing.assert_array_equal(read(path, channel="green"), clip(colour=True)[..., 1])
    with pytest.raises(InputError, match="--plane takes only 0"):
        open_recording(path, plane=1)


def test_names_tell_channels_and_planes_by_their_own_numbers(tmp_path):
    for plane, channel in product(range(2), range(2)):
        save_pictures(tmp_path, STACK[:, plane, channel], f"t{{}}_z{plane}_c{channel + 1}.png")
    np.testing.assert_array_equal(read(tmp_path, channel=2, plane=1), STACK[:, 1, 1])


def test_stacks_named_for_channels_do_not_continue_one_another(tmp_path):
    for channel in range(2):
        save(tmp_path / f"ch{channel}.tif", STACK[:, :, channel], "TZYX")
    assert_every_choice(tmp_path)


SI = "SI.hChannels.channelSave = [1;2]\nSI.hStackManager."
SCANIMAGE = {
    "fast": (0, "software", SI + "actualNumSlices = 5\nSI.hFastZ.enable = true"),
    "flyback": (
        2,
        "software",
        SI + "enable = true\nSI.hStackManager.stackMode = 'fast'\n"
        "SI.hStackManager.actualNumSlices = 5\nSI.hStackManager.numFramesPerVolumeWithFlyback = 7",
    ),
    "json": (
        0,
        "software",
        json.dumps(
            {"SI": {"hChannels": {"channelSave": [1, 2]}, "hStackManager": {"numSlices": 5}}}
        ),
    ),
    "4": (
        1,
        "description",
        "scanimage.SI4.channelsSave = [1;3]\nscanimage.SI4.stackNumSlices = 5\n"
        "scanimage.SI4.fastZEnable = 1\nscanimage.SI4.fastZDiscardFlybackFrames = true\n"
        "scanimage.SI4.fastZNumDiscardFrames = 1",
    ),
    "3": (0, "description", "state.acq.numberOfChannelsSave=2\rstate.acq.numberOfZSlices=5\r"),
}


def save_scan(path, pages, **tags):
    tifffile.imwrite(
        path, pages.reshape(-1, 8, 10), metadata=None, photometric="minisblack", **tags
    )
    return path


@pytest.mark.parametrize("version", SCANIMAGE)
def test_scanimages_pages_are_sorted_out(tmp_path, version):
    flyback, tag, text = SCANIMAGE[version]
    pages = np.concatenate([STACK, STACK[:, :flyback] * 0], axis=1)
    assert_every_choice(save_scan(tmp_path / "a.tif", pages, **{tag: text}))


def test_scanimages_slow_stack_repeats_each_plane(tmp_path):
    text = SI + "numSlices = 5\nSI.hStackManager.framesPerSlice = 6\nSI.hFastZ.enable = false"
    assert_every_choice(save_scan(tmp_path / "a.tif", STACK.swapaxes(0, 1), software=text))


def test_scanimages_stack_that_is_switched_off_is_time(tmp_path):
    text = SI + "enable = false\nSI.hStackManager.numSlices = 3"
    assert_every_choice(save_scan(tmp_path / "a.tif", STACK[:, 0], software=text), STACK[:, :1])


def test_scanimages_volumes_go_on_from_file_to_file(tmp_path):
    for start in range(0, 30, 8):
        frames, text = STACK.reshape(30, 2, 8, 10)[start : start + 8], SCANIMAGE["fast"][2]
        description = f"frameNumberAcquisition = {start + 1}\nframeTimestamps_sec = 0"
        save_scan(tmp_path / f"a_{start}.tif", frames, software=text, description=description)
    assert_every_choice(tmp_path)


def save_set(folder, files, master=None):
    """OME-TIFF in which `files(time, plane, channel)` names the file of each picture."""
    held, runs = {}, ""
    for time, plane, channel in np.ndindex(STACK.shape[:3]):
        name = files(time, plane, channel)
        pages = held.setdefault(name, [])
        runs += f'<TiffData IFD="{len(pages)}" FirstT="{time}" FirstZ="{plane}" FirstC="{channel}">'
        runs += f'<UUID FileName="{name}">urn:uuid:{name}</UUID></TiffData>'
        pages.append(STACK[time, plane, channel])
    image = '<Image ID="Image:0"><Pixels DimensionOrder="XYCZT" Type="uint16" SizeX="10" SizeY="8" '
    image += 'SizeC="2" SizeZ="5" SizeT="6"><Channel Name="a"/><Channel Name="b"/>'
    image += f"{runs}</Pixels></Image>"

    def xml(name):
        body = image if master in (None, name) else f'<BinaryOnly MetadataFile="{master}"/>'
        space = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
        return f'<?xml version="1.0"?><OME xmlns="{space}" UUID="urn:uuid:{name}">{body}</OME>'

    folder.mkdir(exist_ok=True)
    if master and master not in held:
        (folder / master).write_text(xml(master))
    for name, pages in held.items():
        save_scan(folder / name.split("/")[-1], np.array(pages), description=xml(name))


@pytest.mark.parametrize("master", [None, "set.companion.ome", "dapi.ome.tif"])
def test_an_ome_set_with_one_channel_a_file(tmp_path, master):
    save_set(
        tmp_path, lambda time, plane, channel: ["dapi.ome.tif", "actin.ome.tif"][channel], master
    )
    assert_every_choice(tmp_path)
    np.testing.assert_array_equal(
        read(tmp_path / "actin.ome.tif", plane=4, channel="a"), STACK[:, 4, 0]
    )
    np.testing.assert_array_equal(read(tmp_path / "actin.ome.tif", plane=4), STACK[:, 4, 1])


def test_an_ome_sets_times_count_for_more_than_its_names(tmp_path):
    save_set(tmp_path, lambda time, plane, channel: f"{9 - time}.ome.tif", "set.companion.ome")
    assert_every_choice(tmp_path)


def test_a_binary_only_file_takes_its_axes_from_its_companion(tmp_path):
    save_set(tmp_path, lambda *_: "a.ome.tif", "a.companion.ome")
    assert_every_choice(tmp_path / "a.ome.tif")
    (tmp_path / "a.companion.ome").unlink()
    with pytest.raises(InputError, match="another OME file, which is missing"):
        open_recording(tmp_path / "a.ome.tif")


def test_an_ome_set_never_leads_out_of_its_folder(tmp_path):
    save_set(tmp_path / "in", lambda time, plane, channel: ["a.ome.tif", "../b.ome.tif"][channel])
    (tmp_path / "in/b.ome.tif").rename(tmp_path / "b.ome.tif")
    with pytest.raises(InputError, match="no channel '1'"):
        open_recording(tmp_path / "in/a.ome.tif", channel=1, plane=0)


@pytest.mark.parametrize("cards", [{}, {"CTYPE3": "RGB"}])
def test_a_folder_of_rgb_fits_has_channels(tmp_path, cards):
    for time, picture in enumerate(STACK[:, :3, 0]):
        fits.writeto(tmp_path / f"{time}.fits", picture, fits.Header(cards | {"EXPOSURE": time}))
    assert_every_choice(tmp_path, STACK[:, None, :3, 0])
    write_layers(tmp_path, tmp_path / "out", channel=1, start=2)
    background, header = fits.getdata(tmp_path / "out/background.fits", header=True)
    background = background.squeeze()
    np.testing.assert_array_equal(background, STACK[2:, 1, 0])
    assert header["EXPOSURE"] == 2
    np.testing.assert_array_equal(read(tmp_path / "out/background.fits"), background)


@pytest.mark.parametrize(("cuts", "cards"), [([4, 9], {}), ([3, 6, 9], {"CTYPE3": "TIME"})])
def test_short_cubes_still_continue_one_another(tmp_path, cuts, cards):
    for part, frames in enumerate(np.split(clip(), cuts)):
        fits.writeto(tmp_path / f"{part}.fits", frames, fits.Header(cards))
    np.testing.assert_array_equal(read(tmp_path), clip())


@pytest.mark.parametrize("spectral", [3, 4])
def test_a_fits_channel_keeps_its_world_coordinates(tmp_path, spectral):
    cube = STACK[:, :, 0] if spectral == 3 else STACK[:, :, 0].swapaxes(0, 1)
    cards = {
        f"CTYPE{spectral}": "FREQ",
        "CRVAL3": 100.0,
        "CDELT3": 2.0,
        "CRVAL4": 50.0,
        "CDELT4": 7.0,
    }
    fits.writeto(tmp_path / "a.fits", cube, fits.Header(cards))
    found = write_layers(tmp_path / "a.fits", tmp_path / "out", channel=3, start=1, step=2)
    np.testing.assert_array_equal(found, STACK[1::2, 3, 0])
    before, after = (
        WCS(fits.getheader(tmp_path / name), fix=False) for name in ("a.fits", "out/mask.fits")
    )
    new, old = ((0, 2), (3, 5)) if spectral == 3 else ((2, 0), (5, 3))
    np.testing.assert_allclose(
        after.pixel_to_world_values(0, 0, *new), before.pixel_to_world_values(0, 0, *old)
    )


def test_the_command_writes_the_chosen_pictures_as_times(tmp_path):
    stack = np.zeros((12, 2, 2, 32, 48), np.uint8)
    stack[:, 1, 0] = clip()
    source = save(tmp_path / "a.tif", stack, "TZCYX", imagej=True)
    arguments = ["video", str(source), "-o", str(tmp_path / "out")]
    assert (
        "choose --channel 0 or 1 and --plane 0 or 1" in CliRunner().invoke(main, arguments).stderr
    )
    assert CliRunner().invoke(main, [*arguments, "--channel", "0", "--plane", "1"]).exit_code == 0
    with tifffile.TiffFile(tmp_path / "out/background.tif") as tiff:
        assert tiff.series[0].axes == "TYX"
        assert np.median(np.abs(tiff.asarray() - clip().astype(int))) < 3
    settings = json.loads((tmp_path / "out/summary.json").read_text())["settings"]
    assert (settings["channel"], settings["plane"]) == ("0", 1)


def test_the_summary_says_that_slices_were_taken_for_frames(tmp_path):
    source = tmp_path / "a.tif"
    tifffile.imwrite(source, clip(), description="ImageJ=1.54\nimages=6\nslices=6", metadata=None)
    with pytest.warns(UserWarning):
        np.testing.assert_array_equal(read(source), clip())
    with warnings.catch_warnings(action="default"):
        CliRunner().invoke(main, ["video", str(source), "-o", str(tmp_path / "out")])
    assert (
        "took the slices" in json.loads((tmp_path / "out/summary.json").read_text())["warnings"][0]
    )


@pytest.mark.parametrize("count", [3, 4])
def test_planes_and_times_that_are_stored_as_colours_are_none(tmp_path, count):
    as_colours = {"photometric": "rgb", "planarconfig": "separate"}
    stack = STACK[:, :count, :1]
    assert_every_choice(save(tmp_path / "a.tif", stack[:, :, 0], "TZYX", **as_colours), stack)
    stack = STACK[:count, :1]
    stored = stack[:, 0].swapaxes(0, 1)
    assert_every_choice(save(tmp_path / "a.tif", stored, "CTYX", **as_colours), stack)


def test_a_fourth_plane_of_no_stated_kind_is_not_alpha(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", STACK[:, :4, 0], photometric="rgb", planarconfig="separate"
    )
    assert_every_choice(tmp_path / "a.tif", STACK[:, None, :4, 0])


@pytest.mark.parametrize("axes", ["TYXC", "YXTC"])
def test_pages_that_are_not_pictures_are_refused(tmp_path, axes):
    stored = STACK[:, 0].transpose(*map("TCYX".index, axes))
    tifffile.imwrite(tmp_path / "a.tif", stored, metadata={"axes": axes})
    with pytest.raises(InputError, match="Y and X last"):
        open_recording(tmp_path / "a.tif")


def test_tifffiles_older_description_has_axes_too(tmp_path):
    assert_every_choice(save_scan(tmp_path / "a.tif", STACK, description=f"shape={STACK.shape}"))


def test_pages_that_were_copied_out_of_a_longer_stack_are_read(tmp_path):
    path = save_scan(tmp_path / "a.tif", STACK[:, 0, 0], description='{"shape": [900, 8, 10]}')
    np.testing.assert_array_equal(read(path), STACK[:, 0, 0])


@pytest.mark.parametrize("ome", [False, True])
def test_pages_past_the_description_are_not_dropped_silently(tmp_path, ome):
    options = {"ome": True} if ome else {"imagej": True}
    description = tifffile.tiffcomment(save(tmp_path / "a.tif", STACK[:4, 0], "TCYX", **options))
    path = save_scan(tmp_path / "a.tif", STACK[:, 0], description=description)
    with pytest.warns(UserWarning, match="left out 4 pages"):
        np.testing.assert_array_equal(read(path, channel=1), STACK[:4, 0, 1])


@pytest.mark.parametrize("options", FLAVOURS[1:])
def test_stacks_that_tifffile_gave_its_default_axes_continue_one_another(tmp_path, options):
    for part, frames in enumerate(np.split(clip(25), [10, 20])):
        tifffile.imwrite(tmp_path / f"{part}.tif", frames, **options)
    with pytest.warns(UserWarning, match="took the unnamed channels"):
        np.testing.assert_array_equal(read(tmp_path), clip(25))
    np.testing.assert_array_equal(read(tmp_path, channel=2), clip(25)[2::10])


@pytest.mark.parametrize("name", ["{0}.ome.tif", "{0}.fits", "t{1}_c{2}.fits"])
def test_files_that_name_different_channels_do_not_continue_one_another(tmp_path, name):
    for number, (time, channel) in enumerate(np.ndindex(6, 2)):
        path, picture = tmp_path / name.format(number, time, channel + 1), STACK[time, 0, channel]
        if name.endswith(".fits"):
            fits.writeto(path, picture, fits.Header({"FILTER": "VR"[channel]}))
        else:
            save(path, picture, "YX", ["VR"[channel]])
    listed = r"1 \(V\) or 2 \(R\)" if "_c" in name else r"0 \(V\) or 1 \(R\)"
    with pytest.raises(InputError, match=f"6 frames × 2 channels.* {listed}"):
        open_recording(tmp_path)
    np.testing.assert_array_equal(read(tmp_path, channel="r"), STACK[:, 0, 1])


def test_a_channel_is_followed_by_its_name_from_file_to_file(tmp_path):
    for time, pictures in enumerate(STACK[:, 0]):
        order = slice(None, None, 1 if time < 3 else -1)
        save(tmp_path / f"{time}.ome.tif", pictures[order], "CYX", ["DAPI", "GFP"][order])
    assert_every_choice(tmp_path, STACK[:, :1])
