"""A detector as named fields. Saved models hold these names: they change only with the format."""

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from robustpca.base.types import Floats
from robustpca.rows.columns import Columns
from robustpca.rows.cutoffs import Tail
from robustpca.rows.detector import Detector, Shape
from robustpca.rows.ellipsoid import Ellipsoid
from robustpca.rows.groups import Groups
from robustpca.rows.subspace import Subspace


@dataclass(frozen=True)
class LoggedColumns(Columns):
    """Of format 1: z becomes log(1 + rate·z) / rate, and a line where 1 + rate·z < knee."""

    rate: Floats  # 0 leaves a column as it is.
    knee: Floats

    def standardize(self, X: Floats) -> Floats:
        Z, at = super().standardize(X), np.flatnonzero(self.rate)
        inner, knee = 1 + self.rate[at] * Z[:, at], self.knee[at]
        Z[:, at] = (np.log(np.maximum(inner, knee)) + np.minimum(inner / knee - 1, 0)) / self.rate[
            at
        ]
        return Z

    def restore(self, Z: Floats) -> Floats:
        Z, at = Z.copy(), np.flatnonzero(self.rate)
        past = self.rate[at] * Z[:, at] - np.log(self.knee[at])
        inner = self.knee[at] * (np.exp(np.clip(past, 0, 200)) + np.minimum(past, 0))
        Z[:, at] = (inner - 1) / self.rate[at]
        return super().restore(Z)


def fields_of(detector: Detector, prefix: str) -> dict[str, Any]:
    columns, shape, groups = detector.columns, detector.shape, detector.groups
    fields = {
        "column_center": columns.center,
        "column_unit": columns.unit,
        "center": shape.center,
        "cutoff": detector.cutoff,
        "tail": astuple(detector.tail),
    }
    if groups:
        fields |= {"group_centers": groups.centers, "group_radii": groups.radii}
    if isinstance(columns, LoggedColumns):
        fields |= {"bend_rate": columns.rate, "bend_knee": columns.knee}
    if isinstance(shape, Ellipsoid):
        fields |= {"kind": "ellipsoid", "whitener": shape.whitener, "dimensions": shape.dimensions}
    else:
        fields |= {"kind": "subspace", "axes": shape.axes, "spreads": shape.spreads}
        fields |= {"noise": shape.noise, "orthogonal_weight": shape.away_weight}
    return {f"{prefix}.{name}": value for name, value in fields.items()}


def detector_from(stored: dict[str, Any], prefix: str, width: int, level: float) -> Detector:
    """Raises LookupError, TypeError or ValueError if the fields are not a detector's."""
    fields = {name.removeprefix(f"{prefix}."): value for name, value in stored.items()}

    def array(name: str, *shape: int) -> Any:
        return np.asarray(fields[name], float).reshape(shape)

    shape: Shape
    if fields["kind"] == "ellipsoid":
        dimensions = float(fields["dimensions"])
        shape = Ellipsoid(array("center", width), array("whitener", width, width), dimensions)
    else:
        axes, weight = array("axes", -1, width), float(fields["orthogonal_weight"])
        spreads, dimensions = array("spreads", len(axes)), len(axes)
        shape = Subspace(array("center", width), axes, spreads, float(fields["noise"]), weight)
    # The ridge plays a part only in fitting.
    columns = Columns(array("column_center", width), array("column_unit", width), np.zeros(width))
    if "bend_rate" in fields:
        columns = LoggedColumns(
            **vars(columns), rate=array("bend_rate", width), knee=array("bend_knee", width)
        )
    cutoff, groups = float(fields["cutoff"]), None
    # Format 1 has no tail: its rows were taken for normal.
    tail = (
        Tail(*array("tail", 3))
        if "tail" in fields
        else Tail(dimensions).with_cutoff(cutoff**2, level)
    )
    if "group_radii" in fields:
        radii = array("group_radii", np.size(fields["group_radii"]))
        groups = Groups(array("group_centers", len(radii), width), radii)
    return Detector(columns, shape, tail, cutoff, groups)
