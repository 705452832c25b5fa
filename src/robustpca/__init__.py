"""Principal component analysis of data that contains gross errors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from robustpca.base.errors import InputError, UnreliableWarning

if TYPE_CHECKING:
    from robustpca.api.background_model import BackgroundModel
    from robustpca.api.covariance import robust_covariance
    from robustpca.api.decompose import decompose
    from robustpca.api.separate import separate
    from robustpca.estimators.r2pca import R2PCA
    from robustpca.estimators.robust_pca import RobustPCA
    from robustpca.io.models import load

__version__ = "0.2.0"
__all__ = [
    "R2PCA",
    "BackgroundModel",
    "InputError",
    "RobustPCA",
    "UnreliableWarning",
    "decompose",
    "load",
    "robust_covariance",
    "separate",
]

# Loaded on first use, so that `robustpca --help` and `decompose` don't wait for scikit-learn.
_HOMES = {
    "BackgroundModel": "api.background_model",
    "R2PCA": "estimators.r2pca",
    "RobustPCA": "estimators.robust_pca",
    "decompose": "api.decompose",
    "load": "io.models",
    "robust_covariance": "api.covariance",
    "separate": "api.separate",
}


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("robustpca.plots")
    if name in _HOMES:
        return getattr(import_module(f"robustpca.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'robustpca' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "plots", "__version__"]
