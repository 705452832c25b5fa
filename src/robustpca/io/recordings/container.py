"""Open a video's container safely, and learn what it tells without decoding."""

import math
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from robustpca.base.errors import InputError
from robustpca.io.recordings.recording import check_size, truncated
from robustpca.io.recordings.truncation import is_truncated

# Containers that hold their own frames. Playlists and the like, which name other files and URLs,
# are left out, and MOV follows its references only when told to.
_CONTAINERS = (
    "mov,avi,matroska,gif,apng,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,dv,nut,ivf,yuv4mpegpipe,"
    "h264,hevc,m4v,mjpeg,ser,cine"
)
# With no codec allowed, opening cannot allocate a frame before its size is checked.
NO_DECODING = {"codec_whitelist": "none"}
# Before version 19, PyAV fails on a title that is not UTF-8 unless it is told not to.
_ANY_TITLE: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__[:3] == "18." else {}
_COVER_ART: int = av.stream.Disposition.attached_pic.value
# FFmpeg's flags of a format: AVFMT_NOTIMESTAMPS and AVFMT_TS_DISCONT.
_NO_TIMES, _TIMES_JUMP = 0x80, 0x200
# A camera that drops a frame now and then keeps its stated rate; below this share the rate varies.
_STEADY_SHARE = 0.8


class StreamFacts(NamedTuple):
    packets: int
    rate: Fraction | None
    aspect: Fraction | None
    sized: bool  # Whether the container states the frames' size, which is then within the limit.


def stream_facts(path: Path) -> StreamFacts:
    """Refuse a truncated or oversized video, and count its packets."""
    if is_truncated(path):
        raise truncated(path)
    with open_container(path, NO_DECODING) as container:
        stream = picture_stream(path, container)
        height, width = stream.codec_context.height, stream.codec_context.width
        if height and width:
            check_size(path, height, width)
        packets, earliest, latest, last = 0, math.inf, -math.inf, None
        for packet in container.demux(stream):
            if packet.size:
                packets, last = packets + 1, packet
            if packet.pts is not None:
                earliest, latest = min(earliest, packet.pts), max(latest, packet.pts)
        if last is not None and _is_cut(path, container, last):
            raise truncated(path)
        measured = None
        if latest > earliest and stream.time_base:
            measured = (packets - 1) / (int(latest - earliest) * stream.time_base)
        rate = _rate(fraction(stream.average_rate), measured, container.format.flags)
        aspect = fraction(stream.sample_aspect_ratio)
        return StreamFacts(packets, rate, aspect, bool(height and width))


def fraction(ratio: Any) -> Fraction | None:
    """PyAV's ratio, whose type and whose way of saying "unknown" depend on its version."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else None


def open_container(path: Path, options: dict[str, str]) -> InputContainer:
    limits = {"protocol_whitelist": "file", "format_whitelist": _CONTAINERS}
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


def _rate(stated: Fraction | None, measured: Fraction | None, flags: int) -> Fraction | None:
    if flags & _NO_TIMES:  # FFmpeg makes up a rate for a bare stream.
        return None
    if stated and measured and not flags & _TIMES_JUMP and measured < _STEADY_SHARE * stated:
        return measured
    return stated or measured
