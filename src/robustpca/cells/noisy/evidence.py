"""Unusual is not wrong: a cell that the fit left out is an error only if no noise explains it.

The fit takes noise for normal. Here each column's noise is a Student-t variable, added to the
prediction or, in a skewed column, to its logarithm ("transform both sides", Carroll and Ruppert
1988). Errors are the other part of a mixture, and mostly span several units of their column.
"""

from typing import NamedTuple, Self

import numpy as np

from robustpca.base.types import Flags, Floats, Indices
from robustpca.cells.noisy import tuning
from robustpca.cells.noisy.model import FactorModel
from robustpca.stats.columns import Columns, LogScale
from robustpca.stats.linalg import bounded, row_norms, softmax
from robustpca.stats.robust import MAD_TO_SD, median


def _student(sizes: Floats, freedom: Floats) -> Floats:
    """The density of a t variable's size. Its constant is within 1% of the exact one."""
    constant = (2 / np.pi) ** 0.5 * (1 - 1 / (4 * freedom + 1))
    return constant * (1 + sizes**2 / freedom) ** (-(freedom + 1) / 2)


# The laws that are compared: each of these degrees of freedom, at each of these widths.
_FREEDOMS, _WIDTHS = (
    grid.ravel() for grid in np.meshgrid([2, 3, 4.5, 7, 12, 25, 100], np.geomspace(0.45, 1.5, 9))
)
# Residuals r are counted in so many bins, this many for each unit of asinh(r / 2).
_BINS, _PER_UNIT = 48, 8
_MIDDLES = 2 * np.sinh((np.arange(_BINS) + 0.5) / _PER_UNIT)
_CHANCES = _student(_MIDDLES / _WIDTHS[:, None], _FREEDOMS[:, None]) * np.hypot(_MIDDLES, 2)


class Residuals(NamedTuple):
    """Cells, and what the rest of their rows say of them. The fields broadcast together."""

    values: Floats
    predicted: Floats
    doubt: Floats  # the prediction's deviation, in those of the noise
    row_scale: Floats  # a deviation too


class NoiseLaw(NamedTuple):
    """Each column's. One with a width of 0 has normal noise, which the fit has judged well."""

    start: Floats  # these two are the `LogScale` on which the noise is added
    rate: Floats
    offset: Floats
    width: Floats
    freedom: Floats
    unit: Floats  # that of errors
    error_odds: Floats
    low: Floats  # no value outside these two is noise
    high: Floats
    dropout_side: Floats  # a mass is no error unless its prediction lies to this side: 1, −1 or 0
    mass: Floats  # such as 0 among amounts, or a detection limit; else NaN

    @classmethod
    def normal(cls, width: int) -> Self:
        return cls(*np.zeros((len(cls._fields), width)))._replace(mass=np.full(width, np.nan))

    def at(self, columns: Indices) -> "NoiseLaw":
        return NoiseLaw(*(field[columns] for field in self))

    @property
    def is_normal(self) -> Flags:
        return (self.width == 0) & np.isnan(self.mass)

    def explains(self, cells: Residuals) -> Flags:
        """Which cells are likelier noise than errors. Each has its column's entry in the fields."""
        with np.errstate(all="ignore"):
            sizes, widths = self._sizes(cells)
            noise = self._noise_density(sizes, widths) * (sizes < tuning.FARTHEST_NOISE)
            noisy = noise > self.error_odds * self._error_density(cells)
        within = (self.low <= cells.values) & (cells.values <= self.high)
        dropout = (cells.predicted - self.mass) * self.dropout_side > 0
        return np.where(cells.values == self.mass, ~dropout, noisy & within)

    def _sizes(self, cells: Residuals) -> tuple[Floats, Floats]:
        """The residuals in widths of the noise, and those widths in the data's units."""
        scale = LogScale(self.start, self.rate)
        # On a log scale, the noise grows with the row by itself.
        widths = self.width * cells.doubt * np.where(self.rate != 0, 1, cells.row_scale)
        misses = scale.apply(cells.values) - scale.apply(cells.predicted) - self.offset
        return bounded(np.abs(misses) / widths), widths / scale.slope(cells.values)

    def _noise_density(self, sizes: Floats, widths: Floats) -> Floats:
        return _student(sizes, self.freedom) / widths

    def _error_density(self, cells: Residuals) -> Floats:
        """Gross errors have a Pareto law. Some are smaller, and of any order of size."""
        sizes, least = bounded(np.abs(cells.values - cells.predicted) / self.unit), tuning.GROSS
        small = tuning.SMALL_ERRORS / (sizes + tuning.SMALLEST * self.width / self.unit)
        return np.where(sizes > least, least / sizes**2, small) / self.unit


