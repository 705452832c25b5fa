"""`method="pcp"` beside pyrpca, which runs the same iteration with a full SVD at each step."""

import time
import warnings

import robustpca as rp
from benchmarks import peers
from benchmarks.cases import error, scattered
from benchmarks.measure import table

CASES = {
    "100×100, coherence 19.5": {"mu": 19.5},
    "100×100, 40% errors": {"fraction": 0.4},
    "100×5000, noise 0.01": {"d": 5000, "noise": 0.01},
    "1000×1000, 10% errors": {"n": 1000, "d": 1000, "fraction": 0.1},
}


def compare(X):
    """The relative distance between the two low-rank parts, our time and pyrpca's."""
    start = time.perf_counter()
    ours = rp.decompose(X, method="pcp").low_rank
    middle = time.perf_counter()
    theirs, _ = peers.pyrpca(X)
    end = time.perf_counter()
    return f"{error(ours, theirs):.0e}", f"{middle - start:.2f}", f"{end - middle:.2f}"


def main():
    warnings.simplefilter("ignore", rp.UnreliableWarning)
    compare(scattered(0)[0])  # Loads the kernels.
    table(
        "Principal component pursuit beside pyrpca, at rank 5",
        ["matrix", "distance between the results", "seconds", "pyrpca's seconds"],
        ([name, *compare(scattered(0, **case)[0])] for name, case in CASES.items()),
    )


if __name__ == "__main__":
    main()
