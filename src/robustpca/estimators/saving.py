"""`save` for the estimators, and the way back from what it stores."""

import os
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from robustpca import __version__
from robustpca.base.archive import write_archive
from robustpca.base.types import Array


class Saveable(BaseEstimator):
    """Stores the parameters and the fitted attributes: public names that end in an underscore.

    Those may be arrays, scalars, strings, lists or None. An estimator that needs more extends
    `_state` and `_restore`.
    """

    # A stored model without one of these is damaged.
    _required: ClassVar[tuple[str, ...]] = ("components_", "n_components_", "n_features_in_")

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the fitted model to one file, which `robustpca.load` reads.

        Parameters
        ----------
        path : str or path
        overwrite : bool
            Whether to replace a file that is already there.

        Returns
        -------
        None

        Examples
        --------
        >>> import numpy as np, robustpca as rp
        >>> X = np.random.default_rng(0).normal(size=(200, 2))
        >>> rp.RobustPCA(1).fit(X).save("fit.npz")
        >>> rp.load("fit.npz").n_components_
        1
        """
        check_is_fitted(self)
        values, arrays = {}, {}
        for name, value in self._state().items():
            if isinstance(value, np.ndarray) and value.dtype != object:
                arrays[name] = value
            else:
                values[name] = _plain(value)
        parameters = {name: _plain(value) for name, value in self.get_params(deep=False).items()}
        # A generator has moved on since the fit, and only a refit would use it.
        if not isinstance(parameters.get("random_state"), int):
            parameters["random_state"] = None
        ours = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("robustpca."))
        header = {
            "estimator": ours.__name__,
            "written_by": __version__,
            "parameters": parameters,
            "values": values,
            "arrays": list(arrays),
        }
        write_archive(path, header, arrays, overwrite)

    @classmethod
    def _from_archive(cls, header: dict[str, Any], arrays: dict[str, Array]) -> Self:
        """Raises LookupError, TypeError or ValueError if the fields are not a model's."""
        state = {**header["values"], **{name: arrays[name] for name in header["arrays"]}}
        model = cls(**header["parameters"])
        if header["version"] < 3:
            model._migrate(state)
        if not state.keys() >= set(cls._required):
            raise LookupError("a field is missing")
        if np.shape(state["components_"]) != (state["n_components_"], state["n_features_in_"]):
            raise ValueError("the components have the wrong shape")
        if "feature_names_in_" in state:
            state["feature_names_in_"] = np.array(state["feature_names_in_"], dtype=object)
        model._restore(state)
        return model

    def _state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if _is_fitted_name(name)}

    def _migrate(self, state: dict[str, Any]) -> None:
        """Turn the fields of an older format into those of the present one."""

    def _restore(self, state: dict[str, Any]) -> None:
        self.__dict__.update(
            {name: value for name, value in state.items() if _is_fitted_name(name)}
        )


def named(prefix: str, parts: Any) -> dict[str, Any]:
    """A named tuple's parts as fields."""
    return {f"{prefix}.{name}": value for name, value in parts._asdict().items()}


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