def fit_law(cells: Residuals, left_out: Flags, model: FactorModel, columns: Columns) -> NoiseLaw:
    """The law of some columns, from all their `cells`, of which the fit has `left_out` some."""
    mass = np.where(columns.side != 0, columns.mass, np.nan)
    cells = cells._replace(values=np.where(cells.values == mass, np.nan, cells.values))
    # Many errors widen their column's unit, but not the fit's idea of it.
    noise = model.noise
    unit = np.minimum(columns.unit, tuning.WIDEST_UNIT * np.hypot(row_norms(model.loadings), noise))
    unit = np.maximum(unit, columns.jump * (columns.spread == 0))
    # A first guess at the tails and the errors is enough to choose the scale.
    freedom, share = (
        np.full(len(noise), 4.0),
        np.maximum(2 * np.mean(left_out & (cells.values == cells.values), axis=0), 0.05),
    )
    law = NoiseLaw.normal(len(noise))._replace(
        start=columns.start, width=noise, freedom=freedom, unit=unit, error_odds=share
    )
    with np.errstate(all="ignore"):
        law = _with_tails(_on_the_likeliest_scale(law, cells, columns), cells, left_out, columns)
    # Where the other columns predict it closely, a zero among amounts is a dropout.
    slope = LogScale(law.start, law.rate).slope(mass + columns.side * columns.jump)
    loose = tuning.LOOSE[columns.has_masses_throughout] * unit * slope
    normal = (law.rate == 0) & (law.freedom > tuning.NORMAL_FREEDOM)
    law = law._replace(low=columns.low, high=columns.high, mass=mass)
    side = columns.side * (law.width < loose)
    return law._replace(width=np.where(normal, 0, law.width), dropout_side=side)


def _on_the_likeliest_scale(law: NoiseLaw, cells: Residuals, columns: Columns) -> NoiseLaw:
    """Move each skewed column to a log scale, if its residuals are likelier there."""
    if not len(at := np.flatnonzero(columns.rate)):
        return law
    # Some hundreds of amounts are enough, but they may be a small part of the rows.
    every = int(len(cells.values) * (1 - columns.mass_share[at].max())) // 400 + 1
    cells = Residuals._make(
        [*(field[::every, at] for field in cells[:3]), cells.row_scale[::every]]
    )
    plain, skewed = law.at(at), columns.at(at)
    errors = plain.error_odds * plain._error_density(cells)

    def likelihood(law: NoiseLaw) -> Floats:
        return np.nansum(np.log(law._noise_density(*law._sizes(cells)) + errors), axis=0)

    # The residuals of a column that mostly rests are too few, or too coarse, to show its scale.
    few = (skewed.mass_share > 0.5) & (skewed.side != 0)
    least = np.maximum(skewed.step / 12**0.5, few * skewed.jump / 2)
    best = np.where(few, -np.inf, likelihood(plain))
    law = NoiseLaw(*map(np.copy, law))
    for bend in tuning.BENDS:
        scale = LogScale(skewed.start, bend * skewed.rate)
        misses = scale.apply(cells.values) - scale.apply(cells.predicted)
        offset = median(misses, 0)
        width = np.maximum(MAD_TO_SD * median(np.abs(misses - offset) / cells.doubt, 0), least)
        logged = plain._replace(rate=scale.rate, offset=offset, width=width)
        better = ((found := likelihood(logged)) > best) & (width > 0)
        best = np.where(few, np.inf, np.fmax(best, found))
        for field, values in zip(law, logged, strict=True):
            field[at[better]] = values[better]
    return law


def _with_tails(law: NoiseLaw, cells: Residuals, left_out: Flags, columns: Columns) -> NoiseLaw:
    """EM for the mixture, with a histogram of each column's noise."""
    (sizes, widths), count = law._sizes(cells), len(law.width)
    places = np.fmin(np.arcsinh(sizes / 2) * _PER_UNIT, _BINS).astype(np.intp)
    places += (_BINS + 1) * np.arange(count)
    counts = np.bincount(places.ravel(), minlength=(_BINS + 1) * count)
    total, where = np.count_nonzero(sizes == sizes), np.nonzero(left_out & (sizes == sizes))
    suspects = Residuals(*(np.broadcast_to(field, sizes.shape)[where] for field in cells))
    at, places, sizes, widths = where[1], places[where], sizes[where], widths[where]
    errors = law.at(at)._error_density(suspects)
    # Errors must not lengthen the tails, so those follow from the inner bins. But far cells that
    # keep to the long sides of skewed columns are the tails.
    far, skewed = sizes > tuning.INNER, columns.skew > tuning.CLEAR_SKEW
    sure = np.sign(columns.rate[at]) * (columns.start[at] - suspects.values) > columns.unit[at]
    sure |= (suspects.values < columns.low[at]) | (suspects.values > columns.high[at])
    whole = skewed & (np.sum(far & (sure | ~skewed[at])) < tuning.SURE_ERRORS * far.sum())
    counted = (_MIDDLES < tuning.INNER) | whole[:, None]
    totals = np.log(counted @ _CHANCES.T)
    wrong, prior = np.where(sizes > tuning.INNER, 1, 0.5) * ~whole[at], np.ones(len(_CHANCES))
    for _ in range(tuning.MIXTURE_ROUNDS):
        noise = (counts - np.bincount(places, wrong, len(counts))).reshape(count, -1)[:, :-1]
        noise *= counted
        logs = noise @ np.log(_CHANCES).T - totals * noise.sum(axis=1)[:, None] + np.log(prior)
        weights = softmax(logs)
        # Columns have tails much like each other's, which makes up for having few rows.
        prior = weights.sum(axis=0) + 1 / len(prior)
        freedom, stretch = 1 / (weights @ (1 / _FREEDOMS)), weights @ _WIDTHS
        density = _student(sizes / stretch[at], freedom[at]) / stretch[at] / widths
        for _ in range(3):
            share = (wrong.sum() + 0.5) / (total + 1)
            wrong = np.nan_to_num(share * errors / (share * errors + density), nan=1.0)
    odds = np.full(count, share * (1 + tuning.COST_OF_A_MISS * share))
    return law._replace(width=law.width * stretch, freedom=freedom, error_odds=odds)
