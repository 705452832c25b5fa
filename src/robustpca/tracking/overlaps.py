"""Place objects that overlap, by fitting to their region the looks that they had alone.

A look is height × exp(−q^β), with q the squared distance in an ellipse's own units. β is 1 for a
Gaussian spot, and large for a flat disc. Its parameters follow from the object's moments.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gamma

from robustpca.base.types import Array, Floats, Indices
from robustpca.tracking import settings
from robustpca.tracking.objects import MaskedPixels

# A large region is fitted at about this many of its pixels.
_FITTED_PIXELS = 1500


class Overlap(NamedTuple):
    measures: Floats  # for each object: its centre, area, mass and box
    covariances: Floats
    misfit: float  # the share of the region's energy that they leave
    pixels: Indices  # those of the region
    owners: Indices  # for each, the object that shows most in it


def fit_overlap(
    pixels: MaskedPixels, host: int, box: Floats, expected: Floats, shapes: Array
) -> Overlap:
    """Fit objects of these shapes to the region `host`, from where they are expected."""
    places, seen, own = _surroundings(pixels, host, box)
    own_places, own_weights = pixels.places[:, own], pixels.weights[own]
    unit, radii = shapes["height"].max(), shapes["radius"]
    seen, heights, steepness = seen / unit, shapes["height"][:, None] / unit, shapes["steepness"]
    if shapes["textured"].any():
        seen, heights = np.sign(seen), np.ones_like(heights)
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
        residuals = seen - top - adding * rest
        pull = slopes @ residuals + prior * (start - poses).ravel()
        poses += (step := np.linalg.solve(normal + prior * np.eye(len(normal)), pull)).reshape(
            -1, 3
        )
        poses[:, :2] = poses[:, :2].clip(box[:2] - radii[:, None], box[2:] + radii[:, None] - 1)
        if np.abs(step).max() < 0.03 * radii.min():
            break
    covariances, misfit = turned(shapes["covariance"], poses), residuals @ residuals / (seen @ seen)
    shown = looks(poses, own_places)[0]
    masses, measures = shown / shown.sum(axis=0) @ own_weights, []
    for pose, look, area, mass in zip(poses, shown, shapes["area"], masses, strict=True):
        # It covers as many pixels as it did alone, some of them behind the others.
        covered = own_places[:, np.argsort(-look)[: int(area)]]
        corners = *covered.min(axis=1), *covered.max(axis=1) + 1
        measures.append([*pose[:2], covered.shape[1], mass, *corners])
    return Overlap(np.array(measures), covariances, misfit, own, shown.argmax(axis=0))


def _surroundings(pixels: MaskedPixels, host: int, box: Floats) -> tuple[Floats, Floats, Indices]:
    """The places and weights of a region and the empty ground around it; and its own pixels."""
    margin = (box[2:] - box[:2]).min() // 4 + 1
    low, high = (box[:2] - margin).clip(0), np.minimum(box[2:] + margin, pixels.shape)
    first, last = np.searchsorted(pixels.places[0], [low[0], high[0]])
    columns = pixels.places[1, first:last]
    near = first + np.flatnonzero((columns >= low[1]) & (columns < high[1]))
    places, weights, own = pixels.places[:, near], pixels.weights[near], pixels.owners[near] == host
    picture = np.zeros((high - low).astype(int))
    picture[*(places - low[:, None]).astype(int)] = np.where(own, weights, np.nan)
    step = int((picture.size / _FITTED_PIXELS) ** 0.5) + 1
    known = ~np.isnan(picture := picture[::step, ::step])
    fitted = step * np.array(np.nonzero(known)) + low[:, None]
    return fitted, picture[known], near[own]
