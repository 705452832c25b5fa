from contextlib import suppress
from itertools import product

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from astropy.wcs import WCS
from PIL import Image
from recording_files import clip, read, write_layers

from robustpca import InputError
from robustpca.io.recordings import open_recording, tiff_format


@pytest.mark.parametrize("depth", ["u1", "u2", "i2", "u4", "f4", "f8"])
@pytest.mark.parametrize(
    ("suffix", "save", "load"),
    [(".tif", tifffile.imwrite, tifffile.imread), (".fits", fits.writeto, fits.getdata)],
)
def test_layers_keep_depth_and_sign(tmp_path, depth, suffix, save, load):
    frames = clip().astype(depth) * {"u2": 250, "i2": -100}.get(depth, 1)
    save(tmp_path / f"a{suffix}", frames)
    write_layers(tmp_path / f"a{suffix}", tmp_path / "out")
    background = load(tmp_path / f"out/background{suffix}")
    assert background.dtype.newbyteorder("=") == depth
    np.testing.assert_array_equal(background, frames)
    np.testing.assert_array_equal(load(tmp_path / f"out/foreground{suffix}"), frames - 100.0)
    np.testing.assert_array_equal(load(tmp_path / f"out/mask{suffix}") > 0, frames > 100)


@pytest.mark.parametrize("large", [False, True])
def test_imagej_scales_follow_the_selection(tmp_path, monkeypatch, large):
    if large:
        monkeypatch.setattr(tiff_format, "_CLASSIC_BYTES", 0)
    metadata = {"axes": "TYX", "unit": "um", "finterval": 0.5}
    tifffile.imwrite(tmp_path / "a.tif", clip(), imagej=True, resolution=(4, 8), metadata=metadata)
    write_layers(tmp_path / "a.tif", tmp_path / "out", step=3, shrink=2)
    for name in ("background", "foreground", "mask"):
        with tifffile.TiffFile(tmp_path / f"out/{name}.tif") as tiff:
            assert (tiff.asarray().shape, tiff.series[0].axes) == ((4, 16, 24), "TYX")
            assert tiff.pages.first.resolution == (2, 4)
            assert (tiff.imagej_metadata["unit"], tiff.imagej_metadata["finterval"]) == ("um", 1.5)


def test_ome_scales_follow_the_selection(tmp_path):
    metadata = {"axes": "TYX", "PhysicalSizeX": 0.25, "PhysicalSizeXUnit": "µm", "TimeIncrement": 2}
    tifffile.imwrite(tmp_path / "a.ome.tif", clip(), metadata=metadata)
    write_layers(tmp_path / "a.ome.tif", tmp_path / "out", step=3, shrink=2)
    with tifffile.TiffFile(tmp_path / "out/foreground.tif") as tiff:
        pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
    assert (pixels["PhysicalSizeX"], pixels["PhysicalSizeXUnit"]) == (0.5, "µm")
    assert (pixels["TimeIncrement"], pixels["SizeT"]) == (6, 4)


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"ome": True}, {"byteorder": ">"}])
def test_colour_tiff_stays_colour(tmp_path, options):
    frames = clip(colour=True)
    tifffile.imwrite(
        tmp_path / "a.tif", frames, photometric="rgb", metadata={"axes": "TYXS"}, **options
    )
    write_layers(tmp_path / "a.tif", tmp_path / "out")
    np.testing.assert_array_equal(read(tmp_path / "out/foreground.tif"), frames - 100.0)


def test_colour_planes_and_a_gray_axis_are_understood(tmp_path):
    frames = clip(colour=True)
    planes = np.moveaxis(frames, -1, 1)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", planarconfig="separate")
    np.testing.assert_array_equal(read(tmp_path / "a.tif"), frames)
    tifffile.imwrite(tmp_path / "b.tif", frames[..., :1])
    np.testing.assert_array_equal(read(tmp_path / "b.tif"), frames[..., 0])


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"ome": True}])
def test_channels_are_never_taken_for_frames(tmp_path, options):
    stack = clip().reshape(6, 2, 32, 48)
    tifffile.imwrite(tmp_path / "a.tif", stack, metadata={"axes": "TCYX"}, **options)
    with pytest.raises(InputError, match=r"hyperstack of 6 .* × 2"):
        open_recording(tmp_path / "a.tif")


