"""What a recording is split into."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from robustpca.base.threads import limit_threads
from robustpca.base.types import Array, Flags, Floats
from robustpca.video.passes import check_positive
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
        The input, neither copied nor changed. A recording from `read_recording` stays on disk, and
        is read again for each layer and for the objects.
    background, foreground
        The scene without its objects, and the rest: signed, and with the noise. Each is made when
        it is first used. They are float64 for float64 and integers of over 16 bits, else float32.
    mask
        True on objects; (T, H, W).
    labels
        Each object's `particle` plus 1, and 0 where there is none; (T, H, W).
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
    times, pixel_size, pixel_unit
        Those of a recording from `read_recording`, or None.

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
    times: Floats | None
    pixel_size: float | None
    pixel_unit: str | None
    _replay: Replay
    _n_jobs: int | None
    _reviewed: dict[tuple[float, str | None], Array] = field(default_factory=dict, init=False)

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
            `area`; `mass`, the sum of the foreground's size, with its faint skirt; the box `top`,
            `left`, `bottom`, `right`, as in a slice; `snr`, its summed foreground over the noise
            of that sum; the lengths `major` and `minor` of its ellipse's axes, and their `angle`
            in degrees, anticlockwise from the horizontal; `inferred`, True where it overlaps
            another and its place is fitted; and `parent`, the track that it divided from, or -1.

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

        return pd.DataFrame(self._rows(min_area, only))

    def tracks(
        self,
        pixel_size: float | None = None,
        frame_interval: float | None = None,
        zones: ArrayLike | None = None,
        *,
        min_area: float = 1,
        only: str | None = None,
    ) -> "pd.DataFrame":
        """A row for each track of `objects`: its duration, distance, speed and zones.

        Parameters
        ----------
        pixel_size, frame_interval
            The side of a pixel and the time between frames, in any units. By default they are those
            of a recording from `read_recording`, with each frame's own time, or else 1.
        zones
            Whole numbers on `picture`, (H, W): one for each zone, and 0 outside them.
        min_area, only
            As in `objects`.

        Returns
        -------
        DataFrame
            `particle`, `parent`, `first_frame` and `last_frame`; the `duration` between those; the
            `distance` along the path, without jitter; `speed`; `displacement` from start to end;
            the median `area` and `snr`; and `time_in_1` and so on for the zones.

        Examples
        --------
        >>> import robustpca as rp
        >>> frames = np.random.default_rng(0).normal(100, 1, (31, 20, 60))
        >>> for time, frame in enumerate(frames):
        ...     frame[5:10, time : time + 5] += 50
        >>> tracks = rp.separate(frames).tracks(pixel_size=2, frame_interval=0.1)
        >>> tracks[["duration", "distance", "speed"]].round()
           duration  distance  speed
        0       3.0      60.0   20.0
        """
        from robustpca.tracking.tracks import checked_zones, track_table

        for name, value in {"pixel_size": pixel_size, "frame_interval": frame_interval}.items():
            check_positive(name, 1 if value is None else value)
        times = np.arange(len(self.mask)) * float(frame_interval or 1)
        times = times if frame_interval or self.times is None else self.times
        checked = None if zones is None else checked_zones(zones, self.mask.shape[1:])
        size = pixel_size or self.pixel_size or 1
        return track_table(self._rows(min_area, only), self.shifts, times, size, checked)

    @cached_property
    def labels(self) -> Array:
        from robustpca.tracking.review import review

        labels, each = np.zeros(self.mask.shape, np.int32), list(self._found())
        rows = np.concatenate([one.rows for one in each])
        _, particles = review(rows, self.shifts, self.noise, self.picture.shape)
        ends = np.cumsum([len(one.rows) for one in each])
        for picture, found, own in zip(labels, each, np.split(particles, ends[:-1]), strict=True):
            picture.ravel()[found.places] = own[found.owners] + 1
        return labels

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
        from robustpca.findings.recordings import Timeline, Units, recording_findings
        from robustpca.findings.tally import Tally
        from robustpca.findings.words import plain

        counts = np.bincount(self._rows()["frame"], minlength=len(self.mask))
        tally = Tally(self.mask.mean(axis=(1, 2)), self.shifts, self.bad_frames, counts)
        timeline = Timeline(time_of=None if self.times is None else self.times.item)
        summary = {"cause": self.cause, "largest_shift": tally.largest_shift}
        units = Units(self.pixel_unit or "pixels", self.times is not None)
        return list(map(plain, recording_findings(summary, tally, timeline, self.tracks(), units)))

    def _rows(self, min_area: float = 1, only: str | None = None) -> Array:
        from robustpca.tracking.review import review

        each = self._found(min_area, only)  # It refuses bad options.
        if (min_area, only) not in self._reviewed:
            rows = np.concatenate([found.rows for found in each])
            self._reviewed[min_area, only] = review(
                rows, self.shifts, self.noise, self.picture.shape
            )[0]
        return self._reviewed[min_area, only].copy()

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
