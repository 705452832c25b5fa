"""Separate a recording that is read in two passes and never held whole."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robustpca.base.errors import InputError, UnreliableWarning
from robustpca.base.seeds import seed_from
from robustpca.base.types import Array, Flags, Floats, Progress, no_progress
from robustpca.video import settings
from robustpca.video.bad_frames import FrameJudge
from robustpca.video.filters import own_threads
from robustpca.video.fit import fit_scene
from robustpca.video.live import Follower
from robustpca.video.model import SceneModel
from robustpca.video.sample import take_sample
from robustpca.video.settings import MAX_PIXELS
from robustpca.video.step import FrameLayers

__all__ = ["MAX_PIXELS", "FrameLayers", "Separation", "separate_in_passes"]


class Fit(NamedTuple):
    scene: SceneModel
    frames: int
    recognisable: bool  # whether the scene has lasting detail, by which to tell another camera


class Step(NamedTuple):
    """All that is found in one frame."""

    layers: FrameLayers
    shift: Floats
    bad: bool  # black, blank or unlike the scene


@dataclass(frozen=True, eq=False, repr=False)
class Separation:
    """A fitted recording. Iterating over it reads the frames once more and yields their layers.

    `rank`, `noise`, `picture`, `noise_map`, `verdict` and `cause` are as in `Layers`. `shifts` is
    filled in as the frames are yielded.
    """

    frames: Iterable[Array]
    model: SceneModel
    shifts: Floats
    sensitivity: float
    progress: Progress

    @property
    def count(self) -> int:
        return len(self.shifts)

    @property
    def rank(self) -> int:
        return self.model.rank

    @property
    def noise(self) -> float:
        return self.model.noise

    @property
    def picture(self) -> Floats:
        return self.model.picture

    @property
    def noise_map(self) -> Floats:
        return self.model.noise_map

    @property
    def cause(self) -> str | None:
        return self.model.cause or None

    @property
    def verdict(self) -> str:
        return self.model.verdict

    def __iter__(self) -> Iterator[FrameLayers]:
        # Copies, as a reader may decode every frame into the same buffer.
        frames = map(np.array, read_again(self.frames, self.count))
        for index, step in enumerate(
            separate_each(Follower(self.model, np.inf, np.inf, None), frames, self.sensitivity)
        ):
            self.shifts[index] = step.shift
            yield step.layers
            self.progress("Separating", index + 1, self.count)


def separate_in_passes(
    frames: Iterable[Array],
    *,
    sensitivity: float = 1.0,
    rank: int | None = None,
    random_state: Any = 0,
    region: ArrayLike | None = None,
    progress: Progress = no_progress,
) -> Separation:
    """Fit the background of a recording in one pass, without holding it in memory.

    Parameters
    ----------
    frames
        Anything that yields the same frames each time it is iterated over.
    sensitivity, rank, random_state, region
        As in `robustpca.separate`.
    progress
        Called with the stage, the frames done, and their total or None.

    Returns
    -------
    Separation
        Iterate over it for each frame's `frame, background, foreground, mask`.

    Examples
    --------
    >>> frames = np.random.default_rng(0).normal(100, 1, (30, 20, 20))
    >>> frames[7, 5:10, 5:10] += 50
    >>> [int(mask.sum()) for *_, mask in separate_in_passes(frames)][6:9]
    [0, 25, 0]
    """
    check_positive("sensitivity", sensitivity)
    scene, count, _ = fit_recording(frames, rank, random_state, region, progress)
    warn_if_unreliable(scene.cause)
    return Separation(frames, scene, np.zeros((count, 2)), float(sensitivity), progress)


def fit_recording(
    frames: Iterable[Array],
    rank: int | None,
    random_state: Any,
    region: ArrayLike | None,
    progress: Progress = no_progress,
) -> Fit:
    """The first pass. It gives no warning."""
    if rank is not None and (not isinstance(rank, Integral) or rank < 1):
        raise InputError(f"rank must be a whole number of at least 1, not {rank!r}")
    rng = np.random.default_rng(seed_from(random_state))
    sample, first, count = take_sample(frames, rng, progress)
    progress("Fitting the background", 0, None)
    with own_threads():
        scene = fit_scene(
            sample,
            rank,
            checked_region(region, sample[0].shape[:2]),
            rng,
            count > settings.LONG_RECORDING,
        )
        likeness = FrameJudge(scene).likeness
        usual = np.median([*map(likeness, sample[:: len(sample) // 3 + 1])])
        # A camera whose own recording opens with a title may do so again.
        recognisable = usual > settings.RECOGNISABLE and not likeness(first) < settings.SAME_SCENE
    return Fit(scene, count, bool(recognisable))


def separate_each(
    follower: Follower, frames: Iterable[Array], sensitivity: float
) -> Iterator[Step]:
    """The second pass."""
    for frame in frames:
        layers = np.empty((2, *frame.shape), follower.scene.picture.dtype)
        mask, pose, bad = follower.step(frame, sensitivity, layers)
        yield Step(FrameLayers(frame, layers[0], layers[1], mask), pose.view.shift, bad)


def read_again(frames: Iterable[Array], count: int) -> Iterator[Array]:
    """The frames, which must be as many as when they were first read."""
    done = 0
    for done, frame in enumerate(frames, 1):
        if done <= count:
            yield frame
    if done != count:
        raise InputError(
            f"the recording had {count} frames when first read, and now has {done}; "
            "it must stay the same, and be readable twice (a generator is not)"
        )


def check_positive(name: str, value: object, most: float = sys.float_info.max) -> None:
    if not isinstance(value, Real) or not 0 < float(value) <= most:
        raise InputError(f"{name} must be a positive number, not {value!r}")


def warn_if_unreliable(cause: str) -> None:
    """Warn at the line of the user who called this function's caller."""
    if cause:
        warnings.warn(f"the layers are unreliable: {cause}", UnreliableWarning, stacklevel=3)


def checked_region(region: ArrayLike | None, shape: tuple[int, ...]) -> Flags | None:
    if region is None:
        return None
    flags = np.array(region, order="C")
    if flags.shape != shape:
        raise InputError(
            f"region must have the frames' height and width, {shape}, not {flags.shape}"
        )
    if flags.dtype != bool:
        raise InputError(f"region must hold True and False, not {flags.dtype}; try `region > 0`")
    if not flags.any():
        raise InputError("region is empty: it must be True for at least one pixel")
    return flags
