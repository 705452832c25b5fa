"""Place objects that overlap, by fitting to their region the looks that they had alone.

A look is height × exp(−q^β), with q the squared distance in an ellipse's own units. β is 1 for a
Gaussian spot, and large for a flat disc. Its parameters follow from the object's moments.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gamma

from robustpca.base.compiled import inner, kernel
from robustpca.base.types import Array, Floats, Indices
from robustpca.tracking import settings
from robustpca.tracking.objects import MaskedPixels

# A large region is fitted at about this many of its pixels.
_FITTED_PIXELS = 1500
# The columns of a look. The first three are its pose: a centre, and how far its rim has turned.
_Y, _X, _RIM, _RADIUS, _HEIGHT, _STEEPNESS, _TALL, _SLANT, _WIDE, _AREA, _TEXTURED = range(11)


class Overlaps(NamedTuple):
    measures: Floats  # for each object: its centre, area, mass and box
    covariances: Floats
    misfits: Floats  # for each, the share of its region's energy that the fit leaves
    owners: Indices  # for each masked pixel, the object that shows most in it, or -1


def fit_overlaps(
    pixels: MaskedPixels, hosts: Indices, boxes: Floats, expected: Floats, shapes: Array
) -> Overlaps:
    """Fit objects of these shapes to their `hosts`, which are in order, from where expected."""
    covariances, steepness = shapes["covariance"], shapes["steepness"]
    areas = shapes["mass"] / shapes["height"] / gamma(1 + 1 / steepness)
    scales = np.pi * np.linalg.det(covariances) ** 0.5 / areas
    inverses = (np.linalg.inv(covariances) * scales[:, None, None]).reshape(-1, 4)[:, [0, 1, 3]]
    sizes = shapes["radius"], shapes["height"], steepness, inverses
    looks = np.column_stack([expected, 0 * areas, *sizes, shapes["area"], shapes["textured"]])
    measures, misfits = np.zeros((len(hosts), 8)), np.zeros(len(hosts))
    owners, corners = np.full(len(pixels.owners), -1), boxes.T[hosts].astype(int)
    margins = (corners[:, 2:] - corners[:, :2]).min(axis=1, keepdims=True) // 4 + 1
    windows = (corners + margins * [-1, -1, 1, 1]).clip(0, 2 * pixels.shape)
    spans = np.searchsorted(pixels.places[0], windows[:, ::2])
    limits = settings.OVERLAP_ROUNDS, settings.OVERLAP_PRIOR
    regions = np.column_stack([hosts, spans, windows, corners])
    seen = np.ascontiguousarray(pixels.places), pixels.weights, pixels.owners.astype(int)
    _fit_regions(*seen, regions, looks, *limits, measures, misfits, owners)
    cos, sin = (turn(looks[:, _RIM] / looks[:, _RADIUS]) for turn in (np.cos, np.sin))
    turns = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
    return Overlaps(measures, turns @ covariances @ turns.transpose(0, 2, 1), misfits, owners)


@kernel
def _fit_regions(
    places: Floats,
    weights: Floats,
    pieces: Indices,
    regions: Indices,
    looks: Floats,
    rounds: int,
    prior: float,
    measures: Floats,
    misfits: Floats,
    owners: Indices,
) -> None:
    """Each look's row of `regions` has its host, the pixels to search, its window and its box."""
    first = 0
    for last in range(1, len(looks) + 1):
        if last < len(looks) and regions[last, 0] == regions[first, 0]:
            continue
        host, start, stop, top, left, bottom, right = regions[first, :7]
        picture, own, count = (
            np.zeros((bottom - top, right - left)),
            np.empty(stop - start, np.intp),
            0,
        )
        for at in range(start, stop):
            if left <= places[1, at] < right:
                value = weights[at] if pieces[at] == host else np.nan
                picture[int(places[0, at]) - top, int(places[1, at]) - left] = value
                own[count] = at
                count += pieces[at] == host
        misfit = _fit(picture, top, left, regions[first, 7:], looks[first:last], rounds, prior)
        _share_out(places, weights, own[:count], looks, first, last, measures, owners)
        for index in range(first, last):
            misfits[index] = misfit
        first = last


