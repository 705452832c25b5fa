"""Make a separated recording's layers on demand: as floats they dwarf its frames."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robustpca.base.types import Array, Floats
from robustpca.video.filters import own_threads
from robustpca.video.model import Look, SceneModel, ignored_pixels
from robustpca.video.step import Pose, split, view_of


class Replay(NamedTuple):
    """Frames that nobody else changes, and each one's look, shift and scores."""

    scene: SceneModel
    frames: Array
    poses: list[tuple[Look, Floats, Floats]]

    def layers(self) -> Iterator[Floats]:
        """Each frame's background and foreground, in one buffer that the next overwrites."""
        scene, view = self.scene, None
        layers = np.empty((2, *scene.picture.shape), scene.picture.dtype)
        for stored, (look, shift, scores) in zip(self.frames, self.poses, strict=True):
            frame = stored.astype(scene.dtype, copy=False).reshape(scene.shape)
            with own_threads():
                view, ignored = (
                    view_of(scene, look, shift, view),
                    ignored_pixels(frame, scene.region),
                )
                split(scene, Pose(view, scores, np.empty(0)), frame, ignored, None, layers)
            yield layers
