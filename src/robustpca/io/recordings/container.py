"""Open a video's container safely, and learn what it tells without decoding."""

from array import array
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer

from robustpca.base.errors import InputError
from robustpca.base.types import Flags, Floats
from robustpca.io.recordings.recording import check_size, damaged, truncated
from robustpca.io.recordings.truncation import broken_blocks, is_truncated
from robustpca.video.passes import MAX_PIXELS

# Containers that hold their own frames. Playlists and the like, which name other files and URLs,
# are left out, and MOV follows its references only when told to.
CONTAINERS = (
    "mov,avi,matroska,gif,apng,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,dv,nut,ivf,yuv4mpegpipe,"
    "h264,hevc,m4v,mjpeg,ser,cine"
)
# With no codec allowed, opening cannot allocate a frame before its size is checked.
NO_DECODING = {"codec_whitelist": "none"}
# Decoders test this against a frame with its padding, so it is only the second line of defence.
DECODER_LIMIT = {"max_pixels": str(MAX_PIXELS * 5 // 4)}
# Before version 19, PyAV fails on a title that is not UTF-8 unless it is told not to.
_ANY_TITLE: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__[:3] == "18." else {}
_COVER_ART: int = av.stream.Disposition.attached_pic.value
# FFmpeg's flags of a format: AVFMT_NOTIMESTAMPS and AVFMT_TS_DISCONT.
_NO_TIMES, _TIMES_JUMP = 0x80, 0x200
# In these a frame's time follows from those before it.
_COUNTED = ("avi", "dv", "cine", "yuv4mpegpipe", "gif", "apng")
# These store each packet in one piece, with short headers. Others cut packets into padded blocks.
_UNBROKEN = ("matroska", "nut", "ivf", "flv")
_HEADER_BYTES, _BLOCK_BYTES = 64, 8192
# A SER file's header, and its clock: steps of 100 ns.
_SER_HEADER, _SER_TICK = 178, 1e-7


class Packets(NamedTuple):
    """What a container tells of its picture stream, with an entry for each packet."""

    pts: Floats  # The times of showing and of decoding, in seconds; NaN where there is none.
    dts: Floats
    sizes: Floats
    stray: Floats  # The bytes up to the next packet, or the file's end, that are in no packet.
    slack: int  # How many of those the container may spend on itself, beyond what is usual.
    keys: Flags
    corrupt: Flags
    discarded: Flags  # Needed to decode others, but cut from the clip.
    missing_end: float  # The seconds by which the packets fall short of the stated duration.
    indexed: bool  # Whether an index lists every packet, so that none can be lost.
    counted: bool  # Whether the times come from counting packets, and so hide a loss.
    jumps: bool  # Whether the clock may be set in the middle.
    rate: Fraction | None
    aspect: Fraction | None
    options: dict[str, str]  # To open the file again, and meet the same packets.


def read_packets(path: Path) -> Packets:
    """Refuse a truncated or oversized video, and list its packets."""
    if is_truncated(path):
        raise truncated(path)
    return _packets(path, {})


def _packets(path: Path, options: dict[str, str]) -> Packets:
    with open_container(path, NO_DECODING | options) as container:
        stream, kind = picture_stream(path, container), container.format
        height, width = stream.codec_context.height, stream.codec_context.width
        if height and width:
            check_size(path, height, width)
        listed = sum(entry.size > 0 for entry in stream.index_entries)
        rows, last, payload, end = array("d"), None, 0, 0.0
        for packet in container.demux():
            if packet.size and packet.stream_index == stream.index:
                last = packet
                flags = packet.is_keyframe, packet.is_corrupt, packet.is_discard
                row = packet.pts, packet.dts, packet.size, packet.pos, payload, *flags
                rows.extend(np.nan if value is None else value for value in row)
            if packet.pts is not None and (base := packet.time_base):
                ticks = packet.pts + (packet.duration or 0)
                end = max(end, ticks * base.numerator / base.denominator)
            payload += packet.size
        if last is None:
            raise undecodable(path)
        if _is_cut(path, container, last):
            raise truncated(path)
        pts, dts, sizes, starts, before, *marks = np.reshape(rows, (-1, 8)).T
        if kind.name == "avi" and listed > len(pts) and not options:
            return _packets(path, {"fflags": "+sortdts"})  # This makes FFmpeg follow the index.
        if kind.name == "avi" and listed < len(pts) and stream.frames > (last.dts or 0) + 1:
            raise damaged(
                path, f"it has {len(pts):,} of its {stream.frames:,} frames, and no index"
            )
        timed, tick = has_times(container), float(fraction(stream.time_base) or 0)
        pts, dts = (stamps * (tick if timed else np.nan) for stamps in (pts, dts))
        if kind.name == "avi":  # While it waits for a B-frame, Xvid writes packets of one byte.
            dts -= tick * np.cumsum(sizes == 1)
        unused = np.append(starts - before, path.stat().st_size - payload)
        keys, corrupt, discarded = (mark > 0 for mark in marks)
        if kind.name == "mpegts":
            after = np.nan_to_num(np.fmax.accumulate(starts)).searchsorted(broken_blocks(path))
            corrupt[(after - 1).clip(0)] = True
        # Other containers' durations are estimates, or come with an index.
        stated = kind.name.startswith("matroska") and container.duration
        return Packets(
            _ser_times(path, len(pts), int(sizes[0])) if kind.name == "ser" else pts,
            dts,
            sizes,
            np.diff(np.nan_to_num(np.fmax.accumulate(unused))),
            _HEADER_BYTES if kind.name.startswith(_UNBROKEN) else _BLOCK_BYTES,
            keys,
            corrupt,
            discarded,
            missing_end=max((stated or 0) / av.time_base - end, 0),
            indexed=listed >= len(pts) or kind.name == "ser",
            counted=kind.name in _COUNTED or not timed,
            jumps=bool(kind.flags & _TIMES_JUMP),
            rate=fraction(stream.average_rate) if timed else None,
            aspect=fraction(stream.sample_aspect_ratio),
            # Where the container states no size, opening must not decode a frame to find it.
            options=options | (DECODER_LIMIT if height and width else NO_DECODING),
        )


def has_times(container: InputContainer) -> bool:
    """FFmpeg makes up a rate for SER and for a bare stream."""
    return not (container.format.flags & _NO_TIMES or container.format.name == "ser")


def undecodable(path: Path) -> InputError:
    return InputError(f"{path} holds no picture that can be decoded; it may be truncated")


def _ser_times(path: Path, count: int, frame_bytes: int) -> Floats:
    """From the trailer, which is optional."""
    ticks = np.fromfile(path, "<i8", count, offset=_SER_HEADER + count * frame_bytes)
    stamped = len(ticks) == count and ticks[0] > 0 and (np.diff(ticks) >= 0).all()
    return (ticks - ticks[0]) * _SER_TICK if stamped else np.full(count, np.nan)


def fraction(ratio: Any) -> Fraction | None:
    """PyAV's ratio, whose type and whose way of saying "unknown" depend on its version."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else None


def open_container(path: Path, options: dict[str, str]) -> InputContainer:
    limits = {"protocol_whitelist": "file", "format_whitelist": CONTAINERS}
    try:
        # The prefix keeps a name with a colon from being taken for a URL.
        return av.open(f"file:{path}", options=limits | options, **_ANY_TITLE)
    except av.FFmpegError:
        raise InputError(
            f"{path} is damaged or truncated, or is not a recording: "
            "give a video, a TIFF, FITS or .npy stack, or a folder of pictures"
        ) from None


def picture_stream(path: Path, container: InputContainer) -> av.VideoStream:
    for stream in container.streams.video:
        if not stream.disposition & _COVER_ART:
            if stream.codec_context is None:
                raise InputError(f"{path} uses a codec that cannot be decoded; convert it to H.264")
            return stream
    raise InputError(f"{path} holds no picture: it has no video stream")


def _is_cut(path: Path, container: InputContainer, last: av.Packet) -> bool:
    if container.format.name == "yuv4mpegpipe":  # FFmpeg drops its incomplete frame unannounced.
        return (last.pos or 0) + last.size < path.stat().st_size
    return last.is_corrupt
