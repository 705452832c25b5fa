"""How often `decompose` finds the true low-rank part, with the rank and the noise not given."""

import warnings
from functools import partial
from itertools import product

import numpy as np

import robustpca as rp
from benchmarks import peers, sweep
from benchmarks.cases import KINDS, error, grid, night_sky_matrix, scattered, unusual
from benchmarks.measure import table

EXACT = 1e-6


def ours(X, truth):
    return error(rp.decompose(X).low_rank, truth)


def errors_of(X, truth, rank=5):
    """Ours, then pyrpca's and rpca's; the last is given the rank."""
    theirs = peers.pyrpca(X)[0], peers.rpca(X, rank)[0]
    return ours(X, truth), *(error(low_rank, truth) for low_rank in theirs)


def beside_the_peers():
    found = np.sum([np.less(errors_of(*case), EXACT) for case in grid()], axis=0)
    yield "grid: cases of 80 with an error under 1e-6", *found
    for stars, objects in ((10, 30), (100, 30), (1000, 100), (100, 200)):
        errors = errors_of(*night_sky_matrix(0, stars, objects))
        yield f"{stars} stars, {objects} objects: error", *(f"{each:.2g}" for each in errors)


def exact_cases():
    shapes = [(1000, 1000, 1), (1000, 1000, 25), (1000, 1000, 50), (200000, 20, 2), (30, 50000, 3)]
    cases = {f"{n}×{d}, rank {r}": ((n, d, r, 0.1), {}) for n, d, r in shapes}
    cases["30% missing"] = (100, 100, 5, 0.1), {"missing": 0.3}
    for name, (args, more) in cases.items():
        yield name, f"{max(ours(*scattered(seed, *args, **more)) for seed in range(3)):.0e}"
    worst = max(ours(*unusual(kind, seed)) for kind in KINDS for seed in range(3))
    yield ", ".join(KINDS), f"{worst:.0e}"


def most_cells_wrong():
    for side in (100, 300, 1000):
        counts, false = [], 0
        for fraction in (0.5, 0.6, 0.7, 0.8):
            cases = (scattered(seed, side, side, 5, fraction) for seed in range(5))
            results = [(error((p := rp.decompose(X)).low_rank, L) < EXACT, p) for X, L in cases]
            counts.append(sum(right for right, _ in results))
            false += sum(parts.verdict == "exact" and not right for right, parts in results)
        yield f"{side}×{side}", *counts, false


def with_noise():
    for (side, mu), noise in product(((1000, 1), (1000, 50), (300, 50)), (0.001, 0.03, 0.3)):
        clean, truth = scattered(0, side, side, 5, 0.1, mu)
        X = scattered(0, side, side, 5, 0.1, mu, noise)[0]
        parts = rp.decompose(X)
        best = error(peers.plain_svd(X - clean + truth, 5), truth)
        ratios = parts.noise / noise, error(parts.low_rank, truth) / best
        flagged = f"{parts.outliers[clean == truth].mean():.3%}"
        yield f"{side}×{side}", mu, noise, parts.rank, *(f"{each:.2f}" for each in ratios), flagged


def _recovery(X, truth):
    parts = rp.decompose(X)
    right = error(parts.low_rank, truth) < EXACT
    return {"recovered": right, "honest": right or parts.verdict != "exact"}


def _verdict(*case):
    unreliable, wrongly_exact, wild, _, found = sweep.outcome(*case)
    return {"reliable": not unreliable, "honest": not (wrongly_exact or wild), "found": found}


def suite(folder):
    """For the ablation."""
    cases = {f"grid {at}": case for at, case in enumerate(grid(range(1)))}
    cases |= {f"{kind} {seed}": unusual(kind, seed) for kind in KINDS for seed in range(2)}
    cases |= {f"stars {at}": night_sky_matrix(0, *at) for at in ((10, 30), (100, 200))}
    shapes = [(8, 6, 1), (20, 15, 2), (30, 12, 3), (5000, 20, 2), (30, 3000, 3), (400, 400, 30)]
    for shape, seed in product(shapes, range(3)):
        cases[f"{shape} {seed}"] = scattered(seed, *shape, 0.05, missing=0.1 * seed)
    cases |= {f"{at} wrong": scattered(0, 300, 300, 5, at) for at in (0.5, 0.6, 0.7, 0.8)}
    found = {name: partial(_recovery, *case) for name, case in cases.items()}
    for case in product(("none", "faint", "counts", "rounded"), sweep.ERRORS, range(4)):
        found[" ".join(map(str, case))] = partial(_verdict, *case)
    return found


def main():
    warnings.simplefilter("ignore", rp.UnreliableWarning)
    table("Recovery beside the peers", ["case", "robustpca", "pyrpca", "rpca"], beside_the_peers())
    table("Recovery at 10% errors", ["matrix", "largest error of three seeds"], exact_cases())
    table(
        "Most cells wrong, rank 5: recovered, of five seeds",
        ["matrix", "50% wrong", "60%", "70%", "80%", 'wrongly "exact"'],
        most_cells_wrong(),
    )
    found = "rank found", "noise found / true", "error / an SVD's", "clean cells flagged"
    table("Noise and 10% errors, rank 5", ["matrix", "coherence", "noise", *found], with_noise())


if __name__ == "__main__":
    main()
