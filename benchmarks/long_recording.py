"""Peak memory and time of `robustpca video` on generated colour video, at two lengths.

python -m benchmarks.long_recording [--frames 300] [--width 1920] [--height 1080]
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from operator import call
from pathlib import Path

from benchmarks.measure import table

LONGER = 5


def generate(path: Path, count: int, height: int, width: int) -> None:
    """A textured scene under slowly changing light, with noise and three boxes that cross it."""
    import av
    import numpy as np
    from scipy import ndimage

    rng = np.random.default_rng(0)
    coarse = rng.uniform(50, 190, (18, 32, 3))
    scene = ndimage.zoom(coarse, (height / 18, width / 32, 1), order=1)
    scene += rng.uniform(-12, 12, (height, width, 1))
    # Each frame takes another window of one noise field, which is far quicker than drawing anew.
    scene, noise = scene.astype("f4"), rng.normal(0, 2, (height + 64, width + 64, 1)).astype("f4")
    side = height // 8
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "ultrafast", "crf": "26"})
        stream.height, stream.width, stream.pix_fmt = height, width, "yuv420p"
        for index in range(count):
            down, across = rng.integers(64, size=2)
            frame = scene * np.float32(1 + 0.1 * np.sin(index / 200))
            frame += noise[down : down + height, across : across + width]
            for box, colour in enumerate([(230, 40, 40), (30, 30, 30), (60, 90, 240)]):
                top = (1 + 2 * box) * side
                left = int(index * (box + 2) * width / 600) % (width - side)
                frame[top : top + side, left : left + side] = colour
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.astype("u1"), "rgb24")))
        container.mux(stream.encode())


def decode_and_encode(source: Path, folder: Path) -> float:
    """The seconds for the files alone, with a first frame and the difference as the layers."""
    import numpy as np

    from robustpca.base.threads import parallel_map
    from robustpca.io.recordings import layer_writers, open_recording
    from robustpca.video.passes import FrameLayers

    start, other = time.perf_counter(), 0.0
    recording = open_recording(source)
    still = next(iter(recording)).astype(np.float32)
    with layer_writers(folder, recording, None) as writers:
        for frame in recording:
            paused = time.perf_counter()
            difference = frame - still
            layers = FrameLayers(frame, still, difference, np.abs(difference[..., 0]) > 40)
            other += time.perf_counter() - paused
            parallel_map(call, [partial(write, layers) for write in writers])
    return time.perf_counter() - start - other


def run_command(source: Path, output: Path, *options: str) -> tuple[float, float]:
    """The command's seconds and peak resident bytes."""
    command = [sys.executable, "-m", "robustpca", "video", source, "-o", output, *options]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"robustpca video failed on {source}")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(count: int, height: int, width: int) -> list[object]:
    # In another process: a child's peak memory starts from that of its parent.
    with (
        tempfile.TemporaryDirectory() as name,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        folder = Path(name)
        pool.submit(generate, source := folder / "input.mp4", count, height, width).result()
        files = pool.submit(decode_and_encode, source, folder).result()
        seconds, memory = run_command(source, folder / "whole")
        bare, _ = run_command(source, folder / "bare", "--no-layers")
    speeds = (f"{count / taken:.1f}" for taken in (seconds, bare))
    return [count, *speeds, f"{seconds / files:.2f}", f"{memory / 1e9:.2f}"]


def main(frames: int = 300, height: int = 1080, width: int = 1920) -> None:
    measure(40, 180, 320)  # Fills the cache of compiled code.
    speeds = ["frames a second", "with `--no-layers`", "time over only decoding and encoding"]
    rows = (measure(count, height, width) for count in (frames, LONGER * frames))
    table(f"`robustpca video` on {width}×{height} colour", ["frames", *speeds, "peak GB"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--frames", "--height", "--width"):
        parser.add_argument(option, type=int, default=argparse.SUPPRESS)
    main(**vars(parser.parse_args()))
