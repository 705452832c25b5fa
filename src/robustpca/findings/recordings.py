"""Say in words what a recording holds, and when."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from robustpca.base.types import Flags
from robustpca.findings.tally import Tally
from robustpca.findings.words import MARK, counted, joined, number, share

# The stretches of frames that are named.
_NAMED = 4


@dataclass(frozen=True)
class Timeline:
    """Names the frames that were used as the input counts them."""

    start: int = 0
    step: int = 1
    time_of: Callable[[int], float] | None = None  # an input's frame, in seconds

    def span(self, first: int, last: int) -> str:
        """Such as "frame 30 (1.0 s)" or "frames 30–60 (1.0 s to 2.0 s)"."""
        ends = dict.fromkeys(self.start + index * self.step for index in (first, last))
        text = f"frame{'s' * (len(ends) > 1)} {'–'.join(f'{end:,}' for end in ends)}"
        if not self.time_of:
            return text
        times = list(map(self.time_of, ends))
        return f"{text} ({' to '.join(clock(time, _decimals(times)) for time in times)})"

    def seconds(self, frames: int) -> float | None:
        """How long the frames last, the last one for as long as their mean."""
        if not self.time_of or frames < 2:
            return None
        span = self.time_of(self.start + (frames - 1) * self.step) - self.time_of(self.start)
        return span * frames / (frames - 1)


class Units(NamedTuple):
    """Of the tracks."""

    length: str
    seconds: bool  # or frames

    @property
    def time(self) -> str:
        return "s" if self.seconds else "frames"

    @property
    def speed(self) -> str:
        return f"{self.length} a {'second' if self.seconds else 'frame'}"


def recording_findings(
    summary: dict[str, Any], tally: Tally, timeline: Timeline, tracks: pd.DataFrame, units: Units
) -> list[str]:
    """The headline, and then the details."""
    sentences = [f"The layers are unreliable: {summary['cause']}."] if summary["cause"] else []
    sentences += _objects(tally, timeline.span, tracks, units)
    if bad := int(tally.bad.sum()):
        sentences.append(
            f"{counted(bad, 'frame')} {'is' if bad == 1 else 'are'} "
            f"black, blank or unlike the scene: {_listed(tally.bad, timeline.span)}."
        )
    if summary["largest_shift"] >= 1:
        sentences.append(
            f"The scene moves by up to {number(summary['largest_shift'], 2)} pixels, "
            "and the background follows it."
        )
    if truth := summary.get("against_truth"):
        sentences.append(
            f"Against the known truth: the background is off by {truth['background_error']:.2%}, "
            f"and the mask has an F-measure of {truth['mask_f']:.3f} (1 is perfect)."
        )
    return sentences


def _objects(
    tally: Tally, span: Callable[[int, int], str], tracks: pd.DataFrame, units: Units
) -> list[str]:
    occupied, frames = tally.counts > 0, counted(tally.frames, "frame")
    if not len(counts := tally.counts[occupied]):
        return [f"No object stands out from the background in {frames}."]
    usual, most = int(np.quantile(counts, 0.5, method="lower")), counts.max()
    often = f"all {frames}" if occupied.all() else f"{len(counts):,} of {frames}"
    subject = f"{MARK}{counted(usual, 'object')}{MARK}{' at a time' * (len(tracks) > usual)}"
    sentences = [
        f"{'Usually ' * bool(np.ptp(counts))}{subject} {'is' if usual == 1 else 'are'} "
        f"in view, in {often}.",
        f"There {'is' if len(tracks) == 1 else 'are'} {counted(len(tracks), 'track')}"
        + f", with up to {most:,} objects in one frame" * bool(most > usual)
        + f"{_motion(tracks, units)}.",
    ]
    if occupied.mean() < 0.5:
        sentences[0] = f"Objects are in view in {MARK}{often}{MARK}, usually {usual:,} at a time."
    if occupied.mean() > 0.95:
        return sentences
    if len(runs := _runs(occupied)) > _NAMED:
        return [*sentences, f"Objects come and go in {span(runs[0][0], runs[-1][1])}."]
    return [*sentences, f"Objects are seen in {_listed(occupied, span)}."]


def _motion(tracks: pd.DataFrame, units: Units) -> str:
    """Of the typical track. Each counts by its size and for as long as it lasts."""
    lasting = tracks[tracks["duration"] > 0]
    if lasting.empty:
        return ""
    weights = lasting["duration"] * lasting["area"]
    distance, speed = np.quantile(
        lasting[["distance", "speed"]], 0.5, 0, weights=weights, method="inverted_cdf"
    )
    subject = "it" if len(tracks) == 1 else "a typical one"
    if not distance:
        return f"; {subject} stays in place"
    return f"; {subject} goes {number(distance)} {units.length}, at {number(speed)} {units.speed}"


def busiest_frame(tally: Tally, timeline: Timeline) -> list[str]:
    """For the terminal. The page has a link in its place."""
    return [
        f"The busiest is {timeline.span(at, at)}, with {share(tally.shares[at])} in the mask."
        for at in tally.busiest(1)
    ]


def _runs(frames: Flags) -> list[list[int]]:
    """The first and the last frame of each."""
    edges = np.flatnonzero(np.diff(frames, prepend=False, append=False))
    return (edges.reshape(-1, 2) - [0, 1]).tolist()


def _listed(frames: Flags, span: Callable[[int, int], str]) -> str:
    named = _runs(frames)[:_NAMED]
    more = int(frames[named[-1][1] + 1 :].sum())
    return joined([span(first, last) for first, last in named] + [f"{more:,} more"] * bool(more))


def _decimals(times: list[float]) -> int:
    """Of a second, so that the first and the last time read differently."""
    length = times[-1] - times[0]
    if not 0 < length < 1:
        return 0
    return 1 if length >= 0.1 else max(3, int(np.ceil(-np.log10(length))))


def clock(seconds: float, decimals: int = 0) -> str:
    """Such as "9.0 s", "1 min 9 s" or "2 h 1 min 9 s"."""
    if round(seconds, decimals or 1) < 60:
        return f"{seconds:.{decimals or 1}f} s"
    whole = round(seconds, decimals) if decimals else int(round(seconds, 1))
    minutes, rest = divmod(whole, 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{hours} h " * bool(hours) + f"{minutes} min {rest:.{decimals}f} s"
