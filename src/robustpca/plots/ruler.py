"""An axis that is linear where most points are, and squeezes far ones into a shaded margin."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from robustpca.base.types import Flags, Floats
from robustpca.plots.colours import WASH

# In lengths of the linear part: a margin's width, the reach past which one is needed, and the reach
# of the points that stay out of it even then.
MARGIN, FAR, NEAR = 0.4, 1.0, 0.25
# The linear part ends at most this many 5%-to-95% ranges beyond that range.
FENCE = 1.5
# The gap between the outermost points and the frame, as a share of the axis.
PADDING = 0.06
# Further out, the padding of a logarithmic margin would overflow.
HUGE = 1e200
# Enough values for a fence.
_SAMPLE = 20_000


def drawable(values: Any) -> Floats:
    return np.clip(np.asarray(values, float), -HUGE, HUGE)


@dataclass(frozen=True)
class Ruler:
    low: float  # the ends of the linear part
    high: float
    below: float  # how far the points reach beyond them, in its lengths; 0 without a margin
    above: float

    @classmethod
    def of(cls, values: Floats, usual: Flags, also: Sequence[float] = ()) -> Self:
        """Linear over the `usual` values and those in `also`, and over the rest if they're near."""
        known = ~np.isnan(values)
        everything = np.append(values[known], also) if known.any() else np.array([0.0, *also])
        bulk = values[known & usual] if (known & usual).any() else everything
        first, last = np.quantile(bulk[:: len(bulk) // _SAMPLE + 1], [0.05, 0.95], method="nearest")
        if len(bulk) < 20:  # The quantiles of so few are the extremes.
            first, last = np.quantile(bulk, [0.25, 0.75], method="nearest")
        if reach := FENCE * (last - first):
            bulk = bulk[(bulk >= first - reach) & (bulk <= last + reach)]
        low, high = min([bulk.min(), *also]), max([bulk.max(), *also])
        least, most = everything.min(), everything.max()
        if high - low <= 1e-12 * abs(high):
            half = (most - least) / 2 if most - least > 1e-12 * abs(high) else abs(high) / 10 or 1
            low, high = min(least, low - half / 10), max(most, high + half / 10)
        span = high - low
        near = everything[np.abs(everything - (low + high) / 2) <= (0.5 + NEAR) * span]
        low = least if low - least <= FAR * span else near.min(initial=low) - PADDING * span
        high = most if most - high <= FAR * span else near.max(initial=high) + PADDING * span
        if high - low <= 1e-12 * abs(high):  # All are equal.
            low, high = low - span / 2, high + span / 2
        with np.errstate(over="ignore"):
            below, above = np.clip(np.array([low - least, most - high]) / (high - low), 0, HUGE)
        return cls(float(low), float(high), float(below), float(above))

    def forward(self, values: Any) -> Floats:
        """0 to 1 over the linear part."""
        with np.errstate(over="ignore"):
            at = (np.asarray(values, float) - self.low) / (self.high - self.low)
        at = np.clip(at, -(HUGE**1.5), HUGE**1.5)
        if self.above:
            at = np.minimum(at, 1) + MARGIN * np.log1p(np.maximum(at - 1, 0)) / np.log1p(self.above)
        if self.below:
            at = np.maximum(at, 0) - MARGIN * np.log1p(np.maximum(-at, 0)) / np.log1p(self.below)
        return at

    def inverse(self, at: Any) -> Floats:
        at = np.asarray(at, float)
        with np.errstate(over="ignore"):
            if self.above:
                beyond = np.maximum(at - 1, 0) / MARGIN
                at = np.minimum(at, 1) + np.expm1(beyond * np.log1p(self.above))
            if self.below:
                beyond = np.maximum(-at, 0) / MARGIN
                at = np.maximum(at, 0) - np.expm1(beyond * np.log1p(self.below))
            return self.low + at * (self.high - self.low)

    @property
    def ends(self) -> tuple[float, float]:
        """The frame's edges, in the units of `forward`."""
        start, stop = -MARGIN * bool(self.below), 1 + MARGIN * bool(self.above)
        return start - PADDING * (stop - start), stop + PADDING * (stop - start)

    def share(self, values: Any) -> Floats:
        """0 to 1 from one edge of the frame to the other."""
        start, stop = self.ends
        return (self.forward(values) - start) / (stop - start)

    @property
    def margins(self) -> list[tuple[float, float]]:
        """The squeezed stretches, as shares of the frame."""
        low, high = self.share([self.low, self.high])
        return [(0.0, low)] * bool(self.below) + [(high, 1.0)] * bool(self.above)

    def ticks(self, count: int) -> dict[float, str]:
        """Round values in the linear part, and one near the furthest point of each margin."""
        inner = MaxNLocator(count, steps=[1, 2, 5, 10]).tick_values(self.low, self.high)
        ticks = [tick for tick in inner if -1e-9 <= self.forward(tick) <= 1 + 1e-9]
        for reach, at in ((self.below, -MARGIN), (self.above, 1 + MARGIN)):
            rounded = (float(f"{self.inverse(at):.{digits}g}") for digits in range(1, 13))
            near = [tick for tick in rounded if abs(self.forward(tick) - at) < PADDING]
            ticks += near[: bool(reach)]
        return {tick: _number(tick) for tick in sorted(ticks)}

    def apply(self, ax: Axes, which: str) -> None:
        """Make this the "x" or "y" axis."""
        if self.below or self.above:
            getattr(ax, f"set_{which}scale")("function", functions=(self.forward, self.inverse))
            ticks = self.ticks(5)
            getattr(ax, f"set_{which}ticks")(list(ticks), list(ticks.values()))
        else:
            ax.locator_params(which, nbins=6)  # type: ignore[arg-type]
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
