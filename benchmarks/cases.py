"""Matrices with a known low-rank part. Each generator returns (X, truth)."""

import numpy as np


def error(estimate, truth):
    """Relative Frobenius error."""
    return float(np.linalg.norm(estimate - truth) / np.linalg.norm(truth))


def coherent_basis(rng, d, rank, mu):
    """A Gaussian basis, `rank` of whose rows grow until its coherence is mu (under d/rank)."""
    basis = rng.standard_normal((d, rank))
    heavy = rng.choice(d, rank, replace=False)
    while np.square(np.linalg.qr(basis).Q).sum(axis=1).max() < mu * rank / d:
        basis[heavy] *= 1.05
    return basis


def corrupt(rng, truth, where, size=10.0):
    """`truth` with normal errors of scale `size` added at the cells marked in `where`."""
    X = truth.copy()
    X[where] += rng.normal(scale=size, size=np.count_nonzero(where))
    return X


def scattered(seed, n=100, d=100, rank=5, fraction=0.05, mu=1.0, noise=0.0, missing=0.0):
    """Errors in a random `fraction` of the cells, then normal noise, then a share missing."""
    rng = np.random.default_rng(seed)
    basis = coherent_basis(rng, d, rank, mu)
    truth = rng.standard_normal((n, rank)) @ basis.T
    X = corrupt(rng, truth, rng.random((n, d), np.float32) < fraction)
    if noise:
        X += rng.normal(scale=noise, size=X.shape)
    if missing:
        X[rng.random((n, d), np.float32) < missing] = np.nan
    return X, truth
