"""A fitted scene as the plain values and named arrays of a saved model."""

from typing import Any

import numpy as np

from robustpca.base.types import Array
from robustpca.video.mask import Tolerances
from robustpca.video.model import Look, SceneModel
from robustpca.video.sample import check_layout

_VALUES: dict[str, Any] = {
    "unit": float,
    "floor": float,
    "explained": float,
    "lit": bool,
    "moving": bool,
}
_LOOK_ARRAYS = ("pictures", "noise", "probes", "origin")


def scene_fields(scene: SceneModel) -> tuple[dict[str, Any], dict[str, Array]]:
    values = {name: kind(getattr(scene, name)) for name, kind in _VALUES.items()}
    values |= {"dtype": scene.dtype.name, "cause": scene.cause, "looks": len(scene.looks)}
    arrays: dict[str, Array] = {"picture": scene.picture, "first_shift": scene.first_shift}
    if scene.region is not None:
        arrays["region"] = scene.region
    for index, look in enumerate(scene.looks):
        arrays |= {f"look{index}.{name}": getattr(look, name) for name in _LOOK_ARRAYS}
        arrays[f"look{index}.tolerances"] = np.array(look.tolerances, float)
    return values, arrays


def scene_from(values: dict[str, Any], arrays: dict[str, Array]) -> SceneModel:
    """Raises LookupError, TypeError or ValueError if the fields are not a scene's."""
    looks = tuple(
        Look(
            **{name: arrays[f"look{index}.{name}"] for name in _LOOK_ARRAYS},
            tolerances=Tolerances(*arrays[f"look{index}.tolerances"].tolist()),
        )
        for index in range(values["looks"])
    )
    scene = SceneModel(
        looks=looks,
        picture=arrays["picture"],
        dtype=np.dtype(values["dtype"]),
        first_shift=arrays["first_shift"].reshape(2),
        region=arrays.get("region"),
        cause=str(values["cause"]),
        **{name: kind(values[name]) for name, kind in _VALUES.items()},
    )
    check_layout(scene.picture.shape, scene.dtype)
    # Compiled code trusts these shapes.
    if not looks or not all(_fits(look, scene) for look in looks):
        raise ValueError("a look has the wrong shape")
    if scene.region is not None and scene.region.shape != scene.shape[:2]:
        raise ValueError("the region has the wrong shape")
    return scene


def _fits(look: Look, scene: SceneModel) -> bool:
    rank, height, width, channels = look.pictures.shape
    rows, columns = look.probes
    return (
        rank > 0
        and channels == scene.shape[2]
        and look.noise.shape == (2 + (channels > 1), height, width)
        and look.origin.shape == (2,)
        and bool(np.all((rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)))
    )
