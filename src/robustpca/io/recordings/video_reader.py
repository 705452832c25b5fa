"""Read video with FFmpeg: upright, in RGB or gray, and at its own depth."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from robustpca.base.errors import InputError
from robustpca.base.threads import thread_count
from robustpca.base.types import Array, Indices
from robustpca.io.recordings.container import (
    DECODER_LIMIT,
    Packets,
    fraction,
    open_container,
    picture_stream,
    read_packets,
    undecodable,
)
from robustpca.io.recordings.frame_index import LOST, FrameIndex, index_frames, shown_order
from robustpca.io.recordings.recording import (
    Format,
    Recording,
    blank,
    check_size,
    unequal,
    warn_of_blanks,
)
from robustpca.io.recordings.tiff_format import TiffFormat
from robustpca.io.recordings.video_format import VideoFormat, pixel_format

# Lossy codecs can leave gray one step off in both chroma planes, which is up to 4 levels of RGB.
_YUV_TINT = 4
# ITU-T H.273's codes for matrices that FFmpeg's scaler refuses, and what it is told in their place.
_RESERVED, _YCGCO, _BT2020_CL = 3, 8, 10
_NEAREST_MATRIX = {_RESERVED: 2, _YCGCO: 2, _BT2020_CL: 9}
_DEPTHS = (8, 9, 10, 12, 14, 16, 32)
# These store one frame in each packet, unless it is interlaced. Others have packets that show none.
_FRAME_A_PACKET = ("h264", "hevc", "vp9", "av1", "ffv1", "mpeg2video")

Decoded = tuple[av.VideoFrame, av.VideoStream]
# Gives every frame in its turn, and None for one that cannot be decoded.
Decode = Callable[[], Generator[av.VideoFrame | None, None, None]]


def open_video(path: Path) -> Recording:
    packets = read_packets(path)
    with closing(_decode(path, packets)) as frames:
        if (first := next(filter(None, frames), None)) is None:
            raise undecodable(path)
        decoder = first[1].codec_context
        shown = shown_order(packets)
        if shown is None or not _times_tell_order(first, shown):
            shown = _decoded_order(path, packets)
        index = index_frames(packets, shown, packets.rate or fraction(decoder.framerate))
        decode = partial(_numbered, path, packets, index)
        video = video_recording(path, len(index.packets), index.rate, packets.aspect, first, decode)
    return replace(video, times=index.times)


def video_recording(
    path: Path,
    count: int,
    rate: Fraction | None,
    aspect: Fraction | None,
    opening: Decoded,
    decode: Decode,
) -> Recording:
    """From its first frame, whose container is still open, and a way to decode all."""
    first, decoder = opening[0], opening[1].codec_context
    bits = _bits(first.format)
    # Many containers leave the pixels' shape to the stream itself.
    aspect = aspect or fraction(decoder.sample_aspect_ratio)
    if first.colorspace > _BT2020_CL or (first.colorspace == _YCGCO and bits > 8):
        raise InputError(
            f"{path} stores its colours in a form that cannot be read; convert it to RGB or BT.709"
        )
    check_size(path, first.height, first.width)
    turned, flips = _orientation(first)
    size = (first.height, first.width)
    deep_rgb = bits > 8 and first.format.is_rgb  # FFmpeg would make its gray 0.4% too bright.
    depth = np.dtype("u1" if bits == 8 else "u2" if bits <= 16 else "f4")
    shape = size[::-1] if turned else size

    def read(wanted: Sequence[int], colour: bool = True) -> Iterator[Array]:
        converter, layout = VideoReformatter(), pixel_format(bits, colour or deep_rgb)
        chosen = wanted if isinstance(wanted, range) else set(wanted)
        blanks = []
        with closing(decode()) as frames:
            for index, frame in zip(range(wanted[-1] + 1), frames, strict=False):
                if index not in chosen:
                    continue
                if frame is None:
                    blanks.append(f"frame {index}")
                    yield blank(shape + (3,) * colour, depth)
                    continue
                if (frame.height, frame.width) != size:
                    found = (frame.height, frame.width)
                    raise unequal(path, f"frame {index}", found, "the first", size)
                pixels = _converted(frame, layout, converter)
                pixels = pixels[..., 1] if deep_rgb and not colour else pixels
                # A copy: the decoder may still predict other frames from this one.
                yield np.flip(pixels.swapaxes(0, 1) if turned else pixels, flips).copy()
        warn_of_blanks(path, blanks)

    aspect = aspect and (1 / aspect if turned else aspect)
    # A phone's deep YUV is for viewing, and so are its layers.
    viewed = first.format.name.startswith("yuv") and decoder.name != "ffv1"
    output: Format = VideoFormat.of(first, rate, bits, aspect, viewed)
    if depth.kind == "f":
        output = TiffFormat.of_video(rate, aspect)
    read_gray = partial(read, colour=False)
    if _is_gray(first.format):
        return Recording(path, count, shape, depth, output, read_gray, rate=rate)
    tint = (_YUV_TINT << bits - 8) * first.format.name.startswith("yuv")
    return Recording(path, count, (*shape, 3), depth, output, read, read_gray, tint, rate)


def _times_tell_order(first: Decoded, shown: Indices) -> bool:
    """A muxer that is given no times numbers the packets as they come, B-frames and all."""
    frame, decoder = first[0], first[1].codec_context
    whole = decoder.codec.canonical_name in _FRAME_A_PACKET and not frame.interlaced_frame
    in_doubt = decoder.has_b_frames and (np.diff(shown) > 0).all()
    return decoder.codec.intra_only or (whole and not in_doubt)


def _decoded_order(path: Path, packets: Packets) -> Indices:
    """The packets that give a frame, and those that should: near damage, or before the first."""
    events = [LOST if event is None else event[0].pts for event in _decode(path, packets)]
    order = np.array(list(dict.fromkeys(number for number in events if number != LOST)), np.intp)
    silent = np.setdiff1d(np.flatnonzero(~packets.discarded), order)
    lost = silent if LOST in events else silent[silent < order.min()]
    return np.insert(order, np.searchsorted(np.maximum.accumulate(order), lost), lost)


def _decode(path: Path, packets: Packets) -> Generator[Decoded | None, None, None]:
    """Each frame has its packet's number as its time. None stands for a decoder's failure."""
    with open_container(path, packets.options) as container:
        stream = picture_stream(path, container)
        decoder = stream.codec_context
        decoder.options = dict(DECODER_LIMIT)
        decoder.thread_type, decoder.thread_count = "AUTO", thread_count()
        # An empty packet repeats a frame, but the decoder would take it for the end.
        filled = (packet for packet in container.demux(stream) if packet.size)
        for number, packet in enumerate(chain(islice(filled, len(packets.sizes)), [None])):
            if packet is not None:
                packet.pts, packet.dts = number, None
            try:
                yield from ((frame, stream) for frame in decoder.decode(packet))
            except av.FFmpegError:
                yield None


def _numbered(
    path: Path, packets: Packets, index: FrameIndex
) -> Generator[av.VideoFrame | None, None, None]:
    """Frames are predicted from those before them, so damage lasts until the next key frame."""
    keys = packets.keys & ~packets.keys.all()  # A container that doesn't know marks all.
    spoiled = keys.any() and not keys[0]
    for number, (frame, failed) in enumerate(_placed(path, packets, index.packets)):
        damaged = failed if frame is None else frame.is_corrupt
        if number >= index.known or (damaged and index.unsure[number] and not spoiled):
            raise _damaged(path, number)
        if frame is not None and (frame.key_frame or keys[index.packets[number]]):
            spoiled = False
        spoiled |= damaged or index.packets[number] == LOST
        yield None if spoiled else frame


def _placed(
    path: Path, packets: Packets, shown: Indices
) -> Iterator[tuple[av.VideoFrame | None, bool]]:
    """Each frame or None, and whether the decoder has failed so far."""
    numbers = np.full(len(packets.sizes), LOST)
    numbers[shown[shown != LOST]] = np.flatnonzero(shown != LOST)
    done, failed = 0, False
    with closing(_decode(path, packets)) as events:
        for event in events:
            failed |= event is None
            if event and (number := numbers[event[0].pts]) >= done:
                yield from repeat((None, failed), number - done)
                yield event[0], failed
                done = number + 1
    yield from repeat((None, failed), len(shown) - done)


def _converted(frame: av.VideoFrame, layout: str, converter: VideoReformatter) -> Array:
    ycgco = frame.colorspace == _YCGCO and layout == "rgb24" and not frame.format.is_rgb
    frame.colorspace = _NEAREST_MATRIX.get(frame.colorspace, frame.colorspace)
    if frame.format.name != layout:
        planes = "yuv444p" if ycgco else layout
        frame = converter.reformat(frame, format=planes, dst_color_range=ColorRange.JPEG, threads=1)
    if not ycgco:
        return frame.to_ndarray()
    luma, green, orange = frame.to_ndarray() - np.array([0, 128, 128], np.int16)[:, None, None]
    rgb = np.dstack([luma - green + orange, luma + green, luma - green - orange])
    return rgb.clip(0, 255).astype(np.uint8)


def _damaged(path: Path, index: int) -> InputError:
    way_out = f"; --frames :{index} uses those before it" if index > 1 else ""
    return InputError(
        f"{path} is damaged or truncated at frame {index}, and does not tell how many frames "
        f"are lost there{way_out}"
    )


def _is_gray(layout: av.VideoFormat) -> bool:
    return layout.name.startswith(("gray", "ya", "mono"))


def _bits(layout: av.VideoFormat) -> int:
    # FFmpeg shares a Bayer pixel's bits out among the colours.
    bits = layout.bits_per_pixel if layout.is_bayer else layout.components[0].bits
    return 32 if "f16" in layout.name else next(depth for depth in _DEPTHS if depth >= bits)


def _orientation(frame: av.VideoFrame) -> tuple[bool, tuple[int, ...]]:
    """Whether to swap the axes, and which to reverse then, by the display matrix."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, ()
    (x_to_x, x_to_y, _), (y_to_x, y_to_y, _), _ = np.frombuffer(matrix, np.int32).reshape(3, 3)
    turned = bool(abs(float(x_to_y)) > abs(float(x_to_x)))
    signs = (x_to_y, y_to_x) if turned else (y_to_y, x_to_x)
    return turned, tuple(axis for axis, sign in enumerate(signs) if sign < 0)
