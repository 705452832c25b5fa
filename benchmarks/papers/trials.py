"""Run a method on generated cases."""

import numpy as np

import robustpca as rp
from benchmarks.cases import error, scattered
from robustpca.base.threads import parallel_map

# A relative error under this counts as exact recovery.
EXACT = 1e-6


def decompose(X, method, rank, noise=0.0, **options):
    """Give a method what the paper gives it: the rank, to "blocks" the noise, to "pcp" nothing."""
    if method != "pcp":
        options["rank"] = rank
    if method == "blocks":
        options["noise"] = noise
    return rp.decompose(X, method=method, **options)


def errors(method, trials, rank=5, noise=0.0, options=None, **case):
    """The low-rank part's relative error on each of `trials` matrices with scattered errors."""

    def trial(seed):
        X, truth = scattered(seed, rank=rank, noise=noise, **case)
        return error(decompose(X, method, rank, noise, **options or {}).low_rank, truth)

    return np.array(parallel_map(trial, range(trials)))
