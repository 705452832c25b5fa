"""A fitted scene as the plain values and named arrays of a saved model.

A `patience` of `null` is infinite. `region` is stored as an array, if there is one.

- `picture`, `dtype`: The empty scene, and the type of the frames.
- `looks`: The number of the scene's states, such as day and night. Look N has the five fields
  below.
- `lookN.pictures`: (rank, height, width, channels): the still picture, then the components. NaN
  where never seen.
- `lookN.noise`: Each pixel's noise: of its brightness, of its local mean and, in colour, of its
  hue.
- `lookN.probes`: The rows and columns of the pixels that a frame is fitted to.
- `lookN.origin`: Where a frame with no shift has its corner in the pictures.
- `lookN.tolerances`: The deepest shadow, the brightest reflection, the deviations at which one
  pixel is an object, and a typical object's radius.
- `unit`, `floor`: The value that the looks call 1, and their least noise.
- `lit`, `moving`, `first_shift`: Whether the gain may vary across the picture, whether every frame
  is aligned, and the first frame's shift.
- `explained`: A frame of which a smaller share agrees with the background may show a new scene.
- `cause`: Why the model is unreliable, or `""`.
- `recognisable`: Whether the scene has detail by which to tell another camera. Version 2's
  `first_frame` is ignored.
"""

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
