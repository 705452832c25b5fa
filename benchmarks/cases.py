"""Matrices with a known low-rank part. Each generator returns (X, truth)."""

import numpy as np


def error(estimate, truth):
    """Relative Frobenius error."""
    unit = np.abs(truth).max()  # The squares of 1e160 would overflow.
    return float(np.linalg.norm((estimate - truth) / unit) / np.linalg.norm(truth / unit))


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


def grid(seeds=range(4)):
    """100×100 at rank 5: 5% to 40% errors, and coherence from none to near its maximum of 20."""
    for mu in (1, 8, 15, 19.5):
        for fraction in (0.05, 0.1, 0.2, 0.3, 0.4):
            yield from (scattered(seed, fraction=fraction, mu=mu) for seed in seeds)


def night_sky_matrix(seed, stars, objects, **more):
    """The paper's twinkling stars crossed by objects, with a frame to a row."""
    from robustpca.datasets import night_sky

    frames, background, _ = night_sky(seed, n_stars=stars, n_objects=objects, **more)
    return frames.reshape(len(frames), -1), background.reshape(len(frames), -1)


ERROR_KINDS = ("one sign", "huge", "tiny", "blocks", "flat blocks", "stretches", "dropouts")
SCALE_KINDS = ("times 1e150", "times 1e-150", "column units", "row units")
FACTOR_KINDS = (
    *("dark columns", "dark rows", "sparse basis", "rare rows", "rare columns"),
    *("large mean", "fading components"),
)
KINDS = (*ERROR_KINDS, *SCALE_KINDS, *FACTOR_KINDS)


def unusual(kind, seed, n=300, d=200, rank=4):
    """10% errors, but for one of the KINDS of departure from the plain case."""
    rng = np.random.default_rng(seed)
    scores, basis = _factors(kind, rng, n, d, rank)
    truth = scores @ basis.T
    errors = _errors(kind, rng, n, d)
    X = np.where(errors, 0, truth) if kind == "dropouts" else truth + errors
    units = {
        "times 1e150": 1e150,
        "times 1e-150": 1e-150,
        "column units": 10 ** rng.uniform(-3, 3, d),
        "row units": 10 ** rng.uniform(-3, 3, (n, 1)),
    }.get(kind, 1)
    return X * units, truth * units


def _factors(kind, rng, n, d, rank):
    scores, basis = rng.standard_normal((n, rank)), rng.standard_normal((d, rank))
    match kind:
        case "dark columns":
            basis[rng.random(d) < 0.85] = 0
        case "dark rows":
            scores[rng.random(n) < 0.7] = 0
        case "sparse basis":
            basis *= rng.random(basis.shape) < 0.25
        case "rare rows":
            scores[rng.permutation(n) >= 12, -1] = 0
        case "rare columns":
            basis[rng.permutation(d) >= 12, -1] = 0
        case "large mean":
            scores[:, 0], basis[:, 0] = 1000, rng.uniform(1, 2, d)
        case "fading components":
            scores *= 0.1 ** np.arange(rank)
    return scores, basis


def _errors(kind, rng, n, d):
    sizes = rng.normal(scale={"huge": 1e9, "tiny": 1e-2}.get(kind, 10), size=(n, d))
    errors = np.zeros((n, d))
    if kind.endswith("blocks"):
        for height, width in ((3 * n // 10, 3 * d // 10), (n // 8, d // 8)):
            top, left = rng.integers(n - height), rng.integers(d - width)
            block = np.s_[top : top + height, left : left + width]
            errors[block] += rng.uniform(5, 15) if kind == "flat blocks" else sizes[block]
    elif kind == "stretches":
        for row in np.flatnonzero(rng.random(n) < 0.4):
            length = int(d * rng.uniform(0.1, 0.6))
            start = rng.integers(d - length)
            errors[row, start : start + length] = sizes[row, start : start + length]
    else:
        errors = (np.abs(sizes) if kind == "one sign" else sizes) * (rng.random((n, d)) < 0.1)
    return errors
