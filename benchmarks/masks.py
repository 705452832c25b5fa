"""Quality and speed of `separate` and of the stream, beside their peers.

python -m benchmarks.masks [FOLDER [TABLE ...]]

FOLDER holds recordings/, clips/ and hard-clips/. A clip is an .npz with two (T, H, W) uint8 arrays:
`frames`, and `truth`, in which 1 is foreground, 0 is background and 255 is unlabelled.
"""

import itertools
import sys
import tracemalloc
import warnings
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import robustpca as rp
from benchmarks import real_recordings
from benchmarks.measure import seconds, table
from benchmarks.recording_cases import (
    CHANGES,
    changing,
    colour_video,
    endless,
    f_measure,
    kept,
    specimens,
)
from robustpca.datasets import dark_field, night_sky
from robustpca.video.passes import separate_in_passes

UNLABELLED = 255
# The grey levels tried where a threshold is tuned on the truth.
THRESHOLDS = (2, 3, 4, 6, 8, 11, 15, 20, 26, 34, 45, 60)


class Clip(NamedTuple):
    name: str
    frames: np.ndarray
    truth: np.ndarray

    def score(self, mask, start=0):
        """F over the labelled pixels, of a mask that begins at frame `start`."""
        truth = self.truth[start:]
        return f_measure(mask & (truth != UNLABELLED), truth == 1)

    def relit(self):
        """The gain swings by 30%, and half-way a lamp comes on that adds 60% at the left edge."""
        count, _, width = self.frames.shape
        progress = np.linspace(0, 1, count).reshape(-1, 1, 1)
        lamp = np.where(progress > 0.5, np.linspace(0.6, 0, width), 0)
        light = 1 + 0.3 * np.sin(3 * np.pi * progress) + lamp
        return (light * self.frames).astype(np.float32)


def load(folder):
    return [Clip(path.stem, **np.load(path)) for path in sorted(folder.glob("*.npz"))]


def despeckled(masks):
    return np.array([cv2.medianBlur(mask.view(np.uint8), 5) for mask in masks], bool)


def knn(frames):
    """OpenCV's KNN with its defaults and a 5×5 median filter. Its "shadows" count as objects."""
    return despeckled(map(cv2.createBackgroundSubtractorKNN().apply, frames))


def tuned_median(clip):
    size = np.abs(clip.frames - np.median(clip.frames, axis=0).astype(np.float32))
    return max(clip.score(despeckled(size > threshold)) for threshold in THRESHOLDS)


def stream(model, frames):
    return (layers.mask for layers in model.stream(frames))


def clip_rows(clips):
    figures = []
    for clip in clips:
        frames, count, half = clip.frames, len(clip.frames), len(clip.frames) // 2
        layers, model = rp.separate(frames), separate_in_passes(frames[:half]).model
        figures.append(
            [
                clip.score(layers.mask),
                clip.score(knn([*frames, *frames])[count:]),
                tuned_median(clip),
                clip.score(rp.separate(clip.relit()).mask),
                clip.score(np.array(list(stream(model, frames[half:]))), half),
                clip.score(knn(frames)[half:], half),
            ]
        )
        yield clip.name, *(f"{figure:.2f}" for figure in figures[-1]), layers.verdict
    yield "mean", *(f"{figure:.3f}" for figure in np.mean(figures, axis=0)), ""


def labelled(folder):
    columns = ["clip", "F", "KNN, second pass", "median, tuned on the truth", "relit"]
    columns += ["second half, streamed", "KNN, streamed", "verdict"]
    for title, name in [("Labelled clips", "clips"), ("Hard clips", "hard-clips")]:
        table(title, columns, clip_rows(load(folder / name)))


def real(folder):
    columns = ["recording", "measure", "separate", "temporal median"]
    table("Real recordings", columns, real_recordings.rows(folder / "recordings"))