def test_scanimage_channels_are_never_taken_for_frames(tmp_path):
    software = "SI.hChannels.channelSave = [1;2]"
    tifffile.imwrite(tmp_path / "a.tif", clip(), software=software, metadata=None)
    with pytest.raises(InputError, match="6 frames × 2 channels"):
        open_recording(tmp_path / "a.tif")


def test_ome_positions_are_never_joined(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        for position in np.split(clip(), 2):
            tiff.write(position, metadata={"axes": "TYX"})
    with pytest.raises(InputError, match="6 frames × 2 positions"):
        open_recording(tmp_path / "a.ome.tif")


@pytest.mark.parametrize(
    ("last", "cause"),
    [(clip()[0, :20], "size: frame 12 is 48×20"), (clip()[0] * 1.0, "depth: frame 12 is float64")],
)
def test_unequal_pages_are_refused(tmp_path, last, cause):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for frame in [*clip(), last]:
            tiff.write(frame)
    with pytest.raises(InputError, match=f"unequal {cause}"):
        open_recording(tmp_path / "a.tif")


def test_fits_headers_carry_over_from_both_units(tmp_path):
    primary, cube = fits.PrimaryHDU(), fits.ImageHDU(clip()[None].astype("f4"))
    primary.header.update(OBJECT="beta Pic", HISTORY="flat-fielded")
    cube.header.update({"BUNIT": "Jy", "HIERARCH ESO DET DIT": 0.2})
    fits.HDUList([primary, cube]).writeto(tmp_path / "a.fits", checksum=True)
    write_layers(tmp_path / "a.fits", tmp_path / "out")
    with fits.open(tmp_path / "out/foreground.fits") as parts:
        parts.verify("exception")
        header = parts[0].header
        assert parts[0].shape == (1, 12, 32, 48)
    assert (header["OBJECT"], header["BUNIT"], header["ESO DET DIT"]) == ("beta Pic", "Jy", 0.2)
    assert header["HISTORY"][0] == "flat-fielded"
    assert "CHECKSUM" not in header
    assert "BUNIT" not in fits.getheader(tmp_path / "out/mask.fits")


@pytest.mark.parametrize(
    "cards",
    [
        {"CDELT1": 2.0, "CDELT2": 3.0, "CDELT3": 5.0, "PC1_2": 0.3, "PC2_1": -0.2, "PC1_3": 0.1},
        {"CD1_1": 2.0, "CD1_2": 0.3, "CD2_1": -0.2, "CD2_2": 3.0, "CD3_3": 5.0},
    ],
)
def test_world_coordinates_stay_true_after_a_selection(tmp_path, cards):
    header = fits.Header(cards | {"CRPIX1": 10.0, "CRPIX2": 7.0, "CRVAL3": 100.0})
    fits.writeto(tmp_path / "a.fits", clip(), header)
    write_layers(tmp_path / "a.fits", tmp_path / "out", start=2, step=3, shrink=4)
    before, after = (WCS(fits.getheader(tmp_path / name)) for name in ("a.fits", "out/mask.fits"))
    np.testing.assert_allclose(
        after.pixel_to_world_values(5, 3, 2), before.pixel_to_world_values(21.5, 13.5, 8)
    )


def test_scaled_integers_are_read_in_their_units_with_blanks_missing(tmp_path):
    cube = fits.PrimaryHDU(clip().astype("i2"))
    cube.header.update(BSCALE=0.5, BZERO=-10, BLANK=230)
    cube.writeto(tmp_path / "a.fits")
    expected = np.where(clip() == 230, np.nan, clip() * 0.5 - 10)
    np.testing.assert_array_equal(write_layers(tmp_path / "a.fits", tmp_path / "out"), expected)
    np.testing.assert_array_equal(fits.getdata(tmp_path / "out/background.fits"), expected)


def save_extensions(path, frames, kind=fits.ImageHDU, **cards):
    """Each card's value is a function of the extension's position."""
    headers = [fits.Header({key: cards[key](at) for key in cards}) for at in range(len(frames))]
    fits.HDUList([fits.PrimaryHDU(), *map(kind, frames, headers)]).writeto(path)
    return path


@pytest.mark.parametrize(
    ("name", "kind"),
    [("a.fits", fits.ImageHDU), ("a.fits.gz", fits.ImageHDU), ("a.fz", fits.CompImageHDU)],
)
@pytest.mark.parametrize("label", ["", "SCI", "FRAME_{}"])
def test_equal_extensions_are_frames(tmp_path, name, kind, label):
    frames = clip().astype("u2") * 250
    path = save_extensions(tmp_path / name, frames, kind, EXTNAME=label.format, MJD=float)
    np.testing.assert_array_equal(read(path), frames, strict=True)
    write_layers(path, tmp_path / "out", start=5, step=2)
    background, header = fits.getdata(tmp_path / "out/background.fits", header=True)
    np.testing.assert_array_equal(background, frames[5::2])
    assert header["MJD"] == 5


@pytest.mark.parametrize(
    ("frames", "cards", "cause"),
    [
        (clip(), {"EXTNAME": lambda at: ["SCI", "ERR", "DQ"][at % 3]}, "SCI, ERR, DQ"),
        (clip(), {"EXTNAME": "ccd{}".format}, "different detectors"),
        (clip(), {"CCDNUM": int}, "different detectors"),
        ([*clip(), clip()[0, :20]], {}, "unequal size"),
        (clip(3), {}, "too few"),
    ],
)
def test_other_extensions_are_refused_with_the_cause(tmp_path, frames, cards, cause):
    with pytest.raises(InputError, match=cause):
        open_recording(save_extensions(tmp_path / "a.fits", frames, **cards))


@pytest.mark.parametrize("lost", [2000, 4000])
def test_truncated_extensions_are_refused(tmp_path, lost):
    path = save_extensions(tmp_path / "a.fits", clip())
    path.write_bytes(path.read_bytes()[:-lost])
    with pytest.raises(InputError, match="truncated"):
        open_recording(path)


def test_a_folder_of_exposures_gives_their_first_planes_and_the_first_date_used(tmp_path):
    for time, frame in enumerate(clip()):
        cards = {"EXTNAME": ["SCI", "DQ"].__getitem__, "DATE-OBS": f"20{time:02}-01-01".format}
        save_extensions(tmp_path / f"{time}.fits", [frame, frame * 0], **cards)
    write_layers(tmp_path, tmp_path / "out", start=10)
    background, header = fits.getdata(tmp_path / "out/background.fits", header=True)
    np.testing.assert_array_equal(background, clip()[10:])
    assert header["DATE-OBS"] == "2010-01-01"


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"ome": True}])
def test_white_stays_at_zero(tmp_path, options):
    tifffile.imwrite(
        tmp_path / "a.tif", clip(), photometric="miniswhite", metadata={"axes": "TYX"}, **options
    )
    write_layers(tmp_path / "a.tif", tmp_path / "out")
    for name, expected in [("background", 0), ("foreground", 0), ("mask", 1)]:
        with tifffile.TiffFile(tmp_path / f"out/{name}.tif") as tiff:
            assert tiff.pages.first.photometric == expected
    np.testing.assert_array_equal(read(tmp_path / "out/background.tif"), clip())


