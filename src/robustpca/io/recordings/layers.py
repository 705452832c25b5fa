"""Write a recording's background, foreground and mask as they are computed, and its empty scene."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from robustpca.base.errors import InputError
from robustpca.base.types import Floats
from robustpca.io.recordings.raw import to_levels
from robustpca.io.recordings.recording import Recording, Write
from robustpca.io.recordings.tiff_format import TiffFormat
from robustpca.io.recordings.video_format import VideoFormat
from robustpca.video.passes import FrameLayers

# The slowest to encode comes first, so that threads end together.
_LAYERS = ("foreground", "mask", "background")
# Under this noise, in levels, rounding is no longer small beside it: a mean of 0.3 counts gives 0.
_FAINT_NOISE = 1.0
# A background that lies on average this close to whole levels loses nothing, as without noise.
_WHOLE = 1e-3


def layer_names(recording: Recording) -> list[str]:
    """The files that `layer_writers` makes."""
    return sorted(name + recording.format.suffix for name in _LAYERS)


def still_names(recording: Recording) -> tuple[str, str]:
    """Of the empty scene's picture and of its noise map."""
    video = isinstance(recording.format, VideoFormat)
    suffix = ".tif" if video else recording.format.suffix
    picture = ".png" if recording.format.suffix == ".mp4" else suffix
    return "picture" + picture, "noise_map" + suffix


def write_scene(folder: Path, recording: Recording, picture: Floats, noise_map: Floats) -> None:
    """Write the empty scene and its noise."""
    output = recording.format
    for name, still in zip(still_names(recording), (picture, noise_map), strict=True):
        path = folder / name
        if path.suffix == ".png" and isinstance(output, VideoFormat):
            Image.fromarray(to_levels(still, np.dtype(np.uint8), gain=output.gain)).save(path)
        elif path.suffix == ".tif":
            tiff = output if isinstance(output, TiffFormat) else TiffFormat()
            colours = "rgb" if still.ndim == 3 else "minisblack"
            tifffile.imwrite(
                path,
                still,
                photometric=colours,
                resolution=tiff.resolution,
                resolutionunit=tiff.unit,
            )
        elif path.suffix == ".npy":
            np.save(path, still)
        else:  # A cube of one frame keeps the input's header true.
            with output.layer(path, path.stem, (1, *still.shape), still.dtype) as write:
                write(still)


def deep_enough(recording: Recording, noise: float, background: Floats) -> Recording:
    """The recording, with a depth of floats if whole levels are too coarse for its layers."""
    # Compression leaves most colour video little noise, and few programs open RGB in floats.
    if recording.rate and recording.shape[2:]:
        return recording
    if noise < _FAINT_NOISE and np.abs(background - np.rint(background)).mean() > _WHOLE:
        return replace(recording, depth=np.result_type(recording.depth, np.float32))
    return recording


@contextmanager
def layer_writers(
    folder: Path, recording: Recording, count: int | None
) -> Iterator[list[Callable[[FrameLayers], None]]]:
    """Yield a function for each layer, to call with every frame's. Only video needs no `count`."""
    output, written = recording.format, Counter[str]()

    def write(name: str, writer: Write, layers: FrameLayers) -> None:
        written[name] += 1
        writer(getattr(layers, name))

    with ExitStack() as files:
        writers: list[Callable[[FrameLayers], None]] = []
        for name in _LAYERS:
            shape = (count or 0, *recording.shape[: 2 if name == "mask" else 3])
            file = output.layer(folder / (name + output.suffix), name, shape, recording.depth)
            writers.append(partial(write, name, files.enter_context(file)))
        yield writers
        if count not in (None, written["mask"]):
            raise InputError(f"{recording.path} changed while it was being read; run again")
