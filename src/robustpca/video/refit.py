"""Fit a look again to the past frames of a feed, starting from what it knows."""

from dataclasses import replace

import numpy as np

from robustpca.base.types import Array, Floats
from robustpca.video import settings
from robustpca.video.filters import dilate, window
from robustpca.video.model import (
    Look,
    SceneModel,
    ignored_pixels,
)
from robustpca.video.scores import neutral_scores
from robustpca.video.stack import Stack, fit_stack
from robustpca.video.step import Pose, pose_in, split, view_of


def refit_look(scene: SceneModel, look: Look, frames: list[Array], shifts: list[Floats]) -> Look:
    """The look, with its pictures and noise fitted to later frames. What stays covered is kept.

    Only clear objects are left out: what is faint and lasts is a change of the scene.
    """
    lenient = replace(look, tolerances=look.tolerances.at_least(settings.FAINT_CHANGE))
    ignored, shape = (
        [ignored_pixels(frame, scene.region) for frame in frames],
        look.pictures.shape[1:],
    )
    pose = Pose(view_of(scene, lenient, shifts[0]), neutral_scores(len(look.pictures)), np.empty(0))
    scores, hidden = [], []
    for frame, shift, unseen in zip(frames, shifts, ignored, strict=True):
        pose = pose_in(scene, view_of(scene, lenient, shift, pose.view), frame, unseen, pose)
        mask = dilate(split(scene, pose, frame, unseen), settings.MARGIN)
        moved = np.rint(shift - look.origin)
        scores.append(pose.scores)
        hidden.append(
            window(mask.astype(np.float32), moved, shape) > 0
            if moved.any() or mask.shape != shape[:2]
            else mask
        )
    stack = Stack(frames, ignored, scene.unit, 1, np.array(shifts), look.origin, shape)
    pictures, noise, _ = fit_stack(
        stack, np.arange(len(frames)), np.array(hidden), np.array(scores), scene.floor
    )
    free = len(frames) - np.sum(hidden, axis=0, dtype=np.uint8)
    kept = (free < settings.FEWEST_VIEWS + 2 * len(pictures)) | np.isnan(pictures[0, ..., 0])
    pictures[:, kept], noise[:, kept] = look.pictures[:, kept], look.noise[:, kept]
    return replace(look, pictures=pictures, noise=noise)
