"""A small trace for each episode in a list. As bare SVG paths, hundreds take a moment."""

import numpy as np
from markupsafe import Markup

from robustpca.base.types import Floats
from robustpca.plots.band import Readings, pooled
from robustpca.plots.ruler import Ruler

# In pixels. A stretch of rows takes two of them.
WIDTH, HEIGHT = 140, 36
_SVG = Markup(
    '<svg class="spark" viewBox="0 0 {} {}" role="img" aria-label="Trace">'
    '<path class="band" d="{}"/><path d="{}"/><path class="episode" d="{}"/></svg>'
)


def sparkline(readings: Readings, first: int, last: int) -> Markup:
    """The readings in their band. Those from `first` to `last` stand out."""
    values, inside = readings.values, np.zeros(len(readings.values), bool)
    inside[first : last + 1] = True
    every = np.concatenate([values, readings.low, readings.high])
    ruler = Ruler(every, np.append(~inside, np.ones(2 * len(inside), bool)))

    def points(low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
        starts, low, high = pooled(low, high, WIDTH // 2)
        low, high = HEIGHT * (1 - ruler.share(np.array([low, high])))
        return 2 + (WIDTH - 4) * starts / len(values), low, high

    def line(series: Floats) -> str:
        x, low, high = points(series, series)
        return "".join(
            _path(x[at].repeat(2), np.c_[low[at], high[at]].ravel()) for at in _pieces(low)
        )

    x, low, high = points(readings.low, readings.high)
    band = (_path(np.r_[x[at], x[at][::-1]], np.r_[low[at], high[at][::-1]]) for at in _pieces(low))
    episode = np.where(inside, np.where(values == values, values, readings.written), np.nan)
    return _SVG.format(WIDTH, HEIGHT, "".join(band), line(values), line(episode))


def _pieces(series: Floats) -> list[slice]:
    return np.ma.clump_unmasked(np.ma.masked_invalid(series))


def _path(x: Floats, y: Floats) -> str:
    return "M" + " ".join(f"{across:.0f},{down:.0f}" for across, down in zip(x, y, strict=True))