def sweep(_):
    """Every combination is run, and each row sums up those with one value."""
    axes = {
        "contrast, in deviations": (5, -5, -10, 30),
        "speed, in pixels a frame": (0.1, 0.5, 3),
        "width, in pixels": (3, 8, 20),
        "share covered": (0.01, 0.1, 0.3),
        "soft edges": (False, True),
    }
    cases, figures = list(itertools.product(*axes.values())), []
    for seed, case in enumerate(cases):
        scene = specimens(seed, *case, count=64)
        layers, plain = rp.separate(scene.frames), scene.frames - np.median(scene.frames, axis=0)
        shares = kept(layers.foreground, scene), kept(plain, scene)
        figures.append([*shares, shares[0] / shares[1], layers.mask[scene.mask].mean()])

    def rows():
        for (name, values), column in zip(axes.items(), np.transpose(cases), strict=True):
            for value in values:
                ours, plain, ratio, masked = np.array(figures)[column == value].T
                shares = ours.mean(), plain.mean(), masked.mean(), ratio.min()
                yield name, value, *(f"{share:.2f}" for share in shares), np.sum(ratio < 0.9)

    columns = ["objects", "value", "contrast kept", "by a median", "masked"]
    columns += ["worst ratio to the median", "scenes with a ratio under 0.9"]
    table(f"Generated specimens, {len(cases)} scenes with a seed each", columns, rows())


def changes(_):
    def row(change):
        figures = []
        for seed in range(2):
            scene, shifts = changing(seed, change)
            layers = rp.separate(scene.frames)
            masks = layers.mask, knn(scene.frames.clip(0, 255).astype(np.uint8))
            error = np.std(layers.shifts - shifts, axis=0).max()
            figures.append([*(f_measure(mask[20:], scene.mask[20:]) for mask in masks), error])
        ours, peer, error = np.transpose(figures)
        return change, f"{ours.min():.2f}", f"{peer.min():.2f}", f"{error.max():.2f}"

    columns = ["change", "F", "KNN", "error of the shifts, in pixels"]
    table("Changing scenes, the worse of 2 seeds", columns, map(row, CHANGES))


def flickering(_):
    def row(name, scene):
        backgrounds = rp.separate(scene.frames).background, np.median(scene.frames, axis=0)
        errors = (np.linalg.norm(one - scene.background) for one in backgrounds)
        return name, *(f"{error / np.linalg.norm(scene.background):.1e}" for error in errors)

    scenes = {
        f"{stars} stars, {objects} objects": night_sky(n_stars=stars, n_objects=objects)
        for stars, objects in [(10, 30), (100, 30), (1000, 100), (100, 200)]
    }
    scenes["the demo's dark field"] = dark_field()
    columns = ["scene", "error of the background", "of a temporal median"]
    table("Flickering scenes", columns, itertools.starmap(row, scenes.items()))


def long_stream(_):
    def rows():
        pairs = endless(0)
        model = separate_in_passes([frame for frame, _ in itertools.islice(pairs, 200)]).model
        separator = Separator(model, follow=True, patience=PATIENCE)
        for _ in range(5):
            for frame, _ in itertools.islice(pairs, 19_500):
                separator.separate(frame)
            tracemalloc.start()
            last = itertools.islice(pairs, 500)
            score = np.mean([f_measure(separator.separate(one).mask, truth) for one, truth in last])
            yield f"{separator.count:,}", f"{score:.3f}", tracemalloc.get_traced_memory()[0] // 1000
            tracemalloc.stop()

    columns = ["frames", "F of the last 500", "kB that those left allocated"]
    table("A long stream of 48×64 frames under changing light", columns, rows())


def speed(_):
    frames = colour_video(200, (720, 1280))
    model = separate_in_passes(frames).model

    def mog2():
        subtractor = cv2.createBackgroundSubtractorMOG2()
        for frame in frames:
            cv2.medianBlur(subtractor.apply(frame), 5)

    jobs = {
        "OpenCV's MOG2 and a median filter": mog2,
        "the stream": lambda: sum(mask.any() for mask in stream(model, frames)),
        "the fit": lambda: separate_in_passes(frames),
        "`separate_in_passes`": lambda: sum(one.mask.any() for one in separate_in_passes(frames)),
        "`separate`": lambda: rp.separate(frames),
        "only filling arrays as large as its layers": lambda: np.ones((2, *frames.shape), "f4"),
    }
    times = {name: seconds(job, warm=False) for name, job in jobs.items()}
    peer = next(iter(times.values()))
    rows = ((name, f"{time:.1f}", f"{time / peer:.1f}") for name, time in times.items())
    table("200 colour frames at 720p", ["job", "seconds", "over MOG2"], rows)


def main(folder=None, *names):
    warnings.simplefilter("ignore", rp.UnreliableWarning)
    tables = [real, labelled] if folder else []
    for benchmark in [*tables, sweep, changes, flickering, long_stream, speed]:
        if not names or benchmark.__name__ in names:
            benchmark(folder and Path(folder))
    if not folder:
        print("\nSkipped the real recordings and the clips: give their folder as an argument.")


if __name__ == "__main__":
    main(*sys.argv[1:])
