"""Judge a whole frame: whether it shows the scene, and whether the scene is the model's."""

import cv2
import numpy as np

from robustpca.base.types import Array, Floats
from robustpca.video import settings
from robustpca.video.filters import blur, grey, shrink, shrink_factor
from robustpca.video.model import SceneModel

# The pixels that are looked at.
_GLANCE = 4000


class FrameJudge:
    """Tells the frames that are black, blank or unlike the scene."""

    def __init__(self, scene: SceneModel) -> None:
        self._scene = scene
        # The least of the looks, so that night is not taken for a black frame.
        looks = [_glance(look.pictures[0]) * scene.unit for look in scene.looks]
        noise = max(scene.noise - 2 * scene.floor * scene.unit, 0)
        self._level = settings.BLANK * min(np.abs(look).mean() for look in looks)
        self._spread = settings.BLANK * np.hypot(min(look.std() for look in looks), noise)

    def is_blank(self, frame: Array) -> bool:
        values = _glance(np.atleast_3d(frame))
        if not len(values):
            return True
        return bool(np.abs(values).mean() < self._level or values.std() < self._spread)

    def is_bad(self, frame: Array, explained: float) -> bool:
        return self.is_blank(frame) or explained < min(settings.UNLIKE_SCENE, self._scene.explained)

    def is_foreign(self, frame: Array, background: Floats) -> bool:
        """Whether the frame has detail, but not the background's. Where that is unsure, False."""
        scene = self._scene
        if scene.cause or scene.moving or scene.explained < 0.5:
            return False
        own, seen, expected = map(_detail, (scene.picture, frame, background))
        if scene.region is not None:
            expected[shrink(scene.region[..., None], _factor(frame))[..., 0] < 1] = 0
        least = max(scene.noise / _factor(frame), np.abs(own).mean() / 4)
        strong = np.abs(expected) > np.quantile(np.abs(expected), 0.75)
        if strong.sum() < 100 or min(np.abs(own).mean(), np.abs(seen).mean()) < least:
            return False
        # A camera that was only nudged is the same.
        across, down = np.rint(cv2.phaseCorrelate(seen.copy(), expected.copy())[0]).astype(int)
        views = seen, np.roll(seen, (down, across), (0, 1))
        return all(np.mean((view * expected)[strong] > 0) < settings.SAME_CAMERA for view in views)


def _glance(picture: Array) -> Floats:
    step = shrink_factor(picture.shape, _GLANCE)
    values = grey(picture[::step, ::step].astype(float))
    return values[~np.isnan(values)]


def _factor(frame: Array) -> int:
    return shrink_factor(frame.shape, 4 * _GLANCE)


def _detail(frame: Array) -> Floats:
    small = grey(shrink(np.atleast_3d(frame).astype(np.float32), _factor(frame)))
    return np.nan_to_num(small - blur(small, 2))
