"""Follow, in a long recording, the slow change that a few pictures cannot express."""

import numpy as np

from robustpca.base.types import Flags, Floats
from robustpca.video.filters import grow

# Frames over which an offset is learnt: 2 s of video. It carries a tenth of the noise.
MEMORY = 48
# It learns between blocks of at most this many frames; longer ones would make it overshoot.
LONGEST_BLOCK = 16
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
        missed = foreground.copy()
        missed[grow(masks, 2)] = 0
        missed[np.isnan(missed)] = 0
        return missed.sum(axis=0) if len(missed) > 1 else missed[0]

    def begin(self) -> None:
        """Jump to what the block just seen has missed, so that it can be separated again."""
        self.offset += MEMORY * self.slope
        self.slope[:] = 0

    def advance(self, lessons: list[Floats], count: int) -> None:
        """End a block of `count` frames, and aim the next at what this one missed."""
        self.slope *= count
        self.offset += self.slope
        self.slope = lessons[0]
        for lesson in lessons[1:]:
            self.slope += lesson
        self.slope /= count * MEMORY
