"""Place objects that overlap, by fitting to their region the profiles that they had alone.

A profile is height × exp(−q^β), with q the squared distance in an ellipse's own units. β is 1 for a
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
# The columns of a profile. The first three are its pose: a centre, and how far its rim has turned.
_Y, _X, _RIM, _RADIUS, _HEIGHT, _STEEPNESS, _TALL, _SLANT, _WIDE, _AREA, _TEXTURED = range(11)


class Overlaps(NamedTuple):
    measures: Floats  # for each object: its centre, area, mass and box
    covariances: Floats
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
    profiles = np.column_stack([expected, 0 * areas, *sizes, shapes["area"], shapes["textured"]])
    measures = np.zeros((len(hosts), 8))
    owners, corners = np.full(len(pixels.owners), -1), boxes.T[hosts].astype(int)
    margins = (corners[:, 2:] - corners[:, :2]).min(axis=1, keepdims=True) // 4 + 1
    windows = (corners + margins * [-1, -1, 1, 1]).clip(0, 2 * pixels.shape)
    spans = np.searchsorted(pixels.places[0], windows[:, ::2])
    limits = settings.OVERLAP_ROUNDS, settings.OVERLAP_PRIOR
    regions = np.column_stack([hosts, spans, windows, corners])
    seen = np.ascontiguousarray(pixels.places), pixels.weights, pixels.owners.astype(int)
    _fit_regions(*seen, regions, profiles, *limits, measures, owners)
    cos, sin = (turn(profiles[:, _RIM] / profiles[:, _RADIUS]) for turn in (np.cos, np.sin))
    turns = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
    return Overlaps(measures, turns @ covariances @ turns.transpose(0, 2, 1), owners)


@kernel
def _fit_regions(
    places: Floats,
    weights: Floats,
    pieces: Indices,
    regions: Indices,
    profiles: Floats,
    rounds: int,
    prior: float,
    measures: Floats,
    owners: Indices,
) -> None:
    """`regions` has each profile's host, the pixels to search, its window and its box."""
    first = 0
    for last in range(1, len(profiles) + 1):
        if last < len(profiles) and regions[last, 0] == regions[first, 0]:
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
        _fit(picture, top, left, regions[first, 7:], profiles[first:last], rounds, prior)
        _share_out(places, weights, own[:count], profiles, first, last, measures, owners)
        first = last


