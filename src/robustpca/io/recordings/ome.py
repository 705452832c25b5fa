"""Place a file's pages within an OME-TIFF data set that is spread over several files.

tifffile's own reading opens whatever file the XML names, once for each file of the set, and takes
no axes from the file that a `BinaryOnly` part points to.
"""

import math
from collections import defaultdict
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import tifffile

from robustpca.base.errors import InputError
from robustpca.base.types import Floats, Indices
from robustpca.io.recordings.axes import CHANNEL, PLANE, POSITION, TIME
from robustpca.io.recordings.recording import Axes, Axis, damaged, whole_number
from robustpca.io.recordings.units import in_seconds

_KINDS = {"T": TIME, "Z": PLANE, "C": CHANNEL}


class DataSet(NamedTuple):
    """An OME-XML document: each image's Pixels, and each file's runs of pages."""

    images: list[Element]
    runs: dict[str, list[tuple[int, Element]]]  # by the file's name: an image and its TiffData
    names: dict[str | None, str]  # of the files, by UUID
    times: dict[tuple[int, ...], float]  # by the image, T, Z and C


class Part(NamedTuple):
    """One file of a data set."""

    path: Path
    data_set: DataSet
    runs: list[tuple[int, Element]]
    binary_only: bool

    @classmethod
    def of(cls, path: Path, xml: str) -> "Part | None":
        """None if the file's description lies in another, which is missing."""
        root = _parsed(xml)
        if (pointer := root.find("{*}BinaryOnly")) is None:
            data_set = _data_set(root)
        elif (other := _beside(path, pointer.get("MetadataFile", ""))).is_file():
            data_set = _data_set_in(other, other.stat().st_mtime_ns)
        else:
            return None
        if not data_set.images:
            return None
        name = data_set.names.get(root.get("UUID"), path.name)
        runs = [*data_set.runs.get(name, []), *data_set.runs.get("", [])]
        if not runs and len(data_set.runs) > 1:
            raise InputError(f"{path} is not among the files that it describes; was it renamed?")
        return cls(
            path, data_set, runs or next(iter(data_set.runs.values()), []), pointer is not None
        )

    @property
    def pixels(self) -> Element:
        return self.data_set.images[self.runs[0][0] if self.runs else 0]

    @property
    def channel_names(self) -> list[str]:
        return [channel.get("Name", "") for channel in self.pixels.iterfind("{*}Channel")]

    def is_whole(self, pages: int, samples: int) -> bool:
        """Whether the file holds all that it describes."""
        sizes = (self._sizes(pixels, samples).values() for pixels in self.data_set.images)
        alone = len(self.data_set.runs) <= 1 and not self.binary_only
        return alone and sum(map(math.prod, sizes)) == pages

    def siblings(self) -> list[Path]:
        """The files in this folder that hold a part of the same image."""
        image = self.runs[0][0] if self.runs else 0
        names = (name for name, runs in self.data_set.runs.items() if runs[0][0] == image)
        return [path for name in names if (path := _beside(self.path, name)).is_file()]

    def axes(self, pages: int, samples: int) -> Axes:
        names = {CHANNEL: dict(enumerate(self.channel_names))}
        places = self._places(pages, samples)
        axes = {kind: Axis(at, names.get(kind, {})) for kind, at in places.items()}
        if self._sizes(self.pixels, samples)["C"] == 1:
            del axes[CHANNEL]
        return axes

    def times(self, pages: int, samples: int) -> Floats:
        """Each page's DeltaT in seconds, or NaN."""
        if not (stated := self.data_set.times):
            return np.full(pages, np.nan)
        at = self._places(pages, samples)
        places = zip(*(at[kind].tolist() for kind in (POSITION, *_KINDS.values())), strict=True)
        return np.array([stated.get(place, np.nan) for place in places])

    def _places(self, pages: int, samples: int) -> dict[str, Indices]:
        """Where each page lies; -1 for one that the description leaves out."""
        at = {kind: np.full(pages, -1) for kind in (*_KINDS.values(), POSITION)}
        for image, run in self.runs or [(0, Element("TiffData"))]:
            sizes = self._sizes(self.data_set.images[image], samples)
            first, start = self._count(run, "IFD", 0), 0
            for axis, size in sizes.items():
                start = start * size + self._count(run, f"First{axis}", 0)
            count = self._count(run, "NumPlanes", 1 if "IFD" in run.attrib else pages)
            places = start + np.arange(min(self._count(run, "PlaneCount", count), pages - first))
            for axis, size in list(sizes.items())[:0:-1]:
                places, at[_KINDS[axis]][first : first + len(places)] = np.divmod(places, size)
            at[_KINDS[next(iter(sizes))]][first : first + len(places)] = places
            at[POSITION][first : first + len(places)] = image
        return at

    def _sizes(self, pixels: Element, samples: int) -> dict[str, int]:
        """The slowest axis first. SizeC counts an RGB page as three."""
        order = pixels.get("DimensionOrder", "")[:1:-1]
        if sorted(order) != sorted(_KINDS):
            raise damaged(self.path, "its OME description has no order of axes")
        sizes = {axis: self._count(pixels, f"Size{axis}", 1) for axis in order}
        return {axis: max(n // samples if axis == "C" else n, 1) for axis, n in sizes.items()}

    def _count(self, element: Element, key: str, default: int) -> int:
        return whole_number(self.path, key, element.get(key, default))


def _beside(path: Path, name: str) -> Path:
    """Only a file in the same folder is ever opened, whatever path the description gives."""
    return path.parent / PureWindowsPath(name).name


@lru_cache(maxsize=1)
def _parsed(xml: str) -> Element:
    return ElementTree.XML(xml)


@lru_cache(maxsize=1)
def _data_set_in(path: Path, _modified: int) -> DataSet:
    if path.suffix.lower() in (".ome", ".xml"):
        return _data_set(ElementTree.parse(path).getroot())
    return _data_set(ElementTree.XML(tifffile.tiffcomment(path) or ""))


@lru_cache(maxsize=1)
def _data_set(root: Element) -> DataSet:
    data_set = DataSet(root.findall("{*}Image/{*}Pixels"), defaultdict(list), {}, {})
    for image, pixels in enumerate(data_set.images):
        for run in pixels.iterfind("{*}TiffData"):
            name = ""
            if (file := run.find("{*}UUID")) is not None:
                name = PureWindowsPath(file.get("FileName", file.text or "")).name
                data_set.names[file.text or name] = name
            data_set.runs[name].append((image, run))
        for plane in pixels.iterfind("{*}Plane[@DeltaT]"):
            place = [plane.get(f"The{axis}", "0") for axis in _KINDS]
            if all(map(str.isdecimal, place)):
                seconds = in_seconds(plane.get("DeltaT"), plane.get("DeltaTUnit", "s"))
                data_set.times[image, *map(int, place)] = seconds
    return data_set
