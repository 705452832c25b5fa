"""Mend the median picture where it shows a crowd, or someone who stayed."""

import cv2
import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.stats.robust import median, quantile
from robustpca.video import settings
from robustpca.video.filters import blur, close, dilate, erode, grey, label
from robustpca.video.mask import polarity


def crowds(frames: Floats, floor: float) -> Flags:
    """Where a patch that is mostly covered differs from the view of it that recurs most."""
    count, height, width, channels = frames.shape
    side = settings.PATCH
    if count < 12:
        return np.zeros(frames.shape[:3], bool)
    margins = [(0, 0), (0, -height % side), (0, -width % side), (0, 0)]
    changes = np.pad((frames - median(frames, 0)).astype(np.float32), margins, "symmetric")
    tiles = changes.reshape(count, -1, side, changes.shape[2] // side, side * channels)
    patches = tiles.transpose(1, 3, 0, 2, 4).reshape(-1, count, side * side * channels)
    missing = np.isnan(patches)
    patches[missing], absent = 0, missing.mean(axis=2) > 0.3
    squares = np.where(absent, np.inf, (patches**2).sum(axis=2))
    # Every other frame is a candidate. Only frames at other times can bear it out: the later the
    # better, and a tie goes to the start.
    distances = squares[:, ::2, None] + squares[:, None] - 2 * patches[:, ::2] @ patches.mT
    times = np.linspace(0, 1, count, dtype=np.float32)
    lags = np.abs(times[::2, None] - times)
    others = np.where(lags > settings.GLIMPSE, distances, np.inf)
    radii = np.sort(others)[..., max(int(settings.GLIMPSE * count / 2), 1)].min(axis=1)
    radii = radii.clip(max(np.median(radii), 2 * (floor * side) ** 2)).clip(max=1e30)
    with np.errstate(over="ignore"):
        alike = 1 / (1 + (others / (2 * radii[:, None, None])) ** 2)
    support = np.log((alike * (0.3 + 2 * lags) * (1 - times / 5)).sum(axis=2) + 0.3)
    # Neighbouring patches are mostly free at the same times.
    support = blur(support.reshape(tiles.shape[1], tiles.shape[3], -1), 1.5).reshape(support.shape)
    best = np.where(absent[:, ::2], -np.inf, support).argmax(axis=1)
    covered = distances[np.arange(len(best)), best] > settings.SAME_VIEW**2 * radii[:, None]
    covered &= (median(np.where(absent, np.nan, squares), 1) > settings.CROWD * radii)[
        :, None
    ] & ~absent
    # In a swarm no patch is ever free, and a lone object may come back the same way. There the
    # median is right, and many values lie within the noise of it.
    ordered, quarter = np.sort(patches[..., ::5], axis=1), count // 4
    spread = median((ordered[:, quarter:] - ordered[:, :-quarter]).min(axis=1), 1) / 0.4 + floor
    noise = np.minimum(spread, (radii / 2 / patches.shape[2]) ** 0.5)[:, None]
    disputed = np.abs(patches[np.arange(len(best)), 2 * best]) > settings.OUTLIER * noise
    backing = (np.abs(patches) < noise[..., None]).mean(axis=1)
    covered &= ((backing - settings.BACKING) * disputed).sum(axis=1, keepdims=True) <= 0
    covered = covered.T.reshape(count, tiles.shape[1], -1).repeat(side, 1).repeat(side, 2)
    return covered[:, :height, :width]


def remove_ghosts(
    frames: Floats, picture: Floats, tolerance: float, calm: Flags
) -> tuple[Floats, Flags]:
    """The mended picture, and where it was mended.

    Its candidates are stretches of the recording, and each pixel's darkest and brightest values.
    """
    length, mended = max(int(settings.GLIMPSE * len(frames)), 3), np.zeros(picture.shape[:2], bool)
    if len(frames) < 2 * length:
        return picture, mended
    frames, candidates, first = np.where(np.isnan(frames), picture, frames), [], picture
    for start in np.unique(np.linspace(0, len(frames) - length, 15, dtype=int)):
        candidate = median(stretch := frames[start : start + length], 0)
        candidates.append((candidate, grey(np.abs(stretch - candidate).mean(axis=0))))
    # Nobody stands as still as the scene. So a picture that no frame is near is someone's blur.
    nearest = blur(
        quantile(
            np.array([blur(grey(np.abs(one - picture))) for one in frames]), settings.GLIMPSE, 0
        )
    )
    waverings = np.array([blur(wavering, 2) for _, wavering in candidates])
    best = waverings.argmin(axis=0)
    stillest = np.choose(best[..., None], [candidate for candidate, _ in candidates])
    blurred = (
        nearest > settings.BLURRED * np.maximum(waverings.min(axis=0), median(nearest))
    ) & calm
    blurred = dilate(blurred, 2) & (grey(np.abs(stillest - picture)) > tolerance)
    picture, mended = np.where(blurred[..., None], stillest, picture), blurred
    ordered = np.sort(frames, axis=0)
    for end in (ordered, ordered[::-1]):
        outer, candidate, inner = end[
            np.round(np.array([0.02, 0.08, 0.16]) * (len(end) - 1)).astype(int)
        ]
        candidates.append((candidate, grey(np.abs(outer - inner)) / 4))
    # Where objects only darken, or only brighten, the other end of the values is the scene, and
    # needs no outline: it wins wherever it is smoother.
    if side := polarity(grey(ordered[[len(ordered) // 16, -1 - len(ordered) // 16]] - picture)):
        candidate, wavering = candidates[-1 if side < 0 else -2]
        difference = grey(np.abs(candidate - picture))
        rough, smooth = (blur(np.nan_to_num(_edges(one)) ** 2, 3) for one in (picture, candidate))
        smoother = (
            (rough > settings.OUTLINE * smooth)
            & (wavering < settings.STILLNESS * difference)
            & calm
        )
        # A ghost is a spot. Where the two differ widely, the candidate shows opposite objects.
        smoother &= blur(np.nan_to_num(difference), settings.PATCH) < tolerance
        picture, mended = np.where(smoother[..., None], candidate, picture), mended | smoother
    for index, (candidate, wavering) in enumerate(candidates):
        # Over a wide area, the darkest and brightest values are those of a swarm.
        largest = mended.size / (10 if index >= len(candidates) - 2 else 1)
        ghosts = find_ghosts(picture, candidate, wavering, tolerance, largest)
        picture, mended = np.where(ghosts[..., None], candidate, picture), mended | ghosts
    # Someone who stayed comes and goes once or twice, and a branch's tip all the time.
    if 0 < mended.mean() < settings.SWAY_TIP:
        gone = (grey(np.abs(frames - picture) - np.abs(frames - first)) < 0).astype(np.float32)
        flips, away = (blur(np.abs(one).sum(axis=0), 3) for one in (np.diff(gone, axis=0), gone))
        mended &= flips <= settings.SWAY_FLIPS * away
    return np.where(mended[..., None], picture, first), mended


def find_ghosts(
    picture: Floats, candidate: Floats, wavering: Floats, tolerance: float, largest: float
) -> Flags:
    """Where two pictures differ, the one with edges along the outline shows an object."""
    difference = grey(np.abs(candidate - picture))
    differs = blur((difference > tolerance).astype(np.float32)) > 0.5
    if not (differs & (wavering < settings.STILLNESS * difference)).any():
        return np.zeros_like(differs)
    inside = close(differs, 2, np.inf)
    count, labels = label(inside)
    nearest = dilate(labels.astype(np.float32), 4).astype(int)
    outline, around = dilate(inside, 1) & ~erode(inside, 1), dilate(inside, 4) & ~dilate(inside, 2)

    def mean(values: Floats, where: Flags) -> Floats:
        owners = nearest[where]
        sums = np.bincount(owners, np.nan_to_num(values[where]), count)
        return sums / np.bincount(owners, minlength=count).clip(1)

    edges, size = _edges(picture), mean(difference, inside)
    lead = edges - _edges(candidate)
    ghost = mean(lead.clip(0), outline) > settings.OUTLINE * mean((-lead).clip(0), outline)
    ghost &= np.bincount(nearest[outline], minlength=count) >= 20
    ghost &= np.bincount(labels[inside], minlength=count) <= largest
    # Else the picture's detail merely carries on, and the candidate shows a plain object over it.
    ghost &= mean(edges, outline) > settings.RELIEF * mean(edges, around)
    ghost &= mean(difference, around) < settings.SPILL * size
    # What passes by is blurred in a stretch's median, and has no outline either.
    ghost &= mean(wavering, inside) < settings.STILLNESS * size
    return dilate(ghost[labels] & inside, 2)


def _edges(picture: Floats) -> Floats:
    down, across = cv2.Sobel(picture, -1, 0, 1), cv2.Sobel(picture, -1, 1, 0)
    return grey(np.sqrt(down**2 + across**2).reshape(picture.shape))
