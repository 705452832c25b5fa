"""Changes of light that no smooth gain explains: a camera's curve, and the shadows of clouds."""

from itertools import repeat

import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.stats.robust import median
from robustpca.video import settings
from robustpca.video.filters import blur, grey, shrink


def light_courses(changes: Floats, gains: Floats, long: bool) -> Floats:
    """The courses of a response to light that is no plain gain, and of a `long` recording's ageing.

    Each must be followed by a wide part of the picture, as no object's is.
    """
    count, trend = len(gains), np.linspace(-1, 1, len(gains))
    light = np.log(gains) - np.log(gains).mean()
    tried = [light**power for power in (1, 2, 3) if light.std() > settings.CHANGING_LIGHT]
    tried += [trend**power for power in (1, 2, 3) if long]
    if not tried or count < 4 * len(tried):
        return np.empty((count, 0))
    courses = np.linalg.qr(np.column_stack([np.ones(count), *tried])).Q[:, 1:]
    centred = (changes - changes.mean(axis=0)).reshape(count, -1)
    shares = (courses.T.astype(centred.dtype) @ centred) ** 2
    left = ((centred**2).sum(axis=0) - shares.sum(axis=0)) / (count - len(tried) - 1)
    followed = np.mean(shares > settings.FOLLOWED**2 * left + 1e-12, axis=1) > settings.FOLLOWING
    return courses[:, followed] * count**0.5


def cloud_courses(frames: Floats, picture: Floats) -> tuple[Floats, Flags]:
    """The courses of light that changes in wide patches, and where it shows in each frame.

    Light keeps the scene's detail, which an object hides. `frames` are under the picture's gain.
    """
    (count, height, width, _), side = frames.shape, settings.LIGHT_BLOCK
    seen, still = grey(frames), grey(picture)
    nothing = np.empty((count, 0)), np.zeros(seen.shape, bool)
    if min(height, width) < 6 * side or not median(still) > 0:
        return nothing

    def means(values: Floats) -> Floats:
        return shrink(np.nan_to_num(values)[..., None], side)[..., 0]

    with np.errstate(divide="ignore", invalid="ignore"):
        gains = np.nan_to_num(
            np.log([means(one) / means(still) for one in seen]), posinf=0, neginf=0
        )
    if np.mean(gains.std(axis=0) > settings.CHANGING_LIGHT) < settings.CLOUDED:
        return nothing
    own, details = still - blur(still), [one - blur(one) for one in seen]
    shared, energy = (
        np.array([means(one * other) for one, other in zip(details, others, strict=False)])
        for others in (repeat(own), details)
    )
    kept = shared > settings.KEPT_DETAIL * np.sqrt(energy * means(own**2))
    # What is added, as a glowing specimen is, leaves the detail's strength as it was.
    scaled = (shared / (means(own**2) + 1e-30) - 1) * kept
    gains = gains * kept
    if np.mean(gains.std(axis=0) > settings.CHANGING_LIGHT) < settings.CLOUDED or np.vdot(
        scaled, gains
    ) < SCL * np.vdot(gains, gains):
        return nothing
    courses, sizes, _ = np.linalg.svd(
        (gains - gains.mean(axis=0)).reshape(count, -1), full_matrices=False
    )
    strong = sizes / gains.size**0.5 > settings.CHANGING_LIGHT / FINE
    lit = kept.repeat(side, 1).repeat(side, 2)[:, :height, :width]
    return courses[:, strong] * count**0.5, lit


SCL = 0.3
FINE = 10
