"""Recordings in which nothing moves, from cameras whose noise or response is not simple."""

import io

import av
import numpy as np
from scipy import ndimage

from benchmarks.recording_cases import texture

COUNT, SHAPE = 72, (72, 96)
_TIME = np.linspace(0, 1, COUNT).reshape(-1, 1, 1)


def _glowing_cells(rng):
    """A dark field with soft spots of heights up to 1, in every frame."""
    points = np.zeros(SHAPE)
    points[*rng.integers(4, np.subtract(SHAPE, 4), (15, 2)).T] = rng.uniform(0.4, 1, 15)
    field = ndimage.gaussian_filter(points, rng.uniform(2, 4))
    return np.broadcast_to(field / field.max(), (COUNT, *SHAPE))


def photon_counter(rng):
    return rng.poisson(rng.choice([0.02, 0.1, 0.3]) * (1 + _glowing_cells(rng))).astype(np.uint8)


def electron_multiplier(rng):
    photons = rng.poisson(0.15 + rng.uniform(1, 5) * _glowing_cells(rng))
    return (200 + 40 * rng.standard_gamma(photons) + rng.normal(0, 6, photons.shape)).astype("u2")


def fading_dye(rng):
    """The dye fades, and the camera's offset stays."""
    left = rng.uniform(0.15, 0.6) ** _TIME
    return (rng.poisson(left * (8 + 800 * _glowing_cells(rng))) + 300).astype(np.uint16)


def clipping_camera(rng):
    light = (texture(rng, SHAPE, contrast=40).clip(10) / 150) ** 2 * (1 + 0.5 * np.sin(7 * _TIME))
    return rng.normal(270 * (1 - np.exp(-2 * light)) ** 0.7, 1.5).clip(0, 255).astype(np.uint8)


def coded(rng):
    options = {"crf": str(rng.integers(22, 32)), "g": "20", "threads": "1"}
    frames = rng.normal(texture(rng, SHAPE), 2, (COUNT, *SHAPE)).clip(0, 255).astype(np.uint8)
    with av.open(file := io.BytesIO(), "w", "matroska") as container:
        stream = container.add_stream("libx264", 25, options, height=SHAPE[0], width=SHAPE[1])
        for frame in [*(av.VideoFrame.from_ndarray(one, "gray") for one in frames), None]:
            container.mux(stream.encode(frame))
    with av.open(io.BytesIO(file.getvalue())) as container:
        return np.array([frame.to_ndarray(format="gray") for frame in container.decode()])


KINDS = photon_counter, electron_multiplier, fading_dye, clipping_camera, coded


def with_a_square(frames):
    """The frames with a square that stands out and crosses them, and the index of its centres."""
    frames, columns = frames.copy(), np.arange(COUNT) + 10
    value = 0 if frames.dtype == np.uint8 and frames.mean() > 100 else frames.max() + 10
    for frame, column in zip(frames, columns, strict=True):
        frame[32:41, column - 4 : column + 5] = value
    return frames, (np.arange(COUNT), 36, columns)
