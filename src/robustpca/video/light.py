"""Changes of light that no smooth gain explains: a camera's curve, and the shadows of clouds."""

import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.stats.robust import median, quantile
from robustpca.video import settings
from robustpca.video.filters import blur, grey, shrink


def curve_components(changes: Floats, gains: Floats, picture: Floats) -> Floats:
    """The temporal components of a response to light that is no plain gain, as over an offset."""
    height = np.nan_to_num(grey(picture) - quantile(grey(picture), 0.1))
    bright = height > np.quantile(height, 0.9)
    if not bright.any():
        return np.empty((len(gains), 0))
    further = median(ratios := grey(changes[:, bright]) / height[bright], 1)
    # Foam or leaves change the bright parts too, but not all alike.
    alike = further.std() > settings.ALIKE * median(np.abs(ratios - further[:, None]))
    light = np.log((gains + alike * further).clip(0.05))
    light -= light.mean()
    tried = [light**power for power in (1, 2, 3) if light.std() > settings.CHANGING_LIGHT]
    temporal = _orthogonal(tried, len(gains))
    return temporal[:, _followed(changes, temporal)]


def clipping(frames: Floats) -> Flags:
    """Where the light often pushes a pixel to the camera's top value, and bends its curve."""
    top = np.nanmax(frames)
    often = (frames == top).any(axis=-1).mean(axis=0) > 2 * settings.GLIMPSE
    return often & (frames > top / 2).any(axis=-1)  # Below that, the curve is straight.


def ageing_components(changes: Floats, shown: Floats, picture: Floats) -> Floats:
    """The slow components of a long recording that scale its detail, as no soft object does.

    `shown` are the changes without the objects.
    """
    time = np.linspace(0, np.pi, len(changes))
    around = (np.arange(len(time)) + np.arange(-2, 3)[:, None]).clip(0, len(time) - 1)
    lasting = median(grey(changes)[around], 0)
    turns = range(1, len(time) // settings.AGEING_FRAMES)
    temporal = _orthogonal([np.cos(turn * time) for turn in turns], len(time))
    patterns, still = np.tensordot(temporal.T, lasting, 1), np.nan_to_num(grey(picture))
    smooth, level = np.array([blur(one) for one in patterns]).reshape(patterns.shape), blur(still)
    expected = smooth * (still - level) / (np.abs(level) + 1e-9)
    size, fine = np.linalg.norm(expected), patterns - smooth
    least = max(settings.LIGHT_LIKE * size, settings.FOLLOWED * fine.std())
    if np.vdot(fine, expected) <= least * size:
        return temporal[:, :0]
    flat = patterns.reshape(len(patterns), -1)
    temporal = temporal @ np.linalg.eigh(flat @ flat.T).eigenvectors[:, ::-1]
    return temporal[:, _followed(shown, temporal)]


def _orthogonal(tried: list[Floats], count: int) -> Floats:
    columns = np.column_stack([np.ones(count), *tried[: count // 4]])
    return np.linalg.qr(columns).Q[:, 1:] * count**0.5


def _followed(changes: Floats, temporal: Floats) -> Flags:
    """Whether a wide part of the picture follows each component, as it follows no object."""
    count, centred = len(changes), (changes - changes.mean(axis=0)).reshape(len(changes), -1)
    shares = (temporal.T.astype(centred.dtype) @ centred) ** 2 / count
    left = ((centred**2).sum(axis=0) - shares.sum(axis=0)) / max(count - len(shares) - 1, 1)
    return np.mean(shares > settings.FOLLOWED**2 * left + 1e-12, axis=1) > settings.FOLLOWING


def cloud_components(frames: Floats, picture: Floats) -> tuple[Floats, Flags]:
    """The temporal components of light that changes in wide patches, and where it shows.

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
    temporal, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    strong = sizes / gains.size**0.5 > settings.FAINTEST_CLOUD
    lit = kept.repeat(side, 1).repeat(side, 2)[:, :height, :width]
    return temporal[:, strong] * count**0.5, lit
