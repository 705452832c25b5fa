"""Read a saved model."""

import os
from typing import TYPE_CHECKING

import robustpca
from robustpca.base.archive import damaged, read_archive
from robustpca.base.errors import InputError

if TYPE_CHECKING:
    from robustpca.api.background_model import BackgroundModel
    from robustpca.estimators.r2pca import R2PCA
    from robustpca.estimators.robust_pca import RobustPCA

ESTIMATORS = ("BackgroundModel", "R2PCA", "RobustPCA")


def load(path: str | os.PathLike[str]) -> "BackgroundModel | R2PCA | RobustPCA":
    """The model that `save` wrote to `path`. Reading it runs no code from the file.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    BackgroundModel, R2PCA or RobustPCA
        Fitted, as it was saved.

    Examples
    --------
    >>> import numpy as np, robustpca as rp
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> rp.RobustPCA().fit(X).save("model.npz")
    >>> rp.load("model.npz").predict([[0, 0], [0, 20]])
    array([ 1, -1])
    """
    header, arrays = read_archive(path)
    if header.get("estimator") not in ESTIMATORS:
        raise damaged(path)
    estimator = getattr(robustpca, header["estimator"])
    try:
        return estimator._from_archive(header, arrays)
    except TypeError as error:  # A field of the wrong type, or a wrong call of our own.
        raise InputError(f"{path} cannot be loaded ({error})") from error
    except (LookupError, ValueError) as error:
        raise damaged(path) from error
