"""Fit a scene's model to a sample of its frames."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from robustpca.base.errors import InputError
from robustpca.base.threads import parallel_map
from robustpca.base.types import Array, Flags, Floats, Indices
from robustpca.cells.exact.learn import exact_factors
from robustpca.stats.robust import median, quantile
from robustpca.video import settings
from robustpca.video.align import track_shifts
from robustpca.video.filters import dilate, shrink, smoothing, window
from robustpca.video.looks import group_frames
from robustpca.video.mask import Tolerances
from robustpca.video.model import (
    Look,
    SceneModel,
    ignored_pixels,
    in_units,
    survey_factor,
    value_range,
)
from robustpca.video.pictures import Background, fit_pictures
from robustpca.video.sample import measure_levels, thinned
from robustpca.video.scores import choose_probes, neutral_scores
from robustpca.video.step import Pose, find_pose, first_pose, pose_in, split, view_of
from robustpca.video.survey import Survey, take_survey
from robustpca.video.verdict import CAMERA, find_cause, mask_cause, measure_leftover, measure_mask


def fit_scene(
    frames: list[Array],
    rank: int | None,
    region: Flags | None,
    rng: Generator,
    long: bool = False,
    like: SceneModel | None = None,
) -> SceneModel:
    """Align the sample, part it into looks, survey each, and fit its pictures at full size.

    A refit keeps the unit of the scene that it is `like`.
    """
    sample, shape, dtype = thinned(frames), frames[0].shape, frames[0].dtype
    highest = max(min(len(sample), sample[0].size) // 2, 1)
    rank = rank and min(rank, highest) if like else rank
    if rank is not None and rank > highest:
        raise InputError(
            f"rank {rank} is too high for a background fitted to {len(sample)} frames of "
            f"{sample[0].size} values; use a rank of at most {highest}"
        )
    unit, step, grain = measure_levels(sample, region, like.unit if like else None)
    floor = max(step / 2, grain, 1e-5)
    stack, small = _align(sample, unit, region)
    looks, causes, exact, cover = [], [CAMERA] if len(small) < len(sample) else [], None, 0.0
    for group in group_frames(small, floor):
        survey = take_survey(small[group], floor, rank, long, rng)
        cover = max(cover, float(quantile(survey.hidden.mean(axis=(1, 2)), 0.9)))
        # The loop leaves errors where components matter, or where it is swamped.
        restless = (
            np.abs(survey.background.pictures[1:]) > 0.01
        ).any() or survey.masks.mean() > 0.3
        if restless and not step and len(group) == len(sample) and not stack.shifts.any():
            exact = _exact_look(stack, frames, survey.masks, rank, rng)
        leftover = measure_leftover(survey)
        looks.append(exact or _fit_look(stack, group, survey, leftover.slow, floor, rng))
        causes += (
            [find_cause(survey, leftover)] if 3 * len(group) > len(small) and not exact else []
        )
    picture = window(looks[0].pictures[0], looks[0].origin, shape) * unit
    if (unseen := np.isnan(picture)).any():  # outside the region, or in a black border
        picture[unseen] = median(
            np.array([one[unseen] for one in sample[:: len(sample) // 9 + 1]]), 0
        )
    picture = picture.clip(*value_range(dtype))
    scene = SceneModel(
        looks=tuple(looks),
        picture=picture if picture.shape[2] == 3 else picture[..., 0],
        dtype=dtype,
        unit=unit,
        floor=floor,
        lit=rank is None and not exact,
        moving=bool(stack.shifts.any()),
        explained=settings.EXPLAINED_WHEN_EMPTY - cover,
        first_shift=stack.shifts[0],
        region=region,
        cause=next(filter(None, causes), ""),
    )
    return scene if scene.cause or like else replace(scene, cause=_judge_masks(scene, stack))


def _judge_masks(scene: SceneModel, stack: "_Stack") -> str:
    def measure(index: int) -> Floats:
        frame, ignored = stack.stored[index], stack.ignored[index]
        pose = find_pose(
            scene, frame, ignored, first_pose(replace(scene, first_shift=stack.shifts[index]))
        )
        return measure_mask(scene, pose, frame, ignored, split(scene, pose, frame, ignored))

    some = range(0, len(stack.stored), len(stack.stored) // settings.JUDGED_FRAMES or 1)
    return mask_cause(np.sum(parallel_map(measure, some), axis=0))


@dataclass(frozen=True)
class _Stack:
    """The sample on a common canvas. Only a few rows at a time are ever floats."""

    stored: list[Array]
    ignored: list[Flags | None]
    unit: float
    factor: int  # by which the survey is smaller
    shifts: Floats
    origin: Floats
    shape: tuple[int, ...]  # of the canvas

    def read(self, index: int, rows: slice) -> Floats:
        if self.stored[index].shape == self.shape and not self.shifts.any():
            ignored = self.ignored[index]
            return in_units(
                self.stored[index][rows], self.unit, None if ignored is None else ignored[rows]
            )
        corner = self.shifts[index] - self.origin + [rows.start, 0]
        height, margin = rows.stop - rows.start, 3 * bool(self.shifts.any())
        top = int(np.clip(corner[0] - margin, 0, len(self.stored[index]) - 1))
        part, ignored = (
            np.s_[top : max(int(corner[0]) + height + margin, top + 1)],
            self.ignored[index],
        )
        values = in_units(
            self.stored[index][part], self.unit, None if ignored is None else ignored[part]
        )
        return window(values, corner - [top, 0], (height, self.shape[1]))


def _align(sample: list[Array], unit: float, region: Flags | None) -> tuple[_Stack, Floats]:
    """The frames that fit on one canvas around the region, and their small copies on it."""
    ignored, shape = [ignored_pixels(frame, region) for frame in sample], sample[0].shape
    corner = np.zeros(2)
    if region is not None:
        inside = np.argwhere(region)
        corner, shape = inside.min(axis=0).astype(float), (*np.ptp(inside, axis=0) + 1, shape[2])
    factor = survey_factor(shape)
    stack = _Stack(sample, ignored, unit, factor, np.zeros((len(sample), 2)), -corner, shape)
    small = np.array(
        parallel_map(
            lambda index: shrink(stack.read(index, slice(0, shape[0])), factor), range(len(sample))
        )
    )
    if np.isnan(small).all():
        raise InputError("the frames hold no picture: every value is missing (NaN)")
    shifts = track_shifts(small)
    if not shifts.any():
        return stack, small
    most = min(settings.PANORAMA * small[0, ..., 0].size, 1.2 * settings.MAX_PIXELS / factor**2)
    nearest = np.argsort(np.abs(shifts).sum(axis=1))
    before, after = (np.ceil(np.maximum.accumulate(way * shifts[nearest]) - 0.5) for way in (1, -1))
    last = max(np.sum(np.prod(small.shape[1:3] + before + after, axis=1) <= most) - 1, 1)
    kept, grown = np.sort(nearest[: last + 1]), (before[last] + after[last]).astype(int)
    small = np.array(
        [window(small[i], shifts[i] - before[last], small.shape[1:3] + grown) for i in kept]
    )
    return replace(
        stack,
        stored=[sample[index] for index in kept],
        ignored=[ignored[index] for index in kept],
        shifts=factor * shifts[kept],
        origin=factor * before[last] - corner,
        shape=(*(shape[:2] + factor * grown), shape[2]),
    ), small


def refit_look(scene: SceneModel, look: Look, frames: list[Array], shifts: list[Floats]) -> Look:
    """The look, with its pictures and noise fitted to later frames. What stays covered is kept.

    Only clear objects are left out: what is faint and lasts is a change of the scene.
    """
    darker, brighter, *rest = look.tolerances
    faint = settings.FAINT_CHANGE
    lenient = replace(look, tolerances=Tolerances(max(darker, faint), max(brighter, faint), *rest))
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
    stack = _Stack(frames, ignored, scene.unit, 1, np.array(shifts), look.origin, shape)
    pictures, noise, *_ = _fit_pictures(
        stack, np.arange(len(frames)), np.array(hidden), np.array(scores), scene.floor
    )
    free = len(frames) - np.sum(hidden, axis=0, dtype=np.uint8)
    kept = (free < settings.FEWEST_VIEWS + 2 * len(pictures)) | np.isnan(pictures[0, ..., 0])
    pictures[:, kept], noise[:, kept] = look.pictures[:, kept], look.noise[:, kept]
    return replace(look, pictures=pictures, noise=noise)


def _fit_pictures(
    stack: _Stack, group: Indices, hidden: Flags, scores: Floats, floor: float
) -> Background:
    def read(rows: slice) -> tuple[Floats, Flags]:
        frames = [stack.read(index, rows).transpose(2, 0, 1) for index in group]
        planes = np.empty((stack.shape[2], len(group), *frames[0].shape[1:]), frames[0].dtype)
        covered = hidden[:, np.arange(rows.start, rows.stop) // stack.factor].repeat(
            stack.factor, 2
        )
        return np.stack(frames, axis=1, out=planes), covered[..., : stack.shape[1]]

    found = fit_pictures(read, stack.shape, scores, floor)
    found.noise[::2] /= smoothing(stack.shifts[group])  # The frames to come are not resampled.
    return found


def _fit_look(
    stack: _Stack, group: Indices, survey: Survey, waves: float, floor: float, rng: Generator
) -> Look:
    pictures, noise, tails, frozen = _fit_pictures(
        stack, group, survey.hidden, survey.scores, floor
    )
    # What objects of one sign leave behind is their own faint kind, and no waves.
    waves *= 0 if survey.one_sided else settings.WAVES
    # A codec freezes what changes little, and then lets it jump.
    waves = max(waves, settings.CODEC_JUMP * (floor > 1e-5 and frozen > settings.FROZEN))
    darker, brighter, _, radius = survey.tolerances
    spike = settings.SPIKE * (1 + min(100 * tails, 1))
    tolerances = Tolerances(max(darker, waves), max(brighter, waves), spike, radius * stack.factor)
    return Look(pictures, noise, choose_probes(pictures, noise[0], rng), stack.origin, tolerances)


def _exact_look(
    stack: _Stack, frames: list[Array], masks: Flags, rank: int | None, rng: Generator
) -> Look | None:
    """The look of frames that are low-rank but for their objects, with no noise at all."""
    seed, (height, width, _) = int(rng.integers(2**31)), stack.shape
    top, left = (-stack.origin).astype(int)
    box = np.s_[top : top + height, left : left + width]
    # A few pixels tell whether it is so. Masked, someone who stands still adds no rank.
    some = np.unravel_index(rng.permutation(height * width)[:1000], (height, width))
    sparse = masks.mean() < 0.3
    shown = stack.stored if sparse else frames
    glance = in_units(np.array([frame[box][some][:, 0] for frame in shown]), stack.unit)
    if sparse:
        glance[masks[:, some[0] // stack.factor, some[1] // stack.factor]] = np.nan
    factors = exact_factors(glance[:, np.isnan(glance).mean(axis=0) < 0.5], None, seed)
    if not factors or not factors.rank:
        return None
    X = np.array([in_units(frame[box], stack.unit).ravel() for frame in frames])
    seen = ~np.isnan(X).all(axis=0)
    # Where objects cover over a third, the solver's sample can miss what the glance has shown.
    X, wanted = X.compress(seen, axis=1), rank or factors.rank
    factors = exact_factors(X, wanted, seed) or exact_factors(X, wanted, seed + 1)
    if not factors or not 1 < factors.rank <= (rank or settings.HIGHEST_RANK):
        return None
    # The mean frame becomes the still picture.
    mean = factors.scores.mean(axis=0)
    mixes = np.vstack([mean, np.linalg.svd(mean[None]).Vh[1:] * np.linalg.norm(mean)])
    pictures = np.full((factors.rank, *stack.shape), np.nan, X.dtype)
    pictures.reshape(factors.rank, -1)[:, seen] = mixes @ factors.basis.T
    size = np.nan_to_num(np.abs(pictures).max(axis=(0, 3))).clip(1)
    noise = np.array([np.finfo(X.dtype).eps ** 0.6 * size] * min(stack.shape[2] + 1, 3), np.float32)
    tolerances = Tolerances(spike=settings.SPIKE)
    return Look(pictures, noise, choose_probes(pictures, noise[0], rng), stack.origin, tolerances)
