"""What is left of the specimen in real recordings that have no labelled masks."""

import csv
import itertools

import av
import cv2
import numpy as np
import tifffile
from astropy.io import fits
from scipy import ndimage

import robustpca as rp


def by_median(frames):
    """The foreground of a temporal median, and where its local mean passes 5 deviations."""
    foreground = frames - np.median(frames, axis=0).astype(np.float32)
    size = np.abs(ndimage.gaussian_filter(foreground, (0, 1, 1)))
    return foreground, size > 5 * 1.4826 * np.median(size[::5])


def by_separate(frames):
    layers = rp.separate(frames)
    return layers.foreground, layers.mask


def decoded(path, step=1):
    with av.open(path) as container:
        for frame in itertools.islice(container.decode(video=0), 0, None, step):
            yield frame.to_ndarray(format="gray")


def contrast_kept(frames, foreground, widths, number):
    """The lower quartile, over the strongest peaks, of the foreground's share of the peak."""
    plain, found = (ndimage.gaussian_filter(f, widths) for f in (by_median(frames)[0], foreground))
    times, heights = np.abs(plain).argmax(axis=0), np.abs(plain).max(axis=0)
    heights[heights < ndimage.maximum_filter(heights, 9)] = 0
    peaks = np.unravel_index(np.argsort(heights, axis=None)[-number:], heights.shape)
    return np.quantile(found[times[peaks], *peaks] / plain[times[peaks], *peaks], 0.25)


def planet_over_noise(foreground, angles):
    """β Pictoris b in the derotated median, against apertures as far from the star."""
    turned = map(lambda one, angle: ndimage.rotate(one, -angle, reshape=False), foreground, angles)
    picture = np.median(list(turned), axis=0)
    down, across = np.indices(picture.shape) - len(picture) // 2
    apertures = (12 + 13j) * np.exp(1j * np.linspace(0, 2 * np.pi, 23, endpoint=False))
    fluxes = np.tensordot(np.abs(across + 1j * down - apertures[:, None, None]) <= 2.4, picture)
    return (fluxes[0] - np.mean(fluxes[2:-1])) / np.std(fluxes[2:-1], ddof=1)


def spider(folder):
    """Every eighth frame of the arena at half size, and the small spider's places in them."""
    arena = (one[:800, 560:1440] for one in decoded(folder / "spider.mp4", 8))
    frames = np.array([cv2.resize(one, (440, 400), interpolation=cv2.INTER_AREA) for one in arena])
    with (folder / "spider.csv").open() as file:
        track = [row for row in csv.DictReader(file) if row["id"] == "B"]
    places = np.array([[row["frame"], row["pos_y"], row["pos_x"]] for row in track], float)
    places = (places[places[:, 0] % 8 == 1] - [1, 0, 560]) // [8, 2, 2]
    return frames, places[places[:, 0] < len(frames)].astype(int).T


def rows(folder):
    def row(name, measure, frames, score):
        figures = (score(*method(frames)) for method in (by_separate, by_median))
        return name, measure, *(f"{figure:.2f}" for figure in figures)

    frames = tifffile.imread(folder / "colloids.tif")
    yield row(
        "colloids",
        "contrast kept",
        frames,
        lambda found, _: contrast_kept(frames, found, (0, 1, 1), 200),
    )
    frames = tifffile.imread(folder / "calcium.tif")
    yield row(
        "calcium transients",
        "contrast kept",
        frames,
        lambda found, _: contrast_kept(frames, found, (1, 1.5, 1.5), 12),
    )
    frames, places = spider(folder)
    yield row(
        "a resting spider",
        "frames in which it is masked",
        frames,
        lambda _, mask: ndimage.maximum_filter(mask, (1, 13, 13))[*places].mean(),
    )
    yield row(
        "an empty chamber",
        "frames with under 20 pixels masked",
        np.array(list(decoded(folder / "empty.wmv"))),
        lambda _, mask: np.mean(mask.sum(axis=(1, 2)) < 20),
    )
    angles = fits.getdata(folder / "betapic_angles.fits").ravel().astype(float)
    yield row(
        "a planet",
        "signal over noise",
        fits.getdata(folder / "betapic.fits").astype(np.float32),
        lambda found, _: planet_over_noise(found, angles),
    )
