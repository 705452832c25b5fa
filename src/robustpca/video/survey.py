"""Find, on a shrunken copy of the sample, where objects hide the background.

A low-rank fit would take in whoever stands still. So the survey uses a model too stiff for that:
one still picture, the plate, under smooth lighting.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from robustpca.base.threads import parallel_map
from robustpca.base.types import Flags, Floats, Indices
from robustpca.cells.regression import fit_unweighted
from robustpca.video.courses import BASIS_VALUES, Courses, find_courses, without_objects
from robustpca.video.flicker import without_own_changes
from robustpca.video.lighting import gain_fields, surface_terms
from robustpca.video.masks import Contrast
from robustpca.video.order import middle, tightest_spread
from robustpca.video.plate import find_objects, level
from robustpca.video.sample import Sample
from robustpca.video.travel import creeping, with_skirts

# The copy has about this many pixels, but each stands for at most 6×6. What is too small to show
# in it is left to the solver.
SURVEY_PIXELS, LARGEST_BLOCK = 12_000, 6
# Pixels on which the plate and the solver are compared.
COMPARED_PIXELS = 400
# A plate that misses by less than this share of the brightness still shows where objects are.
SMALL_MISFIT = 0.03


@dataclass(frozen=True)
class Survey:
    """What the shrunken copy says of the sample."""

    hidden: Flags  # (frames, small height, small width)
    lights: Flags  # (small height, small width): blinking lights
    gains: Floats  # weights of the lighting's terms
    contrast: Contrast
    rows: Indices  # for each full-size row, the small row that it falls in
    columns: Indices
    courses: Courses | None = None  # the solver's, where the plate is too stiff to be of use

    def enlarged(self, small: Flags, rows: slice = np.s_[:]) -> Flags:
        """Rows of a part of the survey, at full size."""
        return small.take(self.rows[rows], axis=-2).take(self.columns, axis=-1)

    def cleared(self, sample: Sample, rows: slice) -> tuple[Floats, Flags]:
        """Rows of the sample with the lit plate in place of what is hidden, and where that is.

        Were hidden values simply missing, a pixel seen under one lighting only would be free to
        take any value under another.
        """
        values, hidden = sample.read(np.s_[:, rows]), self.enlarged(self.hidden, rows)
        covered = hidden.any(axis=0)
        if covered.any():
            down, across = np.nonzero(covered)
            down = np.arange(len(self.rows))[rows][down]
            terms = surface_terms(down, across, (len(self.rows), len(self.columns)))
            gains = gain_fields(self.gains, terms, values.dtype)
            seen, unseen = values[:, covered], hidden[:, covered, None]
            plate = middle(np.where(unseen, np.nan, seen / gains))
            values[:, covered] = np.where(unseen & ~np.isnan(plate), plate * gains, seen)
        return values, hidden


def take_survey(sample: Sample, rng: Generator) -> Survey:
    """Level the lighting, mask what differs from the plate, and unmask the scene's own changes."""
    frames, rows, columns = _shrink(sample)
    gains, levelled = level(frames, sample.step, rng)
    if courses := _better_courses(sample, gains, rng):
        nothing = np.zeros(frames.shape[:3], bool)
        return Survey(nothing, nothing[0], gains, Contrast(0.0, 0.0), rows, columns, courses)
    plate, hidden, contrast = find_objects(levelled, sample.step)
    grey = levelled.mean(axis=-1)
    hidden, lights = without_own_changes(grey, plate.mean(axis=-1), hidden)
    return Survey(with_skirts(hidden, creeping(grey)), lights, gains, contrast, rows, columns)


def _better_courses(sample: Sample, gains: Floats, rng: Generator) -> Courses | None:
    """The solver's fit, if it leaves under half of what the plate does, as in a twinkling sky."""
    count, height, width, _ = sample.frames.shape
    chosen = rng.choice(height * width, min(COMPARED_PIXELS, height * width), replace=False)
    down, across = np.unravel_index(chosen, (height, width))
    values = sample.read(np.s_[:, down, across])
    channel = np.nansum(np.abs(values), axis=(0, 1)).argmax()
    values = values[..., channel]
    known = ~np.isnan(values).any(axis=0)
    if not known.any():
        return None
    values, terms = values[:, known], surface_terms(down[known], across[known], (height, width))
    lighting = gain_fields(gains, terms, values.dtype)[..., channel]
    stiff = np.median(tightest_spread(values - lighting * middle(values / lighting)))
    if stiff <= max(sample.step, SMALL_MISFIT * float(np.median(np.abs(values)))):
        return None
    courses = find_courses(values, sample.step, rng, most=BASIS_VALUES // sample.frames[0].size)
    scores = courses.scores
    free = np.median(
        tightest_spread(values - scores @ fit_unweighted(values.T, scores).coefficients.T)
    )
    # A fit of rank r passes through r values of a third for free.
    if free >= 0.5 * stiff * (1 - 3 * scores.shape[1] / count):
        return None
    return without_objects(values, courses, rng)


def _shrink(sample: Sample) -> tuple[Floats, Indices, Indices]:
    """Means of square blocks with no value missing, and each row's and column's block."""
    count, height, width, _ = sample.frames.shape
    side = min(int(np.ceil((height * width / SURVEY_PIXELS) ** 0.5)), LARGEST_BLOCK)
    rows, columns = np.arange(height) // side, np.arange(width) // side
    margins = [(0, -height % side), (0, -width % side), (0, 0)]

    def block_means(index: int) -> Floats:
        frame = np.pad(sample.read(index), margins, mode="edge")
        tall = frame.reshape(-1, side, *frame.shape[1:]).sum(axis=1)
        return sum((tall[:, start::side] for start in range(1, side)), tall[:, ::side]) / side**2

    frames = np.stack(parallel_map(block_means, range(count)))
    missing = np.isnan(frames)
    if missing.any():
        frames = np.where(missing, np.nan_to_num(middle(frames)), frames)
    return frames, rows, columns
