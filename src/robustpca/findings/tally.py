"""Count what a recording holds, from a few numbers for each frame."""

from typing import NamedTuple

import numpy as np

from robustpca.base.types import Flags, Floats, Indices


class Tally(NamedTuple):
    shares: Floats  # of each frame's pixels in the mask
    shifts: Floats
    bad: Flags
    counts: Indices  # of its objects

    @property
    def frames(self) -> int:
        return len(self.shares)

    @property
    def largest_shift(self) -> float:
        return float(np.hypot(*self.shifts.T).max())

    @property
    def activity(self) -> Floats:
        """The shares, with none in a bad frame."""
        return self.shares * ~self.bad

    def busiest(self, most: int) -> list[int]:
        """The frames with the largest masks. No two lie within a tenth of the recording."""
        left, chosen, apart = self.activity, list[int](), -(-self.frames // 10)
        while left.any() and len(chosen) < most:
            chosen.append(at := int(left.argmax()))
            left[max(at - apart + 1, 0) : at + apart] = 0
        return chosen
