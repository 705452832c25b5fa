"""Measure each pixel's noise, and the objects' contrast, on the sample."""

from collections.abc import Callable

import numpy as np

from robustpca.base.threads import parallel_map, spans
from robustpca.base.types import Flags, Floats
from robustpca.video.filters import blur, grow
from robustpca.video.masks import Detector, object_sizes, pooled, typical_contrast

# Noise is averaged by this many blurs: over some 25 pixels, for an estimate within a few percent.
NOISE_BLURS = 2
# What pooling leaves of white noise.
POOLED_WHITE_NOISE = 0.27
# Rounding errors of a fit, as multiples of the precision of its type.
ROUNDING = {np.dtype(np.float32): 1e-5, np.dtype(np.float64): 1e-9}
# A lone pixel is an object if it passes twice what noise reaches once in 1,000 pixels, and 8
# deviations at least. So heavy tails, as of photon counts, stay out of the mask.
SPIKE_QUANTILE, LOWEST_SPIKE = 0.999, 8.0
# Pixels in a batch of frames, so that the work stays in the processor's cache.
BATCH_PIXELS = 150_000
# Values worked on side by side, which bounds the memory: 2 frames of 1080p colour.
BLOCK_VALUES = 13_000_000
# Batches that are measured. With the blur, even single frames give 600 values for each pixel.
MOST_BATCHES = 24
# Values that set the tails and the contrast.
GLIMPSED_VALUES = 200_000

# Gives, for a slice of the sample, the planes of the residual, the background's brightness and the
# pixels that are neither missing nor known to be hidden.
Residuals = Callable[[slice], tuple[Floats, Floats, Flags]]


def noise_floor(picture: Floats, step: float) -> Floats:
    """The least noise to assume. Compression freezes still pixels, which then jump by a level."""
    size = np.nan_to_num(np.abs(picture).max(axis=-1)).clip(min=0.01)
    return np.maximum(ROUNDING[picture.dtype] * size, step / 2).astype(np.float32)


def calibrate(
    rough: Detector, residuals: Residuals, count: int, floor: Floats, rank: int
) -> Detector:
    """Mask the sample with a rough detector, and measure a better one on what is left."""
    stride = max(int((count * floor.size / GLIMPSED_VALUES) ** 0.5), 1)

    def measure(frames: slice) -> tuple[Floats, Floats, Floats]:
        residual, brightness, clear = residuals(frames)
        mask = rough.find(residual, brightness)
        sizes = object_sizes(residual, mask, stride, floor)
        clear &= ~grow(mask, 2)
        residual *= clear[:, None]
        sums = np.empty_like(totals)
        sums[0] = clear.sum(axis=0, dtype=np.float32)
        sums[1] = (pooled(residual[:, 0], rough.noise[0]) ** 2 * clear).sum(axis=0)
        np.einsum("fphw,fphw->phw", residual, residual, out=sums[2:])
        return sums, sizes, np.abs(residual[..., ::stride, ::stride])

    batches = spans(count, BATCH_PIXELS // floor.size)
    batches = batches[:: -(-len(batches) // MOST_BATCHES)]
    totals = np.zeros((2 + len(rough.noise), *floor.shape), np.float32)
    sizes, glimpses = [], []
    for group in spans(len(batches), BLOCK_VALUES // max(rough.noise.size, BATCH_PIXELS)):
        for sums, batch_sizes, glimpse in parallel_map(measure, batches[group]):
            totals += sums
            sizes.append(batch_sizes)
            glimpses.append(glimpse)
    smooth = blur(totals, NOISE_BLURS)
    # A fit flatters the frames that it was made from, and errs on the others.
    inflation = (count + rank) / max(count - rank, 1)
    spread = np.sqrt(inflation * smooth[1:] / np.maximum(smooth[0], 1))
    # A lone restless pixel, such as a star, keeps its own noise.
    alone = np.sqrt(totals[2:] / np.maximum(totals[0], 1))
    noise = np.maximum(np.maximum(spread[1:], np.minimum(alone, 2 * rough.noise)), floor)
    noise = np.where(smooth[0] < 1, rough.noise, noise)
    tails = np.concatenate(glimpses) / noise[:, ::stride, ::stride]
    return Detector(
        noise,
        typical_contrast(np.concatenate(sizes)),
        np.maximum(spread[0] * rough.noise[0] / noise[0], POOLED_WHITE_NOISE),
        max(2 * float(np.quantile(tails, SPIKE_QUANTILE)), LOWEST_SPIKE),
    )