@kernel
def _fit(
    picture: Floats, top: int, left: int, box: Indices, profiles: Floats, rounds: int, prior: float
) -> None:
    """Move the profiles by Gauss–Newton steps."""
    number, step = len(profiles), int((picture.size / _FITTED_PIXELS) ** 0.5) + 1
    unit, flat, steepness, smallest = 0.0, False, 0.0, np.inf
    for profile in profiles:
        unit, flat = max(unit, profile[_HEIGHT]), flat or profile[_TEXTURED] > 0
        steepness, smallest = (
            steepness + profile[_STEEPNESS] / number,
            min(smallest, profile[_RADIUS]),
        )
    points, count = np.empty((3, picture.size)), 0
    for y in range(0, picture.shape[0], step):
        for x in range(0, picture.shape[1], step):
            points[0, count], points[1, count] = top + y, left + x
            points[2, count] = (picture[y, x] > 0) if flat else picture[y, x] / unit
            count += picture[y, x] == picture[y, x]
    for profile in profiles:
        profile[_HEIGHT] = 1.0 if flat else profile[_HEIGHT] / unit
    values, slopes = np.empty((number, count)), np.empty((3 * number, count))
    start, system = profiles.copy(), np.empty((3 * number, 3 * number + 1))
    for _ in range(rounds):
        for index in range(number):
            _draw(profiles[index], points, values[index], slopes[3 * index : 3 * index + 3])
        _normal_equations(points[2, :count], values, slopes, system)
        trace, longest = 0.0, 0.0
        for at in range(len(system)):
            trace += system[at, at]
        # A sharp edge tells more about a place than a soft one.
        pull = prior / steepness**2 * trace / len(system) + 1e-9
        for at in range(len(system)):
            system[at, at] += pull
            system[at, -1] += pull * (start[at // 3, at % 3] - profiles[at // 3, at % 3])
        _eliminate(system)
        for at in range(len(system)):
            profile, axis = profiles[at // 3], at % 3
            profile[axis], longest = (
                profile[axis] + system[at, -1],
                max(longest, abs(system[at, -1])),
            )
            if axis != _RIM:
                low, high = box[axis] - profile[_RADIUS], box[axis + 2] + profile[_RADIUS] - 1
                profile[axis] = min(max(profile[axis], low), high)
        if longest < 0.03 * smallest:
            break


@inner
def _draw(profile: Floats, points: Floats, values: Floats, slopes: Floats) -> None:
    """A profile's values at the points, and how those change with its pose."""
    cos, sin = (
        math.cos(profile[_RIM] / profile[_RADIUS]),
        math.sin(profile[_RIM] / profile[_RADIUS]),
    )
    for at in range(len(values)):
        y, x = points[0, at] - profile[_Y], points[1, at] - profile[_X]
        down, across = cos * y + sin * x, cos * x - sin * y
        first = profile[_TALL] * down + profile[_SLANT] * across
        second = profile[_SLANT] * down + profile[_WIDE] * across
        square, slope = down * first + across * second + 1e-9, 0.0
        values[at] = 1e-9 / (1 + square)  # Far from all, the nearest still shows most.
        if square < 9:
            power = square ** profile[_STEEPNESS]
            values[at] += profile[_HEIGHT] * math.exp(-min(power, 50))
            slope = 2 * profile[_STEEPNESS] * values[at] * power / square
        slopes[0, at] = slope * (cos * first - sin * second)
        slopes[1, at] = slope * (sin * first + cos * second)
        slopes[2, at] = slope * (down * second - across * first) / profile[_RADIUS]


@inner
def _highest(values: Floats, at: int) -> tuple[int, float]:
    """The profile that shows most at a point, and the sum of the others."""
    best, total = 0, 0.0
    for index in range(len(values)):
        total += values[index, at]
        best = index if values[index, at] > values[best, at] else best
    return best, total - values[best, at]


@inner
def _normal_equations(seen: Floats, values: Floats, slopes: Floats, system: Floats) -> None:
    """Fill `system`, with the right side last. `values` are overwritten."""
    # Glowing objects add up, and opaque ones hide one another. The region tells which.
    shown, offered = 0.0, 1e-9
    for at in range(len(seen)):
        best, rest = _highest(values, at)
        shown, offered = shown + rest * (seen[at] - values[best, at]), offered + rest**2
    adding = min(max(shown / offered, 0.0), 1.0)
    for at in range(len(seen)):
        best, rest = _highest(values, at)
        values[0, at] = seen[at] - values[best, at] - adding * rest
        for row in range(len(slopes)):
            slopes[row, at] *= 1.0 if row // 3 == best else adding
    for row in range(len(slopes)):
        system[row, -1] = _dot(slopes[row], values[0])
        for column in range(row + 1):
            system[row, column] = system[column, row] = _dot(slopes[row], slopes[column])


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
    profiles: Floats,
    first: int,
    last: int,
    measures: Floats,
    owners: Indices,
) -> None:
    """Part a region's pixels and mass among the profiles from `first` up to `last`."""
    points, slopes = np.empty((2, len(own))), np.empty((3, len(own)))
    values = np.empty((last - first, len(own)))
    for at in range(len(own)):
        points[0, at], points[1, at] = places[0, own[at]], places[1, own[at]]
    for index in range(first, last):
        _draw(profiles[index], points, values[index - first], slopes)
        # It covers as many pixels as it did alone, some of them behind the others.
        area, measure = min(int(profiles[index, _AREA]), len(own)), measures[index]
        measure[0], measure[1], measure[2] = profiles[index, _Y], profiles[index, _X], area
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
