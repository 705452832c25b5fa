"""`method="pcp"` beside pyrpca, which runs the same iteration with a full SVD at each step."""

import time
import warnings

import numpy as np
from pyrpca import rpca_pcp_ialm

import robustpca as rp
from benchmarks.cases import scattered
from benchmarks.measure import heading, row

CASES = {
    "100×100, coherence 19.5": {"mu": 19.5},
    "100×100, 40% errors": {"fraction": 0.4},
    "100×5000, noise 0.01": {"d": 5000, "noise": 0.01},
}


def compare(X: np.ndarray) -> tuple[float, float]:
    """The relative distance between the two low-rank parts, and pyrpca's time over ours."""
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore", category=rp.UnreliableWarning):
        ours = rp.decompose(X, method="pcp").low_rank
    middle = time.perf_counter()
    theirs, _ = rpca_pcp_ialm(X, max(X.shape) ** -0.5, verbose=False)
    speedup = (time.perf_counter() - middle) / (middle - start)
    return float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)), speedup


def main() -> None:
    heading("Principal component pursuit beside pyrpca, at rank 5")
    for name, case in CASES.items():
        distance, _ = compare(scattered(0, **case)[0])
        row(f"{name}: distance", f"{distance:.0e}", "under 1e-5", distance < 1e-5)
    distance, speedup = compare(scattered(0, n=1000, d=1000, fraction=0.1)[0])
    row("1000×1000, 10% errors: distance", f"{distance:.0e}", "under 1e-5", distance < 1e-5)
    row("1000×1000, 10% errors: speed", f"{speedup:.1f} times", "at least 2 times", speedup >= 2)


if __name__ == "__main__":
    main()
