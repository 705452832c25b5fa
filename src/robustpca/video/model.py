"""Fit a recording's background and detector to its sample."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from robustpca.base.errors import InputError
from robustpca.base.types import Flags, Floats, Progress
from robustpca.video.background import Background, choose_probes
from robustpca.video.basis import fit_basis
from robustpca.video.courses import BASIS_VALUES, Courses, find_courses, telling_columns
from robustpca.video.filters import blur
from robustpca.video.lines import mix
from robustpca.video.masks import Detector, brightness_of, planes
from robustpca.video.noise import LOWEST_SPIKE, calibrate, noise_floor
from robustpca.video.sample import Sample
from robustpca.video.survey import Survey, take_survey

# Values of a frame among which the solver's columns are chosen.
CANDIDATE_VALUES = 60_000


@dataclass(frozen=True)
class Model:
    """All that is kept of a recording between passes. Its size doesn't depend on the length."""

    background: Background
    detector: Detector
    unit: float  # the detector measures in this unit
    noise: float  # of a typical pixel, in the frames' units

    def mask(self, background: Floats, foreground: Floats, sensitivity: float) -> Flags:
        brightness = brightness_of(background, self.unit)
        return self.detector.find(planes(foreground, self.unit), brightness, sensitivity)


def fit_model(sample: Sample, rank: int | None, rng: Generator, progress: Progress) -> Model:
    """Survey the objects, fit the background around them, and measure what is left."""
    count, values = len(sample.frames), sample.frames[0].size
    highest = max(min(count, values) // 2, 1)
    if rank is not None and rank > highest:
        raise InputError(
            f"rank {rank} is too high for a background fitted to {count} frames of {values} "
            f"values; use a rank of at most {highest}"
        )
    progress("Fitting the background", 0, None)
    survey = take_survey(sample, rng)
    courses = survey.courses
    if courses is None or rank not in (None, courses.scores.shape[1]):
        candidates, _ = survey.cleared(sample, np.s_[:: max(values // CANDIDATE_VALUES, 1)])
        columns = telling_columns(candidates.reshape(count, -1), rng)
        courses = find_courses(columns, sample.step, rng, rank, BASIS_VALUES // values)
    basis, spread = fit_basis(sample, survey, courses, progress)
    detector = _fit_detector(sample, survey, courses, basis, spread)

    noise = np.linalg.norm(detector.noise, axis=0).repeat(sample.frames.shape[3])
    probes = choose_probes(
        basis, noise, (spread > sample.step / 10).repeat(sample.frames.shape[3]), rng
    )
    # A frozen pixel must not outvote the rest.
    probe_noise = np.maximum(noise[probes], np.median(noise[probes]), dtype=float) * sample.unit
    typical = float(np.median(detector.noise[0].ravel()[probes // sample.frames.shape[3]]))
    basis *= sample.unit
    background = Background(basis, probes, probe_noise, courses)
    return Model(background, detector, sample.unit, typical * sample.unit)


def _fit_detector(
    sample: Sample, survey: Survey, courses: Courses, basis: Floats, spread: Floats
) -> Detector:
    count, *shape = sample.frames.shape

    def residuals(frames: slice) -> tuple[Floats, Floats, Flags]:
        background = mix(courses.scores[frames], basis).reshape(-1, *shape)
        residual = sample.read(frames)
        residual -= background
        known = ~np.isnan(residual[..., 0]) & ~survey.enlarged(survey.hidden[frames])
        return planes(residual), brightness_of(background), known

    floor = noise_floor(mix(courses.scores.mean(axis=0), basis).reshape(shape), sample.step)
    rough = np.maximum(np.maximum(spread / 2, blur(spread)), floor)
    # Lone pixels far past the noise, such as cosmic rays, must not be measured as noise.
    detector = Detector(np.repeat(rough[None], shape[2], 0), survey.contrast, spike=LOWEST_SPIKE)
    return calibrate(detector.cautious(), residuals, count, floor, len(basis))
