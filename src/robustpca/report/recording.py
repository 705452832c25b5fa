"""The report of `robustpca video` and `robustpca demo`."""

from bisect import bisect
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from robustpca.base.types import Array, Floats, Indices
from robustpca.findings.recordings import Timeline, Units, clock
from robustpca.findings.tally import Tally
from robustpca.findings.words import number, share
from robustpca.report.page import render
from robustpca.report.preview import Preview, Still, picture_url
from robustpca.report.track_map import COLOURS, track_map

# The busiest moments that are listed, and the objects numbered in a frame.
_MOMENTS, _NUMBERED = 5, 40
# The most steps of a curve over time.
_STEPS = 600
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
    rows: Array
    tracks: pd.DataFrame
    units: Units
    preview: Preview
    picture: Floats
    zones: Indices | None


def recording_page(
    summary: dict[str, Any], watched: Watched, sentences: list[str], output: PurePath
) -> str:
    tally, shown = watched.tally, watched.preview.encoded()
    stills, last = [still for still, _ in shown], max(tally.frames - 1, 1)
    seconds, indices = (
        watched.timeline.seconds(tally.frames),
        np.array([one.index for one in stills]),
    )
    steps = range(0, tally.frames, -(-tally.frames // _STEPS))
    curves = np.maximum.reduceat([tally.activity, tally.counts], steps, axis=1)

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
        top=share(tally.activity.max()),
        most=int(tally.counts.max()),
        tracks=len(watched.tracks) and _main_tracks(watched),
        ends=[place(0), place(tally.frames - 1)],
        moments=[
            (np.abs(indices - at).argmin(), place(at), share(tally.shares[at]))
            for at in tally.busiest(_MOMENTS)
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
                    "objects": _numbered(watched, still.index),
                }
                for still, urls in shown
            ],
        },
    )


def _opening(stills: list[Still]) -> int:
    """A busy frame, but a typical one: the very busiest is often a flash or a jolt."""
    busy = sorted((still.share, at) for at, still in enumerate(stills) if still.share)
    return busy[len(busy) * 3 // 4][1] if busy else 0


def _main_tracks(watched: Watched) -> dict[str, Any]:
    """The longest tracks as a table, which is the key to the map of all."""
    main, units = watched.tracks.nlargest(len(COLOURS), ["duration", "distance"]), watched.units
    columns = {
        "duration": ("Duration", units.time),
        "distance": ("Distance", units.length),
        "speed": ("Speed", units.speed),
    }
    zones = [name for name in main if name.startswith("time_in_")]
    columns |= {name: (f"In zone {name.split('_')[-1]}", units.time) for name in zones}
    names = main["particle"].tolist()
    drawn = track_map(watched.picture, watched.rows, watched.tally.shifts, names, watched.zones)
    return {
        "map": picture_url(drawn, "jpeg", quality=90, subsampling=0),
        "columns": columns.values(),
        "others": len(watched.tracks) - len(main),
        "rows": [
            (name, "#{:02x}{:02x}{:02x}".format(*colour), list(map(number, values)))
            for name, colour, values in zip(
                names, COLOURS, main[list(columns)].to_numpy(), strict=False
            )
        ],
    }


def _numbered(watched: Watched, frame: int) -> list[tuple[int, float, float]]:
    """The largest objects' tracks, and their top right corners as shares of the frame."""
    rows = watched.rows[slice(*(bisect(watched.rows["frame"], at) for at in (frame - 1, frame)))]
    largest, (height, width) = np.sort(rows, order="area")[-_NUMBERED:], watched.picture.shape[:2]
    return [
        (name, round(right / width, 3), round(top / height, 3))
        for name, right, top in largest[["particle", "right", "top"]].tolist()
    ]