@kernel
def _fit(
    picture: Floats, top: int, left: int, box: Indices, looks: Floats, rounds: int, prior: float
) -> float:
    """Move the looks by Gauss–Newton steps. Returns the share of the energy that they leave."""
    number, step = len(looks), int((picture.size / _FITTED_PIXELS) ** 0.5) + 1
    unit, flat, steepness, smallest = 0.0, False, 0.0, np.inf
    for look in looks:
        unit, flat = max(unit, look[_HEIGHT]), flat or look[_TEXTURED] > 0
        steepness, smallest = steepness + look[_STEEPNESS] / number, min(smallest, look[_RADIUS])
    points, count = np.empty((3, picture.size)), 0
    for y in range(0, picture.shape[0], step):
        for x in range(0, picture.shape[1], step):
            points[0, count], points[1, count] = top + y, left + x
            points[2, count] = (picture[y, x] > 0) if flat else picture[y, x] / unit
            count += picture[y, x] == picture[y, x]
    for look in looks:
        look[_HEIGHT] = 1.0 if flat else look[_HEIGHT] / unit
    values, slopes = np.empty((number, count)), np.empty((3 * number, count))
    start, system, misfit = looks.copy(), np.empty((3 * number, 3 * number + 1)), 0.0
    for _ in range(rounds):
        for index in range(number):
            _draw(looks[index], points, values[index], slopes[3 * index : 3 * index + 3])
        misfit = _normal_equations(points[2, :count], values, slopes, system)
        trace, longest = 0.0, 0.0
        for at in range(len(system)):
            trace += system[at, at]
        # A sharp edge tells more about a place than a soft one.
        pull = prior / steepness**2 * trace / len(system) + 1e-9
        for at in range(len(system)):
            system[at, at] += pull
            system[at, -1] += pull * (start[at // 3, at % 3] - looks[at // 3, at % 3])
        _eliminate(system)
        for at in range(len(system)):
            look, axis = looks[at // 3], at % 3
            look[axis], longest = look[axis] + system[at, -1], max(longest, abs(system[at, -1]))
            if axis != _RIM:
                low, high = box[axis] - look[_RADIUS], box[axis + 2] + look[_RADIUS] - 1
                look[axis] = min(max(look[axis], low), high)
        if longest < 0.03 * smallest:
            break
    return misfit


@inner
def _draw(look: Floats, points: Floats, values: Floats, slopes: Floats) -> None:
    """A look's values at the points, and how those change with its pose."""
    cos, sin = math.cos(look[_RIM] / look[_RADIUS]), math.sin(look[_RIM] / look[_RADIUS])
    for at in range(len(values)):
        y, x = points[0, at] - look[_Y], points[1, at] - look[_X]
        down, across = cos * y + sin * x, cos * x - sin * y
        first = look[_TALL] * down + look[_SLANT] * across
        second = look[_SLANT] * down + look[_WIDE] * across
        square, slope = down * first + across * second + 1e-9, 0.0
        values[at] = 1e-9 / (1 + square)  # Far from all, the nearest still shows most.
        if square < 9:
            power = square ** look[_STEEPNESS]
            values[at] += look[_HEIGHT] * math.exp(-min(power, 50))
            slope = 2 * look[_STEEPNESS] * values[at] * power / square
        slopes[0, at] = slope * (cos * first - sin * second)
        slopes[1, at] = slope * (sin * first + cos * second)
        slopes[2, at] = slope * (down * second - across * first) / look[_RADIUS]


@inner
def _highest(values: Floats, at: int) -> tuple[int, float]:
    """The look that shows most at a point, and the sum of the others."""
    best, total = 0, 0.0
    for index in range(len(values)):
        total += values[index, at]
        best = index if values[index, at] > values[best, at] else best
    return best, total - values[best, at]


@inner
def _normal_equations(seen: Floats, values: Floats, slopes: Floats, system: Floats) -> float:
    """Fill `system`, with the right side last, and return the misfit. `values` are overwritten."""
    # Glowing objects add up, and opaque ones hide one another. The region tells which.
    shown, offered, left, energy = 0.0, 1e-9, 0.0, 0.0
    for at in range(len(seen)):
        best, rest = _highest(values, at)
        shown, offered = shown + rest * (seen[at] - values[best, at]), offered + rest**2
    adding = min(max(shown / offered, 0.0), 1.0)
    for at in range(len(seen)):
        best, rest = _highest(values, at)
        values[0, at] = residual = seen[at] - values[best, at] - adding * rest
        left, energy = left + residual**2, energy + seen[at] ** 2
        for row in range(len(slopes)):
            slopes[row, at] *= 1.0 if row // 3 == best else adding
    for row in range(len(slopes)):
        system[row, -1] = _dot(slopes[row], values[0])
        for column in range(row + 1):
            system[row, column] = system[column, row] = _dot(slopes[row], slopes[column])
    return left / energy


@inner
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for at in range(len(first)):
        total += first[at] * second[at]
    return total


@inner
def _eliminate(system: Floats) -> None:
    """Solve positive definite equations. The solution replaces their right side."""
    for pivot in range(len(system)):
        for row in range(len(system)):
            factor = (system[row, pivot] - (row == pivot)) / system[pivot, pivot]
            for column in range(pivot, len(system) + 1):
                system[row, column] -= factor * system[pivot, column]


@kernel
def _share_out(
    places: Floats,
    weights: Floats,
    own: Indices,
    looks: Floats,
    first: int,
    last: int,
    measures: Floats,
    owners: Indices,
) -> None:
    """Part a region's pixels and mass among the looks from `first` up to `last`."""
    points, slopes = np.empty((2, len(own))), np.empty((3, len(own)))
    values = np.empty((last - first, len(own)))
    for at in range(len(own)):
        points[0, at], points[1, at] = places[0, own[at]], places[1, own[at]]
    for index in range(first, last):
        _draw(looks[index], points, values[index - first], slopes)
        # It covers as many pixels as it did alone, some of them behind the others.
        area, measure = min(int(looks[index, _AREA]), len(own)), measures[index]
        measure[0], measure[1], measure[2] = looks[index, _Y], looks[index, _X], area
        measure[4] = measure[5] = np.inf
        for at in np.argsort(values[index - first])[len(own) - area :]:
            for axis in range(2):
                measure[4 + axis] = min(measure[4 + axis], points[axis, at])
                measure[6 + axis] = max(measure[6 + axis], points[axis, at] + 1)
    for at in range(len(own)):
        best, rest = _highest(values, at)
        owners[own[at]], share = first + best, weights[own[at]] / (values[best, at] + rest)
        for index in range(first, last):
            measures[index, 3] += share * values[index - first, at]
