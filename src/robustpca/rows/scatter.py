"""What every method finds: the clean rows, their centre and spread, and a way to judge others."""

from dataclasses import dataclass

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.types import Flags, Floats
from robustpca.rows.detector import Detector
from robustpca.rows.moments import THINNEST, Moments
from robustpca.rows.scaling import Scaling
from robustpca.stats.linalg import row_squares

# The most columns for a p×p matrix: factoring one takes a second, and a fit factors dozens.
MOST_COLUMNS = 1000


class ColumnError(InputError):
    """A column's position and its fault. A caller that knows its label says it again with that."""

    def __str__(self) -> str:
        return "column {!r} {}".format(*self.args)


def complete(X: Floats, method: str) -> Floats:
    """X, for a method that takes no missing cells."""
    if np.isnan(X).any():
        fault = f"has missing cells (NaN), which method {method!r} cannot take; use method 'auto'"
        raise ColumnError(int(np.isnan(X).any(axis=0).argmax()), fault)
    return X


@dataclass(frozen=True)
class Spread:
    """A mean and a covariance of standardized rows, without a p×p matrix."""

    mean: Floats
    root: Floats  # The covariance, or its leading part, is root.T @ root.
    variances: Floats

    @classmethod
    def of_moments(cls, moments: Moments, factor: float = 1.0) -> "Spread":
        covariance = factor * moments.covariance
        variances = np.maximum(covariance.diagonal(), 0)
        sd = np.sqrt(np.where(variances > 0, variances, 1))
        values, vectors = np.linalg.eigh(covariance / sd / sd[:, None])
        values[values < THINNEST / 1000 * len(values)] = 0
        return cls(moments.mean, (vectors * np.sqrt(values)).T * sd, variances)

    @classmethod
    def of_rows(cls, Z: Floats, rows: Flags) -> "Spread":
        mean = Z[rows].mean(axis=0)
        root = np.where(rows[:, None], Z - mean, 0) / np.sqrt(max(rows.sum() - 1, 1))
        return cls(mean, root, row_squares(root.T))


@dataclass(frozen=True)
class Scatter:
    scaling: Scaling  # That of the spreads.
    robust: Detector
    classical: Detector
    support: Flags
    spread: Spread  # Of the support: PCA runs on this.
    classical_spread: Spread
    sample: Floats  # Rows of X that stand for all.
    # What turns the spread into the estimator's covariance, and into a consistent one.
    own_factor: float = 1.0
    consistent_factor: float = 1.0
