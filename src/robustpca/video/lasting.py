"""Lasting change in a feed: what has stayed for long, and what has left a ghost."""

from dataclasses import replace

import numpy as np

from robustpca.base.types import Flags, Floats, Indices
from robustpca.stats.robust import median
from robustpca.video import settings
from robustpca.video.filters import dilate, grey
from robustpca.video.model import Look, SceneModel, coarse_factor, in_units
from robustpca.video.scores import mean_gain
from robustpca.video.start import find_ghosts
from robustpca.video.step import Pose


class Stays:
    """For how many frames each masked pixel has looked the same. Traffic on a busy road doesn't."""

    def __init__(self) -> None:
        self._places: Indices = np.empty(0, np.intp)
        self._frames: Floats = np.empty(0)
        self._shown: Floats = np.empty(0)

    def update(
        self,
        scene: SceneModel,
        pose: Pose,
        background: Floats,
        foreground: Floats,
        mask: Flags,
        patience: float,
    ) -> tuple[Indices, bool]:
        """The pixels that join the background now, and whether many others rest."""
        places = np.flatnonzero(dilate(mask, settings.MARGIN))
        shown = grey(in_units(foreground.reshape(mask.size, -1)[places], scene.unit))
        frames: Floats = np.zeros(len(places))
        if len(self._places):
            at = np.searchsorted(self._places, places).clip(max=len(self._places) - 1)
            slack = np.abs(shown) / 3 + settings.OUTLIER * pose.view.noise[0].ravel()[places]
            still = (self._places[at] == places) & (np.abs(shown - self._shown[at]) < slack)
            frames = (self._frames[at] + settings.REVIEW_EVERY) * still
        self._places, self._frames, self._shown = places, frames, shown
        settled, inside = places[frames > patience], mask.ravel()[places]
        # Once a region has been found to be no ghost, it is looked at less and less often.
        reviews = (frames[inside] / settings.REVIEW_EVERY).astype(int)
        due = (reviews > 1) & (reviews & (reviews - 1) == 0)
        if np.count_nonzero(due) > mask.size / 1000:
            settled = np.union1d(
                settled, _ghosts(scene, pose, background, foreground, places[frames > 0])
            )
        resting = np.count_nonzero((frames > 2 * settings.REVIEW_EVERY) & inside)
        return settled, bool(resting - len(settled) > mask.size / 1000)


def repainted(scene: SceneModel, pose: Pose, places: Indices, change: Floats) -> Look:
    """The pose's look, with `change` added at these flat places of the frame."""
    look, shape = pose.view.look, scene.shape
    at = np.divmod(places, shape[1]) + np.rint(look.origin - pose.view.shift)[:, None].astype(int)
    inside = ((at >= 0) & (look.noise.shape[1:] > at.T).T).all(axis=0)
    at, pictures, noise = at[:, inside], look.pictures.copy(), look.noise.copy()
    added = np.nan_to_num(change.reshape(-1, shape[2])[places[inside]])
    pictures[0][*at] += added / scene.unit / mean_gain(pose.scores)
    noise[:, *at] = noise[:, *at].clip(look.fresh_noise)
    return replace(look, pictures=pictures, noise=noise)


def _ghosts(
    scene: SceneModel, pose: Pose, background: Floats, foreground: Floats, resting: Indices
) -> Indices:
    """The resting pixels from which something has left. They need no patience."""
    step, width = coarse_factor(scene.shape), background.shape[1]
    picture, change = (
        in_units(one[::step, ::step], scene.unit) for one in (background, foreground)
    )
    rows, columns = resting // width // step, resting % width // step
    wavering = grey(np.abs(change))
    wavering[rows, columns] = 0
    least = max(settings.OUTLIER * median(pose.view.scale), pose.view.look.tolerances.darker)
    return resting[find_ghosts(picture, picture + change, wavering, least, np.inf)[rows, columns]]
