"""Clean tables that are far from normal. Each is made from a generator and a row count."""

import numpy as np


def _correlated(rng, rows, columns):
    factors = rng.normal(size=(rows, 2)) @ rng.normal(size=(2, columns))
    return 0.7 * factors + 0.5 * rng.normal(size=factors.shape)


def zeros_with_amounts(rng, rows):
    return rng.lognormal(size=(rows, 8)) * (rng.random((rows, 8)) < rng.uniform(0.15, 0.7, 8))


def detection_limits(rng, rows):
    return np.maximum(np.exp(0.5 * _correlated(rng, rows, 8)), 0.85)


def one_hot(rng, rows):
    shares = 1 / np.arange(1, 16)
    return np.c_[
        _correlated(rng, rows, 3), np.eye(15)[rng.choice(15, rows, p=shares / shares.sum())]
    ]


def shares_of_a_total(rng, rows):
    return 100 * rng.dirichlet([8, 4, 2, 1, 0.7], rows)


def derived_columns(rng, rows):
    height, weight = rng.normal(1.7, 0.09, rows), rng.lognormal(4.25, 0.18, rows)
    return np.c_[height, weight, weight / height**2, np.sqrt(height * weight / 36)].round(3)


def mostly_equal_columns(rng, rows):
    X = _correlated(rng, rows, 5)
    return np.c_[X, X[:, 0] + (rng.random(rows) < 0.35) * rng.normal(0, 0.3, rows)]


def idle_half_the_time(rng, rows):
    running = np.arange(rows) // 25 % 2 == 0
    load = running[:, None] * (rng.uniform(5, 20, 6) + _correlated(rng, rows, 6))
    return load + rng.choice([0, 0.02]) * rng.normal(size=load.shape)


def heavy_tails(rng, rows):
    return _correlated(rng, rows, 6) / np.sqrt(rng.chisquare(4, (rows, 1)) / 4)


KINDS = (
    *(zeros_with_amounts, detection_limits, one_hot, shares_of_a_total, derived_columns),
    *(mostly_equal_columns, idle_half_the_time, heavy_tails),
)


def with_faults(X, rng, count=3):
    """X with one cell in each of its first rows moved by 30 times its column's usual range."""
    X, reach = X.copy(), np.subtract(*np.quantile(X, [0.99, 0.01], axis=0))
    columns = rng.choice(np.flatnonzero(reach), count)
    X[np.arange(count), columns] += 30 * reach[columns] * rng.choice([-1, 1], count)
    return X
