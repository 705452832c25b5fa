"""Tell a log's times as its file does. The reader gives UTC wherever the text has offsets."""

import struct
from io import BytesIO
from zoneinfo import ZoneInfo

import pandas as pd

_OFFSET = r"([+-])(\d\d):?(\d\d)$"


def in_own_zone(times: pd.Index | None, labels: pd.DataFrame) -> pd.Index | None:
    """The same instants, at the offsets that one of the `labels` spells, summer time and all."""
    if not isinstance(times, pd.DatetimeIndex) or str(times.tz) != "UTC":
        return times
    for _, label in labels.items():
        if not label.head().astype(str).str.contains(r":\d\d.*[+-]\d\d:?\d\d\W*$").any():
            continue
        ends = label.astype(str).str.strip("'#[] ").str.replace("Z", "+00:00").str[-6:]
        ends = pd.Series(ends.to_numpy(), times.as_unit("s").asi8).sort_index(kind="stable")
        ends = ends[~ends.index.duplicated()]
        parts = ends[ends != ends.shift()].str.extract(_OFFSET).dropna()
        seconds = 3600 * parts[1].astype(int) + 60 * parts[2].astype(int)
        if len(seconds):
            return times.tz_convert(_zone(seconds.where(parts[0] == "+", -seconds)))
    return times


def _zone(offsets: pd.Series) -> ZoneInfo:
    """Each offset holds from the instant in its index. No place can be told from offsets alone, so
    the zone is written out as RFC 8536 has it, and has no name.
    """
    places, kinds = pd.factorize(offsets)
    types = b"".join(struct.pack(">lBB", kind, 0, 0) for kind in kinds) + b"\0"

    def header(changes: int) -> bytes:
        return struct.pack(">5s15x6l", b"TZif2", 0, 0, 0, changes, len(kinds), 1)

    changes = struct.pack(f">{len(places)}q{len(places)}B", *offsets.index, *places)
    return ZoneInfo.from_file(
        BytesIO(header(0) + types + header(len(places)) + changes + types + b"\n\n")
    )
