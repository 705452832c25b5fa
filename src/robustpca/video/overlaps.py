"""Place objects that overlap, by fitting to their region the looks that they had alone.

A look is height × exp(−q^β), with q the squared distance in an ellipse's own units. β is 1 for a
Gaussian spot, and large for a flat disc. Its parameters follow from the object's moments.
"""

import numpy as np
from scipy.special import gamma

from robustpca.base.types import Array, Floats
from robustpca.video import settings
from robustpca.video.objects import Pixels

# A large region is fitted at about this many of its pixels.
_FITTED_PIXELS = 1500


def fit_overlap(
    pixels: Pixels, host: int, expected: Floats, shapes: Array
) -> tuple[Floats, Floats]:
    """The centres of the objects in the region `host`, and their looks at its pixels."""
    own = pixels.owners == host
    places, seen = _surroundings(pixels, own)
    unit = shapes["height"].max()
    seen, heights, steepness = seen / unit, shapes["height"][:, None] / unit, shapes["steepness"]
    areas = shapes["mass"] / shapes["height"] / gamma(1 + 1 / steepness)
    scales = np.pi * np.linalg.det(shapes["covariance"]) ** 0.5 / areas
    inverses, steepness = (
        np.linalg.inv(shapes["covariance"]) * scales[:, None, None],
        steepness[:, None],
    )

    def looks(centres: Floats, places: Floats) -> tuple[Floats, Floats]:
        """Their values, and how those change with the centres."""
        offsets = places - centres[..., None]
        towards = inverses @ offsets
        squares = (offsets * towards).sum(axis=1) + 1e-9
        powers = (squares**steepness).clip(max=200)
        values = heights * np.exp(-powers)
        return values, (2 * steepness * values * powers / squares)[:, None] * towards

    centres = expected.copy()
    for _ in range(settings.OVERLAP_ROUNDS):
        values, slopes = looks(centres, places)
        # Glowing objects add up, and opaque ones hide one another. The region tells which.
        top = values.max(axis=0)
        rest = values.sum(axis=0) - top
        adding = np.clip(rest @ (seen - top) / (rest @ rest + 1e-9), 0, 1)
        slopes = (slopes * np.where(values == top, 1, adding)[:, None]).reshape(-1, len(seen))
        normal = slopes @ slopes.T
        prior = settings.OVERLAP_PRIOR * normal.trace() / len(normal) + 1e-9
        pull = slopes @ (seen - top - adding * rest) + prior * (expected - centres).ravel()
        centres += np.linalg.solve(normal + prior * np.eye(len(normal)), pull).reshape(-1, 2)
    return centres, looks(centres, pixels.places[:, own])[0]


def _surroundings(pixels: Pixels, own: Array) -> tuple[Floats, Floats]:
    """The places and weights of a region and the empty ground around it, without other objects."""
    low, high = pixels.places[:, own].min(axis=1), pixels.places[:, own].max(axis=1) + 1
    margin = (high - low).min() // 4 + 1
    low, high = (low - margin).clip(0), np.minimum(high + margin, pixels.shape)
    near = ((pixels.places >= low[:, None]) & (pixels.places < high[:, None])).all(axis=0)
    picture = np.zeros((high - low).astype(int))
    down, across = (pixels.places[:, near] - low[:, None]).astype(int)
    picture[down, across] = np.where(own[near], pixels.weights[near], np.nan)
    step = int((picture.size / _FITTED_PIXELS) ** 0.5) + 1
    known = ~np.isnan(picture := picture[::step, ::step])
    return step * np.array(np.nonzero(known)) + low[:, None], picture[known]
