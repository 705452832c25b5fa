"""Which changes belong to the scene: those that recur, and are not events."""

import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.stats.robust import median, quantile
from robustpca.video import settings
from robustpca.video.filters import blur, grey


def strongest_components(changes: Floats, number: int) -> Floats:
    """The temporal components, (frames, number), of the principal components of some frames."""
    centred = _centred(changes)
    return (
        np.linalg.eigh(centred @ centred.T).eigenvectors[:, ::-1][:, :number] * len(changes) ** 0.5
    )


def scene_components(changes: Floats, unmasked: Floats, noise: Floats, most: int) -> Floats:
    """The scene's own temporal components, from `changes` that hold no objects."""
    centred = _centred(changes)
    patterns = _without_events(_recurring(centred, noise, most), centred, unmasked, noise)
    return np.linalg.qr(centred @ patterns.T).Q * len(centred) ** 0.5


def flicker_components(
    changes: Floats, picture: Floats, noise: Floats, most: int
) -> tuple[Floats, Flags]:
    """The temporal components of what flickers, and where they explain most of the change."""
    # No object is masked yet. But most steps from frame to frame show a flicker, and few an object.
    steps = np.diff(changes, axis=0)
    reach = 2 * quantile(np.abs(steps), 0.6, 0)
    # A light flickers about its own brightness, and what swims over a dark ground does not.
    own = np.nan_to_num(np.abs(picture)) / (np.abs(changes).max(axis=0) + 1e-30)
    patterns = _recurring(_centred(steps.clip(-reach, reach) * own.clip(max=1) ** 2), noise, most)
    patterns = _without_events(patterns, _centred(changes), changes, noise)
    strongest = np.argsort((patterns**2).sum(axis=0))[-400:]
    values = changes.reshape(len(changes), -1)[:, strongest].astype(float)
    if not len(patterns):
        return values[:, :0], np.zeros(noise.shape, bool)
    # Alternating reweighted regressions keep passing objects out of the temporal components.
    mean, patterns, weights = median(values, 0), patterns[:, strongest], np.ones_like(values)
    for turn in range(12):
        temporal = _weighted_fit(patterns.T, (values - mean).T, weights.T).T
        if turn > 2:
            fitted = _weighted_fit(
                np.column_stack([np.ones(len(values)), temporal]), values, weights
            )
            mean, patterns = fitted[0], fitted[1:]
        sizes = np.abs(values - mean - temporal @ patterns)
        weights = 1 / (1 + (sizes / (2 * median(sizes, 0) + 1e-9)) ** 2) ** 2
    temporal, centred = np.linalg.qr(_centred(temporal)).Q, _centred(grey(changes))
    spots = ((temporal.T @ centred) ** 2).sum(axis=0) > settings.FLICKERING_SPOT * (centred**2).sum(
        axis=0
    )
    return temporal * len(temporal) ** 0.5, spots.reshape(noise.shape)


def _weighted_fit(design: Floats, columns: Floats, weights: Floats) -> Floats:
    normal = np.tensordot(weights.T, design[:, :, None] * design[:, None], 1)
    return (np.linalg.pinv(normal, hermitian=True) @ ((weights * columns).T @ design)[..., None])[
        ..., 0
    ].T


def flicker(changes: Floats, temporal: Floats) -> tuple[Flags, Floats]:
    """Where the changes follow the components too closely to be an object, and their fit."""
    design = np.column_stack([np.ones(len(temporal)), temporal]).astype(changes.dtype)
    hat, seen = design @ np.linalg.pinv(design), changes
    for _ in range(3):
        fitted = np.tensordot(hat, seen, 1)
        reach = settings.FLICKER * fitted.std(axis=0)
        seen = fitted + (changes - fitted).clip(-2 * reach, 2 * reach)
    close = (np.abs(changes - fitted) < reach).all(axis=-1)
    return close & (close.mean(axis=0) > 0.6) & _restless(grey(fitted)), fitted


