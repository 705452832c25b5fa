"""The reweighted minimum covariance determinant (Rousseeuw and Van Driessen, 1999)."""

import warnings

import numpy as np

from robustpca.base.types import Floats
from robustpca.rows.moments import Estimate, Moments, SingularError, invert_root


def mcd(Z: Floats, seed: int) -> Estimate:
    """scikit-learn's search, which is imported late because that takes a second."""
    from sklearn.covariance import MinCovDet

    with warnings.catch_warnings():
        # Its warnings are of singular subsets, which are refused here.
        warnings.simplefilter("ignore")
        try:
            found = MinCovDet(random_state=seed).fit(Z)
        except ValueError as error:
            raise SingularError from error
    invert_root(found.raw_covariance_)
    moments = Moments.of(Z[found.support_])
    factor = np.trace(found.covariance_) / np.trace(moments.covariance)
    return Estimate(found.support_, moments, float(factor))
