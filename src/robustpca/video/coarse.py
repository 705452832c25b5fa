"""The loop, on a small copy of one look's frames.

The model is frame = gain × picture + components + noise, except under a contiguous mask. Pictures
and noise, scores, and masks are improved in turn, as in DECOLOR (Zhou, Yang and Yu 2013).
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from robustpca.base.threads import parallel_map
from robustpca.base.types import Flags, Floats
from robustpca.stats.robust import MAD_TO_SD, median, quantile
from robustpca.video import settings
from robustpca.video.components import (
    flicker,
    flicker_components,
    scene_components,
    strongest_components,
)
from robustpca.video.filters import blur, dilate, grey, label, local_range
from robustpca.video.levels import Levels
from robustpca.video.light import ageing_components, clipping, cloud_components, curve_components
from robustpca.video.mask import (
    Tolerances,
    find_mask,
    fit_tolerances,
    mask_numbers,
    noise_inflation,
    polarity,
    sight,
    weigh_pixels,
)
from robustpca.video.pictures import (
    Background,
    calm_parts,
    fit_pictures,
    gain_fields,
    surroundings,
    without_hot_spots,
)
from robustpca.video.scores import (
    LIGHTING,
    OFFSET,
    choose_probes,
    fit_scores,
    mean_gain,
    neutral_scores,
    probe_design,
)
from robustpca.video.start import crowds, remove_ghosts


class CoarseFit(NamedTuple):
    """What the small copy says of each frame."""

    scores: Floats
    masks: Flags
    hidden: Flags  # the masks with a margin
    residuals: Floats
    background: Background
    tolerances: Tolerances
    one_sided: bool  # whether nearly all that changes is of one sign, as a specimen is


def fit_coarsely(
    frames: Floats, levels: Levels, rank: int | None, long: bool, rng: Generator
) -> CoarseFit:
    """Start from the still picture under smooth light, and add the components of the scene."""
    lit, floor = rank is None, levels.floor
    most = (rank or min(settings.HIGHEST_RANK, len(frames) // 3)) - 1
    coarse, temporal, calm = _start(frames, levels, most, lit, rng)
    moving, picture = np.zeros_like(frames), coarse.background.pictures[0]
    clouds: Floats = np.empty((len(frames), 0))
    clipped = np.zeros(frames.shape[1:3], bool)
    if lit:
        clouds, shaded = cloud_components(_level(frames, coarse.scores), picture)
        coarse = coarse._replace(hidden=coarse.hidden & ~shaded)
        curve = curve_components(np.nan_to_num(coarse.residuals), mean_gain(coarse.scores), picture)
        temporal = _independent(np.column_stack([curve, temporal]))
        clipped = clipping(frames) if curve.size else clipped
    for turn in range(1, 2 * settings.ROUNDS + 1):
        hidden, noise = coarse.hidden & ~clipped, coarse.background.noise[0]
        changes = np.nan_to_num(coarse.residuals, copy=False) + moving
        if temporal.size:
            flickers, fitted = flicker(changes, temporal)
            hidden, moving = (
                hidden & ~flickers,
                np.where(np.expand_dims(flickers.any(axis=0), -1), fitted, moving),
            )
        reach = settings.OUTLIER * noise[..., None]
        shown = moving + np.where(hidden[..., None], 0, (changes - moving).clip(-reach, reach))
        temporal = (
            scene_components(shown, changes, noise, most)
            if lit
            else strongest_components(shown, most)
        )
        if lit:
            smooth = [curve_components(changes, mean_gain(coarse.scores), picture)]
            smooth += [ageing_components(changes, shown, picture)] if long else []
            temporal = _independent(np.column_stack([clouds, *smooth, temporal]))[:, :most]
        scores = np.column_stack([coarse.scores[:, :LIGHTING], temporal])
        background = _refit(frames, scores, hidden, floor)
        scores = _score(frames, background.pictures, background.noise[0], scores, lit, rng)
        temporal, settled = scores[:, LIGHTING:], scores.shape == coarse.scores.shape
        moving = np.nan_to_num(
            np.tensordot(temporal.astype(frames.dtype), background.pictures[1:], 1), copy=False
        )
        # To hide the faint side of a flicker would keep it from being learnt.
        still = ~dilate(grey(moving).std(axis=0) > background.noise[0], settings.MARGIN)
        tolerances = coarse.tolerances.at_least(levels.jump)
        coarse = _mask(frames - moving, scores, background, tolerances, calm & still)
        if settled and turn >= settings.ROUNDS:
            break
    return coarse._replace(hidden=coarse.hidden & ~clipped)


def _independent(temporal: Floats) -> Floats:
    """Without those that the earlier ones hold."""
    basis, parts = np.linalg.qr(temporal)
    return basis[:, np.abs(parts.diagonal()) > 0.3 * len(temporal) ** 0.5] * len(temporal) ** 0.5


def _start(
    frames: Floats, levels: Levels, most: int, lit: bool, rng: Generator
) -> tuple[CoarseFit, Floats, Flags]:
    """The coarse fit at rank 1, free of crowds and ghosts; what flickers; and what is calm."""
    steady = np.tile(neutral_scores(1), (len(frames), 1))
    tightness, floor = _tightness(frames), levels.floor
    rough = np.full(frames.shape[1:3], max(tightness, floor))
    scores = _score(frames, median(frames, 0)[None], rough, steady, lit, rng)
    # A crowd can mislead that fit, so it stands only if it steadies the frames.
    if _tightness(levelled := _level(frames, scores)) > 0.8 * tightness:
        scores, levelled = steady, frames
    else:
        rough[:] = max(_tightness(levelled), floor, tightness / 10)
        scores = _score(frames, median(levelled, 0)[None], rough, scores, lit, rng)
        levelled = _level(frames, scores)
    hidden = crowds(levelled, floor)
    if frames.shape[-1] == 3:  # The pictures' own fit resists only changes of brightness.
        sizes = np.abs(levelled - median(levelled, 0))
        hidden |= grey(sizes > settings.OUTLIER * MAD_TO_SD * median(sizes, 0) + 2 * floor) > 0
    pictures, noise, _ = _refit(frames, scores, hidden, floor)
    if scores is not steady:
        scores = _score(frames, pictures, noise[0], scores, lit, rng)
        levelled = _level(frames, scores)
    changes = levelled - pictures[0]
    far = np.abs(grey(changes)) > settings.OUTLIER * noise[0]
    tolerances = fit_tolerances(
        list(map(sight, changes, far & _unglaring(pictures[0]))), pictures[0]
    ).at_least(levels.jump)
    usual = median(noise.reshape(len(noise), -1), 1)[:, None, None]
    least = max(settings.OUTLIER * usual.flat[0], tolerances.darker)
    temporal, spots = flicker_components(np.nan_to_num(changes), pictures[0], noise[0], most)
    calm = calm_parts(noise) & ~dilate(spots, settings.MARGIN)
    pictures[0], mended = remove_ghosts(levelled, pictures[0], least, calm)
    noise = np.where(mended, np.minimum(noise, usual), noise)
    return (
        _mask(frames, scores, Background(pictures, noise, 0.0), tolerances, calm),
        temporal,
        calm,
    )


def _unglaring(picture: Floats) -> Flags:
    """The flicker of a bright star says nothing of the objects' contrast."""
    return ~dilate(grey(picture) > settings.GLARE, settings.MARGIN)