def _restless(values: Floats) -> Flags:
    """Whether each pixel keeps moving. Where someone comes and goes, a few steps dwarf the rest."""
    steps = np.abs(np.diff(values, axis=0))
    return quantile(steps, 0.75, 0) > settings.RESTLESS * steps.max(axis=0)


def _centred(frames: Floats) -> Floats:
    return (frames - frames.mean(axis=0)).reshape(len(frames), -1)


def _recurring(centred: Floats, noise: Floats, most: int) -> Floats:
    """The principal patterns that each half of the time shows and the other half predicts."""
    count = len(centred)
    if count < 10:
        return centred[:0]
    gram = (centred @ centred.T).astype(float)
    energies, temporal = (part[..., ::-1][..., : count // 3] for part in np.linalg.eigh(gram))
    # The gap keeps a slow object from looking the same in both halves.
    halves = np.s_[: count // 2 - count // 16], np.s_[count // 2 + count // 16 :]
    tiny = 1e-6 * energies[0] + 1e-30
    predicted = np.zeros(len(energies))
    for one, other in (halves, halves[::-1]):
        apart = np.linalg.qr(_centred(temporal[one])).Q  # each without the stronger ones
        spans, axes = (
            part[..., -len(energies) :]
            for part in np.linalg.eigh(_centred(_centred(gram[other, other]).T))
        )
        shared = (apart.T @ _centred(_centred(gram[other, one]).T) @ axes) ** 2 / (spans + tiny)
        predicted += shared.sum(axis=1) / (2 * np.diag(apart.T @ gram[one, one] @ apart) + tiny)
    recurs = predicted > settings.RECURRENCE + 2 * len(energies) / centred.shape[1]  # beyond chance
    recurs &= energies > max(1e-6 * energies[0], 3 * count * float(np.median(noise)) ** 2)
    # Where even the weakest recurs, the frames are a replay, objects and all.
    if len(recurs) > 8 and recurs[-2:].any():
        return centred[:0]
    chosen = np.flatnonzero(recurs)[:most]
    return (temporal[:, chosen] / energies[chosen] ** 0.5).T.astype(centred.dtype) @ centred


def _without_events(patterns: Floats, centred: Floats, unmasked: Floats, noise: Floats) -> Floats:
    """The patterns that are wide, or whose spots twinkle about their mean."""
    if not len(patterns):
        return patterns
    patterns = _varimax(patterns)
    sizes = np.abs(patterns) * (centred @ patterns.T).std(axis=0)[:, None]
    kept = np.mean(sizes > 0.4 * noise.repeat(unmasked.shape[-1]), axis=1) > settings.WIDE
    if not kept.all():
        pooled = np.array([blur(frame).ravel() for frame in unmasked])
    for index in np.flatnonzero(~kept):
        energy = np.cumsum(patterns[index].astype(float) ** 4)
        spots = pooled[:, np.searchsorted(energy, np.linspace(0.02, 0.98, 25) * energy[-1])].astype(
            float
        )
        steps = np.diff(spots, axis=0)
        # An event rests at a baseline and departs in one direction, mostly faster than it returns.
        skew = np.median(np.maximum(np.abs(_skew(spots)), np.abs(_skew(steps)) / 2))
        kept[index] = skew < settings.EVENT_SKEW and _restless(spots).mean() > 0.5
    return patterns[kept]


def _skew(columns: Floats) -> Floats:
    return (_centred(columns) ** 3).mean(axis=0) / (columns.std(axis=0) ** 3 + 1e-60)


def _varimax(patterns: Floats) -> Floats:
    """Orthonormal patterns, rotated so that each gathers in few pixels (Kaiser 1958)."""
    strongest = patterns[:, np.argsort((patterns**2).sum(axis=0))[-3000:]].astype(float)
    turn = np.eye(len(patterns))
    for _ in range(20):
        turned = turn.T @ strongest
        left, _, right = np.linalg.svd(strongest @ (turned * turned * turned).T)
        turn = left @ right
    return turn.T.astype(patterns.dtype) @ patterns
