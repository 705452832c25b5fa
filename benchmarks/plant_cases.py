"""Plants with no fault, and faults to put into them, for the benchmarks and the tests."""

import numpy as np
from scipy.signal import lfilter


def remembering(rng, rows, columns, memory):
    """Independent AR(1) columns of unit variance."""
    shocks = rng.normal(0, np.sqrt(1 - memory**2), (rows, columns))
    start = memory * rng.normal(size=(1, columns))
    return lfilter([1], [1, -memory], shocks, axis=0, zi=start)[0]


def _sensed(rng, causes, columns):
    mixing = rng.normal(size=(causes.shape[1], columns))
    return causes @ (mixing / np.linalg.norm(mixing, axis=0))


def independent(rng, rows, columns=10):
    return _sensed(rng, rng.normal(size=(rows, 3)), columns) + rng.normal(0, 0.2, (rows, columns))


def sluggish(rng, rows, columns=10, memory=0.95):
    """Sensors that share three slow causes."""
    causes = remembering(rng, rows, 3, memory)
    return _sensed(rng, causes, columns) + rng.normal(0, 0.2, (rows, columns))


def wandering(rng, rows, columns=10):
    """The causes are so slow that the good period sees only a part of their range."""
    return sluggish(rng, rows, columns, 0.999)


def filtered(rng, rows, columns=10):
    """The noise has a memory too."""
    causes = remembering(rng, rows, 3, 0.9)
    return _sensed(rng, causes, columns) + 0.2 * remembering(rng, rows, columns, 0.8)


def unrelated(rng, rows, columns=10):
    """No sensor says anything about another."""
    return np.hstack([remembering(rng, rows, 1, memory) for memory in np.linspace(0, 0.9, columns)])


def cycling(rng, rows, columns=10):
    phase = 2 * np.pi * np.arange(rows) / rng.uniform(20, 100)
    causes = np.column_stack([np.sin(phase), np.cos(phase), remembering(rng, rows, 1, 0.9)])
    return _sensed(rng, causes, columns) + rng.normal(0, 0.2, (rows, columns))


def long_tailed(rng, rows, columns=10):
    causes = remembering(rng, rows, 3, 0.9)
    return _sensed(rng, causes, columns) + 0.15 * rng.standard_t(4, (rows, columns))


def rounded(rng, rows, columns=10):
    X = sluggish(rng, rows, columns)
    X[:, ::3] = np.round(X[:, ::3] / 1.5)
    return X


def switching(rng, rows, columns=10):
    """A machine that runs for a third of the time, with a column that says so."""
    running = np.sin(2 * np.pi * np.arange(rows) / rng.uniform(60, 150)) > 0.5
    X = sluggish(rng, rows, columns) + running[:, None] * rng.normal(0, 3, columns)
    X[:, -1] = running
    return X


def patchy(rng, rows, columns=10):
    """Missing cells, a sensor that is read every tenth row, and a smooth one with outages."""
    X = sluggish(rng, rows, columns)
    X[:, -1] = remembering(rng, rows, 1, 0.99)[:, 0]
    X[rng.random(X.shape) < 0.05] = np.nan
    X[np.arange(rows) % 10 > 0, -2] = np.nan
    X[np.arange(rows) % 100 > 70, -1] = np.nan
    return X


def wide(rng, rows, columns=60):
    return sluggish(rng, rows, columns)


KINDS = (
    independent,
    sluggish,
    wandering,
    filtered,
    unrelated,
    cycling,
    long_tailed,
    rounded,
    switching,
    patchy,
    wide,
)
SPOILERS = (
    "stretch of the fault",
    "bursts of the fault",
    "rows of the fault",
    "biased stretch",
    "wild cells",
)


def spoiled(good, faulty, how, rng):
    """The good period with a tenth of its rows faulty. `faulty` holds rows of a real fault."""
    good, count = good.copy(), len(good) // 10
    together = rng.integers(len(good) - count) + np.arange(count)
    rows = together if "stretch" in how else rng.choice(len(good), count, replace=False)
    if "bursts" in how:
        bursts = rng.integers(2, 11)
        sound_before = np.sort(rng.integers(len(good) - count, size=bursts))
        rows = np.arange(count) + sound_before[np.arange(count) * bursts // count]
    if "fault" in how:
        if len(faulty) > count:
            good[rows] = faulty[rng.integers(len(faulty) - count) + np.arange(count)]
    else:
        columns = rng.integers(good.shape[1], size=1 if "stretch" in how else count)
        good[rows, columns] += 8 * good.std(axis=0)[columns]
    return good
