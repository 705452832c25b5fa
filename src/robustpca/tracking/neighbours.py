"""Find the nearest points."""

from collections.abc import Sequence

from scipy.spatial import KDTree

from robustpca.base.types import Array, Floats


def nearest(points: Floats, places: Floats, ranks: Sequence[int]) -> tuple[Array, Array]:
    """For each place, the distances and numbers of the points of these ranks. 1 is the nearest."""
    # A tree that is searched once is not worth balancing.
    return KDTree(points, balanced_tree=False, compact_nodes=False).query(places, list(ranks))
