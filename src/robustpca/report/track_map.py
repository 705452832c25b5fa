"""Draw the tracks on the empty scene as they grow, and keep none of them."""

import cv2
import numpy as np

from robustpca.base.types import Array, Floats
from robustpca.plots import pictures
from robustpca.plots.pictures import Contrast
from robustpca.report.preview import picture_url
from robustpca.tracking.settings import MISSED_FRAMES

# The picture's longest side.
SIDE = 900
# Okabe and Ito's colours, which colour-blind readers tell apart, without the darkest.
_COLOURS = [
    (230, 159, 0),
    (86, 180, 233),
    (0, 200, 145),
    (240, 228, 66),
    (255, 110, 40),
    (224, 141, 187),
]
# OpenCV draws between pixels if coordinates are multiplied by 2 to this power.
_FINE = 4


class TrackMap:
    """Call it with each frame's objects and shift in turn."""

    def __init__(self, picture: Floats) -> None:
        small = pictures.shrunk(picture, 2 * SIDE)
        small = small.mean(axis=2) if small.ndim == 3 else small
        contrast = Contrast.of(pictures.value_range(small)[None], np.ones(1))
        self._scale = SIDE / max(picture.shape[:2])
        height, width = (max(round(side * self._scale), 1) for side in picture.shape[:2])
        # Grey and dimmed, so that every colour stands out.
        dimmed = (0.6 * contrast.brightness(small)).astype(np.uint8)
        self.canvas = cv2.cvtColor(cv2.resize(dimmed, (width, height)), cv2.COLOR_GRAY2RGB)
        self._ends: dict[int, tuple[int, list[int]]] = {}  # the frame and place of each open track

    def __call__(self, found: Array, shift: Floats) -> None:
        places = (np.column_stack([found["x"], found["y"]]) - shift[::-1] + 0.5) * self._scale - 0.5
        points = np.rint(places * 2**_FINE).astype(int).tolist()
        for (frame, particle), point in zip(
            found[["frame", "particle"]].tolist(), points, strict=True
        ):
            colour = _COLOURS[particle % len(_COLOURS)]
            if particle in self._ends:
                cv2.line(self.canvas, self._ends[particle][1], point, colour, 1, cv2.LINE_AA, _FINE)
            else:
                cv2.circle(self.canvas, point, 2 * 2**_FINE, colour, -1, cv2.LINE_AA, _FINE)
            self._ends[particle] = frame, point
        if len(self._ends) > 2 * len(found) > 0:
            since = found["frame"][0] - MISSED_FRAMES - 1
            self._ends = {key: end for key, end in self._ends.items() if end[0] >= since}

    def url(self) -> str:
        return picture_url(self.canvas, "jpeg", quality=90, subsampling=0)
