"""Times and lengths, as the headers of recordings spell them."""

import math
import re
from datetime import UTC, datetime
from typing import Any

DAY = 86_400
_SECONDS = {
    "ns|nsec|nanosecond": 1e-9,
    "[uµμ](s|sec)|microsecond": 1e-6,
    "ms|msec|millisecond": 1e-3,
    "s|sec|second": 1,
    "m|min|minute": 60,
    "h|hr|hour": 3600,
    "d|day": DAY,
    "a|yr|year": 365.25 * DAY,
}
_MICROMETRE = re.compile(r"[uµμ]m|microns?|micromet(er|re)s?", re.IGNORECASE)
_NO_LENGTH = ("", "pixel", "pixels", "px", "reference frame")


def in_seconds(count: Any, unit: Any) -> float:
    """NaN unless it is a number of a unit of time."""
    name = _unescaped(unit).casefold().strip(". ")
    scales = (scale for names, scale in _SECONDS.items() if re.fullmatch(f"({names})s?", name))
    return as_number(count) * next(scales, math.nan)


def date_in_seconds(text: str) -> float:
    """Since 1970, of an ISO date with a time of day; NaN of any other text."""
    try:
        date = datetime.fromisoformat(text if ":" in text else "")
    except ValueError:
        return math.nan
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp()


def square_pixel(across: Any, down: Any, unit: Any, down_unit: Any) -> dict[str, Any]:
    """A recording's `pixel_size` and `pixel_unit`. One number cannot describe an oblong pixel."""
    across, name = as_number(across), _length_name(unit)
    square = math.isclose(across, as_number(down), rel_tol=0.01) and name == _length_name(down_unit)
    known = square and across > 0 and name.casefold() not in _NO_LENGTH
    return {"pixel_size": across, "pixel_unit": name} if known else {}


def as_number(value: Any) -> float:
    """NaN unless it is a finite number, or spells one."""
    try:
        number = float(str(value))
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan


def _length_name(unit: Any) -> str:
    name = _unescaped(unit).strip()
    return "µm" if _MICROMETRE.fullmatch(name) else name


def _unescaped(unit: Any) -> str:
    """ImageJ writes µ as Java does."""
    return re.sub(r"\\u([0-9A-Fa-f]{4})", lambda code: chr(int(code[1], 16)), str(unit))
