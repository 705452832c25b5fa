"""Separate a recording that is read in two passes and never held whole."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from robustpca.base.errors import InputError, UnreliableWarning
from robustpca.base.types import Array, Flags, Floats, Progress, no_progress
from robustpca.video import settings
from robustpca.video.filters import own_threads
from robustpca.video.fit import fit_scene
from robustpca.video.model import SceneModel
from robustpca.video.sample import take_sample
from robustpca.video.settings import MAX_PIXELS
from robustpca.video.stream import FrameLayers, Separator

__all__ = ["MAX_PIXELS", "FrameLayers", "Separation", "separate_in_passes"]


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
        return "unreliable" if self.cause else "clear"

    def separator(self) -> Separator:
        """The step that gives each frame's layers, from the first frame on."""
        return Separator(self.model, self.sensitivity, follow=self.count > settings.LONG_RECORDING)

    def __iter__(self) -> Iterator[FrameLayers]:
        separator, done = self.separator(), 0
        for done, frame in enumerate(self.frames, 1):
            if done <= self.count:
                # A copy, as a reader may decode every frame into the same buffer.
                layers = separator.separate(np.array(frame))
                self.shifts[done - 1] = separator.shift
                yield layers
                self.progress("Separating", done, self.count)
        if done != self.count:
            raise InputError(
                f"the recording had {self.count} frames when first read, and now has {done}; "
                "it must stay the same, and be readable twice (a generator is not)"
            )


def separate_in_passes(
    frames: Iterable[Array],
    *,
    sensitivity: float = 1.0,
    rank: int | None = None,
    random_state: int = 0,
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
    separation = fit_recording(frames, sensitivity, rank, random_state, region, progress)
    warn_if_unreliable(separation.model)
    return separation


def fit_recording(
    frames: Iterable[Array],
    sensitivity: float,
    rank: int | None,
    random_state: int,
    region: ArrayLike | None,
    progress: Progress = no_progress,
) -> Separation:
    """Check the options, and make the first pass. It gives no warning."""
    if not isinstance(sensitivity, Real) or not 0 < sensitivity < np.inf:
        raise InputError(f"sensitivity must be a positive number, not {sensitivity!r}")
    if rank is not None and (not isinstance(rank, Integral) or rank < 1):
        raise InputError(f"rank must be a whole number of at least 1, not {rank!r}")
    if not isinstance(random_state, Integral) or random_state < 0:
        raise InputError(f"random_state must be a whole number of at least 0, not {random_state!r}")
    rng = np.random.default_rng(random_state)
    sample, count = take_sample(frames, rng, progress)
    progress("Fitting the background", 0, None)
    with own_threads():
        model = fit_scene(sample, rank, _checked(region, sample[0].shape[:2]), rng)
    return Separation(frames, model, np.zeros((count, 2)), float(sensitivity), progress)


def warn_if_unreliable(model: SceneModel) -> None:
    """Warn at the line of the user who called this function's caller."""
    if model.cause:
        warnings.warn(f"the layers are unreliable: {model.cause}", UnreliableWarning, stacklevel=3)


def _checked(region: ArrayLike | None, shape: tuple[int, ...]) -> Flags | None:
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
