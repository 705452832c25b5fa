"""Tell the looks of a scene apart: night and day, the two sides of a cut, a lamp on and off."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from robustpca.base.types import Floats, Indices
from robustpca.stats.robust import median, quantile
from robustpca.video import settings
from robustpca.video.align import detail, tile_misfits
from robustpca.video.filters import blur, grey, label, shrink, shrink_factor
from robustpca.video.scores import LIGHTING, OFFSET, probe_design, regress


class Thumbnail(NamedTuple):
    """The scene at one time, as a grey thumbnail."""

    picture: Floats
    wavering: Floats  # how much each pixel moves by itself at that time


def thumbnail(frame: Floats) -> Floats:
    return grey(shrink(frame, shrink_factor(frame.shape, settings.THUMBNAIL_PIXELS)))


def group_frames(frames: Floats, floor: float) -> list[Indices]:
    """The frames of each look, the commonest first. Looks part at a sudden, lasting change."""
    count, length = len(frames), settings.LOOK_FRAMES
    if count < 2 * length:
        return [np.arange(count)]
    thumbnails = np.array([thumbnail(frame) for frame in frames])
    views = []
    for start in np.linspace(0, count - length, count // length, dtype=int):
        stretch = thumbnails[start : start + length]
        steps = [change(*stretch[index::2]) for index in (0, 1)]
        views.append(Thumbnail(median(stretch[1:], 0), np.minimum(*steps) + floor))
    # What moves all the time, such as a dense specimen, moves as far between any two stretches.
    usual = median(np.array([view.wavering for view in views]), 0)
    if len(views) > 6:
        far = np.array([change(a.picture, b.picture) for a, b in pairwise(views[::2])])
        far = quantile(far, 0.3, 0)  # The others may lie across cuts.
        usual = np.maximum(usual, np.maximum(far, quantile(far, 0.75)))
    views = [Thumbnail(picture, np.maximum(wavering, usual)) for picture, wavering in views]
    leaders: list[Thumbnail] = []
    # The stretch between two that are compared may hold the change itself.
    for pair in zip(views, views[2:] or views[1:], strict=False):
        if differ(*pair):
            for view in pair:
                if len(leaders) < settings.MOST_LOOKS and all(differ(view, old) for old in leaders):
                    leaders.append(view)
    if len(leaders) < 2:
        return [np.arange(count)]
    misfits = [[_misfit(view.picture, seen) for view in leaders] for seen in thumbnails]
    groups = [np.flatnonzero(np.argmin(misfits, axis=1) == look) for look in range(len(leaders))]
    return sorted((group for group in groups if len(group) > 2), key=len, reverse=True)


def _misfit(picture: Floats, seen: Floats) -> float:
    """A dimmed day fits the night about as well as the night does, so brightness counts too."""
    plain = np.nan_to_num(np.abs(picture - seen)).mean()
    return float(change(picture, seen).mean() * plain**0.25)


def differ(one: Thumbnail, other: Thumbnail) -> bool:
    """Whether all of the picture has changed, or a wide part has and kept its detail.

    An object leaves some of the scene as it was, and hides the detail of the rest.
    """
    known = ~np.isnan(one.picture + other.picture)
    if known.sum() < 100:
        return False
    span = min(np.ptp(view.picture[known]) for view in (one, other))
    wavering = np.maximum(one.wavering, other.wavering).clip(0.01 * np.ptp(one.picture[known]))
    lit = np.maximum(change(one.picture, other.picture), change(other.picture, one.picture))
    plain = blur(np.nan_to_num(np.abs(one.picture - other.picture)), 1.5)
    slack = wavering.clip(settings.EXPOSURE_BEND * span)
    same = np.mean(blur(np.minimum(lit, plain) / slack, 2.5)[known] < 1.3)
    # Two scenes are equally bright in places, but their detail matches nowhere.
    if same < settings.CUT:
        misfits = tile_misfits(*(detail(view.picture[..., None]) for view in (one, other)))
        if same < settings.LOOK_AREA or np.mean(misfits < 0.5) < 0.1:
            return True
    changed = (plain > settings.LOOK_CHANGE * wavering) & known
    unlit = changed & (2 * lit > settings.LOOK_CHANGE * wavering)  # what no smooth gain explains
    first, second = (np.nan_to_num(view.picture - blur(view.picture)) for view in (one, other))
    regions = label(changed)[1][unlit]
    # Where the exposure has changed around an object, the strong change is the object's.
    strong = (plain > settings.LOOK_CHANGE * slack)[unlit]
    kept = np.bincount(regions, (np.sign(first * second)[unlit] - settings.KEPT_DETAIL) * strong)
    areas = np.minimum(np.bincount(regions), 2 * np.bincount(regions, strong))
    return bool(np.any((areas > settings.LOOK_AREA * known.sum()) & (kept > 0)))


def change(picture: Floats, seen: Floats) -> Floats:
    """How far a thumbnail is from another around each pixel, but for a smooth gain."""
    places = np.indices(picture.shape).reshape(2, -1)
    design, _ = probe_design(picture.reshape(1, -1, 1), np.ones(1), places, picture.shape)
    some = np.flatnonzero(~np.isnan(picture + seen))[:: picture.size // 400 + 1]
    relit = picture
    if len(some):
        scores, _ = regress(
            300.0 * seen.ravel()[some].astype(float),
            300 * design[:, some],
            np.arange(LIGHTING) != OFFSET,
        )
        relit = (scores @ design).reshape(picture.shape)
    return blur(np.nan_to_num(np.abs(relit - seen)), 1.5)
