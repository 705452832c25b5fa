"""Find the background's time courses, and so its rank, with the solver for bad cells."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from robustpca.base.blocks import ArrayBlocks
from robustpca.base.types import Floats
from robustpca.cells.clipped import ClippedFit
from robustpca.cells.exact import exact_factors
from robustpca.cells.models import Parts
from robustpca.cells.rank import residual_structure, strongest
from robustpca.cells.regression import Assumptions as Style
from robustpca.cells.solve import solve
from robustpca.video.order import middle

# Columns given to the solver: some at random for the lighting, and some of the most restless, or a
# few flickering spots would be missed.
RANDOM_COLUMNS, RESTLESS_COLUMNS = 250, 250
# The search for the rank stops here, or at one for every so many frames.
HIGHEST_RANK, FRAMES_A_RANK = 16, 3
# Fewer frames than this cannot tell flicker from an object.
FEWEST_FRAMES = 10
# A rank that is not given keeps the basis under this many values: rank 8 at 1080p colour.
BASIS_VALUES = 50_000_000
# Leaves and water have no end of components. Past this many they no longer improve the mask,
# and each needs this many frames.
ENDLESS_RANK, FRAMES_AN_ENDLESS_RANK = 6, 5
# A spectrum this long with no gap is taken for endless. Components this many times above the noise
# are kept all the same.
LONG_SPECTRUM, CLEAR_MARGIN = 8, 4.0
# Where the clipped fit leaves less than this share of the data, the data may have no noise at all.
NEARLY_EXACT = 0.003
# Where it leaves more than this, it may have been swamped by errors that a consensus can beat.
SWAMPED = 0.1


class Courses(NamedTuple):
    """How much of each background picture every sampled frame holds."""

    scores: Floats  # (frames, rank), with orthogonal columns of mean square 1
    exact: bool  # whether they fit to rounding
    unaided: bool = False  # whether the solver must find the objects itself, with none hidden


def telling_columns(values: Floats, rng: Generator) -> Floats:
    """The few columns of `values`, (frames, columns), that are worth solving."""
    values = values[:, ~np.isnan(values).all(axis=0)]
    plate = middle(values)
    level = np.nan_to_num(middle(np.abs(values[:, :: len(plate) // 1000 + 1]).T))
    level = level / np.median(level) if np.median(level) else np.ones_like(level)
    restless = np.argsort(middle(np.abs(values - np.outer(level, plate))))[-RESTLESS_COLUMNS:]
    if len(values) < FEWEST_FRAMES:
        restless = restless[:0]
    return values[:, np.union1d(rng.permutation(len(plate))[:RANDOM_COLUMNS], restless)]


def find_courses(
    X: Floats, step: float, rng: Generator, rank: int | None = None, most: int = HIGHEST_RANK
) -> Courses:
    """Solve X, whose values lie `step` apart, at the given rank or at one of at most `most`.

    The solver's clipped stage comes first. On real footage it is all that is needed, and unlike the
    search for a consensus its cost is bounded.
    """
    count = len(X)
    steady = Courses(np.ones((count, 1)), False)
    sizes = middle(np.where(X == 0, np.nan, np.abs(X)))
    X, sizes = X[:, sizes > 0], sizes[sizes > 0]
    if min(X.shape) < 2:
        return steady
    X = np.where(np.isnan(X).all(axis=1, keepdims=True), middle(X), X)
    # Without dither, the many ties of quantised noise would look like an exact fit.
    dithered = X + rng.uniform(-step / 2, step / 2, X.shape)
    limit = rank or max(min(HIGHEST_RANK, most, min(X.shape) // FRAMES_A_RANK), 1)
    fit = _clipped_fit(np.ascontiguousarray(dithered / sizes), rank or 1, limit, rng)
    if not step and (fit.level > SWAMPED or (fit.level < NEARLY_EXACT and fit.rank < limit)):
        exact = exact_factors(np.ascontiguousarray(X), rank, int(rng.integers(2**31)))
        if exact and 0 < exact.rank <= limit:
            return Courses(_orthogonal(exact.scores), True)
    if rank is None and fit.rank >= min(limit, LONG_SPECTRUM) and not _ends_in_a_gap(fit, rng):
        clear = max(strongest(fit, margin=CLEAR_MARGIN).rank, ENDLESS_RANK)
        rank = max(min(clear, min(X.shape) // FRAMES_AN_ENDLESS_RANK), 1)
    factors = strongest(fit, rank)
    return Courses(_orthogonal(factors.scores), False) if factors.rank else steady


def without_objects(X: Floats, courses: Courses, rng: Generator) -> Courses:
    """Drop the courses that only fit a block of errors, as of someone who stands still."""
    if courses.exact:
        return courses
    X = np.ascontiguousarray(X)
    model = solve(ArrayBlocks(X), None, None, rng).model
    scores = model.split(X, Parts.empty(X.shape, X.dtype)).scores
    fewer = 0 < scores.shape[1] <= courses.scores.shape[1]
    return Courses(_orthogonal(scores) if fewer else courses.scores, False, unaided=True)


def _ends_in_a_gap(fit: ClippedFit, rng: Generator) -> bool:
    clear = strongest(fit, margin=CLEAR_MARGIN).rank == fit.rank
    return clear and not residual_structure(fit, 1, rng).rank


def _clipped_fit(X: Floats, at_least: int, limit: int, rng: Generator) -> ClippedFit:
    fit = ClippedFit.empty(X, Style())
    while fit.rank < limit and not fit.is_exact:
        more = residual_structure(fit, limit - fit.rank, rng, max(at_least - fit.rank, 0))
        if not more.rank:
            break
        fit.add(more)
        fit.run()
    return fit


def _orthogonal(scores: Floats) -> Floats:
    return np.linalg.qr(np.nan_to_num(scores)).Q * len(scores) ** 0.5
