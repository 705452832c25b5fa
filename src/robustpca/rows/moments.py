"""The mean and covariance of a set of rows, in a form that adds up over blocks."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from robustpca.base.types import Flags, Floats

# No direction is thinner than this share of a column's variance, so an exact fit has distances
# too. It stays well above the rounding of a covariance matrix.
THINNEST = 1e-12


@dataclass(frozen=True)
class Moments:
    count: int
    mean: Floats
    scatter: Floats  # The sum of the centred rows' outer products.

    @classmethod
    def of(
        cls, Z: Floats, unseen: Floats | float = 0.0, weights: Floats | None = None
    ) -> "Moments":
        """`unseen` is the scatter that filled-in cells lack."""
        shares = np.ones(len(Z)) if weights is None else weights / weights.mean()
        mean = shares @ Z / max(len(Z), 1)
        centred = Z - mean
        if weights is not None:
            centred *= np.sqrt(shares)[:, None]
        return cls(len(Z), mean, centred.T @ centred + unseen)

    def __add__(self, other: "Moments") -> "Moments":
        count = self.count + other.count
        shift, share = other.mean - self.mean, other.count / max(count, 1)
        between = self.count * share * np.outer(shift, shift)
        return Moments(count, self.mean + share * shift, self.scatter + other.scatter + between)

    @property
    def covariance(self) -> Floats:
        return self.scatter / max(self.count - 1, 1)


@dataclass(frozen=True)
class Estimate:
    """What an estimator of location and scatter finds."""

    support: Flags
    moments: Moments  # Of the rows in the support.
    factor: float = 1.0  # Turns their covariance into the estimator's.


class SingularError(ArithmeticError):
    """The rows that an estimator chose lie on a hyperplane."""


def invert_root(covariance: Floats) -> tuple[Floats, float]:
    """The inverse of the lower Cholesky factor, and half the log determinant."""
    root, failed = lapack.dpotrf(covariance, lower=True)
    pivots = root.diagonal()
    if failed or not (pivots**2 > THINNEST / 10 * covariance.diagonal()).all():
        raise SingularError
    return lapack.dtrtri(root, lower=True)[0], float(np.log(pivots).sum())
