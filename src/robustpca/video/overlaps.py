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
) -> tuple[Floats, Floats, Floats]:
    """The centres and covariances of the objects in the region `host`, and their looks there."""
    own = pixels.owners == host
    places, seen = _surroundings(pixels, own)
    unit, radii = shapes["height"].max(), shapes["radius"]
    seen, heights, steepness = seen / unit, shapes["height"][:, None] / unit, shapes["steepness"]
    areas = shapes["mass"] / shapes["height"] / gamma(1 + 1 / steepness)
    scales = np.pi * np.linalg.det(shapes["covariance"]) ** 0.5 / areas
    inverses = np.linalg.inv(shapes["covariance"]) * scales[:, None, None]

    def turned(matrices: Floats, poses: Floats) -> Floats:
        cos, sin = np.cos(poses[:, 2] / radii), np.sin(poses[:, 2] / radii)
        turns = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
        return turns @ matrices @ turns.transpose(0, 2, 1)

    def looks(poses: Floats, places: Floats) -> tuple[Floats, Floats]:
        """Their values, and how those change with the poses."""
        offsets = places - poses[:, :2, None]
        towards = turned(inverses, poses) @ offsets
        squares = (offsets * towards).sum(axis=1) + 1e-9
        powers = (squares ** steepness[:, None]).clip(max=200)
        values = heights * np.exp(-powers)
        around = (offsets[:, 0] * towards[:, 1] - offsets[:, 1] * towards[:, 0]) / radii[:, None]
        slopes = np.concatenate([towards, around[:, None]], axis=1)
        return values, (2 * steepness[:, None] * values * powers / squares)[:, None] * slopes

    # A pose is a centre, and how far the object's rim has turned.
    start = np.column_stack([expected, np.zeros(len(expected))])
    # A sharp edge tells more about a place than a soft one.
    poses, trust = start.copy(), settings.OVERLAP_PRIOR / steepness.mean() ** 2
    for _ in range(settings.OVERLAP_ROUNDS):
        values, slopes = looks(poses, places)
        # Glowing objects add up, and opaque ones hide one another. The region tells which.
        top = values.max(axis=0)
        rest = values.sum(axis=0) - top
        adding = np.clip(rest @ (seen - top) / (rest @ rest + 1e-9), 0, 1)
        slopes = (slopes * np.where(values == top, 1, adding)[:, None]).reshape(-1, len(seen))
        normal = slopes @ slopes.T
        prior = trust * normal.trace() / len(normal) + 1e-9
        pull = slopes @ (seen - top - adding * rest) + prior * (start - poses).ravel()
        poses += (step := np.linalg.solve(normal + prior * np.eye(len(normal)), pull)).reshape(
            -1, 3
        )
        if np.abs(step).max() < 0.03 * radii.min():
            break
    covariances = turned(shapes["covariance"], poses)
    return poses[:, :2], covariances, looks(poses, pixels.places[:, own])[0]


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
