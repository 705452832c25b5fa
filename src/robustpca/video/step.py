"""One frame under a fitted scene: find its pose, then split it. Nothing here keeps any state."""

from typing import NamedTuple

import numpy as np

from robustpca.base.threads import parallel_map, spans
from robustpca.base.types import Array, Flags, Floats, Indices
from robustpca.video import settings
from robustpca.video.align import detail, find_shift
from robustpca.video.filters import shrink, window
from robustpca.video.kernels import split_rows
from robustpca.video.mask import find_mask, mask_numbers, noise_inflation
from robustpca.video.model import Look, SceneModel, coarse_factor, in_units, value_range
from robustpca.video.scores import (
    OFFSET,
    agreement,
    coordinates,
    fit_scores,
    gain_polynomials,
    mean_gain,
    neutral_scores,
    probe_design,
)


class FrameLayers(NamedTuple):
    """One frame and its parts. `background + foreground` is the frame."""

    frame: Array
    background: Floats
    foreground: Floats
    mask: Flags


class View(NamedTuple):
    """A look as one shift shows it, in the frame's coordinates."""

    look: Look
    shift: Floats
    pictures: Floats
    noise: Floats
    probes: Indices
    design: Floats
    scale: Floats
    in_view: float  # the share of the frame's seen part that the look holds


class Pose(NamedTuple):
    """How a frame shows the scene."""

    view: View
    scores: Floats
    sizes: Floats  # of the probes' residuals, in deviations
    lost: int = 0  # the frames, up to this one, that the scene has not explained

    @property
    def loss(self) -> float:
        if not len(self.sizes) or self.view.in_view < 0.5:
            return np.inf
        return float(np.log1p(self.sizes.clip(max=30)).mean() + np.log(self.view.scale).mean())


def view_of(scene: SceneModel, look: Look, shift: Floats, known: View | None = None) -> View:
    if known and known.look is look and (known.shift == shift).all():
        return known
    shape, corner = scene.shape, look.origin - shift
    pictures, noise, places = look.pictures, look.noise, look.probes
    if corner.any() or pictures.shape[1:] != shape:
        pictures = np.array(parallel_map(lambda one: window(one, corner, shape), pictures))
        noise = np.array([window(one, np.rint(corner), shape) for one in noise])
        places = places - np.rint(corner).astype(int)[:, None]
        places = places[:, ((places >= 0) & (shape[:2] > places.T).T).all(axis=0)]
        places = places[:, ~np.isnan(pictures[0][*places, 0] + noise[0][*places])]
    design, scale = probe_design(pictures[:, *places], noise[0][*places], places, shape)
    outside = np.maximum(-corner, corner + shape[:2] - look.noise.shape[1:]) / shape[:2]
    in_view = np.prod((1 - outside).clip(0, 1)) if scene.region is None else 1.0
    return View(look, shift, pictures, noise, places, design, scale, in_view)


def first_pose(scene: SceneModel) -> Pose:
    view = view_of(scene, scene.looks[0], scene.first_shift)
    return Pose(view, neutral_scores(scene.rank), np.empty(0))


def find_pose(scene: SceneModel, frame: Array, ignored: Flags | None, last: Pose) -> Pose:
    """The look, shift and scores that fit the frame best, sought from the `last` pose on."""

    def aligned(look: Look) -> Floats:
        factor = coarse_factor(scene.shape)
        seen = detail(shrink(in_units(frame, scene.unit, ignored), factor))
        guess = (last.view.shift - look.origin) / factor
        found = find_shift(look.detail_at(factor), seen, guess, scene.moving)
        return last.view.shift if found is guess else found * factor + look.origin

    def fit(look: Look, shift: Floats) -> Pose:
        return pose_in(scene, view_of(scene, look, shift, last.view), frame, ignored, last)

    current = last.view.look
    pose = fit(current, shift := aligned(current) if scene.moving else last.view.shift)
    if agreement(pose.sizes) < settings.SETTLED or pose.view.in_view < 0.5:
        others = (fit(look, shift) for look in scene.looks if look is not current)
        pose = min([pose, *others], key=lambda pose: pose.loss)
    if pose.view.in_view >= 0.5 and not (
        len(pose.sizes) and agreement(pose.sizes) < scene.explained
    ):
        return pose
    # The camera may have been nudged. But a large object may stay long, so that search thins out.
    for look in scene.looks if is_searching(last.lost + 1) else ():
        if not (scene.moving and look is current):
            moved = fit(look, aligned(look))
            if moved.loss < pose.loss and agreement(moved.sizes) > max(scene.explained, 0.5):
                return moved
    return pose._replace(lost=last.lost + 1)


def is_searching(lost: int) -> bool:
    """Whether a cause is sought, when so many frames have not been explained."""
    return 0 < lost < 12 or (lost >= 12 and lost % 16 < 4)


def pose_in(scene: SceneModel, view: View, frame: Array, ignored: Flags | None, last: Pose) -> Pose:
    """The frame's scores in one view. A covered frame keeps the `last` ones."""
    hidden = None if ignored is None else ignored[*view.probes]
    seen = in_units(frame[*view.probes], scene.unit, hidden) / view.scale
    before = last.scores if last.view.look is view.look else neutral_scores(len(view.pictures))
    return Pose(view, *fit_scores(seen, view.design, before, scene.lit))


def split(
    scene: SceneModel,
    pose: Pose,
    frame: Array,
    ignored: Flags | None,
    sensitivity: float | None = 1.0,
    layers: Floats | None = None,
) -> Flags:
    """The frame's mask; an empty array if there is no `sensitivity`.

    The background and the foreground are written to `layers`, if they are given.
    """
    view, dtype, (height, width, _) = pose.view, scene.picture.dtype, frame.shape
    scores, gain = pose.scores * scene.unit, float(mean_gain(pose.scores))
    gains = gain_polynomials(scores[None], scene.shape).reshape(3, -1).astype(dtype)
    light = np.array([*value_range(scene.dtype), 1 / scene.unit, *scores[OFFSET:]], dtype)
    inflation = noise_inflation(pose.sizes, gain)
    numbers = mask_numbers(view.look.tolerances, inflation, gain, sensitivity or 1.0)
    evidence = np.empty((3, height * bool(sensitivity), width), np.uint8)
    pictures = view.pictures.reshape(len(view.pictures), height, -1)
    unseen = np.zeros((0, width), bool) if ignored is None else ignored
    down = coordinates(height).astype(dtype)

    def work(rows: slice) -> None:
        # One kernel for bytes, and one for each type of float.
        values = np.require(frame[rows], None if frame.dtype == np.uint8 else dtype, ["C", "W"])
        values = values.reshape(len(values), -1)
        if layers is None:
            background, foreground = np.empty((2, 1, values.shape[1]), dtype)
        else:
            background, foreground = (one[rows].reshape(values.shape) for one in layers)
        split_rows(
            *(values, rows.start, pictures, gains, down, light, unseen),
            *(view.noise, numbers, background, foreground, evidence),
            np.empty((3, width), np.float32),
        )

    parallel_map(work, spans(height, settings.BAND_VALUES * 4 // frame[0].size))
    if not sensitivity:
        return np.empty((0, width), bool)
    mask = find_mask(evidence, view.look.tolerances.radius)
    if frame.dtype.kind == "f":
        mask &= ~np.isnan(frame[..., 0])
    return mask if ignored is None else mask & ~ignored
