"""A model as named fields. Saved models hold these names: they change only with the format."""

from typing import Any

import numpy as np

from robustpca.cells.exact.regression import Assumptions
from robustpca.cells.models import ConsensusModel, Model, NoisyModel
from robustpca.cells.noisy.kernel_correction import Landmarks
from robustpca.cells.noisy.kernels import Cuts
from robustpca.cells.noisy.levels import Levels
from robustpca.cells.noisy.model import FactorModel


def fields_of(model: Model) -> dict[str, Any]:
    if isinstance(model, ConsensusModel):
        columns = {"columns_pinned": model.identified, "columns_seen": model.seen}
        return {"basis": model.basis, **columns, "exact": model.exact, **vars(model.assumed)}
    factors, landmarks = model.factor_model, vars(model.landmarks) if model.landmarks else {}
    return {
        **{name: getattr(model, name) for name in ("basis", "to_basis")},
        **{f"levels.{name}": value for name, value in model.levels._asdict().items()},
        **{name: getattr(factors, name) for name in ("mean", "loadings", "step", "outlying_scale")},
        "cuts": list(factors.cuts),
        **{f"landmarks.{name}": value for name, value in landmarks.items()},
    }


def model_from(fields: dict[str, Any], width: int) -> Model:
    """Raises LookupError, TypeError or ValueError if the fields are not a model's."""

    def array(name: str, *shape: int, dtype: type = float) -> Any:
        # The kernels don't check bounds, so the shapes are held to here.
        return np.asarray(fields[name], dtype).reshape(shape)

    noise, rank = array("column_noise_", width), np.shape(fields["basis"])[1]
    basis = array("basis", width, rank)
    if "loadings" not in fields:
        identified, seen = (
            array(f"columns_{name}", width, dtype=bool) for name in ("pinned", "seen")
        )
        assumed = Assumptions(float(fields["rounding"]), float(fields["clean_share"]))
        return ConsensusModel(basis, noise, identified, seen, bool(fields["exact"]), assumed)
    count, landmarks = np.shape(fields["loadings"])[1], None
    factors = FactorModel(
        *(array("mean", width), array("loadings", width, count), noise, array("step", width)),
        *(Cuts(*map(float, fields["cuts"])), float(fields["outlying_scale"])),
    )
    levels = Levels(*(array(f"levels.{name}", width) for name in Levels._fields))
    if "landmarks.places" in fields:
        places = array("landmarks.places", -1, width)
        center, unit = array("landmarks.center", width), array("landmarks.unit", width)
        landmarks = Landmarks(center, unit, places, array("landmarks.offsets", *places.shape))
    return NoisyModel(factors, basis, array("to_basis", count + 1, rank), landmarks, levels)
