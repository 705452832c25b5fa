"""Fit the background's pictures and each pixel's noise, given the scores and what is hidden."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from robustpca.base.threads import parallel_map, spans
from robustpca.base.types import Flags, Floats
from robustpca.stats.robust import MAD_TO_SD, median, quantile
from robustpca.video import settings
from robustpca.video.filters import blur, grey, local_range
from robustpca.video.kernels import sort_columns
from robustpca.video.scores import LIGHTING, OFFSET, coordinates, gain_polynomials, mean_gain

# Gives a copy of some rows, (channels, frames, rows, width), and where they are hidden.
Reader = Callable[[slice], tuple[Floats, Flags]]


class Background(NamedTuple):
    pictures: Floats  # (rank, height, width, channels): the still picture, then the components
    noise: Floats  # (2 or 3, height, width): of the brightness, its local mean, and the colour
    tails: float  # the share of the values that are outliers though not hidden


def gain_fields(scores: Floats, shape: tuple[int, ...], dtype: np.dtype) -> Floats:
    """Each frame's gain at each pixel: (frames, height, width, channels)."""
    powers = coordinates(shape[0])[:, None] ** np.arange(3)
    terms = gain_polynomials(scores, shape).reshape(len(scores), 3, -1)
    return (powers.astype(dtype) @ terms.astype(dtype)).reshape(-1, *shape).clip(0.05)


