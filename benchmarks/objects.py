"""Tracks of a real mouse, of real colloids beside trackpy's, and of generated swimmers.

python -m benchmarks.objects [DATA]
"""

import subprocess
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import tifffile
import trackpy

import robustpca as rp
from benchmarks.measure import table
from benchmarks.swimmers import KINDS, score_tracks, swimmers

trackpy.quiet()
SWARMS = ({}, {"width": 14, "number": 7, "speed": 2}, {"width": 6, "number": 16, "speed": 1})


def mouse_errors(folder):
    """The command's objects, and its longest track's distance from the published one, or NaN."""
    with TemporaryDirectory() as out:
        options = ["--frames", "0:3000:2", "--shrink", "2", "--no-layers", "-o", out]
        command = [sys.executable, "-m", "robustpca", "video", folder / "mouse.mp4", *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        objects = pd.read_csv(Path(out, "objects.csv"))
    frames = np.arange(0, 3000, 2)
    track = objects[objects["particle"] == objects["particle"].mode()[0]].set_index("frame")
    # The published track counts its frames from 1.
    published = pd.read_csv(folder / "mouse.csv").set_index("frame").loc[frames + 1]
    offsets = track.reindex(frames)[["x", "y"]].to_numpy() - published[["pos_x", "pos_y"]]
    return objects, np.hypot(*offsets.to_numpy().T)


def trackpy_tracks(frames):
    """With the settings of trackpy's own walkthrough of these colloids."""
    features = trackpy.batch(frames, 11, invert=True, minmass=20, processes=1)
    return trackpy.link(features, 5, memory=3)


def diffusion(tracks):
    """The constant in pixels² a frame, without drift, and the tracks of 25 frames that gave it."""
    tracks = trackpy.filter_stubs(tracks, 25).reset_index(drop=True)
    steady = trackpy.subtract_drift(tracks, trackpy.compute_drift(tracks)).reset_index(drop=True)
    squares = trackpy.emsd(steady, mpp=1, fps=1, max_lagtime=10)
    return np.polyfit(squares.index, squares, 1)[0] / 4, tracks["particle"].nunique()


def real(folder):
    objects, errors = mouse_errors(folder)
    tracks, lost = objects["particle"].nunique(), np.count_nonzero(~(errors <= 20))
    columns = ["tracks", "frames lost or over 20 pixels off", "median error, pixels"]
    table("A mouse's path", columns, [[tracks, f"{lost} of 1500", f"{np.nanmedian(errors):.1f}"]])
    frames = tifffile.imread(folder / "colloids.tif")
    found = {"robustpca": rp.separate(frames).objects(), "trackpy": trackpy_tracks(frames)}
    rows = ([name, *"{:.3f} {}".format(*diffusion(one)).split()] for name, one in found.items())
    table("Colloids", ["", "diffusion constant, pixels² a frame", "particles"], rows)


def generated(kind):
    scenes = (swimmers(seed, kind, **swarm) for seed, swarm in product(range(3, 7), SWARMS))
    errors, switches, crossings = np.transpose(
        [score_tracks(rp.separate(scene.frames).objects(), scene) for scene in scenes]
    )
    counts = f"{errors.mean():.1%}", f"{errors.max():.1%}"
    return kind, *counts, f"{switches.sum():.0f} in {crossings.sum():.0f}"


if __name__ == "__main__":
    for data in sys.argv[1:]:
        real(Path(data))
    columns = ["", "error of the count", "worst scene", "switches of identity in crossings"]
    table("Swimmers that cross and touch", columns, map(generated, KINDS))
