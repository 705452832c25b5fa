"""Name points so that no name covers another."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.text import Annotation
from matplotlib.transforms import Affine2D

from robustpca.base.types import Floats
from robustpca.plots.canvas import PLAIN, SMALL, evenly
from robustpca.plots.colours import INK, MUTED

# Lengths are in points. A name stands at one of these gaps to the side of its point, or over it,
# and up to this many half lines higher or lower.
_GAPS, _HALF_LINES = np.array([4, 14, 28, 50, 80]), 16
# From this gap on, a line joins the two; it is tested for crossings at this many places.
_JOINED, _STEPS = 6, 16
# How much further a name goes to uncover a mark, or to avoid a crossing of line and name.
_PRICE_OF_A_MARK, _PRICE_OF_A_CROSSING = 18, 70
# Names steer round this many marks.
_MOST_MARKS = 600
# Keeps a name legible over a line or a cloud.
_BACKING = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "boxstyle": "round,pad=0.05"}


def name_points(
    ax: Axes, points: Floats, names: Sequence[str], marks: Floats | None = None, **font: Any
) -> None:
    """The first names get the best places, and one that finds no room is left out."""
    placer = next((artist for artist in ax.artists if isinstance(artist, _Placer)), None)
    if placer is None:
        ax.add_artist(placer := _Placer())
    style = {"ha": "center", "va": "center", "fontsize": SMALL, "color": INK, **PLAIN, **font}
    for point, name in zip(points, names, strict=True):
        if np.isfinite(point).all():
            note = ax.annotate(name, point, (0, 0), textcoords="offset points", **style)
            note.set_bbox(_BACKING)
            note.set(in_layout=False, zorder=6)
            placer.notes.append(note)
    marks = np.empty((0, 2)) if marks is None else marks[evenly(len(marks), _MOST_MARKS)]
    placer.marks = np.concatenate([placer.marks, points, marks])


class _Placer(Artist):
    """Moves the names just before they are drawn: only then is the plot's size known."""

    def __init__(self) -> None:
        super().__init__()
        self.notes: list[Annotation] = []
        self.marks = np.empty((0, 2))
        self.set(in_layout=False, zorder=5)

    def draw(self, renderer: Any) -> None:
        ax: Any = self.axes
        point = renderer.points_to_pixels(1.0)
        fixed = [text for text in ax.texts if text.get_text() and text not in self.notes]
        page = _Page(ax.bbox.get_points() / point, ax.transData.transform(self.marks) / point)
        page.boxes += [text.get_window_extent(renderer).get_points() / point for text in fixed]
        for note in self.notes:
            note.set_visible(True)
            anchor = ax.transData.transform(note.xy) / point
            centre = page.place(anchor, note.get_window_extent(renderer).size / point / 2 + 0.75)
            note.set_visible(centre is not None)
            if centre is not None:
                note.xyann = tuple(centre - anchor)
        for way in page.ways:
            line = Line2D(way[:, 0], way[:, 1], color=MUTED, linewidth=0.5)
            line.set(figure=ax.figure, transform=Affine2D().scale(point))
            line.draw(renderer)


class _Page:
    """What is taken so far."""

    def __init__(self, frame: Floats, marks: Floats) -> None:
        self.frame, self.marks = frame, marks
        self.boxes: list[Floats] = []
        self.ways: list[Floats] = []

    def place(self, anchor: Floats, half: Floats) -> Floats | None:
        """Take the best free centre for a box that reaches `half` each way."""
        aside = np.r_[0, _GAPS + half[0], -_GAPS - half[0]]
        up = np.arange(-_HALF_LINES, _HALF_LINES + 1) * (half[1] + 0.3)
        centres = anchor + np.stack(np.meshgrid(aside, up), axis=-1).reshape(-1, 2)
        free = ((centres - half >= self.frame[0]) & (centres + half <= self.frame[1])).all(axis=1)
        for low, high in self.boxes:
            free &= ~((centres + half > low) & (centres - half < high)).all(axis=1)
        # A line meets the middle of the side that faces the point.
        beside = np.abs(centres[:, :1] - anchor[0]) > half[0]
        ends = centres - np.sign(centres - anchor) * half * np.where(beside, [1, 0], [0, 1])
        gaps = np.hypot(*np.maximum(np.abs(centres - anchor) - half, 0).T)
        free &= gaps > 3
        if not free.any():
            return None
        centres, ends, gaps = centres[free], ends[free], gaps[free]
        ways = anchor + (ends - anchor) * np.linspace(0, 1, _STEPS)[:, None, None]
        crossed = _covered(centres, half - 1, np.reshape(self.ways, (-1, 2))) > 0
        for low, high in self.boxes:
            crossed |= ((ways > low + 1) & (ways < high - 1)).all(axis=2).any(axis=0)
        hidden = np.minimum(_covered(centres, half + 2, self.marks), 3)
        cost = np.hypot(*(ends - anchor).T) + _PRICE_OF_A_MARK * hidden
        best = np.argmin(cost + _PRICE_OF_A_CROSSING * crossed)
        self.boxes.append(np.array([centres[best] - half, centres[best] + half]))
        if gaps[best] >= _JOINED:
            self.ways.append(ways[:, best])
        return centres[best]


def _covered(centres: Floats, half: Floats, points: Floats) -> Floats:
    """How many points lie in each box."""
    across, up = (np.abs(centres[:, [at]] - points[:, at]) < half[at] for at in (0, 1))
    return np.sum(across & up, axis=1)
