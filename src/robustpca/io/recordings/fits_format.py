"""Write FITS cubes that keep the input's header."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.io import fits

from robustpca.base.types import Array
from robustpca.io.recordings.raw import layer_depth, to_levels
from robustpca.io.recordings.recording import Selection, Shape, Write

# The standard's codes for the stored types, and the unit of a file's length.
BITPIX = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}
BLOCK_BYTES = 2880

# Cards that describe how the input's values were stored, and would be false of a layer.
_STORAGE = re.compile(
    r"SIMPLE|XTENSION|BITPIX|NAXIS\d*|EXTEND|[PG]COUNT|GROUPS|BSCALE|BZERO|BLANK|INHERIT|END"
    r"|DATAMIN|DATAMAX|CHECKSUM|DATASUM|NEXTEND"
)


@dataclass(frozen=True)
class FitsFormat:
    """`time_axis` counts from 1, as FITS does. Further axes of the input have length 1."""

    header: fits.Header
    n_axes: int
    time_axis: int
    suffix = ".fits"

    @classmethod
    def of(cls, header: fits.Header, primary: fits.Header | None, time_axis: int) -> "FitsFormat":
        """Take over the frames' cards, and those of the primary header that they don't replace."""
        inherited = [
            card
            for card in (primary.cards if primary else [])
            if card.keyword not in header or card.keyword in ("HISTORY", "COMMENT")
        ]
        cards = [card for card in (*inherited, *header.cards) if _carries_over(card)]
        return cls(fits.Header(cards), max(header["NAXIS"], time_axis), time_axis)

    def at(self, place: dict[int, int]) -> "FitsFormat":
        """Of one channel or plane: its number from 0 on each of those axes."""
        header = self.header.copy()
        for axis, number in place.items():
            if number:
                _resample(header, axis, number + 1, 1)
        return FitsFormat(header, self.n_axes, self.time_axis)

    def selected(self, selection: Selection) -> "FitsFormat":
        """Keep the world coordinates true of the new grid."""
        header, shrink = self.header.copy(), selection.shrink
        middle = (shrink + 1) / 2
        for axis, first, step in [
            (1, middle, shrink),
            (2, middle, shrink),
            (self.time_axis, selection.start + 1, selection.step),
        ]:
            if (first, step) != (1, 1):
                _resample(header, axis, first, step)
        for key, value in list(header.items()):
            # SIP's distortion is a polynomial from pixels to pixels.
            powers = re.fullmatch(r"[AB]P?_(\d)_(\d)", key)
            if powers and shrink > 1 and isinstance(value, int | float):
                header[key] = value * shrink ** (int(powers[1]) + int(powers[2]) - 1)
        return FitsFormat(header, self.n_axes, self.time_axis)

    @contextmanager
    def layer(self, path: Path, name: str, shape: Shape, depth: np.dtype) -> Iterator[Write]:
        levels = layer_depth(name, depth)
        shifted = levels.kind == "u" and levels.itemsize > 1
        bits = 8 * levels.itemsize
        bitpix = -bits if levels.kind == "f" else bits
        sizes = {1: shape[2], 2: shape[1], self.time_axis: shape[0]}
        header = fits.Header([("SIMPLE", True), ("BITPIX", bitpix), ("NAXIS", self.n_axes)])
        header.update({f"NAXIS{axis}": sizes.get(axis, 1) for axis in range(1, self.n_axes + 1)})
        if shifted:
            header.update(BSCALE=1, BZERO=2 ** (bits - 1))
        with warnings.catch_warnings(action="ignore"):
            header.extend(self.header, strip=False, end=True)
            if name == "mask":
                header.remove("BUNIT", ignore_missing=True)
            header.add_history(f"robustpca video: {name}")
            text = header.tostring()
        with path.open("wb") as file:
            file.write(text.encode("ascii"))

            def write(frame: Array) -> None:
                values = to_levels(frame, levels)
                if shifted:
                    values = values - levels.type(2 ** (bits - 1))
                file.write(values.astype(BITPIX[bitpix]).data)

            yield write
            file.write(bytes(-file.tell() % BLOCK_BYTES))


def _carries_over(card: fits.Card) -> bool:
    """Mend a card that departs from the standard; one that is past mending cannot be written."""
    try:
        card.verify("silentfix")
        return card.image.isascii() and not _STORAGE.fullmatch(card.keyword)
    except (fits.VerifyError, ValueError):
        return False


def _resample(header: fits.Header, axis: int, first: float, step: int) -> None:
    """New pixel 1 lies at old pixel `first`, and a new pixel spans `step` old ones."""
    # Not astropy's WCS.slice: in version 8.0 it takes every third frame for a bin of three, which
    # is a frame late, misplaces a PC term between axes of unequal steps, and refuses SIP in cubes.
    numbers = {key: value for key, value in header.items() if isinstance(value, int | float)}
    if any(f"{name}{axis}" in numbers for name in ("CRPIX", "CRVAL", "CDELT")):
        # The standard's defaults, which the new grid no longer has.
        numbers.setdefault(f"CRPIX{axis}", 0.0)
        if not any(re.fullmatch(r"CD\d_\d", key) for key in numbers):
            numbers.setdefault(f"CDELT{axis}", 1.0)
    for key, value in numbers.items():
        if re.fullmatch(rf"CRPIX{axis}[A-Z]?", key):
            header[key] = (value - first) / step + 1
        elif re.fullmatch(rf"(CDELT|CD\d_){axis}[A-Z]?", key):
            header[key] = value * step
        elif (pair := re.fullmatch(r"PC(\d)_(\d)", key)) and pair[1] != pair[2]:
            # CDELT scales a row of the matrix PC, but the new grid scales a column.
            header[key] = value * step ** ((pair[2] == str(axis)) - (pair[1] == str(axis)))
