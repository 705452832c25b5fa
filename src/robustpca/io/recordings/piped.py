"""Read a video from the standard input, as it arrives."""

import sys
from array import array
from bisect import bisect_right
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from pathlib import Path
from queue import Empty, Queue
from threading import Event, Thread
from typing import Any

import av

from robustpca.base.errors import InputError
from robustpca.io.recordings.container import (
    CONTAINERS,
    DECODER_LIMIT,
    fraction,
    has_times,
    picture_stream,
)
from robustpca.io.recordings.frame_index import ROUNDING
from robustpca.io.recordings.recording import Recording
from robustpca.io.recordings.video_reader import Decoded, video_recording

_NAME = Path("the piped video")
# Stands for the number of frames, which nobody knows.
ENDLESS = 10**15
# FFmpeg would otherwise wait for 5 seconds of video before it gave a frame.
_OPTIONS = {"protocol_whitelist": "fd", "format_whitelist": CONTAINERS, "analyzeduration": "200000"}


class _BrokenOff(InputError):
    pass


class _Clock:
    """The times of the frames so far. It stores only those that depart from the rate."""

    def __init__(self, rate: Fraction | None) -> None:
        self.step = float(1 / rate) if rate else 0.0
        self.numbers, self.times = array("q", [0]), array("d", [0])
        self.start: float | None = None

    def __call__(self, number: int) -> float:
        at = bisect_right(self.numbers, number) - 1
        return self.times[at] + (number - self.numbers[at]) * self.step

    def note(self, number: int, stamp: float) -> None:
        if self.start is None or stamp - self.start < self(number - 1):  # A clock may be set back.
            self.start = stamp - self(number)
        if abs(stamp - self.start - self(number)) > min(ROUNDING, self.step / 10):
            self.times.append(stamp - self.start)
            self.numbers.append(number)


def open_pipe(stop: Event) -> Recording:
    """A recording that can be read once. It ends with the input, or once `stop` is set."""
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("IN is -, but no video is piped to the command")
    decoded = _until(stop, _decode())
    first = None
    with suppress(_BrokenOff):
        first = next(filter(None, decoded), None)
    if first is None:
        raise InputError(
            "no frame came through the pipe; send Matroska, MPEG-TS or Y4M, "
            "and give an MP4 file by its name"
        )
    stream = first[1]
    timed = has_times(stream.container)  # type: ignore[arg-type]
    rate = (timed and fraction(stream.average_rate)) or fraction(stream.codec_context.framerate)
    clock = _Clock(rate)

    def decode() -> Generator[av.VideoFrame | None, None, None]:
        for number, event in enumerate(chain([first], decoded)):
            if timed and event and event[0].pts is not None:
                clock.note(number, event[0].time)
            yield event and event[0]

    aspect = fraction(stream.sample_aspect_ratio)
    video = video_recording(_NAME, ENDLESS, rate, aspect, first, decode)
    return replace(video, clock=clock if timed or rate else None)


def _decode() -> Iterator[Decoded | None]:
    """A feed may begin between key frames, or lose some: None is a frame that is damaged."""
    try:
        container = av.open("fd:", options=_OPTIONS | DECODER_LIMIT)
    except av.FFmpegError:
        return
    stream = picture_stream(_NAME, container)
    stream.codec_context.options = dict(DECODER_LIMIT)
    for packet in container.demux(stream):
        if packet.size or packet.dts is None:
            try:
                yield from (None if one.is_corrupt else (one, stream) for one in packet.decode())
            except av.InvalidDataError:
                yield None


def _until(stop: Event, items: Iterator[Decoded | None]) -> Iterator[Decoded | None]:
    """FFmpeg cannot be interrupted while it waits for input, so it waits on a thread of its own."""
    ready: Queue[Any] = Queue(4)

    def fetch() -> None:
        try:
            for item in items:
                ready.put(item)
            ready.put(StopIteration)
        except av.FFmpegError as error:
            ready.put(_BrokenOff(f"the piped video broke off: {error.strerror}"))
        except Exception as error:
            ready.put(error)

    Thread(target=fetch, daemon=True).start()
    while not stop.is_set():
        with suppress(Empty):
            if (item := ready.get(timeout=0.1)) is StopIteration:
                return
            if isinstance(item, Exception):
                raise item
            yield item
