"""A detector as named fields. Saved models hold these names: they change only with the format.

`score_spreads` holds the standard deviations that score distances divide by. Each field below is
stored twice, with the prefixes `robust.` and `classical.`.

- `column_center`, `column_unit`: A row x is standardized to z = (x − center) / unit.
- `center`: The centre of the standardized rows.
- `cutoff`: The largest distance that is not flagged.
- `tail`: d, f and s: a clean row's squared distance is s·d times an F(d, f) variable.
- `far_tail`, `rest_tail`: Of `"auto"`: such laws for flagged rows' p-values. The first is of their
  squared distances, and the second of those without the cells in long tails.
- `tails_low`, `tails_high`, `reach`: A cell outside the first two is in a long tail, unless its
  row's squared distance is past the third.
- `idle.`…: If there are idle rows: all of these fields for their fit.
- `group_centers`, `group_radii`: The groups, as balls in whitened coordinates.
- `kind`: `"ellipsoid"` or `"subspace"`
- `whitener`, `dimensions`: Ellipsoid: the distance is the length of (z − center) @ whitener, and
  has this many degrees of freedom.
- `axes`, `spreads`, `orthogonal_weight`, `noise`: Subspace: the squared distance is the larger of
  the squared score distance and the weight times the squared orthogonal distance. `noise` is a
  cell's standard deviation about the axes, used to fill missing cells.

Version 2 has no far tails and no idle fit. Version 1 has no `tail` and no groups either: its
p-values take the rows for normal. Its skewed columns have `bend_rate` and `bend_knee`: where the
rate is not 0, z becomes log(1 + rate·z) / rate, continued along its tangent where 1 + rate·z <
knee. Saved again, these become `log.start` and `log.rate`.
"""

from dataclasses import astuple
from typing import Any

import numpy as np

from robustpca.estimators.saving import named
from robustpca.rows.cutoffs import Tail
from robustpca.rows.detector import Detector, Shape
from robustpca.rows.ellipsoid import Ellipsoid
from robustpca.rows.groups import Groups
from robustpca.rows.rarity import Rarity
from robustpca.rows.scaling import Scaling
from robustpca.rows.subspace import Subspace
from robustpca.stats.columns import LogScale
from robustpca.stats.linalg import reciprocal


def fields_of(detector: Detector, prefix: str) -> dict[str, Any]:
    scaling, shape, groups = detector.scaling, detector.shape, detector.groups
    fields = {
        "column_center": scaling.center,
        "column_unit": scaling.unit,
        "center": shape.center,
        "cutoff": detector.cutoff,
        "tail": astuple(detector.tail),
    }
    if groups:
        fields |= {"group_centers": groups.centers, "group_radii": groups.radii}
    if scaling.log_scale:
        fields |= named("log", scaling.log_scale)
    if rarity := detector.rarity:
        fields |= {"tails_low": rarity.low, "tails_high": rarity.high, "reach": rarity.reach}
        fields |= {"far_tail": astuple(rarity.whole), "rest_tail": astuple(rarity.rest)}
    if detector.idle:
        fields |= fields_of(detector.idle, "idle")
    if isinstance(shape, Ellipsoid):
        fields |= {"kind": "ellipsoid", "whitener": shape.whitener, "dimensions": shape.dimensions}
    else:
        fields |= {"kind": "subspace", "axes": shape.axes, "spreads": shape.spreads}
        fields |= {"noise": shape.noise, "orthogonal_weight": shape.away_weight}
    return {f"{prefix}.{name}": value for name, value in fields.items()}


def detector_from(stored: dict[str, Any], prefix: str, width: int) -> Detector:
    """Raises LookupError, TypeError or ValueError if the fields are not a detector's."""
    fields = _under(prefix, stored)

    def array(name: str, *shape: int) -> Any:
        return np.asarray(fields[name], float).reshape(shape)

    shape: Shape
    if fields["kind"] == "ellipsoid":
        dimensions = float(fields["dimensions"])
        shape = Ellipsoid(array("center", width), array("whitener", width, width), dimensions)
    else:
        axes, weight = array("axes", -1, width), float(fields["orthogonal_weight"])
        spreads = array("spreads", len(axes))
        shape = Subspace(array("center", width), axes, spreads, float(fields["noise"]), weight)
    log_scale = groups = rarity = None
    if "log.rate" in fields:
        log_scale = LogScale(array("log.start", width), array("log.rate", width))
    if "group_radii" in fields:
        radii = array("group_radii", np.size(fields["group_radii"]))
        groups = Groups(array("group_centers", len(radii), width), radii)
    if "far_tail" in fields:
        laws = Tail(*array("far_tail", 3)), Tail(*array("rest_tail", 3))
        rarity = Rarity(
            array("tails_low", width), array("tails_high", width), *laws, float(fields["reach"])
        )
    idle = detector_from(fields, "idle", width) if "idle.kind" in fields else None
    # The ridge plays a part only in fitting.
    center, unit = array("column_center", width), array("column_unit", width)
    scaling = Scaling(center, unit, np.zeros(width), log_scale)
    tail, cutoff = Tail(*array("tail", 3)), float(fields["cutoff"])
    return Detector(scaling, shape, tail, cutoff, groups, rarity, idle)


def migrate(stored: dict[str, Any], prefix: str, level: float) -> None:
    """Give a detector of format 1 the present fields, with the same distances."""
    old, new = _under(prefix, stored), {}
    if "tail" not in old:  # Its rows were taken for normal.
        dimensions = old["dimensions"] if old["kind"] == "ellipsoid" else len(old["axes"])
        new["tail"] = astuple(Tail(float(dimensions)).with_cutoff(old["cutoff"] ** 2, level))
    if "bend_rate" in old:
        # A standardized z became log(1 + rate·z) / rate, and a line where 1 + rate·z < knee.
        rate, unit = old["bend_rate"], old["column_unit"]
        knee, reach = np.where(rate != 0, old["bend_knee"], 1), unit * reciprocal(rate)
        start = old["column_center"] + (knee - 1) * reach
        new |= named("log", LogScale(start, rate / knee / unit))
        new |= {"column_center": start - knee * np.log(knee) * reach, "column_unit": knee * unit}
    stored |= {f"{prefix}.{name}": value for name, value in new.items()}


def _under(prefix: str, stored: dict[str, Any]) -> dict[str, Any]:
    names = (name for name in stored if name.startswith(f"{prefix}."))
    return {name.removeprefix(f"{prefix}."): stored[name] for name in names}
