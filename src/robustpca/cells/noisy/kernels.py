"""One row under the factor model: its scores, its scale, and which of its cells are errors.

Everything is in units of each column's noise. A missing cell is NaN, which fails every comparison.
The steps share a file for numba's cache.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from robustpca.base.compiled import inner, kernel
from robustpca.base.types import Flags, Floats, Indices

# Cells further out than this are all alike, and safe to square.
_FARTHEST = 1e100
# A row whose median cell is more squared deviations off than this may have many errors.
_SUSPECT = 2.0
# A fit is not redone if that would move its scores by this share of their own variance.
_NEGLIGIBLE = 0.02


class Cuts(NamedTuple):
    """When a cell is an error: past `least` to `most` squared deviations of its prediction."""

    least: float
    slope: float
    most: float
    freedom: float  # of the prior on a row's scale


class Whitened(NamedTuple):
    """A model, laid out for the kernel."""

    mean: Floats
    weights: Floats  # 1 / noise; NaN for a column to ignore
    half_step: Floats
    noise_share: Floats  # the noise's part in the column's whole variance
    loadings: Floats  # (rank, columns)
    by_column: Floats  # (columns, rank)
    gram: Floats
    precision: Floats  # of each score in a complete row
    leverage: Floats  # in a complete row
    heavy: Indices  # the columns whose leverage is worked out for each row
    heavy_loadings: Floats
    most_thinned: float  # with more cells than this for each clean one, every column is heavy


class RowFits(NamedTuple):
    scores: Floats
    products: Floats  # the expected products of a row's scores and a 1: their lower triangle
    scale: Floats
    squares: Floats  # the sum of the clean cells' squared residuals
    spare: Floats  # their degrees of freedom
    kept: Floats  # their number
    seen: Floats  # that of all cells with a value
    clean: Flags
    residuals: Floats
    leverage: Floats

    def at(self, rows: Indices | slice) -> "RowFits":
        fields: list[Any] = [field[rows] for field in self]
        return RowFits(*fields)


class Workspace(NamedTuple):
    row: Floats
    surprise: Floats  # each cell's squared deviations from its prediction, at a scale of 1
    work: Floats
    sums: Floats
    gram: Floats  # of the loadings in `counted`
    root: Floats  # its Cholesky factor, with the diagonal inverted
    inverse: Floats  # that factor's inverse, transposed
    vector: Floats
    counted: Flags
    marks: Flags
    changes: Indices
    gathered: Floats  # the loadings of some of those
    zeros: Floats


def workspace(rank: int, width: int) -> Workspace:
    row, surprise, work, sums, zeros = np.zeros((5, width))
    gram, root, inverse = np.zeros((3, rank, rank))
    vector, gathered = np.empty(rank), np.empty((rank, 136))
    (counted, marks), changes = np.empty((2, width), bool), np.empty(width + 1, np.intp)
    lines = row, surprise, work, sums
    return Workspace(*lines, gram, root, inverse, vector, counted, marks, changes, gathered, zeros)


@kernel
def fit_rows(
    X: Floats, model: Whitened, cuts: Cuts, steps: int, trust: Floats, out: RowFits, w: Workspace
) -> None:
    """Fit each row to its clean cells and judge the cells again, up to `steps` times.

    The start is `out.clean` if `trust` is empty. Otherwise it is the cells near `out.scores`, whose
    predictions have these precisions.
    """
    surprise = w.surprise
    for i in range(len(X)):
        clean, scores = out.clean[i], out.scores[i]
        residuals, leverage = out.residuals[i], out.leverage[i]
        seen = _load(X[i], model.mean, model.weights, w.row)
        if len(trust):
            _subtract(w.row, model.loadings, scores, surprise)
            for j in range(len(trust)):
                surprise[j] = surprise[j] ** 2 * trust[j]
            _keep_within(surprise, 10.0 * _above_half(surprise, seen), clean)
        step, level, afresh = 0, np.inf if seen > 3 * len(scores) + 6 else 0.0, True
        while True:
            _update_gram(model, clean, afresh, w)
            _solve(model, clean, scores, residuals, w)
            _leverages(model, clean, leverage, w)
            squares, spare, kept = _measure(residuals, leverage, clean, surprise)
            out.squares[i], out.spare[i], out.kept[i], out.seen[i] = squares, spare, kept, seen
            for a in range(len(scores)):
                squares += scores[a] ** 2
            before, level, afresh = level, _above_half(surprise, seen), False
            # Many errors would pass for a large scale, but they cannot move the median.
            ceiling = (cuts.freedom + 2.0 * seen * level) / (cuts.freedom + seen)
            out.scale[i] = min(_scale(cuts, squares, kept), ceiling)
            if _SUSPECT < level < before:
                # Concentrate on the nearer cells for as long as that brings them nearer.
                _keep_within(surprise, 2.0 * level, clean)
                continue
            step, level = step + 1, 0.0
            if step > steps or not _judge(model, cuts, squares, kept, ceiling, leverage, clean, w):
                break
        if out.products.shape[1]:
            _expected_products(scores, out.scale[i], out.products[i], w)


@kernel
def trim(
    X: Floats,
    model: Whitened,
    cuts: Cuts,
    trust: Floats,
    fit: Floats,
    scale: Floats,
    shares: Floats,
) -> None:
    """Overwrite a rough `fit` with the residuals, and 0 for errors. Give each row's scale and share
    of clean cells. As in `fit_rows`, the predictions have the precisions `trust`."""
    surprise, mean, weights = np.empty(len(trust)), model.mean, model.weights
    for i in range(len(X)):
        row, values, seen = fit[i], X[i], 0
        for j in range(len(row)):
            row[j] = (values[j] - mean[j]) * weights[j] - row[j]
            surprise[j] = row[j] ** 2 * trust[j]
            seen += row[j] == row[j]
        limit, squares, kept = 10.0 * _above_half(surprise, seen), 0.0, 0
        for j in range(len(row)):
            row[j] = row[j] if surprise[j] <= limit else 0.0
            squares, kept = squares + row[j] ** 2, kept + (surprise[j] <= limit)
        scale[i], shares[i] = _scale(cuts, squares, kept), kept / len(row)


@kernel
def sum_stepped(
    residuals: Floats,
    moves: Floats,
    leverage: Floats,
    weights: Floats,
    shares: Floats,
    sums: Floats,
) -> None:
    """`sum_clean`, for trimmed residuals whose fit `moves`."""
    for i in range(len(residuals)):
        weight, used, thinned = weights[i], 1.0 * (weights[i] > 0.0), 1.0 / max(shares[i], 1e-9)
        for j in range(residuals.shape[1]):
            clean = 1.0 if residuals[i, j] != 0.0 else 0.0
            residual = residuals[i, j] = (residuals[i, j] - moves[i, j]) * clean
            sums[0, j] += weight * clean
            sums[1, j] += weight * residual * residual
            sums[2, j] += used * clean * max(1.0 - leverage[j] * thinned, 0.0)


@kernel
def sum_clean(
    residuals: Floats, leverage: Floats, clean: Flags, weights: Floats, sums: Floats
) -> None:
    """Zero the other residuals. Add up each column's weights, squares and degrees of freedom."""
    for i in range(len(clean)):
        weight, used = weights[i], 1.0 * (weights[i] > 0.0)
        for j in range(clean.shape[1]):
            residual = residuals[i, j] if clean[i, j] else 0.0
            residuals[i, j] = residual
            sums[0, j] += weight * clean[i, j]
            sums[1, j] += weight * residual * residual
            sums[2, j] += used * clean[i, j] * max(1.0 - leverage[i, j], 0.0)


