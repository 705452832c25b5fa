"""Write the tables of frames, objects and tracks, in the input's own frames and pixels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from robustpca.base.types import Array, Floats
from robustpca.io.recordings.recording import Selection
from robustpca.tracking.rows import BOX, ROW

if TYPE_CHECKING:
    import pandas as pd

OBJECTS, FRAMES, TRACKS = "objects.csv", "frames.csv", "tracks.csv"
_OBJECT_LINE = "%d,%d,%.3f,%.3f,%d,%.6g,%d,%d,%d,%d,%.6g,%.3f,%.3f,%.3f,%s,%d\n"
# Takes a frame's masked share, its shift, whether it is bad, and its objects.
WriteFrame = Callable[[float, Floats, bool, Array], None]


@contextmanager
def measurement_writer(
    folder: Path, selection: Selection, time_of: Callable[[int], float] | None
) -> Iterator[WriteFrame]:
    """Yield a function to call for each frame. Both files are whole after it."""
    numbers, shrink = count(selection.start, selection.step), selection.shrink
    with (
        (folder / OBJECTS).open("w", encoding="ascii") as objects,
        (folder / FRAMES).open("w", encoding="ascii") as frames,
    ):
        objects.write(",".join(ROW.names or ()) + "\n")
        frames.write("frame,time,count,masked_share,shift_y,shift_x,bad\n")

        def write(share: float, shift: Floats, bad: bool, found: Array) -> None:
            number, rows = next(numbers), _in_input_pixels(found, shrink)
            rows["frame"] = number
            objects.write("".join(_OBJECT_LINE % row for row in rows.tolist()))
            objects.flush()
            time = round(time_of(number), 9) if time_of else ""
            down, across = np.round(shift * shrink, 3) + 0.0
            frames.write(f"{number},{time},{len(rows)},{share:.6g},{down},{across},{bad}\n")
            frames.flush()

        yield write


def write_tracks(folder: Path, tracks: "pd.DataFrame") -> None:
    tracks.to_csv(folder / TRACKS, index=False, float_format="%.6g")


def _in_input_pixels(found: Array, shrink: int) -> Array:
    rows = found.copy()
    for name in ("y", "x"):  # A pixel's centre has whole coordinates.
        rows[name] = (rows[name] + 0.5) * shrink - 0.5
    for name in ("area", "mass"):
        rows[name] *= shrink**2
    for name in (*BOX, "major", "minor"):
        rows[name] *= shrink
    return rows
