"""Changes of light that no smooth gain explains: a camera's curve, and the shadows of clouds."""

import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.stats.robust import median
from robustpca.video import settings
from robustpca.video.filters import blur, grey, shrink


def light_courses(changes: Floats, gains: Floats, long: bool) -> Floats:
    """The courses of a response to light that is no plain gain, and of a `long` recording's ageing.

    Each must be followed by a wide part of the picture, as no object's is.
    """
    count, light = len(gains), np.log(gains) - np.log(gains).mean()
    tried = [light**power for power in (1, 2, 3) if light.std() > settings.CHANGING_LIGHT]
    time = np.linspace(0, np.pi, count)
    tried += [np.cos(turns * time) for turns in range(1, count // settings.AGEING_FRAMES) if long]
    if not tried or count < 3 * len(tried):
        return np.empty((count, 0))
    smooth = np.linalg.qr(np.column_stack([np.ones(count), *tried])).Q[:, 1:]
    centred = (changes - changes.mean(axis=0)).reshape(count, -1)
    parts = smooth.T.astype(centred.dtype) @ centred
    turn = np.linalg.eigh(parts @ parts.T).eigenvectors[:, ::-1]
    shares = (turn.T @ parts) ** 2
    left = ((centred**2).sum(axis=0) - shares.sum(axis=0)) / (count - len(tried) - 1)
    followed = np.mean(shares > settings.FOLLOWED**2 * left + 1e-12, axis=1) > settings.FOLLOWING
    return smooth @ turn[:, followed] * count**0.5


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

    def varies(gains: Floats) -> bool:
        return bool(np.mean(gains.std(axis=0) > settings.CHANGING_LIGHT) > settings.CLOUDED)

    with np.errstate(divide="ignore", invalid="ignore"):
        gains = np.log([means(one) / means(still) for one in seen])
    if not varies(gains := np.nan_to_num(gains, posinf=0, neginf=0)):
        return nothing
    own, details = still - blur(still), [one - blur(one) for one in seen]
    shared = np.array([means(one * own) for one in details])
    energy, usual = np.array([means(one**2) for one in details]), means(own**2) + 1e-30
    kept = shared > settings.KEPT_DETAIL * np.sqrt(energy * usual)
    gains *= kept
    # Light scales the detail, which a glowing specimen does not; and it spans several blocks.
    least = settings.LIGHT_LIKE * np.vdot(gains, gains)
    scales = np.vdot(shared / usual - 1, gains) > least
    if not (varies(gains) and scales and np.vdot(gains[:, 2:], gains[:, :-2]) > least):
        return nothing
    centred = (gains - gains.mean(axis=0)).reshape(count, -1)
    courses, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    strong = sizes / gains.size**0.5 > settings.FAINTEST_CLOUD
    lit = kept.repeat(side, 1).repeat(side, 2)[:, :height, :width]
    return courses[:, strong] * count**0.5, lit
