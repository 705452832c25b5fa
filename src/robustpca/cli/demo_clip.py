"""The demo's clip, and how close a result comes to its truth. Import it inside a command."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from robustpca.datasets import Scene, dark_field
from robustpca.io.recordings.video_format import VideoFormat
from robustpca.video.passes import FrameLayers

# Slow enough to follow the swimmers by eye.
_RATE = Fraction(20)


def write_clip(path: Path) -> Scene:
    """Save the scene as a camera would, in 8 bits, but with no further loss."""
    scene = dark_field()
    with VideoFormat(_RATE).encoder(path, scene.frames.shape[1:], lossless=True) as write:
        for frame in scene.frames:
            write(frame)
    return scene


@dataclass
class Score:
    """Call it with each frame's layers in turn."""

    truth: Scene
    seen: int = 0
    squared_error: float = 0.0
    hits: int = 0
    masked: int = 0

    def __call__(self, layers: FrameLayers) -> None:
        error = layers.background - self.truth.background[self.seen]
        self.squared_error += float(np.sum(error**2))
        self.hits += int(np.sum(layers.mask & self.truth.mask[self.seen]))
        self.masked += int(np.sum(layers.mask))
        self.seen += 1

    @property
    def background_error(self) -> float:
        """Relative, in the Frobenius norm."""
        return float(np.sqrt(self.squared_error) / np.linalg.norm(self.truth.background))

    @property
    def mask_f(self) -> float:
        """The harmonic mean of precision and recall."""
        return 2 * self.hits / (self.masked + int(self.truth.mask.sum()))