def test_a_damaged_header_never_loses_a_frame_silently(tmp_path):
    whole = save_extensions(tmp_path / "a.fits", clip(6)).read_bytes()
    for extension, card in product(
        [1, 3, 6], [b"XTENSION", b"IMAGE", b"NAXIS ", b"NAXIS2", b"GCOUNT", b"END"]
    ):
        start = whole.index(card, 2880 * (2 * extension - 1))
        for offset, byte in product([1, 29], b"01 9Z"):
            data = bytearray(whole)
            data[start + offset] = byte
            (tmp_path / "a.fits").write_bytes(data)
            with suppress(InputError):
                np.testing.assert_array_equal(read(tmp_path / "a.fits"), clip(6))


@pytest.mark.parametrize("stored", ["µm".encode(), "µm".encode("latin-1"), b"\\u00B5m"])
def test_a_unit_that_is_not_ascii_carries_over(tmp_path, stored):
    description = b"ImageJ=1.54\nimages=12\nframes=12\nunit=" + stored
    tifffile.imwrite(tmp_path / "a.tif", clip(), description=description, metadata=None)
    write_layers(tmp_path / "a.tif", tmp_path / "out")
    assert "unit=\\u00B5m" in tifffile.tiffcomment(tmp_path / "out/background.tif").split()


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("imagej", [False, True])
def test_a_palette_gives_its_colours(tmp_path, colour, imagej):
    palette = np.random.default_rng(0).integers(0, 256, (256, 3 if colour else 1), np.uint8)
    stored = np.broadcast_to(palette.T, (3, 256)).astype(np.uint16) * 257
    tifffile.imwrite(
        tmp_path / "a.tif", clip(), imagej=imagej, colormap=stored, metadata={"axes": "TYX"}
    )
    np.testing.assert_array_equal(read(tmp_path / "a.tif"), palette[clip()].squeeze(), strict=True)


