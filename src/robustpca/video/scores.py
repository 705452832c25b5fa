"""A frame's scores: its lighting, and how much it shows of each component."""

import numpy as np
from numpy.random import Generator

from robustpca.base.types import Flags, Floats, Indices
from robustpca.video import settings
from robustpca.video.kernels import descend

# The scores begin with the lighting: a gain, the five other terms of a quadratic across the
# picture, two tints, and an offset. The components follow.
GAIN, SLOPES, TINTS, OFFSET, LIGHTING = 0, slice(1, 6), slice(6, 8), 8, 9
_TINTS = np.array([[1.0, -1, 0], [0, -1, 1]])


def neutral_scores(rank: int) -> Floats:
    """The scores of the still picture itself."""
    return np.eye(LIGHTING + rank - 1)[GAIN]


def mean_gain(scores: Floats) -> Floats:
    """The gain's mean over the picture, kept large enough to divide by."""
    return np.maximum(scores[..., GAIN] + (scores[..., 3] + scores[..., 5]) / 3, 0.05)


def coordinates(length: int) -> Floats:
    """The pixels' centres along a side that runs from -1 to 1."""
    return (2 * np.arange(length) + 1) / length - 1


def gain_polynomials(scores: Floats, shape: tuple[int, ...]) -> Floats:
    """Each column's gain as a quadratic in the row's coordinate: (frames, 3, width, channels)."""
    across = coordinates(shape[1])[:, None]
    gain, down, side, down2, both, side2 = scores[:, :6].T[..., None, None]
    tints = (scores[:, TINTS] @ _TINTS)[:, None, : shape[2]]
    terms = np.empty((len(scores), 3, *shape[1:]))
    terms[:, 0] = gain + tints + across * (side + across * side2)
    terms[:, 1], terms[:, 2] = down + both * across, down2
    return terms


