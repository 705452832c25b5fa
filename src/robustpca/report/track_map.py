"""Draw the tracks and the zones on the empty scene."""

import cv2
import numpy as np

from robustpca.base.types import Array, Floats, Indices
from robustpca.plots import pictures
from robustpca.plots.pictures import Contrast

# The picture's longest side.
SIDE = 900
# One for each track that is listed. The first six are Okabe and Ito's, which colour-blind readers
# tell apart, without the darkest.
COLOURS = [
    (230, 159, 0),
    (86, 180, 233),
    (0, 200, 145),
    (240, 228, 66),
    (255, 110, 40),
    (224, 141, 187),
    (150, 110, 255),
    (130, 230, 40),
    (255, 40, 90),
    (60, 245, 245),
    (255, 60, 235),
    (40, 120, 255),
]
OTHERS, _ZONES = (190, 190, 190), (255, 255, 255)
# OpenCV draws between pixels if coordinates are multiplied by 2 to this power.
_FINE = 4


def track_map(
    picture: Floats, rows: Array, shifts: Floats, main: list[int], zones: Indices | None
) -> Array:
    """The `main` tracks lie on top, with the `COLOURS` in turn and their numbers."""
    small = pictures.shrunk(picture, 2 * SIDE)
    small = small.mean(axis=2) if small.ndim == 3 else small
    contrast = Contrast.of(pictures.value_range(small)[None], np.ones(1))
    scale = SIDE / max(picture.shape[:2])
    size = [max(round(side * scale), 1) for side in picture.shape[1::-1]]
    # Grey and dimmed, so that every colour stands out.
    dimmed = (0.6 * contrast.brightness(small)).astype(np.uint8)
    canvas = cv2.cvtColor(cv2.resize(dimmed, size), cv2.COLOR_GRAY2RGB)
    rows = rows[np.argsort(rows["particle"], kind="stable")]
    places = np.column_stack([rows["x"], rows["y"]]) - shifts[rows["frame"], ::-1]
    points = np.rint(((places + 0.5) * scale - 0.5) * 2**_FINE).astype(np.int32)
    names, firsts = np.unique(rows["particle"], return_index=True)
    paths = dict(zip(names.tolist(), np.split(points, firsts[1:]), strict=False))
    others = [path for name, path in paths.items() if name not in main]
    cv2.polylines(canvas, others, False, OTHERS, 1, cv2.LINE_AA, _FINE)
    for rank, name in reversed(list(enumerate(main))):
        colour = COLOURS[rank]
        cv2.polylines(
            canvas, [paths[name]], False, colour, 1 + (len(points) < 5000), cv2.LINE_AA, _FINE
        )
    if zones is not None:
        _draw_zones(
            canvas, cv2.resize(zones.astype(np.float32), size, interpolation=cv2.INTER_NEAREST)
        )
    for rank, name in enumerate(main):
        start, colour = paths[name][0] >> _FINE, COLOURS[rank]
        cv2.circle(canvas, start.tolist(), 5, colour, -1, cv2.LINE_AA)
        _write(canvas, str(name), start + np.array([7, -7]), colour)
    return canvas


def _draw_zones(canvas: Array, zones: Array) -> None:
    for zone in np.unique(zones[zones > 0]):
        outlines, _ = cv2.findContours(
            (zones == zone).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
        )
        cv2.drawContours(canvas, outlines, -1, _ZONES, 1, cv2.LINE_AA)
        _write(canvas, f"zone {zone:.0f}", outlines[-1][0, 0] + np.array([6, 24]), _ZONES)


def _write(canvas: Array, text: str, place: Indices, colour: tuple[int, int, int]) -> None:
    corner = place.clip([2, 20], [canvas.shape[1] - 15 * len(text), canvas.shape[0] - 4]).tolist()
    for shade, thickness in [((0, 0, 0), 5), (colour, 2)]:
        cv2.putText(
            canvas, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.7, shade, thickness, cv2.LINE_AA
        )
