"""What a FITS header says of its axes: their kinds, the frames' times and the pixels' size."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from astropy.io import fits

from robustpca.base.types import Floats
from robustpca.io.recordings.axes import CHANNEL, COLOUR, PLANE, TIME
from robustpca.io.recordings.units import DAY, as_number, date_in_seconds, in_seconds, square_pixel

Header = Mapping[str, Any]

_SKY = "RA--|DEC-|.LON-|.LAT-|HPL[NT]-"
# The standard's codes for times and for spectral and polarisation axes, and what cameras write.
_TYPES = {
    TIME: "TIME|UTC|TAI|TT|TDB|TCB|TCG|GPS|UT1|MJD|JD|FRAME",
    CHANNEL: "FREQ|ENER|WAV|AWAV|VRAD|VOPT|ZOPT|VELO|FELO|BETA|STOKES|LAMBDA|CHAN|RGB|COLO|BAND",
    PLANE: f"[XYZ]$|DEPTH|FOCUS|{_SKY}",
}
# The days up to 1970 in each count of days.
_DAY_COUNTS = {"MJD-OBS": 40_587, "MJD-BEG": 40_587, "MJD": 40_587, "JD": 2_440_587.5}
_ARCSECONDS = {"deg": 3600, "degree": 3600, "degrees": 3600, "arcmin": 60, "arcsec": 1, "mas": 1e-3}


def axis_kind(header: Header, axis: int) -> str | None:
    """What an axis counts, by its CTYPE. Three pictures of no stated kind are by custom RGB."""
    stated = _text(header, f"CTYPE{axis}").upper()
    if kind := next((kind for kind, types in _TYPES.items() if re.match(types, stated)), None):
        return kind
    return COLOUR if axis == 3 and header["NAXIS3"] == 3 else None


def times_in(header: Header, leading: Sequence[int]) -> Floats:
    """In seconds, of each picture of an array with these `leading` sizes; NaN where unknown."""
    taken = _taken(header)
    for axis, at in enumerate(np.indices(leading)[::-1], 3):
        kind, unit = _text(header, f"CTYPE{axis}").upper(), _text(header, f"CUNIT{axis}")
        if axis_kind(header, axis) == TIME and kind != "FRAME":
            unit = unit or ("d" if "JD" in kind else _text(header, "TIMEUNIT") or "s")
        step = _number(header, f"CD{axis}_{axis}", _step(header, axis, axis))
        if (seconds := in_seconds(step, unit)) > 0 and unit != "m" and at.any():
            return np.nan_to_num(taken) + at.ravel() * seconds
    return np.full(math.prod(leading), taken)


def pixel_in(header: Header) -> dict[str, Any]:
    """A recording's `pixel_size` and `pixel_unit`: arcseconds on the sky, or else the header's."""
    on_sky = re.match(_SKY, _text(header, "CTYPE1"))
    units = [_text(header, f"CUNIT{axis}") or ("deg" if on_sky else "") for axis in (1, 2)]
    by_matrix = any(f"CD1_{axis}" in header for axis in (1, 2))

    def step(row: int, axis: int) -> float:
        return _number(header, f"CD{row}_{axis}", 0) if by_matrix else _step(header, row, axis)

    sides = [math.hypot(step(1, axis), step(2, axis)) for axis in (1, 2)]
    if all(unit.lower() in _ARCSECONDS for unit in units):
        sides = [side * _ARCSECONDS[unit.lower()] for side, unit in zip(sides, units, strict=True)]
        units = ["arcsec"] * 2
    return square_pixel(*sides, *units)


def _step(header: Header, row: int, axis: int) -> float:
    """How far a pixel along `axis` moves the world coordinate `row`."""
    return _number(header, f"CDELT{row}") * _number(header, f"PC{row}_{axis}", row == axis)


def _taken(header: Header) -> float:
    """The start of the exposure. Older headers give the day and its time apart."""
    dates = [_text(header, key) for key in ("DATE-OBS", "DATE-BEG", "DATE_OBS")]
    dates += [f"{dates[0]}T{_text(header, key)}" for key in ("TIME-OBS", "UT", "UTSTART", "UTC")]
    times = [*map(date_in_seconds, dates)]
    times += [(_number(header, key) - days) * DAY for key, days in _DAY_COUNTS.items()]
    return next((time for time in times if not math.isnan(time)), math.nan)


def _number(header: Header, key: str, default: float = math.nan) -> float:
    return as_number(_text(header, key)) if key in header else float(default)


def _text(header: Header, key: str) -> str:
    with suppress(fits.VerifyError):
        return str(header.get(key, "")).strip()
    return ""
