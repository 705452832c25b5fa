"""Lighting as a gain that is smooth across the picture, and so cannot take an object's shape."""

import numpy as np
from numpy.random import Generator

from robustpca.base.types import Floats, Indices

# Pixels that fit a frame's gain: 100 for each of its six terms.
FITTED_PIXELS = 600
# Each gain is fitted twice: as if half of the frame showed background, which copes with uneven
# light, and as if only an eighth did. The fit that more pixels agree with wins.
WIDE_SHARE, NARROW_SHARE = 0.5, 0.125
# Reweighted fits; the gain has settled by then on frames that are half covered.
REWEIGHTINGS = 6
# Dividing by a gain beyond these would only magnify noise.
GAIN_RANGE = (0.02, 50.0)


def surface_terms(rows: Indices, columns: Indices, shape: tuple[int, ...]) -> Floats:
    """The six terms of a quadratic, (6, *positions), at some pixels of a picture."""
    down, across = (2 * rows + 1) / shape[0] - 1, (2 * columns + 1) / shape[1] - 1
    return np.stack(np.broadcast_arrays(1.0, down, across, down**2, down * across, across**2))


def fit_gains(frames: Floats, plate: Floats, terms: Floats, rng: Generator) -> Floats:
    """Weights of `terms`, (frames, channels, 6), such that frame ≈ plate × gain in most places."""
    rows, columns = _telling_pixels(frames, rng)
    weights = [
        _fit(
            frames[:, rows, columns, channel],
            plate[None, rows, columns, channel],
            terms[:, rows, columns].T,
        )
        for channel in range(frames.shape[-1])
    ]
    return np.stack(weights, axis=1)


def chain_gains(frames: Floats, terms: Floats, rng: Generator) -> Floats:
    """A first guess at the weights that needs no plate: follow the gain from frame to frame."""
    rows, columns = _telling_pixels(frames, rng)
    values, design = frames[:, rows, columns].mean(axis=-1), terms[:, rows, columns].T
    steps = (_fit(values[1:], values[:-1], design) @ design.T).clip(*GAIN_RANGE)
    logs = np.cumsum(np.log(np.vstack([np.ones(len(design)), steps])), axis=0)
    gains = np.exp((logs - np.median(logs, axis=0)).clip(*np.log(GAIN_RANGE)))
    return (gains @ np.linalg.pinv(design).T)[:, None]


def gain_fields(weights: Floats, terms: Floats, dtype: np.dtype) -> Floats:
    """The gains where `terms` were taken: (frames, *positions, channels)."""
    fields = np.tensordot(weights.astype(dtype), terms.astype(dtype), axes=1)
    return np.moveaxis(fields.clip(*GAIN_RANGE, out=fields), 1, -1)


def _telling_pixels(frames: Floats, rng: Generator) -> tuple[Indices, ...]:
    """Random pixels, but if possible none that never change, as in a border or a burnt-out sky."""
    frozen = (frames == frames[0]).all(axis=(0, 3))
    order = np.argsort(rng.random(frozen.size) + (frozen.mean() < 0.5) * frozen.ravel())
    return np.unravel_index(order[:FITTED_PIXELS], frozen.shape)


def _fit(values: Floats, reference: Floats, terms: Floats) -> Floats:
    """Weights for each row of `values`, so that it is near `reference * (weights @ terms.T)`."""
    # A few very bright pixels get no more say than ordinary ones.
    typical = np.maximum(np.median(np.abs(reference), axis=1, keepdims=True), 1e-9)
    damping = 1 / np.maximum(np.abs(reference), typical).astype(float)
    values, reference = values * damping, reference * damping
    fits = np.stack(
        [_reweighted(values, reference, terms, share) for share in (WIDE_SHARE, NARROW_SHARE)]
    )
    gains = (fits @ terms.T).clip(*GAIN_RANGE)
    misfit = np.abs(values / gains - reference)
    scale = 4 * _smallest(misfit, 0.2).min(axis=0)
    wide, narrow = _trust(misfit, scale).sum(axis=2, keepdims=True)
    return np.where(narrow > 1.1 * wide, fits[1], fits[0])


def _reweighted(values: Floats, reference: Floats, terms: Floats, share: float) -> Floats:
    weights = np.zeros((len(values), terms.shape[1]))
    weights[:, 0] = _commonest_ratio(values, reference, share)
    products = terms[:, :, None] * terms[:, None, :]
    for _ in range(REWEIGHTINGS):
        residual = values - reference * (weights @ terms.T)
        trust = _trust(residual, 2 * _smallest(np.abs(residual), share)) * reference
        normal = np.tensordot(trust * reference, products, axes=1) + 1e-6 * np.eye(terms.shape[1])
        weights += np.linalg.solve(normal, ((trust * residual) @ terms)[..., None])[..., 0]
    return weights


def _commonest_ratio(values: Floats, reference: Floats, share: float) -> Floats:
    """The middle of the tightest `share` of each row's ratios; 1 where the row is dark."""
    lit = (np.abs(reference) > 0.25) & (values * reference > 0)
    logs = np.sort(np.log(np.where(lit, values, np.inf) / np.where(lit, reference, 1)).clip(max=99))
    span = max(int(share * np.median(lit.sum(axis=1))), 1)
    if span >= logs.shape[1]:
        return np.ones(len(values))
    widths = np.where(logs[:, span:] < 99, logs[:, span:] - logs[:, :-span], np.inf)
    middles = logs[np.arange(len(logs)), widths.argmin(axis=1) + span // 2]
    return np.exp(np.where(middles < 99, middles, 0))


def _smallest(sizes: Floats, share: float) -> Floats:
    """The size that `share` of each row lies below."""
    return np.sort(sizes)[..., int(share * sizes.shape[-1]), None] + 1e-12


def _trust(residual: Floats, scale: Floats) -> Floats:
    return 1 / (1 + (residual / scale) ** 2) ** 2
