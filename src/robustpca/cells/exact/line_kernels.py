"""The robust regression of one line (a row or a column) on a known factor.

Descend from a clipped start; where that finds no consensus, search: sample, score, refine.
`design` is (rank, entries) with orthonormal rows. A missing entry is NaN: it fails every
comparison, so it is never counted or kept. The steps share a file for numba's cache.
"""

import math
from typing import NamedTuple

import numpy as np

from robustpca.base.compiled import inlined, inner, kernel
from robustpca.base.types import Array, Flags, Floats

# An entry is an outlier beyond this many standard deviations: 6 normal entries in 100,000 are.
CUT = 4.0
# The fit leaves out more: beyond this, a cell is likelier a small error than noise.
FIT_CUT = 3.2
# A descent keeps the entries within this many levels; at 40% errors that is 3.5 deviations.
_LEVELS_KEPT = 3.5
# A consensus counts if fewer than this many as large are expected by chance.
_LOG_FALSE_ALARMS = math.log(1e-5)
# A search misses a consensus as large as the best so far with this chance.
_LOG_MISS = math.log(1e-4)
# Below this share of a direction's information, the kept entries no longer determine it.
_SINGULAR = 1e-10
# A smaller pivot is rounding error, and must not spread to the rest of the factor.
_NO_PIVOT = 1e-12
# Entries further out than this many times their line's size are all alike, and safe to square.
_FARTHEST = 1e100
# With less than this share, a noisy fit may rest on errors, and a search is worth its time.
_SOUND = 0.25
# A drawn entry must add this share of what an independent one would; a dark entry adds less.
_NEW = 0.1


class Scratch(NamedTuple):
    line: Floats
    residuals: Floats
    values: Floats
    kept: Flags
    picks: Array
    pool: Array
    gathered: Floats  # (rank, entries / 2 + 1)
    factor: Floats  # (rank, rank)
    vector: Floats
    trial: Floats


