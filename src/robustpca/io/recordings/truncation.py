"""Tell a truncated video by its container's structure.

FFmpeg reads most containers up to where they stop, without complaint, and the number of frames in a
header is often a little off in a whole file. But a container states the length of its parts.
"""

import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from robustpca.io.recordings.recording import damaged

# Some writers count a RIFF chunk's own 8-byte header in its length.
_RIFF_SLACK = 8
# Matroska's IDs of the Segment and of a Cluster, whose length a live recorder leaves open.
_OPEN_ENDED = (b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75")
# FLV's tags of sound, pictures and metadata.
_FLV_TAGS = (8, 9, 18)
# The length of a block and of its time stamp: in MPEG-TS, and in camcorders' M2TS.
_TRANSPORT_BLOCKS = ((188, 0), (192, 4))


def is_truncated(path: Path) -> bool:
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(12)
        file.seek(0)
        if start.startswith(b"RIFF"):
            return _riff_end(file) > size + _RIFF_SLACK
        if start[4:8] in (b"ftyp", b"moov", b"mdat", b"wide", b"free"):
            return _mp4_end(file) > size
        if start.startswith(b"\x1a\x45\xdf\xa3"):
            return _matroska_end(file) > size
        if start.startswith(b"\x30\x26\xb2\x75"):
            return _asf_end(file) > size
        if start.startswith(b"FLV"):
            return _flv_end(file) > size
        if start.startswith(b"GIF8"):
            return _gif_end(file) > size
        return bool((blocks := _transport_blocks(file)) and size % blocks[0])


def _riff_end(file: BinaryIO) -> int:
    """AVI is a row of RIFF chunks, one a gigabyte. Written to a pipe, its length is all ones."""
    end = 0
    while len(header := file.read(8)) == 8 and header.startswith(b"RIFF"):
        if header[4:] == b"\xff" * 4:
            break
        end = file.seek(int.from_bytes(header[4:], "little"), 1)
    return end


def _mp4_end(file: BinaryIO) -> int:
    """The end of the last box with frames or an index. Phones append data of their own."""
    start = end = 0
    while len(header := file.read(16)) >= 8:
        length, kind = struct.unpack(">I4s", header[:8])
        if length == 1:
            length = int.from_bytes(header[8:], "big")
        if length < 8:  # 0 stands for the rest of the file.
            break
        start += length
        if kind in (b"mdat", b"moov", b"moof"):
            end = start
        if start > file.seek(0, 2):
            break
        file.seek(start)
    return end


def _matroska_end(file: BinaryIO) -> int:
    """Step over elements, and into those of open length, until the Segment ends."""
    end = 0
    while (name := _variable_integer(file)) and (coded := _variable_integer(file)):
        all_ones = (1 << 7 * len(coded)) - 1
        length = int.from_bytes(coded, "big") & all_ones
        if name in _OPEN_ENDED and length == all_ones:
            continue
        end = file.tell() + length
        if name == _OPEN_ENDED[0] or end > file.seek(0, 2):
            break
        file.seek(end)
    return end


def _variable_integer(file: BinaryIO) -> bytes:
    """EBML's integers have one more byte for each leading zero bit."""
    first = file.read(1)
    return first + file.read(8 - first[0].bit_length()) if first.strip(b"\0") else b""


def broken_blocks(path: Path) -> list[int]:
    """Where a transport stream's blocks have lost their first byte. FFmpeg steps over those."""
    broken: list[int] = []
    with path.open("rb") as file:
        length, lead = _transport_blocks(file) or (0, 0)
        file.seek(0)
        while data := file.read(length << 12):
            wrong = np.frombuffer(data[lead::length], "S1") != b"G"
            broken += (file.tell() - len(data) + length * np.flatnonzero(wrong)).tolist()
    return broken


def _transport_blocks(file: BinaryIO) -> tuple[int, int] | None:
    """A transport stream states no length, but all its blocks have one size and start with G."""
    start = file.read(1024)
    return next((k for k in _TRANSPORT_BLOCKS if start[k[1] :: k[0]].startswith(b"GGGG")), None)


def _asf_end(file: BinaryIO) -> int:
    """WMV is a header and then the data. Each starts with a 16-byte name and its length."""
    header = int.from_bytes(file.read(24)[16:], "little")
    file.seek(min(header, file.seek(0, 2)))
    return header + int.from_bytes(file.read(24)[16:], "little")


def _flv_end(file: BinaryIO) -> int:
    """A tag has 11 bytes of header, then its data, then 4 bytes that repeat its length."""
    end = file.seek(13)
    while (header := file.read(4)) and header[0] in _FLV_TAGS:
        end = file.seek(end + 11 + int.from_bytes(header[1:], "big") + 4)
    size = file.seek(-4, 2) + 4
    file.seek(last := max(size - 4 - int.from_bytes(file.read(4), "big"), 0))
    header = file.read(4)
    if end <= last and header and last + 15 + int.from_bytes(header[1:], "big") == size:
        # A whole tag ends the file, but the row of tags broke off: FFmpeg would skip frames.
        raise damaged(Path(file.name), f"its frames break off at byte {end:,}")
    return end


def _gif_end(file: BinaryIO) -> int:
    """Step over blocks up to the trailer, which some writers leave out."""
    file.seek(10)
    end = file.seek(2 + _palette_bytes(file.read(1)), 1)
    while (kind := file.read(1)) in (b"!", b","):
        if kind == b",":
            file.seek(8, 1)
            file.seek(_palette_bytes(file.read(1)), 1)
        file.seek(1, 1)
        while (length := file.read(1)) != b"\0":
            if not length:
                return file.tell() + 1
            file.seek(length[0], 1)
        end = file.tell()
    return end


def _palette_bytes(flags: bytes) -> int:
    return 3 << (flags[0] & 7) + 1 if flags and flags[0] & 0x80 else 0
