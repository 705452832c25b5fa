"""Write a recording's background, foreground and mask as they are computed."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.threads import parallel_map
from robustpca.base.types import Floats
from robustpca.io.recordings.recording import Recording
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
    return sorted(name + recording.format.suffix for name in _LAYERS)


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
    folder: Path, recording: Recording, count: int
) -> Iterator[Callable[[FrameLayers], None]]:
    """Yield a function to call with the layers of each of `count` frames."""
    output, written = recording.format, 0
    height, width = recording.shape[:2]
    with ExitStack() as files:
        writers = {}
        for name in _LAYERS:
            shape = (count, height, width) if name == "mask" else (count, *recording.shape)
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
        if written != count:
            raise InputError(f"{recording.path} changed while it was being read; run again")
