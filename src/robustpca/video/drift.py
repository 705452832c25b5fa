"""Follow, in a long recording, the slow change that a few pictures cannot express."""

import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.video.filters import grow

# Frames over which an offset is learnt: 4 s of video. It adds 5% of the noise to the background.
MEMORY = 100
# A shorter recording has too little time to change, and its sample holds every fourth frame.
LONG_RECORDING = 512


class Drift:
    """An offset for each pixel, learnt where no object is. It moves by equal steps: no seams."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.offset = np.zeros(shape, dtype)
        self.slope = np.zeros(shape, dtype)

    def apply(self, backgrounds: Floats, first: int) -> None:
        """Add the offsets to frames that start at position `first` of the current block."""
        for position, background in enumerate(backgrounds, first + 1):
            background += self.offset
            background += position * self.slope

    @staticmethod
    def lesson(foreground: Floats, masks: Flags) -> Floats:
        """The sum, over some frames, of what the background missed away from objects."""
        clear = ~(grow(masks, 2)[..., None] | np.isnan(foreground))
        return np.where(clear, foreground, 0).sum(axis=0)

    def advance(self, lessons: list[Floats], count: int) -> None:
        """End a block of `count` frames, and aim the next at what this one missed."""
        self.offset += count * self.slope
        self.slope = sum(lessons[1:], lessons[0]) / (count * MEMORY)
