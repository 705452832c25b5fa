"""What all plots share: a figure that needs no pyplot, a legend, and the user's labels as text."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy
from pandas.api.types import is_hashable, is_list_like

from robustpca.base.errors import InputError
from robustpca.base.types import Floats, Indices
from robustpca.findings.labels import evenly, spelled
from robustpca.plots.colours import INK, MUTED

# In inches. Across a phone of 360 pixels, the lettering is then 12 pixels high.
SIZE = (3.6, 3.3)
SMALL = 9
# For any text that holds a label: matplotlib would read `$x^$` as a formula.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
# About the pixels across a plot.
_STRETCHES = 600
# The labels that a message has room for.
_LISTED = 6


class ShownFigure(Figure):
    """A notebook shows a plain Figure only once pyplot has been imported."""

    def _repr_png_(self) -> bytes:
        picture = BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


class ShownAxes(Axes):
    def _repr_png_(self) -> bytes:
        figure: Any = self.figure
        return figure._repr_png_()


def axes(ax: Axes | None, size: tuple[float, float] = SIZE) -> Axes:
    """The caller's Axes, or those of a new figure."""
    if ax is None:
        figure = ShownFigure(size, dpi=170, layout="constrained")
        FigureCanvasAgg(figure)
        ax = figure.add_subplot(axes_class=ShownAxes)
    elif not isinstance(ax, Axes):
        raise InputError(f"ax must be a matplotlib Axes or None, not a {type(ax).__name__}")
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.tick_params(color=MUTED, labelcolor=INK, labelsize=SMALL)
    return ax


def legend(ax: Axes, handles: Sequence[Any] | None = None, drop: float = 32) -> None:
    """`drop` points below the plot, where it hides neither data nor a title."""
    handles = ax.get_legend_handles_labels()[0] if handles is None else handles
    fits = sum(len(str(handle.get_label())) + 4 for handle in handles) <= 40
    ax.legend(
        handles=handles,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=offset_copy(ax.transAxes, ax.get_figure(root=True), 0, -drop, "points"),
        ncols=max(len(handles), 1) if fits else 2,
        frameon=False,
        fontsize=SMALL,
        handlelength=1.4,
        handletextpad=0.4,
        columnspacing=0.9,
        labelspacing=0.2,
        borderpad=0,
    )


def label_some(ax: Axes, labels: pd.Index) -> None:
    """Name as many of the positions along the x axis as have room."""
    longest = max(map(len, spelled(labels[evenly(len(labels), 8)])))
    places = evenly(len(labels), max(36 // max(longest + 1, 8), 2))
    if len(places) < len(labels) and longest > 6:  # A long name at either end would stick out.
        places = evenly(len(labels), 2 * len(places) + 1)[1::2]
    ax.set_xticks(places, spelled(labels[places]), **PLAIN)


def axis_titles(columns: pd.Index, longest: int) -> list[str]:
    """A bare number would read as one more tick."""
    return [f"Column {name}" if name.isdigit() else name for name in spelled(columns, longest)]


def positions(labels: pd.Index, chosen: Any, what: str) -> Indices:
    """Where the `chosen` labels, or a slice of labels, are."""
    wanted = chosen if isinstance(chosen, slice) or is_list_like(chosen) else [chosen]
    try:
        found = pd.Series(np.arange(len(labels)), labels).loc[wanted].to_numpy()
    except (KeyError, TypeError, ValueError, IndexError):
        if not isinstance(wanted, slice):
            absent = (label for label in wanted if not is_hashable(label) or label not in labels)
            chosen = next(absent, chosen)
        known = ", ".join(spelled(labels[:_LISTED])) + ", …" * (len(labels) > _LISTED)
        raise InputError(
            f"{what} must be among the data's labels ({known}), but {chosen!r} is not"
        ) from None
    if not len(found):
        raise InputError(f"{what}={chosen!r} selects nothing")
    return found


def extremes(curve: Floats) -> Indices:
    """The positions that give a curve its look: the lowest and highest of each short stretch."""
    length = -(-len(curve) // _STRETCHES)
    padded = np.pad(np.nan_to_num(curve), (0, -len(curve) % length), "edge").reshape(-1, length)
    starts = np.arange(0, len(curve), length)
    return np.union1d(starts + padded.argmin(axis=1), starts + padded.argmax(axis=1))
