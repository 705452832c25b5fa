"""How often `decompose` finds the true low-rank part, with the rank and the noise not given."""

import warnings

import numpy as np

import robustpca as rp
from benchmarks import peers
from benchmarks.cases import KINDS, error, grid, night_sky_matrix, scattered, unusual
from benchmarks.measure import heading, row

EXACT = 1e-6


def ours(X, truth):
    return error(rp.decompose(X).low_rank, truth)


def errors_of(X, truth, rank=5):
    """Ours, then pyrpca's and rpca's; the last is given the rank."""
    theirs = peers.pyrpca(X)[0], peers.rpca(X, rank)[0]
    return ours(X, truth), *(error(low_rank, truth) for low_rank in theirs)


def beside_the_peers():
    heading("Recovery beside the peers")
    found = np.sum([np.less(errors_of(*case), EXACT) for case in grid()], axis=0)
    measured = "{} of 80 (pyrpca {}, rpca {})".format(*found)
    row("grid: cases with error under 1e-6", measured, "76", found[0] >= 76)
    for stars, objects in ((10, 30), (100, 30), (1000, 100), (100, 200)):
        errors = errors_of(*night_sky_matrix(0, stars, objects))
        measured = "{:.0e} (pyrpca {:.2g}, rpca {:.2g})".format(*errors)
        row(f"{stars} stars, {objects} objects: error", measured, "1e-6", errors[0] < EXACT)


def exact_cases():
    heading("Recovery at 10% errors: the largest error of three seeds")
    shapes = [(1000, 1000, 1), (1000, 1000, 25), (1000, 1000, 50), (200000, 20, 2), (30, 50000, 3)]
    cases = {f"{n}×{d}, rank {r}": (scattered, (n, d, r, 0.1), {}) for n, d, r in shapes}
    cases["30% missing"] = scattered, (100, 100, 5, 0.1), {"missing": 0.3}
    for name, (make, args, more) in cases.items():
        worst = max(ours(*make(seed, *args, **more)) for seed in range(3))
        row(name, f"{worst:.0e}", "1e-6", worst < EXACT)
    worst = max(ours(*unusual(kind, seed)) for kind in KINDS for seed in range(3))
    row(", ".join(KINDS), f"{worst:.0e}", "1e-6", worst < EXACT)


def most_cells_wrong():
    heading('Most cells wrong, rank 5: of five seeds, recovered / wrong but called "exact"')
    for side in (100, 300, 1000):
        counts, false = [], 0
        for fraction in (0.5, 0.6, 0.7, 0.8):
            cases = (scattered(seed, side, side, 5, fraction) for seed in range(5))
            results = [(error((p := rp.decompose(X)).low_rank, L) < EXACT, p) for X, L in cases]
            counts.append(str(sum(right for right, _ in results)))
            false += sum(parts.verdict == "exact" and not right for right, parts in results)
        measured = f"{', '.join(counts)} / {false}"
        row(f"{side}×{side} at 50%, 60%, 70%, 80%", measured, "none wrong", false == 0)


def with_noise():
    heading(
        "Noise, 10% errors, rank 5: rank, noise found, error over an SVD's, clean cells flagged"
    )
    for side, mu in ((1000, 1), (1000, 50), (300, 50)):
        for noise in (0.001, 0.03, 0.3):
            clean, truth = scattered(0, side, side, 5, 0.1, mu)
            X = scattered(0, side, side, 5, 0.1, mu, noise)[0]
            parts = rp.decompose(X)
            best = error(peers.plain_svd(X - clean + truth, 5), truth)
            found, ratio = parts.noise / noise, error(parts.low_rank, truth) / best
            flagged = parts.outliers[clean == truth].mean()
            row(
                f"{side}×{side}, coherence {mu}, noise {noise}",
                f"{parts.rank}, {found:.2f}×, {ratio:.2f}×, {flagged:.3%}",
                "5, ±10%, 1.25×, 0.1%",
                parts.rank == 5 and abs(found - 1) < 0.1 and ratio <= 1.25 and flagged < 1e-3,
            )


def main():
    warnings.simplefilter("ignore", rp.UnreliableWarning)
    beside_the_peers()
    exact_cases()
    most_cells_wrong()
    with_noise()


if __name__ == "__main__":
    main()
