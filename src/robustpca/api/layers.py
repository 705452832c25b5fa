"""What a recording is split into."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from robustpca.base.threads import limit_threads
from robustpca.base.types import Array, Flags, Floats
from robustpca.video.replay import Replay

if TYPE_CHECKING:
    import pandas as pd

    from robustpca.tracking.rows import Found


@dataclass(frozen=True, repr=False, eq=False)
class Layers:
    """A recording and its parts. `background + foreground` is `frames`.

    Attributes
    ----------
    frames
        The input, neither copied nor changed.
    background, foreground
        The scene without its objects, and the rest: signed, and with the noise. Each is made when
        it is first used.
    mask
        True on objects; (T, H, W).
    rank
        The number of pictures that the background mixes.
    noise, noise_map
        The standard deviation of the brightness: of a typical pixel, and of each; (H, W).
    picture
        The empty scene in its commonest light and place, shaped like a frame.
    shifts
        How far the scene lies from its place in `picture`, in pixels; (T, 2), rows first.
    verdict, cause
        "clear" and None, or "unreliable" and why.
    bad_frames
        True for each frame that is black, blank or unlike the scene; (T,).

    Examples
    --------
    >>> import robustpca as rp
    >>> frames = np.random.default_rng(0).normal(100, 1, (30, 20, 20))
    >>> layers = rp.separate(frames)
    >>> np.allclose(layers.background + layers.foreground, frames), layers.picture.shape
    (True, (20, 20))
    """

    frames: Array
    mask: Flags
    rank: int
    noise: float
    picture: Floats
    noise_map: Floats
    shifts: Floats
    cause: str | None
    bad_frames: Flags
    _replay: Replay
    _n_jobs: int | None

    @cached_property
    def background(self) -> Floats:
        return self._layer(0)

    @cached_property
    def foreground(self) -> Floats:
        return self._layer(1)

    @property
    def verdict(self) -> str:
        return "unreliable" if self.cause else "clear"

    def objects(self, min_area: float = 1, only: str | None = None) -> "pd.DataFrame":
        """Each object in each frame, linked over time. trackpy's functions take the table as it is.

        Parameters
        ----------
        min_area
            The fewest pixels of an object.
        only
            "bright" or "dark", for the objects that are brighter or darker than the background.

        Returns
        -------
        DataFrame
            `frame`; `particle`, the same for one object in every frame; its centre `y` and `x`;
            `area`; `mass`, the sum of the foreground's size; and the box `top`, `left`, `bottom`,
            `right`, as in a slice.

        Examples
        --------
        >>> import robustpca as rp
        >>> frames = np.random.default_rng(0).normal(100, 1, (30, 20, 60))
        >>> for time, frame in enumerate(frames):
        ...     frame[5:10, time : time + 5] += 50
        >>> rp.separate(frames).objects()[["frame", "particle", "y", "x"]].round().head(2)
           frame  particle    y    x
        0      0         0  7.0  2.0
        1      1         0  7.0  3.0
        """
        import pandas as pd

        from robustpca.tracking.review import review

        rows = np.concatenate([found.rows for found in self._found(min_area, only)])
        return pd.DataFrame(review(rows, self.shifts, self.noise)[0])

    def findings(self) -> list[str]:
        """Say what the recording holds and when, as `robustpca video` does.

        Returns
        -------
        list of str
            The headline, and then the details.

        Examples
        --------
        >>> import robustpca as rp
        >>> frames = np.random.default_rng(0).normal(100, 1, (30, 20, 20))
        >>> rp.separate(frames).findings()
        ['No object stands out from the background in 30 frames.']
        """
        from robustpca.findings.recordings import Timeline, recording_findings
        from robustpca.findings.tally import Tally
        from robustpca.findings.words import plain

        tally, objects = Tally(), self.objects().to_records(index=False)
        found = np.split(objects, objects["frame"].searchsorted(range(1, len(self.mask))))
        for frame in zip(self.mask, self.shifts, self.bad_frames, found, strict=True):
            tally(*frame)
        summary = {"cause": self.cause, "largest_shift": tally.largest_shift}
        return list(map(plain, recording_findings(summary, tally, Timeline())))

    def _found(self, min_area: float = 1, only: str | None = None) -> Iterator["Found"]:
        from robustpca.tracking.tracker import Tracker

        tracker = Tracker(self.noise_map, min_area, only)
        foregrounds = (layers[1] for layers in self._replay.layers())
        return map(tracker.link, foregrounds, self.mask, self.shifts, self.bad_frames)

    def _layer(self, index: int) -> Floats:
        layer = np.empty(self._replay.frames.shape, self.picture.dtype)
        with limit_threads(self._n_jobs):
            for frame, layers in zip(layer, self._replay.layers(), strict=True):
                frame[:] = layers[index]
        return layer

    def __repr__(self) -> str:
        count, height, width = self.mask.shape
        return (
            f"Layers({count} frames of {width}×{height}, rank={self.rank}, "
            f"noise={self.noise:.3g}, {self.mask.mean():.2%} of pixels in the mask, {self.verdict})"
        )
