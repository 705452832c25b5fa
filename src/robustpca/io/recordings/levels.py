"""Turn a layer's values into those that a file stores."""

import numpy as np

from robustpca.base.compiled import kernel
from robustpca.base.types import Array


def to_levels(
    values: Array, depth: np.dtype, *, gain: float = 1, zero: float = 0, top: int | None = None
) -> Array:
    """`values` as `depth`. Integers are `zero + gain * values`, rounded and clipped to fit."""
    if depth.kind not in "iu":
        return np.ascontiguousarray(values, dtype=depth)
    if values.dtype == bool:
        return np.multiply(values, int(gain), dtype=np.uint8, order="C").astype(depth, copy=False)
    limits = np.iinfo(depth)
    real = np.result_type(values.dtype, depth, np.float32).type
    highest = real(limits.max if top is None else top)
    if int(highest) > limits.max:  # The largest 64-bit integers round up as floats.
        highest = np.nextafter(highest, real(0))
    levels = np.empty(values.shape, depth.newbyteorder("="))
    flat = np.ascontiguousarray(values, dtype=real).reshape(-1)
    _round_into(levels.reshape(-1), flat, real(gain), real(zero), real(limits.min), highest)
    return levels.astype(depth, copy=False)


@kernel
def _round_into(
    levels: Array, values: Array, gain: float, zero: float, lowest: float, highest: float
) -> None:
    for i in range(values.size):
        level = np.rint(zero + gain * values[i])
        levels[i] = min(max(level, lowest), highest) if level == level else zero
