"""The consensus solver on its own, for an array in memory."""

from robustpca.base.types import Floats
from robustpca.cells.fit import Factors
from robustpca.cells.solve import solve


def exact_factors(X: Floats, rank: int | None = None, seed: int = 0) -> Factors | None:
    """The low-rank part of X, if X is exactly that plus sparse errors."""
    split = solve(X, rank, seed=seed)
    return split.factors if split.verdict == "exact" else None
