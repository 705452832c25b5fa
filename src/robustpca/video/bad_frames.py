"""Judge a whole frame: whether it shows the scene, and whether the scene is the model's."""

import cv2
import numpy as np

from robustpca.base.types import Array, Flags, Floats
from robustpca.video import settings
from robustpca.video.filters import blur, grey, shrink, shrink_factor, window
from robustpca.video.model import SceneModel, in_units

# The pixels that are looked at.
_GLANCE = 4000


class FrameJudge:
    """Tells the frames that are black, blank or unlike the scene."""

    def __init__(self, scene: SceneModel) -> None:
        self._scene = scene
        # The least of the looks, so that night is not taken for a black frame.
        looks = [_glance(look.pictures[0], 1) for look in scene.looks]
        self._level = min(np.abs(look).mean() for look in looks)
        self._contrast, self._noise = min(look.std() for look in looks), scene.noise / scene.unit
        # A drawing has no noise beyond that of rounding, and may well be empty.
        self._least_spread = settings.BLANK * (self._noise - 2 * scene.floor)

    def is_blank(self, frame: Array) -> bool:
        """Whether the frame is black, or has no more than noise where the scene has more."""
        values = _glance(np.atleast_3d(frame), self._scene.unit)
        if not len(values):
            return True
        level, spread, noise = np.abs(values).mean(), values.std(), self._noise
        if level < settings.BLANK * self._level or spread < self._least_spread:
            return True
        only_noise = spread < np.hypot(settings.ONLY_NOISE * noise, settings.BLANK * self._contrast)
        lacking = (
            self._contrast > settings.ONLY_NOISE * noise or level < settings.DARK * self._level
        )
        return bool(only_noise and lacking)

    def is_bad(self, frame: Array, picture: Floats, explained: float) -> bool:
        """`picture` is the look that fits the frame best, in the scene's unit."""
        if self.is_blank(frame):
            return True
        # Light that the model hasn't seen agrees with little too, but it keeps the detail.
        unexplained = explained < min(settings.UNLIKE_SCENE, self._scene.explained)
        return (
            bool(unexplained)
            and not self._kept_detail(frame, self._scene.unit * picture) > settings.SAME_SCENE
        )

    def is_scrambled(self, frame: Array, picture: Floats, mask: Flags) -> bool:
        """Whether what is masked holds the scene's own values, in other places."""
        step = shrink_factor(frame.shape, _GLANCE)
        some = mask[::step, ::step]
        seen = grey(in_units(frame[::step, ::step][some], self._scene.unit))
        known = np.nan_to_num(grey(picture[::step, ::step][some]))
        misfit = (
            np.hypot(seen.mean() - known.mean(), seen.std() - known.std()) if len(seen) else np.inf
        )
        return bool(misfit < settings.SHUFFLED * known.std())

    def likeness(self, frame: Array) -> float:
        """How much of the detail of the nearest look the frame has; NaN where that is unsure."""
        scene = self._scene
        looks = (window(look.pictures[0], look.origin, scene.shape) for look in scene.looks)
        if scene.moving:
            return np.nan
        return np.max([self._kept_detail(frame, scene.unit * one) for one in looks])

    def _kept_detail(self, frame: Array, background: Floats) -> float:
        """The share of the background's clear detail whose sign the frame has; NaN without any."""
        scene, factor = self._scene, _factor(frame)
        own, seen, expected = (
            _detail(one, scene.unit) for one in (scene.picture, frame, background)
        )
        if scene.region is not None:
            expected[shrink(scene.region[..., None].astype(np.float32), factor)[..., 0] < 1] = 0
        strong = np.abs(expected) > np.quantile(np.abs(expected), 0.75)
        usual, shown = np.quantile(np.abs([own, seen]), 0.875, axis=(1, 2))
        noise = self._noise / factor  # of which `shown` is 1.5 times, if there is nothing else
        if strong.sum() < 100 or usual < noise or shown < max(2 * noise, usual / 4):
            return np.nan
        # A camera that was only nudged is the same.
        across, down = np.rint(cv2.phaseCorrelate(seen.copy(), expected.copy())[0]).astype(int)
        views = seen, np.roll(seen, (down, across), (0, 1))
        # What hides the scene has little detail of its own, and gets little say.
        votes = [(view * np.sign(expected)).clip(-shown, shown)[strong] for view in views]
        return max(float(vote.clip(0).sum() / (np.abs(vote).sum() or np.nan)) for vote in votes)


def _glance(picture: Array, unit: float) -> Floats:
    step = shrink_factor(picture.shape, _GLANCE)
    values = grey(in_units(picture[::step, ::step], unit))
    return values[~np.isnan(values)]


def _factor(frame: Array) -> int:
    return shrink_factor(frame.shape, 4 * _GLANCE)


def _detail(frame: Array, unit: float) -> Floats:
    small = grey(shrink(in_units(np.atleast_3d(frame), unit).astype(np.float32), _factor(frame)))
    return np.nan_to_num(small - blur(small, 2))
