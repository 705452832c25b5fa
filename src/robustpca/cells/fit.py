"""What every method for bad cells returns."""

from dataclasses import dataclass
from typing import Literal

from robustpca.base.types import Floats

Verdict = Literal["exact", "noisy", "unreliable"]


@dataclass(frozen=True)
class Factors:
    """A low-rank matrix, `scores @ basis.T`, in float64 and in the data's units."""

    scores: Floats  # (rows, rank)
    basis: Floats  # (columns, rank)

    @property
    def rank(self) -> int:
        return self.basis.shape[1]


@dataclass(frozen=True)
class Search:
    """The factors that one of the paper's methods found, before they are checked against X."""

    factors: Factors
    draws: int | None = None  # random blocks and subsets drawn
    failure: str | None = None  # why the search stopped short, if it did
