"""Plots of a separated recording."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from robustpca.api.layers import Layers
from robustpca.base.errors import InputError
from robustpca.base.types import Array, Floats
from robustpca.plots import pictures
from robustpca.plots.canvas import SMALL, axes
from robustpca.plots.colours import BLUE, SKY
from robustpca.plots.naming import name_points
from robustpca.plots.pictures import LAYERS, Contrast
from robustpca.stats.robust import largest

# The frames of a strip by default and at most, and the longest side of each picture.
USUAL_FRAMES, MOST_FRAMES, SIDE = 3, 24, 480
# More steps than an activity plot has pixels.
_MOST_STEPS = 2000


def strip(layers: Any, ax: Axes | None = None, *, frames: Sequence[int] | None = None) -> Axes:
    """Frame, background, foreground and mask side by side, a row for each of `frames`.

    Parameters
    ----------
    layers : Layers
    ax : Axes, optional
    frames : list of int, optional
        By default the busiest frame in each third of the recording.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import robustpca as rp
    >>> layers = rp.separate(np.random.default_rng(0).normal(100, 1, (30, 20, 20)))
    >>> [label.get_text() for label in strip(layers, frames=[3, 7]).get_yticklabels()]
    ['frame 3', 'frame 7']
    """
    _check(layers)
    chosen = _busiest(_shares(layers), USUAL_FRAMES) if frames is None else _given(layers, frames)
    tiles = _tiles(layers, chosen)
    height, width = tiles.shape[2:4]
    gap = max(round(0.02 * max(height, width)), 1)
    spaced = np.pad(tiles, [(0, 0), (0, 0), (0, gap), (0, gap), (0, 0)], constant_values=255)
    sheet = np.concatenate(np.concatenate(spaced, axis=1), axis=1)[:-gap, :-gap]
    ax = axes(ax, (8.0, min(0.4 + 7.6 * sheet.shape[0] / sheet.shape[1], 2.5 * len(chosen) + 0.4)))
    ax.imshow(sheet)
    ax.xaxis.tick_top()
    ax.set_xticks(np.arange(4) * (width + gap) + width / 2, [name.title() for name in LAYERS])
    middles = np.arange(len(chosen)) * (height + gap) + height / 2
    ax.set_yticks(middles, [f"frame {at}" for at in chosen], rotation=90, va="center")
    ax.tick_params(length=0)
    ax.tick_params("x", labelsize=SMALL + 2)
    ax.spines[:].set_visible(False)
    return ax


def activity(layers: Any, ax: Axes | None = None, *, rate: float | None = None) -> Axes:
    """The share of pixels in the mask, over time.

    Parameters
    ----------
    layers : Layers
    ax : Axes, optional
    rate : float, optional
        Frames a second, for an axis in seconds.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import robustpca as rp
    >>> layers = rp.separate(np.random.default_rng(0).normal(100, 1, (30, 20, 20)))
    >>> activity(layers, rate=25).get_xlabel()
    'Seconds'
    """
    _check(layers)
    if rate is not None and not 0 < rate < np.inf:
        raise InputError(f"rate must be a positive number of frames a second, not {rate!r}")
    shares, ax = _shares(layers), axes(ax, (6.4, 2.8))
    starts = np.arange(0, len(shares), -(-len(shares) // _MOST_STEPS))
    times, peaks = starts / (rate or 1), np.maximum.reduceat(shares, starts)
    ax.fill_between(times, peaks, color=SKY, alpha=0.35, linewidth=0)
    ax.plot(times, peaks, color=BLUE, linewidth=1.2)
    busiest = largest(shares, int(shares.any()))
    top = np.column_stack([busiest / (rate or 1), shares[busiest]])
    ax.plot(*top.T, "o", color=BLUE, markersize=4, clip_on=False)
    name_points(ax, top, [f"frame {at}" for at in busiest], np.column_stack([times, peaks]))
    ax.set(xlabel="Seconds" if rate else "Frame", ylabel="Pixels in the mask")
    ax.set_ylim(0, 1.2 * shares.max() or 0.01)
    ax.margins(x=0)
    ax.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10], integer=not rate))
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    return ax


def _check(layers: Any) -> None:
    if not isinstance(layers, Layers):
        raise InputError(f"the plot needs the result of separate, not a {type(layers).__name__}")


def _shares(layers: Layers) -> Floats:
    return layers.mask.mean(axis=(1, 2))


def _busiest(shares: Floats, count: int) -> list[int]:
    """From the middle half of each stretch, so that no two are neighbours."""
    stretches = np.array_split(np.arange(len(shares)), min(count, len(shares)))
    middles = [part[len(part) // 4 : len(part) - len(part) // 4] for part in stretches]
    chosen = [int(part[shares[part].argmax()]) for part in middles]
    peak = int(shares.argmax())
    if shares[peak] > 2 * shares[chosen].max():  # A brief event must not be missed.
        chosen[int(np.abs(np.subtract(chosen, peak)).argmin())] = peak
    return chosen


def _given(layers: Layers, frames: Sequence[int]) -> list[int]:
    chosen, count = np.atleast_1d(frames), len(layers.mask)
    valid = chosen.dtype.kind in "iu" and ((-count <= chosen) & (chosen < count)).all()
    if not valid or chosen.ndim != 1 or not 1 <= len(chosen) <= MOST_FRAMES:
        raise InputError(
            f"frames must be up to {MOST_FRAMES} positions from 0 to {count - 1}, not {frames!r}"
        )
    return (chosen % count).tolist()


def _tiles(layers: Layers, chosen: list[int]) -> Array:
    """RGB pictures, by frame and layer."""
    stacks = layers.frames, layers.background, layers.foreground, layers.mask
    frames, backgrounds, changes, masks = (
        [pictures.shrunk(stack[at], SIDE) for at in chosen] for stack in stacks
    )
    changes, inside = [pictures.signed(change) for change in changes], np.array(masks) > 0
    contrast = Contrast.of(
        np.array([pictures.value_range(frame) for frame in frames]),
        np.array([pictures.reach(*pair) for pair in zip(changes, inside, strict=True)]),
    )
    shown = [
        contrast.brightness(np.array(frames)),
        contrast.brightness(np.array(backgrounds)),
        contrast.difference(np.array(changes)),
        inside.astype(np.uint8) * 255,
    ]
    return np.stack([np.stack([p] * 3, -1) if p.ndim == 3 else p for p in shown], axis=1)