def scratch(rank: int, entries: int) -> Scratch:
    line, residuals, values = aligned(3, _whole_lines(entries))[:, :entries]
    picks, pool = np.empty((2, entries + 1), np.uint32)
    vector, trial = np.empty((2, rank))
    gathered, factor = aligned(rank, _whole_lines(entries // 2 + 1)), np.zeros((rank, rank))
    kept = np.zeros(entries, bool)
    return Scratch(line, residuals, values, kept, picks, pool, gathered, factor, vector, trial)


def aligned(rows: int, columns: int) -> Floats:
    """An empty array that starts on a cache line, so that no vector load spans two."""
    memory = np.empty(rows * columns + 8)
    start = -memory.__array_interface__["data"][0] % 64 // 8
    return memory[start : start + rows * columns].reshape(rows, columns)


def _whole_lines(count: int) -> int:
    return -(-count // 8) * 8


@kernel
def fit_lines(
    Y: Floats,
    weights: Floats,
    design: Floats,
    leverage: Floats,
    expected: Floats,
    rounding: float,
    clean_share: float,
    draws: int,
    warm: bool,
    coefficients: Floats,
    noise: Floats,
    kept: Array,
    identified: Flags,
    s: Scratch,
) -> None:
    """Fit each row of `Y * weights`, whose noise should be `expected`; fill the four results."""
    for i in range(Y.shape[0]):
        c = coefficients[i]
        unit = _load(Y[i], weights, clean_share, len(c), s)
        for k in range(len(c)):
            c[k] = c[k] / unit if warm else 0.0
        sigma = expected[i] / unit
        identified[i] = _fit(design, leverage, sigma, rounding, clean_share, draws, warm, c, s)
        deviation, kept[i] = _deviation(len(c), s)
        noise[i] = deviation * unit
        for k in range(len(c)):
            c[k] *= unit


@inner
def _load(line: Floats, weights: Floats, clean_share: float, rank: int, s: Scratch) -> float:
    """Copy the line in units of its own size, so that no square overflows; return the unit."""
    y = s.line
    for j in range(len(y)):
        y[j] = line[j] * weights[j]
    unit = _level(y, _position(clean_share, _count(y, np.inf), rank), 0.0, 1.0) or 1.0
    for j in range(len(y)):
        value = y[j] * (1.0 / unit)
        y[j] = _FARTHEST if abs(value) > _FARTHEST else value
    return unit


@inner
def _position(clean_share: float, observed: int, rank: int) -> int:
    """The residual at this place in sorted order is the level. A fit can zero `rank` of them."""
    return min(max(int(clean_share * observed + rank / 2), rank + 1), observed)


@inlined
def _fit(
    design: Floats,
    leverage: Floats,
    sigma: float,
    rounding: float,
    clean_share: float,
    draws: int,
    warm: bool,
    c: Floats,
    s: Scratch,
) -> bool:
    """Fit the loaded line; return whether a consensus identifies it."""
    rank, observed = len(c), _count(s.line, np.inf)
    position = _position(clean_share, observed, rank)
    if not warm:
        _start(design, position, observed, c, s)
    depth, found = position, False
    for attempt in range(2 if draws > 0 and observed > rank > 0 else 1):
        if attempt and _search(design, leverage, position, observed, sigma, rounding, draws, c, s):
            depth = rank + 1
        _descend(design, depth, sigma, rounding, c, s)
        found = _is_consensus(design, sigma, rounding, position, c, s)
        found = found and (sigma > 0.0 or _is_redundant(design, leverage, rounding, c, s))
        # A majority says nothing of a direction that only a few entries carry.
        if found and (sigma == 0.0 or _weakest_direction(s) * len(s.line) > _SOUND * observed):
            break
    # A line without a consensus at the expected noise is fitted at its own.
    for _ in range(int(sigma > 0.0) if found else 2):
        _settle(design, leverage, sigma if found else _deviation(rank, s)[0], c, s)
    return found


@inner
def _start(design: Floats, position: int, observed: int, c: Floats, s: Scratch) -> None:
    """A few steps on clipped residuals: far cheaper than refits, and no error can pull far."""
    rank, entries = design.shape
    residuals, values = s.residuals, s.values
    level = 1.0
    for turn in range(3 + rank // 6):
        _residuals(design, c, s)
        level = _level(residuals, position, 0.0, level if turn < 2 else level / 3)
        clip = _LEVELS_KEPT * level
        # Once the fit is near, what lies far from it should not pull at all.
        far = np.inf if turn < 2 else 2.0 * clip
        step = entries / max(_count(residuals, far), 0.75 * observed, 1.0)
        for j in range(entries):
            value = residuals[j]
            values[j] = step * min(max(value, -clip), clip) if abs(value) <= far else 0.0
        _add_products(design, values, entries, rank, c)


@inner
def _descend(
    design: Floats, position: int, sigma: float, rounding: float, c: Floats, s: Scratch
) -> None:
    """Refit on the entries near the fit, for as long as that brings them nearer."""
    residuals, kept = s.residuals, s.kept
    level = 0.05
    for step in range(16):
        _residuals(design, c, s)
        floor = _tolerance(sigma, rounding, c, len(kept)) / _LEVELS_KEPT
        before, level = level, _level(residuals, position, floor, level)
        if step > 0 and level <= floor and (sigma > 0.0 or _all_kept_agree(floor, s)):
            return
        if step > 2 and level > max(0.9 * before, floor):
            return
        if _keep(_LEVELS_KEPT * level, s) == 0 and step > 0:
            return
        _refit(design, c, s)
    _residuals(design, c, s)


@inlined
def _search(
    design: Floats,
    leverage: Floats,
    position: int,
    observed: int,
    sigma: float,
    rounding: float,
    draws: int,
    c: Floats,
    s: Scratch,
) -> bool:
    """Move `c` to the largest consensus that random subsets lead to; say if one was better."""
    rank, entries = design.shape
    trial, residuals = s.trial, s.residuals
    best = _count(residuals, _tolerance(sigma, rounding, c, entries))
    # Half of the draws come from the entries nearest the present fit, which are more often clean.
    near = _level(residuals, position, 0.0, 1.0)
    pool = s.pool
    front, back = 0, observed
    for j in range(entries):
        if abs(residuals[j]) <= near:
            pool[front] = j
            front += 1
        elif residuals[j] == residuals[j]:
            back -= 1
            pool[back] = j
    state = np.uint64(0x9E3779B97F4A7C15)  # the same for every line: its batch must not matter
    best_drawn, improved = rank, False
    for draw in range(draws):
        if draw == 0:
            for k in range(rank):
                trial[k] = c[k]
        else:
            state = _draw(design, leverage, pool, front if draw % 2 else observed, state, s)
            _residuals(design, trial, s)
            count = _count(residuals, 2.0 * _tolerance(sigma, rounding, trial, entries))
            if count <= best_drawn:
                if draw % 16 == 0 and draw > 2 * _draws_needed(best, observed, rank):
                    break
                continue
            best_drawn = count
        narrow = max(position // 3, rank + 2) if draw == 0 else rank + 1
        _descend(design, min(narrow, observed), sigma, rounding, trial, s)
        count = _count(residuals, _tolerance(sigma, rounding, trial, entries))
        if count > best and _is_consensus(design, sigma, rounding, position, trial, s):
            best, improved = count, True
            for k in range(rank):
                c[k] = trial[k]
    return improved


@inner
def _draw(
    design: Floats, leverage: Floats, pool: Array, choices: int, state: np.uint64, s: Scratch
) -> np.uint64:
    """Set `s.trial` to the exact fit through `rank` random entries that are independent."""
    rank = design.shape[0]
    trial, directions = s.trial, s.factor
    for k in range(rank):
        trial[k] = 0.0
    taken = 0
    for _ in range(4 * rank + 60):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        j = pool[((state >> np.uint64(32)) * np.uint64(choices)) >> np.uint64(32)]
        gap = s.line[j]
        for k in range(rank):
            directions[taken, k] = design[k, j]
            gap -= design[k, j] * trial[k]
        for earlier in range(taken):
            overlap = 0.0
            for k in range(rank):
                overlap += directions[earlier, k] * directions[taken, k]
            for k in range(rank):
                directions[taken, k] -= overlap * directions[earlier, k]
        new = 0.0
        for k in range(rank):
            new += directions[taken, k] ** 2
        if new > _NEW * max(leverage[j], rank / len(leverage) / 10) / rank:
            for k in range(rank):
                trial[k] += directions[taken, k] * gap / new
                directions[taken, k] /= math.sqrt(new)
            taken += 1
            if taken == rank:
                break
    return state


@inner
def _draws_needed(clean: int, observed: int, rank: int) -> float:
    chance = 1.0
    for k in range(rank):
        chance *= (max(clean, rank + 1) - k) / (observed - k)
    return -_LOG_MISS / chance


@inner
def _is_consensus(
    design: Floats, sigma: float, rounding: float, position: int, c: Floats, s: Scratch
) -> bool:
    """Do more entries agree with the fit than chance could bring together?"""
    rank, entries = design.shape
    tolerance = _tolerance(sigma, rounding, c, entries)
    count, observed = _count(s.residuals, tolerance), _count(s.residuals, np.inf)
    if count <= rank:
        return False
    if sigma > 0.0 and _count(s.residuals, 1.2 * sigma) >= position:
        return True
    if count == observed or (sigma == 0.0 and count >= max(position, rank + 3)):
        return True
    if tolerance == 0.0:  # The fit is zero: only the share of zeros can tell.
        return count >= position
    chance = tolerance / _level(s.residuals, (count + observed + 1) // 2, tolerance, 1.0)
    subsets = math.lgamma(observed + 1) - math.lgamma(observed - count + 1)
    subsets -= math.lgamma(rank + 1) + math.lgamma(count - rank + 1)
    return subsets + (count - rank) * math.log(chance) < _LOG_FALSE_ALARMS


@inlined
def _is_redundant(design: Floats, leverage: Floats, rounding: float, c: Floats, s: Scratch) -> bool:
    """Do the agreeing entries fix every coefficient, even with any one of them taken away?"""
    tolerance = _tolerance(0.0, rounding, c, len(leverage))
    if not _all_kept_agree(tolerance, s):
        _keep(tolerance, s)
        _refit(design, c, s)
        _residuals(design, c, s)
    # An entry that alone fixes a direction has at least the smallest eigenvalue as its leverage.
    least = 0.99 * _weakest_bound(leverage, s)
    for j in range(len(leverage)):
        if leverage[j] > least and s.kept[j] and _leverage(design, j, s) > 1.0 - 1e-5:
            return False
    return least > _SINGULAR


@inlined
def _settle(design: Floats, leverage: Floats, sigma: float, c: Floats, s: Scratch) -> None:
    """Least squares on every entry whose studentised residual is within the cut."""
    residuals, kept, values = s.residuals, s.kept, s.values
    limit = (FIT_CUT * sigma) ** 2
    for _ in range(5):
        weakest = _weakest_direction(s)
        strong = 0
        for j in range(len(kept)):
            values[j] = leverage[j]
            strong += leverage[j] > 0.5 * weakest
        if strong:
            for j in range(len(kept)):
                if leverage[j] > 0.5 * weakest:
                    values[j] = _leverage(design, j, s)
        moved = 0.0
        for j in range(len(kept)):
            variance = max(1.0 - values[j], 1e-6) if kept[j] else 1.0 + values[j]
            keep = residuals[j] ** 2 <= limit * variance
            moved += values[j] if keep != kept[j] else 0.0
            kept[j] = keep
        if moved * FIT_CUT**2 <= 0.02 * len(c):  # the fit would move by 2% of its own variance
            return
        _refit(design, c, s)
        _residuals(design, c, s)


@inner
def _tolerance(sigma: float, rounding: float, c: Floats, entries: int) -> float:
    size = 0.0
    for k in range(len(c)):
        size += c[k] ** 2
    return max(CUT * sigma, rounding * math.sqrt(size / entries))


@inner
def _deviation(rank: int, s: Scratch) -> tuple[float, int]:
    """The kept entries' standard deviation, and their number."""
    residuals, kept = s.residuals, s.kept
    total, count = 0.0, 0
    for j in range(len(kept)):
        total += residuals[j] ** 2 if kept[j] else 0.0
        count += kept[j]
    return math.sqrt(total / max(count - rank, 1)), count


@inner
def _residuals(design: Floats, c: Floats, s: Scratch) -> None:
    residuals, y = s.residuals, s.line
    rank, entries = design.shape
    for j in range(entries):
        residuals[j] = y[j]
    for k in range(0, rank - 3, 4):
        first, second, third, fourth = c[k], c[k + 1], c[k + 2], c[k + 3]
        for j in range(entries):
            pair = first * design[k, j] + second * design[k + 1, j]
            residuals[j] -= pair + third * design[k + 2, j] + fourth * design[k + 3, j]
    for k in range(rank - rank % 4, rank):
        weight = c[k]
        for j in range(entries):
            residuals[j] -= weight * design[k, j]


@inner
def _add_products(matrix: Floats, vector: Floats, length: int, rows: int, totals: Floats) -> None:
    """totals[:rows] += matrix[:rows, :length] @ vector[:length], four rows at a time."""
    for k in range(0, rows - 3, 4):
        first = second = third = fourth = 0.0
        for j in range(length):
            first += matrix[k, j] * vector[j]
            second += matrix[k + 1, j] * vector[j]
            third += matrix[k + 2, j] * vector[j]
            fourth += matrix[k + 3, j] * vector[j]
        totals[k] += first
        totals[k + 1] += second
        totals[k + 2] += third
        totals[k + 3] += fourth
    for k in range(rows - rows % 4, rows):
        total = 0.0
        for j in range(length):
            total += matrix[k, j] * vector[j]
        totals[k] += total


@inner
def _count(values: Floats, limit: float) -> int:
    count = 0
    for j in range(len(values)):
        count += abs(values[j]) <= limit
    return count


@inner
def _all_kept_agree(limit: float, s: Scratch) -> bool:
    residuals, kept = s.residuals, s.kept
    strays = 0
    for j in range(len(kept)):
        strays += kept[j] & (abs(residuals[j]) > limit)
    return strays == 0


@inner
def _keep(limit: float, s: Scratch) -> int:
    """Keep the entries within `limit`; return how many changed sides."""
    residuals, kept = s.residuals, s.kept
    changed = 0
    for j in range(len(kept)):
        keep = abs(residuals[j]) <= limit
        changed += keep != kept[j]
        kept[j] = keep
    return changed


@inner
def _level(values: Floats, position: int, floor: float, guess: float) -> float:
    """About the `position`-th smallest |value|, or `floor`; by counting, which vectorises."""
    if _count(values, floor) >= position:
        return floor
    low, high = max(floor, 1e-300), 1e300
    level, leap = guess if guess > low else 2.0 * low, 2.0
    for step in range(48):
        count = _count(values, level)
        if count >= position:
            high = level
        else:
            low = level
        if position <= count <= position + position // 6 or high < 1.1 * low:
            break
        # Near zero the count is proportional to the level. Failing that, leap, then bisect.
        if step < 3:
            level *= (1.08 * position + 0.5) / (count + 0.5)
        else:
            level *= leap if count < position else 1.0 / leap
            leap *= leap
        if not low < level < high:
            level = math.sqrt(low) * math.sqrt(high)
    return high


@inner
def _refit(design: Floats, c: Floats, s: Scratch) -> None:
    """Least squares on the kept entries. Leaves the Cholesky factor of their Gram matrix."""
    rank, entries = design.shape
    y, kept, values = s.line, s.kept, s.values
    picks, gathered, factor = s.picks, s.gathered, s.factor
    count = 0
    for j in range(entries):
        values[j] = y[j] if kept[j] else 0.0
        count += kept[j]
    # The whole Gram matrix is the identity, so sum over the smaller of the two groups.
    downdate = 2 * count > entries
    picked = 0
    for j in range(entries):
        picks[np.uint64(picked)] = j
        picked += kept[j] != downdate
    for a in range(rank):
        c[a] = 0.0
        row = factor[a]
        for j in range(picked):
            gathered[a, j] = design[a, picks[j]]
        for b in range(a + 1):
            row[b] = 0.0
        _add_products(gathered, gathered[a], picked, a + 1, row)
        for b in range(a + 1):
            total = (a == b) - row[b] if downdate else row[b]
            for k in range(b):
                total -= row[k] * factor[b, k]
            if b == a:  # The diagonal is stored inverted.
                row[b] = 1.0 / math.sqrt(max(total, _NO_PIVOT))
            else:
                row[b] = total * factor[b, b] if factor[b, b] ** 2 < 0.5 / _NO_PIVOT else 0.0
    _add_products(design, values, entries, rank, c)
    _forward(factor, c)
    _backward(factor, c)


@inner
def _weakest_direction(s: Scratch) -> float:
    """About the smallest eigenvalue of the kept entries' Gram matrix, by inverse iteration."""
    vector = s.vector
    for k in range(len(vector)):
        vector[k] = 1.0 + 0.618 * k % 1.0
    before = after = 1.0
    for _ in range(2):
        _forward(s.factor, vector)
        _backward(s.factor, vector)
        before, after = after, 0.0
        for k in range(len(vector)):
            after += vector[k] ** 2
    return math.sqrt(before / after) if len(vector) else 1.0


@inner
def _weakest_bound(leverage: Floats, s: Scratch) -> float:
    """A sure lower bound on that eigenvalue: the others' product is at most their mean's power."""
    rank, kept = len(s.vector), s.kept
    trace = 0.0
    for j in range(len(kept)):
        trace += leverage[j] if kept[j] else 0.0
    bound = 0.0
    for _ in range(3):
        mean = min((trace - bound) / max(rank - 1, 1), 1.0) if rank > 1 else 1.0
        bound = mean
        for k in range(rank):
            bound /= mean * s.factor[k, k] ** 2
    return bound


@inner
def _leverage(design: Floats, entry: int, s: Scratch) -> float:
    vector = s.vector
    for k in range(len(vector)):
        vector[k] = design[k, entry]
    _forward(s.factor, vector)
    total = 0.0
    for k in range(len(vector)):
        total += vector[k] ** 2
    return total


@inner
def _forward(factor: Floats, vector: Floats) -> None:
    for a in range(len(vector)):
        total = vector[a]
        for k in range(a):
            total -= factor[a, k] * vector[k]
        vector[a] = total * factor[a, a]


@inner
def _backward(factor: Floats, vector: Floats) -> None:
    for a in range(len(vector) - 1, -1, -1):
        solved = vector[a] * factor[a, a]
        vector[a] = solved
        for k in range(a):
            vector[k] -= factor[a, k] * solved
