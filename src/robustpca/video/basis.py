"""Fit the background's pictures: regress every value of the sample on the time courses."""

import numpy as np

from robustpca.base.threads import parallel_map, spans
from robustpca.base.types import Flags, Floats, Progress
from robustpca.video.courses import Courses
from robustpca.video.lines import fit_columns, fit_exactly, mix
from robustpca.video.order import DEVIATIONS_A_MEDIAN, middle
from robustpca.video.sample import Sample
from robustpca.video.survey import Survey

# Values of the sample fitted at a time, and such bands between two reports of progress.
BAND_VALUES, BANDS_A_REPORT = 500_000, 32
# A pixel's fit is poor at this many times the usual misfit; another must be as much better.
POOR_FIT = 2.0
# The frames in which a pixel shows fix its fit if they hold this share of every course's energy.
SEEN_ENERGY = 0.02
# Least squares leaves more than this share of a true outlier.
NO_OUTLIER = 0.15
# A blinking light's misfit is taken at this quantile, which covers both of its states.
BLINK_QUANTILE = 0.9


def fit_basis(
    sample: Sample, survey: Survey, courses: Courses, progress: Progress
) -> tuple[Floats, Floats]:
    """The basis, (rank, values of a frame), and a rough deviation of each pixel's noise."""
    count, *shape = sample.frames.shape
    basis = np.empty((courses.scores.shape[1], *shape), sample.dtype)
    noise = np.empty(shape[:2], np.float32)

    def fit_rows(rows: slice) -> None:
        values, hidden = survey.cleared(sample, rows)
        basis[:, rows], spread = _fit_band(values, hidden, courses, sample.step)
        spread *= DEVIATIONS_A_MEDIAN
        lights = survey.enlarged(survey.lights, rows)
        misfit = _misfit(values[:, lights], hidden[:, lights], courses, basis[:, rows][:, lights])
        spread[lights] = np.quantile(np.nan_to_num(misfit), BLINK_QUANTILE, axis=0)
        noise[rows] = np.nan_to_num(spread).max(axis=-1)

    bands = spans(shape[0], BAND_VALUES // (count * shape[1] * shape[2]))
    for group in spans(len(bands), BANDS_A_REPORT):
        parallel_map(fit_rows, bands[group])
        progress("Fitting the background", group.stop, len(bands))
    return basis.reshape(len(basis), -1), noise


def _fit_band(
    values: Floats, hidden: Flags, courses: Courses, step: float
) -> tuple[Floats, Floats]:
    """The basis and the median misfit of `values`, which hold the plate where they are hidden."""
    basis = _fit(values, courses, step)
    unseen = _seen_too_little(hidden, courses.scores)
    if unseen.any():  # there the plate must not be outvoted as an error
        stand_ins = np.where(
            np.isnan(values[:, unseen]), middle(values[:, unseen]), values[:, unseen]
        )
        basis[:, unseen] = np.tensordot(np.linalg.pinv(courses.scores), stand_ins, axes=1)
    spread = middle(_misfit(values, hidden, courses, basis))
    # The plate is a poor stand-in for a pixel that flickers: let such a one try without.
    usual = max(float(np.median(np.nan_to_num(spread))), step)
    poor = ~unseen & hidden.any(axis=0) & (spread > POOR_FIT * usual).any(axis=-1)
    if poor.any():
        gaps = np.where(hidden[:, poor, None], np.nan, values[:, poor])
        other = _fit(gaps, courses, step)
        other_spread = middle(_misfit(gaps, hidden[:, poor], courses, other))
        better = POOR_FIT * other_spread < spread[poor]
        basis[:, poor] = np.where(better, other, basis[:, poor])
        spread[poor] = np.where(better, other_spread, spread[poor])
    return basis, spread


def _seen_too_little(hidden: Flags, scores: Floats) -> Flags:
    """The pixels that some lighting never finds uncovered, or that show in too few frames."""
    count, rank = scores.shape
    unseen = hidden.sum(axis=0) > count - 2 * rank
    # The energy that is hidden in any one direction is at most the hidden frames' leverage.
    leverage = np.tensordot((scores**2).sum(axis=1) / count, hidden, axes=1)
    doubtful = ~unseen & (leverage > 1 - SEEN_ENERGY)
    # Neighbours are mostly hidden in the same frames, so each pattern is examined once.
    packed = np.ascontiguousarray(np.packbits(hidden[:, doubtful], axis=0).T)
    _, first, pattern = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    shown = ~hidden[:, doubtful][:, first].T
    grams = np.tensordot(shown, scores[:, :, None] * scores[:, None, :] / count, axes=1)
    unseen[doubtful] = (np.linalg.eigvalsh(grams)[:, 0] < SEEN_ENERGY)[pattern]
    return unseen & hidden.any(axis=0)


def _fit(values: Floats, courses: Courses, step: float) -> Floats:
    columns = values.reshape(len(values), -1)
    if courses.exact:
        basis = fit_exactly(columns.T.astype(float), courses.scores, values.dtype).T
    else:
        basis = fit_columns(columns, courses.scores, step, search=courses.unaided)
    # With no noise, the frames under one lighting can agree so well that the rest pass for errors.
    plain = mix(np.linalg.pinv(courses.scores), columns)
    worst, plain_worst = (
        np.abs(columns - mix(courses.scores, it)).max(axis=0) for it in (basis, plain)
    )
    basis = np.where(plain_worst < NO_OUTLIER * worst, plain, basis)
    basis[:, np.isnan(columns).all(axis=0)] = np.nan
    return basis.astype(values.dtype, copy=False).reshape(-1, *values.shape[1:])


def _misfit(values: Floats, hidden: Flags, courses: Courses, basis: Floats) -> Floats:
    """The size of the residuals; NaN where they are hidden."""
    misfit = np.abs(values - mix(courses.scores, basis))
    misfit[hidden] = np.nan
    return misfit
