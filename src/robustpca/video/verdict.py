"""Whether a fitted background, and the masks that it gives, can be trusted."""

from typing import NamedTuple

import numpy as np

from robustpca.base.types import Array, Flags, Floats
from robustpca.stats.robust import MAD_TO_SD, median
from robustpca.video import settings
from robustpca.video.coarse import CoarseFit
from robustpca.video.filters import blur, grey
from robustpca.video.model import SceneModel, in_units
from robustpca.video.step import Pose, split

CAMERA = "the camera moves too far to be followed"
NO_SCENE = "every frame is black, blank or unlike the model's scene"
COVERED = "objects cover most of the scene for most of the time"
UNEXPLAINED = "no background explains the frames, as with waves, a dense crowd or a restless camera"
MARGINAL = "what is masked hardly stands out from the scene's own motion, as in waves or leaves"


class Leftover(NamedTuple):
    """The size of what neither the background nor the masks explain."""

    raw: float
    smooth: float  # of its local means
    slow: float  # of the part of those that lasts from one sampled frame to the next


def measure_leftover(coarse: CoarseFit) -> Leftover:
    residuals = grey(coarse.residuals)
    free = ~coarse.hidden & ~np.isnan(residuals)
    residuals = np.where(free, residuals, 0)
    pooled = np.array([blur(one) for one in residuals]) * free
    sums = np.vdot(residuals, residuals), np.vdot(pooled, pooled), np.vdot(pooled[1:], pooled[:-1])
    return Leftover(*np.sqrt(np.maximum(sums, 0) / max(np.count_nonzero(free), 1)).tolist())


def find_cause(coarse: CoarseFit, leftover: Leftover) -> str:
    """Why the coarse fit is unreliable, or ""."""
    picture = grey(coarse.background.pictures[0])
    if picture.size < 100:
        return ""
    detail = _rms(picture - blur(picture, 3))
    if (cover := median(coarse.masks.mean(axis=(1, 2)))) > settings.COVERED:
        return COVERED
    if _hidden_scene(coarse) > 1.4 * _rms(picture - blur(picture)):
        return COVERED
    raw, smooth, slow = leftover
    # A few objects that stand clear of the leftover are still found. Those of one sign leave their
    # own faint kind behind, as firing cells do, and so may be more.
    contrast = coarse.tolerances.darker / settings.SHADOW_CONTRAST
    if contrast > settings.CLEAR * smooth and cover < (0.1 if coarse.one_sided else 0.05):
        return ""
    moves = slow > max(settings.LEFTOVER * detail, raw / 2, 0.01)
    unrelated = smooth > max(4 * detail, 0.6 * raw)
    return UNEXPLAINED if moves or unrelated else ""


def measure_mask(
    scene: SceneModel, pose: Pose, frame: Array, ignored: Flags | None, mask: Flags
) -> Floats:
    """What `mask_cause` judges a frame by. The measures of several frames add up."""
    layers = np.empty((2, *frame.shape), scene.picture.dtype)
    firm = split(scene, pose, frame, ignored, 0.5, layers)
    changes = np.nan_to_num(grey(in_units(layers[1, ::8], scene.unit)))
    left, objects = changes * ~mask[::8], changes[mask[::8]]
    sought = mask.size - (0 if ignored is None else np.count_nonzero(ignored))
    areas = sought, np.count_nonzero(mask), np.count_nonzero(firm)
    energies = [np.vdot(one, one) for one in (objects.clip(0), objects.clip(max=0), left)]
    return np.array([*areas, *energies, np.vdot(left[:, 1:], left[:, :-1])])


def mask_cause(measures: Floats, doubted: bool = False) -> str:
    """Why masks are unreliable, or "". Those that were `doubted` must be clearly better.

    Against white noise the thresholds hold, and a faint region is a faint object. So it is in a
    specimen of one sign, which leaves its own faint kind behind.
    """
    sought, masked, firm, brighter, darker, energy, shared = measures
    slack = 1 + doubted / 4
    if slack * masked > settings.MASKED * sought:
        return COVERED
    marginal = masked * slack > settings.NOTABLE * sought and firm < slack * settings.FIRM * masked
    specimen = max(brighter, darker) > settings.SPECIMEN * min(brighter, darker)
    white = slack * shared <= settings.WHITE * energy
    return MARGINAL if marginal and not white and not specimen else ""


def _hidden_scene(coarse: CoarseFit) -> float:
    """The detail that shows under the masks in both halves of the time, over most of the frame.

    Objects have none that stays in place. So it is the scene, and the picture shows the objects.
    """
    shown = np.where(coarse.masks, grey(coarse.residuals + coarse.background.pictures[0]), np.nan)
    first, second = (median(half, 0) for half in np.array_split(shown, 2))
    if np.isnan(first + second).mean() > 0.5:
        return 0.0
    first, second = first - blur(first), second - blur(second)
    shared = np.nan_to_num(median(first * second))
    # Objects that follow one another down a lane share a little.
    return float(MAD_TO_SD * shared**0.5) if shared > median((first - second) ** 2) else 0.0


def _rms(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(np.sqrt(known @ known / max(len(known), 1)))
