"""Count what a recording holds as its frames pass, in memory that has a fixed bound."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from robustpca.base.types import Array, Flags, Floats

# The most steps of a curve over time, and the stretches of frames that are named.
MOST_STEPS, NAMED_STRETCHES = 600, 4


@dataclass
class Stretches:
    """Some of the frames: how many, and their first runs."""

    frames: int = 0
    runs: list[list[int]] = field(default_factory=list)  # the first and the last frame of each
    last: int = -2

    def add(self, index: int) -> None:
        if self.runs and self.runs[-1][1] == index - 1:
            self.runs[-1][1] = index
        elif len(self.runs) < NAMED_STRETCHES:
            self.runs.append([index, index])
        self.frames, self.last = self.frames + 1, index

    @property
    def unnamed(self) -> int:
        return self.frames - sum(last - first + 1 for first, last in self.runs)


@dataclass
class Tally:
    """Call it with each frame and its objects in turn."""

    frames: int = 0
    tracks: int = 0
    masked: float = 0.0  # the sum of the frames' shares in the mask
    largest_shift: float = 0.0
    busiest: tuple[float, int] = (0.0, 0)  # the largest share in the mask, and its frame
    counts: Counter[int] = field(default_factory=Counter)  # frames by their number of objects
    occupied: Stretches = field(default_factory=Stretches)
    bad: Stretches = field(default_factory=Stretches)
    # For each `step` frames, the largest share in the mask and the most objects.
    curves: list[Array] = field(default_factory=list)
    step: int = 1

    def __call__(self, mask: Flags, shift: Floats, bad: bool, found: Array) -> None:
        share = int(np.count_nonzero(mask)) / mask.size
        self.masked += share
        if bad:
            self.bad.add(self.frames)
            share = 0
        if len(found):
            self.occupied.add(self.frames)
            self.counts[len(found)] += 1
            self.tracks = max(self.tracks, int(found["particle"].max()) + 1)
        if share > self.busiest[0]:
            self.busiest = share, self.frames
        self.largest_shift = max(self.largest_shift, float(np.hypot(*shift)))
        self._extend_curves(np.array([share, len(found)], float))
        self.frames += 1

    @property
    def usual_count(self) -> int:
        """The median over the frames that have objects."""
        numbers, frames = np.transpose(sorted(self.counts.items()))
        return int(numbers[np.searchsorted(frames.cumsum(), frames.sum() / 2)])

    def _extend_curves(self, levels: Array) -> None:
        if self.frames == MOST_STEPS * self.step:
            self.curves = list(map(np.maximum, self.curves[::2], self.curves[1::2]))
            self.step *= 2
        if self.frames % self.step == 0:
            self.curves.append(levels)
        self.curves[-1] = np.maximum(self.curves[-1], levels)
