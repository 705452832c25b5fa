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


def independent_amounts(rng, rows):
    return np.exp(rng.normal(size=(rows, rng.integers(4, 11))) * rng.uniform(0.5, 1.2))


def shop_sales(rng, rows):
    """Each shop's size multiplies all that it sells."""
    own = rng.normal(size=(rows, rng.integers(5, 18))) * rng.uniform(0.3, 0.8)
    return 20 * np.exp(0.7 * rng.normal(size=(rows, 1)) + own)


def species_counts(rng, rows):
    abundance = np.exp(0.7 * _correlated(rng, rows, 24) + rng.uniform(-1.5, 3.5, 24))
    return rng.negative_binomial(4, 4 / (4 + abundance)).astype(float)


def baskets(rng, rows):
    spent = shop_sales(rng, rows)
    return np.where(rng.random(spent.shape) < rng.uniform(0.2, 0.8, spent.shape[1]), spent, 0)


def lab_values(rng, rows):
    """Measurements, one enzyme with a long tail, two rare conditions and a rating."""
    conditions = rng.random((rows, 2)) < rng.uniform(0.03, 0.15, 2)
    enzyme, rating = rng.lognormal(3, 1, rows), rng.integers(1, 6, rows)
    return np.c_[60 + 2 * _correlated(rng, rows, 5), enzyme, conditions, rating]


def boxes(rng, rows):
    """Three sides, and an area, a volume and a ratio of them."""
    a, b, c = np.exp(1 + rng.normal(size=(3, rows)) * rng.uniform(0.2, 0.5))
    return np.c_[a, b, c, a * b, a * b * c, a / c] * np.exp(rng.normal(0, 0.01, (rows, 6)))


def daily_rain(rng, rows):
    wetness = rng.normal(size=(rows, 1)) + rng.normal(0, 0.6, (rows, 8))
    return (6 * np.maximum(wetness - rng.uniform(0.3, 1), 0) ** 2).round(1)


SKEWED = independent_amounts, shop_sales, species_counts, baskets, lab_values, boxes, daily_rain


def two_species(rng, rows):
    X = _correlated(rng, rows, 8)
    X[rng.random(rows) < 0.3, :2] += [7, -5]
    return X


def imputed_means(rng, rows):
    X = np.exp(0.4 * (_correlated(rng, rows, 8) + rng.normal(size=(rows, 8))))
    return np.where(rng.random(X.shape) < [0.35, 0.42, 0.48, 0, 0, 0, 0, 0], X.mean(axis=0), X)


# Rows or cells of two kinds, of which neither is wrong.
MIXED = two_species, imputed_means


def with_planted(X, rng, count=8):
    """X with a cell of its first rows moved by 5 to 20 times its column's range; those cells."""
    varied = np.flatnonzero([len(np.unique(column)) > 10 for column in X.T])
    X, cells = X.copy(), (np.arange(count), rng.choice(varied, count))
    sizes = rng.uniform(5, 20, count) * rng.choice([-1, 1], count)
    X[cells] += sizes * np.ptp(X, axis=0)[cells[1]]
    return X, cells


def with_faults(X, rng, count=3):
    """X with one cell in each of its first rows moved by 30 times its column's usual range."""
    X, reach = X.copy(), np.subtract(*np.quantile(X, [0.99, 0.01], axis=0))
    columns = rng.choice(np.flatnonzero(reach), count)
    X[np.arange(count), columns] += 30 * reach[columns] * rng.choice([-1, 1], count)
    return X