def fit_pictures(read: Reader, shape: tuple[int, ...], scores: Floats, floor: float) -> Background:
    """Regress each pixel on the scores."""
    terms = np.moveaxis(gain_polynomials(scores, shape), -1, 0)
    powers = coordinates(shape[0])[:, None] ** np.arange(3)

    def fit(rows: slice) -> tuple[Floats, Floats]:
        planes, hidden = read(rows)
        gains = mean_gain(scores).astype(planes.dtype)[:, None, None]
        if scores[:, 1:LIGHTING].any():
            planes -= scores[:, OFFSET, None, None].astype(planes.dtype)
            gains = (powers[rows].astype(planes.dtype) @ terms.astype(planes.dtype)).clip(0.05)
        return _fit_band(planes, hidden, gains, scores, floor)

    bands = spans(shape[0], max(4 * settings.BAND_VALUES // (len(scores) * shape[1] * shape[2]), 8))
    pictures, sums = (
        np.concatenate(part, 1) for part in zip(*parallel_map(fit, bands), strict=True)
    )
    tails = float(sums[0].sum() / max(sums[1].sum(), 1))
    return Background(pictures, _noise(sums[1:], grey(pictures[0]), floor), tails)


def _fit_band(
    planes: Floats, hidden: Flags, gains: Floats, scores: Floats, floor: float
) -> tuple[Floats, Floats]:
    """The pictures of `planes`, (channels, frames, rows, width), and the sums for their noise."""
    dtype, count = planes.dtype, len(scores)
    design = np.column_stack([mean_gain(scores), scores[:, LIGHTING:]]).astype(dtype)
    gain = design[:, :1, None]
    frozen = (planes[0, 1:] == planes[0, :-1]).mean(axis=0, dtype=dtype)
    planes /= gains
    brightness = planes.mean(axis=0)
    missing = np.isnan(brightness)
    unseen = (hidden := hidden | missing).all(axis=0)
    hidden[:, unseen] = missing[:, unseen]
    if missing.any():
        planes[:, missing] = 0
    if design.shape[1] > 1:  # A rough fit of the components keeps them from passing for outliers.
        shown = (~hidden).astype(dtype)
        mean = np.einsum("ctyx,tyx->cyx", planes, shown) / shown.sum(axis=0).clip(1)
        changes = ((planes - mean[:, None]) * (shown * gain)).reshape(len(planes), count, -1)
        moving = (design[:, 1:] @ (np.linalg.pinv(design)[1:] @ changes)).reshape(planes.shape)
        brightness -= (moving / gains).mean(axis=0)
        planes += moving * (1 / gain - 1 / gains)
    clear, core, skew = _inliers(brightness, hidden, gain, floor)
    weights = clear.astype(dtype)
    planes *= weights * gain
    values = planes.reshape(len(planes), count, -1)
    pictures = _regress(values, weights.reshape(count, -1), design)
    values -= design @ pictures if design.shape[1] > 1 else design * pictures
    planes *= weights
    pictures = pictures.transpose(1, 2, 0).copy().reshape(-1, *core.shape, len(planes))
    pictures[0] += skew[..., None]
    counted = weights.sum(axis=0)
    pictures[:, counted == 0] = np.nan

    change = planes.mean(axis=0)
    freedom = (counted - len(pictures)).clip(0) * ~unseen
    some = np.s_[:: count // 33 + 1]
    pooled = np.where(clear[some], np.abs([blur(one) for one in change[some]]), np.inf)
    squares = [
        np.einsum("tyx,tyx->yx", change, change),
        (MAD_TO_SD * _among(_ordered(pooled), 0.5)) ** 2 * freedom,
    ]
    if len(planes) == 3:
        squares.append((np.einsum("ctyx,ctyx->yx", planes, planes) - 3 * squares[0]).clip(0) / 2)
    rejected = count - hidden.sum(axis=0, dtype=np.uint8) - counted
    return pictures, np.array(
        [rejected, freedom, core, frozen, *(np.array(squares) * (freedom > 0))]
    )


def _inliers(
    brightness: Floats, hidden: Flags, gain: Floats, floor: float
) -> tuple[Flags, Floats, Floats]:
    """The values near each pixel's median, the noise at their core, and median minus mean."""
    np.copyto(brightness, np.inf, where=hidden)
    centre = _among(_ordered(brightness), 0.5)
    changes = brightness - centre
    ordered = _ordered(sizes := np.abs(changes) * gain)
    # Under a swarm the scene is a narrow peak among wide values, and trimming finds its width.
    core = spread = MAD_TO_SD * _among(ordered, 0.5)
    for _ in range(3):
        core = blur((_among(ordered, 0.25, 2.5 * core) + floor / 2) / 0.319, 1.5)
    core = np.maximum(core, 5 * floor)
    noise = np.minimum(np.maximum(spread, blur(spread)), core + settings.SWAY * local_range(centre))
    clear = sizes <= settings.OUTLIER * np.maximum(noise, 2 * floor)
    # Faint objects pull the mean, so it is kept at the median, to within the rounding.
    skew = -np.where(clear, changes, 0).sum(axis=0) / clear.sum(axis=0, dtype=np.uint8).clip(1)
    slack = np.maximum(1.5 * floor, spread / 20)
    most = median(spread[:, ::8])
    return clear, core, (skew - skew.clip(-slack, slack)).clip(-most, most)


def _ordered(values: Floats) -> Floats:
    ordered = values.copy()
    sort_columns(ordered.reshape(len(values), -1))
    return ordered


def _among(ordered: Floats, share: float, limit: Floats | float = 1e30) -> Floats:
    """Each pixel's quantile of its values up to `limit`, or 0 if it has none."""
    counts = (ordered <= limit).sum(axis=0, dtype=np.uint8).ravel()
    places = (share * counts).astype(int) * len(counts) + np.arange(len(counts))
    return np.where(counts > 0, ordered.take(places), 0).reshape(ordered.shape[1:])


def _regress(values: Floats, weights: Floats, design: Floats) -> Floats:
    """Weighted least squares: (channels, rank, pixels). A pixel seldom seen leans to stillness."""
    rank = design.shape[1]
    pull = design.T @ values
    if rank == 1:
        return pull / (design[:, 0] ** 2 @ weights).clip(1e-20)
    design, tiny = design.astype(float), 1e-9 * np.eye(rank)
    pictures = np.linalg.inv(design.T @ design + tiny) @ pull
    partial = np.flatnonzero(weights.min(axis=0) == 0)
    normal = np.tensordot(weights[:, partial].T, design[:, :, None] * design[:, None], 1)
    ridge = np.diag(np.r_[0, (design[:, 1:] ** 2).sum(axis=0)]) / 50
    normal += (1 - weights[:, partial].mean(axis=0))[:, None, None] ** 2 * ridge + tiny
    pictures[..., partial] = np.linalg.solve(normal, pull[..., partial].T).T
    return pictures.astype(values.dtype)


def _noise(sums: Floats, picture: Floats, floor: float) -> Floats:
    """Each pixel's noise, from its own residuals and its neighbours'."""
    (freedom, core, frozen), squares = sums[:3], sums[3:]
    some = np.s_[:: max(freedom.size // 5000, 1)]
    noise, nearby = np.empty(squares.shape, np.float32), blur(freedom, 1.5) + 1
    for plane, square in zip(noise, squares, strict=True):
        usual = median(square.ravel()[some] / np.where(freedom > 0, freedom, np.nan).ravel()[some])
        # A lone restless pixel, such as a star, keeps its own noise.
        plane[:] = (
            np.maximum((blur(square, 1.5) + np.nan_to_num(usual)) / nearby, square / (freedom + 4))
            ** 0.5
        )
    detail = local_range(picture)
    noise *= np.minimum((core + settings.SWAY * detail) / (noise[0] + 1e-30), 1)
    if floor > 1e-5:  # A codec freezes still pixels, which then jump at a key frame.
        jump = quantile(noise[0].ravel()[some], 0.75) + settings.JITTER * blur(detail)
        np.maximum(noise[0], (2 * blur(frozen) - 1) * jump, out=noise[0])
    np.maximum(noise, floor, out=noise)
    np.maximum(noise[1], 0.28 * noise[0], out=noise[1])  # what pooling leaves of white noise
    return noise


def surroundings(noise: Floats) -> Floats:
    """The median noise over some two fifths of the picture's side, around each pixel."""
    step = max(int(noise[0].size ** 0.5 / 12), 1)
    grids = (np.ascontiguousarray(plane[::step, ::step]) for plane in noise)
    return np.array([cv2.resize(cv2.medianBlur(grid, 5), noise.shape[:0:-1]) for grid in grids])


def calm_parts(noise: Floats) -> Flags:
    """Where there is little but the camera's noise: no leaves, no waves."""
    around = surroundings(noise[:1])[0]
    return around < settings.CALM * quantile(around[::4, ::4], 0.1)


def without_hot_spots(noise: Floats, picture: Floats) -> Floats:
    """The scene's noise is wide, or comes with detail. A spot of it is an object that lingers."""
    around = surroundings(noise)
    most = settings.HOT_SPOT + settings.JITTER * local_range(grey(picture)) / around[0]
    return np.minimum(noise, most * around, dtype=np.float32)
