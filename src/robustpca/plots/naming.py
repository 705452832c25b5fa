"""Name points so that no name covers another."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Annotation, Text

from robustpca.base.types import Floats
from robustpca.plots.canvas import PLAIN, SMALL, evenly
from robustpca.plots.colours import INK, MUTED

# The gaps to try between a point and its name, in points. Past the first, a line joins them.
_GAPS = (4.0, 13.0, 24.0, 38.0, 56.0, 80.0)
_ANGLES = np.deg2rad(np.arange(0, 360, 15))
_DIRECTIONS = np.tile(np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]), (len(_GAPS), 1))
_REACHES = np.repeat(_GAPS, len(_ANGLES))
# A name moves this many points further to uncover a mark, and steers round this many marks.
_PRICE_OF_A_MARK, _MOST_MARKS = 15.0, 1500
# A joining line is tested at this many places, which lie closer than a name is high.
_STEPS = 24


def name_points(
    ax: Axes, points: Floats, names: Sequence[str], marks: Floats | None = None, **font: Any
) -> None:
    """The first names get the best places, and one that finds no room is left out."""
    placer = next((artist for artist in ax.artists if isinstance(artist, _Placer)), None)
    if placer is None:
        ax.add_artist(placer := _Placer())
    for point, name in zip(points, names, strict=True):
        if not np.isfinite(point).all():
            continue
        line = {"arrowstyle": "-", "color": MUTED, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 3}
        style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": SMALL, **PLAIN}
        note = ax.annotate(
            name,
            point,
            (0, 0),
            textcoords="offset points",
            arrowprops=line,
            color=INK,
            **style | font,
        )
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
        self.set(in_layout=False, zorder=0)

    def draw(self, renderer: Any) -> None:
        ax: Any = self.axes
        point = renderer.points_to_pixels(1.0)
        marks = ax.transData.transform(self.marks) / point
        frame = ax.bbox.get_points() / point
        fixed = [text for text in ax.texts if text.get_text() and text not in self.notes]
        taken = [text.get_window_extent(renderer).get_points() / point for text in fixed]
        lines = np.empty((0, 2))
        for note in self.notes:
            note.set_visible(True)
            note.update_positions(renderer)
            half = Text.get_window_extent(note, renderer).size / point / 2 + 1
            anchor = ax.transData.transform(note.xy) / point
            to_edge = 1 / np.max(np.abs(_DIRECTIONS) / half, axis=1)
            centres = anchor + _DIRECTIONS * (_REACHES + to_edge)[:, None]
            ways = anchor + (centres - anchor) * np.linspace(0, 1, _STEPS)[:, None, None]
            free = ((centres - half >= frame[0]) & (centres + half <= frame[1])).all(axis=1)
            free &= _covered(centres, half, lines) == 0
            for low, high in taken:
                free &= ~((centres + half > low) & (centres - half < high)).all(axis=1)
                free &= ~((ways > low + 1) & (ways < high - 1)).all(axis=2).any(axis=0)
            note.set_visible(bool(free.any()))
            if free.any():
                hidden = np.minimum(_covered(centres, half + 2, marks), 4)
                cost = _REACHES + _PRICE_OF_A_MARK * hidden + np.abs(_DIRECTIONS[:, 1])
                best = int(np.where(free, cost, np.inf).argmin())
                note.xyann = tuple(centres[best] - anchor)
                note.arrow_patch.set_visible(_REACHES[best] > _GAPS[0])  # type: ignore[union-attr]
                taken.append(np.array([centres[best] - half, centres[best] + half]))
                lines = np.concatenate([lines, ways[:, best]])


def _covered(centres: Floats, half: Floats, points: Floats) -> Floats:
    """How many points lie in each box."""
    across, up = (np.abs(centres[:, [at]] - points[:, at]) < half[at] for at in (0, 1))
    return np.sum(across & up, axis=1)
