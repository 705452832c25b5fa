"""The time and memory of `decompose` at 10% errors, as ratios to a peer in the same run."""

import tracemalloc
from functools import partial

import numpy as np

import robustpca as rp
from benchmarks import peers
from benchmarks.cases import scattered
from benchmarks.measure import seconds, table
from robustpca.base.threads import limit_threads, parallel_map, spans


def square(side, rank, noise=0.0):
    return scattered(0, side, side, rank, 0.1, noise=noise)[0]


def ours(X, rank=None, **more):
    return seconds(partial(rp.decompose, X, rank, **more), repeats=5)


def beside(case, time, peer, theirs):
    return case, f"{time:.3f}", peer, f"{theirs:.3f}", f"{theirs / time:.3g}"


def against_peers():
    X = square(4000, 10)
    svd = "randomized SVD", seconds(partial(peers.plain_svd, X, 10))
    yield beside("4000², rank 10 given", ours(X, 10), *svd)
    yield beside("4000², rank not given", ours(X), *svd)
    yield beside("4000², rank not given, noise 0.01", ours(square(4000, 10, 0.01)), *svd)
    for side, rank, noise in ((2000, 10, 0), (1000, 50, 0), (1000, 50, 0.01)):
        X = square(side, rank, noise)
        theirs = seconds(partial(peers.rpca, X, rank), repeats=1, warm=False)
        case = f"{side}², rank {rank} given" + (f", noise {noise}" if noise else "")
        yield beside(case, ours(X, rank), "rpca", theirs)
    X = square(1000, 5)
    theirs = seconds(partial(peers.pyrpca, X), repeats=1, warm=False)
    yield beside("1000², rank 5 given", ours(X, 5), "pyrpca", theirs)


def read_and_write(X, threads):
    first, second = np.empty_like(X), np.empty_like(X)

    def strip(rows):
        first[rows], second[rows] = X[rows], 1.0

    with limit_threads(threads):
        parallel_map(strip, spans(len(X), 128))


def threads():
    def line(case, timed):
        one, two = timed(n_jobs=1), timed(n_jobs=2)
        return case, f"{one:.3f}", f"{two:.3f}", f"{one / two:.2f}"

    X = square(8000, 10)
    yield line("8000², rank 10", partial(ours, X, 10))
    yield line(
        "8000², only a read and two writes",
        lambda n_jobs: seconds(partial(read_and_write, X, n_jobs), repeats=5),
    )
    yield line("1265², a fortieth of the cells", partial(ours, square(1265, 10), 10))
    yield line("4000², noise 0.01", partial(ours, square(4000, 10, 0.01)))


def memory():
    for n, d, rank, noise in ((4000, 4000, 10, 0), (4000, 4000, 10, 0.01), (200000, 20, 2, 0)):
        X = scattered(0, n, d, rank, 0.1, noise=noise)[0]
        tracemalloc.start()
        parts = rp.decompose(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        extra = (peak - 2 * X.nbytes - parts.outliers.nbytes) / X.nbytes
        yield f"{n}×{d}", noise, f"{extra:.2f}"


def main():
    columns = ["matrix", "seconds", "peer", "its seconds", "times faster"]
    table("Speed of decompose, at 10% errors", columns, against_peers())
    table("Threads", ["matrix", "seconds with one", "with two", "times faster"], threads())
    extra = "memory beyond the input and results, over the input's"
    table("Memory of decompose", ["matrix", "noise", extra], memory())


if __name__ == "__main__":
    main()
