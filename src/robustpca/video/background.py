"""The low-rank background: a few pictures that every frame mixes in its own proportions."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from robustpca.base.threads import parallel_map, spans
from robustpca.base.types import Array, Flags, Floats, Indices, Progress
from robustpca.cells.regression import regress
from robustpca.video.courses import Courses
from robustpca.video.lines import fit_columns, fit_exactly, recentre
from robustpca.video.order import middle
from robustpca.video.sample import Sample
from robustpca.video.survey import Survey

# Values of a frame that fix its proportions: most at random, the rest where a picture of the
# basis is concentrated, as on a flickering spot.
RANDOM_PROBES, PROBES_A_PICTURE = 700, 30
# Values of the sample fitted at a time.
BAND_VALUES = 500_000
# A fit that fewer probes agree with may have followed an object.
TRUSTED_SHARE = 0.7
# If this share of the values show noise, the frozen ones are not probed.
LIVELY_SHARE = 0.25
# A pixel's fit is poor at this many times the usual misfit; another must be as much better.
POOR_FIT = 2.0
# Frames that a pixel must show in, for each picture of the basis, to be fitted on those alone.
VALUES_A_SCORE = 6


@dataclass(frozen=True)
class Background:
    """A basis of pictures, and the means to find a frame's scores on it."""

    basis: Floats  # (rank, values of a frame), in the frames' units
    probes: Indices  # the values that are regressed on
    probe_noise: Floats
    known: Courses  # the scores of the sample

    @property
    def rank(self) -> int:
        return len(self.basis)

    def behind(self, frames: Array) -> Floats:
        """The background of each of `frames`."""
        values = frames.reshape(len(frames), -1)[:, self.probes] / self.probe_noise
        return mix(self._scores(values), self.basis).reshape(frames.shape)

    def _scores(self, values: Floats) -> Floats:
        design = (self.basis[:, self.probes] / self.probe_noise).T
        if self.known.exact:
            scores = fit_exactly(values, design, self.basis.dtype)
        else:
            scores = regress(values, design).coefficients
        agreeing = _agrees(values - scores @ design.T).sum(axis=1)
        # Where an object fills the frame, start again from the known lighting that fits best.
        for index in np.flatnonzero(agreeing < TRUSTED_SHARE * len(design)):
            agreement = _agrees(values[index] - self.known.scores @ design.T)
            best = agreement.sum(axis=1).argmax()
            if agreement[best].sum() >= agreeing[index]:
                scores[index] = self.known.scores[best]
        return scores if self.known.exact else recentre(values, design, scores, 1.0)


def _agrees(deviations: Floats) -> Flags:
    return np.abs(deviations) < 3


def mix(scores: Floats, basis: Floats) -> Floats:
    """`scores @ basis`, in the basis's type."""
    return np.dot(scores.astype(basis.dtype), basis)


def fit_basis(
    sample: Sample, survey: Survey, courses: Courses, progress: Progress
) -> tuple[Floats, Floats]:
    """Regress every value on the time courses. Gives the basis and each value's rough noise."""
    count, height, width, channels = sample.frames.shape
    basis = np.empty((courses.scores.shape[1], height, width * channels), sample.dtype)
    noise = np.empty((height, width, channels), np.float32)

    def fit_band(rows: slice) -> None:
        values, hidden = survey.cleared(sample, rows)
        fitted, misfit = _fit_lines(values, hidden, sample, courses)
        spread = middle(misfit)
        # The plate is a poor stand-in for a pixel that flickers: let such a one try without.
        enough = (~hidden).sum(axis=0) >= VALUES_A_SCORE * len(basis)
        usual = max(float(np.median(np.nan_to_num(spread))), sample.step)
        poor = enough & hidden.any(axis=0) & (spread.max(axis=-1) > POOR_FIT * usual)
        if poor.any():
            gaps = np.where(hidden[:, poor, None], np.nan, values[:, poor])
            refitted, misfit_again = _fit_lines(gaps, hidden[:, poor], sample, courses)
            better = middle(misfit_again) * POOR_FIT < spread[poor]
            fitted[:, poor] = np.where(better, refitted, fitted[:, poor])
            spread[poor] = np.where(better, middle(misfit_again), spread[poor])
        basis[:, rows] = fitted.reshape(len(basis), -1, width * channels)
        noise[rows] = 1.48 * spread
        lights = survey.enlarged(survey.lights, rows)
        noise[rows][lights] = np.quantile(np.nan_to_num(misfit[:, lights]), 0.9, axis=0)

    bands = spans(height, BAND_VALUES // (count * width * channels))
    for group in spans(len(bands), 32):
        parallel_map(fit_band, bands[group])
        progress("Fitting the background", group.stop, len(bands))
    return basis.reshape(len(basis), -1), np.nan_to_num(noise).max(axis=-1)


def _fit_lines(
    values: Floats, hidden: Flags, sample: Sample, courses: Courses
) -> tuple[Floats, Floats]:
    """The basis at the pixels of `values`, and the size of the residuals (NaN where hidden)."""
    columns = values.reshape(len(values), -1)
    if courses.exact:
        basis = fit_exactly(columns.T.astype(float), courses.scores, sample.dtype).T
    else:
        basis = fit_columns(columns, courses.scores, sample.step)
    basis = basis.astype(sample.dtype, copy=False)
    basis[:, np.isnan(columns).all(axis=0)] = np.nan
    misfit = np.abs(values - mix(courses.scores, basis).reshape(values.shape))
    misfit[hidden] = np.nan
    return basis.reshape(-1, *values.shape[1:]), misfit


def choose_probes(basis: Floats, noise: Floats, lively: Flags, rng: Generator) -> Indices:
    """Values that between them pin down every score."""
    known = ~np.isnan(basis[0])
    # Black or burnt-out values agree with almost any fit, and could outvote the rest.
    telling = known & basis.any(axis=0)
    if np.count_nonzero(telling & lively) > LIVELY_SHARE * np.count_nonzero(telling):
        telling &= lively
    usable = np.flatnonzero(telling if telling.any() else known)
    chosen = [rng.choice(usable, min(RANDOM_PROBES, len(usable)), replace=False)]
    if len(usable) > RANDOM_PROBES:
        for picture in basis[1:]:
            clearness = np.abs(picture[usable]) / noise[usable]
            chosen.append(usable[np.argpartition(-clearness, PROBES_A_PICTURE)[:PROBES_A_PICTURE]])
    return np.unique(np.concatenate(chosen))
