"""Read a video from the standard input, as it arrives."""

import sys
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from queue import Empty, Queue
from threading import Event, Thread
from typing import Any

import av

from robustpca.base.errors import InputError
from robustpca.io.recordings.container import CONTAINERS, StreamFacts, fraction, picture_stream
from robustpca.io.recordings.recording import Recording
from robustpca.io.recordings.video_reader import DECODER_LIMIT, Decoded, video_recording

_NAME = Path("the piped video")
# Stands for the number of frames, which nobody knows.
ENDLESS = 10**15
# FFmpeg would otherwise wait for 5 seconds of video before it gave a frame.
_OPTIONS = {"protocol_whitelist": "fd", "format_whitelist": CONTAINERS, "analyzeduration": "200000"}


class _BrokenOff(InputError):
    pass


def open_pipe(stop: Event) -> Recording:
    """A recording that can be read once. It ends with the input, or once `stop` is set."""
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("IN is -, but no video is piped to the command")
    decoded = _until(stop, _decode())
    first = None
    with suppress(_BrokenOff):
        first = next(decoded, None)
    if first is None:
        raise InputError(
            "no frame came through the pipe; send Matroska, MPEG-TS or Y4M, "
            "and give an MP4 file by its name"
        )
    stream = first[1]
    rate, aspect = fraction(stream.average_rate), fraction(stream.sample_aspect_ratio)
    facts = StreamFacts(ENDLESS, rate, None, aspect, True)
    return video_recording(_NAME, facts, first, lambda: (one for one in chain([first], decoded)))


def _decode() -> Iterator[Decoded]:
    """A feed may begin between key frames, or lose some: what cannot be decoded is skipped."""
    try:
        container = av.open("fd:", options=_OPTIONS | DECODER_LIMIT)
    except av.FFmpegError:
        return
    stream = picture_stream(_NAME, container)
    stream.codec_context.options = dict(DECODER_LIMIT)
    for packet in container.demux(stream):
        if packet.size or packet.dts is None:
            with suppress(av.InvalidDataError):
                yield from ((frame, stream) for frame in packet.decode() if not frame.is_corrupt)


def _until(stop: Event, items: Iterator[Decoded]) -> Generator[Decoded, None, None]:
    """FFmpeg cannot be interrupted while it waits for input, so it waits on a thread of its own."""
    ready: Queue[Any] = Queue(4)

    def fetch() -> None:
        try:
            for item in items:
                ready.put(item)
            ready.put(None)
        except av.FFmpegError as error:
            ready.put(_BrokenOff(f"the piped video broke off: {error.strerror}"))
        except Exception as error:
            ready.put(error)

    Thread(target=fetch, daemon=True).start()
    while not stop.is_set():
        with suppress(Empty):
            if (item := ready.get(timeout=0.1)) is None:
                return
            if isinstance(item, Exception):
                raise item
            yield item
