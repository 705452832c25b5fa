"""Write objects.csv and frames.csv frame by frame, in the input's own frames and pixels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np

from robustpca.base.types import Array
from robustpca.io.recordings.recording import Selection
from robustpca.tracking.rows import BOX, ROW
from robustpca.video.passes import Step

OBJECTS, FRAMES = "objects.csv", "frames.csv"
_OBJECT_LINE = "%d,%d,%.3f,%.3f,%d,%.6g,%d,%d,%d,%d\n"


@contextmanager
def measurement_writer(
    folder: Path, selection: Selection, time_of: Callable[[int], float] | None
) -> Iterator[Callable[[Step, Array], None]]:
    """Yield a function to call with each frame and its objects. Both files are whole after it."""
    numbers, shrink = count(selection.start, selection.step), selection.shrink
    with (
        (folder / OBJECTS).open("w", encoding="ascii") as objects,
        (folder / FRAMES).open("w", encoding="ascii") as frames,
    ):
        objects.write(",".join(ROW.names or ()) + "\n")
        frames.write("frame,time,count,masked_share,shift_y,shift_x,bad\n")

        def write(step: Step, found: Array) -> None:
            number, mask = next(numbers), step.layers.mask
            rows = _in_input_pixels(found, shrink)
            rows["frame"] = number
            objects.write("".join(_OBJECT_LINE % row for row in rows.tolist()))
            objects.flush()
            time = round(time_of(number), 9) if time_of else ""
            share = np.count_nonzero(mask) / mask.size
            down, across = np.round(step.shift * shrink, 3) + 0.0
            frames.write(f"{number},{time},{len(rows)},{share:.6g},{down},{across},{step.bad}\n")
            frames.flush()

        yield write


def _in_input_pixels(found: Array, shrink: int) -> Array:
    rows = found.copy()
    for name in ("y", "x"):  # A pixel's centre has whole coordinates.
        rows[name] = (rows[name] + 0.5) * shrink - 0.5
    for name in ("area", "mass"):
        rows[name] *= shrink**2
    for name in BOX:
        rows[name] *= shrink
    return rows
