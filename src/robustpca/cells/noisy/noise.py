"""What a fit's residuals say of the noise: its size in each column, and its tails."""

from dataclasses import replace

import numpy as np

from robustpca.base.types import Floats
from robustpca.cells.noisy import tuning
from robustpca.cells.noisy.kernels import Cuts, RowFits
from robustpca.cells.noisy.model import FactorModel
from robustpca.stats.linalg import row_squares
from robustpca.stats.robust import median, quantile, spread

# The median of a squared normal variable.
_MEDIAN_SQUARE = 0.455


def spare_shares(rows: RowFits) -> Floats:
    """The share of each clean cell's noise that its row's fit leaves in the residual."""
    return np.maximum(1 - rows.leverage, 0) * rows.clean


def some_rows(rows: RowFits) -> slice:
    """Enough rows for each column's median, and for the shape of the noise's tails."""
    height, width = rows.clean.shape
    return slice(None, None, max(height // max(200, 20_000 // width), 1) | 1)


def column_noise(
    model: FactorModel, rows: RowFits, squares: Floats, sizes: Floats, units: Floats
) -> Floats:
    """Each column's noise in a typical row, from clean cells' `squares` and some `surprises`."""
    spare = spare_shares(rows)
    kept, freedom = np.count_nonzero(rows.clean, axis=0), spare.sum(axis=0)
    left = np.maximum(1 - (model.factors + 1) / np.maximum(kept, 1), 0.1)
    variances = ((1 / rows.scale) @ squares + model.noise**2) / (freedom * left + 1)
    # Rows' scales and columns' noise share a factor. It is set so that the median row has 1.
    # Columns that are fitted to their rounding, such as copies, say nothing of it.
    free = 2 * variances > least_noise(model.step) ** 2
    spares = spare @ free
    if (telling := spares > 0.5).any():
        totals = (squares @ (free / (variances * left)))[telling]
        variances *= median(totals / _median_chi2(spares[telling])).clip(0.25, 4) / 0.98
    # A stretch of errors would pass for noise, but it cannot move the median.
    typical = np.fmax(median(sizes, 0), 1e-4) / _MEDIAN_SQUARE
    variances = np.minimum(variances, 2 * model.noise**2 * typical / left)
    noise = np.sqrt(variances)
    common = common_noise(noise, units)
    # A column that leads its rows' fits hides its noise behind the others' error in predicting it.
    hidden = model.noise**2 * (kept / (freedom + 1e-9) - 1)
    chance = 0.5 / np.maximum(row_squares(spare.T) * left, 1) + 0.02**2
    # Among few columns every one leads, and they have no common level to fall back on.
    hidden *= len(noise) > 5 * (model.factors + 1)
    chance += np.minimum(0.1 * hidden / np.maximum(common, noise / 3) ** 2, 1) ** 2
    return np.maximum(pooled(noise, common, chance), least_noise(model.step))


def least_noise(relative_step: Floats) -> Floats:
    return np.maximum(relative_step / np.sqrt(12), tuning.LEAST_NOISE)


def common_noise(
    noise: Floats, units: Floats, share: float = 0.5, others: Floats | None = None
) -> Floats:
    """The level that columns share: in the data's units, or else relative to their own spreads.

    It is given relative to these columns' `units`, or to those of `others`.
    """
    relative, absolute = np.log(noise), np.log(noise) + np.log(units)
    others = units if others is None else others
    if np.var(absolute) < np.var(relative) or spread(absolute) < spread(relative):
        return np.exp(quantile(absolute, share) - np.log(others))
    return np.full(len(others), quantile(noise, share))


def pooled(noise: Floats, common: Floats, chance: Floats) -> Floats:
    """Pull each noise towards the common one, as far as its log's variance by `chance` allows."""
    logs = np.log(noise / common)
    usual = max(median(logs**2 / _MEDIAN_SQUARE - chance), 0)
    real = np.maximum(logs**2 - 9 * chance, usual)
    return common * np.exp(logs * real / (real + chance))


def calibrated(
    model: FactorModel, rows: RowFits, Z: Floats, sizes: Floats, adapt: bool
) -> FactorModel:
    """The model with cuts that suit the share of errors in Z and, if it may `adapt`, the tails."""
    # Only errors near the cut bear on it, and most in the columns that the others don't predict.
    # They are counted from 4 to 8 units out, past the noise's own tails: two thirds of them.
    near = np.count_nonzero(~rows.clean & (np.abs(np.abs(Z - model.mean) - 6) < 2), axis=0)
    weights = model.noise**2 / (model.noise**2 + row_squares(model.loadings))
    errors = min(
        0.5,
        np.average((1.5 * near + 0.1) / (np.count_nonzero(Z == Z, axis=0) + 1), weights=weights),
    )
    least = np.clip(2 * np.log((1 - errors) / errors), tuning.LEAST_CUT, tuning.NORMAL_CUT)
    cuts = model.cuts._replace(least=float(least))
    telling = rows.spare > 0.5
    if not (adapt and telling.any()):
        return replace(model, cuts=cuts, outlying_scale=tuning.LEAST_OUTLYING)
    inner = sizes[sizes < tuning.NORMAL_CUT]
    # Errors are spread evenly this near, so as many lie within 4 deviations as from 8 to 12.
    strays = np.count_nonzero((sizes > 64) & (sizes < 144))
    count, second = len(inner) - strays, max(inner.sum() - strays * 16 / 3, 1e-9)
    kurtosis = (inner @ inner - strays * 256 / 5) * count / second**2
    most = max(least, tuning.USUAL_CUT + tuning.CUT_PER_KURTOSIS * max(float(kurtosis) - 3, 0))
    spare = rows.spare[telling]
    logs = np.log(np.maximum(rows.squares[telling] / _median_chi2(spare), 1e-12))
    scatter = float(spread(logs))
    # The variance of the log of a χ² variable with f degrees of freedom is about 2 / (f − 1).
    excess = scatter**2 - 2 / max(median(spare) - 1, 0.5)
    freedom = np.clip(1 + 2 / max(excess, 1e-3), *tuning.FREEDOM)
    most, outlying = min(most, tuning.MOST_CUT), tuning.OUTLYING_DEVIATIONS * max(excess, 0) ** 0.5
    return replace(
        model,
        cuts=Cuts(*map(float, (least, tuning.CUT_SLOPE, most, freedom))),
        outlying_scale=tuning.LEAST_OUTLYING * float(np.exp(min(outlying, 30))),
    )


def _median_chi2(freedom: Floats) -> Floats:
    return freedom * (1 - 2 / (9 * freedom)) ** 3
