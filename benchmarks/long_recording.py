"""Peak memory and time of `robustpca video` on generated colour video, at two lengths.

python -m benchmarks.long_recording [--frames 600] [--width 1920] [--height 1080]
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.measure import heading, row

LONGER = 10
MEMORY_TARGET = 1.5e9
TIME_TARGET = 12
# "No more memory", to within the scatter of the allocator between two runs.
MEMORY_SCATTER = 1.02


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


def measure(count: int, height: int, width: int) -> tuple[float, float]:
    """The command's seconds and peak resident bytes."""
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "input.mp4"), Path(folder, "out")
        # In another process: a child's peak memory starts from that of its parent.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(generate, source, count, height, width).result()
        command = [sys.executable, "-m", "robustpca", "video", source, "-o", output]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        elapsed = time.perf_counter() - start
        if status or json.loads((output / "summary.json").read_text())["frames"] != count:
            raise SystemExit(f"robustpca video failed on {count} frames")
    return elapsed, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main(frames: int = 600, height: int = 1080, width: int = 1920) -> None:
    measure(40, 180, 320)  # Fills the cache of compiled code.
    heading(f"robustpca video on {width}×{height} colour")
    seconds, memory = measure(frames, height, width)
    row(f"{frames} frames: memory", f"{memory / 1e9:.2f} GB", "< 1.5 GB", memory < MEMORY_TARGET)
    row(f"{frames} frames: time", f"{seconds:.1f} s ({frames / seconds:.1f} frames a second)")
    long_seconds, long_memory = measure(LONGER * frames, height, width)
    growth, slowing = long_memory / memory, long_seconds / seconds
    row(
        f"{LONGER * frames} frames: memory",
        f"{long_memory / 1e9:.2f} GB ({growth:.2f}×)",
        "no more (within 2%)",
        growth <= MEMORY_SCATTER,
    )
    row(
        f"{LONGER * frames} frames: time",
        f"{long_seconds:.1f} s ({slowing:.1f}×)",
        f"≤ {TIME_TARGET}×",
        slowing <= TIME_TARGET,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--frames", "--height", "--width"):
        parser.add_argument(option, type=int, default=argparse.SUPPRESS)
    main(**vars(parser.parse_args()))
