"""The two random searches of Algorithm 1, on data in units of its noise.

Repeated samples and equal errors can make a block pass by accident, so other entries witness it.
"""

import numpy as np
from numpy.random import Generator

from robustpca.base.compiled import kernel
from robustpca.base.types import Flags, Floats, Indices

# What elimination leaves of a block is seldom over its side times the next singular value. A block
# that is this many times further off is dropped without an SVD.
SCREEN = 4
# An SVD is charged to the budget as this many screened draws (measured).
SVD_COST = 24
# Jacobi's rotations stop at this cosine between rows, which takes under ten sweeps.
ORTHOGONAL = 1e-14
SWEEPS = 30
# The basis adds its own error to a sample's noise, the more so the brighter the sample. So the
# level doubles after each PATIENCE draws that fail, up to WIDEST times.
PATIENCE = 200
WIDEST = 64.0
# Entries that witness a block. One agrees within LENIENCE levels, as the block's noise tilts it.
WITNESSES = 128
LENIENCE = 8.0
# While fewer of them agree than this share, the best witnessed of DOUBTFUL_BLOCKS is kept.
CONFIRMING = 1 / 8
DOUBTFUL_BLOCKS = 16


@kernel
def search_blocks_of(
    anchors: Floats,
    own: Floats,
    vectors: Floats,
    found: Flags,
    level: float,
    rng: Generator,
    meter: Indices,
    per_line: int,
    line_limit: int,
) -> None:
    """Lines 10 to 15: draw k samples until the block's singular value r+1 is under `level`.

    Set i has the features `anchors` and `own[i]`. vectors[i] gets the singular vectors, as rows.
    """
    rank, side = len(anchors), vectors.shape[1]
    pool, block = np.empty(anchors.shape[1], np.intp), np.empty((side, side))
    trial = np.empty((side, side))
    for index in range(len(own)):
        if meter[1] <= 0:
            return
        size = _complete_samples(anchors, own[index], pool)
        if size < side:
            continue
        meter[1] += per_line
        floor = max(meter[1] - line_limit, 0)
        witnesses = pool[side : min(size, side + WITNESSES)]
        best, doubtful = -1, 0
        while meter[1] > floor and doubtful < DOUBTFUL_BLOCKS:
            meter[0] += 1
            meter[1] -= 1
            _shuffle(pool, 0, side, size, rng)
            _gather(anchors, own[index], pool, block)
            if _remainder(block, rank) > SCREEN * side * level:
                continue
            meter[1] -= SVD_COST
            _gather(anchors, own[index], pool, block)
            if not _singular_value(block, trial, rank) <= level:
                continue
            _shuffle(pool, side, side + len(witnesses), size, rng)
            agreeing = _samples_agreeing(anchors, own[index], witnesses, trial, LENIENCE * level)
            if agreeing > best:
                best, found[index] = agreeing, True
                for row in range(side):
                    for column in range(side):
                        vectors[index, row, column] = trial[row, column]
            if _settled(agreeing, len(witnesses), own[index, 0], pool[:side]):
                break
            doubtful += 1


@kernel
def search_samples(
    basis: Floats,
    lines: Floats,
    scores: Floats,
    found: Flags,
    side: int,
    level: float,
    rounding: float,
    rng: Generator,
    meter: Indices,
    per_line: int,
    line_limit: int,
) -> None:
    """Lines 28 to 35: draw k entries of each sample until they lie within `level` of the basis."""
    rank = basis.shape[1]
    pool, system = np.empty(len(basis), np.intp), np.empty((rank + 1, side))
    triangle, trial = np.empty((rank + 1, rank + 1)), np.empty(rank)
    for index in range(len(lines)):
        if meter[1] <= 0:
            return
        line, size = lines[index], 0
        for entry in range(len(line)):
            if np.isfinite(line[entry]):
                pool[size] = entry
                size += 1
        if size < side:
            continue
        meter[1] += per_line
        witnesses = pool[side : min(size, side + WITNESSES)]
        widening, best, doubtful = 1.0, -1, 0
        for draw in range(1, min(line_limit, meter[1]) + 1):
            meter[0] += 1
            meter[1] -= 1
            _shuffle(pool, 0, side, size, rng)
            for row in range(side):
                for column in range(rank):
                    system[column, row] = basis[pool[row], column]
                system[rank, row] = line[pool[row]]
            allowed = widening * (level + rounding * np.sqrt(_dot(system, rank, rank)))
            if draw % PATIENCE == 0:
                widening = min(2 * widening, WIDEST)
            if not _least_squares(system, triangle, trial) <= allowed:
                continue
            _shuffle(pool, side, side + len(witnesses), size, rng)
            agreeing = _entries_agreeing(basis, line, witnesses, trial, LENIENCE * allowed)
            if agreeing > best:
                best, found[index] = agreeing, True
                for column in range(rank):
                    scores[index, column] = trial[column]
            doubtful += 1
            if doubtful == DOUBTFUL_BLOCKS or _settled(agreeing, len(witnesses), line, pool[:side]):
                break


