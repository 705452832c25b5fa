"""Extend a solved core to every column, by way of a sample of rows. Each fit is independent."""

from typing import NamedTuple

import numpy as np

from robustpca.base.blocks import Blocks
from robustpca.base.types import Flags, Floats, Indices
from robustpca.cells.exact.consensus import CoreFit
from robustpca.cells.exact.factors import Factors, sized_basis, sized_scores
from robustpca.cells.exact.regression import Assumptions, LineFits, Regression
from robustpca.cells.models import ConsensusModel
from robustpca.cells.sample import unstuck
from robustpca.stats.linalg import reciprocal, unit_rows
from robustpca.stats.robust import median, rounding_step


class Extension(NamedTuple):
    model: ConsensusModel
    scores: Floats  # of the sample's rows
    counts: Indices  # each column's values
    exact_share: float  # of the columns that vary


def extend(sample: Blocks, core: CoreFit) -> Extension:
    """Fit the columns on the core's rows or, if that leaves any loose, on all the sample's."""
    height = sample.shape[0]
    scores = np.zeros((height, core.factors.rank))
    scores[core.rows] = core.factors.scores
    if len(core.rows) < height and core.factors.rank:
        quick = _columns(sample, Factors(scores, core.factors.basis), None, core.assumed, False)
        if quick.model.identified.all():
            return quick
    basis = sized_basis(core.factors).basis
    rows = Regression(basis, None, core.assumed).fit(sample.take(np.arange(height), core.columns))
    usable = rows.identified if rows.identified.any() else None
    return _columns(sample, Factors(rows.coefficients, basis), usable, core.assumed, True)


def _columns(
    sample: Blocks, known: Factors, usable: Flags | None, assumed: Assumptions, thorough: bool
) -> Extension:
    scores = sized_scores(Factors(known.scores, unit_rows(known.basis)))
    regression = Regression(scores, None, assumed, usable)

    def work(strip: Floats, _: slice) -> tuple[LineFits, Indices, Flags]:
        fits = regression.fit(strip.T, thorough=thorough)
        counts = len(strip) - np.isnan(strip).sum(axis=0, dtype=np.int32)
        ties = np.count_nonzero(strip[1:] == strip[:-1], axis=0)
        # A sensor that is stuck for most rows has a consensus. The true one is among the others.
        tied = np.flatnonzero(8 * ties > counts)
        columns, rest = unstuck(strip[:, tied], known.rank)
        if len(columns) and known.rank:
            others = regression.fit(rest.T, thorough=False)
            fits.replace(tied[columns][others.identified], others.at(others.identified))
        # Of rounded readings, a small minority agrees with some fit by chance.
        few = np.flatnonzero(
            fits.identified & (4 * fits.kept < np.minimum(counts, len(regression.samples[0])))
        )
        fits.identified[few] = rounding_step(strip[:, few]) == 0 if len(few) else False
        return fits, counts, 2 * ties < counts

    pieces, counts, varying = zip(*sample.map_columns(work), strict=True)
    fits, seen = LineFits.join(list(pieces)), np.concatenate(counts) > 0
    factors = sized_basis(Factors(scores, fits.coefficients))
    # A column without a consensus has its own noise, so that only its gross errors are flagged.
    unit = median(reciprocal(regression.weights[regression.weights > 0]))
    noise = np.where(fits.identified, 0.0, fits.noise * unit)
    model = ConsensusModel(factors.basis, noise, fits.identified, seen, True, assumed)
    telling = np.concatenate(varying)
    share = fits.identified[telling if telling.sum() > 1 else seen | ~seen.any()].mean()
    return Extension(model, factors.scores, np.concatenate(counts), float(share))
