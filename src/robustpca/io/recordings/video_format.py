"""Write video: MP4 that browsers play or, for more than 8 bits, lossless FFV1."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import count
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from robustpca.base.types import Array
from robustpca.io.recordings.raw import to_levels
from robustpca.io.recordings.recording import Selection, Shape, Write

# At 1080p "veryfast" takes three times as long as "ultrafast", for smaller files of equal quality.
_QUICK_FROM_PIXELS = 1280 * 720
# The usual level at which loss cannot be seen.
_QUALITY = {"crf": "18"}
# Without look-ahead, libvpx holds no queue of frames.
_VP9 = {"deadline": "realtime", "cpu-used": "8", "lag-in-frames": "0", "b": "0"}
_DEFAULT_RATE = Fraction(25)  # FFmpeg's own, to play a stream that has no times.
# H.264 takes no longer side.
_H264_SIDE = 16384

# ITU-T H.273's codes for the matrix from RGB to YUV. FFmpeg reads "unspecified" as BT.601.
_UNSPECIFIED, _BT601 = 2, 6
_MATRICES = {1: Colorspace.ITU709, 7: Colorspace.SMPTE240M, 9: Colorspace.BT2020}
# The codes of primaries and transfer curves that the standard defines and H.264 can carry.
_PRIMARIES, _CURVES = {1, *range(4, 13)}, {1, *range(4, 19)}


def pixel_format(bits: int, colour: bool) -> str:
    if bits == 8:
        return "rgb24" if colour else "gray"
    return f"{'gbrp' if colour else 'gray'}{'f' * (bits == 32)}{bits}le"


@dataclass(frozen=True)
class VideoFormat:
    """The colour tags are the input's, so that a player shows input and layers alike."""

    rate: Fraction
    bits: int = 8
    aspect: Fraction | None = None
    matrix: int = _BT601
    primaries: int = _UNSPECIFIED
    curve: int = _UNSPECIFIED
    gain: float = 1  # From the input's levels to those of `bits`.

    @classmethod
    def of(
        cls,
        frame: av.VideoFrame,
        rate: Fraction | None,
        bits: int,
        aspect: Fraction | None,
        viewed: bool,
    ) -> "VideoFormat":
        """If the input is only to be `viewed`, 8 bits do for its layers."""
        kept = not frame.format.is_rgb and frame.colorspace in (_UNSPECIFIED, *_MATRICES)
        return cls(
            rate or _DEFAULT_RATE,
            8 if viewed else bits,
            aspect,
            frame.colorspace if kept else _BT601,
            frame.color_primaries if frame.color_primaries in _PRIMARIES else _UNSPECIFIED,
            frame.color_trc if frame.color_trc in _CURVES else _UNSPECIFIED,
            255 / (2**bits - 1) if viewed else 1,
        )

    @property
    def suffix(self) -> str:
        return ".mp4" if self.bits == 8 else ".mkv"

    def selected(self, selection: Selection) -> "VideoFormat":
        return replace(self, rate=self.rate / selection.step)

    def layer(
        self, path: Path, name: str, shape: Shape, depth: np.dtype
    ) -> AbstractContextManager[Write]:
        if name == "mask":
            return replace(self, bits=8).encoder(path, shape[1:], gain=255, lossless=True)
        if name == "foreground":  # Halved around mid-gray, so that both signs fit whole.
            return self.encoder(path, shape[1:], gain=self.gain / 2, zero=2 ** (self.bits - 1))
        return self.encoder(path, shape[1:], gain=self.gain)

    @contextmanager
    def encoder(
        self, path: Path, shape: Shape, *, gain: float = 1, zero: int = 0, lossless: bool = False
    ) -> Iterator[Write]:
        """Encode frames of `shape` as `zero + gain * frame`. In MP4 only gray can be lossless."""
        layout = pixel_format(self.bits, colour=len(shape) == 3)
        depth = np.dtype("u1" if self.bits == 8 else "u2")
        archival = path.suffix == ".mkv"
        levels = ColorRange.JPEG if lossless or archival else ColorRange.MPEG
        container = av.open(
            f"file:{path}", "w", container_options={} if archival else {"movflags": "faststart"}
        )
        try:
            codec, options = ("ffv1", {}) if archival else _browser_codec(shape, lossless)
            stream = container.add_stream(codec, _storable(self.rate), options)
            assert isinstance(stream, av.VideoStream)
            coder = stream.codec_context
            coder.height, coder.width = shape[:2]
            coder.pix_fmt = layout if archival else "yuv420p"
            # Encoders' output depends on their number of threads; the layers share them instead.
            coder.thread_count = 1
            coder.color_range = levels
            if not archival:
                coder.colorspace = self.matrix
                coder.color_primaries, coder.color_trc = self.primaries, self.curve
            if self.aspect:
                coder.sample_aspect_ratio = self.aspect
            converter, times = VideoReformatter(), count()

            def write(values: Array) -> None:
                pixels = to_levels(values, depth, gain=gain, zero=zero, top=2**self.bits - 1)
                frame = av.VideoFrame.from_ndarray(pixels, format=layout)
                if not archival:
                    frame = converter.reformat(
                        frame,
                        format="yuv420p",
                        src_color_range=ColorRange.JPEG,
                        dst_color_range=levels,
                        dst_colorspace=_MATRICES.get(self.matrix, Colorspace.ITU601),
                        threads=1,
                    )
                frame.pts = next(times)
                container.mux(stream.encode(frame))

            yield write
            container.mux(stream.encode())
        except BaseException:
            with suppress(av.FFmpegError):  # The first error is the cause.
                container.close()
            raise
        container.close()


def _browser_codec(shape: Shape, lossless: bool) -> tuple[str, dict[str, str]]:
    """H.264 is the quickest, but in the profile that browsers play it is lossy and even-sized."""
    height, width = shape[:2]
    if lossless:
        return "libvpx-vp9", _VP9 | {"lossless": "1"}
    if height % 2 or width % 2 or max(height, width) > _H264_SIDE:
        return "libvpx-vp9", _VP9 | _QUALITY
    preset = "ultrafast" if height * width > _QUICK_FROM_PIXELS else "veryfast"
    # With AVX-512, x264 otherwise gives other pixels from run to run.
    return "libx264", _QUALITY | {"preset": preset, "x264-params": "cpu-independent=1"}


def _storable(rate: Fraction) -> Fraction:
    """The nearest rate whose terms fit a container's clock. NTSC's 30000/1001 stays exact."""
    return min(max(rate.limit_denominator(1001), Fraction(1, 1001)), Fraction(10**6))
