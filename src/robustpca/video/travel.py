"""Tell a soft object that travels from a light that changes in one place."""

import numpy as np
from scipy import ndimage

from robustpca.base.types import Flags, Floats, Indices
from robustpca.video.filters import blur, grow, regions
from robustpca.video.order import DEVIATIONS_A_MEDIAN, gradual, middle, running_middle
from robustpca.video.plate import CLEAR, MARGIN

# What stays in place has one look, which holds this share of its energy. A Gaussian spot falls
# short of that once it has moved by about three of its deviations.
ONE_LOOK = 0.8
# What travels adds in front what it takes away behind, so under this share of its change is net.
# The share is 1 for one light, and over 0.6 for two that vary independently.
NET_CHANGE = 0.5
# Change is taken over this share of a region's life, so that a slow one stands clear of the noise.
LAG = 0.125
# A region needs this many frames, and as many pixels in each, to show a movement.
FEWEST = 3
# What creeps over more than this share of the frame is light or shadow.
LARGEST_TRACK = 0.25
# A creeping object's centre spreads over this many of its radii: a path of three deviations.
SHORTEST_PATH = 0.85
# A pixel is clear of a creeping object in at least this share of the frames.
CLEAR_SHARE = 0.05
# Pixels around a soft object in which it is lost in the noise, yet would tint the background.
SKIRT = 3


def travelling(residual: Floats, changes: Flags) -> Flags:
    """The parts of `changes`, joined in space and time, that move across the picture."""
    labels, count = ndimage.label(changes)
    travels = np.bincount(labels[changes], minlength=count + 1) >= FEWEST**2
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if travels[label]:
            inside = labels[box] == label
            track = inside.any(axis=0)
            travels[label] = _travels(residual[box][:, track].astype(float), inside[:, track])
    return travels[labels]


def with_skirts(hidden: Flags, soft: Flags) -> Flags:
    """Hide soft objects too, and their faint skirts wherever the scene still gets to show."""
    if not soft.any():
        return hidden
    hidden = hidden | soft
    for radius in range(1, SKIRT + 1):
        wider = hidden | grow(soft, radius)
        hidden = np.where((~wider).mean(axis=0) > CLEAR_SHARE, wider, hidden)
    return hidden


def creeping(frames: Floats) -> Flags:
    """What is hidden by soft objects so slow that the plate and its noise would take them in."""
    hidden = np.zeros(frames.shape, bool)
    labels, _ = regions(grow(blur(gradual(running_middle(frames))) > 0.5, MARGIN))
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        track = labels[box] == label
        values = frames[:, *box][:, track].astype(float)
        if track.sum() > LARGEST_TRACK * labels.size:
            continue
        if not _travels(values - values.mean(axis=0), np.ones(values.shape, bool)):
            continue
        # The empty scene is the darkest look or the brightest: whichever leaves a compact object.
        dark, bright = np.quantile(values, [CLEAR_SHARE, 1 - CLEAR_SHARE], axis=0)
        excesses = values - dark, bright - values
        paths = [_path(excess, np.argwhere(track)) for excess in excesses]
        if max(paths) > SHORTEST_PATH:
            # Second differences drop a slow change, and hold 6 times the variance of the noise.
            noise = DEVIATIONS_A_MEDIAN * middle(np.abs(np.diff(values, 2, axis=0))) / 6**0.5
            hidden[:, *box][:, track] = excesses[np.argmax(paths)] > CLEAR * noise
    # Noise passes the test too, but only in lone pixels.
    return hidden & (blur(hidden) > 0.5) if hidden.any() else hidden


def _path(excess: Floats, places: Indices) -> float:
    """The deviation of the centre of `excess`, (frames, pixels), over its radius."""
    weights = excess.clip(min=0) ** 2 + 1e-30
    masses = weights.sum(axis=1)
    centres = weights @ places / masses[:, None]
    centre = masses @ centres / masses.sum()
    between = masses @ ((centres - centre) ** 2).sum(axis=1)
    within = weights.sum(axis=0) @ ((places - centre) ** 2).sum(axis=1) - between
    return float(np.sqrt(between / max(within, 1e-30)))


def _travels(values: Floats, inside: Flags) -> bool:
    """Judge one region from the (frames, pixels) of its track."""
    if len(values) < FEWEST:
        return False
    lag = max(int(LAG * len(values)), 1)
    change = (values[lag:] - values[:-lag]) * (inside[lag:] | inside[:-lag])
    change *= np.abs(change)
    if np.abs(change.sum(axis=1)).sum() >= NET_CHANGE * np.abs(change).sum():
        return False
    looks = values * inside
    energies = np.linalg.eigvalsh(looks @ looks.T)
    return bool(energies[-1] < ONE_LOOK * energies.sum())
