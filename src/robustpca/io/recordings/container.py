"""Open a video's container safely, and learn what it tells without decoding."""

from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer

from robustpca.base.errors import InputError
from robustpca.base.types import Floats
from robustpca.io.recordings.recording import check_size, truncated
from robustpca.io.recordings.truncation import is_truncated

# Containers that hold their own frames. Playlists and the like, which name other files and URLs,
# are left out, and MOV follows its references only when told to.
CONTAINERS = (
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
_STEADY_SHARE = 0.9
# FFmpeg's own sign that a broadcast stream's clock was reset.
_JUMP_SECONDS = 10


class StreamFacts(NamedTuple):
    packets: int
    stated_rate: Fraction | None
    mean_rate: Fraction | None  # Only where it is not the stated one.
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
        times, last = [], None
        for packet in container.demux(stream):
            if packet.size:
                times.append((packet.dts, packet.dts if packet.pts is None else packet.pts))
                last = packet
        if last is not None and _is_cut(path, container, last):
            raise truncated(path)
        stated = mean = None
        if not container.format.flags & _NO_TIMES:  # FFmpeg makes up a rate for a bare stream.
            stated = fraction(stream.average_rate)
            jumps = bool(container.format.flags & _TIMES_JUMP)
            mean = _mean_rate(np.array(times, float), fraction(stream.time_base), stated, jumps)
        aspect = fraction(stream.sample_aspect_ratio)
        return StreamFacts(len(times), stated, mean, aspect, bool(height and width))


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


def _mean_rate(
    times: Floats, tick: Fraction | None, stated: Fraction | None, jumps: bool
) -> Fraction | None:
    """By each packet's times of decoding and showing, unless they bear the stated rate out."""
    if tick is None or len(times) < 2 or np.isnan(times[:, 1]).any():
        return None
    gaps = np.diff(times[:, 0]) * float(tick)
    resets = np.flatnonzero(jumps & ((gaps < 0) | (gaps > _JUMP_SECONDS))) + 1
    steps = np.concatenate([np.diff(np.sort(run)) for run in np.split(times[:, 1], resets)])
    if not steps.any():
        return None
    mean = len(steps) / (int(steps.sum()) * tick)
    if stated and _STEADY_SHARE <= mean / stated <= 1 / _STEADY_SHARE:
        # Times are rounded to a tick, and some muxers' to a millisecond before that.
        slack = max(1, 0.001 / tick) if stated * tick < 1 / 2 else 1 / 2
        if (np.abs(steps - float(1 / (stated * tick))) <= slack).mean() >= _STEADY_SHARE:
            return None
    return mean