@inner
def _load(values: Floats, mean: Floats, weights: Floats, row: Floats) -> int:
    seen = 0
    for j in range(len(row)):
        value = (values[j] - mean[j]) * weights[j]
        row[j] = _FARTHEST if abs(value) > _FARTHEST else value
        seen += value == value
    return seen


@inner
def _keep_within(surprise: Floats, limit: float, clean: Flags) -> None:
    for j in range(len(clean)):
        clean[j] = surprise[j] <= limit


@inner
def _measure(
    residuals: Floats, leverage: Floats, clean: Flags, surprise: Floats
) -> tuple[float, float, float]:
    """Set each cell's surprise. Sum the clean ones' squares, degrees of freedom and number."""
    squares = spare = kept = 0.0
    for j in range(len(clean)):
        own, counts = leverage[j], 1.0 * clean[j]
        left = 1.0 - own if own < 1.0 - 1e-12 else 1e-12
        surprise[j] = residuals[j] ** 2 / (counts * left + (1.0 - counts) * (1.0 + own))
        spare += counts * left
        kept += counts
    # Apart, as a loop with several choices gets no vector instructions.
    for j in range(len(clean)):
        residual = residuals[j]
        squares += (residual if clean[j] else 0.0) ** 2
    return squares, spare, kept


@inner
def _scale(cuts: Cuts, squares: float, count: float) -> float:
    """The posterior scale, but no row counts as quieter than the typical one."""
    return max((cuts.freedom + squares) / (cuts.freedom + count), 1.0)


