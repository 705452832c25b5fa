"""Small image filters. Each works on the last two axes, so on one picture or on a stack."""

import numpy as np
from scipy import ndimage

from robustpca.base.types import Array, Flags, Floats
from robustpca.video.kernels import blur_stack, keep_regions


def blur(pictures: Floats | Flags, times: int = 1) -> Floats:
    """A binomial blur in float32: close to a Gaussian of variance `times`."""
    stack = np.require(pictures, np.float32, ["C", "W"]).reshape(-1, *pictures.shape[-2:])
    row = np.empty(stack.shape[2] + 4, np.float32)
    for _ in range(times):
        source, stack = stack, np.empty_like(stack)
        blur_stack(source, row, stack)
    return stack.reshape(pictures.shape)


def grow(mask: Flags, radius: int) -> Flags:
    """Dilate by an octagon, which is a disc as nearly as steps of one pixel allow."""
    for step in range(radius):
        tall = mask.copy()
        tall[..., 1:, :] |= mask[..., :-1, :]
        tall[..., :-1, :] |= mask[..., 1:, :]
        source = tall.copy() if step % 2 else mask
        tall[..., 1:] |= source[..., :-1]
        tall[..., :-1] |= source[..., 1:]
        mask = tall
    return mask


def close(mask: Flags, radius: int) -> Flags:
    """Bridge gaps up to twice `radius` wide."""
    return ~grow(~grow(mask, radius), radius)


def regions(mask: Flags) -> tuple[Array, int]:
    """Number the connected regions of each picture from 1. Also gives the last number plus one."""
    touching = np.zeros((3,) * mask.ndim, bool)
    touching[(1,) * (mask.ndim - 2)] = ndimage.generate_binary_structure(2, 1)
    labels, count = ndimage.label(mask, touching)
    return labels, count + 1


def holding(mask: Flags, seeds: Flags, largest: float = 1.0) -> Flags:
    """The regions of `mask` that hold a seed, or cover over the share `largest` of a picture."""
    height, width = mask.shape[-2:]
    masks, seeds = (np.ascontiguousarray(part).reshape(-1, height, width) for part in (mask, seeds))
    kept = np.zeros_like(masks)
    runs = np.empty((height * (width // 2 + 1), 5), np.int32)
    keep_regions(masks, seeds, int(largest * height * width), runs, kept)
    return kept.reshape(mask.shape)


def fill_holes(mask: Flags, largest: float) -> Flags:
    """Add the enclosed gaps that cover at most the share `largest` of a picture."""
    border = np.ones_like(mask)
    border[..., 1:-1, 1:-1] = False
    return ~holding(~mask, border, largest)


def edge_strength(pictures: Floats) -> Floats:
    """The size of the gradient, by central differences."""
    padded = np.pad(pictures, [(0, 0)] * (pictures.ndim - 2) + [(1, 1)] * 2, mode="edge")
    down = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    return np.sqrt(down**2 + (padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]) ** 2) / 2
