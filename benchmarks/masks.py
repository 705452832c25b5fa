"""Quality and speed of `separate` and of the stream, beside their peers.

python -m benchmarks.masks [FOLDER [TABLE ...]]

FOLDER holds recordings/, clips/, hard-clips/ and colour-clips/. A clip is an .npz with two
(T, H, W) uint8 arrays: `frames`, and `truth`, in which 1 is foreground, 0 is background and 255 is
unlabelled. A colour clip has its frames in an .mp4 of the same name.
"""

import itertools
import sys
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

import robustpca as rp
from benchmarks import empty_scenes, real_recordings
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
        count, _, width = self.truth.shape
        progress = np.linspace(0, 1, count).reshape(-1, 1, 1)
        lamp = np.where(progress > 0.5, np.linspace(0.6, 0, width), 0)
        light = 1 + 0.3 * np.sin(3 * np.pi * progress) + lamp
        return (light.T * self.frames.T).T.astype(np.float32)

    def whole(self, frames=None):
        layers = rp.separate(self.frames if frames is None else frames)
        return self.score(layers.mask), layers.verdict

    def live(self):
        """Fitted to the first 100 frames or the first third, and scored on the rest."""
        model = rp.BackgroundModel().fit(self.frames[: self.start])
        layers = model.separate(self.frames[self.start :])
        return self.score(layers.mask, self.start), layers.verdict

    @property
    def start(self):
        return min(100, len(self.frames) // 3)


def load_clip(path):
    arrays = dict(np.load(path))
    if "frames" not in arrays:
        with av.open(path.with_suffix(".mp4")) as video:
            decoded = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
        arrays["frames"] = np.array(decoded)
    return Clip(path.stem, arrays["frames"], arrays["truth"])


def load(folder):
    return map(load_clip, sorted(folder.glob("*.npz")))


def despeckled(masks):
    return np.array([cv2.medianBlur(mask.view(np.uint8), 5) for mask in masks], bool)


def knn(frames):
    """OpenCV's KNN with its defaults and a 5×5 median filter. Its "shadows" count as objects."""
    return despeckled(map(cv2.createBackgroundSubtractorKNN().apply, frames))


def clip_rows(clips, judged):
    """`judged` collects each of our scores with its verdict."""
    figures = []
    for clip in clips:
        frames, count = clip.frames, len(clip.frames)
        twice = knn([*frames, *frames])
        ours = [clip.whole(), clip.live()] + [clip.whole(clip.relit())] * (frames.ndim == 3)
        peers = clip.score(twice[count:]), clip.score(twice[clip.start : count], clip.start)
        judged += ours
        figures.append([*peers, *(score for score, _ in ours)])
        marked = (f"{score:.2f}{' !' * (verdict != 'clear')}" for score, verdict in ours)
        yield clip.name, *(f"{figure:.2f}" for figure in peers), *marked
    yield "mean", *(f"{figure:.3f}" for figure in np.mean(figures, axis=0))


def labelled(folder):
    columns, judged = ["clip", "KNN, second pass", "KNN, live", "whole", "live", "relit"], []
    for name in ("clips", "hard-clips", "colour-clips"):
        shown = columns[: 5 if name == "colour-clips" else 6]
        table(f"F on {name}; ! is unreliable", shown, clip_rows(load(folder / name), judged))
    bands = {"under 0.5": (0, 0.5), "0.5 to 0.8": (0.5, 0.8), "over 0.8": (0.8, 2)}
    verdicts = {
        name: [verdict for score, verdict in judged if low <= score < high]
        for name, (low, high) in bands.items()
    }
    rows = ((name, len(some), some.count("unreliable")) for name, some in verdicts.items())
    table("The verdict on all those runs", ["F", "runs", "unreliable"], rows)


def empty_figures(kind, seed):
    frames = kind(np.random.default_rng(seed))
    crossed, centres = empty_scenes.with_a_square(frames)
    masks = rp.separate(frames).mask.view(np.uint8)
    regions = sum(cv2.connectedComponents(one)[0] - 1 for one in masks)
    return regions / len(frames), rp.separate(crossed).mask[centres].mean()


def empty(_):
    def row(kind):
        invented, found = np.transpose([empty_figures(kind, seed) for seed in range(10)])
        figures = invented.mean(), invented.max(), found.min()
        return kind.__name__.replace("_", " "), *(f"{figure:.2f}" for figure in figures)

    columns = ["camera", "regions masked a frame", "in the worst seed", "a square is found"]
    table("Empty scenes, 10 seeds", columns, map(row, empty_scenes.KINDS))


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
        frames, truths = itertools.tee(endless(0))
        frames, truths = (frame for frame, _ in frames), (truth for _, truth in truths)
        model = rp.BackgroundModel().fit(itertools.islice(frames, 200))
        pairs = zip(model.stream(frames), itertools.islice(truths, 200, None), strict=True)
        tracemalloc.start()
        for turn in range(1, 6):
            scores = [f_measure(one.mask, truth) for one, truth in itertools.islice(pairs, 20_000)]
            worst = np.reshape(scores, (-1, 500)).mean(axis=1).min()
            del scores
            yield f"{turn * 20_000:,}", f"{worst:.3f}", tracemalloc.get_traced_memory()[0] // 1000
        tracemalloc.stop()

    columns = ["frames", "F of the worst 500 since", "kB held"]
    table("A long stream of 48×64 frames under changing light", columns, rows())


def speed(_):
    frames = colour_video(400, (720, 1280))
    model = rp.BackgroundModel().fit(frames[:100])
    # A corner that brightens for good calls for refits.
    changed = frames.copy()
    changed[100:, :200, :300] = frames[100:, :200, :300].clip(max=243) + 12

    def slowest(results):
        ends = [time.perf_counter(), *(time.perf_counter() for _ in results)]
        return np.diff(ends)[1:].max()

    feeds = {
        "OpenCV's MOG2": lambda: map(cv2.createBackgroundSubtractorMOG2().apply, frames),
        "`stream`": lambda: model.stream(frames),
        "`stream`, with refits": lambda: model.stream(changed),
        "`separate_in_passes`": lambda: separate_in_passes(frames),
    }
    jobs = {name: lambda feed=feed: slowest(feed()) for name, feed in feeds.items()}
    jobs["`separate`"] = lambda: rp.separate(frames)
    jobs["`separate` and its foreground"] = lambda: rp.separate(frames).foreground
    times = {name: seconds(job, warm=False) for name, job in jobs.items()}
    peer = next(iter(times.values()))
    worst = {name: f"{1000 * jobs[name]():.0f}" for name in feeds}
    rows = (
        (name, f"{1000 * took / len(frames):.1f}", f"{took / peer:.2f}", worst.get(name, ""))
        for name, took in times.items()
    )
    columns = ["job", "ms a frame", "over MOG2", "the slowest frame, in ms"]
    table("400 colour frames at 720p", columns, rows)


def suite(folder):
    """For the ablation."""

    def generated(scene, name, start=0):
        frames = scene.frames
        model = rp.BackgroundModel().fit(frames[: start or None])
        layers = model.separate(frames, fitted=not start)
        return {name: f_measure(layers.mask, scene.mask)}

    def specimen(*case):
        scene = specimens(*case, count=64)
        layers = rp.separate(scene.frames)
        found = f_measure(layers.mask, scene.mask)
        return {"specimens: kept": kept(layers.foreground, scene), "specimens: F": found}

    def invented(kind):
        regions, found = empty_figures(kind, 0)
        return {"empty": -min(regions, 1), "square": found}

    def labelled_clip(clip, name):
        (whole, verdict), (live, _) = clip.whole(), clip.live()
        right = (verdict == "clear") == (whole > 0.5) or 0.5 < whole < 0.8
        return {name: whole, f"{name}, live": live, "verdict": right}

    cases = {kind.__name__: partial(invented, kind) for kind in empty_scenes.KINDS}
    for name in ("clips", "hard-clips") if folder else ():
        for clip in load(folder / name):
            cases[f"{name}/{clip.name}"] = partial(labelled_clip, clip, name)
    for change in CHANGES:
        cases[change] = partial(generated, changing(0, change, 80)[0], "changes")
    for change in ("cut", "night", "sun", "nudge"):
        cases[f"{change}, live"] = partial(generated, changing(1, change)[0], "changes, live", 40)
    for case in [(0, 5, 0.2, 8, 0.02, True), (1, -5, 2, 4, 0.3), (2, -20, 0.3, 16, 0.1, True)]:
        cases[f"specimens {case[0]}"] = partial(specimen, *case)
    cases["dark field"] = partial(generated, dark_field(count=40, shape=(90, 120)), "flicker")
    cases["night sky"] = partial(generated, night_sky(count=50, shape=(60, 80)), "flicker")
    return cases


def main(folder=None, *names):
    warnings.simplefilter("ignore", rp.UnreliableWarning)
    tables = [real, labelled] if folder else []
    for benchmark in [*tables, empty, sweep, changes, flickering, long_stream, speed]:
        if not names or benchmark.__name__ in names:
            benchmark(folder and Path(folder))
    if not folder:
        print("\nSkipped the real recordings and the clips: give their folder as an argument.")


if __name__ == "__main__":
    main(*sys.argv[1:])
