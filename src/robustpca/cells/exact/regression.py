"""Fit many lines, each with its own gross errors and gaps, on one known factor."""

from dataclasses import dataclass, fields

import numpy as np

from robustpca.base.threads import parallel_map, spans
from robustpca.base.types import Array, Flags, Floats, Indices
from robustpca.cells.exact.line_kernels import aligned, fit_lines, scratch
from robustpca.cells.tuning import (
    ENTRIES_A_COEFFICIENT,
    QUICK_EFFORT,
    ROUNDING_64,
    THOROUGH_EFFORT,
    USUAL_CLEAN_SHARE,
)
from robustpca.stats.linalg import reciprocal, row_norms

# At a rank that leaves room for fewer draws, a search is not worth starting.
_FEWEST_DRAWS = 16


def sample_size(rank: int) -> int:
    """Entries that fix `rank` coefficients among many errors; whole vector registers of them."""
    return max(128, -(-rank * ENTRIES_A_COEFFICIENT // 32) * 32)


@dataclass
class LineFits:
    coefficients: Floats  # (lines, rank)
    noise: Floats  # the deviation of each line's clean entries, in the units of the fit
    kept: Array  # how many entries the fit rests on
    identified: Flags  # whether their agreement is beyond chance, and fixes the coefficients

    def replace(self, which: Indices, better: "LineFits") -> None:
        for field in fields(self):
            getattr(self, field.name)[which] = getattr(better, field.name)

    def at(self, which: Flags) -> "LineFits":
        return LineFits(*(getattr(self, field.name)[which] for field in fields(self)))

    @staticmethod
    def join(parts: list["LineFits"]) -> "LineFits":
        names = (field.name for field in fields(LineFits))
        return LineFits(
            *(np.concatenate([getattr(part, name) for part in parts]) for name in names)
        )


@dataclass(frozen=True)
class Assumptions:
    """What is known of the errors and the arithmetic."""

    rounding: float = ROUNDING_64
    clean_share: float = USUAL_CLEAN_SHARE

    @property
    def patience(self) -> float:
        """Searches run longer where fewer cells are clean."""
        return (USUAL_CLEAN_SHARE / self.clean_share) ** 2

    @property
    def quick_effort(self) -> float:
        return self.patience * QUICK_EFFORT


class Design:
    """Some weighted entries of a factor, made orthonormal for the kernel."""

    def __init__(self, factor: Floats, weights: Floats, entries: Indices | None = None) -> None:
        self.entries = entries
        if entries is not None:
            factor, weights = factor[entries], weights[entries]
        self.weights = np.where(weights > 0, weights, np.nan)
        rank = factor.shape[1]
        left, values, right = np.linalg.svd(factor * weights[:, None], full_matrices=False)
        # Directions that these entries don't see get the coefficient 0.
        seen = values > 1e-14 * values.max(initial=0.0)
        self.complete = np.count_nonzero(seen) == rank
        self.matrix = aligned(int(seen.sum()), len(factor))
        self.matrix[:] = left[:, seen].T
        self.leverage = np.einsum("ij,ij->j", self.matrix, self.matrix)
        self.inward = right[seen].T * values[seen]
        self.outward = right[seen] / values[seen, None]

    def fit(
        self,
        Y: Floats,
        expected: Floats | float,
        assumed: Assumptions,
        effort: float = 0.0,
        start: Floats | None = None,
    ) -> LineFits:
        """Fit the rows of Y, whose weighted entries should have noise `expected`."""
        rank, entries = self.matrix.shape
        Y = Y if self.entries is None else Y.take(self.entries, axis=1)
        # One array type, so one compilation: unpickled arrays can be read-only.
        inputs = Y, self.weights, self.matrix, self.leverage
        Y, weights, matrix, leverage = (np.require(x, np.float64, ["C", "W"]) for x in inputs)
        count = len(Y)
        noise = np.full(count, expected, np.float64)
        coefficients = np.empty((count, rank)) if start is None else start @ self.inward
        lines = LineFits(
            coefficients, np.empty(count), np.empty(count, np.int64), np.empty(count, bool)
        )
        draws = int(effort / (rank**3 + rank * entries + 200))
        draws *= draws >= _FEWEST_DRAWS

        def run(part: slice) -> None:
            fit_lines(
                *(Y[part], weights, matrix, leverage, noise[part]),
                *(assumed.rounding, assumed.clean_share, draws, start is not None),
                *(coefficients[part], lines.noise[part], lines.kept[part], lines.identified[part]),
                scratch(rank, entries),
            )

        parallel_map(run, spans(count, 2**20 // (entries * (rank + 4) + 1)))
        lines.coefficients = coefficients @ self.outward
        lines.identified &= self.complete
        return lines


class Regression:
    """Fits lines on `factor`: on a sample of its entries first, and on more only where that fails.

    The length of a row of `factor` must be the typical size of that entry, as `sized_basis` makes
    it. `noise` is each entry's; None means that the data is exact.
    """

    def __init__(
        self,
        factor: Floats,
        noise: Floats | None,
        assumed: Assumptions,
        usable: Flags | None = None,
    ) -> None:
        self.factor, self.assumed = factor, assumed
        rank = factor.shape[1]
        sizes = row_norms(factor)
        usable = np.ones(len(factor), bool) if usable is None else usable
        self.polish = None if noise is None else Design(factor, reciprocal(noise) * usable)
        informative = usable & (sizes > 0)
        if noise is not None:
            sizes = np.hypot(sizes, noise)
        # Entries of equal weight: then no single one can pull a fit to itself.
        self.weights = reciprocal(sizes) * informative if informative.any() else 1.0 * usable
        order = _by_leverage(factor, self.weights)
        first = sample_size(rank)
        counts = [count for count in (first, 16 * first) if 1.5 * count < len(order)]
        self.samples = [np.sort(order[:count]) for count in (*counts, len(order))]
        self.designs = {0: Design(factor, self.weights, self.samples[0])}
        self.spread = 0.0
        if noise is not None and len(order):
            self.spread = float(np.quantile((noise * self.weights)[self.samples[0]], 0.75))

    def fit(self, Y: Floats, thorough: bool = True) -> LineFits:
        """Fit the rows of Y."""
        quick, long = self.assumed.quick_effort, self.assumed.patience * THOROUGH_EFFORT
        if self.polish is not None:
            rough = self.designs[0].fit(Y, self.spread, self.assumed, quick)
            return self.polish.fit(Y, 1.0, self.assumed, quick, rough.coefficients)
        if not thorough:
            return self.designs[0].fit(Y, 0.0, self.assumed, quick)
        lines = self.designs[0].fit(Y, 0.0, self.assumed, quick if self.samples[1:] else long)
        for stage in range(1, len(self.samples)):
            failed = np.flatnonzero(~lines.identified)
            if len(failed):
                lines.replace(failed, self._design(stage).fit(Y[failed], 0.0, self.assumed, long))
        return lines

    def _design(self, stage: int) -> Design:
        if stage not in self.designs:
            self.designs[stage] = Design(self.factor, self.weights, self.samples[stage])
        return self.designs[stage]


def fit_unweighted(Y: Floats, basis: Floats) -> LineFits:
    """Fit every row of Y on `basis` (entries × rank), at whatever noise the row has."""
    return Design(basis, np.ones(len(basis))).fit(Y, 0.0, Assumptions())


def _by_leverage(factor: Floats, weights: Floats) -> Indices:
    """The weighted entries in a fixed random order that favours those with a rare direction."""
    entries = np.flatnonzero(weights)
    if len(entries) <= 1.5 * sample_size(factor.shape[1]):
        return entries
    leverage = Design(factor, weights, entries).leverage
    waits = np.random.default_rng(0).exponential(size=len(entries)) / np.maximum(leverage, 1e-300)
    return entries[np.argsort(waits)]
