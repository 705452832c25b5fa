"""Follow a camera that shakes, drifts or pans."""

import cv2
import numpy as np
from scipy import fft

from robustpca.base.threads import parallel_map
from robustpca.base.types import Floats
from robustpca.stats.robust import median
from robustpca.video import settings
from robustpca.video.filters import blur, dilate, grey, window

# In a smaller picture, noise matches at some shift by chance.
_SHORTEST_SIDE = 28
_NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)


def track_shifts(frames: Floats) -> Floats:
    """How far the scene has moved in each frame from its commonest place, rows first."""
    if min(shape := frames.shape[1:3]) < _SHORTEST_SIDE:
        return np.zeros((len(frames), 2))
    details = parallel_map(detail, frames)
    shifts = _follow(details, moving=False)
    # Waves and leaves can lead from one frame to the next, but not to frames further off.
    votes = np.zeros(3)
    for first in range(len(frames) - 1):
        moves = shifts[first] - shifts[first : first + len(frames) // 8 + 2]
        lag = np.flatnonzero((3 * np.abs(moves) < shape).all(axis=1))[-1]  # with enough overlap
        if moves[lag].any():
            moved = window(details[first], moves[lag], shape)
            votes += _votes(details[first], moved, details[first + lag])
    gained, lost, needed = votes
    if gained <= max(4 * lost, needed):
        return np.zeros_like(shifts)
    shifts = _follow(details, moving=True)
    if _flows(grey(frames), shifts):
        return np.zeros_like(shifts)
    return shifts - shifts[np.abs(shifts[:, None] - shifts).sum(axis=(1, 2)).argmin()]


def _flows(frames: Floats, shifts: Floats) -> bool:
    """Whether what moves is a specimen: spots on a plain ground that travel far, or mingle."""
    shape, middle = frames.shape[1:], len(frames) // 2
    level = np.nan_to_num(median(frames[middle]))
    smooth = blur(np.nan_to_num(frames[middle], nan=level).astype(np.float32))
    if not (_spots_on_plain_ground(smooth) or _spots_on_plain_ground(-smooth)):
        return False
    travel = median(shifts[-5:], 0) - median(shifts[:5], 0)
    if (np.abs(travel) > settings.FLOW * np.array(shape)).any():
        return True
    steps = np.diff(shifts, axis=0)
    if np.vdot(steps[1:], steps[:-1]) < -settings.SHAKE * len(steps):  # No flow goes to and fro.
        return False

    def likeness(index: int) -> float:
        pair = frames[0], window(frames[index], shifts[index] - shifts[0], shape)
        first, other = (np.nan_to_num(blur(one) - blur(one, 4)) for one in pair)
        first = first * (other != 0)
        return float(
            np.vdot(first, other) / (np.linalg.norm(first) * np.linalg.norm(other) + 1e-30)
        )

    return likeness(-1) < settings.RIGID * likeness(1)


def _spots_on_plain_ground(picture: Floats) -> bool:
    side = min(picture.shape) // 8
    ground = dilate(-dilate(-picture, side), side)
    height = np.quantile(picture - ground, 0.99)
    even = np.ptp(np.quantile(ground, [0.2, 0.8])) < settings.PLAIN * height
    return bool(even and np.quantile(picture - ground, 0.3) < settings.PLAIN * height)


def _follow(details: list[Floats], moving: bool) -> Floats:
    """Frames are compared with a key frame while they resemble it, so that errors don't add up."""
    shifts, key, at_first = np.zeros((len(details), 2)), 0, 1.0
    for index, seen in enumerate(details[1:], 1):
        shift = find_shift(details[key], seen, shifts[index - 1] - shifts[key], moving)
        shifts[index] = shifts[key] + shift
        alike = float(np.mean(tile_misfits(window(details[key], -shift, seen.shape), seen) < 0.3))
        at_first = alike if index == key + 1 else at_first
        if alike <= 0.6 * at_first:
            key = index
    return shifts


def detail(picture: Floats) -> Floats:
    """What alignment goes by: a picture without its noise, its lighting and its contrast."""
    values = grey(picture).astype(np.float32)
    missing = np.isnan(values)
    values[missing], known = 0, 1 - missing.astype(np.float32)
    # Hot pixels stay on the sensor, and would hold the scene in place.
    np.minimum(values, cv2.dilate(values, _NEIGHBOURS), out=values)
    fine, coarse = (blur(values, width) / blur(known, width).clip(1e-9) for width in (0.8, 3))
    fine = (fine - coarse) * known
    # A strong object must not outweigh the faint texture of the scene.
    strength = blur(np.abs(fine), 3)
    return np.where(missing, np.nan, fine / (strength + strength.mean() / 2 + 1e-6))


def find_shift(reference: Floats, seen: Floats, guess: Floats, moving: bool) -> Floats:
    """How far the scene of `reference` has moved in `seen`, both from `detail`.

    It is `guess` unless much of the picture speaks for another shift. A camera that is known to be
    `moving` needs less for a small step.
    """
    sides = np.array(seen.shape)
    if sides.min() < _SHORTEST_SIDE:
        return guess
    expected = window(reference, -guess, seen.shape)
    taper = cv2.createHanningWindow(seen.shape[::-1], cv2.CV_32F)
    before, after = (fft.rfft2(np.where(one == one, one, 0) * taper) for one in (expected, seen))
    peak = np.unravel_index(fft.irfft2(before.conj() * after, seen.shape).argmax(), seen.shape)
    shift = guess + (peak + sides // 2) % sides - sides // 2
    for _ in range(6):
        step = _gauss_newton(window(reference, -shift, seen.shape), seen)
        shift = shift + step
        if np.abs(step).max() < 0.03:
            break
    if np.abs(shift - guess).max() < 0.05:
        return guess
    moved, stayed, needed = _votes(expected, window(reference, -shift, seen.shape), seen)
    creeps = moving and np.abs(shift - guess).max() < 1 and moved >= stayed
    if not creeps and moved <= max(2 * stayed, needed):
        return guess
    return np.where(np.abs(shift - shift.round()) < 0.03, shift.round(), shift)


def _gauss_newton(expected: Floats, seen: Floats) -> Floats:
    """A step towards the shift, in which the parts that differ most count least."""
    both, residual = (expected + seen) / 4, seen - expected
    slopes = np.array([cv2.Sobel(both, -1, *order, ksize=1) for order in [(0, 1), (1, 0)]])
    unknown = np.isnan(slopes[0] + slopes[1] + residual)
    residual[unknown] = slopes[:, unknown] = 0
    energy, slopes = blur(residual**2, 1.5).ravel(), slopes.reshape(2, -1)
    weighted = slopes / (energy + np.median(energy[::31]) + 1e-3)
    normal = weighted @ slopes.T
    normal += (1e-4 * normal.trace() + 1e-9) * np.eye(2, dtype=np.float32)
    return -np.linalg.solve(normal, weighted @ residual.ravel()).clip(-1, 1)


def _votes(unmoved: Floats, moved: Floats, seen: Floats) -> tuple[int, int, float]:
    """The tiles that are clearly better moved, those that are better not, and how many must be."""
    before, after = tile_misfits(unmoved, seen), tile_misfits(moved, seen)
    better, tiles = after < 0.6 * before, np.sum(before >= 0)
    # Between the stars of a sparse field, tiles have nothing to say. The rest must then fit well.
    telling = np.sum(np.minimum(before, after) < 0.5)
    few = max(settings.MOVED_TILES * telling, settings.FEWEST_TILES * tiles)
    needed = few if np.sum(better & (after < 0.3)) > few else settings.MOVED_TILES * tiles
    return int(np.sum(better)), int(np.sum(before < 0.6 * after)), float(needed)


def tile_misfits(expected: Floats, seen: Floats) -> Floats:
    """One minus the correlation, in each of up to 8×8 tiles. A flat tile has none."""
    terms = np.array([expected * seen, expected**2, seen**2, np.ones_like(seen)])
    terms[:, np.isnan(terms[0])] = 0
    tiles = np.clip(np.array(seen.shape[::-1]) // 14, 3, 8).tolist()
    product, first, second, known = (
        cv2.resize(term, tiles, interpolation=cv2.INTER_AREA) for term in terms
    )
    return np.where(known > 0.2, 1 - product / np.sqrt(first * second + 1e-4), np.nan)
