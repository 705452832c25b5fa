"""Find the header-and-data units of a FITS file that hold its frames."""

import math
import re
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from astropy.io import fits

from robustpca.base.errors import InputError
from robustpca.io.recordings.recording import damaged

# Up to three unnamed pictures may well be one exposure with its errors and flags.
_FEWEST_FRAMES = 4
# The cards, and the extensions' names, by which mosaic cameras tell their detectors apart.
_DETECTOR_CARDS = ("DETSEC", "CCDCHIP", "CCDNAME", "CCDNUM", "CCDID", "AMPNAME", "ESO DET CHIP ID")
_DETECTOR_NAME = re.compile(r"CCD|CHIP|AMP|DET")
_KNOWN_UNITS = (fits.PrimaryHDU, fits.ImageHDU, fits.BinTableHDU, fits.TableHDU)
_MOST_COUNT = 999  # The standard's limit on axes and on a table's columns.
_WAY_OUT = "save the frames as one cube, or each as its own file in a folder"


def check_counts(path: Path, file: IO[bytes]) -> None:
    """astropy loops up to any count that a header claims, and reads only the tiles it claims."""
    # A header that cannot be parsed matters only if the frames need it, and is refused then.
    start, cause = 0, None
    with suppress(OSError, ValueError, LookupError, TypeError, ArithmeticError, fits.VerifyError):
        while not cause and file.read(8) in (b"SIMPLE  ", b"XTENSION"):
            file.seek(start)
            header = fits.Header.fromfile(file)
            if any(header.get(key, 0) > _MOST_COUNT for key in ("NAXIS", "ZNAXIS", "TFIELDS")):
                cause = f"a header claims more than {_MOST_COUNT} axes or columns"
            elif header.get("ZIMAGE") and header["NAXIS2"] > _tiles(header):
                cause = "a header counts fewer tiles than it holds"
            else:
                start = file.seek(max(header.data_size_padded, 0), 1)
    if cause:
        raise damaged(path, cause)
    file.seek(0)


def _tiles(header: fits.Header) -> int:
    """Unless it is stated, a tile is one row."""
    sizes = {axis: header[f"ZNAXIS{axis}"] for axis in range(1, header["ZNAXIS"] + 1)}
    return math.prod(
        math.ceil(size / header.get(f"ZTILE{axis}", size if axis == 1 else 1))
        for axis, size in sizes.items()
    )


def find_frames(path: Path, parts: Any) -> tuple[list[int], str | None]:
    """The first cube, a series of pictures, or else the first picture and why it is alone."""
    pictures = []
    for index, part in enumerate(parts):
        if not _is_sound(part):
            raise damaged(path, f"the header of its extension {index} cannot be read")
        if part.is_image and len(part.shape) >= 2:
            if any(size > 1 for size in part.shape[:-2]):
                return [index], None
            pictures.append(index)
    if not pictures:
        raise InputError(f"{path} holds no picture, or is truncated before it")
    if len(pictures) > 1 and (doubt := _doubt([parts[index] for index in pictures])):
        return pictures[:1], f"holds {len(pictures)} separate pictures, {doubt}; {_WAY_OUT}"
    return pictures, None


def _is_sound(part: Any) -> bool:
    """False of a picture that one wrong card has turned into something else."""
    if not isinstance(part, _KNOWN_UNITS):
        return False
    if part.is_image:
        emptied = isinstance(part, fits.CompImageHDU) and not part.shape
        return len(part.shape) >= 2 or not (emptied or part.header.get("NAXIS2"))
    return "ZCMPTYPE" not in part.header


def _doubt(pictures: list[Any]) -> str | None:
    """What speaks against the pictures being one scene at successive times."""
    names = [part.name.upper() for part in pictures if part.name != "PRIMARY"]
    kinds = list(dict.fromkeys(re.sub(r"[\d\W_]", "", name) for name in names))
    if len(kinds) > 1:
        return f"which are planes of different kinds ({', '.join(kinds[:5])}) and not frames"
    if len({part.shape for part in pictures}) > 1:
        return "which are of unequal size"
    if _DETECTOR_NAME.search("".join(kinds)) or any(
        len({part.header.get(card) for part in pictures}) > 1 for card in _DETECTOR_CARDS
    ):
        return "which come from different detectors and are not frames"
    if len(pictures) < _FEWEST_FRAMES:
        return "too few to tell frames from the planes of one exposure"
    return None