def test_imagejs_lookup_table_leaves_the_values_alone(tmp_path):
    green = np.outer([0, 256, 0], np.arange(256)).astype(np.uint16)
    tifffile.imwrite(
        tmp_path / "a.tif", clip(), imagej=True, colormap=green, metadata={"axes": "TYX"}
    )
    np.testing.assert_array_equal(read(tmp_path / "a.tif"), clip())


@pytest.mark.parametrize(
    ("mode", "photometric", "options"),
    [
        ("YCbCr", "ycbcr", {}),
        ("YCbCr", "ycbcr", {"compression": "zlib"}),
        ("CMYK", "separated", {}),
        ("RGBA", "rgb", {"extrasamples": ["unassalpha"]}),
        ("RGB", "rgb", {"compression": "jpeg"}),
    ],
)
def test_coded_colours_are_read_as_rgb(tmp_path, mode, photometric, options):
    frames = clip(colour=True)
    coded = np.array([Image.fromarray(frame).convert(mode) for frame in frames])
    tifffile.imwrite(tmp_path / "a.tif", coded, photometric=photometric, **options)
    assert np.abs(read(tmp_path / "a.tif") - frames.astype(int)).mean() < 2


def test_the_alpha_of_a_gray_picture_is_dropped(tmp_path):
    samples = np.stack([clip(), clip() * 0 + 255], axis=-1)
    tifffile.imwrite(
        tmp_path / "a.tif", samples, photometric="minisblack", extrasamples=["unassalpha"]
    )
    np.testing.assert_array_equal(read(tmp_path / "a.tif"), clip())


@pytest.mark.parametrize("extensions", [False, True])
@pytest.mark.parametrize(
    ("card", "value", "cause"),
    [
        *((card, 99_999_999, "more than 999") for card in ("NAXIS", "ZNAXIS", "TFIELDS")),
        ("ZNAXIS", 1, "fewer tiles"),
        ("ZNAXIS2", 5, "fewer tiles"),
    ],
)
def test_a_wrong_count_in_a_compressed_header_is_refused(tmp_path, extensions, card, value, cause):
    path = save_extensions(tmp_path / "a.fz", clip() if extensions else [clip()], fits.CompImageHDU)
    data = path.read_bytes()
    at = data.index(f"{card:8}= ".encode(), 2880) + 10
    path.write_bytes(data[:at] + f"{value:20}".encode() + data[at + 20 :])
    with pytest.raises(InputError, match=cause):
        open_recording(path)


@pytest.mark.parametrize("tile", [None, (5, 7, 9), (12, 32, 48)])
def test_tiles_may_have_any_shape(tmp_path, tile):
    fits.CompImageHDU(clip(), tile_shape=tile).writeto(tmp_path / "a.fz")
    np.testing.assert_array_equal(read(tmp_path / "a.fz"), clip())


def test_an_axis_on_the_sky_is_not_silently_time(tmp_path):
    fits.writeto(tmp_path / "a.fts.gz", clip(), fits.Header({"CTYPE3": "DEC--TAN"}))
    with pytest.warns(UserWarning, match="12 planes"):
        np.testing.assert_array_equal(read(tmp_path / "a.fts.gz"), clip())
