"""Take whoever stood still for most of a recording out of its median picture."""

import numpy as np
from scipy import ndimage

from robustpca.base.types import Array, Flags, Floats
from robustpca.video.filters import blur, close, edge_strength, fill_holes, grow, regions
from robustpca.video.order import middle

# The recording is cut into this many stretches; the background must show throughout one.
STRETCHES = 8
# A ghost's outline is at least this many times stronger in the plate than in the rival.
OUTLINE_RATIO = 2.0
# A shorter outline, in pixels, is too little evidence to overrule the majority of frames.
SHORTEST_OUTLINE = 30
# What passes by is blurred in a stretch's median, and has no outline either. So the rival must
# waver by less than this share of its difference from the plate.
STILLNESS = 0.15
# Just outside a ghost the two agree, to within this share. They don't where the difference is only
# the brightest detail under a plain object.
SPILL = 0.1


def remove_ghosts(frames: Floats, plate: Floats, tolerance: Floats) -> tuple[Floats, Flags]:
    """The mended plate, and where it was mended. Differences within `tolerance` don't count.

    Where the plate and a stretch of the recording differ, one of them shows an object: the one with
    edges along the outline of the difference.
    """
    length = max(len(frames) // STRETCHES, 3)
    mended = np.zeros(plate.shape[:2], bool)
    if len(frames) < 2 * length:
        return plate, mended
    starts = np.unique(np.linspace(0, len(frames) - length, 2 * STRETCHES - 1).astype(int))
    rivals = []
    for start in starts:
        stretch = frames[start : start + length]
        rival = middle(stretch)
        rivals.append((rival, np.abs(stretch - rival).max(axis=-1).mean(axis=0)))
    # Twice over, as mending one part of a ghost can lay bare the outline of the rest.
    for _ in range(2):
        for rival, wavering in rivals:
            ghosts = _ghosts(plate, rival, wavering, tolerance)
            plate = np.where(ghosts[..., None], rival, plate)
            mended |= ghosts
        if not mended.any():
            break
    return plate, mended


def _ghosts(plate: Floats, rival: Floats, wavering: Floats, tolerance: Floats) -> Flags:
    difference = np.abs(rival - plate).max(axis=-1)
    differs = blur((difference > tolerance).astype(np.float32)) > 0.5
    if not (differs & (wavering < STILLNESS * difference)).any():
        return np.zeros_like(differs)
    differs = fill_holes(close(differs, 2), largest=1.0)
    labels, count = regions(differs)
    outline = grow(differs, 1) & grow(~differs, 1)
    owners = ndimage.maximum_filter(labels, 3)[outline]
    lead = (_edges(plate) - _edges(rival))[outline]
    in_plate = np.bincount(owners, lead.clip(min=0), count)
    in_rival = np.bincount(owners, (-lead).clip(min=0), count)
    inside = labels[differs]
    size = _means(difference[differs], inside, count)
    around = grow(differs, 4) & ~grow(differs, 2)
    neighbours = ndimage.maximum_filter(labels, 9)[around]
    is_ghost = (
        (in_plate > OUTLINE_RATIO * in_rival)
        & (np.bincount(owners, minlength=count) >= SHORTEST_OUTLINE)
        & (_means(wavering[differs], inside, count) < STILLNESS * size)
        & (_means(difference[around], neighbours, count) < SPILL * size)
    )
    return grow(is_ghost[labels], 2)


def _means(values: Floats, labels: Array, count: int) -> Floats:
    return np.bincount(labels, values, count) / np.bincount(labels, minlength=count).clip(min=1)


def _edges(picture: Floats) -> Floats:
    return edge_strength(np.moveaxis(picture, -1, 0)).max(axis=0)