@inner
def _above_half(values: Floats, count: int) -> float:
    """A power of 2, from 1, with half of the values under it. Counting vectorises."""
    level = 1.0
    while True:
        under = 0
        for j in range(len(values)):
            under += values[j] <= level
        if 2 * under >= count or level > 1e290:
            return level
        level *= 2.0 if 8 * under >= count else 8.0


@inner
def _judge(
    model: Whitened,
    cuts: Cuts,
    squares: float,
    kept: float,
    ceiling: float,
    leverage: Floats,
    clean: Flags,
    w: Workspace,
) -> bool:
    """Drop the errors and readmit the rest; say whether that calls for another fit."""
    surprise, whole = w.surprise, min(_scale(cuts, squares, kept), ceiling)
    doubtful = w.changes[: _list_doubtful(model, cuts.least, cuts.most * whole, clean, w)]
    worst = worst_odds = 0.0
    for j in doubtful:
        if (surprise[j] > worst) & clean[j]:
            worst, worst_odds = surprise[j], leverage[j] / max(1.0 - leverage[j], 1e-12)
    least = cuts.least * min(_scale(cuts, max(squares - worst, 0.0), kept - 1.0), whole)
    moved = 0.0
    for j in doubtful:
        if clean[j] & (surprise[j] <= least):
            continue
        variance, scale = 1.0 + leverage[j], whole
        if clean[j]:
            # A cell has no say in the scale that it is judged by.
            variance = 1.0 / max(1.0 - leverage[j], 1e-12)
            scale = min(_scale(cuts, max(squares - surprise[j], 0.0), kept - 1.0), ceiling)
        beyond = max(math.sqrt(surprise[j]) - model.half_step[j] / math.sqrt(variance), 0.0)
        excess = beyond**2 / scale
        wrong = excess > cuts.least
        if wrong and excess < cuts.most:
            narrowing = -math.log(scale * variance * model.noise_share[j])
            wrong = excess > cuts.least + cuts.slope * narrowing
        if clean[j] and wrong:
            # The worst cell shows in the others too. One that may be its echo waits its turn.
            clean[j] = surprise[j] < min(4.0 * worst_odds * leverage[j] * variance, 1.0) * worst
        elif not (clean[j] or wrong):
            clean[j] = True
        else:
            continue
        moved += (leverage[j] + 1.0 / len(clean)) * surprise[j] / scale
    return moved > _NEGLIGIBLE * (len(w.gram) + 1)


@inner
def _list_doubtful(model: Whitened, least: float, most: float, clean: Flags, w: Workspace) -> int:
    """Put into `w.changes` the few cells whose verdict may change, and count them."""
    surprise, half_step, marks, changes, count = w.surprise, model.half_step, w.marks, w.changes, 0
    # Two loops without a branch, of which the first takes vector instructions.
    for j in range(len(clean)):
        near = surprise[j] < 2.0 * (most + half_step[j] ** 2)
        marks[j] = (clean[j] & (surprise[j] > least)) | (~clean[j] & near)
    for j in range(len(clean)):
        changes[np.uint64(count)] = j
        count += marks[j]
    return count


@inner
def _update_gram(model: Whitened, clean: Flags, afresh: bool, w: Workspace) -> None:
    rank, width = model.loadings.shape
    gram, counted, most = w.gram, w.counted, False
    if afresh:
        count = 0
        for j in range(width):
            count += clean[j]
        most = 2 * count > width
        for j in range(width):
            counted[j] = most
        for a in range(rank):
            for b in range(rank):
                gram[a, b] = model.gram[a, b] if most else 0.0
    changes, gathered = w.changes, w.gathered
    for joining in (False, True):
        changed = 0
        for j in range(width if joining else width * (not afresh or most)):
            changes[np.uint64(changed)] = j
            changed += (counted[j] != joining) & (clean[j] == joining)
        for first in range(0, changed, gathered.shape[1]):
            size = min(changed - first, gathered.shape[1])
            for place in range(size):
                for a in range(rank):
                    gathered[a, place] = model.by_column[changes[first + place], a]
            for a in range(rank):
                _products(gathered, gathered[a], size, a + 1, w.vector)
                for b in range(a + 1):
                    gram[a, b] += w.vector[b] if joining else -w.vector[b]
        if afresh and most:
            break
    for j in range(width):
        counted[j] = clean[j]


