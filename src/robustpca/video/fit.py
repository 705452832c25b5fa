"""Fit a scene's model to a sample of its frames."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from robustpca.base.errors import InputError
from robustpca.base.threads import parallel_map
from robustpca.base.types import Array, Flags, Floats, Indices
from robustpca.stats.robust import median, quantile
from robustpca.video import settings
from robustpca.video.coarse import CoarseFit, fit_coarsely
from robustpca.video.filters import window
from robustpca.video.levels import Levels, measure_levels
from robustpca.video.looks import group_frames
from robustpca.video.model import (
    Look,
    SceneModel,
    value_range,
)
from robustpca.video.noiseless import exact_look
from robustpca.video.sample import thinned
from robustpca.video.scores import choose_probes
from robustpca.video.stack import Stack, align_sample, fit_stack
from robustpca.video.step import find_pose, first_pose, split
from robustpca.video.verdict import CAMERA, find_cause, mask_cause, measure_leftover, measure_mask


def fit_scene(
    frames: list[Array],
    rank: int | None,
    region: Flags | None,
    rng: Generator,
    long: bool = False,
    like: SceneModel | None = None,
) -> SceneModel:
    """Align the sample, part it into looks, and fit each coarsely and then at full size.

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
    unit, step, floor, _ = levels = measure_levels(sample, region, like.unit if like else None)
    stack, small = align_sample(sample, unit, region)
    looks, causes, exact, cover = [], [CAMERA] if len(small) < len(sample) else [], None, 0.0
    for group in group_frames(small, floor):
        coarse = fit_coarsely(small[group], levels, rank, long, rng)
        cover = max(cover, float(quantile(coarse.hidden.mean(axis=(1, 2)), 0.9)))
        # The loop leaves errors where components matter, or where it is swamped.
        restless = len(coarse.background.pictures) > 1 or coarse.masks.mean() > 0.3
        if restless and not step and len(group) == len(sample) and not stack.shifts.any():
            exact = exact_look(stack, frames, coarse.masks, rank, rng)
        leftover = measure_leftover(coarse)
        looks.append(exact or _fit_look(stack, group, coarse, leftover.slow, levels, rng))
        causes += (
            [find_cause(coarse, leftover)] if 3 * len(group) > len(small) and not exact else []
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


def _judge_masks(scene: SceneModel, stack: Stack) -> str:
    def measure(index: int) -> Floats:
        frame, ignored = stack.stored[index], stack.ignored[index]
        pose = find_pose(
            scene, frame, ignored, first_pose(replace(scene, first_shift=stack.shifts[index]))
        )
        return measure_mask(scene, pose, frame, ignored, split(scene, pose, frame, ignored))

    some = range(0, len(stack.stored), len(stack.stored) // settings.JUDGED_FRAMES or 1)
    return mask_cause(np.sum(parallel_map(measure, some), axis=0))


def _fit_look(
    stack: Stack, group: Indices, coarse: CoarseFit, waves: float, levels: Levels, rng: Generator
) -> Look:
    pictures, noise, tails = fit_stack(stack, group, coarse.hidden, coarse.scores, levels.floor)
    # What objects of one sign leave behind is their own faint kind, and no waves.
    waves *= 0 if coarse.one_sided else settings.WAVES
    tolerances = coarse.tolerances.at_least(max(waves, levels.jump))._replace(
        spike=settings.SPIKE * (1 + min(100 * tails, 1)),
        radius=coarse.tolerances.radius * stack.factor,
    )
    return Look(pictures, noise, choose_probes(pictures, noise[0], rng), stack.origin, tolerances)