def choose_probes(pictures: Floats, noise: Floats, rng: Generator) -> Indices:
    """The pixels that scores are fitted to, (2, probes): most at random, some on each component."""
    known = np.flatnonzero(~np.isnan(pictures[0, ..., 0]))
    wanted = settings.PROBES // min(pictures.shape[-1], 2)
    chosen = [rng.choice(known, min(len(known), wanted), replace=False)]
    for component in pictures[1:] if len(known) else ():
        strength = component.reshape(noise.size, -1)[known] / noise.reshape(-1, 1)[known]
        # The cap spreads them over every spot, as an object may cover the strongest.
        chances = np.cumsum(np.minimum(np.abs(strength), 10) ** 2, dtype=float)
        draws = rng.random(settings.PROBES_A_COMPONENT) * chances[-1]
        chosen.append(known[np.searchsorted(chances, draws) // strength.shape[1]])
    return np.array(np.unravel_index(np.unique(np.concatenate(chosen)), noise.shape))


def probe_design(
    pictures: Floats, noise: Floats, places: Indices, shape: tuple[int, ...]
) -> tuple[Floats, Floats]:
    """The regression's design, (scores, values), and the deviations that it is divided by.

    `pictures` and `noise` hold only the probes, which lie at `places` in a frame of `shape`.
    """
    # A frozen or burnt-out pixel must not outvote the rest.
    scale = np.maximum(noise, np.sort(noise)[len(noise) // 2 :][:1], dtype=float)[:, None]
    down, across = ((2 * places + 1) / np.array(shape[:2])[:, None] - 1)[..., None]
    design = np.zeros((LIGHTING + len(pictures) - 1, *pictures.shape[1:]))
    design[GAIN] = still = pictures[0] / scale
    design[SLOPES] = np.array([down, across, down**2, down * across, across**2]) * still
    if still.shape[-1] == 3:
        design[TINTS] = _TINTS[:, None] * still
    design[OFFSET], design[LIGHTING:] = 1 / scale, pictures[1:] / scale
    return design.reshape(len(design), still.size), scale


def fit_scores(values: Floats, design: Floats, before: Floats, lit: bool) -> tuple[Floats, Floats]:
    """The scores, and the sizes of their residuals. `values` and `design` are in deviations.

    A freer lighting must fit clearly better, or it would take in faint objects. If nothing explains
    the frame, it is covered, and keeps the scores `before`. Without `lit` the gain is uniform.
    """
    known = ~np.isnan(values := values.ravel())
    if not known.all():
        values, design = values[known], design.compress(known, axis=1)
    best, sizes, record = before, np.abs(values - before @ design), -np.inf
    # No lighting is exact: in very clean frames, leaving a fortieth of the change must do.
    slack = max(np.partition(sizes, len(sizes) // 2)[len(sizes) // 2] / 40, 1) if len(sizes) else 1
    needed = min(settings.EXPLAINED, agreement(sizes / slack) + 0.4)
    terms, cost = np.arange(len(design)), settings.LIGHTING_COST
    mixed, uniform = terms >= LIGHTING, (terms >= LIGHTING) | (terms == GAIN)
    smooth = terms != OFFSET if lit else uniform
    # Each attempt: the scores that it frees, where it starts, and its price.
    attempts = [
        (mixed, "wide", 0.0),
        (uniform, "wide", cost),
        (smooth, "before", 2 * cost),
        (smooth, "neutral", 2 * cost),
    ]
    attempts += [(terms >= 0, "neutral", settings.OFFSET_COST)] if lit else []
    for free, start, price in attempts if len(values) else ():
        # Pure noise has a fitness of 0.78.
        if record + price > 0.78 or (start == "neutral" and record > 0 and agreement(sizes) > 0.85):
            break
        scores, misses = regress(
            values, design, free, before if start == "before" else None, start == "wide"
        )
        fitness = (1 / (1 + (misses / 1.5) ** 2)).mean() - price / slack
        if fitness > record and agreement(misses / slack) > (0.5 if start == "before" else needed):
            best, sizes, record = scores, misses, fitness
    if (
        not lit
        and mixed.any()
        and len(values) > 4 * len(design)
        and agreement(sizes) < settings.GLIMPSE
    ):
        scores, misses = regress(values, design, uniform, _consensus(values, design, uniform))
        if agreement(misses) > 2 * settings.GLIMPSE:
            return scores, misses
    return best, sizes


def _consensus(values: Floats, design: Floats, free: Flags) -> Floats:
    """The best of many exact fits to a few values: without noise, a descent can miss the truth."""
    terms = design[free].T
    draws = np.random.default_rng(0).integers(len(values), size=(settings.DRAWS, terms.shape[1]))
    fits = (np.linalg.pinv(terms[draws]) @ values[draws, None])[..., 0]
    scores = np.zeros(len(design))
    scores[free] = fits[(np.abs(values - fits @ terms.T) < 3).sum(axis=1).argmax()]
    return scores


def agreement(sizes: Floats) -> float:
    """The share of residuals, in deviations, that could be noise."""
    return np.count_nonzero(sizes < 3) / max(len(sizes), 1)


def regress(
    values: Floats, design: Floats, free: Flags, start: Floats | None = None, wide: bool = False
) -> tuple[Floats, Floats]:
    """Fit the `free` scores robustly: from neutral, or only to the values that agree with `start`.

    A `wide` fit first takes in nearly all values, to find a component that few of them show.
    """
    scores = neutral_scores(len(design) - LIGHTING + 1) if start is None else start * free
    residual = values - scores @ design
    if free.any():
        widest = (
            np.partition(np.abs(residual), place := -1 - len(values) // 200)[place] if wide else 1.0
        )
        scale, share, damping = (
            (widest, settings.GLIMPSE, 0.02) if start is None else (1.0, 0.0, 0.1)
        )
        steps = np.zeros(np.count_nonzero(free))
        work, normal = np.empty((2, len(values))), np.empty((len(steps), len(steps) + 1))
        descend(residual, design[free], steps, scale, share, damping, work, normal)
        scores[free] += steps
    return scores, np.abs(residual)
