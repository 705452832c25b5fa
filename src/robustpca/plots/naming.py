"""Name points, so that each name stands at its own point and covers no other name."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from robustpca.base.types import Floats
from robustpca.plots.canvas import PLAIN, SMALL
from robustpca.plots.colours import INK, MUTED

# The libraries keep names apart, but not at their own points. Of 258 names on plots of six public
# tables, textalloc 1.2 put 83 beside another row's mark, and adjustText 1.4 put 67. With a margin
# that prevents it, textalloc put 153 nearer to other marks than to their own. This puts none beside
# another mark and 42 nearer to one of the same cluster, and leaves out 33.

# In points: marks this near make one blot, and one cluster. A name may be nearer to another mark
# of its cluster only if it is clear of it, with a line to its own.
_BLOT, _CLUSTER, _CLEAR = 6, 24, 12
# A name goes to a side of its point, by one of these gaps, or in line; and some lines up or down.
_SIDES = [(0, 0), *((side, gap) for gap in (4, 17, 30) for side in (1, -1))]
_PLACES = np.array([(side, gap, half / 2) for half in range(-10, 11) for side, gap in _SIDES])
_STYLE: dict[str, Any] = {
    "textcoords": "offset points",
    "bbox": {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0},
    "arrowprops": {"arrowstyle": "-", "color": MUTED, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 3},
    **{"ha": "center", "va": "center", "fontsize": SMALL, "color": INK, "zorder": 6, **PLAIN},
}


def name_points(
    ax: Axes, points: Floats, names: Sequence[str], marks: Floats | None = None, **font: Any
) -> None:
    """A name is left out if every free place is nearer to another of `marks` than to its point."""
    notes = [
        ax.annotate(name, point, (0, 0), in_layout=False, **_STYLE, **font)
        for point, name in zip(points, names, strict=True)
        if np.isfinite(point).all()
    ]
    ax.add_artist(_Placer(notes, points if marks is None else np.concatenate([points, marks])))


class _Placer(Artist):
    """Moves the names just before they are drawn: only then is the plot's size known."""

    def __init__(self, notes: list[Any], marks: Floats) -> None:
        super().__init__()
        self.notes, self.marks = notes, marks[np.isfinite(marks).all(axis=1)]
        self.set(in_layout=False, zorder=5)

    def draw(self, renderer: Any) -> None:
        ax: Any = self.axes
        point, marks = renderer.points_to_pixels(1.0), ax.transData.transform(self.marks)
        for note in self.notes:
            earlier = (text for text in ax.texts[: list(ax.texts).index(note)] if text.get_text())
            taken = [Text.get_window_extent(one, renderer) for one in earlier if one.get_visible()]
            note.set_visible(True)
            anchor = ax.transData.transform(note.xy)
            half = np.array(Text.get_window_extent(note, renderer).size) / point / 2
            side, gap, line = _PLACES.T
            offsets = np.column_stack([side * (half[0] + gap), line * (2 * half[1] + 0.5)])
            others = (marks - anchor) / point
            others = others[np.hypot(*others.T) > _BLOT]
            close = np.hypot(*others.T) <= _CLUSTER
            for offset in offsets[np.argsort(_gaps(offsets, half) + abs(line), kind="stable")]:
                box, own = (
                    Bbox(anchor + point * (offset + np.array([-half, half]))),
                    _gaps(offset, half),
                )
                inside = ax.bbox.count_contains(box.get_points()) == 2
                free = own > 2 and inside and not box.padded(2 * point, 0).count_overlaps(taken)
                if (
                    free
                    and (
                        _gaps(others - offset, half) > np.where(close, min(own, _CLEAR), own)
                    ).all()
                ):
                    note.xyann = tuple(offset)
                    note.arrow_patch.set_visible(own > 5)
                    note.arrowprops["relpos"] = 0.5 - np.sign(offset) * [0.5, 0]
                    note.update_positions(renderer)
                    break
            else:
                note.set_visible(False)


def _gaps(points: Floats, half: Any) -> Any:
    """How far points are from a box that reaches `half` each way from the origin."""
    return np.hypot(*np.maximum(np.abs(points) - half, 0).T)
