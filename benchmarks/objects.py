"""Tracks of labelled specimens, a mouse, colloids and generated swimmers, beside trackpy's.

python -m benchmarks.objects [DATA]

DATA holds recordings/ and specimens/. A specimen is an .npz with `frames`, `points` (frame, track
or -1, x, y), the `radius` of a match, and for trackpy the `diameter`, `sign` and longest `step`.
"""

import subprocess
import sys
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import tifffile
import trackpy
from scipy import ndimage, sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import maximum_bipartite_matching

import robustpca as rp
from benchmarks.measure import seconds, table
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


def score_specimen(objects, truth):
    """F of the detections, IDF1 (Ristani et al. 2016), and the tracks for each true one."""
    true = pd.DataFrame(truth["points"], columns=["frame", "name", "x", "y"])
    pairs = true.reset_index().merge(objects.reset_index(), on="frame", suffixes=("_true", ""))
    apart = np.hypot(pairs["x"] - pairs["x_true"], pairs["y"] - pairs["y_true"])
    pairs, both = pairs[apart <= truth["radius"]], len(true) + len(objects)
    edges = np.ones(len(pairs)), (pairs["index_true"], pairs["index"])
    matched = maximum_bipartite_matching(sparse.csr_matrix(edges, (len(true), len(objects))))
    figures = {"F": 2 * np.sum(matched >= 0) / both}
    if true["name"].min() >= 0:
        shared = pd.crosstab(pairs["name"], pairs["particle"]).to_numpy()
        figures["IDF1"] = 2 * shared[linear_sum_assignment(shared, maximize=True)].sum() / both
        figures["tracks"] = objects["particle"].nunique() / true["name"].nunique()
    return figures


def load_specimens(folder):
    return {path.stem: dict(np.load(path)) for path in sorted(folder.glob("*.npz"))}


def tuned_trackpy(truth):
    """On the frames less their median, with the true size and step, and the best least mass."""
    frames = truth["frames"] - np.median(truth["frames"], axis=0)
    frames = (np.abs(frames) if truth["sign"] == 0 else frames * truth["sign"]).clip(0)
    found = trackpy.batch(frames, int(truth["diameter"]) | 1, processes=1)
    found = found.nlargest(4 * len(truth["points"]), "mass")
    tried = (found.head(int(share * len(truth["points"]))) for share in (0.7, 0.85, 1, 1.2, 1.5))
    best = max(tried, key=lambda some: score_specimen(_numbered(some), truth)["F"])
    step = float(truth["step"])
    linked = trackpy.link(best, step, memory=3, adaptive_stop=step / 10, adaptive_step=0.9)
    return score_specimen(linked.reset_index(drop=True), truth)


def _numbered(found):
    return found.reset_index(drop=True).assign(particle=0)


def labelled(folder):
    figures = {}
    for name, truth in load_specimens(folder).items():
        ours = score_specimen(rp.separate(truth["frames"]).objects(), truth)
        figures[name] = ours | {f"trackpy: {key}": one for key, one in tuned_trackpy(truth).items()}
    found = pd.DataFrame(figures).T
    found.loc["mean"] = found.mean()
    rows = found.map(lambda one: f"{one:.2f}" if one == one else "").itertuples()
    table("Labelled specimens; tracks are for each true one", ["", *found], rows)


def crowd(number, count=40, flow=0.0, seed=0):
    """Frames of so many diffusing spots, with 400 pixels for each. They wrap around the edges."""
    rng, side = np.random.default_rng(seed), int(20 * number**0.5)
    steps = rng.normal([0, flow], 0.2 if flow else 1, (count, number, 2))
    places = (rng.uniform(0, side, (number, 2)) + steps.cumsum(axis=0)) % side
    frames = np.array([np.histogram2d(*one.T, 3 * side, [(0, side)] * 2)[0] for one in places])
    frames = ndimage.gaussian_filter(frames, (0, 4.5, 4.5))[:, 1::3, 1::3]
    return rng.normal(50 + 10_000 * frames, 2).clip(0, 255).astype(np.uint8)


def speed(number):
    frames = crowd(number)
    ours = min(seconds(rp.separate(frames).objects, 1, warm=False) for _ in range(3))
    whole = seconds(lambda: rp.separate(frames).objects(), 2, warm=False)
    peer = seconds(lambda: trackpy.link(trackpy.batch(frames, 7, minmass=100, processes=1), 5), 2)
    return number, f"{1000 * ours / len(frames):.1f}", f"{ours / peer:.2f}", f"{whole / peer:.2f}"


def suite(folder):
    """For the ablation."""

    def specimen(truth):
        figures = score_specimen(rp.separate(truth["frames"]).objects(), truth)
        surplus = abs(np.log(figures.pop("tracks", 1)))
        return figures | {"tracks": -surplus / 10}

    def swimming(kind, swarm):
        scene = swimmers(3, kind, **swarm)
        error, switches, crossings = score_tracks(rp.separate(scene.frames).objects(), scene)
        return {"count": -error, "switches": -switches / max(crossings, 10)}

    def flowing():
        return {"flow": -abs(rp.separate(crowd(60, flow=5)).tracks()["speed"].median() / 5 - 1)}

    labelled = load_specimens(folder / "specimens") if folder else {}
    cases = {name: partial(specimen, truth) for name, truth in labelled.items()}
    for kind, swarm in product(KINDS, SWARMS[:2]):
        cases[f"{kind} {len(swarm)}"] = partial(swimming, kind, swarm)
    return cases | {"flow": flowing}


if __name__ == "__main__":
    for data in sys.argv[1:]:
        labelled(Path(data, "specimens"))
        real(Path(data, "recordings"))
    columns = ["", "error of the count", "worst scene", "switches of identity in crossings"]
    table("Swimmers that cross and touch", columns, map(generated, KINDS))
    columns = ["objects a frame", "`objects()`, ms a frame", "over trackpy", "with `separate`"]
    table("Finding and linking", columns, map(speed, (250, 1000, 4000)))
