"""Recover a background exactly, by consensus, where the frames have no noise."""

import numpy as np
from numpy.random import Generator

from robustpca.base.types import Array, Flags
from robustpca.cells.exact.learn import exact_factors
from robustpca.video import settings
from robustpca.video.mask import Tolerances
from robustpca.video.model import (
    Look,
    in_units,
)
from robustpca.video.scores import choose_probes
from robustpca.video.stack import Stack


def exact_look(
    stack: Stack, frames: list[Array], masks: Flags, rank: int | None, rng: Generator
) -> Look | None:
    """The look of frames that are low-rank but for their objects, with no noise at all."""
    seed, (height, width, _) = int(rng.integers(2**31)), stack.shape
    top, left = (-stack.origin).astype(int)
    box = np.s_[top : top + height, left : left + width]
    # A few pixels tell whether it is so. Masked, someone who stands still adds no rank.
    some = np.unravel_index(rng.permutation(height * width)[:1000], (height, width))
    sparse = masks.mean() < 0.3
    shown = stack.stored if sparse else frames
    glance = in_units(np.array([frame[box][some][:, 0] for frame in shown]), stack.unit)
    if sparse:
        glance[masks[:, some[0] // stack.factor, some[1] // stack.factor]] = np.nan
    factors = exact_factors(glance[:, np.isnan(glance).mean(axis=0) < 0.5], None, seed)
    if not factors or not factors.rank:
        return None
    X = np.array([in_units(frame[box], stack.unit).ravel() for frame in frames])
    seen = ~np.isnan(X).all(axis=0)
    # Where objects cover over a third, the solver's sample can miss what the glance has shown.
    X, wanted = X.compress(seen, axis=1), rank or factors.rank
    factors = exact_factors(X, wanted, seed) or exact_factors(X, wanted, seed + 1)
    if not factors or not 1 < factors.rank <= (rank or settings.HIGHEST_RANK):
        return None
    # The mean frame becomes the still picture.
    mean = factors.scores.mean(axis=0)
    mixes = np.vstack([mean, np.linalg.svd(mean[None]).Vh[1:] * np.linalg.norm(mean)])
    pictures = np.full((factors.rank, *stack.shape), np.nan, X.dtype)
    pictures.reshape(factors.rank, -1)[:, seen] = mixes @ factors.basis.T
    size = np.nan_to_num(np.abs(pictures).max(axis=(0, 3))).clip(1)
    noise = np.array([np.finfo(X.dtype).eps ** 0.6 * size] * min(stack.shape[2] + 1, 3), np.float32)
    tolerances = Tolerances(spike=settings.SPIKE)
    return Look(pictures, noise, choose_probes(pictures, noise[0], rng), stack.origin, tolerances)