@inner
def _products(matrix: Floats, vector: Floats, length: int, rows: int, totals: Floats) -> None:
    """totals[:rows] = matrix[:rows, :length] @ vector[:length], four rows at a time."""
    for a in range(0, rows - 3, 4):
        first = second = third = fourth = 0.0
        for j in range(length):
            first += matrix[a, j] * vector[j]
            second += matrix[a + 1, j] * vector[j]
            third += matrix[a + 2, j] * vector[j]
            fourth += matrix[a + 3, j] * vector[j]
        totals[a], totals[a + 1], totals[a + 2], totals[a + 3] = first, second, third, fourth
    for a in range(rows - rows % 4, rows):
        total = 0.0
        for j in range(length):
            total += matrix[a, j] * vector[j]
        totals[a] = total


@inner
def _subtract(start: Floats, matrix: Floats, weights: Floats, result: Floats) -> None:
    """result = start − weights @ matrix[: len(weights)], four rows at a time."""
    count, width = len(weights), len(result)
    for j in range(width):
        result[j] = start[j]
    for a in range(0, count - 3, 4):
        first, second, third, fourth = weights[a], weights[a + 1], weights[a + 2], weights[a + 3]
        for j in range(width):
            pair = first * matrix[a, j] + second * matrix[a + 1, j]
            result[j] -= pair + third * matrix[a + 2, j] + fourth * matrix[a + 3, j]
    for a in range(count - count % 4, count):
        weight = weights[a]
        for j in range(width):
            result[j] -= weight * matrix[a, j]


@inner
def _solve(model: Whitened, clean: Flags, scores: Floats, residuals: Floats, w: Workspace) -> None:
    """Ridge regression on the clean cells. The ridge is the prior on the scores."""
    rank, width = model.loadings.shape
    root, inverse, work = w.root, w.inverse, w.work
    # Column by column, so that no entry waits for the one before it.
    for b in range(rank):
        _products(root[b:], root[b], b, rank - b, w.vector)
        pivot = root[b, b] = 1.0 / math.sqrt(max(w.gram[b, b] + 1.0 - w.vector[0], 1.0))
        for a in range(b + 1, rank):
            root[a, b] = (w.gram[a, b] - w.vector[a - b]) * pivot
    for a in range(rank):
        _products(inverse, root[a], a, a, w.vector)
        for b in range(a):
            inverse[b, a] = -w.vector[b] * root[a, a]
        inverse[a, a] = root[a, a]
    row, vector = w.row, w.vector
    for j in range(width):
        value = row[j]
        work[j] = value if clean[j] else 0.0
    _products(model.loadings, work, width, rank, vector)
    for a in range(rank):
        total = vector[a]
        for c in range(a):
            total -= root[a, c] * vector[c]
        vector[a] = total * root[a, a]
    for a in range(rank - 1, -1, -1):
        total = scores[a] = vector[a] * root[a, a]
        for c in range(a):
            vector[c] -= root[a, c] * total
    _subtract(row, model.loadings, scores, residuals)


@inner
def _leverages(model: Whitened, clean: Flags, leverage: Floats, w: Workspace) -> None:
    """Exact for the heavy cells. A light cell's is that in a complete row, over the clean share."""
    width, kept = len(clean), 0
    for j in range(width):
        kept += clean[j]
    thinned = width / max(kept, 1)
    # A row may have lost the few cells that carry one direction. Its scores' variances show that.
    inflation = 0.0
    for a in range(len(w.gram)):
        for b in range(a, len(w.gram)):
            inflation += w.inverse[a, b] ** 2 * model.precision[a]
    every = thinned > model.most_thinned or inflation > (len(w.gram) + 2.0) * thinned
    every |= len(model.heavy) == width
    loadings = model.loadings if every else model.heavy_loadings
    (rank, count), work, sums = loadings.shape, w.work, leverage if every else w.sums
    for j in range(count):
        sums[j] = 0.0
    for a in range(rank if count else 0):
        for b in range(a + 1):
            w.vector[b] = w.inverse[b, a]
        _subtract(w.zeros, loadings, w.vector[: a + 1], work[:count])
        for j in range(count):
            sums[j] += work[j] ** 2
    if not every:
        for j in range(width):
            own = model.leverage[j] * thinned
            leverage[j] = own if clean[j] else own * (1.0 + own)
        for j in range(count):
            leverage[model.heavy[j]] = sums[j]


@inner
def _expected_products(scores: Floats, scale: float, triangle: Floats, w: Workspace) -> None:
    rank, place = len(scores), 0
    for a in range(rank):
        _products(w.inverse, w.inverse[a], rank, a + 1, w.vector)
        for b in range(a + 1):
            triangle[place + b] = scale * w.vector[b] + scores[a] * scores[b]
        place += a + 1
    for b in range(rank):
        triangle[place + b] = scores[b]
    triangle[place + rank] = 1.0
