"""Write TIFF stacks that keep the input's pixel size and frame interval."""

import math
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import tifffile

from robustpca.io.recordings.raw import layer_depth, write_raw
from robustpca.io.recordings.recording import Selection, Shape, Write
from robustpca.io.recordings.tiff_axes import shaped
from robustpca.io.recordings.units import in_seconds, square_pixel

# Classic TIFF has 32-bit offsets; the margin is for the pages' descriptions.
_CLASSIC_BYTES = 2**32 - 2**28
_BYTES_A_PAGE = 256
_NO_UNIT = 1  # TIFF's code for a resolution that gives only the pixels' shape.
_MICROMETRES = {2: 25_400, 3: 10_000, 4: 1000, 5: 1}  # In each of its other units.
# Programs write a screen's or a printer's resolution when they know none: up to 1200 dots an inch.
_FINEST_PRINT = 21

# The entries of ImageJ's and OME's descriptions that give a scale, and so carry over.
_IMAGEJ_KEYS = ("unit", "yunit", "zunit", "tunit", "spacing", "finterval", "fps", "Info")
_OME_SIZES = ("PhysicalSizeX", "PhysicalSizeY", "PhysicalSizeZ", "TimeIncrement")
_OME_KEYS = (*_OME_SIZES, *(f"{size}Unit" for size in _OME_SIZES))
# ImageJ's map from stored values to real ones, which holds for the background alone.
_CALIBRATION_KEYS = ("cf", "c0", "c1", "c2", "c3", "c4", "vunit")
# ImageJ's description is ASCII, with µ as in Java. tifffile sees to that only from late 2026.
_TIFFFILE_ESCAPES = tifffile.imagej_description((1, 1), unit="µm").isascii()


@dataclass(frozen=True)
class TiffFormat:
    """`resolution` is in pixels a `unit`; `described` is the description of the file's flavour."""

    flavour: str = "plain"
    resolution: tuple[float, float] | None = None
    unit: int | None = None
    described: dict[str, Any] = field(default_factory=dict)
    white_at_zero: bool = False
    suffix = ".tif"

    @classmethod
    def of_video(cls, rate: Fraction | None, aspect: Fraction | None) -> "TiffFormat":
        """`aspect` is a pixel's width over its height. TIFF itself has no tag for a rate."""
        timing = {"finterval": float(1 / rate), "fps": float(rate)} if rate else {}
        return cls("imagej", (1.0, float(aspect or 1)), _NO_UNIT, timing)

    @classmethod
    def of(cls, tiff: tifffile.TiffFile, ome_pixels: Element | None) -> "TiffFormat":
        first = tiff.pages.first
        flavour = "plain"
        described: dict[str, Any]
        if ome_pixels is not None:
            flavour, described = "ome", dict(ome_pixels.attrib)
            for key in described.keys() & _OME_SIZES:
                with suppress(ValueError):  # A scale that is no number is left out.
                    described[key] = float(described.pop(key))
        elif tiff.is_imagej:
            flavour, described = "imagej", dict(tiff.imagej_metadata or {})
        else:
            described = shaped(first)
        white_at_zero = first.photometric == tifffile.PHOTOMETRIC.MINISWHITE
        across, down = first.resolution
        if "XResolution" not in first.tags or min(across, down) <= 0:
            return cls(flavour, described=described, white_at_zero=white_at_zero)
        unit = int(first.resolutionunit) if first.resolutionunit in range(1, 6) else _NO_UNIT
        return cls(flavour, (across, down), unit, described, white_at_zero)

    @property
    def interval(self) -> float | None:
        """The seconds from one frame to the next, if they are stated."""
        length = self.described.get("finterval", self.described.get("TimeIncrement"))
        unit = self.described.get("tunit", self.described.get("TimeIncrementUnit", "s"))
        seconds = in_seconds(length, unit)
        return seconds if seconds > 0 else None

    @property
    def pixel(self) -> dict[str, Any]:
        """A recording's `pixel_size` and `pixel_unit`."""
        stated = self.described.get
        if self.flavour == "ome":
            units = (stated(f"PhysicalSize{axis}Unit", "µm") for axis in "XY")
            across = stated("PhysicalSizeX")
            return square_pixel(across, stated("PhysicalSizeY", across), *units)
        if not self.resolution:
            return {}
        across, down = (1 / count for count in self.resolution)
        if unit := stated("unit"):
            return square_pixel(across, down, unit, stated("yunit", unit))
        length = _MICROMETRES.get(self.unit or _NO_UNIT, np.inf)
        measured = across * length < _FINEST_PRINT
        return square_pixel(across * length, down * length, "µm", "µm") if measured else {}

    def selected(self, selection: Selection) -> "TiffFormat":
        shrink, step = selection.shrink, selection.step
        factors = {"PhysicalSizeX": shrink, "PhysicalSizeY": shrink, "fps": 1 / step}
        factors["TimeIncrement" if self._axis == "T" else "PhysicalSizeZ"] = step
        factors["finterval"] = step
        factors["spacing"] = step if self._axis == "Z" else 1
        described = self.described | {
            key: self.described[key] * factor
            for key, factor in factors.items()
            if isinstance(self.described.get(key), int | float)
        }
        scale = self.resolution and (self.resolution[0] / shrink, self.resolution[1] / shrink)
        return replace(self, resolution=scale, described=described)

    def layer(
        self, path: Path, name: str, shape: Shape, depth: np.dtype
    ) -> AbstractContextManager[Write]:
        stored = layer_depth(name, depth)
        colour = len(shape) == 4
        large = math.prod(shape) * stored.itemsize + shape[0] * _BYTES_A_PAGE > _CLASSIC_BYTES
        imagej = self.flavour == "imagej" and stored.char in ("B" if colour else "BHhf")
        ome = self.flavour == "ome"
        keys = _OME_KEYS if ome else _IMAGEJ_KEYS + _CALIBRATION_KEYS * (name == "background")
        metadata = {key: self.described[key] for key in keys if key in self.described}
        if imagej and not _TIFFFILE_ESCAPES:
            metadata = {
                key: value if key == "Info" else _escaped(value) for key, value in metadata.items()
            }
        gray = "miniswhite" if self.white_at_zero and name != "mask" else "minisblack"
        # With no data, tifffile writes the pages' descriptions around one hole for the pixels.
        hole = tifffile.imwrite(
            path,
            shape=shape,
            dtype=stored,
            photometric="rgb" if colour else gray,
            imagej=imagej,
            ome=ome,
            bigtiff=large and not imagej,
            truncate=large and imagej,
            resolution=self.resolution,
            resolutionunit=self.unit,
            metadata=metadata | {"axes": self._axis + ("YXS" if colour else "YX")},
            returnoffset=True,
        )
        assert hole is not None
        return write_raw(path, hole[0], stored, gain=255 if name == "mask" else 1)

    @property
    def _axis(self) -> str:
        """Z where the input calls its frames slices, as ImageJ does unless told otherwise."""
        slices = self.described.get("slices", self.described.get("SizeZ", 1))
        frames = self.described.get("frames", self.described.get("SizeT", 1))
        return "Z" if str(slices) != "1" and str(frames) == "1" else "T"


def _escaped(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return "".join(char if char.isascii() else f"\\u{ord(char):04X}" for char in value)
