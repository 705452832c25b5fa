"""Read video with FFmpeg: upright, in RGB or gray, and at its own depth where that is data."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from robustpca.base.errors import InputError
from robustpca.base.threads import thread_count
from robustpca.base.types import Array
from robustpca.io.recordings.container import (
    NO_DECODING,
    StreamFacts,
    fraction,
    open_container,
    picture_stream,
    stream_facts,
)
from robustpca.io.recordings.recording import Recording, check_size, unequal
from robustpca.io.recordings.video_format import VideoFormat, pixel_format
from robustpca.video.passes import MAX_PIXELS

# Decoders test this against a frame with its padding, so it is only the second line of defence.
DECODER_LIMIT = {"max_pixels": str(MAX_PIXELS * 5 // 4)}
# Lossy codecs can leave gray one step off in both chroma planes, which is up to 4 levels of RGB.
_YUV_TINT = 4
# ITU-T H.273's codes for matrices that FFmpeg's scaler refuses, and what it is told in their place.
_RESERVED, _YCGCO, _BT2020_CL = 3, 8, 10
_NEAREST_MATRIX = {_RESERVED: 2, _YCGCO: 2, _BT2020_CL: 9}
_DEEP_BITS = (10, 12, 16)
_DEFAULT_RATE = Fraction(25)  # FFmpeg's own, for a stream without times.


Decoded = tuple[av.VideoFrame, av.VideoStream]


def open_video(path: Path) -> Recording:
    facts = stream_facts(path)
    decode = partial(_decode, path, facts)
    with closing(decode()) as frames:
        if (first := next(frames, None)) is None:
            raise InputError(f"{path} holds no picture that can be decoded; it may be truncated")
        return video_recording(path, facts, first, decode)


def video_recording(
    path: Path,
    facts: StreamFacts,
    opening: Decoded,
    decode: Callable[[], Generator[Decoded, None, None]],
) -> Recording:
    """From its first frame, whose container is still open, and a way to decode all."""
    first, decoder = opening[0], opening[1].codec_context
    bits = _bits(first.format, decoder.name)
    # Each field of an interlaced frame may have a packet of its own.
    mean = None if first.interlaced_frame else facts.mean_rate
    rate = mean or facts.stated_rate or fraction(decoder.framerate) or _DEFAULT_RATE
    # Many containers leave the pixels' shape to the stream itself.
    aspect = facts.aspect or fraction(decoder.sample_aspect_ratio)
    if first.colorspace > _BT2020_CL or (first.colorspace == _YCGCO and bits > 8):
        raise InputError(
            f"{path} stores its colours in a form that cannot be read; convert it to RGB or BT.709"
        )
    check_size(path, first.height, first.width)
    turned, flips = _orientation(first)
    size = (first.height, first.width)
    deep_rgb = bits > 8 and first.format.is_rgb  # FFmpeg would make its gray 0.4% too bright.

    def read(wanted: Sequence[int], colour: bool = True) -> Iterator[Array]:
        converter, layout = VideoReformatter(), pixel_format(bits, colour or deep_rgb)
        chosen = wanted if isinstance(wanted, range) else set(wanted)
        with closing(decode()) as frames:
            for index, (frame, _) in zip(range(wanted[-1] + 1), frames, strict=False):
                if index not in chosen:
                    continue
                if (frame.height, frame.width) != size:
                    found = (frame.height, frame.width)
                    raise unequal(path, f"frame {index}", found, "the first", size)
                if frame.is_corrupt:
                    raise _damaged(path, index)
                pixels = _converted(frame, layout, converter)
                pixels = pixels[..., 1] if deep_rgb and not colour else pixels
                # A copy: the decoder may still predict other frames from this one.
                yield np.flip(pixels.swapaxes(0, 1) if turned else pixels, flips).copy()

    aspect = aspect and (1 / aspect if turned else aspect)
    output = VideoFormat.of(first, rate, bits, aspect)
    depth, shape = np.dtype("u1" if bits == 8 else "u2"), size[::-1] if turned else size
    read_gray = partial(read, colour=False)
    if _is_gray(first.format):
        return Recording(path, facts.packets, shape, depth, output, read_gray, rate=rate)
    tint = _YUV_TINT if first.format.name.startswith("yuv") else 0
    return Recording(path, facts.packets, (*shape, 3), depth, output, read, read_gray, tint, rate)


def _decode(path: Path, facts: StreamFacts) -> Generator[Decoded, None, None]:
    with open_container(path, DECODER_LIMIT if facts.sized else NO_DECODING) as container:
        stream = picture_stream(path, container)
        decoder = stream.codec_context
        decoder.options = dict(DECODER_LIMIT)
        decoder.thread_type, decoder.thread_count = "AUTO", thread_count()
        index = 0
        try:
            for packet in container.demux(stream):
                # An empty packet with a time repeats a frame; the decoder would take it as the end.
                if packet.size == 0 and packet.dts is not None:
                    continue
                for frame in packet.decode():
                    yield frame, stream
                    index += 1
        except av.FFmpegError:
            raise _damaged(path, index) from None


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
    return InputError(f"{path} is damaged or truncated at frame {index}{way_out}")


def _is_gray(layout: av.VideoFormat) -> bool:
    return layout.name.startswith(("gray", "ya", "mono"))


def _bits(layout: av.VideoFormat, codec: str) -> int:
    """Instruments store deep values as gray, RGB or FFV1. A phone's 10-bit YUV is for viewing."""
    # FFmpeg shares a Bayer pixel's bits out among the colours.
    bits = layout.bits_per_pixel if layout.is_bayer else layout.components[0].bits
    if bits <= 8 or not (_is_gray(layout) or layout.is_rgb or codec == "ffv1"):
        return 8
    return bits if bits in _DEEP_BITS else 16


def _orientation(frame: av.VideoFrame) -> tuple[bool, tuple[int, ...]]:
    """Whether to swap the axes, and which to reverse then, by the display matrix."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, ()
    (x_to_x, x_to_y, _), (y_to_x, y_to_y, _), _ = np.frombuffer(matrix, np.int32).reshape(3, 3)
    turned = bool(abs(float(x_to_y)) > abs(float(x_to_x)))
    signs = (x_to_y, y_to_x) if turned else (y_to_y, x_to_x)
    return turned, tuple(axis for axis, sign in enumerate(signs) if sign < 0)
