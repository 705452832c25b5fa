"""Read the files of Nikon's, Zeiss's and Leica's microscopes: ND2, CZI and LIF, through bioio."""

import logging
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from robustpca.base.errors import InputError
from robustpca.base.threads import spans
from robustpca.base.types import Array, Floats
from robustpca.io.recordings.axes import CHANNEL, PLANE, POSITION, TIME, grid, number_on
from robustpca.io.recordings.recording import Axis, Recording, as_frame, frame_shape, usable
from robustpca.io.recordings.tiff_format import TiffFormat

_KINDS = {"T": TIME, "C": CHANNEL, "Z": PLANE}
# A read has a high fixed cost, so each takes this many bytes of frames.
_READ_BYTES = 2**26


def open_microscope(path: Path, position: str | None = None) -> Recording:
    """One of the file's positions or series. They need not be of one size."""
    with warnings.catch_warnings(action="ignore"):
        reader = _plug_in(path).Reader(path)
        scenes = Axis(np.arange(len(reader.scenes)), dict(enumerate(reader.scenes)))
        scene = number_on(path, POSITION, scenes, position)
        reader.set_scene(scene)
        stated = dict(zip(reader.dims.order, reader.shape, strict=True))
        own = "".join(name for name in "YXS" if name in stated)
        leading = ["T", *(name for name in stated if name not in f"T{own}")]
        sizes, stored = (tuple(stated.get(name, 1) for name in part) for part in (leading, own))
        names = list(map(str, reader.channel_names or []))
        times, scale = _times(reader, leading, sizes), reader.physical_pixel_sizes
    shape = frame_shape(path, stored, reader.dtype)
    axes = grid([_KINDS.get(name, "tile") for name in leading], sizes, names)
    axes[POSITION] = scenes._replace(at=np.full(len(times), scene))
    scales = {"PhysicalSizeX": scale.X, "PhysicalSizeY": scale.Y}
    output = TiffFormat("ome", described={key: size for key, size in scales.items() if size})
    depth, kind = usable(reader.dtype), path.suffix.lower()
    # Leica's plug-in would load the whole file, and Zeiss's mixes up the colours of a lazy array.
    get = reader.get_image_dask_data if kind == ".lif" else reader.get_image_data
    blue_first = kind == ".czi" and "S" in own

    def read(wanted: Sequence[int]) -> Iterator[Array]:
        places = np.transpose(np.unravel_index(wanted, sizes)).tolist()
        for others, run in groupby(places, lambda place: place[1:]):
            numbers, where = (
                [place[0] for place in run],
                dict(zip(leading[1:], others, strict=True)),
            )
            for span in spans(len(numbers), _READ_BYTES // (math.prod(stored) * depth.itemsize)):
                with warnings.catch_warnings(action="ignore"):
                    chosen = {"T": numbers[span]} if "T" in stated else {}
                    frames = np.asarray(get(f"T{own}", **where, **chosen))
                yield from map(as_frame, frames[..., 2::-1] if blue_first else frames)

    return Recording(
        path, len(times), shape, depth, output, read, axes=axes, times=times, **output.pixel
    )


def _plug_in(path: Path) -> Any:
    name = f"bioio_{path.suffix[1:].lower()}"
    logging.getLogger(name).addHandler(logging.NullHandler())  # It logs each field that is absent.
    try:
        return import_module(name)
    except ImportError:
        raise InputError(
            f"{path} needs a reader that is not installed; run pip install 'robustpca[bioio]'"
        ) from None


def _times(reader: Any, leading: list[str], sizes: tuple[int, ...]) -> Floats:
    """Each picture's own time if the plug-in has it, or else the planned one."""
    times = np.full(sizes, np.nan)
    for entry in getattr(reader, "acquisition_times", None) or []:
        with suppress(IndexError):  # An acquisition that was broken off lists more than it holds.
            where = tuple(entry.get(name, slice(None)) for name in leading)
            times[where] = entry["acquisition_time"].timestamp()
    if np.isnan(times).any():
        interval = reader.time_interval
        planned = np.arange(sizes[0]) * (interval.total_seconds() if interval else np.nan)
        times.T[:] = planned if (stamps := _leica_times(reader, sizes[0])) is None else stamps
    return times.ravel()


def _leica_times(reader: Any, count: int) -> Floats | None:
    """Its plug-in leaves them in the XML: hexadecimal, in steps of 100 ns."""
    if not type(reader).__module__.startswith("bioio_lif"):
        return None
    images = reader.metadata.findall(".//Element/Data/Image")
    listed = len(images) == len(reader.scenes)
    words = (
        images[reader.current_scene_index].findtext("TimeStampList", "").split() if listed else []
    )
    if not words or len(words) % count:
        planned = reader.xarray_dask_data.coords
        return planned["T"].to_numpy() if "T" in planned else None
    ticks = [int(word, 16) for word in words[:: len(words) // count]]
    return np.array([tick - ticks[0] for tick in ticks]) / 1e7
