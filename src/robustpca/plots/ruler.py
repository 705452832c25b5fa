"""An axis that is linear where most points are, and squeezes far ones into a shaded margin.

It is matplotlib's symmetric log scale, moved from zero to the middle of the regular rows.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.scale import SymmetricalLogTransform
from matplotlib.ticker import MaxNLocator

from robustpca.base.types import Flags, Floats
from robustpca.plots.colours import WASH

# In lengths of the linear part: a margin's width, and the reach past which one is needed.
MARGIN, FAR = 0.4, 1.0
# The linear part ends at most this many 10%-to-90% ranges beyond that range.
FENCE = 2
# The gap between the outermost points and the frame, in lengths of the linear part.
PADDING = 0.07
# Further out, the padding of a logarithmic margin would overflow.
HUGE = 1e200
# Enough values for a fence.
_SAMPLE = 20_000
_SIDES = np.array([-1, 1])


def drawable(values: Any) -> Floats:
    return np.clip(np.asarray(values, float), -HUGE, HUGE)


class Ruler:
    """Linear over the `usual` values and those in `also`, and over the rest if they are near."""

    def __init__(self, values: Floats, usual: Flags, also: Sequence[float] = ()) -> None:
        known = ~np.isnan(values)
        everything = np.append(values[known], also) if known.any() else np.array([0.0, *also])
        bulk = values[known & usual] if (known & usual).any() else everything
        first, last = np.quantile(bulk[:: len(bulk) // _SAMPLE + 1], [0.1, 0.9], method="nearest")
        if reach := FENCE * (last - first):
            bulk = bulk[(bulk >= first - reach) & (bulk <= last + reach)]
        inner = np.array([min([bulk.min(), *also]), max([bulk.max(), *also])])
        self.extremes = np.array([everything.min(), everything.max()])
        flat = 1e-12 * abs(inner[1])
        self.far = (np.abs(self.extremes - inner) > FAR * np.ptp(inner)) & (np.ptp(inner) > flat)
        inner = np.where(self.far, inner, self.extremes)
        length = np.ptp(inner) if np.ptp(inner) > flat else abs(inner[1]) / 5 or 1
        self.middle, self.half = inner.mean(), (0.5 + PADDING) * length
        farthest = HUGE * min(self.half, 10)
        self.extremes = self.extremes.clip(self.middle - farthest, self.middle + farthest)
        decades = np.log10(np.abs(self._centred(self.extremes)).max() + 2)
        self._symlog = SymmetricalLogTransform(10, 1, decades / (2 * MARGIN))
        # The frame's edges, in the units of `forward`.
        self.ends = np.where(self.far, self.forward(self.extremes) + 3 * PADDING * _SIDES, _SIDES)

    def _centred(self, values: Any) -> Floats:
        with np.errstate(over="ignore"):
            return np.clip((np.asarray(values, float) - self.middle) / self.half, -1e300, 1e300)

    def forward(self, values: Any) -> Floats:
        """−1 to 1 over the linear part."""
        at = self._symlog.transform(self._centred(values).ravel()) / self._symlog.transform(1.0)
        return at.reshape(np.shape(values))

    def inverse(self, at: Any) -> Floats:
        with np.errstate(over="ignore"):
            centred = self._symlog.inverted().transform(np.ravel(at) * self._symlog.transform(1.0))
            return self.middle + self.half * centred.reshape(np.shape(at))

    def share(self, values: Any) -> Floats:
        """0 to 1 from one edge of the frame to the other."""
        return (self.forward(values) - self.ends[0]) / np.ptp(self.ends)

    @property
    def margins(self) -> list[tuple[float, float]]:
        """The squeezed stretches, as shares of the frame."""
        low, high = self.share(self.inverse([-1, 1]))
        return [(0.0, low)] * int(self.far[0]) + [(high, 1.0)] * int(self.far[1])

    def ticks(self, count: int) -> dict[float, str]:
        """Round values in the linear part, and one near the furthest point of each margin."""
        inner = MaxNLocator(count, steps=[1, 2, 5, 10]).tick_values(*self.inverse([-1, 1]))
        ticks = [tick for tick in inner if abs(self.forward(tick)) <= 1]
        for end in self.extremes[self.far]:
            rounded = (float(f"{end:.{digits}g}") for digits in range(1, 18))
            near = next(tick for tick in rounded if np.ptp(self.forward([tick, end])) < PADDING)
            ticks += [near] * all(np.ptp(self.forward([near, tick])) > MARGIN for tick in ticks)
        return {tick: _number(tick) for tick in sorted(ticks)}

    def apply(self, ax: Axes, which: str) -> None:
        """Make this the "x" or "y" axis."""
        if self.far.any():
            getattr(ax, f"set_{which}scale")("function", functions=(self.forward, self.inverse))
            ticks = self.ticks(4)
            getattr(ax, f"set_{which}ticks")(list(ticks), list(ticks.values()))
        else:
            ax.locator_params(which, nbins=5)  # type: ignore[arg-type]
        getattr(ax, f"set_{which}lim")(*self.inverse(self.ends))
        for start, stop in self.margins:
            sides = [start, stop, stop, start], [0, 0, 1, 1]
            corners = sides if which == "x" else sides[::-1]
            ax.fill(*corners, transform=ax.transAxes, color=WASH, linewidth=0, zorder=0)


def _number(value: float) -> str:
    text = f"{value + 0.0:.14g}"
    if abs(value) >= 1e5:
        text = min(text, np.format_float_scientific(value, 13, trim="-", exp_digits=1), key=len)
    beyond = "≥" if value >= HUGE else "≤" if value <= -HUGE else ""
    return beyond + text.replace("e+", "e").replace("-", "−")
