"""Tell changes of the scene itself from objects, so that the solver gets to see them."""

import numpy as np
from scipy import ndimage

from robustpca.base.types import Flags, Floats
from robustpca.video.filters import blur, edge_strength, regions
from robustpca.video.order import GRADUAL_STEPS, SMOOTH_STEPS, gradual, largest_step, running_middle
from robustpca.video.travel import travelling, with_skirts

# A patch of light covers at least this share of the frame, and a blinking light at most that.
LIGHT_AREA, BLINKING_AREA = 0.01, 0.1
# Its gain changes by less than this share of its peak from pixel to pixel; an outline, by 0.3.
SOFT_SLOPE = 0.15
# A switched light changes over this share of the frame. There, frame and plate still agree on the
# sign of the detail, on a scale from 0 for an object to 1 for a perfect copy.
SWITCHED_AREA, KEPT_DETAIL = 0.25, 0.4
# A frame that differs from the plate in this share of its pixels follows a cut or a blackout.
OTHER_SCENE = 0.95
# A blinking light is on in this share of the frames and switches this often, and two patterns
# (lights may overlap) hold this share of its looks. Traffic switches too, but in ever new patterns.
LIT_SHARE, BLINKS, PATTERN_ENERGY = 0.05, 6, 0.85


def without_own_changes(frames: Floats, plate: Floats, hidden: Flags) -> tuple[Flags, Flags]:
    """What objects alone hide, and which pixels are blinking lights."""
    residual = frames - plate
    lights = _blinking(residual, hidden)
    # An object with soft edges also looks like light, and comes gradually. But it travels.
    soft = _soft_light(residual, plate, hidden)
    drifts, smooth = _drifting(residual, hidden)
    # Only stretches of a track may be gradual, and each of those alone would seem to stay in place.
    travellers = travelling(residual, (soft | smooth) & hidden & ~lights)
    objects = with_skirts(hidden & ~soft & ~drifts, travellers)
    return objects & ~lights & ~_switched(frames, plate, hidden)[:, None, None], lights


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


def _drifting(residual: Floats, hidden: Flags) -> tuple[Flags, Flags]:
    """What differs from the plate by gradual change, and what by change that is at least smooth."""
    covered = hidden.any(axis=0)
    lines = residual[:, covered]
    steady = running_middle(lines)
    follows = np.abs(lines - steady) < 2 * largest_step(steady)

    def changing_in(steps: float) -> Flags:
        changes = np.zeros_like(hidden)
        changes[:, covered] = gradual(steady, steps) & follows
        return blur(changes) > 0.5

    return changing_in(GRADUAL_STEPS), changing_in(SMOOTH_STEPS)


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