def _tightness(frames: Floats) -> float:
    """The span of the tightest quarter of a typical pixel's values."""
    ordered, quarter = np.sort(grey(frames[:, ::4, ::4]), axis=0), max(len(frames) // 4, 1)
    return float(np.nan_to_num(median(np.fmin.reduce(ordered[quarter:] - ordered[:-quarter]))))


def _level(frames: Floats, scores: Floats) -> Floats:
    """The frames as they would be under the picture's own light."""
    offsets = scores[:, OFFSET, None, None, None].astype(frames.dtype)
    return (frames - offsets) / gain_fields(scores, frames.shape[1:], frames.dtype)


def _refit(frames: Floats, scores: Floats, hidden: Flags, floor: float) -> Background:
    return fit_pictures(
        lambda rows: (np.moveaxis(frames[:, rows], -1, 0).copy(), hidden[:, rows]),
        frames.shape[1:],
        scores,
        floor,
    )


def _score(
    frames: Floats, pictures: Floats, noise: Floats, before: Floats, lit: bool, rng: Generator
) -> Floats:
    if len(pictures) == 1:  # Bright spots may flicker, and get no more say than ordinary pixels.
        light = np.nan_to_num(np.abs(grey(pictures[0])))
        noise = np.maximum(noise, median(noise) * light / (quantile(light, 0.75) + 1e-3))
    places = choose_probes(pictures, noise, rng)
    design, scale = probe_design(pictures[:, *places], noise[*places], places, frames.shape[1:])
    pairs = zip(frames[:, *places] / scale, before, strict=True)
    return np.array([fit_scores(values, design, start, lit)[0] for values, start in pairs])


def _mask(
    frames: Floats, scores: Floats, background: Background, tolerances: Tolerances, calm: Flags
) -> CoarseFit:
    """Mask `frames`, from which the components have been taken."""
    picture, gains = background.pictures[0], mean_gain(scores)
    noise = without_hot_spots(background.noise, picture)
    residuals = frames - picture * gain_fields(scores, picture.shape, frames.dtype)
    residuals -= scores[:, OFFSET, None, None, None].astype(frames.dtype)

    def mask(index: int) -> Flags:
        inflation = noise_inflation(
            np.abs(grey(residuals[index, ::4, ::4])) / noise[0, ::4, ::4], gains[index]
        )
        numbers = mask_numbers(tolerances, inflation, gains[index], 1.0)
        evidence = weigh_pixels(residuals[index], picture, noise, numbers)
        return find_mask(evidence, 1.2)  # Unclosed, or fused objects would seem ever larger.

    masks = np.array(parallel_map(mask, range(len(frames))))
    masks &= ~_swaying(residuals, masks, picture, calm)
    hidden = np.array([dilate(one, settings.MARGIN) for one in masks])
    # Where objects only darken or only brighten, their faint parts are hidden too.
    pooled = np.array([blur(one) for one in grey(residuals)])
    around = surroundings(noise[:2])
    # Amid white noise, a lane of more is made by the objects, and what is under it has no sign.
    white = around[1] < settings.WHITE * around[0]
    least = settings.FAINT_HIDDEN * np.where(white, around[1], noise[1])
    if side := polarity((pooled * (np.abs(pooled) > least * white))[:, ::2, ::2]):
        hidden |= (side * pooled > least) & calm
    # A pixel that is hardly ever free keeps the frames that are nearest to the picture.
    rare = hidden.mean(axis=0) > 1 - settings.GLIMPSE
    sizes = grey(np.abs(residuals[:, rare]))
    hidden[:, rare] &= sizes > quantile(sizes, settings.GLIMPSE, 0)
    tolerances = fit_tolerances(list(map(sight, residuals, masks & _unglaring(picture))), picture)
    one_sided = bool(polarity(pooled[:, ::2, ::2], settings.ONE_SIDED**2))
    return CoarseFit(scores, masks, hidden, residuals, background, tolerances, one_sided)


def _swaying(residuals: Floats, masks: Flags, picture: Floats, calm: Flags) -> Flags:
    """Where the masks hold the scene's own detail, moved about, as of a tree in the wind.

    Such masks recur in one place, and what darkens there is balanced by what brightens beside it.
    """
    width, counts = settings.SWAY_WIDTH, masks.astype(np.float32)
    halves = (
        blur(half.sum(axis=0) / max(len(half), 5), width) for half in np.array_split(counts, 2)
    )
    often = np.minimum(*halves) > settings.SWAY_OFTEN
    if not often.any():
        return often
    shown = np.where(masks[..., None], np.nan_to_num(residuals), 0)
    net = np.sum([np.abs(blur(one, width)) for one in shown], axis=0).reshape(picture.shape)
    net, gross = blur(grey(net), width), grey(np.abs(shown).sum(axis=0))
    detail = np.nan_to_num(local_range(grey(picture))) * counts.sum(axis=0)
    gross, detail = (blur(one, 2**0.5 * width) for one in (gross, detail))
    flips = blur(np.abs(np.diff(counts, axis=0)).sum(axis=0), width)
    often &= flips > settings.SWAY_FLIPS * blur(counts.sum(axis=0), width)
    # A branch against the sky only darkens. But it stays small, among others that are restless.
    count, places = label(counts.max(axis=0) > 0)
    tips = (
        ~calm
        & (np.bincount(places.ravel(), minlength=count) < settings.SWAY_TIP * places.size)[places]
    )
    swaying = tips | (net < settings.SWAY_BALANCE * gross) & (gross < settings.SWAY_DETAIL * detail)
    return dilate(often & swaying, int(width))
