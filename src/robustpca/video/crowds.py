"""Find the background where moving things cover it in most frames, so that the median fails."""

from typing import NamedTuple

import numpy as np

from robustpca.base.types import Array, Flags, Floats
from robustpca.video.order import middle

# The side of a patch in pixels. Objects match one another in one pixel, but hardly in 16.
PATCH = 4
# The background must show through a patch in this share of the frames.
GLIMPSES = 0.125
# Glimpses count if they agree to within twice the usual noise ...
AGREEMENT = 2.0
# ... and the median frame lies this many times further from the median picture.
CROWDING = 4.0
# With no noise, errors of the lighting's fit would pass that test. They stay below this many units.
FAINTEST_CROWD = 0.005
# Glimpses that fill this share of the time from the first to the last are one run.
UNBROKEN = 0.8
# A frame within this share of a look's distance from the median belongs to its run, noise or not.
SAME_LOOK = 0.25
# Frames compared pairwise; the cost grows as their square.
COMPARED_FRAMES = 64


class Plate(NamedTuple):
    picture: Floats
    crowded: Flags  # where the median would not do
    stillest: Floats  # the picture, had unbroken runs been taken too
    spread: float  # how closely a typical patch recurs


def see_through_crowds(frames: Floats, floor: float) -> Plate:
    """The median picture, but each crowded patch takes the look that recurs best."""
    # An odd count has no tie, which would blend the scene with a visitor who stays half the time.
    # Without the middle frame, a look that shows both before and after another one wins.
    if len(frames) % 2 == 0 and len(frames) > 2:
        frames = np.delete(frames, len(frames) // 2, axis=0)
    plate = middle(frames)
    frames = frames[:: -(-len(frames) // COMPARED_FRAMES)]
    glimpses = max(round(GLIMPSES * len(frames)), 4)
    if len(frames) < 3 * glimpses:
        return Plate(
            plate, np.zeros(plate.shape[:2], bool), plate, float(np.median(np.abs(frames - plate)))
        )
    patches = _patches(frames - plate)
    gram = patches @ patches.transpose(0, 2, 1) / patches.shape[2]
    squares = np.diagonal(gram, axis1=1, axis2=2)
    distances = squares[:, :, None] + squares[:, None, :] - 2 * gram
    radii = np.sort(distances)[:, :, glimpses - 1]
    every = np.arange(len(patches))
    best = radii.argmin(axis=1)
    spread = np.sqrt(radii[every, best].clip(min=2 * floor**2) / 2)
    crowded = (spread <= AGREEMENT * np.median(spread)) & (
        np.sqrt(middle(squares.T)) > np.maximum(CROWDING * spread, FAINTEST_CROWD)
    )
    # One unbroken run could as well be someone who stands still: outlines must settle that.
    reach = np.maximum(2 * (AGREEMENT * spread) ** 2, SAME_LOOK**2 * squares[every, best])
    alike = distances[every, best] <= reach[:, None]
    span = len(frames) - alike.argmax(axis=1) - alike[:, ::-1].argmax(axis=1)
    recurs = alike.sum(axis=1) < UNBROKEN * span
    nearest = np.argsort(distances[every, best])[:, :glimpses]
    change = patches[every[:, None], nearest].mean(axis=1) * crowded[:, None]
    where = _picture(np.broadcast_to((crowded & recurs)[:, None], change.shape), plate.shape)
    stillest = plate + _picture(change, plate.shape)
    return Plate(
        np.where(where, stillest, plate), where[..., 0], stillest, float(np.median(spread))
    )


def _patches(frames: Floats) -> Floats:
    """(patches, frames, values of a patch)."""
    count, height, width, channels = frames.shape
    margins = [(0, 0), (0, -height % PATCH), (0, -width % PATCH), (0, 0)]
    padded = np.pad(frames.astype(np.float32), margins, mode="symmetric")
    tiles = padded.reshape(count, padded.shape[1] // PATCH, PATCH, -1, PATCH * channels)
    return tiles.transpose(1, 3, 0, 2, 4).reshape(-1, count, PATCH**2 * channels)


def _picture(patches: Array, shape: tuple[int, ...]) -> Array:
    """Put (patches, values of a patch) back together."""
    height, width, channels = shape
    tiles = patches.reshape(-(-height // PATCH), -1, PATCH, PATCH * channels).swapaxes(1, 2)
    return tiles.reshape(len(tiles) * PATCH, -1, channels)[:height, :width]
