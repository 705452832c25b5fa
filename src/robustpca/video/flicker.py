"""Tell changes of the scene itself from objects, so that the solver gets to see them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from robustpca.base.types import Flags, Floats
from robustpca.video.filters import blur, edge_strength, regions

# A patch of light covers at least this share of the frame, and a blinking light at most that.
LIGHT_AREA, BLINKING_AREA = 0.01, 0.1
# Its gain changes by less than this share of its peak from pixel to pixel; an outline, by 0.3.
SOFT_SLOPE = 0.15
# A switched light changes over this share of the frame. There, frame and plate still agree on the
# sign of the detail, on a scale from 0 for an object to 1 for a perfect copy.
SWITCHED_AREA, KEPT_DETAIL = 0.25, 0.4
# A frame that differs from the plate in this share of its pixels follows a cut or a blackout.
OTHER_SCENE = 0.95
# A change is gradual if it is this many times its largest step between two sampled frames.
GRADUAL_STEPS = 5.0
# A blinking light is on in this share of the frames and switches this often, and two patterns
# (lights may overlap) hold this share of its looks. Traffic switches too, but in ever new patterns.
LIT_SHARE, BLINKS, PATTERN_ENERGY = 0.05, 6, 0.85


def own_changes(frames: Floats, plate: Floats, hidden: Flags) -> tuple[Flags, Flags]:
    """What is hidden but is no object, and which pixels of that are blinking lights."""
    residual = frames - plate
    lights = _blinking(residual, hidden)
    own = _soft_light(residual, plate, hidden) | _switched(frames, plate, hidden)[:, None, None]
    own |= lights | _drifting(residual, hidden)
    return own, lights


def _soft_light(residual: Floats, plate: Floats, hidden: Flags) -> Flags:
    """The hidden regions that are only the plate under more or less light, as from a lamp."""
    labels, count = regions(hidden)
    soft = np.bincount(labels[hidden], minlength=count) >= LIGHT_AREA * plate.size
    if not soft.any():
        return np.zeros_like(hidden)
    gain = blur(residual * plate) / np.maximum(blur(plate**2), 1e-12)
    slope = edge_strength(gain)
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if soft[label]:
            inside = labels[box] == label
            steepest = np.quantile(slope[box][inside], 0.95)
            soft[label] = steepest < SOFT_SLOPE * np.abs(gain[box][inside]).max()
    return soft[labels]


def _switched(frames: Floats, plate: Floats, hidden: Flags) -> Flags:
    """The frames that are largely hidden yet show the plate's detail, or show another scene."""
    areas = hidden.mean(axis=(1, 2))
    switched = areas > SWITCHED_AREA
    detail = plate - blur(plate)
    for index in np.flatnonzero(switched):
        expected = detail[hidden[index]]
        signs = np.sign(frames[index] - blur(frames[index]))[hidden[index]]
        switched[index] = signs @ expected > KEPT_DETAIL * np.abs(expected).sum()
    return switched | (areas > OTHER_SCENE)


def _drifting(residual: Floats, hidden: Flags) -> Flags:
    """What differs from the plate by gradual change: an object comes in one step."""
    drifts = np.zeros_like(hidden)
    covered = hidden.any(axis=0)
    if len(residual) > 2 * GRADUAL_STEPS and covered.any():
        # A running median of five drops what passes by, and keeps steps and slopes.
        lines = residual[:, covered]
        padded = np.pad(lines, [(2, 2), (0, 0)], mode="symmetric")
        steady = np.sort(sliding_window_view(padded, 5, axis=0))[..., 2]
        steps = np.abs(np.diff(steady, axis=0)).max(axis=0)
        gradual = np.ptp(steady, axis=0) > GRADUAL_STEPS * steps
        drifts[:, covered] = gradual & (np.abs(lines - steady) < 2 * steps)
    return blur(drifts) > 0.5


def _blinking(residual: Floats, hidden: Flags) -> Flags:
    """The pixels of lights that go on and off: they switch often, and always show one pattern."""
    labels, count = regions(hidden.mean(axis=0) > LIT_SHARE)
    is_light = np.zeros(count, bool)
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        inside = labels[box] == label
        if inside.sum() > BLINKING_AREA * labels.size:
            continue
        lit = hidden[:, *box][:, inside].mean(axis=1) > 0.5
        values = residual[:, *box][:, inside].astype(float)
        course = np.linalg.svd(values - values.mean(axis=0), full_matrices=False).U[:, 0]
        if not lit.any() or np.diff(course > 0).sum() < BLINKS:
            continue
        looks = values[lit] / (np.linalg.norm(values[lit], axis=1, keepdims=True) + 1e-30)
        energies = np.linalg.eigvalsh(looks @ looks.T)
        is_light[label] = energies[-2:].sum() > PATTERN_ENERGY * energies.sum()
    return is_light[labels]
