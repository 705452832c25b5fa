"""Say in words what a recording holds, and when."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from robustpca.findings.tally import Stretches, Tally
from robustpca.findings.words import MARK, counted, joined, number, share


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
        digits = 1 if (times[-1] - times[0] or np.inf) >= 0.1 else 3
        return f"{text} ({' to '.join(clock(time, digits) for time in times)})"

    def seconds(self, frames: int) -> float | None:
        """How long the frames last, the last one for as long as their mean."""
        if not self.time_of or frames < 2:
            return None
        span = self.time_of(self.start + (frames - 1) * self.step) - self.time_of(self.start)
        return span * frames / (frames - 1)


def recording_findings(summary: dict[str, Any], tally: Tally, timeline: Timeline) -> list[str]:
    """The headline, and then the details."""
    sentences = [f"The layers are unreliable: {summary['cause']}."] if summary["cause"] else []
    sentences += _objects(tally, timeline.span)
    if tally.bad.frames:
        sentences.append(
            f"{counted(tally.bad.frames, 'frame')} {'is' if tally.bad.frames == 1 else 'are'} "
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


def _objects(tally: Tally, span: Callable[[int, int], str]) -> list[str]:
    occupied, frames = tally.occupied, counted(tally.frames, "frame")
    if not occupied.frames:
        return [f"No object stands out from the background in {frames}."]
    usual, most = tally.usual_count, max(tally.counts)
    always = occupied.frames == tally.frames
    often = f"all {frames}" if always else f"{occupied.frames:,} of {frames}"
    subject = f"{MARK}{counted(usual, 'object')}{MARK}{' at a time' * (tally.tracks > usual)}"
    sentences = [
        f"{'Usually ' * (len(tally.counts) > 1)}{subject} {'is' if usual == 1 else 'are'} "
        f"in view, in {often}.",
        f"There {'is' if tally.tracks == 1 else 'are'} {counted(tally.tracks, 'track')}"
        + (f", with up to {most:,} objects in one frame." if most > usual else "."),
    ]
    if 2 * occupied.frames < tally.frames:
        sentences[0] = f"Objects are in view in {MARK}{often}{MARK}, usually {usual:,} at a time."
    if occupied.frames > 0.95 * tally.frames:
        return sentences
    if occupied.unnamed:
        return [*sentences, f"Objects come and go in {span(occupied.runs[0][0], occupied.last)}."]
    return [*sentences, f"Objects are seen in {_listed(occupied, span)}."]


def busiest_frame(tally: Tally, timeline: Timeline) -> list[str]:
    """For the terminal. The page has a link in its place."""
    covered, index = tally.busiest
    text = f"The busiest is {timeline.span(index, index)}, with {share(covered)} in the mask."
    return [text] * bool(covered)


def _listed(stretches: Stretches, span: Callable[[int, int], str]) -> str:
    more = [f"{stretches.unnamed:,} more"] * bool(stretches.unnamed)
    return joined([span(first, last) for first, last in stretches.runs] + more)


def clock(seconds: float, digits: int = 1) -> str:
    if seconds < 60:
        return f"{seconds:.{digits}f} s"
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes} min {rest} s"
