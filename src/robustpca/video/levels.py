"""What a recording's values say of its camera: their size, rounding, photons and codec."""

from typing import NamedTuple

import numpy as np

from robustpca.base.types import Array, Flags, Floats
from robustpca.stats.robust import median, quantile
from robustpca.video import settings


class Levels(NamedTuple):
    """The size of a bright value, and the others as shares of it."""

    unit: float
    step: float  # between grey levels, or 0
    floor: float  # the least noise: that of rounding, or of single photons
    jump: float  # the change that a codec may hold back, and then let through at once


def measure_levels(frames: list[Array], region: Flags | None, unit: float | None = None) -> Levels:
    height, width, channels = frames[0].shape
    inside = np.flatnonzero(np.ones((height, width), bool) if region is None else region)
    chosen = np.random.default_rng(0).choice(inside, min(len(inside), 1500), replace=False)
    around = (chosen + np.array([[0], [-1], [1], [-width], [width]])).clip(0, height * width - 1)
    glances = np.array([frame.reshape(-1, channels)[around] for frame in frames], float)
    glance = glances[:, 0]
    values = glance[~np.isnan(glance)]
    unit = unit or (float(np.quantile(np.abs(values[values != 0]), 0.9)) if values.any() else 1.0)
    levels, grain = np.unique(values), _grain(glances.mean(axis=-1) / unit)
    # The few levels of a drawing are no rounding. Unlike with counts, some of it never changes.
    drawn = len(levels) < 32 and np.mean((glance != glance[0]).any(axis=0)) < 0.8 and not grain
    step = 0.0 if drawn or len(levels) < 2 else float(np.diff(levels).min()) / unit
    step *= step > 1e-4
    frozen = step and np.mean(glance[1:] == glance[:-1]) > settings.FROZEN
    contrast = min(float(np.ptp(np.quantile(values, [0.01, 0.99]))) / unit, 1) if frozen else 0.0
    return Levels(unit, step, max(step / 2, grain, 1e-5), settings.CODEC_JUMP * contrast)


def _grain(glances: Floats) -> float:
    """Where light is scarce, lone pixels flash far beyond the noise's deviation.

    `glances` is (frames, 5, pixels): some pixels, and their four neighbours.
    """
    centres = median(glances, 0)
    changes = glances - centres
    # Leaves are restless in the neighbours too, and a star flickers only where it is bright.
    restless = np.abs(changes[:, 1:]).mean(axis=(0, 1))
    changes = changes[
        ..., (restless <= quantile(restless, 0.4)) & (centres[0] <= quantile(centres[0], 0.8))
    ]
    lone = (changes[:, 0] - np.abs(changes[:, 1:]).max(axis=1)).clip(0)
    common, rare = (np.nan_to_num(quantile(lone, share)) for share in settings.FLASH_SHARES)
    # Cosmic rays have no faint kind beside them.
    rays = common and rare > settings.FLASH_TAIL * common
    flashes = (
        rare > settings.FLASH_SIZE * np.nan_to_num(changes[:, 0]).std() if lone.size else False
    )
    return float(rare) / settings.FLASH_SIZE if flashes and not rays else 0.0
