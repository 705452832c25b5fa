"""Find the header-and-data units of a FITS file that hold its frames."""

import re
from pathlib import Path
from typing import Any

from astropy.io import fits

from robustpca.base.errors import InputError
from robustpca.io.recordings.recording import damaged

# Up to three unnamed pictures may well be one exposure with its errors and flags.
_FEWEST_FRAMES = 4
# The cards, and the extensions' names, by which mosaic cameras tell their detectors apart.
_DETECTOR_CARDS = ("DETSEC", "CCDCHIP", "CCDNAME", "CCDNUM", "CCDID", "AMPNAME", "ESO DET CHIP ID")
_DETECTOR_NAME = re.compile(r"CCD|CHIP|AMP|DET")
_KNOWN_UNITS = (fits.PrimaryHDU, fits.ImageHDU, fits.BinTableHDU, fits.TableHDU)
_WAY_OUT = "save the frames as one cube, or each as its own file in a folder"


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
