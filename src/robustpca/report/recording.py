"""The report of `robustpca video` and `robustpca demo`."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np

from robustpca.findings.recordings import Timeline, clock
from robustpca.findings.tally import Tally
from robustpca.findings.words import number, share
from robustpca.report.page import render
from robustpca.report.preview import Preview, Still
from robustpca.report.track_map import TrackMap

# The busiest moments that are listed; no two lie within a tenth of the recording.
_MOMENTS, _APART = 5, 0.1
_READINGS = {
    "Frame": "As recorded.",
    "Background": "What stays, or repeats itself.",
    "Foreground": "The difference: orange is brighter, blue darker.",
    "Mask": "White where there is an object.",
}


@dataclass(frozen=True)
class Watched:
    """What is kept of a recording for its report."""

    timeline: Timeline
    tally: Tally
    preview: Preview
    tracks: TrackMap


def recording_page(
    summary: dict[str, Any], watched: Watched, sentences: list[str], output: PurePath
) -> str:
    tally, shown = watched.tally, watched.preview.encoded()
    stills, last = [still for still, _ in shown], max(tally.frames - 1, 1)
    seconds, curves = watched.timeline.seconds(tally.frames), np.transpose(tally.curves)

    def place(index: int) -> str:
        return watched.timeline.span(index, index)

    times = np.linspace(0, 1000, curves.shape[1])
    heights = 100 - 92 * curves / (curves.max(axis=1, keepdims=True) + 1e-12)
    lines = [" ".join(map("{:.1f},{:.1f}".format, times, height)) for height in heights]
    return render(
        "recording.html",
        summary,
        output,
        sentences=sentences,
        facts=[
            (f"{tally.frames:,}", f"frames, {clock(seconds)}" if seconds else "frames"),
            (f"{summary['width']} × {summary['height']}", "pixels a frame"),
            (share(summary["mask_fraction"]), "of all pixels in the mask"),
            (
                "unknown" if summary["noise"] is None else number(summary["noise"]),
                "noise of a pixel",
            ),
        ],
        cautions=[text for text in summary["warnings"] if "layers are unreliable" not in text],
        readings=_READINGS,
        shape=stills[0].mask.shape,
        share_line=lines[0],
        count_line=lines[1],
        top=share(tally.busiest[0]),
        most=max(tally.counts, default=0),
        tracks=tally.tracks and watched.tracks.url(),
        ends=[place(0), place(tally.frames - 1)],
        moments=[
            (at, place(stills[at].index), share(stills[at].share))
            for at in _busiest(stills, tally.frames)
        ],
        player={
            "first": _opening(stills),
            # Thinned frames play at the recording's own speed, but never fewer than 5 a second.
            "delay": round(np.clip(1000 * (seconds or tally.frames / 15) / len(stills), 33, 200)),
            "stills": [
                {
                    "at": still.index / last,
                    "text": f"{place(still.index)}: {share(still.share)} in the mask",
                    "pictures": urls,
                }
                for still, urls in shown
            ],
        },
    )


def _opening(stills: list[Still]) -> int:
    """A busy frame, but a typical one: the very busiest is often a flash or a jolt."""
    busy = sorted((still.share, at) for at, still in enumerate(stills) if still.share)
    return busy[len(busy) * 3 // 4][1] if busy else 0


def _busiest(stills: list[Still], count: int) -> list[int]:
    chosen: list[int] = []
    for at in sorted(range(len(stills)), key=lambda at: -stills[at].share):
        gaps = (abs(stills[at].index - stills[other].index) for other in chosen)
        if stills[at].share and all(gap >= _APART * count for gap in gaps):
            chosen.append(at)
    return chosen[:_MOMENTS]
