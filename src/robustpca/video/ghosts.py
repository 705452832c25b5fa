"""Take whoever stood still for most of a recording out of its median picture."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from robustpca.base.types import Array, Flags, Floats
from robustpca.video.filters import blur, close, edge_strength, fill_holes, grow, regions
from robustpca.video.order import middle

# The recording is cut into this many stretches; the background must show throughout one.
STRETCHES = 8
# A ghost's outline is at least this many times stronger in the plate than in the rival.
OUTLINE_RATIO = 2.0
# It is also this many times stronger than the plate's edges nearby.
RELIEF = 1.3
# A shorter outline, in pixels, is too little evidence to overrule the majority of frames.
SHORTEST_OUTLINE = 20
# What passes by is blurred in a stretch's median, and has no outline either. So the rival must
# waver by less than this share of its difference from the plate.
STILLNESS = 0.15
# Just outside a ghost the two agree, to within this share. They don't where the difference is only
# the brightest detail under a plain object.
SPILL = 0.07
# Around someone who fidgets there is at most this share of the unrest. Around swaying leaves, which
# a still visitor may have covered for a while, there is as much.
CALM_AROUND = 0.6


def remove_ghosts(
    frames: Floats, plate: Floats, stillest: Floats, tolerance: Floats
) -> tuple[Floats, Flags]:
    """The mended plate, and where it was mended. Differences within `tolerance` don't count.

    Where the plate and a rival picture differ, one of them shows an object: the one with edges
    along the outline of the difference. `stillest` is far stiller than the plate wherever they
    differ, so it wins by any margin. The other rivals are stretches of the recording.
    """
    mended = _restless_ghosts(frames, plate, stillest, tolerance)
    plate = np.where(mended[..., None], stillest, plate)
    rivals = list(_stretches(frames))
    # Twice over, as mending one part of a ghost can lay bare the outline of the rest.
    for _ in range(2):
        for rival, wavering in rivals:
            ghosts = _ghosts(plate, rival, wavering, tolerance)
            plate = np.where(ghosts[..., None], rival, plate)
            mended |= ghosts
        if not mended.any():
            break
    return plate, mended


def _stretches(frames: Floats) -> Iterator[tuple[Floats, Floats]]:
    """The median of each of some overlapping stretches, and how far its frames waver from it."""
    length = max(len(frames) // STRETCHES, 3)
    if len(frames) >= 2 * length:
        for start in np.unique(np.linspace(0, len(frames) - length, 2 * STRETCHES - 1, dtype=int)):
            stretch = frames[start : start + length]
            median = middle(stretch)
            yield median, np.abs(stretch - median).max(axis=-1).mean(axis=0)


class _Regions:
    """The regions in which a rival differs from the plate. Each figure has one entry a region."""

    def __init__(self, plate: Floats, rival: Floats, differs: Flags) -> None:
        self.mask = fill_holes(close(differs, 2), largest=1.0)
        self.labels, self.count = regions(self.mask)
        outline = grow(self.mask, 1) & grow(~self.mask, 1)
        owners = ndimage.maximum_filter(self.labels, 3)[outline]
        edges = _edges(plate)
        lead = (edges - _edges(rival))[outline]
        # Else the plate's detail merely carries on, and the rival shows a plain object over it.
        self.stands_out = _means(edges[outline], owners, self.count) > RELIEF * self.around(edges)
        self.outline = np.bincount(owners, minlength=self.count)
        self.edges_in_plate = np.bincount(owners, lead.clip(min=0), self.count)
        self.edges_in_rival = np.bincount(owners, (-lead).clip(min=0), self.count)

    def inside(self, picture: Floats) -> Floats:
        return _means(picture[self.mask], self.labels[self.mask], self.count)

    def around(self, picture: Floats) -> Floats:
        ring = grow(self.mask, 4) & ~grow(self.mask, 2)
        return _means(picture[ring], ndimage.maximum_filter(self.labels, 9)[ring], self.count)

    def pixels(self, chosen: Flags) -> Flags:
        return grow((chosen & self.stands_out)[self.labels], 2)


def _restless_ghosts(frames: Floats, plate: Floats, rival: Floats, tolerance: Floats) -> Flags:
    """Where the plate shows someone who fidgets, in surroundings that don't."""
    differs = blur(np.abs(rival - plate).max(axis=-1) > tolerance) > 0.5
    if not differs.any():
        return differs
    found, unrest = _Regions(plate, rival, differs), middle(np.abs(frames - plate).max(axis=-1))
    calm_around = found.around(unrest) < CALM_AROUND * found.inside(unrest)
    return found.pixels(calm_around & (found.edges_in_plate > found.edges_in_rival))


def _ghosts(plate: Floats, rival: Floats, wavering: Floats, tolerance: Floats) -> Flags:
    """Where the plate shows an object that a still stretch of the recording lacks."""
    difference = np.abs(rival - plate).max(axis=-1)
    differs = blur(difference > tolerance) > 0.5
    if not (differs & (wavering < STILLNESS * difference)).any():
        return np.zeros_like(differs)
    found = _Regions(plate, rival, differs)
    size = found.inside(difference)
    return found.pixels(
        (found.edges_in_plate > OUTLINE_RATIO * found.edges_in_rival)
        & (found.outline >= SHORTEST_OUTLINE)
        & (found.inside(wavering) < STILLNESS * size)
        & (found.around(difference) < SPILL * size)
    )


def _means(values: Floats, labels: Array, count: int) -> Floats:
    return np.bincount(labels, values, count) / np.bincount(labels, minlength=count).clip(min=1)


def _edges(picture: Floats) -> Floats:
    return edge_strength(np.moveaxis(picture, -1, 0)).max(axis=0)
