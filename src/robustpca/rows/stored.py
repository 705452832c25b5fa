"""A detector as named fields. Saved models hold these names: they change only with the format."""

from typing import Any

import numpy as np

from robustpca.rows.columns import Columns
from robustpca.rows.detector import Detector, Shape
from robustpca.rows.ellipsoid import Ellipsoid
from robustpca.rows.skew import Bend
from robustpca.rows.subspace import Subspace


def fields_of(detector: Detector, prefix: str) -> dict[str, Any]:
    columns, shape = detector.columns, detector.shape
    fields = {
        "column_center": columns.center,
        "column_unit": columns.unit,
        "center": shape.center,
        "cutoff": detector.cutoff,
    }
    if columns.bend:
        fields |= {"bend_rate": columns.bend.rate, "bend_knee": columns.bend.knee}
    if isinstance(shape, Ellipsoid):
        fields |= {"kind": "ellipsoid", "whitener": shape.whitener, "dimensions": shape.dimensions}
    else:
        fields |= {"kind": "subspace", "axes": shape.axes, "spreads": shape.spreads}
        fields |= {"noise": shape.noise, "orthogonal_weight": shape.away_weight}
    return {f"{prefix}.{name}": value for name, value in fields.items()}


def detector_from(fields: dict[str, Any], prefix: str, width: int) -> Detector:
    """Raises LookupError, TypeError or ValueError if the fields are not a detector's."""

    def array(name: str, *shape: int) -> Any:
        return np.asarray(fields[f"{prefix}.{name}"], float).reshape(shape)

    def number(name: str) -> float:
        return float(fields[f"{prefix}.{name}"])

    shape: Shape
    if fields[f"{prefix}.kind"] == "ellipsoid":
        whitener = array("whitener", width, width)
        shape = Ellipsoid(array("center", width), whitener, number("dimensions"))
    else:
        axes = array("axes", -1, width)
        spreads, weight = array("spreads", len(axes)), number("orthogonal_weight")
        shape = Subspace(array("center", width), axes, spreads, number("noise"), weight)
    bent = f"{prefix}.bend_rate" in fields
    bend = Bend(array("bend_rate", width), array("bend_knee", width)) if bent else None
    slack = np.zeros(width)  # It plays a part only in fitting.
    columns = Columns(array("column_center", width), array("column_unit", width), slack, bend)
    return Detector(columns, shape, number("cutoff"))
