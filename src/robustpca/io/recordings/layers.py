"""Write a recording's background, foreground and mask as they are computed, and its empty scene."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from robustpca.base.errors import InputError
from robustpca.base.threads import parallel_map
from robustpca.base.types import Floats
from robustpca.io.recordings.levels import to_levels
from robustpca.io.recordings.recording import Recording
from robustpca.io.recordings.tiff_format import TiffFormat
from robustpca.io.recordings.video_format import VideoFormat
from robustpca.video.passes import FrameLayers

# The slowest to encode comes first, so that threads end together.
_LAYERS = ("foreground", "mask", "background")
# Below this a frame is written in less time than a thread takes to start.
_THREADED_FROM_PIXELS = 200 * 200
# Under this noise, in levels, rounding is no longer small beside it: a mean of 0.3 counts gives 0.
_FAINT_NOISE = 1.0
# A background that lies on average this close to whole levels loses nothing, as without noise.
_WHOLE = 1e-3


def layer_names(recording: Recording) -> list[str]:
    """The files that `layer_writer` makes."""
    return sorted(name + recording.format.suffix for name in _LAYERS)


def still_names(recording: Recording) -> tuple[str, str]:
    """Of the empty scene's picture and of its noise map."""
    video = isinstance(recording.format, VideoFormat)
    suffix = ".tif" if video else recording.format.suffix
    picture = ".png" if video and recording.depth == np.uint8 else suffix
    return "picture" + picture, "noise_map" + suffix


def write_scene(folder: Path, recording: Recording, picture: Floats, noise_map: Floats) -> None:
    """Write the empty scene and its noise."""
    output = recording.format
    for name, still in zip(still_names(recording), (picture, noise_map), strict=True):
        path = folder / name
        if path.suffix == ".png":
            Image.fromarray(to_levels(still, recording.depth)).save(path)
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
def layer_writer(
    folder: Path, recording: Recording, count: int | None
) -> Iterator[Callable[[FrameLayers], None]]:
    """Yield a function to call with the layers of each frame. Only video needs no `count`."""
    output, written = recording.format, 0
    height, width = recording.shape[:2]
    with ExitStack() as files:
        writers = {}
        for name in _LAYERS:
            shape = (count or 0, *((height, width) if name == "mask" else recording.shape))
            path = folder / (name + output.suffix)
            writers[name] = files.enter_context(output.layer(path, name, shape, recording.depth))

        def write(layers: FrameLayers) -> None:
            nonlocal written
            written += 1
            if height * width >= _THREADED_FROM_PIXELS:
                parallel_map(lambda name: writers[name](getattr(layers, name)), _LAYERS)
            else:
                for name in _LAYERS:
                    writers[name](getattr(layers, name))

        yield write
        if count not in (None, written):
            raise InputError(f"{recording.path} changed while it was being read; run again")
