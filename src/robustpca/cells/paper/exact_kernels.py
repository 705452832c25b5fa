"""Draw (r+1)×(r+1) blocks until one has rank r.

In exact arithmetic, on data in general position, one such block is proof. Rounding, repeated
samples and equal errors can fake it, so other entries of the line witness each block's null vector.
"""

import numpy as np
from numpy.random import Generator

from robustpca.base.compiled import kernel
from robustpca.base.types import Flags, Floats, Indices

# Entries of a line that check a null vector, beyond four for each of its coefficients.
WITNESSES = 128
# Rounding fakes a block about once in 1e5 draws in float32, and two more entries hardly ever.
CONFIRMATIONS = 2
# Where blocks of rank r prove nothing, the best witnessed of this many is kept.
DOUBTFUL_BLOCKS = 48
# Refits on the agreeing witnesses; only a very ill-conditioned block needs more than two.
REFITS = 4


@kernel
def search_lines(
    design: Floats,
    lines: Floats,
    coefficients: Floats,
    found: Flags,
    tolerance: float,
    rng: Generator,
    meter: Indices,
    per_line: int,
    line_limit: int,
) -> None:
    """Fill in `coefficients` and `found` for each line, until `meter` has no draws left."""
    rank = design.shape[1]
    pool = np.empty(len(design), np.intp)
    block, trial = np.empty((rank + 1, rank + 1)), np.empty(rank)
    for index in range(len(lines)):
        if found[index] or meter[1] <= 0:
            continue
        line, size = lines[index], 0
        for entry in range(len(line)):
            if np.isfinite(line[entry]):
                pool[size] = entry
                size += 1
        if size <= rank:
            continue
        meter[1] += per_line
        witnesses = pool[: min(size, WITNESSES + 4 * rank)]
        best, doubtful = 0, 0
        for _ in range(min(line_limit, meter[1])):
            meter[0] += 1
            meter[1] -= 1
            _shuffle(pool, 0, rank + 1, size, rng)
            for row in range(rank + 1):
                for column in range(rank):
                    block[row, column] = design[pool[row], column]
                block[row, rank] = line[pool[row]]
            if not _eliminate(block, trial, tolerance):
                continue
            general = _rows_all_needed(block, np.sqrt(tolerance))
            _shuffle(pool, rank + 1, len(witnesses), size, rng)
            agreeing = _refit(design, line, witnesses, trial, tolerance)
            if agreeing > max(best, rank):
                best, found[index] = agreeing, True
                for column in range(rank):
                    coefficients[index, column] = trial[column]
            confirmed = agreeing > rank + CONFIRMATIONS and not _tied(line, pool[: rank + 1])
            proven = general and (confirmed or 2 * agreeing > len(witnesses) + rank)
            doubtful += 1
            if proven or agreeing == len(witnesses) or doubtful == DOUBTFUL_BLOCKS:
                break


@kernel
def _shuffle(pool: Indices, start: int, stop: int, size: int, rng: Generator) -> None:
    """Move random entries of pool[start:size] to pool[start:stop]."""
    for position in range(start, stop):
        other = position + int(rng.random() * (size - position))
        pool[position], pool[other] = pool[other], pool[position]


@kernel
def _eliminate(block: Floats, solution: Floats, tolerance: float) -> bool:
    """Solve for the block's last column in the others; tell whether every row then holds.

    A column that depends on earlier ones gets 0. The multipliers stay below the diagonal.
    """
    rows, rank = block.shape[0], len(solution)
    done = 0
    for column in range(rank):
        pivot, largest = done, 0.0
        for row in range(done, rows):
            if abs(block[row, column]) > largest:
                pivot, largest = row, abs(block[row, column])
        solution[column] = 1.0 if largest > tolerance else 0.0
        if largest <= tolerance:
            continue
        for other in range(rank + 1):
            block[done, other], block[pivot, other] = block[pivot, other], block[done, other]
        inverse = 1 / block[done, column]
        for row in range(done + 1, rows):
            multiplier = block[row, column] * inverse
            block[row, column] = multiplier
            for other in range(column + 1, rank + 1):
                block[row, other] -= multiplier * block[done, other]
        done += 1
    misfit, size = 0.0, 0.0
    for row in range(done, rows):
        misfit += abs(block[row, rank])
    for column in range(rank - 1, -1, -1):
        if solution[column]:
            done -= 1
            value = block[done, rank]
            for other in range(column + 1, rank):
                value -= block[done, other] * solution[other]
            solution[column] = value / block[done, column]
            size += abs(solution[column])
    return misfit <= tolerance * size < np.inf


@kernel
def _rows_all_needed(eliminated: Floats, least: float) -> bool:
    """Whether each row takes part in the dependence. One that doesn't may hide an error."""
    rank = len(eliminated) - 1
    weights = np.empty(rank + 1)
    weights[rank] = 1.0
    for column in range(rank - 1, -1, -1):
        weights[column] = 0.0
        for row in range(column + 1, rank + 1):
            weights[column] -= weights[row] * eliminated[row, column]
        if min(abs(weights[column]), abs(eliminated[column, column])) < least:
            return False
    return True


@kernel
def _tied(line: Floats, entries: Indices) -> bool:
    for first in range(len(entries)):
        for second in range(first):
            if line[entries[first]] == line[entries[second]]:
                return True
    return False


@kernel
def _refit(
    design: Floats, line: Floats, witnesses: Indices, solution: Floats, tolerance: float
) -> int:
    """Count the witnesses that agree, and refit on them to shed the block's magnified rounding."""
    rank = len(solution)
    normal, step = np.empty((rank, rank + 1)), np.empty(rank)
    agreeing = 0
    for _ in range(REFITS):
        size, before, agreeing = 0.0, agreeing, 0
        for column in range(rank):
            size += abs(solution[column])
            for other in range(rank + 1):
                normal[column, other] = 0.0
        for entry in witnesses:
            residual = line[entry]
            for column in range(rank):
                residual -= design[entry, column] * solution[column]
            if abs(residual) <= tolerance * size:
                agreeing += 1
                for column in range(rank):
                    for other in range(rank):
                        normal[column, other] += design[entry, column] * design[entry, other]
                    normal[column, rank] += design[entry, column] * residual
        _eliminate(normal, step, tolerance)
        for column in range(rank):
            solution[column] += step[column]
        if agreeing <= before:
            break
    return agreeing
