"""Quality and speed of `separate` beside its peers, on generated scenes and on labelled clips.

python -m benchmarks.masks [FOLDER] [--pyrpca N] [--leave-out]

FOLDER holds one .npz a clip, with two (T, H, W) uint8 arrays: `frames`, and `truth`, in which 1 is
foreground, 0 is background and 255 is unlabelled.
"""

import argparse
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import cv2
import numpy as np
from pyrpca import rpca_pcp_ialm

import robustpca as rp
from benchmarks.measure import heading, row, seconds
from robustpca.video import settings
from robustpca.video.scenes import dark_field, night_sky

UNLABELLED = 255
# The grey levels tried where a threshold is tuned on the truth.
THRESHOLDS = (2, 3, 4, 6, 8, 11, 15, 20, 26, 34, 45, 60)
# The settings that were chosen on labelled clips, and the factors by which each is varied.
SETTINGS = ("NOISE_TOLERANCE", "SHADOW_CONTRAST", "SHADOW_DEPTH", "SEED", "GAP")
FACTORS = (0.7, 1.4)


class Clip(NamedTuple):
    name: str
    frames: np.ndarray
    truth: np.ndarray

    def score(self, mask: np.ndarray) -> float:
        """F over the labelled pixels."""
        hits = np.count_nonzero(mask & (self.truth == 1))
        claimed = np.count_nonzero(mask & (self.truth != UNLABELLED))
        return 2 * hits / (claimed + np.count_nonzero(self.truth == 1))

    def best_score(self, residual: np.ndarray, clean=lambda mask: mask) -> float:
        """F at the threshold that suits this clip best."""
        size = np.abs(residual)
        return max(self.score(clean(size > threshold)) for threshold in THRESHOLDS)

    def relit(self) -> "Clip":
        """The gain swings by 30%, and half-way a lamp comes on that adds 60% at the left edge."""
        count, _, width = self.frames.shape
        progress = np.linspace(0, 1, count).reshape(-1, 1, 1)
        lamp = np.where(progress > 0.5, np.linspace(0.6, 0, width), 0)
        light = 1 + 0.3 * np.sin(3 * np.pi * progress) + lamp
        return self._replace(frames=(light * self.frames).astype(np.float32))


def despeckle(stack: np.ndarray) -> np.ndarray:
    return np.array([cv2.medianBlur(mask.view(np.uint8), 5) for mask in stack], bool)


def knn(frames: np.ndarray, passes: int) -> np.ndarray:
    """OpenCV's KNN with its defaults and a 5×5 median filter. Its "shadows" count as objects."""
    model = cv2.createBackgroundSubtractorKNN()
    for _ in range(passes):
        found = [cv2.medianBlur(model.apply(frame), 5) for frame in frames]
    return np.array(found) > 0


def rpca_alm(frames: np.ndarray) -> np.ndarray:
    X = frames.reshape(len(frames), -1).T.astype(float)
    return rpca_pcp_ialm(X, max(X.shape) ** -0.5, verbose=False)[0].T.reshape(frames.shape)


def error(found: np.ndarray, truth: np.ndarray) -> float:
    return float(np.linalg.norm(found - truth) / np.linalg.norm(truth))


def generated_scenes() -> None:
    heading("Generated recordings")
    for stars, objects in [(10, 30), (100, 30), (1000, 100), (100, 200)]:
        scene = night_sky(n_stars=stars, n_objects=objects)
        ours = error(rp.separate(scene.frames).background, scene.background)
        row(f"{stars} stars, {objects} objects: error", f"{ours:.0e}", "< 1e-6", ours < 1e-6)
    scene = dark_field(count=80, shape=(90, 120), n_spots=9, n_swimmers=3)
    ours = error(rp.separate(scene.frames).background, scene.background)
    peer = error(rpca_alm(scene.frames), scene.background)
    row("dark field: error", f"{ours:.4f} (RPCA-ALM {peer:.2f})")
    share = rp.separate(dark_field(n_swimmers=0, noise=2).frames).mask.mean()
    row("only noise and flicker: pixels in the mask", f"{share:.3%}", "< 0.1%", share < 0.001)


