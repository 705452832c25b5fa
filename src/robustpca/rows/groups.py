"""Clusters among the flagged rows: another mode of operation, or one fault that repeats."""

from dataclasses import dataclass

import numpy as np

from robustpca.base.types import Flags, Floats, Indices
from robustpca.rows import tuning
from robustpca.rows.gaps import depth
from robustpca.stats.linalg import row_norms, unit_rows
from robustpca.stats.robust import median, quantile


@dataclass(frozen=True)
class Groups:
    """Balls in whitened coordinates, the fullest first."""

    centers: Floats
    radii: Floats

    def of(self, white: Floats) -> Indices:
        """The number of each flagged row's group, from 1; or 0."""
        numbers = np.zeros(len(white), np.intp)
        for number in range(len(self.radii), 0, -1):
            numbers[_inside(white, self.centers[number - 1], self.radii[number - 1])] = number
        return numbers


def find_groups(white: Floats, flagged: Flags) -> Groups:
    """Gather the flagged rows that share a direction, if few rows lie on the way to them."""
    least = max(tuning.SMALLEST_GROUP, tuning.SMALLEST_GROUP_SHARE * len(white))
    rest, found = white[flagged], []
    for _ in range(2 * tuning.MOST_CLUSTERS):
        if len(rest) < least:
            break
        directions = unit_rows(rest)
        crowds = directions[:: len(rest) // 64 + 1] @ directions.T > tuning.ALIKE
        members = crowds[crowds.sum(axis=1).argmax()]
        if members.sum() < least:
            break
        center = median(rest[members], 0)
        distances = row_norms(rest - center)
        radius = tuning.GROUP_WIDTH * quantile(distances[members], 0.5)
        radius += tuning.GROUP_MARGIN * row_norms(center[None])[0]
        inside = _inside(rest, center, radius)
        if inside.sum() >= least and depth(_along(white, center), tuning.WAY, 1) > tuning.VALLEY:
            found.append((inside.sum(), center, radius))
            members = inside
        rest = rest[~members]
    found.sort(key=lambda group: -group[0])
    centers = np.reshape([center for _, center, _ in found], (-1, white.shape[1]))
    return Groups(centers, np.array([radius for *_, radius in found], float))


def _along(white: Floats, center: Floats) -> Floats:
    """How far each row is on the way to `center`, where it has 1."""
    return white @ unit_rows(center[None])[0] / row_norms(center[None])[0]


def _inside(white: Floats, center: Floats, radius: float) -> Flags:
    return (row_norms(white - center) <= radius) & (_along(white, center) > 0.5)
