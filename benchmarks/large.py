"""Matrices larger than memory: `robustpca matrix` on a big file, and the bytes that Dask moves."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

import robustpca as rp
from benchmarks.cases import corrupt, error
from benchmarks.measure import table

RANK, STRIP = 10, 500


def strip(number, width, noise=0.0):
    """(X, truth) for one strip of rows of a matrix with 10% errors."""
    basis = np.random.default_rng(0).standard_normal((width, RANK))
    rng = np.random.default_rng(number + 1)
    truth = rng.standard_normal((STRIP, RANK)) @ basis.T
    X = corrupt(rng, truth, rng.random(truth.shape, np.float32) < 0.1)
    return (X + rng.normal(scale=noise, size=X.shape) if noise else X), truth


def watched(command):
    """Run a command; return its seconds, its peak private memory and the bytes that it read."""
    start, peak, read = time.perf_counter(), 0, 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak, read = max(peak, process.memory_full_info().uss), process.io_counters().read_chars
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak, read


def on_disk(gigabytes, noise):
    width = 20000
    strips = round(gigabytes * 1e9 / 8 / width / STRIP)
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "big.npy"), Path(folder, "out")
        X = np.lib.format.open_memmap(path, "w+", np.float64, (strips * STRIP, width))
        for number in range(strips):
            X[number * STRIP : (number + 1) * STRIP] = strip(number, width, noise)[0]
        del X
        seconds, peak, read = watched(
            [sys.executable, "-m", "robustpca", "matrix", path, "-o", out]
        )
        found = np.load(out / "low_rank.npy", mmap_mode="r")[-STRIP:]
        off, passes = error(found, strip(strips - 1, width)[1]), read / path.stat().st_size
    return noise, f"{peak / 1e6:.0f}", f"{passes:.2f}", f"{seconds:.0f}", f"{off:.0e}"


def on_a_cluster(height, width, column_chunks, noise):
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    def chunk(block_id=None):
        return strip(block_id[0], width, noise)[0]

    def received():
        return psutil.net_io_counters(pernic=True)["lo"].bytes_recv

    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster):
        X = da.map_blocks(chunk, chunks=((STRIP,) * (height // STRIP), (width,)), dtype=float)
        X = X.rechunk({1: -(-width // column_chunks)}, method="tasks").persist()
        wait(X)
        for _ in range(2):  # The first run loads the kernels.
            before, start = received(), time.perf_counter()
            parts = rp.decompose(X)
            parts.outliers.sum().compute()
            moved, seconds = received() - before, time.perf_counter() - start
    shape = f"{height}×{width}"
    return (
        shape,
        column_chunks,
        noise,
        f"{X.nbytes / 1e6:.0f}",
        f"{moved / 1e6:.0f}",
        f"{seconds:.1f}",
    )


def main(gigabytes=4):
    table(
        f"Larger than memory: a file of {gigabytes:g} GB, rank 10, 10% errors",
        ["noise", "private memory, MB", "passes", "seconds", "error"],
        (on_disk(gigabytes, noise) for noise in (0, 0.01)),
    )
    cases = (16000, 4000, 1, 0), (16000, 4000, 1, 0.01), (8000, 4000, 4, 0)
    table(
        "Dask, two workers: all traffic between client, scheduler and workers",
        ["matrix", "chunks a row", "noise", "its MB", "MB moved", "seconds"],
        (on_a_cluster(*case) for case in cases),
    )


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
