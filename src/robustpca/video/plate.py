"""The plate: one still picture of the empty scene, and the objects that differ from it."""

import numpy as np
from numpy.random import Generator

from robustpca.base.threads import parallel_map, spans
from robustpca.base.types import Flags, Floats
from robustpca.video.crowds import see_through_crowds
from robustpca.video.filters import blur, close, grow, holding
from robustpca.video.ghosts import remove_ghosts
from robustpca.video.lighting import GAIN_RANGE, chain_gains, fit_gains, gain_fields, surface_terms
from robustpca.video.masks import (
    SHADOW_CONTRAST,
    Contrast,
    Detector,
    object_sizes,
    planes,
    pooled,
    typical_contrast,
)
from robustpca.video.noise import (
    BATCH_PIXELS,
    LOWEST_SPIKE,
    NOISE_BLURS,
    POOLED_WHITE_NOISE,
    noise_floor,
)
from robustpca.video.order import DEVIATIONS_A_MEDIAN, middle, tightest_spread

# A difference past this many deviations is not noise.
CLEAR = 4.0
# Turns between plate, noise and mask. A third changes little on the labelled clips.
MASK_ROUNDS = 2
# Pixels hidden around a mask, for an object's blurred edge.
MARGIN = 1
# Gaps of this radius are hidden too: there an object may nearly match the plate, and leave a trace.
CAMOUFLAGE = 4
# So is whatever adjoins a mask and passes this many deviations plus this share of the contrast:
# shadows, and the weak parts of objects.
ADJOINING, TRACE = 6.0, 0.02
# Pixels that fix the contrast, to about a percent.
CONTRAST_PIXELS = 10_000


def level(frames: Floats, step: float, rng: Generator) -> tuple[Floats, Floats]:
    """The weights of each frame's gain, and the frames divided by their gains."""
    rows, columns = np.arange(frames.shape[1])[:, None], np.arange(frames.shape[2])[None]
    terms = surface_terms(rows, columns, frames.shape[1:3])
    # A crowd can mislead the chain, so steady light gets its chance too.
    chained = frames / gain_fields(chain_gains(frames, terms, rng), terms, frames.dtype)
    plates = [see_through_crowds(guess, step / 2) for guess in (frames, chained)]
    plate = min(plates, key=lambda it: it.spread / (np.median(np.abs(it.picture)) + 1e-12))
    gains = fit_gains(frames, plate.picture, terms, rng)
    gains /= np.median(gains[..., 0], axis=0).clip(*GAIN_RANGE)[:, None]
    return gains, frames / gain_fields(gains, terms, frames.dtype)


def find_objects(frames: Floats, step: float) -> tuple[Floats, Flags, Contrast]:
    """For levelled frames: the plate, the pixels that objects hide, and the objects' contrast."""
    plate, noise, contrast = _first_plate(frames, step)
    floor = noise_floor(plate, step)
    for _ in range(MASK_ROUNDS):
        hidden, contrast = _hide(planes(frames - plate), plate, noise, contrast)
        plate = middle(np.where(hidden[..., None], np.nan, frames))
        # Lone pixels are not hidden, so their say is capped.
        squares = np.minimum(planes(frames - plate) ** 2, (LOWEST_SPIKE * noise) ** 2)
        squares = (squares * ~hidden[:, None]).sum(axis=0)
        seen = blur((~hidden).sum(axis=0), NOISE_BLURS)
        noise = np.maximum(np.sqrt(blur(squares, NOISE_BLURS) / seen), floor)
    return plate, hidden, contrast


def _first_plate(frames: Floats, step: float) -> tuple[Floats, Floats, Contrast]:
    plate, crowded, stillest, _ = see_through_crowds(frames, step / 2)
    noise = np.maximum(blur(tightest_spread(planes(frames))), noise_floor(plate, step))
    # Under a crowd or a ghost, the spread is the objects' and says nothing of the noise.
    usual = np.quantile(noise, (1 - crowded.mean()) / 2, axis=(1, 2), keepdims=True)
    calm = np.minimum(noise, usual, dtype=np.float32)
    residual = planes(frames - plate)
    contrast = _contrast(residual, (np.abs(residual) - CLEAR * noise).max(axis=1) > 0, noise)
    noise = np.where(crowded, calm, noise)
    tolerance = np.maximum(CLEAR * noise.max(axis=0), SHADOW_CONTRAST * contrast.overall)
    plate, mended = remove_ghosts(frames, plate, stillest, tolerance)
    return plate, np.where(mended, calm, noise), contrast


def _hide(
    residual: Floats, plate: Floats, noise: Floats, contrast: Contrast
) -> tuple[Flags, Contrast]:
    """The masks with a margin, and the contrast of what they hold."""
    pooled_size = middle(np.abs(pooled(residual[:, 0], noise[0])))
    pooled_noise = blur(DEVIATIONS_A_MEDIAN * pooled_size, NOISE_BLURS)
    detector = Detector(noise, contrast, np.maximum(pooled_noise, POOLED_WHITE_NOISE)).cautious()
    brightness = planes(plate[None])[:, 0]
    batches = spans(len(residual), BATCH_PIXELS // brightness.size)
    masks = np.concatenate(
        parallel_map(lambda batch: detector.find(residual[batch], brightness), batches)
    )
    size = np.abs(residual).max(axis=1)
    trace = ADJOINING * noise[0] + TRACE * contrast.overall
    beyond_noise = blur(np.abs(residual[:, 0]) > trace) > 0.5
    hidden = grow(close(holding(masks | beyond_noise, masks), CAMOUFLAGE), MARGIN)
    # A pixel that is never free of objects keeps the frames that are nearest to the plate.
    always = hidden.all(axis=0)
    hidden[:, always] = size[:, always] > np.quantile(size[:, always], 0.1, axis=0)
    return hidden, _contrast(residual, masks, noise)


def _contrast(residual: Floats, masks: Flags, noise: Floats) -> Contrast:
    stride = np.count_nonzero(masks) // CONTRAST_PIXELS + 1
    return typical_contrast(object_sizes(residual, masks, int(stride), CLEAR * noise[0]))