@kernel
def _samples_agreeing(
    anchors: Floats, own: Floats, witnesses: Indices, vectors: Floats, level: float
) -> int:
    rank, agreeing = len(anchors), 0
    for sample in witnesses:
        misfit = 0.0
        for null in range(rank, len(vectors)):
            product = 0.0
            for feature in range(rank):
                product += vectors[null, feature] * anchors[feature, sample]
            for feature in range(len(own)):
                product += vectors[null, rank + feature] * own[feature, sample]
            misfit += product * product
        agreeing += misfit <= level * level
    return agreeing


@kernel
def _entries_agreeing(
    basis: Floats, line: Floats, witnesses: Indices, scores: Floats, level: float
) -> int:
    agreeing = 0
    for entry in witnesses:
        residual = line[entry]
        for column in range(len(scores)):
            residual -= basis[entry, column] * scores[column]
        agreeing += abs(residual) <= level
    return agreeing


@kernel
def _settled(agreeing: int, witnesses: int, line: Floats, entries: Indices) -> bool:
    """A few witnesses will do, but equal values may be one error repeated: they need a majority."""
    share = CONFIRMING
    for first in range(len(entries)):
        for second in range(first):
            if line[entries[first]] == line[entries[second]]:
                share = 0.5
    return agreeing >= share * witnesses


@kernel
def _complete_samples(anchors: Floats, own: Floats, pool: Indices) -> int:
    """List the samples that have every feature. A blank one passes any test, so it is left out."""
    size = 0
    for sample in range(len(pool)):
        total = 0.0
        for feature in range(len(anchors)):
            total += abs(anchors[feature, sample])
        for feature in range(len(own)):
            total += abs(own[feature, sample])
        if total > 0:
            pool[size] = sample
            size += 1
    return size


@kernel
def _shuffle(pool: Indices, start: int, stop: int, size: int, rng: Generator) -> None:
    """Move random entries of pool[start:size] to pool[start:stop]."""
    for position in range(start, stop):
        other = position + int(rng.random() * (size - position))
        pool[position], pool[other] = pool[other], pool[position]


@kernel
def _gather(anchors: Floats, own: Floats, pool: Indices, block: Floats) -> None:
    for column in range(len(block)):
        for row in range(len(anchors)):
            block[row, column] = anchors[row, pool[column]]
        for row in range(len(own)):
            block[len(anchors) + row, column] = own[row, pool[column]]


@kernel
def _dot(matrix: Floats, first: int, second: int) -> float:
    total = 0.0
    for column in range(matrix.shape[1]):
        total += matrix[first, column] * matrix[second, column]
    return total


@kernel
def _remainder(block: Floats, rank: int) -> float:
    """The largest cell left after `rank` steps of elimination with complete pivoting."""
    side, largest = len(block), 0.0
    for step in range(rank + 1):
        top, left, largest = step, 0, 0.0
        for row in range(step, side):
            for column in range(side):
                if abs(block[row, column]) > largest:
                    top, left, largest = row, column, abs(block[row, column])
        if step == rank or largest == 0:
            break
        for column in range(side):
            block[step, column], block[top, column] = block[top, column], block[step, column]
        for row in range(step + 1, side):
            multiplier = block[row, left] / block[step, left]
            for column in range(side):
                block[row, column] -= multiplier * block[step, column]
            block[row, left] = 0.0
    return largest


@kernel
def _singular_value(block: Floats, vectors: Floats, position: int) -> float:
    """One-sided Jacobi SVD. `vectors` gets the left singular vectors as rows, largest first."""
    side = len(block)
    for row in range(side):
        for column in range(side):
            vectors[row, column] = 1.0 if row == column else 0.0
    for _ in range(SWEEPS):
        settled = True
        for first in range(side):
            for second in range(first + 1, side):
                upper, lower = _dot(block, first, first), _dot(block, second, second)
                overlap = _dot(block, first, second)
                if upper < lower or abs(overlap) > ORTHOGONAL * np.sqrt(upper) * np.sqrt(lower):
                    settled = False
                    # This angle also puts the longer row first.
                    angle = np.arctan2(2 * overlap, upper - lower) / 2
                    _rotate(block, first, second, np.cos(angle), np.sin(angle))
                    _rotate(vectors, first, second, np.cos(angle), np.sin(angle))
        if settled:
            break
    return np.sqrt(_dot(block, position, position))


@kernel
def _rotate(matrix: Floats, first: int, second: int, cosine: float, sine: float) -> None:
    for column in range(matrix.shape[1]):
        upper, lower = matrix[first, column], matrix[second, column]
        matrix[first, column] = cosine * upper + sine * lower
        matrix[second, column] = cosine * lower - sine * upper


@kernel
def _least_squares(system: Floats, triangle: Floats, solution: Floats) -> float:
    """Fit the last row on the others by Gram–Schmidt; return the residual's length.

    It is NaN, which passes no test, where the rows don't fix the solution.
    """
    rank = len(solution)
    for row in range(rank):
        length = _dot(system, row, row)
        for later in range(row + 1, rank + 1):
            triangle[row, later] = _dot(system, row, later) / length
            for column in range(system.shape[1]):
                system[later, column] -= triangle[row, later] * system[row, column]
    for row in range(rank - 1, -1, -1):
        solution[row] = triangle[row, rank]
        for later in range(row + 1, rank):
            solution[row] -= triangle[row, later] * solution[later]
    return np.sqrt(_dot(system, rank, rank))
