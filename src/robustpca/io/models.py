"""Read a saved model."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import robustpca
from robustpca.base.archive import damaged, read_archive
from robustpca.base.errors import InputError

if TYPE_CHECKING:
    from robustpca.api.background_model import BackgroundModel
    from robustpca.estimators.monitor import Monitor
    from robustpca.estimators.r2pca import R2PCA
    from robustpca.estimators.robust_pca import RobustPCA

ESTIMATORS = ("BackgroundModel", "Monitor", "R2PCA", "RobustPCA")
MODEL = "model.rpca"


def model_file(path: str | os.PathLike[str]) -> Path:
    """A result's model may be named by its folder, or with the ending of any archive of arrays."""
    path = Path(path)
    if path.is_dir():
        return path / MODEL
    return (
        path.with_name(MODEL)
        if path.name == "model.npz" and not path.exists() and path.with_name(MODEL).exists()
        else path
    )


def load(path: str | os.PathLike[str]) -> "BackgroundModel | Monitor | R2PCA | RobustPCA":
    """The model that `save` wrote to `path`. Reading it runs no code from the file.

    Parameters
    ----------
    path : str or path
        The file, or the folder of a command's result.

    Returns
    -------
    BackgroundModel, Monitor, R2PCA or RobustPCA
        Fitted, as it was saved.

    Examples
    --------
    >>> import numpy as np, robustpca as rp
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> rp.RobustPCA().fit(X).save("model.rpca")
    >>> rp.load("model.rpca").predict([[0, 0], [0, 20]])
    array([ 1, -1])
    """
    header, arrays = read_archive(path := model_file(path))
    if header.get("estimator") not in ESTIMATORS:
        raise damaged(path)
    estimator = getattr(robustpca, header["estimator"])
    try:
        return estimator._from_archive(header, arrays)
    except TypeError as error:  # A field of the wrong type, or a wrong call of our own.
        raise InputError(f"{path} cannot be loaded ({error})") from error
    except (LookupError, ValueError) as error:
        raise damaged(path) from error