def scores(clip: Clip) -> list[float]:
    """Our mask, KNN's and the tuned median's; then our background and the median's."""
    layers = rp.separate(clip.frames)
    residual = clip.frames - np.median(clip.frames, axis=0).astype(np.float32)
    eight_bit = (clip.frames * min(255 / clip.frames.max(), 1)).astype(np.uint8)
    return [
        clip.score(layers.mask),
        clip.score(knn(eight_bit, passes=2)),
        clip.best_score(residual, despeckle),
        clip.best_score(layers.foreground),
        clip.best_score(residual),
    ]


def quality(clips: list[Clip]) -> None:
    heading("F on labelled clips, with KNN's and that of a temporal median tuned on the truth")
    plain = [scores(clip) for clip in clips]
    beside = "{:.3f} (KNN {:.2f}, median {:.2f})".format
    for clip, figures in zip(clips, plain, strict=True):
        row(f"{clip.name}: mask", beside(*figures))
    mean, relit = np.mean(plain, axis=0), np.mean([scores(clip.relit()) for clip in clips], axis=0)
    row("mean: mask", beside(*mean), "≥ 0.83", mean[0] >= 0.83)
    row("mean, relit: mask", beside(*relit), "within 0.05", relit[0] >= mean[0] - 0.05)
    background = f"{mean[3]:.3f} (median {mean[4]:.2f})"
    row("mean: background at its best threshold", background, "≥ 0.78", mean[3] >= 0.78)


def speed(clips: list[Clip], pyrpca_clips: int) -> None:
    heading("Time on labelled clips")
    ours = [seconds(lambda clip=clip: rp.separate(clip.frames)) for clip in clips]
    peer = sum(seconds(lambda clip=clip: knn(clip.frames, passes=1)) for clip in clips)
    ratio = sum(ours) / peer
    row(
        "over one pass of KNN",
        f"{ratio:.1f}× ({sum(ours):.1f} s, {peer:.1f} s)",
        "≤ 5×",
        ratio <= 5,
    )
    if timed := clips[:pyrpca_clips]:
        peer = sum(seconds(lambda clip=clip: rpca_alm(clip.frames), 1, False) for clip in timed)
        ratio = peer / sum(ours[: len(timed)])
        row(f"pyrpca over ours, {len(timed)} clips", f"{ratio:.0f}×", "≥ 20×", ratio >= 20)


def leave_out(clips: list[Clip]) -> None:
    """Score each clip with the variant of the settings that is best on the others."""
    heading("Mean mask F with one setting varied")

    def run() -> list[float]:
        return [clip.score(rp.separate(clip.frames).mask) for clip in clips]

    table = [run()]
    row("defaults", f"{np.mean(table[0]):.3f}")
    for setting in SETTINGS:
        for factor in FACTORS:
            with mock.patch.object(settings, setting, factor * getattr(settings, setting)):
                table.append(run())
            row(f"{setting} × {factor}", f"{np.mean(table[-1]):.3f}")
    chosen = (np.sum(table, axis=1, keepdims=True) - table).argmax(axis=0)
    held_out = np.array(table)[chosen, np.arange(len(clips))].mean()
    row("each clip under the others' best variant", f"{held_out:.3f}", "≥ 0.83", held_out >= 0.83)


def load(folder: Path) -> list[Clip]:
    clips = []
    for path in sorted(Path(folder).glob("*.npz")):
        with np.load(path) as arrays:
            clips.append(Clip(path.stem, arrays["frames"], arrays["truth"]))
    return clips


def main(folder: Path | None = None, pyrpca: int = 9, vary: bool = False) -> None:
    generated_scenes()
    clips = load(folder) if folder else []
    if not clips:
        print("\nSkipped the labelled clips: give their folder as an argument.")
        return
    quality(clips)
    speed(clips, pyrpca)
    if vary:
        leave_out(clips)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--pyrpca", type=int, default=9, help="clips on which pyrpca is timed")
    parser.add_argument("--leave-out", dest="vary", action="store_true", help="vary the settings")
    main(**vars(parser.parse_args()))
