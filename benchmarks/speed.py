"""The time and memory of `decompose` at 10% errors, as ratios to a peer in the same run."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial

import numpy as np

import robustpca as rp
from benchmarks import peers
from benchmarks.cases import scattered
from benchmarks.measure import heading, row, seconds
from robustpca.base.threads import limit_threads, parallel_map, spans


def square(side, rank, noise=0.0):
    return scattered(0, side, side, rank, 0.1, noise=noise)[0]


def ours(X, rank=None, **more):
    return seconds(partial(rp.decompose, X, rank, **more), repeats=7)


def at_most(case, time, other, most):
    measured = f"{time / other:.2f}× ({time:.3f} s, {other:.3f} s)"
    row(case, measured, f"at most {most}×", time <= most * other)


def faster(case, time, other, least):
    measured = f"{other / time:.3g}× ({time:.3f} s, {other:.3g} s)"
    row(case, measured, f"at least {least}×", other >= least * time)


def against_peers():
    X = square(4000, 10)
    given, svd = ours(X, 10), seconds(partial(peers.plain_svd, X, 10))
    at_most("4000², rank 10 given: time over a randomized SVD's", given, svd, 0.5)
    at_most("rank not given: time over that with it given", ours(X), given, 2)
    at_most(
        "and noise 0.01: time over the randomized SVD's", ours(square(4000, 10, 0.01)), svd, 1.5
    )
    at_most("4000² over 1265², a tenth of the cells", given, ours(square(1265, 10), 10), 12)
    for side, rank, least in ((2000, 10, 15), (1000, 50, 10)):
        X = square(side, rank)
        theirs = seconds(partial(peers.rpca, X, rank), repeats=2, warm=False)
        faster(f"{side}², rank {rank}: speed over rpca's", ours(X, rank), theirs, least)
    X = square(1000, 5)
    theirs = seconds(partial(peers.pyrpca, X), repeats=1, warm=False)
    faster("1000², rank 5: speed over pyrpca's", ours(X, 5), theirs, 150)


def read_and_write(X, threads):
    first, second = np.empty_like(X), np.empty_like(X)

    def strip(rows):
        first[rows], second[rows] = X[rows], 1.0

    with limit_threads(threads):
        parallel_map(strip, spans(len(X), 128))


def against_the_limit():
    X = square(8000, 10)
    both, limit = ours(X, 10), seconds(lambda: (X.copy(), np.full_like(X, 1.0)), repeats=7)
    at_most("8000², rank 10: time over one thread's read and two writes", both, limit, 3)
    faster("8000²: two threads over one", ours(X, 10, n_jobs=2), ours(X, 10, n_jobs=1), 1.6)
    two, one = (seconds(partial(read_and_write, X, threads), repeats=7) for threads in (2, 1))
    row(
        "the same for the read and the writes alone", f"{one / two:.3g}× ({two:.3f} s, {one:.3f} s)"
    )
    X = square(4000, 10, 0.01)
    faster("4000², noise 0.01: two threads over one", ours(X, n_jobs=2), ours(X, n_jobs=1), 1.6)


def memory():
    for n, d, rank, noise in ((4000, 4000, 10, 0), (4000, 4000, 10, 0.01), (200000, 20, 2, 0)):
        X = scattered(0, n, d, rank, 0.1, noise=noise)[0]
        tracemalloc.start()
        parts = rp.decompose(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        extra = (peak - 2 * X.nbytes - parts.outliers.nbytes) / X.nbytes
        case = f"{n}×{d}, noise {noise}: memory beyond input and results, over the input's"
        row(case, f"{extra:.2f}×", "at most 0.5×", extra <= 0.5)


def start_up():
    def process(*args, **env):
        command = [sys.executable, *args]
        return partial(
            subprocess.run, command, check=True, capture_output=True, env=os.environ | env
        )

    call = "import numpy, robustpca; robustpca.decompose(numpy.eye(9) + 1)"
    with tempfile.TemporaryDirectory() as cache:
        job = process("-c", call, NUMBA_CACHE_DIR=cache)
        first, later = seconds(job, repeats=1, warm=False), seconds(job, warm=False)
    row("the first process after an install", f"{first:.1f} s", "under 20 s", first < 20)
    row("a later process", f"{later:.1f} s")
    answer = seconds(process("-m", "robustpca", "--help"))
    row("`robustpca --help`", f"{answer:.2f} s", "under 0.3 s", answer < 0.3)


def main():
    heading("Speed and memory of decompose")
    against_peers()
    against_the_limit()
    memory()
    start_up()


if __name__ == "__main__":
    main()
