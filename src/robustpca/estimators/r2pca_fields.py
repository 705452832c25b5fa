"""A model as named fields. Saved models hold these names: they change only with the format.

`basis` spans the low-rank part, with a row for each column of the data. An exact fit also has:

- `columns_seen`, `columns_pinned`: The columns that had any value, and those with a consensus.
- `exact`, `rounding`, `clean_share`: Whether the fit is exact, and the settings of the row
  regression.

A noisy fit has these; the last only if they help:

- `mean`, `loadings`, `step`: The factor model, and each column's rounding. Its noise is
  `column_noise_`.
- `cuts`: Four numbers. The first and third are the least and the most squared deviations at which a
  cell is an error, and the second sets the cut between them. The fourth is the degrees of freedom
  of a row's noise scale.
- `outlying_scale`: The noise scale past which a row is wrong as a whole.
- `to_basis`: Takes a row's factor scores, and a 1, to its scores on the basis.
- `levels.lowest`: For each column, the least value of a repair: 0 or −∞.
- `levels.usual`, `.pull`: Its commonest value, and how near an estimate must be to become that
  value.
- `levels.step`, `.mean`, `.deviation`: The step of a coarse column, such as counts, or 0; and the
  mean and deviation of its cells.
- `law.start`, `.rate`: The scale of each column's noise: past `start`, x becomes start + log(1 +
  rate·(x − start)) / rate.
- `law.offset`, `.width`, `.freedom`: Its Student-t law on that scale. With a width of 0, only the
  cuts judge.
- `law.unit`, `.error_odds`, `.low`, `.high`: The size and the odds of errors, and the values
  outside which no noise lies.
- `law.mass`, `.dropout_side`: A point mass or NaN, and the side of it on which a prediction makes
  it an error, or 0.
- `curvature.center`, `.unit`, `.centroids`, `.offsets`, `.slope`: Cluster centres in standardized
  units; the correction of a repair at each; and its growth with the prediction.

Version 2 has no `law`, and its `curvature` is named `landmarks`, with `places` for `centroids` and
no `slope`. In version 1 a noisy fit has the fields of an exact one: rows are regressed on its
basis, and cells past 4 deviations are flagged.
"""

from typing import Any

import numpy as np

from robustpca.cells.exact.regression import Assumptions
from robustpca.cells.models import ConsensusModel, Model, NoisyModel
from robustpca.cells.noisy.curvature import Curvature
from robustpca.cells.noisy.evidence import NoiseLaw
from robustpca.cells.noisy.kernels import Cuts
from robustpca.cells.noisy.levels import Levels
from robustpca.cells.noisy.model import FactorModel
from robustpca.estimators.saving import named


def fields_of(model: Model) -> dict[str, Any]:
    if isinstance(model, ConsensusModel):
        columns = {"columns_pinned": model.identified, "columns_seen": model.seen}
        return {"basis": model.basis, **columns, "exact": model.exact, **vars(model.assumed)}
    factors, curvature = model.factor_model, model.curvature
    return {
        **{name: getattr(model, name) for name in ("basis", "to_basis")},
        **{name: getattr(factors, name) for name in ("mean", "loadings", "step", "outlying_scale")},
        "cuts": list(factors.cuts),
        **named("levels", model.levels),
        **named("law", model.law),
        **(named("curvature", curvature) if curvature else {}),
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
    count, curvature = np.shape(fields["loadings"])[1], None
    factors = FactorModel(
        *(array("mean", width), array("loadings", width, count), noise, array("step", width)),
        *(Cuts(*map(float, fields["cuts"])), float(fields["outlying_scale"])),
    )
    levels = Levels(*(array(f"levels.{name}", width) for name in Levels._fields))
    law = NoiseLaw(*(array(f"law.{name}", width) for name in NoiseLaw._fields))
    if "curvature.centroids" in fields:
        centroids = array("curvature.centroids", -1, width)
        center, unit, slope = (
            array(f"curvature.{name}", width) for name in ("center", "unit", "slope")
        )
        offsets = array("curvature.offsets", *centroids.shape)
        curvature = Curvature(center, unit, centroids, offsets, slope)
    return NoisyModel(factors, basis, array("to_basis", count + 1, rank), curvature, levels, law)


def migrate(fields: dict[str, Any], width: int) -> None:
    """Give the fields of a file before format 3 their present names, with the same results."""
    if "loadings" in fields:
        fields |= named("law", NoiseLaw.normal(width))
    if "landmarks.places" in fields:
        old = (fields[f"landmarks.{name}"] for name in ("center", "unit", "places", "offsets"))
        fields |= named("curvature", Curvature._make([*old, np.zeros(width)]))
